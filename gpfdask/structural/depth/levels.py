"""Cuts a sample's units into stretches of even depth."""

import math
from typing import NamedTuple

import numpy as np

from gpfdask.jit import kernel
from gpfdask.reads.ragged import Array
from gpfdask.structural.depth.noise import Noise
from gpfdask.structural.depth.profile import STRAY, Evidence, Units

# The depths that a stretch can have, over the normal one: 2% apart near 1, and up to 200 times it.
RATIOS = np.exp(0.1 * np.sinh(0.2 * np.arange(-21, 24))).clip(STRAY)
# However deep a unit is, the nearest of them must fit it.
LEEWAYS = RATIOS * (np.gradient(np.log(RATIOS)) / 4) ** 2
OUTLIER = 12.0  # the most that one unit can weigh against a depth, as a natural logarithm
TYPICAL_UNITS = 4  # of the shortest events, whose noise the search allows for
LEAST_COST = 4.0  # of the two steps around a stretch, in the same terms
RAMP_UNITS = 2
APART = 4.0  # standard errors between the depths of neighbouring stretches


class Levels(NamedTuple):
    """Stretches of units, each within one contig."""

    first: Array  # the number of its first unit
    units: Array
    observed: Array
    expected: Array

    @staticmethod
    def at(first: Array, units: Units) -> "Levels":
        sums = (np.add.reduceat(counts, first, dtype=float) for counts in units[2:])
        return Levels(first, np.diff(first, append=len(units.start)), *sums)

    @staticmethod
    def of(units: Units, noise: Noise) -> "Levels":
        """The likeliest stretches, less the steps between them that the noise can explain."""
        is_new = np.diff(units.start >> 32, prepend=-1) != 0
        worth = 1 / float(noise.dispersion(TYPICAL_UNITS))
        step_cost = max(2 + math.log(len(is_new) + 1), LEAST_COST) / 2
        seen, due = (np.ascontiguousarray(counts, np.float32) for counts in units[2:])
        levels = Levels.at(np.flatnonzero(_steps(seen, due, is_new, worth, step_cost)), units)
        while True:
            contrast = np.where(is_new[levels.first], np.inf, levels.contrasts(noise))
            before, after = np.r_[np.inf, contrast[:-1]], np.r_[contrast[1:], np.inf]
            is_weakest = (contrast < APART) & (contrast <= before) & (contrast < after)
            if not is_weakest.any():
                return levels
            levels = levels.joined(~is_weakest)

    def without_ramps(self, units: Units) -> "Levels":
        """Join a bin or two in which the depth steps to the likelier of the stretches beside it."""
        roots, contig = np.sqrt(self.ratio), units.start[self.first] >> 32
        before, after = roots - np.roll(roots, 1), np.roll(roots, -1) - roots
        is_ramp = (self.units <= RAMP_UNITS) & (before * after > 0)
        is_ramp &= np.roll(contig, 1) == np.roll(contig, -1)
        is_ramp[[0, -1]] = False
        goes_back = abs(before) <= abs(after)
        return self.joined(~(is_ramp & goes_back) & ~np.roll(is_ramp & ~goes_back, 1))

    @property
    def ratio(self) -> Array:
        return self.observed / self.expected

    def inner_ratio(self, units: Units) -> Array:
        """The ratio without the bin at either end, which may lie partly in the next stretch."""
        ends, is_long = [self.first, self.first + self.units - 1], self.units > 3
        observed, expected = (counts[ends].sum(axis=0) * is_long for counts in units[2:])
        return (self.observed - observed) / (self.expected - expected)

    def evidence(self, noise: Noise) -> Evidence:
        evidence = Evidence.of(self.observed, self.expected)
        return evidence.weighed(noise.worth(self.expected, self.units))

    def contrasts(self, noise: Noise) -> Array:
        """By how many standard errors each stretch's depth differs from that of the one before."""
        roots, variances = np.sqrt(self.ratio.clip(STRAY)), 1 / (4 * self.evidence(noise).expected)
        return abs(roots - np.roll(roots, 1)) / np.sqrt(variances + np.roll(variances, 1))

    def joined(self, is_first: Array) -> "Levels":
        """Join each of the other stretches to the one before it."""
        rows = np.flatnonzero(is_first)
        return Levels(self.first[rows], *(np.add.reduceat(column, rows) for column in self[1:]))


@kernel
def _steps(
    observed: Array, expected: Array, is_new: Array, worth: float, step_cost: float
) -> Array:
    """Mark the units at which the likeliest path through the ratios steps (Viterbi's algorithm)."""
    logarithms, costs = np.log(RATIOS), np.zeros(len(RATIOS))
    best_before = np.zeros(len(observed) + 1, np.int8)
    stepped = np.zeros(len(observed), np.int64)  # a bit for each ratio
    for unit in range(len(observed)):
        due = expected[unit] * worth
        seen = min(max(observed[unit] * worth, due * RATIOS[0]), due * RATIOS[-1])
        least = seen - seen * math.log(seen / due)
        by_a_step = costs[best_before[unit]] + (-1e-9 if is_new[unit] else step_cost)
        best = 0
        for level in range(len(RATIOS)):
            if by_a_step < costs[level]:
                costs[level] = by_a_step
                stepped[unit] |= 1 << level
            misfit = due * RATIOS[level] - seen * logarithms[level] - least
            costs[level] += min(misfit / (1 + due * LEEWAYS[level]), OUTLIER)
            if costs[level] < costs[best]:
                best = level
        best_before[unit + 1] = best
    is_step, level = is_new.copy(), int(best_before[-1])
    for unit in range(len(observed) - 1, -1, -1):
        if is_new[unit] or stepped[unit] >> level & 1:
            is_step[unit], level = True, int(best_before[unit])
    return is_step
