"""The slope of depth along the chromosome of a growing bacterium, down from its origin.

Two accounts of a contig's depth are weighed: steps alone, and steps on a slope. The cost of each is
its squared misfit, in standard errors, plus a price for all that it is free to choose.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gpfdask.reads.ragged import Array
from gpfdask.structural.depth.library import EMPTY
from gpfdask.structural.depth.noise import MEDIAN_SQUARE, Noise

LONGEST = 15_000_000  # of a bacterium's chromosome
FEWEST_UNITS, WINDOWS = 40, 64
FLOOR, WAVE = 0.02, 0.05  # the relative error of a window and of a stretch, however deep
STRAYING = 3  # standard deviations from its window's median, at which a unit is held
STEP_COST, LEVEL_COST = 8, 14  # the latter, for a depth that is no whole number of copies
# For each window, by how far it is from whole copies, and if it has other than the normal ones.
# Otherwise waves would be taken for the teeth of a saw: a steep slope, and steps that undo it.
OFF_COST, CHANGE_COST = 5, 0.3
SLOPE_COST, APEX_COST = 10, 12  # the latter, for an origin or a terminus without the other
# Heights are logarithms of the highest depth over the lowest. Waves make those under the least.
LEAST_HEIGHT, HEIGHTS = 0.06, np.linspace(-1.8, 1.8, 145)
ORIGINS = 96  # of each kind of shape
COARSE = 6  # steps are first looked for with one in so many origins and heights
NORMALS = 2  # of the longest stretches, one of which is taken to have the normal copies


class _Windows(NamedTuple):
    position: Array
    depth: Array  # its logarithm
    weight: Array  # the inverse of its variance

    @staticmethod
    def of(position: Array, observed: Array, expected: Array) -> "_Windows":
        noise, ratio = Noise.of(observed, expected, FLOOR), observed / expected
        window = np.arange(len(ratio)) * min(WINDOWS, len(ratio) // 2) // len(ratio)
        median = pd.Series(ratio).groupby(window).median().to_numpy()[window]
        reach = STRAYING * np.sqrt(noise.dispersions[0] * median / expected)
        held = ratio.clip(median - reach, median + reach) * expected
        units, at, seen, due = (np.bincount(window, w) for w in (None, position, held, expected))
        depth, weight = np.log(seen / due), seen * noise.worth(seen, units)
        # Waves bend the depth over a few windows, which no slope does.
        bends = depth[:-4] - 2 * depth[2:-2] + depth[4:]
        excess = np.median(bends**2 * weight[2:-2] / 6) / MEDIAN_SQUARE
        return _Windows(at / units, depth, weight / max(excess, 1))

    def stretches(self, slopes: Array) -> Array:
        """Number the stretches between the steps that are left by the best of some slopes."""
        left = (self.depth - slopes).T
        weights, sums = (
            np.cumsum(np.insert(terms, 0, 0, axis=0), axis=0)
            for terms in (self.weight[:, None], self.weight[:, None] * left)
        )
        gains, firsts = np.zeros(sums.shape), np.zeros(sums.shape, int)
        for end in range(1, len(sums)):
            by_first = gains[:end] + (sums[end] - sums[:end]) ** 2 / (weights[end] - weights[:end])
            gains[end] = by_first.max(axis=0) - STEP_COST - LEVEL_COST / 4
            firsts[end] = by_first.argmax(axis=0)
        best = ((self.weight[:, None] * left**2).sum(axis=0) - gains[-1]).argmin()
        is_first, end = np.zeros(len(left), bool), len(left)
        while end := firsts[end, best]:
            is_first[end] = True
        return np.cumsum(is_first)

    def costs(self, shapes: Array, heights: Array, stretches: Array, ploidy: int) -> Array:
        """By height and shape. A stretch costs less if it has a whole number of copies."""
        firsts = np.flatnonzero(np.diff(stretches, prepend=-1))
        weights = np.add.reduceat(self.weight, firsts)
        shape_means, means = (
            np.add.reduceat(self.weight * values, firsts, axis=-1) / weights
            for values in (shapes, self.depth)
        )
        x, y = shapes - shape_means[:, stretches], self.depth - means[stretches]
        xx, xy, yy = ((self.weight * terms).sum(axis=-1) for terms in (x * x, x * y, y * y))
        within = heights[:, None] * (heights[:, None] * xx - 2 * xy) + yy
        depths = np.exp(means - heights[:, None, None] * shape_means, dtype=np.float32)
        between = []
        for normal in np.argsort(-weights, kind="stable")[:NORMALS]:
            copies = ploidy * depths / depths[..., [normal]]
            off = abs(np.log(copies / copies.round().clip(1)))
            misfits = off**2 / (1 / weights + 1 / weights[normal] + WAVE**2)
            extents = np.bincount(stretches) * (
                OFF_COST * off + CHANGE_COST * (copies.round() != ploidy)
            )
            between.append((misfits.clip(max=LEVEL_COST) + extents).sum(axis=-1))
        return within + np.min(between, axis=0) + STEP_COST * stretches[-1]


def replication_slope(position: Array, observed: Array, expected: Array, ploidy: int) -> Array:
    """The factor of each unit's depth. All are 1 unless a slope costs less than steps alone do.

    `position` is a share of the contig's length. The contig may be a whole circle, with the origin
    anywhere, or a part of one, which has the origin, the terminus or neither.
    """
    has_reads = np.convolve(observed <= EMPTY * expected, np.ones(3), "same") == 0  # all over
    if has_reads.sum() < FEWEST_UNITS:
        return np.ones(len(position))
    windows = _Windows.of(position[has_reads], observed[has_reads], expected[has_reads])
    on_a_line = np.linspace(windows.position[0], windows.position[-1], ORIGINS, endpoint=False)
    origins = np.r_[np.arange(ORIGINS) / (2 * ORIGINS), on_a_line]
    is_circle = np.arange(len(origins)) < ORIGINS
    distances = _distances(windows.position, origins[:, None], is_circle[:, None])
    shapes = distances / np.ptp(distances, axis=1, keepdims=True)
    prices = SLOPE_COST + APEX_COST * (np.arange(len(origins)) > ORIGINS)
    flat = np.zeros_like(shapes[:1])
    steps = [windows.stretches(flat)]
    for kind in np.split(shapes[::COARSE], 2):
        steps.append(windows.stretches(np.concatenate(HEIGHTS[::COARSE, None, None] * kind)))
    steps = list(np.unique(steps, axis=0))
    without = min(windows.costs(flat, np.zeros(1), one, ploidy).item() for one in steps)
    costs = prices + np.min([windows.costs(shapes, HEIGHTS, one, ploidy) for one in steps], axis=0)
    row, best = np.unravel_index(costs.argmin(), costs.shape)
    height, cost = HEIGHTS[row], costs[row, best]
    if abs(height) < LEAST_HEIGHT or without < cost:
        return np.ones(len(position))
    distance = _distances(position, origins[best], is_circle[best]) - distances[best].mean()
    return np.exp((height * distance / np.ptp(distances[best])).clip(HEIGHTS[0], HEIGHTS[-1]))


def _distances(position: Array, origin: Array, is_circle: Array) -> Array:
    along = abs(position - origin)
    return np.where(is_circle, np.minimum(along, 1 - along), along)
