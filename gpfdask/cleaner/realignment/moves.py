"""From offsets on a consensus to alignments on the reference, and whether those are cleaner."""

from typing import NamedTuple

import numpy as np

from gpfdask.cleaner.realignment.consensus import Consensuses
from gpfdask.cleaner.realignment.mismatches import Blocks, Letters, add_to_columns
from gpfdask.cleaner.realignment.pile import Pile, Windows
from gpfdask.cleaner.realignment.search import NOWHERE, Fits
from gpfdask.reads.cigar import DELETION, INSERTION, MATCH
from gpfdask.reads.ragged import Array

_BAD_SHARE = 0.15  # of a column's quality in mismatches
_UNCLEANED = 0.25  # a bad column that keeps more than this of its share stays bad


class Moves(NamedTuple):
    """New alignments across one indel. A read may begin or end inside an insertion."""

    read: Array  # its place in the pile
    offset: Array  # in the window
    left: Array
    deleted: Array
    inserted: Array
    right: Array
    cost: Array

    def take(self, rows: Array) -> "Moves":
        return Moves._make(column[rows] for column in self)

    def elements(self) -> tuple[Array, Array, Array]:
        indel = np.where(self.deleted, self.deleted << 4 | DELETION, self.inserted << 4 | INSERTION)
        return self.left << 4 | MATCH, indel, self.right << 4 | MATCH

    def blocks(self, pile: Pile, windows: Windows) -> Blocks:
        first = pile.first[self.read]
        start = windows.bases.offsets[pile.window[self.read]] + self.offset
        return Blocks(
            np.r_[first, first + self.left + self.inserted],
            np.r_[start, start + self.left + self.deleted],
            np.r_[self.left, self.right],
        )


def moves_onto(chosen: Consensuses, pile: Pile, fits: Fits) -> Moves:
    """A read that fits its window's consensus away from the indel stays as it is."""
    read = np.flatnonzero(fits.offset != NOWHERE)
    own = np.searchsorted(chosen.window, pile.window[read])
    start, length, indel = fits.offset[read], pile.length[read], chosen.offset[own]
    left = np.clip(indel - start, 0, length)
    right = np.clip(start + length - indel - chosen.inserted[own], 0, length)
    offset, inserted = np.minimum(start, indel), length - left - right
    moves = Moves(read, offset, left, chosen.deleted[own], inserted, right, fits.cost[read])
    return moves.take((left < length) & (right < length) & (inserted < length))


def cleaning(moves: Moves, letters: Letters, pile: Pile, windows: Windows, judges: Array) -> Moves:
    """GATK's entropy check: keep a window's moves if it had no bad columns, or now has fewer.

    `judges` masks the reads that count: those that the aligner gave no gaps.
    """
    moved = moves.take(judges[moves.read])
    judges = judges & np.isin(pile.window, pile.window[moved.read])
    stayed = judges.copy()
    stayed[moved.read] = False
    before = _columns(letters, pile.take(judges).gapless(windows))
    after = _columns(letters, pile.take(stayed).gapless(windows), moved.blocks(pile, windows))

    changed = np.flatnonzero(before[1] != after[1])
    old, new = (
        costs[changed] / np.maximum(totals[changed], 1) for totals, costs in (before, after)
    )
    was_bad = old > _BAD_SHARE
    is_bad = new > np.where(was_bad, _UNCLEANED * old, _BAD_SHARE)
    window = np.searchsorted(windows.bases.offsets, changed, "right") - 1
    had, has = (np.bincount(window[bad], minlength=windows.bases.size) for bad in (was_bad, is_bad))
    return moves.take(((had == 0) | (has < had))[pile.window[moves.read]])


def _columns(letters: Letters, *parts: Blocks) -> tuple[Array, Array]:
    totals, costs = np.zeros((2, len(letters.reference)), np.int32)
    for blocks in parts:
        add_to_columns(totals, costs, letters, blocks)
    return totals, costs
