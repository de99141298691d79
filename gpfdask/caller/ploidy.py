"""How many copies of each stretch a sample has, and its sex, from the depth of X and Y."""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpfdask.errors import InputError
from gpfdask.formats.fasta import Reference
from gpfdask.formats.gvcf import MOST_PLOIDY
from gpfdask.formats.header import Contigs
from gpfdask.formats.human import Human
from gpfdask.formats.intervals import Interval, read_intervals
from gpfdask.reads.genome import GRID, Spans, coordinate
from gpfdask.reads.ragged import Array

SEXES = ("XX", "XY")
FEWEST_READS = 1000  # on X and on the autosomes, to tell the sex
ONE_X_BELOW = 0.75  # of the autosomes' depth
Y_ABOVE = 0.01  # of the reads on X
DEPTH_BINS = 256  # ten for each doubling
AUTOSOMES, X, Y = range(3)


class Rule(NamedTuple):
    contig: int
    start: int
    end: int
    ploidy: int


class Ploidy(NamedTuple):
    """A step function along the genome."""

    starts: list[int]  # coordinates
    copies: list[int]

    @staticmethod
    def of(default: int, rules: Sequence[Rule] = ()) -> "Ploidy":
        """Where rules overlap, the later one holds."""
        bounds = [((contig << 32) + start, (contig << 32) + end) for contig, start, end, _ in rules]
        starts = sorted({0, *(place for pair in bounds for place in pair)})
        copies = np.full(len(starts), default)
        for (first, last), rule in zip(bounds, rules, strict=True):
            steps = slice(bisect.bisect_left(starts, first), bisect.bisect_left(starts, last))
            copies[steps] = rule.ploidy
        return Ploidy(starts, copies.tolist())

    def at(self, contig: int, pos: int) -> int:
        return self.copies[bisect.bisect_right(self.starts, (contig << 32) + pos) - 1]


def read_rules(path: Path, reference: Reference) -> list[Interval]:
    intervals = read_intervals(path, reference)
    for interval in intervals:
        if interval.label not in map(str, range(MOST_PLOIDY + 1)):
            cause = f"the fourth column must be a ploidy, from 0 to {MOST_PLOIDY}"
            raise InputError(f"{path}, line {interval.line:,}: {cause}")
    return intervals


def to_rules(intervals: Sequence[Interval], contigs: Contigs) -> list[Rule]:
    numbers = {name: number for number, name in enumerate(contigs.names)}
    return [
        Rule(numbers[i.contig], i.start, i.end, int(i.label))
        for i in intervals
        if i.contig in numbers
    ]


def human_rules(human: Human, sex: str | None) -> list[Rule]:
    """The pseudo-autosomal regions are called on X. With the sex unknown, X is left diploid."""
    assembly = human.assembly
    rules = [
        Rule(human.mitochondrion, 0, 1 << 31, 1),
        Rule(human.x, 0, assembly.x_length, 1 if sex == "XY" else 2),
        *(Rule(human.x, start, end, 2) for start, end in assembly.x_par),
        Rule(human.y, 0, assembly.y_length, 0 if sex == "XX" else 1),
        *(Rule(human.y, start, end, 0) for start, end in assembly.y_par),
    ]
    return [rule for rule in rules if rule.contig >= 0]


@dataclass(frozen=True)
class Depths:
    """Reads, by kind of chromosome and by the depth around them, so that exomes count rightly."""

    reads: Array

    def __add__(self, other: "Depths") -> "Depths":
        return Depths(self.reads + other.reads)

    @staticmethod
    def of(contig: Array, pos: Array, human: Human | None) -> "Depths":
        """From the surely mapped reads that one partition owns."""
        reads = np.zeros((3, DEPTH_BINS), np.int64)
        if human:
            assembly = human.assembly
            shared = [(human.x, *par) for par in assembly.x_par] + [
                (human.y, *par) for par in assembly.y_par
            ]
            counted = ~Spans(*np.array(shared).T).merged().contain(contig, pos) & (
                contig != human.mitochondrion
            )
            cells, counts = np.unique(coordinate(contig, pos // GRID)[counted], return_counts=True)
            kind = np.select([cells >> 32 == human.x, cells >> 32 == human.y], [X, Y], AUTOSOMES)
            np.add.at(
                reads, (kind, np.minimum(10 * np.log2(counts), DEPTH_BINS - 1).astype(int)), counts
            )
        return Depths(reads)

    def sex(self, human: Human) -> str | None:
        """None if the reads are too few, or X and Y tell different stories."""
        totals = self.reads.sum(axis=1)
        if min(totals[AUTOSOMES], totals[X]) < FEWEST_READS:
            return None
        medians = [np.searchsorted(np.cumsum(row), row.sum() / 2) for row in self.reads]
        has_one_x = 2 ** ((medians[X] - medians[AUTOSOMES]) / 10) < ONE_X_BELOW
        has_y = totals[Y] > Y_ABOVE * totals[X]
        return SEXES[bool(has_one_x)] if has_one_x == has_y or human.y < 0 else None
