"""Slide reads along consensuses, without gaps, to find the consensus that explains them best."""

from typing import NamedTuple

import numpy as np

from gpfdask.cleaner.realignment.consensus import Consensuses
from gpfdask.cleaner.realignment.limits import MAX_MOVE
from gpfdask.cleaner.realignment.mismatches import Letters, gapless_cost, mismatch
from gpfdask.cleaner.realignment.pile import MIN_GAIN, Pile
from gpfdask.jit import helper, kernel
from gpfdask.reads.ragged import Array, row

NOWHERE = -1
_HEAD = 16  # bases of a read that rule out nearly every offset


class Fits(NamedTuple):
    """Where each read of a pile lies best on a consensus, or NOWHERE if it gains nothing."""

    offset: Array
    cost: Array


def choose(letters: Letters, pile: Pile, consensuses: Consensuses) -> Consensuses:
    """Each window's best consensus, the first among equals, if it is good enough."""
    _, gains = fit(letters, pile, consensuses)
    order = np.lexsort((-gains, consensuses.window))
    best = order[np.diff(consensuses.window[order], prepend=-1) != 0]
    return consensuses.take(best[gains[best] >= MIN_GAIN])


def fit(letters: Letters, pile: Pile, consensuses: Consensuses) -> tuple[Fits, Array]:
    """The fit of each read to its window's last consensus, and the gain from each consensus."""
    fits = Fits(np.full(len(pile.row), NOWHERE), np.zeros(len(pile.row), np.int64))
    gains = np.zeros(len(consensuses.window), np.int64)
    firsts, lasts = (np.searchsorted(pile.window, consensuses.window + step) for step in (0, 1))
    _fit(fits, gains, letters, pile, consensuses, firsts, lasts)
    return fits, gains


@kernel
def _fit(
    fits: Fits,
    gains: Array,
    letters: Letters,
    pile: Pile,
    consensuses: Consensuses,
    firsts: Array,
    lasts: Array,
) -> None:
    for index in range(len(gains)):
        consensus = row(consensuses.bases, index)
        scratch = np.empty(len(consensus), np.uint16)
        for read in range(firsts[index], lasts[index]):
            first, last = pile.first[read], pile.first[read] + pile.length[read]
            low = max(pile.offset[read] - MAX_MOVE - consensuses.deleted[index], 0)
            high = pile.offset[read] + MAX_MOVE + consensuses.inserted[index] + pile.length[read]
            offset, cost = _slide(
                letters.bases[first:last],
                letters.qualities[first:last],
                consensus[low:high],
                pile.offset[read] - low,
                min(pile.aligned_cost[read], pile.gapless_cost[read] - 1),
                scratch,
            )
            fits.offset[read], fits.cost[read] = offset + low * (offset != NOWHERE), cost
            if offset != NOWHERE and pile.has_vote[read]:
                gains[index] += pile.gapless_cost[read] - cost


@helper
def _slide(
    bases: Array, qualities: Array, consensus: Array, favourite: int, limit: int, scratch: Array
) -> tuple[int, int]:
    """The cheapest offset that costs `limit` or less: the favourite, or else the leftmost."""
    head_costs = scratch[: max(len(consensus) - len(bases) + 1, 0)]
    _score_head(head_costs, bases, qualities, consensus)
    best = NOWHERE
    for offset in range(len(head_costs)):
        if head_costs[offset] <= limit:
            cost = gapless_cost(bases, qualities, consensus[offset:])
            if cost < limit or (cost == limit and (best == NOWHERE or offset == favourite)):
                best, limit = offset, cost
    return best, limit


@helper
def _score_head(costs: Array, bases: Array, qualities: Array, consensus: Array) -> None:
    """The cost of a read's first bases at all offsets at once, which fills vector registers."""
    for offset in range(len(costs)):
        costs[offset] = 0
    for index in range(min(len(bases), _HEAD)):
        base, quality = bases[index], qualities[index]
        for offset in range(len(costs)):
            costs[offset] += quality * mismatch(base, consensus[index + offset])
