"""Puts together what both breakends of each junction say, and drops the junctions that repeat."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gpfdask.reads.ragged import Array, offsets_of
from gpfdask.structural.breakends import Junction
from gpfdask.structural.depth import Evidence
from gpfdask.structural.libraries import Cohort
from gpfdask.structural.support import (
    BESIDE,
    SAMPLE_BITS,
    Molecules,
    PackedCounts,
    Support,
    counts_of,
    narrowed,
)

FEWEST_MOLECULES = FEWEST_STARTS = 3  # copies of one molecule, or of one amplicon, start alike
FEWEST_AT_AN_END = 2
SAME_PLACE, FAR = 30, 100_000
DISPERSION, UNEVENNESS = 2, 0.08  # mates count twice, and depth goes in waves


class ReadCounts(NamedTuple):
    """By sample, the molecules across a breakend: in a read, or between the reads of a pair."""

    spanning_reads: Array
    split: Array
    spanning_pairs: Array
    paired: Array


class CountedJunction(NamedTuple):
    junction: Junction
    counts: Array  # a row for each field of ReadCounts
    molecules: Molecules  # in order, and each once
    exact: int  # the reads that are clipped at its very breakends
    is_anchored: bool  # surely placed reads support it at both breakends
    local_depth: Evidence  # of a short duplication, against that beside it

    @staticmethod
    def of(junction: Junction, ends: list[Support], samples: int) -> "CountedJunction":
        split = np.union1d(*(end.split for end in ends))
        at_ends = [np.union1d(end.split, end.paired) for end in ends]
        molecules = np.union1d(*at_ends)
        counts = [np.bincount(own & SAMPLE_BITS, minlength=samples) for own in (split, molecules)]
        counts[1] -= counts[0]
        spanning = _stacked([(end.spanning_reads, end.spanning_pairs) for end in ends], samples)
        if junction.kind == "INS":  # it has two junctions, which different molecules cross
            sides = 1 + (not junction.is_open or bool(junction.opening and junction.closing))
            counts = [-(-counts[0] // sides), -(-counts[1] // 2)]
        if (
            junction.kind == "BND" and junction.distance > FAR
        ):  # a copy of one end may be joined to the other
            mapped = spanning[[end.starts > 0 for end in ends]]
            reads, pairs = mapped[mapped.sum(axis=(1, 2)).argmin()]
        else:
            reads, pairs = spanning.sum(axis=0) // 2
        is_anchored = min(map(len, at_ends)) >= FEWEST_AT_AN_END
        return CountedJunction(
            junction,
            narrowed(np.array([reads, counts[0], pairs, counts[1]])),
            molecules,
            sum(end.exact for end in ends),
            is_anchored,
            _local_depth(junction, ends, samples),
        )


def _stacked(rows: list[tuple[PackedCounts, PackedCounts]], samples: int) -> Array:
    return np.array([[counts_of(packed, samples) for packed in row] for row in rows])


def _local_depth(junction: Junction, ends: list[Support], samples: int) -> Evidence:
    inside, beside = _stacked([(end.inside, end.beside) for end in ends], samples).sum(axis=0)
    expected = beside * (junction.distance // 2) / BESIDE
    worth = 1 / (DISPERSION * (1 + junction.distance / BESIDE) + UNEVENNESS**2 * expected)
    return Evidence.of(inside * worth, expected * worth)


def distinct_junctions(
    supports: Iterable[tuple[Junction, Support]], cohort: Cohort
) -> Iterator[CountedJunction]:
    """Those that enough molecules support, but for other spellings of a better one.

    The two ends of a junction must come in a row, and in order.
    """
    found = sorted(_supported(supports, len(cohort.samples)), key=_rank)
    by_molecule, is_kept = _JunctionsByMolecule(found), np.zeros(len(found), bool)
    kept = defaultdict[int, list[Junction]](list)  # by the cell of the first breakend
    for number, one in enumerate(found):
        cell = one.junction.first // SAME_PLACE
        near = (other for step in (-1, 0, 1) for other in kept.get(cell + step, ()))
        if any(max(_apart(other, one.junction)) <= SAME_PLACE for other in near):
            continue
        molecules, others = by_molecule.of(one.molecules)
        rivals = np.unique(others[is_kept[others]]).tolist()
        rivals = [at for at in rivals if _explains(found[at].junction, one.junction, cohort.reach)]
        if not rivals or 2 * len(np.unique(molecules[np.isin(others, rivals)])) < len(
            one.molecules
        ):
            is_kept[number] = True
            kept[cell].append(one.junction)
            yield one


def _supported(
    supports: Iterable[tuple[Junction, Support]], samples: int
) -> Iterator[CountedJunction]:
    for junction, rows in itertools.groupby(supports, key=lambda row: row[0]):
        ends = [support for _, support in rows]
        if len(ends) == 2 and max(end.starts for end in ends) >= FEWEST_STARTS:
            one = CountedJunction.of(junction, ends, samples)
            if len(one.molecules) >= FEWEST_MOLECULES:
                yield one


class _JunctionsByMolecule:
    """Finds all the junctions that a molecule supports."""

    def __init__(self, found: Sequence[CountedJunction]) -> None:
        self.molecules = np.concatenate([np.zeros(0, np.int64), *(one.molecules for one in found)])
        junctions = np.arange(len(found), dtype=np.int32)
        order = self.molecules.argsort()
        self.junctions = junctions.repeat([len(one.molecules) for one in found])[order]
        self.molecules.sort()

    def of(self, molecules: Molecules) -> tuple[Molecules, Array]:
        """Each of them with each of its junctions' numbers."""
        first, last = (self.molecules.searchsorted(molecules + step) for step in (0, 1))
        offsets = offsets_of(last - first)
        rows = np.arange(offsets[-1]) + np.repeat(first - offsets[:-1], last - first)
        return self.molecules[rows], self.junctions[rows]


def _rank(one: CountedJunction) -> tuple:
    junction = one.junction
    is_vague = junction.spread > 0, junction.is_open
    return is_vague, -len(one.molecules) - one.exact, len(junction.inserted), junction


def _apart(one: Junction, other: Junction) -> tuple[int, int]:
    return abs(one.first - other.first), abs(one.second - other.second)


def _explains(better: Junction, other: Junction, reach: int) -> bool:
    """Whether a molecule that supports both speaks only for the better. It may cross two."""
    apart = _apart(better, other)
    is_same_place = abs(abs(better.first) - abs(other.first)) <= reach and better.kind != "BND"
    return other.spread > 0 or max(apart) <= reach or min(apart) <= SAME_PLACE or is_same_place
