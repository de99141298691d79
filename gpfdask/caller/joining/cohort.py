"""One partition of a cohort's gVCF records, genotyped site by site, all samples at once."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gpfdask.caller import genotypes
from gpfdask.caller.annotations import Tallies
from gpfdask.caller.events import odds_against, trimmed
from gpfdask.caller.sites import DELETED, Site
from gpfdask.formats.gvcf import RANK_SUMS
from gpfdask.reads.genome import Genome, Spans, coordinate
from gpfdask.reads.ragged import Array, Ragged, row

NO_RECORD = -1


class Merged(NamedTuple):
    alleles: list[str]
    sources: Array  # by sample and allele: the allele of its own record that stands for it


class Cohort:
    """The records as arrays. Each has a last row of nothing, for samples without a record."""

    def __init__(self, records: pa.Table, samples: int, genome: Genome) -> None:
        records = records.sort_by(
            [(key, "ascending") for key in ("sample", "contig", "pos", "end")]
        )
        self.samples, self.genome = samples, genome
        numbers = [f.name for f in records.schema if pa.types.is_primitive(f.type)]
        self.column = {name: np.append(records[name].to_numpy(), 0) for name in numbers}
        self.rank_sums = np.column_stack([self.column[key] for key in RANK_SUMS])
        self.pl, self.ad = (
            _with_nothing(Ragged.from_arrow(records[name])) for name in ("pl", "ad")
        )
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

    def sites(self, spans: Spans) -> Iterator[Site]:
        is_owned = spans.contain(self.column["contig"], self.column["pos"])
        places = np.unique(self.start[self.is_variant & is_owned])
        for place, rows in zip(places.tolist(), self._covering(places), strict=True):
            if site := self._site(place, rows):
                yield site

    def _covering(self, places: Array) -> Array:
        """By place and sample: the record that starts there, or else reaches farthest."""
        found = np.full((len(places), self.samples), NO_RECORD)
        ends = coordinate(self.column["contig"], self.column["end"])
        bounds = np.searchsorted(self.column["sample"][:-1], np.arange(self.samples + 1))
        for sample in np.flatnonzero(np.diff(bounds)):
            first, own = bounds[sample], slice(*bounds[sample : sample + 2])
            reach = np.maximum.accumulate(ends[own])
            latest = np.searchsorted(self.start[own], places, "right") - 1
            chosen = np.where(
                self.start[own][latest] == places, latest, np.searchsorted(reach, reach[latest])
            )
            found[:, sample] = np.where(
                (latest >= 0) & (reach[latest] > places), first + chosen, NO_RECORD
            )
        return found

    def _site(self, place: int, rows: Array) -> Site | None:
        contig, pos = place >> 32, place & 0xFFFFFFFF
        ploidy = self.column["ploidy"][rows]
        is_here = self.is_variant[rows] & (self.start[rows] == place)
        if not ploidy.any():
            return None
        alleles, sources = self._merge(place, rows, is_here)
        odds = _odds(alleles, int(self.genome.starts[contig]) + pos, self.genome.bases.data)
        pl = genotypes.remap(self.pl.values, self.pl.offsets[:-1][rows], ploidy, sources)
        most = genotypes.most_alleles(int(ploidy.max()))
        kept, qual = genotypes.borne_out(pl, ploidy, odds, genotypes.LEAST_QUALITY, most)
        alleles = [allele for allele, is_kept in zip(alleles, kept, strict=True) if is_kept]
        if not set(alleles[1:]) - {DELETED}:
            return None
        sources = np.ascontiguousarray(sources[:, kept])
        pl = genotypes.remap(self.pl.values, self.pl.offsets[:-1][rows], ploidy, sources)
        first = (sources == self.column["first_allele"][rows, None]).argmax(axis=1)
        phase = np.column_stack([self.column["phase_set"][rows] * is_here, first])
        tallies = self._tallies(rows, is_here, sources)
        return Site(contig, pos, _shortest(alleles), qual, ploidy, pl, tallies, phase)

    def _merge(self, place: int, rows: Array, is_here: Array) -> Merged:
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
        deletions = {sample: self._deletion(rows[sample], place) for sample in upstream}
        has_deleted = DELETED in carriers or any(deletions.values())
        alleles = [ref, *sorted(alts, key=lambda alt: (len(alt), alt)), *[DELETED] * has_deleted]
        by_kind = [[own.index(a) if a in own else len(own) for a in alleles] for own in extended]
        sources = np.array(by_kind)[kind_of]
        for sample, deletion in deletions.items():
            sources[sample, 1:] = len(self.kinds[self.kind[rows[sample]]])
            sources[sample, -1] = deletion or sources[sample, -1]
        return Merged(alleles, sources)

    def _deletion(self, record: int, place: int) -> int:
        """The best supported allele of an earlier record that deletes the place; else 0."""
        ref, *alts = self.kinds[self.kind[record]]
        depths = [*row(self.ad, record).tolist(), *[0] * len(alts), 0]
        reach = place - self.start[record]
        covering = [
            n for n, alt in enumerate(alts, 1) if alt != DELETED and len(ref) - len(alt) >= reach
        ]
        is_called = self.column["qual"][record] >= genotypes.LEAST_QUALITY
        return max(covering, key=depths.__getitem__, default=0) * bool(is_called)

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


def _odds(alleles: list[str], place: int, genome: memoryview) -> Array:
    odds = np.zeros(len(alleles))
    for number, alt in enumerate(alleles):
        if number and alt != DELETED:
            odds[number] = odds_against(trimmed(place, alleles[0].encode(), alt.encode()), genome)
    return odds


def _with_nothing(column: Ragged) -> Ragged:
    return Ragged(np.append(column.values, 0), np.append(column.offsets, column.offsets[-1]))


def _matrix(lists: pa.ChunkedArray, width: int) -> Array:
    """Zeros where a list is not as long as it should be."""
    column = Ragged.from_arrow(lists)
    matrix = np.zeros((column.size + 1, width), np.int64)
    whole = np.flatnonzero(column.lengths == width)
    matrix[whole] = column.values[column.offsets[whole, None] + np.arange(width)]
    return matrix


def _shortest(alleles: list[str]) -> list[str]:
    """Without the last bases that all share."""
    spelled = [allele for allele in alleles if allele != DELETED]
    cut = 0
    while all(
        len(allele) > cut + 1 and allele[-1 - cut] == alleles[0][-1 - cut] for allele in spelled
    ):
        cut += 1
    return [allele if allele == DELETED else allele[: len(allele) - cut] for allele in alleles]
