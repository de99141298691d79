"""Set operations on `Spans`."""

import numpy as np

from gpfdask.reads.genome import GRID, Genome, Spans, coordinate
from gpfdask.reads.ragged import Array


def chosen(spans: Spans, mask: Array) -> Spans:
    return Spans._make(column[mask] for column in spans)


def joined(*sets: Spans) -> Spans:
    """The spans of all, neither sorted nor merged."""
    return Spans._make(map(np.concatenate, zip(*sets, strict=True)))


def union(one: Spans, other: Spans) -> Spans:
    return joined(one, other).merged()


def without(spans: Spans, taken: Spans) -> Spans:
    """What is left of some spans when others are taken. Each set is in order, without overlaps."""
    edges = [coordinate(some.contig, edge) for some in (spans, taken) for edge in some[1:]]
    cuts = np.unique(np.concatenate(edges))
    contig, start, length = cuts[:-1] >> 32, cuts[:-1] & 0xFFFFFFFF, np.diff(cuts)
    is_left = spans.contain(contig, start) & ~taken.contain(contig, start)
    return chosen(Spans(contig, start, start + length), is_left).merged()


def widened(spans: Spans, before: int, after: int, lengths: Array) -> Spans:
    """The spans with more bases on each side, within their contigs, which have `lengths`."""
    ends = np.minimum(spans.end + after, lengths[spans.contig])
    return Spans(spans.contig, np.maximum(spans.start - before, 0), ends).merged()


def on_grid(spans: Spans, genome: Genome) -> Spans:
    """The cells of the grid that start in the spans."""
    lengths = genome.lengths[spans.contig]
    start, end = (np.minimum(-(-edge // GRID) * GRID, lengths) for edge in spans[1:])
    return Spans(spans.contig, start, end).merged()


def grid_in(spans: Spans) -> Array:
    """The coordinates at which cells of the grid start within the spans."""
    cells = (spans.end - 1) // GRID - spans.start // GRID
    steps = np.arange(cells.sum()) - np.repeat(np.cumsum(cells) - cells, cells) + 1
    starts = (np.repeat(spans.start // GRID, cells) + steps) * GRID
    return coordinate(np.repeat(spans.contig, cells), starts)
