"""Finds the stretches at whose two edges reads leave the reference, as those of other copies do.

A captured target, an amplicon or a wave of depth has no such edges.
"""

from pathlib import Path

import numpy as np

from gpfdask.caller.spans import chosen
from gpfdask.reads.genome import Spans
from gpfdask.reads.ragged import Array
from gpfdask.structural.breakends import locate
from gpfdask.structural.depth.counting import BIN, Counts, Grid

EDGE = np.dtype([("breakend", np.int64), ("molecules", np.uint32)])
NO_STACKS = Counts(Path(), np.empty(0, EDGE))
FEWEST_MOLECULES = 3
SLACK = 5  # bases by which the clips of one edge differ, if a copy's flank starts alike by chance
# Shares of a bin's reads: what one further copy clips in a tetraploid, and a tall pile at least.
LOW, TALL = 0.01, 0.02
ENOUGH = 30  # molecules at any depth, since clips are counted after deep places are thinned
SAME_CUT = 50  # bases between the two sides of an insertion, or of an inversion's end
LONGEST = 20 * BIN


def count_edges(breakend: Array, molecule: Array, owned: Spans, grid: Grid) -> Counts:
    """The stacks within a partition's spans, among one sample's clips in the order of `Clips`."""
    clipped = breakend[np.diff([breakend, molecule], prepend=0).any(axis=0)]
    edges = np.empty(len(places := np.unique(clipped)), EDGE)
    edges["breakend"], edges["molecules"] = places, _within(clipped, places, SLACK)
    is_kept = (edges["molecules"] >= FEWEST_MOLECULES) & owned.contain(*locate(places))
    return Counts(grid.folder, edges[:0]).with_rows(edges[is_kept])


def edges_among(stacks: Counts, reads: Array, grid: Grid, share: float = LOW) -> Array:
    """The breakends, in order, of the stacks that are large for the `reads` of their bins.

    Where reads leave one place from both sides, the depth does not change, so those are left out.
    """
    rows = np.concatenate(list(stacks.parts()))
    contig, pos = locate(rows["breakend"])
    bins = grid.first_bins[contig] + pos // BIN
    edges = np.sort(rows["breakend"][rows["molecules"] >= np.minimum(share * reads[bins], ENOUGH)])
    return edges[_within(edges, -edges, SAME_CUT) == 0]


def between(edges: Array) -> Spans:
    """From each edge to the next that faces it, in order. The stretches may overlap."""
    opening, closing = edges[edges > 0], -edges[edges < 0][::-1]
    after, before = closing.searchsorted(opening), opening.searchsorted(closing) - 1
    has_end, has_start = after < len(closing), before >= 0
    starts = np.r_[opening[has_end], opening[before[has_start]]]
    ends = np.r_[closing[after[has_end]], closing[has_start]]
    starts, ends = np.unique([starts, ends], axis=1)
    contig, start = locate(starts)
    return chosen(Spans(contig, start, start + ends - starts), ends - starts <= LONGEST)


def _within(ordered: Array, places: Array, reach: int) -> Array:
    return ordered.searchsorted(places + reach, "right") - ordered.searchsorted(places - reach)
