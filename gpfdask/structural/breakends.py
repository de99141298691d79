"""Breakends as signed numbers, and the junctions that join two of them.

A breakend is a cut between two bases, of which one side is kept. It is positive if the bases to
the right are kept, and negative if those to the left are. So on either side `b + 1` lies one base
further from the junction, and `-b` is the other side of the same cut. A read's ends are numbered
alike: its 5' end is higher than any breakend that it points to.
"""

from typing import NamedTuple, TypeVar

import numpy as np

from gpfdask.reads.genome import COMPLEMENT, Genome
from gpfdask.reads.ragged import Array

Numbers = TypeVar("Numbers", int, Array)

SHORTEST_EVENT = 50
LONGEST_HOMOLOGY = 1000
BEFORE_CONTIG = 1 << 30  # how far a position may lie before its contig's start
_COMPLEMENTS = COMPLEMENT.tobytes()


def right_of(contig: Numbers, pos: Numbers) -> Numbers:
    """The breakend that keeps the bases from `pos` on. Arrays must be of int64."""
    return ((contig + 1) << 32) + pos


def locate(breakend: Numbers) -> tuple[Numbers, Numbers]:
    """The contig of a breakend, and the number of its bases before the cut."""
    contig = ((abs(breakend) + BEFORE_CONTIG) >> 32) - 1
    return contig, abs(breakend) - right_of(contig, 0 * contig)


def reverse_complement(bases: bytes) -> bytes:
    return bases.translate(_COMPLEMENTS)[::-1]


def flank(genome: Genome, breakend: int, length: int) -> bytes:
    """The kept bases as they are read when leaving the junction; N beyond the contig."""
    contig, pos = locate(breakend)
    start, origin = pos - length * (breakend < 0), int(genome.starts[contig])
    first, last = max(start, 0), max(min(start + length, int(genome.lengths[contig])), 0)
    bases = (
        b"N" * min(first - start, length) + genome.bases[origin + first : origin + last].tobytes()
    )
    bases = bases.ljust(length, b"N")
    return bases if breakend > 0 else reverse_complement(bases)


def flanks(genome: Genome, breakends: Array, length: int) -> Array:
    """As `flank`, with a row of letters for each breakend."""
    contig, pos = locate(breakends[:, None])
    steps, is_left = np.arange(length), breakends[:, None] < 0
    at = pos + np.where(is_left, -1 - steps, steps)
    is_inside = (at >= 0) & (at < genome.lengths[contig])
    bases = np.where(is_inside, genome.bases[(genome.starts[contig] + at) * is_inside], ord("N"))
    return np.where(is_left, COMPLEMENT[bases], bases)


class Junction(NamedTuple):
    """Two breakends that a sample's DNA joins. Sequences are read from `first` to `second`.

    An insertion that was not assembled through has only its `opening` and `closing` bases.
    """

    first: int
    second: int
    inserted: bytes = b""
    homology: int = 0  # the cut at `first` could lie up to so many bases further right
    spread: int = 0  # how far off the breakends may be, if only pairs show them
    opening: bytes = b""
    closing: bytes = b""
    estimate: int = 0  # of the length of such an insertion, from what it is a copy of
    is_lower_bound: bool = False  # `inserted` is in a tandem repeat that no read spans

    @property
    def is_open(self) -> bool:
        return bool(self.opening or self.closing)

    @property
    def distance(self) -> int:
        """The bases between its cuts. Between contigs, more than any contig has."""
        return abs(abs(self.second) - abs(self.first))

    @property
    def growth(self) -> int:
        """The bases that a deletion, duplication or insertion adds."""
        return (self.estimate or len(self.inserted)) - self.first - self.second

    @property
    def kind(self) -> str:
        """The SVTYPE that it has by itself."""
        if locate(self.first)[0] != locate(self.second)[0] or self.first * self.second > 0:
            return "BND"
        lost = self.first + self.second
        if self.is_open or len(self.inserted) > abs(lost):
            return "INS"
        return "DEL" if lost > 0 else "DUP"

    @property
    def is_small(self) -> bool:
        """Whether it is no more than an indel."""
        is_sized = self.kind != "BND" and not self.is_open
        return is_sized and abs(self.growth) < SHORTEST_EVENT

    def fits_between_mates(self, longest_fragment: int) -> bool:
        """Whether a pair around it may look usual, while reads across it tell the alleles apart."""
        is_crossed = not (self.spread or self.is_open) and self.homology < SHORTEST_EVENT
        return is_crossed and self.distance <= longest_fragment

    def turned(self) -> "Junction":
        """The same, as the other strand reads it."""
        inserted, opening, closing = map(
            reverse_complement, (self.inserted, self.closing, self.opening)
        )
        return self._replace(
            first=self.second,
            second=self.first,
            inserted=inserted,
            opening=opening,
            closing=closing,
        )

    def normalized(self, genome: Genome) -> "Junction":
        """The one spelling of a junction: from its earlier breakend, which lies leftmost."""
        is_ordered = (abs(self.first), self.first) <= (abs(self.second), self.second)
        own = self if is_ordered else self.turned()
        if own.inserted or own.is_open or own.spread:
            return own
        onward, back = (
            _shared(genome, own.first, own.second),
            _shared(genome, own.second, own.first),
        )
        shift = onward if own.first < 0 else -back
        return Junction(own.first + shift, own.second - shift, homology=onward + back)

    def cuts(self, end: int) -> tuple[int, int]:
        """The lowest and highest number that a normalized junction's breakend 0 or 1 can have."""
        breakend, shift = self[end], self.homology * (1 if self.first > 0 else -1) * (1 - 2 * end)
        assert isinstance(breakend, int)
        return min(breakend, breakend + shift), max(breakend, breakend + shift)

    def beyond(self, genome: Genome, length: int) -> bytes:
        """What follows its first breakend, as far as that is known."""
        if self.is_open:
            return self.opening[:length]
        return (self.inserted + flank(genome, self.second, length))[:length]


def _shared(genome: Genome, one: int, other: int) -> int:
    """How many bases a junction can move away from `one`, and still spell the same."""
    own, others = flanks(genome, np.array([one, -other]), LONGEST_HOMOLOGY)
    return int(np.append((own != others) | (own == ord("N")), True).argmax())
