"""Puts together what both breakends of each junction say, and drops the junctions that repeat."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from gpfdask.reads.ragged import Array
from gpfdask.structural.breakends import Junction
from gpfdask.structural.depth import Evidence
from gpfdask.structural.libraries import Cohort
from gpfdask.structural.support import BESIDE, Support

FEWEST_MOLECULES = FEWEST_STARTS = 3  # copies of one molecule, or of one amplicon, start alike
FEWEST_AT_AN_END = 2
SAME_PLACE, FAR = 30, 100_000
DISPERSION, UNEVENNESS = 2, 0.08  # mates count twice, and depth goes in waves

Molecule = tuple[int, int]  # its sample, and the hash of its name


class ReadCounts(NamedTuple):
    """By sample, the molecules across a breakend: in a read, or between the reads of a pair."""

    spanning_reads: Array
    split: Array
    spanning_pairs: Array
    paired: Array


class Counted(NamedTuple):
    junction: Junction
    counts: ReadCounts
    molecules: set[Molecule]
    exact: int  # the reads that are clipped at its very breakends
    is_anchored: bool  # surely placed reads support it at both breakends
    local_depth: Evidence  # of a short duplication, against that beside it

    @staticmethod
    def of(junction: Junction, ends: list[Support], samples: int) -> "Counted":
        split = [set(zip(end.split_samples, end.split, strict=True)) for end in ends]
        paired = [set(zip(end.paired_samples, end.paired, strict=True)) for end in ends]
        all_split, all_paired = set.union(*split), set.union(*paired)
        counts = [_by_sample(own, samples) for own in (all_split, all_paired - all_split)]
        spanning = np.array([(end.spanning_reads, end.spanning_pairs) for end in ends])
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
        is_anchored = min(map(len, map(set.union, split, paired))) >= FEWEST_AT_AN_END
        return Counted(
            junction,
            ReadCounts(reads, counts[0], pairs, counts[1]),
            all_split | all_paired,
            sum(end.exact for end in ends),
            is_anchored,
            _local_depth(junction, ends),
        )


def _local_depth(junction: Junction, ends: list[Support]) -> Evidence:
    inside, beside = np.sum([(end.inside, end.beside) for end in ends], axis=0)
    expected = beside * (junction.distance // 2) / BESIDE
    worth = 1 / (DISPERSION * (1 + junction.distance / BESIDE) + UNEVENNESS**2 * expected)
    return Evidence.of(inside * worth, expected * worth)


def _by_sample(molecules: set[Molecule], samples: int) -> Array:
    return np.bincount(np.array([sample for sample, _ in molecules], int), minlength=samples)


def distinct_junctions(
    supports: Iterable[tuple[Junction, Support]], cohort: Cohort
) -> Iterator[Counted]:
    """Those that enough molecules support, but for other spellings of a better one."""
    by_junction = defaultdict[Junction, list[Support]](list)
    for junction, support in supports:
        by_junction[junction].append(support)
    found = [
        Counted.of(junction, sorted(ends), len(cohort.samples))
        for junction, ends in by_junction.items()
        if len(ends) == 2 and max(end.starts for end in ends) >= FEWEST_STARTS
    ]
    claims = defaultdict[Molecule, list[Junction]](list)
    kept = defaultdict[int, list[Junction]](list)  # by the cell of the first breakend
    for one in sorted(found, key=_rank):
        cell = one.junction.first // SAME_PLACE
        near = (other for step in (-1, 0, 1) for other in kept[cell + step])
        if any(max(_apart(other, one.junction)) <= SAME_PLACE for other in near):
            continue
        claimed = sum(
            any(_explains(other, one.junction, cohort.reach) for other in claims[molecule])
            for molecule in one.molecules
        )
        if len(one.molecules) >= FEWEST_MOLECULES and 2 * claimed < len(one.molecules):
            for molecule in one.molecules:
                claims[molecule].append(one.junction)
            kept[cell].append(one.junction)
            yield one


def _rank(one: Counted) -> tuple:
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
