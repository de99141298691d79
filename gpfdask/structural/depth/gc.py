"""How depth depends on the GC content of the reference."""

from typing import NamedTuple

import numpy as np

from gpfdask.jit import kernel
from gpfdask.reads.genome import Genome, Spans
from gpfdask.reads.ragged import Array

A, C, G, T = b"ACGT"
PERCENTS = 101
# What the logarithm of the curve may be expected to do from one percent to the next.
USUAL_BEND, USUAL_SLOPE = 0.004, 0.03


class Composition(NamedTuple):
    gc: Array  # percent, of the known bases
    unknown: Array  # the number of other letters

    @staticmethod
    def of(genome: Genome, spans: Spans) -> "Composition":
        origins = genome.starts[spans.contig]
        return Composition(*_composition(genome.bases, origins + spans.start, origins + spans.end))


class GcCurve(NamedTuple):
    """By percent of GC: the factor of the depth, and its relative error."""

    factor: Array
    error: Array

    @staticmethod
    def fit(gc: Array, observed: Array, expected: Array, variance: float) -> "GcCurve":
        """A smooth curve through the ratios. `variance` is that of the logarithm of one ratio.

        It is the likeliest under a prior against bends, so it is nearly flat where units are few.
        """
        units, seen, due = (np.bincount(gc, w, PERCENTS) for w in (None, observed, expected))
        slopes, bends = (np.diff(np.eye(PERCENTS), order, axis=0) for order in (1, 2))
        precision = slopes.T @ slopes / USUAL_SLOPE**2 + bends.T @ bends / USUAL_BEND**2
        weights = units / variance + 1e-6
        covariance = np.linalg.inv(precision + np.diag(weights))
        logarithms = np.log((seen + 0.5) / (due + 0.5))
        return GcCurve(np.exp(covariance @ (weights * logarithms)), np.sqrt(covariance.diagonal()))


@kernel
def _composition(bases: Array, starts: Array, ends: Array) -> tuple[Array, Array]:
    gc, unknown = np.empty(len(starts), np.uint8), np.empty(len(starts), np.int32)
    for span in range(len(starts)):
        letters = bases[starts[span] : ends[span]]
        strong = weak = np.int32(0)
        for at in range(len(letters)):
            strong = np.int32(strong + ((letters[at] == C) | (letters[at] == G)))
            weak = np.int32(weak + ((letters[at] == A) | (letters[at] == T)))
        known = strong + weak
        gc[span], unknown[span] = (200 * strong + known) // max(2 * known, 1), len(letters) - known
    return gc, unknown
