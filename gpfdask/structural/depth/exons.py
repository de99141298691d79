"""Cuts a sample's targets into stretches of even depth, of which the shortest have whole copies.

A long change may be by any amount, as in a tumour. A few targets tell too little for that, so every
run of them is tried with whole copies, and the likeliest runs are kept.
"""

import math
from typing import NamedTuple

import numpy as np

from gpfdask.reads.ragged import Array
from gpfdask.structural.depth.gaps import POOR
from gpfdask.structural.depth.levels import Levels
from gpfdask.structural.depth.noise import Noise
from gpfdask.structural.depth.profile import STRAY, Units

LONGEST = 16  # targets, of a run that is tried
RATIOS = np.array([0, 0.5, 1.5, 2, 4])  # to the normal depth
CHANGED = 0.15  # of the depth, in a long stretch in which no runs are tried
CHANCE_RUNS = 100  # a run is kept unless chance gives more like it; its quality is judged later
# Log10 odds that set the quality right, by the false calls in simulated batches. Real probes stray
# further than any model says, so an event of one target or two needs more.
OF_THREE_TARGETS, ONE_TARGET_LESS = -0.2, 0.5
MOST_FOR_A_GAIN = 5.5  # log10 odds, from one target: about that rarely, a probe takes far too much
FEWEST_DEGREES = 8  # of freedom, of noise that is not from counting


class Exons(NamedTuple):
    """One sample's targets."""

    units: Units
    by_counting: Array  # the share of each one's variance that falls with its number of reads
    noise: Noise

    def likelihoods(self, ratios: Array) -> Array:
        """Log10, of the `ratios` against 1, for each target along the last axis."""
        logs = self._fits(ratios) - self._fits(np.ones(1))
        return np.where(ratios > 1, logs.clip(max=MOST_FOR_A_GAIN), logs)

    def _fits(self, ratios: Array) -> Array:
        """Log10 densities, but for a constant.

        Some power of the depth is as noisy at any number of copies: the root for counts, and the
        logarithm for capture. Only capture has heavy tails, as Student's t has.
        """
        power, (_, _, observed, expected) = self.by_counting / 2, self.units
        seen, due = (ratio.clip(STRAY) ** power for ratio in (observed / expected, ratios))
        degrees = 4 + (FEWEST_DEGREES - 4) / (1 - self.by_counting) ** 2  # by their kurtosis
        squares = ((seen - due) / power) ** 2 * expected
        return np.log10(1 + squares / (degrees - 2)) * (degrees + 1) / -2

    def odds(self, levels: Levels, ratios: Array) -> Array:
        """Log10 odds of each stretch's ratios against 1."""
        logs = self.likelihoods(ratios.T.repeat(levels.units, axis=1))
        worth = self.noise.worth(levels.expected, levels.units)
        odds = np.add.reduceat(logs, levels.first, axis=1) * worth + _by_length(levels.units)
        return odds.T


def _by_length(targets: Array | int) -> Array:
    return OF_THREE_TARGETS + ONE_TARGET_LESS * np.minimum(targets - 3, 0)


def levels_of(exons: Exons) -> Levels:
    units, _, noise = exons
    rough = Levels.of(units, noise)
    is_long = rough.units > LONGEST
    is_settled = is_long & (abs(rough.ratio - 1) > CHANGED)
    is_first = np.diff(units.start >> 32, prepend=-1) != 0
    is_kept = is_settled | np.roll(is_settled, 1) | (is_long & np.roll(is_long, 1))
    is_first[rough.first[is_kept]] = True
    for first, last in _runs(exons, is_first.cumsum(), ~is_settled.repeat(rough.units)):
        is_first[[first, last % len(is_first)]] = True
    is_empty = units.observed < POOR * units.expected
    return Levels.at(np.flatnonzero(is_first | (is_empty != np.roll(is_empty, 1))), units)


def _runs(exons: Exons, stretch: Array, is_open: Array) -> list[tuple[int, int]]:
    """The likeliest runs of open targets that do not overlap, each within one `stretch`."""
    logs, count = exons.likelihoods(RATIOS[:, None]), len(stretch)
    sums = np.pad(logs.cumsum(axis=1), ((0, 0), (1, 0)))
    best, lengths = np.full(count, -np.inf), np.zeros(count, int)
    for length in range(1, min(LONGEST, count) + 1):
        odds = (sums[:, length:] - sums[:, :-length]).max(axis=0) + _by_length(length)
        is_within = stretch[: len(odds)] == stretch[length - 1 :]
        rows = np.flatnonzero(is_within & (odds > best[: len(odds)]))
        best[rows], lengths[rows] = odds[rows], length
    rows = np.flatnonzero(is_open & (best > math.log10(1 + count / CHANCE_RUNS)))
    runs, is_taken = [], np.zeros(count, bool)
    for first in rows[np.argsort(-best[rows], kind="stable")].tolist():
        if not is_taken[first : (last := first + int(lengths[first]))].any():
            is_taken[first:last] = True
            runs.append((first, last))
    return runs
