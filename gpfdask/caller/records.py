"""Sites as lines of VCF, and the header that describes them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpfdask.caller.annotations import RANK_SUMS
from gpfdask.caller.events import trimmed
from gpfdask.caller.sample_columns import Called, call_samples
from gpfdask.caller.sites import DELETED, NON_REF, Site
from gpfdask.formats.header import Contigs
from gpfdask.formats.vcf import Field, VcfHeader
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


class Filter(NamedTuple):
    """GATK's hard filters: a value below `low` or above `high` fails."""

    key: str
    low: float = -math.inf
    high: float = math.inf

    @property
    def name(self) -> str:
        return f"{self.key}{self.low if self.high == math.inf else self.high:g}"

    @property
    def line(self) -> str:
        rule = f"below {self.low:g}" if self.high == math.inf else f"above {self.high:g}"
        return f'##FILTER=<ID={self.name},Description="{self.key} is {rule}">'


BOTH_FILTERS = (Filter("QD", 2), Filter("QUAL", 30))
SNP_FILTERS = (
    *BOTH_FILTERS,
    Filter("FS", high=60),
    Filter("MQ", 40),
    Filter("MQRankSum", -12.5),
    Filter("ReadPosRankSum", -8),
    Filter("SOR", high=3),
)
INDEL_FILTERS = (
    *BOTH_FILTERS,
    Filter("FS", high=200),
    Filter("ReadPosRankSum", -20),
    Filter("SOR", high=10),
)


def header(contigs: Contigs, samples: Sequence[str], gvcf: bool, hard_filters: bool) -> VcfHeader:
    if gvcf:
        non_ref = '##ALT=<ID=NON_REF,Description="Any allele that is not listed">'
        return VcfHeader(contigs, tuple(samples), GVCF_INFO, GVCF_FORMATS, (non_ref,))
    filters = dict.fromkeys(one.line for one in SNP_FILTERS + INDEL_FILTERS if hard_filters)
    return VcfHeader(contigs, tuple(samples), INFO, FORMATS, tuple(filters))


class Formatter:
    """Known sites give the IDs, and nothing else."""

    def __init__(self, contigs: Sequence[str], known: Sites, hard_filters: bool) -> None:
        self.contigs, self.known, self.hard_filters = contigs, known, hard_filters
        self.named = np.flatnonzero(known.id.lengths > 1)
        self.named_at = coordinate(known.contig[self.named], known.start[self.named])

    def line(self, site: Site) -> str:
        """Empty if no sample's genotype has a variant, unless it is for a gVCF."""
        (ref, *alts), tallies = site.alleles, site.tallies
        is_gvcf = alts[-1] == NON_REF
        called = call_samples(site.ploidy, site.pl, tallies, site.phase, is_gvcf)
        ranks = zip(RANK_SUMS, tallies.rank_sums.tolist(), strict=True)
        values, verdict = {key: z for key, z in ranks if not math.isnan(z)}, "."
        if is_gvcf:
            info = f"DP={tallies.depth};RAW_MQandDP={tallies.mapq_squares},{tallies.mapq_reads}"
        else:
            copies = called.copies.tolist()
            if not any(copies[1 : len(copies) - (alts[-1] == DELETED)]):
                return ""
            info = f"{_allele_counts(copies)};DP={tallies.depth}"
            values |= _values(site, called)
            verdict = _verdict(site, values) if self.hard_filters else verdict
        info += "".join([f";{key}={value:z.3f}" for key, value in sorted(values.items())])
        keys = "GT:AD:DP:GQ:PL" + ":PS" * called.is_phased + ":SB" * is_gvcf
        fixed = self.contigs[site.contig], str(site.pos + 1), self._identifiers(site), ref
        judged = ",".join(alts), f"{site.qual:.2f}", verdict, info, keys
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


def _values(site: Site, called: Called) -> dict[str, float]:
    values = dict(zip(("FS", "SOR"), called.strand_bias, strict=True))
    if site.tallies.mapq_reads:
        values["MQ"] = math.sqrt(site.tallies.mapq_squares / site.tallies.mapq_reads)
    if called.variant_depth:
        values["QD"] = site.qual / called.variant_depth
    return values


def _verdict(site: Site, values: dict[str, float]) -> str:
    is_snp = all(
        len(allele) == len(site.alleles[0]) for allele in site.alleles if allele != DELETED
    )
    values = values | {"QUAL": site.qual}
    failed = [
        rule.name
        for rule in (SNP_FILTERS if is_snp else INDEL_FILTERS)
        if not rule.low <= values.get(rule.key, max(rule.low, 0)) <= rule.high
    ]
    return ";".join(failed) or "PASS"
