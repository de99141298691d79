"""How depth depends on the GC content of the reference."""

from typing import NamedTuple

import numpy as np

from gpfdask.jit import kernel
from gpfdask.reads.genome import Genome, Spans
from gpfdask.reads.ragged import Array

A, C, G, T = b"ACGT"
PERCENTS, KNOTS = 101, np.arange(0, 101, 4)  # the curve is straight between its knots
BASIS = (1 - abs(np.arange(PERCENTS)[:, None] - KNOTS) / KNOTS[1]).clip(0)
# What the logarithm of the curve may be expected to do from one knot to the next.
SLOPES, BENDS = (np.diff(np.eye(len(KNOTS)), order, axis=0) for order in (1, 2))
PRIOR = SLOPES.T @ SLOPES / 0.1**2 + BENDS.T @ BENDS / 0.03**2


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
        weights, logarithms = units / variance + 1e-6, np.log((seen + 0.5) / (due + 0.5))
        covariance = np.linalg.inv(PRIOR + BASIS.T @ (weights[:, None] * BASIS))
        curve = BASIS @ (covariance @ (BASIS.T @ (weights * logarithms)))
        return GcCurve(np.exp(curve), np.sqrt(((BASIS @ covariance) * BASIS).sum(axis=1)))


@kernel
def _composition(bases: Array, starts: Array, ends: Array) -> tuple[Array, Array]:
    gc, unknown = np.empty(len(starts), np.uint8), np.empty(len(starts), np.int32)
    for span in range(len(starts)):
        letters = bases[starts[span] : ends[span]]
        strong = weak = np.int32(0)
        for at in range(len(letters)):
            strong = np.int32(strong + ((letters[at] == C) | (letters[at] == G)))
            weak = np.int32(weak + ((letters[at] == A) | (letters[at] == T)))
        known = int(strong + weak)
        gc[span] = (200 * int(strong) + known) // max(2 * known, 1)
        unknown[span] = len(letters) - known
    return gc, unknown
