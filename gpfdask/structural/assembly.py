"""Assembles what follows a breakend from the reads that are clipped there, and finds its origin.

Such reads all start at one base, so their consensus needs no graph.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from gpfdask.reads.genome import BASE_LETTERS, Genome
from gpfdask.reads.ragged import Array, Ragged
from gpfdask.structural.breakends import Junction, flank, reverse_complement
from gpfdask.structural.evidence import MISMATCH, letters

MOST_READS = 40  # in a consensus
AGREEING = 0.8  # the share of its bases that a read has in common with the consensus
WORD, STEP = 12, 6  # of the seeds
LEAST_SCORE = 20
SURE_SCORE = 45  # from which a match need not go on to the end of the sequence
LOOSE_END = 10
FEWEST_TRIPLETS = 10  # distinct ones, in a sequence that can be placed
SHORT_ELEMENT = 500
ERRORS = 0.04  # the share of wrong bases, where a consensus rests on one read
ANCHOR = 40  # bases of the reference on each side of an insertion that is assembled


class Match(NamedTuple):
    """An ungapped match of a part of a sequence."""

    score: int
    diagonal: int  # where the sequence's first base would lie
    start: int  # in the sequence
    end: int


def consensus(bases: Ragged, rows: Array) -> tuple[bytes, Array]:
    """The sequence that most of some clips spell, and the rows that agree with it."""
    rows = rows[:MOST_READS]
    matrix = letters(bases, rows, int((bases.offsets[rows + 1] - bases.offsets[rows]).max()))
    agree = (matrix == _majority(matrix)).sum(axis=1) >= AGREEING * (matrix > 0).sum(axis=1)
    matrix = matrix[agree]
    return _majority(matrix)[matrix.any(axis=0)].tobytes(), rows[agree]


def _majority(matrix: Array) -> Array:
    return BASE_LETTERS[(matrix[..., None] == BASE_LETTERS[:4]).sum(axis=0).argmax(axis=1)]


def is_complex(bases: bytes) -> bool:
    return len({bases[at : at + 3] for at in range(len(bases) - 2)}) >= FEWEST_TRIPLETS


def recurs(sequence: bytes, match: Match) -> bool:
    """Whether the bases of a match come earlier in the sequence too, as in a tandem repeat."""
    bases = np.frombuffer(sequence[: match.end], np.uint8)
    windows = np.lib.stride_tricks.sliding_window_view(bases, match.end - match.start)
    return bool(((windows[:-1] != windows[-1]).mean(axis=1) <= ERRORS).any())


def best_match(sequence: bytes, genome: Genome, windows: Iterable[tuple[int, int]]) -> Match | None:
    """Where the start of a sequence fits best, in windows that are a breakend and a radius.

    Of equal matches, that in an earlier window wins, and then the one nearer its middle.
    """
    found = (
        match._replace(diagonal=match.diagonal + middle - radius)
        for middle, radius in windows
        for match in _matches(sequence, flank(genome, middle - radius, 2 * radius), radius)
        if match.score >= SURE_SCORE or match.end >= len(sequence) - LOOSE_END
    )
    return max(found, key=_merit, default=None)


def _merit(match: Match) -> tuple[bool, int]:
    """A sure match of the first bases wins over a longer one that lies beyond a second junction."""
    return match.score >= SURE_SCORE and match.start <= 2 * STEP, 2 * match.score - match.start


def _matches(sequence: bytes, text: bytes, middle: int) -> Iterator[Match]:
    diagonals = set()
    for offset in range(0, len(sequence) - WORD + 1, STEP):
        word, near = sequence[offset : offset + WORD], middle + offset
        hits = text.find(word, near), text.rfind(word, 0, near + WORD - 1)
        diagonals |= {hit - offset for hit in hits if hit >= 0}
    own, other = np.frombuffer(sequence, np.uint8), np.frombuffer(text, np.uint8)
    for diagonal in sorted(diagonals, key=lambda one: (abs(one - middle), one)):
        first, last = max(-diagonal, 0), min(len(own), len(other) - diagonal)
        is_equal = own[first:last] == other[diagonal + first : diagonal + last]
        sums = np.zeros(last - first + 1, np.int64)
        np.cumsum(is_equal * (1 + MISMATCH) - MISMATCH, out=sums[1:])
        gains = sums - np.minimum.accumulate(sums)
        if gains[end := int(gains.argmax())] >= LEAST_SCORE:
            yield Match(int(gains[end]), diagonal, first + int(sums[:end].argmin()), first + end)


def closed(insertion: Junction, genome: Genome) -> Junction:
    """The whole insertion if the bases from its two ends overlap, and else the open one."""
    left = flank(genome, -(insertion.first + ANCHOR), ANCHOR) + insertion.opening
    right = insertion.closing + flank(genome, insertion.second, ANCHOR)
    overlaps = [one for one in _matches(right, left, len(left)) if _is_overlap(one, left, right)]
    if not overlaps:
        return insertion
    match = max(overlaps)
    whole = left[: match.diagonal + match.start] + right[match.start :]
    second = insertion.second + max(2 * ANCHOR - len(whole), 0)
    # Ends that overlap in several ways lie in a repeat, and may not overlap at all.
    # A long target site is in both anchors, which says nothing of the bases between them.
    is_vague = sum(one.diagonal + one.end > ANCHOR + LOOSE_END for one in overlaps) > 1
    return Junction(insertion.first, second, whole[ANCHOR:-ANCHOR], is_lower_bound=is_vague)


def _is_overlap(match: Match, left: bytes, right: bytes) -> bool:
    is_flush = min(match.start, match.diagonal + match.start) <= LOOSE_END
    is_flush &= min(len(right), len(left) - match.diagonal) - match.end <= LOOSE_END
    return is_flush and is_complex(right[match.start : match.end])


def copied_length(insertion: Junction, genome: Genome, origin: Junction, longest: int) -> int:
    """The length of an open insertion whose `origin` has its closing bases too; else 0."""
    sequence = reverse_complement(insertion.closing)
    # Far from the opening bases, a weak match may well lie in another copy of the element.
    for radius, least in (SHORT_ELEMENT // 2, LEAST_SCORE), (longest // 2, SURE_SCORE):
        match = best_match(sequence, genome, [(-(origin.second + radius), radius)])
        if match and match.score >= least and is_complex(sequence[match.start : match.end]):
            return len(origin.inserted) - match.diagonal - origin.second
    return 0
