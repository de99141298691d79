"""Turns called sites into a table of variants, and declares its fields."""

import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from gpfdask.caller import filters
from gpfdask.caller.annotations import RANK_SUMS, strand_bias
from gpfdask.caller.fractions import verdicts
from gpfdask.caller.sample_columns import MISSING, call_samples
from gpfdask.caller.site_arrays import Alleles, Counts, Likelihoods
from gpfdask.caller.site_quality import site_qualities
from gpfdask.caller.sites import NON_REF, Site
from gpfdask.haplotypes.circles import mitochondria
from gpfdask.haplotypes.events import trimmed
from gpfdask.reads.contigs import Contigs
from gpfdask.reads.genome import Sites, coordinate
from gpfdask.reads.ragged import Array, Ragged, row
from gpfdask.variants import genotypes, schema
from gpfdask.variants.header import QUAL, Field, VcfHeader

DECIMALS = 3  # of INFO's values, which the table holds as the file will
BATCH_GENOTYPES = 1 << 15  # a site's arrays are several times the size of its row in the table


def _measure(key: str, description: str) -> Field:
    return Field(key, "1", "Float", description, DECIMALS)


BOUNDED = Field("BOUNDED", "0", "Flag", "The locus has more candidate alleles than could be tried")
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
    BOUNDED,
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
    *(field for field in INFO if field.key in ("DP", "BOUNDED")),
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


