"""The slope of depth along the chromosome of a growing bacterium, down from its origin."""

import numpy as np

from gpfdask.reads.ragged import Array

LONGEST = 15_000_000  # of a bacterium's chromosome
WINDOWS, FEWEST_UNITS = 48, 5  # in each window
ROUNDS = 10
EXPLAINED = 0.6  # the most that the slope may leave of the windows' scatter
BENDS = 0.03  # of a real slope, as a share of its height


def replication_slope(position: Array, ratio: Array) -> Array | None:
    """The factor of each unit's depth, if the depth slopes smoothly and does not go in steps.

    `position` is a share of the contig's length. The origin may lie anywhere on the circle, or
    beyond the end of a contig that is only a part of it.
    """
    if len(ratio) < WINDOWS * FEWEST_UNITS:
        return None
    x, y = (
        np.array([np.median(window) for window in np.array_split(values, WINDOWS)])
        for values in (position, ratio)
    )
    y = np.log(y.clip(0.01))
    origins = np.arange(2 * WINDOWS) / (4 * WINDOWS)
    shapes = _shapes(x, origins)
    heights, residuals = _lines(shapes, y)
    best = abs(residuals).mean(axis=1).argmin()
    left, local = np.median(abs(residuals[best])), np.median(abs(np.diff(residuals[best])))
    if left > min(EXPLAINED * np.median(abs(y - np.median(y))), local + BENDS * abs(heights[best])):
        return None
    if not 0.5 < np.median(np.diff(y) / np.diff(heights[best] * shapes[best] + 1e-9 * x)) < 2:
        return None
    return np.exp(heights[best] * (_shapes(position, origins)[best] - 0.5))


def _shapes(position: Array, origins: Array) -> Array:
    """A row for each origin, with the distances from it around the circle; and a straight line."""
    return np.vstack([2 * abs((position - origins[:, None] + 0.5) % 1 - 0.5), position])


def _lines(shapes: Array, y: Array) -> tuple[Array, Array]:
    """The slope and the residuals of the line of least absolute deviations, for each shape."""
    weights = np.ones_like(shapes)
    for _ in range(ROUNDS):
        weights /= weights.sum(axis=1, keepdims=True)
        dx, dy = (v - (weights * v).sum(axis=1, keepdims=True) for v in (shapes, y))
        slopes = (weights * dx * dy).sum(axis=1) / (weights * dx * dx).sum(axis=1)
        residuals = dy - slopes[:, None] * dx
        weights = 1 / np.maximum(abs(residuals), 0.005)
    return slopes, residuals
