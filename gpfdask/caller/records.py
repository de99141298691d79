"""Turns called sites into a table of variants, and declares its fields."""

import itertools
import math
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from gpfdask.caller import filters
from gpfdask.caller.annotations import RANK_SUMS
from gpfdask.caller.fractions import verdicts
from gpfdask.caller.sample_columns import MISSING, Called, SampleFields, call_samples
from gpfdask.caller.site_quality import site_quality
from gpfdask.caller.sites import DELETED, NON_REF, Site
from gpfdask.haplotypes.circles import mitochondria
from gpfdask.haplotypes.events import trimmed
from gpfdask.reads.contigs import Contigs
from gpfdask.reads.genome import Sites, coordinate
from gpfdask.reads.ragged import Array, row
from gpfdask.variants import genotypes, schema
from gpfdask.variants.header import QUAL, Field, VcfHeader

DECIMALS = 3  # of INFO's values, which the table holds as the file will
BATCH_GENOTYPES = 1 << 15  # a site's arrays are several times the size of its row in the table


def _measure(key: str, description: str) -> Field:
    return Field(key, "1", "Float", description, DECIMALS)


INFO = (
    Field("AC", "A", "Integer", "Copies of each ALT allele in the called genotypes"),
    Field("AF", "A", "Float", "Frequency of each ALT allele in the called genotypes"),
    Field("AN", "1", "Integer", "Alleles in the called genotypes"),
    Field("DP", "1", "Integer", "Reads used at the site, informative or not"),
    _measure("BaseQRankSum", "Rank sum z of base qualities, ALT against REF"),
    _measure("FS", "Strand bias: Phred-scaled p of Fisher's exact test"),
    _measure("MQ", "Root mean square of the mapping qualities"),
    _measure("MQRankSum", "Rank sum z of mapping qualities, ALT against REF"),
    _measure("QD", "QUAL over the depth of the samples with a variant"),
    _measure("ReadPosRankSum", "Rank sum z of places in the read, ALT against REF"),
    _measure("SOR", "Strand bias: symmetric odds ratio"),
)
FORMATS = (
    Field("GT", "1", "String", "Genotype"),
    Field("AD", "R", "Integer", "Informative reads for each allele"),
    Field("DP", "1", "Integer", "Informative reads"),
    Field("GQ", "1", "Integer", "Genotype quality"),
    Field("PL", "G", "Integer", "Phred-scaled genotype likelihoods"),
    Field("PS", "1", "Integer", "Phase set: the position of its first site"),
)
FRACTION = Field("AF", "A", "Float", "Estimated fraction of the copies that have each ALT allele")
GVCF_INFO = (
    Field("END", "1", "Integer", "Last position of the reference block"),
    Field("CLUSTER", "1", "Integer", "1 if heterozygous, and called with another such site"),
    *(field for field in INFO if field.key == "DP"),
    Field("RAW_MQandDP", "2", "Integer", "Sum of squared mapping qualities, and their number"),
    *(field for field in INFO if field.key in RANK_SUMS),
)
GVCF_FORMATS = (
    *FORMATS[:4],
    Field("MIN_DP", "1", "Integer", "Least depth in the reference block"),
    *FORMATS[4:],
    Field("SNP_GQ", "1", "Integer", "Of a block whose GQ is low for indels, that against SNPs"),
    Field(
        "SB", "4", "Integer", "Reads by strand: REF forward and reverse, ALT forward and reverse"
    ),
)


def by_fraction(contigs: Contigs, low_fraction: bool = False) -> frozenset[int]:
    """The numbers of the contigs whose alleles are called at any fraction."""
    return frozenset(range(len(contigs.names))) if low_fraction else mitochondria(contigs.names)