class RecordMaker:
    """Genotypes, annotates and filters sites. Known sites give the IDs, and nothing else."""

    def __init__(self, known: Sites, hard_filters: bool, by_fraction: Collection[int]) -> None:
        self.known, self.hard_filters, self.by_fraction = known, hard_filters, by_fraction
        self.named = np.flatnonzero(known.id.lengths > 1)
        self.named_at = coordinate(known.contig[self.named], known.start[self.named])

    def table(self, sites: Iterable[Site], header: VcfHeader) -> pa.Table:
        """The table of the sites at which a genotype has a variant; in a gVCF, of all."""
        waiting, size, tables = iter(sites), max(BATCH_GENOTYPES // len(header.samples), 1), []
        while sites := list(itertools.islice(waiting, size)):
            batch = _Batch(sites, self.by_fraction)
            own = batch.gvcf_columns() if batch.is_gvcf else batch.vcf_columns(self.hard_filters)
            columns = batch.columns() | own | {"id": self._identifiers(batch)}
            tables.append(schema.table_of(header, columns).filter(batch.has_record))
        return pa.concat_tables(tables) if tables else schema.empty_table(header)

    def _identifiers(self, batch: "_Batch") -> list[str | None]:
        at = coordinate(batch.contig, batch.pos)
        firsts, lasts = self.named_at.searchsorted([at, at + 1]).tolist()
        return [
            self._identifier(site, self.named[first:last].tolist()) if first < last else None
            for site, first, last in zip(batch.sites, firsts, lasts, strict=True)
        ]

    def _identifier(self, site: Site, known: list[int]) -> str | None:
        """The names of those known sites at its position, that share an allele with a site."""
        ours = {trimmed(0, site.alleles[0].encode(), alt.encode()) for alt in site.alleles[1:]}
        found: list[bytes] = []
        for number in known:
            texts = self.known.ref, self.known.alt, self.known.id
            ref, alts, names = (row(column, number).tobytes() for column in texts)
            if any(trimmed(0, ref, alt) in ours for alt in alts.split(b",")):
                found += names.split(b";")
        return b";".join(dict.fromkeys(found)).decode() or None


def integers(values: Array) -> pa.Array:
    """Numbers for a FORMAT column, of which `MISSING` is null."""
    return pa.array(np.minimum(values, np.iinfo(np.int32).max), pa.int32(), mask=values == MISSING)


class _Batch:
    """Some sites with their genotypes, from which the columns of their records are made."""

    def __init__(self, sites: Sequence[Site], by_fraction: Collection[int]) -> None:
        self.sites, self.is_gvcf = sites, sites[0].alleles[-1] == NON_REF
        self.contig = np.array([site.contig for site in sites], np.int64)
        self.pos = np.array([site.pos for site in sites], np.int64)
        self.is_by_fraction = np.isin(self.contig, list(by_fraction))
        self.alleles, self.likelihoods = Alleles.of(sites), Likelihoods.of(sites)
        self.counts = Counts.of([site.tallies for site in sites])
        self.phase = np.array([site.phase for site in sites], np.int64)
        # Where any fraction will do, no AD contradicts a genotype.
        ad, samples = self.counts.ad, self.phase.shape[1]
        is_judged = ~self.is_by_fraction.repeat(samples * self.alleles.counts)
        judged = self.counts._replace(ad=Ragged(ad.values * is_judged, ad.offsets))
        self.called = call_samples(self.alleles, self.likelihoods, judged, self.phase, self.is_gvcf)

    @property
    def has_record(self) -> Array:
        return (
            self.alleles.summed(self.called.copies * self.alleles.is_variant) > 0
        ) | self.is_gvcf

    def columns(self) -> dict[str, Any]:
        """Those that VCF and gVCF share."""
        texts = self.alleles.texts
        return {
            "contig": self.contig,
            "pos": self.pos,
            "ref": texts.take(self.alleles.offsets[:-1]),
            "alt": self._by_alt(texts),
            f"{schema.INFO}DP": self.counts.depth,
            f"{schema.INFO}BOUNDED": np.array([site.is_bounded for site in self.sites]),
            **self._sample_columns(),
        }

    def gvcf_columns(self) -> dict[str, Any]:
        mapq = np.column_stack([self.counts.mapq_squares, self.counts.mapq_reads]).ravel()
        return _rounded(np.array([site.qual for site in self.sites], float), self._ranks) | {
            f"{schema.INFO}CLUSTER": self.phase[:, 0, 2],
            f"{schema.INFO}RAW_MQandDP": schema.lists_of(np.full(len(self.pos), 2), pa.array(mapq)),
        }

    def vcf_columns(self, hard_filters: bool) -> dict[str, Any]:
        alleles, (ploidy, pl, _), copies = self.alleles, self.likelihoods, self.called.copies
        has_deleted = ~alleles.is_variant[alleles.offsets[1:] - 1]
        qual = site_qualities(pl, ploidy, Ragged(alleles.growth, alleles.offsets), has_deleted)
        values, totals = self._measures(qual), alleles.summed(copies)
        frequencies = _three_digits(copies / np.maximum(totals, 1).repeat(alleles.counts))
        return _rounded(qual, values) | {
            "filter": self._verdicts(values | {"QUAL": qual}, hard_filters),
            f"{schema.INFO}AC": self._by_alt(pa.array(copies)),
            f"{schema.INFO}AF": self._by_alt(pa.array(frequencies)),
            f"{schema.INFO}AN": totals,
            schema.FORMAT + FRACTION.key: [
                _fractions(site) if is_by_fraction else None
                for site, is_by_fraction in zip(
                    self.sites, self.is_by_fraction.tolist(), strict=True
                )
            ],
        }

    def _by_alt(self, by_allele: pa.Array) -> pa.Array:
        return schema.lists_of(self.alleles.counts - 1, by_allele.filter(self.alleles.is_alt))

    @property
    def _ranks(self) -> dict[str, Array]:
        return dict(zip(RANK_SUMS, self.counts.rank_sums.astype(float).T, strict=True))

    def _measures(self, qual: Array) -> dict[str, Array]:
        """INFO's fractional values, by key. They are NaN where a record lacks them."""
        fs, sor = strand_bias(self.called.strands)
        mq = np.sqrt(_ratio(self.counts.mapq_squares, self.counts.mapq_reads))
        qd = _ratio(qual, self.called.variant_depth)
        return self._ranks | {"FS": fs, "SOR": sor, "MQ": mq, "QD": qd}

    def _verdicts(self, values: Mapping[str, Array], hard_filters: bool) -> list[str]:
        is_snp = self.alleles.summed(self.alleles.is_variant & (self.alleles.growth != 0)) == 0
        own = filters.reasons(self.called, values, is_snp)
        failures = [(name, fails & ~self.is_by_fraction) for name, fails in own]
        failed = [site.reasons for site in self.sites]  # those of fractions bring their own
        for name, fails in failures + (
            filters.hard_reasons(values, is_snp) if hard_filters else []
        ):
            for number in np.flatnonzero(fails).tolist():
                failed[number] += (name,)
        return [";".join(names) or "PASS" for names in failed]

    def _sample_columns(self) -> dict[str, pa.Array]:
        (ploidy, pl, _), called, ad = self.likelihoods, self.called, self.counts.ad
        is_in_set = called.phase_sets != 0
        entries = {
            "GT": genotypes.from_alleles(
                called.genotypes.values, ploidy.ravel(), is_in_set.ravel()
            ),
            "AD": schema.lists_of(ad.lengths, integers(ad.values)),
            "DP": integers(self.counts.dp.ravel()),
            "GQ": integers(called.gq.ravel()),
            "PL": schema.lists_of(pl.lengths, integers(pl.values)),
            "SB": schema.lists_of(np.full(ploidy.size, 4), integers(self.counts.strands.ravel())),
        }
        each = np.full(len(ploidy), ploidy.shape[1])
        columns = {schema.FORMAT + key: schema.lists_of(each, own) for key, own in entries.items()}
        is_phased = self.phase.max(axis=(1, 2)) > 0
        phase_sets = integers(np.where(is_in_set, called.phase_sets, MISSING)[is_phased].ravel())
        return columns | {f"{schema.FORMAT}PS": schema.lists_of(each * is_phased, phase_sets)}


def _rounded(qual: Array, values: Mapping[str, Array]) -> dict[str, Any]:
    """The columns of QUAL and of some keys of INFO, in which NaN is null."""
    # Adding 0 turns -0 into 0.
    return {"qual": qual.round(QUAL.decimals)} | {
        schema.INFO + key: pa.array(own.round(DECIMALS) + 0.0, mask=np.isnan(own))
        for key, own in values.items()
    }


def _ratio(values: Array, counts: Array) -> Array:
    return values / np.where(counts, counts, np.nan)


def _three_digits(values: Array) -> Array:
    kinds, kind_of = np.unique(values, return_inverse=True)
    return np.array([float(f"{value:.3g}") for value in kinds.tolist()])[kind_of]


def rounded_fraction(fraction: float) -> float:
    return round(float(f"{fraction:.3g}"), 5)


def _fractions(site: Site) -> list[list[float] | None]:
    ad = site.tallies.ad
    depths = ad.sum(axis=1, keepdims=True)
    fractions = ad[:, 1:] / np.maximum(depths, 1) if site.fractions is None else site.fractions
    rows = zip(fractions.tolist(), depths[:, 0].tolist(), strict=True)
    return [list(map(rounded_fraction, own)) if depth else None for own, depth in rows]
