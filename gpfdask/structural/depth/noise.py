"""How far a sample's depth strays from what is expected, where its copies do not change."""

from typing import NamedTuple

import numpy as np

from gpfdask.reads.ragged import Array

MEDIAN_SQUARE = 0.455  # of a standard normal variable
FEWEST_WINDOWS = 64  # to measure the noise at their length
LEAST_DISPERSION = 1.5  # mates mostly fall in one bin, which doubles the variance of a count
UNMEASURED = 0.07  # the relative noise of a unit, before any is seen
PRIOR_WINDOWS = 4  # the weight of that guess


class Noise(NamedTuple):
    """The variance of a count is its dispersion times its mean, plus that of the `floor`.

    Depth goes in waves, so the dispersion grows with the number of units that are added.
    """

    dispersions: tuple[float, ...]  # of 1, 2, 4, ... units
    floor: float  # the relative error that no number of reads removes

    @staticmethod
    def of(
        observed: Array, expected: Array, floor: float, least: float = LEAST_DISPERSION
    ) -> "Noise":
        """Measure it by the differences between neighbouring windows, which few events touch."""
        guess = least + UNMEASURED**2 * float(expected.sum()) / max(len(expected), 1)
        dispersions = [least]
        while len(dispersions) == 1 or len(observed) >= FEWEST_WINDOWS:
            ratio = observed / expected
            both = (observed[1:] + observed[:-1]) / (expected[1:] + expected[:-1])
            variances = both * (1 / expected[1:] + 1 / expected[:-1])
            squares = np.diff(ratio)[both > 0] ** 2 / variances[both > 0]
            found = float(np.median(squares)) / MEDIAN_SQUARE if len(squares) else 0.0
            found = (found * len(squares) + guess * PRIOR_WINDOWS) / (len(squares) + PRIOR_WINDOWS)
            dispersions.append(max(found, dispersions[-1]))
            observed, expected = (x[:-1:2] + x[1::2] for x in (observed, expected))
        return Noise(tuple(dispersions[1:]), floor)

    def dispersion(self, units: Array | float) -> Array:
        scales = np.arange(len(self.dispersions))
        return np.interp(np.log2(np.maximum(units, 1)), scales, self.dispersions)

    def worth(self, expected: Array, units: Array) -> Array:
        """The share of a count that is worth as much as independent reads."""
        return 1 / (self.dispersion(units) + self.floor**2 * expected)
