"""Depth by the GC content of the reference, in tiles of 100 bases."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gpfdask.jit import kernel
from gpfdask.qc.depth import sums_between
from gpfdask.reads.genome import Genome, Spans
from gpfdask.reads.ragged import Array, offsets_of

TILE = 100  # so that a tile's count of G and C is its percentage
UNKNOWN = TILE + 1  # of a tile with an N, or one that the end of its contig cuts short
A, C, G, T = b"ACGT"


class Tiles(NamedTuple):
    """Those of a partition, and those after it into which its reads can reach."""

    edges: Array  # places, as in `depth`
    gc: Array
    owned: Array  # how many of the partition's own have each GC content

    @staticmethod
    def of(genome: Genome, spans: Spans, reach: int, origins: Array) -> "Tiles":
        ends = np.minimum(spans.end + reach, genome.lengths[spans.contig])
        counts = -(-(ends - spans.start) // TILE)
        span = np.arange(len(counts)).repeat(counts)
        contig = spans.contig[span]
        start = spans.start[span] + TILE * (np.arange(len(span)) - offsets_of(counts)[span])
        is_whole = start + TILE <= genome.lengths[contig]
        gc = np.full(len(start), UNKNOWN)
        gc[is_whole] = _count_gc(genome.bases, (genome.starts[contig] + start)[is_whole])
        owned = np.bincount(gc[start < spans.end[span]], minlength=UNKNOWN + 1)
        return Tiles(np.append(origins[contig] + start, origins[-1]), gc, owned)

    def bases(self, steps: Array) -> Array:
        """The aligned bases in the tiles of each GC content."""
        numbers, bases = sums_between(steps, self.edges)[:2]
        return np.bincount(self.gc[numbers], bases, UNKNOWN + 1).astype(np.int64)


def table(sample: str, tiles: Array, bases: Array) -> pd.DataFrame:
    gc = np.flatnonzero(tiles[:UNKNOWN])
    depth = bases[gc] / (TILE * tiles[gc])
    mean = bases[gc].sum() / max(TILE * tiles[gc].sum(), 1)
    figures = {"tiles": tiles[gc], "mean_depth": depth, "relative_depth": depth / (mean or np.nan)}
    return pd.DataFrame({"sample": sample, "gc": gc, **figures})


def dropouts(bias: pd.DataFrame) -> dict[str, float]:
    """The share of the reads that the tiles of up to 50% GC lack, and the richer ones."""
    lacking = (1 - bias.relative_depth).clip(lower=0) * bias.tiles / bias.tiles.sum()
    is_poor = bias.gc <= TILE // 2
    return {
        "at_dropout": lacking[is_poor].sum(min_count=1),
        "gc_dropout": lacking[~is_poor].sum(min_count=1),
    }


@kernel
def _count_gc(bases: Array, starts: Array) -> Array:
    found = np.empty(len(starts), np.int64)
    for tile in range(len(starts)):
        strong = weak = 0
        for base in bases[starts[tile] : starts[tile] + TILE]:
            strong += (base == C) | (base == G)
            weak += (base == A) | (base == T)
        found[tile] = strong if strong + weak == TILE else UNKNOWN
    return found
