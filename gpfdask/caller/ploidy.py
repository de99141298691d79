"""How many copies of each stretch a sample has."""

import bisect
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpfdask.caller.spans import chosen
from gpfdask.errors import InputError
from gpfdask.formats.chromosome_kinds import sex_chromosomes
from gpfdask.formats.fasta import Reference
from gpfdask.formats.gvcf import MOST_PLOIDY
from gpfdask.formats.header import Contigs
from gpfdask.formats.human import Human, recognize
from gpfdask.formats.intervals import Interval, read_intervals
from gpfdask.reads.genome import Spans, coordinate
from gpfdask.reads.ragged import Array


class Rule(NamedTuple):
    contig: int
    start: int
    end: int
    ploidy: int


class Ploidy(NamedTuple):
    """A sample's ploidy along the genome, as a step function."""

    starts: list[int]  # coordinates
    copies: list[int]

    @staticmethod
    def of(default: int, rules: Sequence[Rule] = ()) -> "Ploidy":
        """The ploidy by a default and some rules. Where rules overlap, the later one holds."""
        bounds = [((contig << 32) + start, (contig << 32) + end) for contig, start, end, _ in rules]
        starts = sorted({0, *(pos for pair in bounds for pos in pair)})
        copies = np.full(len(starts), default)
        for (first, last), rule in zip(bounds, rules, strict=True):
            steps = slice(bisect.bisect_left(starts, first), bisect.bisect_left(starts, last))
            copies[steps] = rule.ploidy
        return Ploidy(starts, copies.tolist())

    def at(self, contig: int, pos: int) -> int:
        return self.copies[bisect.bisect_right(self.starts, (contig << 32) + pos) - 1]

    def at_all(self, coordinates: Array) -> Array:
        return np.array(self.copies)[np.searchsorted(self.starts, coordinates, "right") - 1]

    def pieces(self, spans: Spans, *cuts: Array) -> tuple[Spans, Array]:
        """The spans, cut where the ploidy changes and at more coordinates; and their ploidies."""
        edges = [coordinate(spans.contig, edge) for edge in spans[1:]]
        starts = np.unique(np.concatenate([*edges, *cuts, self.starts]))
        contig, start = starts[:-1] >> 32, starts[:-1] & 0xFFFFFFFF
        copies = self.at_all(starts[:-1])
        inside = spans.contain(contig, start)
        pieces = Spans(contig[inside], start[inside], (start + np.diff(starts))[inside])
        return pieces, copies[inside]


class Autosomes(NamedTuple):
    """The contigs that all samples have the same copies of, and inherit from both parents."""

    ploidy: Ploidy
    others: list[int]  # the sex chromosomes and organelles

    @staticmethod
    def of(ploidy: Ploidy, contigs: Contigs, circular: Collection[int]) -> "Autosomes":
        named = np.flatnonzero(sex_chromosomes(contigs) != "").tolist()
        named *= len(named) < len(contigs.names)  # or nothing would be left to judge by
        human = recognize(contigs)
        return Autosomes(ploidy, [*named, *circular, *(human[1:] if human else ())])

    def within(self, spans: Spans, *ploidies: int) -> Spans:
        """The parts of some spans that lie on them, and have one of these ploidies."""
        pieces, copies = self.ploidy.pieces(spans)
        return chosen(pieces, np.isin(copies, ploidies) & ~np.isin(pieces.contig, self.others))


def read_rules(path: Path, reference: Reference, note: Callable[[str], None]) -> list[Interval]:
    intervals = read_intervals(path, reference, note)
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
    """The rules for a human's X, Y and mitochondrion.

    The pseudo-autosomal regions are called on X. With the sex unknown, X is left diploid.
    """
    assembly = human.assembly
    rules = [
        Rule(human.mitochondrion, 0, 1 << 31, 1),
        Rule(human.x, 0, assembly.x_length, 1 if sex == "XY" else 2),
        *(Rule(human.x, start, end, 2) for start, end in assembly.x_par),
        Rule(human.y, 0, assembly.y_length, 0 if sex == "XX" else 1),
        *(Rule(human.y, start, end, 0) for start, end in assembly.y_par),
    ]
    return [rule for rule in rules if rule.contig >= 0]
