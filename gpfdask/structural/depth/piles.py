"""Tells the piles of other copies' reads from those of captured targets, by their ends.

The reads of another copy must go on somewhere: they are clipped at an edge, or pass into a repeat.
"""

from typing import NamedTuple

import numpy as np

from gpfdask.caller.spans import chosen, union
from gpfdask.reads.genome import Genome, Spans
from gpfdask.reads.overlap import overlap
from gpfdask.reads.ragged import Array
from gpfdask.structural.breakends import locate
from gpfdask.structural.depth.baselines import Ploidy, ploidy_of
from gpfdask.structural.depth.counting import BIN, Grid
from gpfdask.structural.depth.edges import between

# What each half of a stretch between edges must have beyond its usual reads.
DEVIATIONS, COPIES = 1.5, 0.5
FEW_AMBIGUOUS = 0.02  # of the usual reads of a bin
WORD, REPEATED_WORDS = 32, 50  # bases, and how many such words recur in a tandem repeat


class Binned(NamedTuple):
    """A sample's reads in all the bins of a grid, judged or not, and its edges."""

    sure: Array
    ambiguous: Array
    edges: Array
    grid: Grid

    def framed(self, usual: Array, spread: Array, ploidy: Ploidy) -> Spans:
        """The stretches between edges that are too deep, if only a little.

        Poor bases make edges too, so each half must be, lest a pile vouch for its surroundings.
        """
        spans = between(self.edges)
        cuts = self.grid.first_bins[spans.contig] + np.linspace(spans.start, spans.end, 3) / BIN
        whole = np.array([np.floor(cuts[0]), cuts[1], np.ceil(cuts[2])])
        more, variance = _sums(self.sure - usual, whole), _sums((usual * spread) ** 2, whole)
        copy = _sums(usual, cuts) / ploidy_of(spans, ploidy).clip(1)
        is_deep = more > np.maximum(DEVIATIONS * np.sqrt(variance), COPIES * copy)
        return chosen(spans, ((copy > 0) & is_deep).all(axis=0)).merged()

    def may_be_copies(self, piles: Spans, usual: Array, genome: Genome) -> Array:
        """Which piles are within a bin of an edge, a repeat, a gap or the end of their contig."""
        start, end = piles.start - BIN, piles.end + BIN
        contig, pos = locate(self.edges)
        repeats = self.grid.spans_of(np.flatnonzero(self.ambiguous > FEW_AMBIGUOUS * usual))
        has_sign = overlap(union(Spans(contig, pos, pos + 1), repeats), piles.contig, start, end)
        has_sign |= (start < 0) | (end > genome.lengths[piles.contig])
        for at in np.flatnonzero(~has_sign):
            onward = genome.bases[genome.starts[piles.contig[at]] :]
            has_sign[at] = _repeats_itself(onward[start[at] : end[at]].tobytes())
        return has_sign


def _sums(values: Array, cuts: Array) -> Array:
    """The sums of the bins' values from each row of cuts to the next. A cut may divide a bin."""
    totals = np.r_[0, np.cumsum(values, dtype=float)]
    return np.diff(np.interp(cuts, np.arange(len(totals)), totals), axis=0)


def _repeats_itself(bases: bytes) -> bool:
    words = [bases[pos : pos + WORD] for pos in range(len(bases) - WORD)]
    return len(words) - len(set(words)) >= REPEATED_WORDS