def header(
    contigs: Contigs,
    samples: Sequence[str],
    gvcf: bool,
    hard_filters: bool,
    low_fraction: bool = False,
) -> VcfHeader:
    if gvcf:
        non_ref = '##ALT=<ID=NON_REF,Description="Any allele that is not listed">'
        return VcfHeader(contigs, tuple(samples), GVCF_INFO, GVCF_FORMATS, (non_ref,))
    if not by_fraction(contigs, low_fraction):
        return VcfHeader(contigs, tuple(samples), INFO, FORMATS, filters.header_lines(hard_filters))
    lines = filters.header_lines(hard_filters, verdicts.REASONS)
    return VcfHeader(contigs, tuple(samples), INFO, (*FORMATS[:2], FRACTION, *FORMATS[2:]), lines)


class Record(NamedTuple):
    site: Site
    called: Called
    id: str | None
    qual: float
    filter: str | None
    info: dict[str, Any]
    fractions: list[list[float] | None] | None  # by sample


class RecordMaker:
    """Genotypes, annotates and filters sites. Known sites give the IDs, and nothing else."""

    def __init__(self, known: Sites, hard_filters: bool, by_fraction: Collection[int]) -> None:
        self.known, self.hard_filters, self.by_fraction = known, hard_filters, by_fraction
        self.named = np.flatnonzero(known.id.lengths > 1)
        self.named_at = coordinate(known.contig[self.named], known.start[self.named])

    def table(self, sites: Iterable[Site], header: VcfHeader) -> pa.Table:
        """The table of those sites that have a record."""
        records, size = (
            filter(None, map(self.record, sites)),
            BATCH_GENOTYPES // len(header.samples),
        )
        tables = []
        while batch := list(itertools.islice(records, max(size, 1))):
            tables.append(_table(batch, header))
        return pa.concat_tables(tables) if tables else schema.empty_table(header)

    def record(self, site: Site) -> Record | None:
        """A site's record. None if no genotype has a variant, unless the site is for a gVCF."""
        (ref, *alts), tallies = site.alleles, site.tallies
        is_gvcf, has_deleted = alts[-1] == NON_REF, alts[-1] == DELETED
        growth = np.array([len(allele) - len(ref) for allele in site.alleles])
        # Where any fraction will do, no AD contradicts a genotype.
        is_by_fraction = site.contig in self.by_fraction
        judged = tallies._replace(ad=np.zeros_like(tallies.ad)) if is_by_fraction else tallies
        called = call_samples(site.ploidy, site.pl, judged, site.phase, growth, is_gvcf)
        fractions = None
        np.minimum(called.fields.gq, site.most_gq, out=called.fields.gq)
        ranks = zip(RANK_SUMS, tallies.rank_sums.tolist(), strict=True)
        values = {key: z for key, z in ranks if not math.isnan(z)}
        info: dict[str, Any] = {"DP": tallies.depth}
        if is_gvcf:
            qual, verdict = site.qual, None
            info["CLUSTER"] = int(site.phase[0, 2])
            info["RAW_MQandDP"] = [tallies.mapq_squares, tallies.mapq_reads]
        else:
            copies = called.copies.tolist()
            if not any(copies[1 : len(copies) - has_deleted]):
                return None
            info |= _allele_counts(copies)
            qual = site_quality(site.pl, site.ploidy, growth, has_deleted)
            values |= _values(site, called, qual)
            is_snp = not growth[: len(growth) - has_deleted].any()
            if is_by_fraction:
                fractions, failed = _fractions(site), [*site.reasons]
            else:
                failed = filters.reasons(called, values, is_snp)
            if self.hard_filters:
                failed += filters.hard_reasons(values | {"QUAL": qual}, is_snp)
            verdict = ";".join(failed) or "PASS"
        # Adding 0 turns -0 into 0.
        info |= {key: round(float(value), DECIMALS) + 0.0 for key, value in values.items()}
        qual = round(float(qual), QUAL.decimals)
        return Record(site, called, self._identifiers(site), qual, verdict, info, fractions)

    def _identifiers(self, site: Site) -> str | None:
        if not len(self.named):
            return None
        at = (site.contig << 32) + site.pos
        first, last = self.named_at.searchsorted([at, at + 1])
        ours = {trimmed(0, site.alleles[0].encode(), alt.encode()) for alt in site.alleles[1:]}
        found: list[bytes] = []
        for number in self.named[first:last]:
            texts = self.known.ref, self.known.alt, self.known.id
            ref, alts, names = (row(column, number).tobytes() for column in texts)
            if any(trimmed(0, ref, alt) in ours for alt in alts.split(b",")):
                found += names.split(b";")
        return b";".join(dict.fromkeys(found)).decode() or None


