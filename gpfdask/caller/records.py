"""Sites as lines of VCF, and the header that describes them."""

import math
from collections.abc import Sequence

import numpy as np

from gpfdask.caller import filters
from gpfdask.caller.annotations import RANK_SUMS
from gpfdask.caller.sample_columns import Called, call_samples
from gpfdask.caller.site_quality import site_quality
from gpfdask.caller.sites import DELETED, NON_REF, Site
from gpfdask.formats.header import Contigs
from gpfdask.formats.vcf import Field, VcfHeader
from gpfdask.haplotypes.events import trimmed
from gpfdask.reads.genome import Sites, coordinate
from gpfdask.reads.ragged import row

INFO = (
    Field("AC", "A", "Integer", "Copies of each ALT allele in the called genotypes"),
    Field("AF", "A", "Float", "Frequency of each ALT allele in the called genotypes"),
    Field("AN", "1", "Integer", "Alleles in the called genotypes"),
    Field("DP", "1", "Integer", "Reads used at the site, informative or not"),
    Field("FS", "1", "Float", "Strand bias: Phred-scaled p of Fisher's exact test"),
    Field("MQ", "1", "Float", "Root mean square of the mapping qualities"),
    Field("QD", "1", "Float", "QUAL over the depth of the samples with a variant"),
    Field("SOR", "1", "Float", "Strand bias: symmetric odds ratio"),
    Field("BaseQRankSum", "1", "Float", "Rank sum z of base qualities, ALT against REF"),
    Field("MQRankSum", "1", "Float", "Rank sum z of mapping qualities, ALT against REF"),
    Field("ReadPosRankSum", "1", "Float", "Rank sum z of places in the read, ALT against REF"),
)
FORMATS = (
    Field("GT", "1", "String", "Genotype"),
    Field("AD", "R", "Integer", "Informative reads for each allele"),
    Field("DP", "1", "Integer", "Informative reads"),
    Field("GQ", "1", "Integer", "Genotype quality"),
    Field("PL", "G", "Integer", "Phred-scaled genotype likelihoods"),
    Field("PS", "1", "Integer", "Phase set: the position of its first site"),
)
GVCF_INFO = (
    Field("END", "1", "Integer", "Last position of the reference block"),
    Field("RAW_MQandDP", "2", "Integer", "Sum of squared mapping qualities, and their number"),
    *(field for field in INFO if field.key in ("DP", *RANK_SUMS)),
)
GVCF_FORMATS = (
    *FORMATS,
    Field("MIN_DP", "1", "Integer", "Least depth in the reference block"),
    Field(
        "SB", "4", "Integer", "Reads by strand: REF forward and reverse, ALT forward and reverse"
    ),
)


def header(contigs: Contigs, samples: Sequence[str], gvcf: bool, hard_filters: bool) -> VcfHeader:
    if gvcf:
        non_ref = '##ALT=<ID=NON_REF,Description="Any allele that is not listed">'
        return VcfHeader(contigs, tuple(samples), GVCF_INFO, GVCF_FORMATS, (non_ref,))
    return VcfHeader(contigs, tuple(samples), INFO, FORMATS, filters.header_lines(hard_filters))


class Formatter:
    """Known sites give the IDs, and nothing else."""

    def __init__(self, contigs: Sequence[str], known: Sites, hard_filters: bool) -> None:
        self.contigs, self.known, self.hard_filters = contigs, known, hard_filters
        self.named = np.flatnonzero(known.id.lengths > 1)
        self.named_at = coordinate(known.contig[self.named], known.start[self.named])

    def line(self, site: Site) -> str:
        """Empty if no sample's genotype has a variant, unless it is for a gVCF."""
        (ref, *alts), tallies = site.alleles, site.tallies
        is_gvcf, has_deleted = alts[-1] == NON_REF, alts[-1] == DELETED
        growth = np.array([len(allele) - len(ref) for allele in site.alleles])
        called = call_samples(site.ploidy, site.pl, tallies, site.phase, growth, is_gvcf)
        ranks = zip(RANK_SUMS, tallies.rank_sums.tolist(), strict=True)
        values = {key: z for key, z in ranks if not math.isnan(z)}
        if is_gvcf:
            qual, verdict = site.qual, "."
            info = f"DP={tallies.depth};RAW_MQandDP={tallies.mapq_squares},{tallies.mapq_reads}"
        else:
            copies = called.copies.tolist()
            if not any(copies[1 : len(copies) - has_deleted]):
                return ""
            info = f"{_allele_counts(copies)};DP={tallies.depth}"
            qual = site_quality(site.pl, site.ploidy, growth, has_deleted)
            values |= _values(site, called, qual)
            is_snp = not growth[: len(growth) - has_deleted].any()
            verdict = filters.verdict(called, values | {"QUAL": qual}, is_snp, self.hard_filters)
        info += "".join([f";{key}={value:z.3f}" for key, value in sorted(values.items())])
        keys = "GT:AD:DP:GQ:PL" + ":PS" * called.is_phased + ":SB" * is_gvcf
        fixed = self.contigs[site.contig], str(site.pos + 1), self._identifiers(site), ref
        judged = ",".join(alts), f"{qual:.2f}", verdict, info, keys
        return "\t".join([*fixed, *judged]) + called.columns.tobytes().decode() + "\n"

    def _identifiers(self, site: Site) -> str:
        if not len(self.named):
            return "."
        place = (site.contig << 32) + site.pos
        first, last = self.named_at.searchsorted([place, place + 1])
        ours = {trimmed(0, site.alleles[0].encode(), alt.encode()) for alt in site.alleles[1:]}
        found: list[bytes] = []
        for number in self.named[first:last]:
            ref, alts, names = (row(column, number).tobytes() for column in self.known[3:])
            if any(trimmed(0, ref, alt) in ours for alt in alts.split(b",")):
                found += names.split(b";")
        return b";".join(dict.fromkeys(found)).decode() or "."


def _allele_counts(copies: list[int]) -> str:
    counts = ",".join(map(str, copies[1:]))
    frequencies = ",".join([f"{count / sum(copies):.3g}" for count in copies[1:]])
    return f"AC={counts};AF={frequencies};AN={sum(copies)}"


def _values(site: Site, called: Called, qual: float) -> dict[str, float]:
    values = dict(zip(("FS", "SOR"), called.strand_bias, strict=True))
    if site.tallies.mapq_reads:
        values["MQ"] = math.sqrt(site.tallies.mapq_squares / site.tallies.mapq_reads)
    if called.variant_depth:
        values["QD"] = qual / called.variant_depth
    return values
