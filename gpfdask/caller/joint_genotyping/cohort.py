"""One partition of a cohort's gVCF records, genotyped site by site, all samples at once."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gpfdask.caller import genotypes
from gpfdask.caller.annotations import Tallies
from gpfdask.caller.genotypes import genotypes_in_order
from gpfdask.caller.sites import DELETED, NO_LIMIT, Site
from gpfdask.errors import InputError
from gpfdask.formats.gvcf import RANK_SUMS
from gpfdask.haplotypes.events import odds_against, trimmed
from gpfdask.reads.genome import Genome, Spans, coordinate
from gpfdask.reads.ragged import Array, Ragged, row

NO_RECORD = -1
SAME, OTHER, GONE = range(3)  # what an allele leaves of a later base: REF, <NON_REF> or *
UNKNOWN = -1


class Folded(NamedTuple):
    """An upstream record whose REF covers a site, with its alleles pooled as SAME, OTHER, GONE."""

    pl: Array
    ad: Array
    deletes: bool


class Merged(NamedTuple):
    alleles: list[str]
    sources: Array  # by sample and allele: the allele of its own record that stands for it
    folded: dict[int, Folded]  # by sample, instead of its record


class Cohort:
    """The records as arrays. Each array has a last, empty row, for samples without a record."""

    def __init__(self, records: pa.Table, samples: int, genome: Genome) -> None:
        # At one position a block, which has no alleles, comes before a variant.
        records = records.sort_by(
            [(key, "ascending") for key in ("sample", "contig", "pos", "alleles", "end")]
        )
        self.samples, self.genome = samples, genome
        numbers = [f.name for f in records.schema if pa.types.is_primitive(f.type)]
        self.column = {name: np.append(records[name].to_numpy(), 0) for name in numbers}
        self.rank_sums = np.column_stack([self.column[key] for key in RANK_SUMS])
        self.pl, self.ad = (
            _with_nothing(Ragged.from_arrow(records[name])) for name in ("pl", "ad")
        )
        self._last_pl = self.pl.values[self.pl.offsets[1:] - 1]
        self.strands, self.mapq = (
            _matrix(records[name], width) for name, width in (("strands", 4), ("mapq", 2))
        )
        coded = pa.concat_arrays(
            [*records["alleles"].chunks, pa.array([""], pa.large_string())]
        ).dictionary_encode()
        self.kind = coded.indices.to_numpy()
        self.kinds = [text.split(",") for text in coded.dictionary.to_pylist()]
        self.is_variant = np.array([len(alleles) > 1 for alleles in self.kinds])[self.kind]
        self.start = coordinate(self.column["contig"], self.column["pos"])
        self.end = coordinate(self.column["contig"], self.column["end"])
        self.is_called = self.is_variant & (self.column["qual"] >= genotypes.LEAST_QUALITY)

    def check(self, paths: Sequence[Path]) -> None:
        """Refuse two records of a sample at one site, since the alleles of one would be lost."""
        rows, sample = np.flatnonzero(self.is_variant), self.column["sample"]
        is_together = (np.diff(sample[rows]) == 0) & (np.diff(self.start[rows]) == 0)
        for at in np.flatnonzero(is_together & (np.diff(self.kind[rows]) != 0))[:1]:
            first, second = sorted(self.column["line"][rows[at : at + 2]])
            raise InputError(
                f"{paths[sample[rows[at]]]}, line {second:,}: line {first:,} has other alleles at"
                " this position; they must be one record"
            )

    def sites(self, spans: Spans) -> Iterator[Site]:
        is_owned = spans.contain(self.column["contig"], self.column["pos"])
        coordinates = np.unique(self.start[self.is_variant & is_owned])
        for at, rows in zip(coordinates.tolist(), self._covering(coordinates), strict=True):
            if site := self._site(at, rows):
                yield site

    def _covering(self, coordinates: Array) -> Array:
        """Choose each sample's record at each site: its variant there, one over it, or a block.

        Some callers write blocks under a sample's own deletion, as BP_RESOLUTION does.
        """
        found = np.full((len(coordinates), self.samples), NO_RECORD)
        bounds = np.searchsorted(self.column["sample"][:-1], np.arange(self.samples + 1))
        for sample in np.flatnonzero(np.diff(bounds)):
            own = np.arange(*bounds[sample : sample + 2])
            rows, calls = (
                self._over(own, coordinates),
                self._over(own[self.is_called[own]], coordinates),
            )
            is_here = self.is_variant[rows] & (self.start[rows] == coordinates)
            found[:, sample] = np.where(is_here | (calls == NO_RECORD), rows, calls)
        return found

    def _over(self, rows: Array, coordinates: Array) -> Array:
        """For each coordinate, the one of `rows` that starts there, or else reaches farthest."""
        if not len(rows):
            return np.full(len(coordinates), NO_RECORD)
        start, reach = self.start[rows], np.maximum.accumulate(self.end[rows])
        latest = np.searchsorted(start, coordinates, "right") - 1
        chosen = np.where(
            start[latest] == coordinates, latest, np.searchsorted(reach, reach[latest])
        )
        return np.where((latest >= 0) & (reach[latest] > coordinates), rows[chosen], NO_RECORD)

    def _site(self, at: int, rows: Array) -> Site | None:
        contig, pos = at >> 32, at & 0xFFFFFFFF
        ploidy = self.column["ploidy"][rows]
        is_here = self.is_variant[rows] & (self.start[rows] == at)
        if not ploidy.any():
            return None
        alleles, sources, folded = self._merge(at, rows, is_here)
        odds = _odds(alleles, int(self.genome.starts[contig]) + pos, self.genome.bases.data)
        pl = self._pl(rows, sources, folded)
        most = genotypes.most_alleles(int(ploidy.max()))
        kept, qual = genotypes.select_alleles(pl, ploidy, odds, genotypes.LEAST_QUALITY, most)
        alleles = [allele for allele, is_kept in zip(alleles, kept, strict=True) if is_kept]
        if not set(alleles[1:]) - {DELETED}:
            return None
        sources = np.ascontiguousarray(sources[:, kept])
        pl, alleles = self._pl(rows, sources, folded), _shortest(alleles)
        if all(len(allele) == 1 for allele in alleles) and DELETED not in alleles:
            pl[:, 1:] = np.maximum(pl[:, 1:], self._against_snps(rows, is_here)[:, None])
        first = (sources == self.column["first_allele"][rows, None]).argmax(axis=1)
        sets, clustered = (self.column[x][rows] * is_here for x in ("phase_set", "is_clustered"))
        phase = np.column_stack([sets, first, clustered])
        tallies = self._tallies(rows, is_here, sources)
        for sample, own in folded.items():
            tallies.ad[sample] = own.ad[sources[sample]]
        # A haploid's doubt about its ALT is in the PL of <NON_REF>, the last.
        most_gq = np.where(is_here & (ploidy == 1), self._last_pl[rows], NO_LIMIT)
        site = Site(contig, pos, alleles, qual, ploidy, pl, tallies, phase, most_gq)
        return site._replace(is_bounded=bool(self.column["is_bounded"][rows].any()))

    def _against_snps(self, rows: Array, is_here: Array) -> Array:
        """Each block's GQ against a SNP. In a repeat, that is no surer than the surest carrier."""
        carriers = rows[is_here & self.is_called[rows]]
        return np.minimum(self.column["snp_gq"][rows], self.column["gq"][carriers].max(initial=0))

    def _merge(self, at: int, rows: Array, is_here: Array) -> Merged:
        """Extend the alleles to the longest REF. A sample's <NON_REF> stands for those it lacks."""
        kind = self.kind[np.where(is_here, rows, NO_RECORD)]
        kinds, kind_of = np.unique(kind, return_inverse=True)
        lists = [self.kinds[kind] for kind in kinds.tolist()]
        ref = max((alleles[0] for alleles in lists), key=len)
        extended = [[a if a == DELETED else a + ref[len(own[0]) :] for a in own] for own in lists]
        carriers = Counter[str]()
        for own, count in zip(extended, np.bincount(kind_of).tolist(), strict=True):
            carriers.update(dict.fromkeys(own[1:], count))
        common = sorted(carriers.keys() - {ref, DELETED}, key=lambda alt: (-carriers[alt], alt))
        alts = common[: genotypes.most_candidates(int(self.column["ploidy"][rows].max()))]
        upstream = np.flatnonzero(self.is_variant[rows] & ~is_here).tolist()
        folded = {sample: self._fold(rows[sample], at) for sample in upstream}
        has_deleted = DELETED in carriers or any(own.deletes for own in folded.values())
        alleles = [ref, *sorted(alts, key=lambda alt: (len(alt), alt)), *[DELETED] * has_deleted]
        by_kind = [[own.index(a) if a in own else len(own) for a in alleles] for own in extended]
        sources = np.array(by_kind)[kind_of]
        for sample, record in folded.items():
            sources[sample, 1:] = OTHER
            sources[sample, -1] = GONE if record.deletes else OTHER
        return Merged(alleles, sources, folded)

    def _fold(self, record: int, at: int) -> Folded:
        """Pool an earlier record's alleles by what they leave here: two deletions are */*."""
        ref, *alts = self.kinds[self.kind[record]]
        reach, ploidy = int(at - self.start[record]), int(self.column["ploidy"][record])
        fates = [SAME, *(_fate(ref, alt, reach, self.is_called[record]) for alt in alts), OTHER]
        pl, ad = dict.fromkeys(genotypes_in_order(3, ploidy), 1 << 40), np.zeros(3, np.int64)
        values = row(self.pl, record).tolist()
        for genotype, value in zip(genotypes_in_order(len(fates), ploidy), values, strict=False):
            if (pooled := tuple(sorted(fates[allele] for allele in genotype))) in pl:
                pl[pooled] = min(pl[pooled], value)
        depths = row(self.ad, record).tolist() or [self.column["dp"][record]]
        for fate, depth in zip(fates, depths, strict=False):
            ad[fate] += depth * (fate != UNKNOWN)
        return Folded(np.array(list(pl.values())), ad, GONE in fates)

    def _pl(self, rows: Array, sources: Array, folded: dict[int, Folded]) -> Array:
        ploidy = self.column["ploidy"][rows]
        pl = genotypes.remap(self.pl.values, self.pl.offsets[:-1][rows], ploidy, sources)
        for sample, own in folded.items():
            one = slice(sample, sample + 1)
            (values,) = genotypes.remap(own.pl, np.zeros(1, np.int64), ploidy[one], sources[one])
            pl[sample, : len(values)] = values
        return pl

    def _tallies(self, rows: Array, is_here: Array, sources: Array) -> Tallies:
        first, dp = self.ad.offsets[:-1][rows, None], self.column["dp"][rows]
        is_given = first + sources < self.ad.offsets[1:][rows, None]
        ad = self.ad.values[np.where(is_given, first + sources, NO_RECORD)]
        ad[:, 0] = np.where(is_given[:, 0], ad[:, 0], dp)
        squares, reads = self.mapq[rows[is_here]].sum(axis=0).tolist()
        ranks = np.sort(self.rank_sums[rows[is_here]], axis=0)  # NaN last
        medians = ranks[np.count_nonzero(~np.isnan(ranks), axis=0) // 2, np.arange(len(RANK_SUMS))]
        depth = int(self.column["depth"][rows].sum())
        return Tallies(
            ad, dp, self.strands[rows] * is_here[:, None], depth, squares, reads, medians
        )


def _fate(ref: str, alt: str, reach: int, is_called: bool) -> int:
    """What an allele leaves of the base of REF at `reach`. Indels lie at its start.

    A base that it replaces, as an MNP does, is gone too: the earlier record says what is there.
    """
    if alt == DELETED or reach >= len(ref):
        return UNKNOWN
    if len(ref) - len(alt) < reach and alt[reach - len(ref)] == ref[reach]:
        return SAME
    return GONE if is_called else UNKNOWN


def _odds(alleles: list[str], place: int, genome: memoryview) -> Array:
    odds = np.zeros(len(alleles))
    for number, alt in enumerate(alleles):
        if number and alt != DELETED:
            odds[number] = odds_against(trimmed(place, alleles[0].encode(), alt.encode()), genome)
    return odds


def _with_nothing(column: Ragged) -> Ragged:
    return Ragged(np.append(column.values, 0), np.append(column.offsets, column.offsets[-1]))


def _matrix(lists: pa.ChunkedArray, width: int) -> Array:
    """The lists as rows of a matrix, with zeros for one that has another length."""
    column = Ragged.from_arrow(lists)
    matrix = np.zeros((column.size + 1, width), np.int64)
    whole = np.flatnonzero(column.lengths == width)
    matrix[whole] = column.values[column.offsets[whole, None] + np.arange(width)]
    return matrix


def _shortest(alleles: list[str]) -> list[str]:
    """Trim the last bases that all alleles share."""
    spelled = [allele for allele in alleles if allele != DELETED]
    cut = 0
    while all(
        len(allele) > cut + 1 and allele[-1 - cut] == alleles[0][-1 - cut] for allele in spelled
    ):
        cut += 1
    return [allele if allele == DELETED else allele[: len(allele) - cut] for allele in alleles]