def integers(values: Array) -> pa.Array:
    """Numbers for a FORMAT column, of which `MISSING` is null."""
    return pa.array(np.minimum(values, np.iinfo(np.int32).max), pa.int32(), mask=values == MISSING)


def _table(records: Sequence[Record], header: VcfHeader) -> pa.Table:
    sites = [record.site for record in records]
    columns: dict[str, Any] = {
        "contig": [site.contig for site in sites],
        "pos": [site.pos for site in sites],
        "id": [record.id for record in records],
        "ref": [site.alleles[0] for site in sites],
        "alt": [site.alleles[1:] for site in sites],
        "qual": [record.qual for record in records],
        "filter": [record.filter for record in records],
    }
    for key, *_ in header.info:
        columns[schema.INFO + key] = [record.info.get(key) for record in records]
    columns[schema.FORMAT + FRACTION.key] = [record.fractions for record in records]
    return schema.table_of(header, columns | _sample_columns(records, len(header.samples)))


def _sample_columns(records: Sequence[Record], samples: int) -> dict[str, pa.Array]:
    sites = [record.site for record in records]
    by_field = zip(*(record.called.fields for record in records), strict=True)
    fields = SampleFields._make(map(np.concatenate, by_field))
    ploidy = np.concatenate([site.ploidy for site in sites])
    alleles = np.repeat([len(site.alleles) for site in sites], samples)
    ad, dp, strands = (
        integers(np.concatenate([getattr(site.tallies, name).ravel() for site in sites]))
        for name in ("ad", "dp", "strands")
    )
    entries = {
        "GT": genotypes.from_alleles(fields.alleles, ploidy, fields.phase_sets != 0),
        "AD": schema.lists_of(alleles, ad),
        "DP": dp,
        "GQ": integers(fields.gq),
        "PL": schema.lists_of(fields.pl_lengths, integers(fields.pl)),
        "SB": schema.lists_of(np.full(len(ploidy), 4), strands),
    }
    each = np.full(len(sites), samples)
    columns = {schema.FORMAT + key: schema.lists_of(each, own) for key, own in entries.items()}
    is_phased = np.array([record.called.is_phased for record in records])
    phase_sets = fields.phase_sets[is_phased.repeat(samples)]
    phase_sets = integers(np.where(phase_sets, phase_sets, MISSING))
    return columns | {f"{schema.FORMAT}PS": schema.lists_of(each * is_phased, phase_sets)}


def rounded_fraction(fraction: float) -> float:
    return round(float(f"{fraction:.3g}"), 5)


def _fractions(site: Site) -> list[list[float] | None]:
    ad = site.tallies.ad
    depths = ad.sum(axis=1, keepdims=True)
    fractions = ad[:, 1:] / np.maximum(depths, 1) if site.fractions is None else site.fractions
    rows = zip(fractions.tolist(), depths[:, 0].tolist(), strict=True)
    return [list(map(rounded_fraction, own)) if depth else None for own, depth in rows]


def _allele_counts(copies: list[int]) -> dict[str, Any]:
    frequencies = [float(f"{count / sum(copies):.3g}") for count in copies[1:]]
    return {"AC": copies[1:], "AF": frequencies, "AN": sum(copies)}


def _values(site: Site, called: Called, qual: float) -> dict[str, float]:
    values = dict(zip(("FS", "SOR"), called.strand_bias, strict=True))
    if site.tallies.mapq_reads:
        values["MQ"] = math.sqrt(site.tallies.mapq_squares / site.tallies.mapq_reads)
    if called.variant_depth:
        values["QD"] = qual / called.variant_depth
    return values
