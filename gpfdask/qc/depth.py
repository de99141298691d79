"""Depth, from the edges of the aligned blocks, so that its cost does not grow with the genome.

Places are offsets in the genome, with the contigs laid end to end. Blocks are an array of two
rows: their starts and their ends. Steps are two rows too: distinct places in order, and how much
the depth changes at each. They take little room, however deep the reads lie.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpfdask.formats.header import Contigs
from gpfdask.jit import kernel
from gpfdask.reads.cigar import is_aligned, split, uses_reference
from gpfdask.reads.flags import DUPLICATE, QC_FAIL, SECONDARY, UNMAPPED
from gpfdask.reads.genome import GRID
from gpfdask.reads.ragged import Array, Ragged, offsets_of, row

UNCOUNTED = UNMAPPED | SECONDARY | QC_FAIL | DUPLICATE  # as in `samtools depth`
MOST_WINDOWS = 100_000  # and one more for each contig
LEVELS = (1, 10, 20, 30, 100)  # the depths at which the share of bases is reported


def round_lengths() -> Iterator[int]:
    """1, 2, 5, 10, 20 ... kb."""
    return (GRID * first * 10**power for power in itertools.count() for first in (1, 2, 5))


class Windows(NamedTuple):
    """Equal stretches of each contig, in which depth is averaged."""

    origins: Array  # where each contig starts, and where the last one ends
    edges: Array  # the same for the windows

    @staticmethod
    def of(contigs: Contigs) -> "Windows":
        origins = offsets_of(contigs.lengths)
        length = next(one for one in round_lengths() if one * MOST_WINDOWS >= origins[-1])
        counts = -(-contigs.lengths // length)
        steps = np.arange(counts.sum()) - np.repeat(offsets_of(counts)[:-1], counts)
        starts = np.repeat(origins[:-1], counts) + steps * length
        return Windows(origins, np.append(starts, origins[-1]))

    def sums(self, reads: Array, blocks: Array) -> Array:
        """Rows of the windows' numbers, the `reads` that start in each, and its aligned bases."""
        if not len(reads):
            return np.empty((3, 0), np.int64)
        first, last = self.edges.searchsorted(
            [reads.min(), blocks.max(initial=reads.max())], "right"
        )
        edges = self.edges[first - 1 : last + 1]
        bases = np.diff(_distances(blocks[0], edges) - _distances(blocks[1], edges))
        return np.stack([first - 1 + np.arange(len(bases)), np.histogram(reads, edges)[0], bases])

    def table(self, sums: Array, contigs: Contigs) -> pd.DataFrame:
        """A row for each window, from the `sums` of all partitions side by side."""
        origins, edges = self
        contig = origins.searchsorted(edges[:-1], "right") - 1
        reads, bases = (np.bincount(sums[0], one, len(contig)).astype(np.int64) for one in sums[1:])
        return pd.DataFrame(
            {
                "contig": pd.Categorical.from_codes(contig, contigs.names),
                "start": edges[:-1] - origins[contig],
                "end": edges[1:] - origins[contig],
                "reads": reads,
                "depth": (bases / np.diff(edges)).round(2),
            }
        )


def steps_of(blocks: Array) -> Array:
    return merged(np.array([blocks.ravel(), np.repeat([1, -1], blocks.shape[1])]))


def merged(steps: Array) -> Array:
    """Steps from changes of depth in any order."""
    places, changes = steps[:, np.argsort(steps[0], kind="stable")]  # quick on sorted runs
    firsts = np.flatnonzero(np.diff(places, prepend=-1))
    return np.array([places[firsts], np.add.reduceat(changes, firsts)])


def depth_histogram(steps: Array) -> Array:
    """How many places have each depth. Those without a read are not counted."""
    lengths, depths = np.diff(steps[0]), np.cumsum(steps[1])[:-1]
    counted = (lengths > 0) & (depths > 0)
    return np.bincount(depths[counted], lengths[counted]).astype(np.int64)


def runs_of(steps: Array, least: float) -> Array:
    """The blocks in which the depth is at least so much, which is more than 0."""
    crossings = np.flatnonzero(np.diff(np.cumsum(steps[1]) >= least, prepend=False))
    return steps[0, crossings].reshape(-1, 2).T


def bases_before(blocks: Array, places: Array) -> Array:
    """How many bases of the blocks, which are in order and apart, lie before each place."""
    if not blocks.size:
        return np.zeros_like(places)
    bases = offsets_of(blocks[1] - blocks[0]).repeat(2)[1:-1]
    return np.interp(places, blocks.T.ravel(), bases).round().astype(np.int64)


def sums_between(steps: Array, edges: Array) -> Array:
    """A column for each bin with reads: its number, its aligned bases, its places at each level.

    Bins lie between the `edges`, which enclose all the steps.
    """
    if not steps.size:
        return np.empty((2 + len(LEVELS), 0), np.int64)
    first, last = edges.searchsorted(steps[0, [0, -1]])
    sums = np.zeros((last - first + 1, 2 + len(LEVELS)), np.int64)
    return sums[: _add_up(sums, steps[0], np.cumsum(steps[1]), edges)].T.copy()


def outside(blocks: Array, first: int, last: int) -> Array:
    """The parts of the blocks that lie before `first`, or from `last` on."""
    before, after = blocks[:, blocks[0] < first], blocks[:, blocks[1] > last]
    return np.hstack([before.clip(max=first), after.clip(min=last)])


@kernel
def aligned_blocks(
    is_counted: Array, contig: Array, pos: Array, cigars: Ragged, origins: Array
) -> Array:
    blocks, count = np.empty((2, len(cigars.values)), np.int64), 0
    for index in range(len(pos)):
        if not is_counted[index] or contig[index] < 0:
            continue
        at, end = origins[contig[index]] + pos[index], origins[contig[index] + 1]
        for element in row(cigars, index):
            operation, length = split(element)
            if is_aligned(operation) and 0 <= at < end:
                blocks[0, count], blocks[1, count] = at, min(at + length, end)
                count += 1
            at += length * uses_reference(operation)
    return blocks[:, :count]


@kernel
def _add_up(sums: Array, places: Array, depths: Array, edges: Array) -> int:
    count, bin_end = 0, -1
    for step in range(len(places) - 1):
        at, depth = places[step], depths[step]
        while depth > 0 and at < places[step + 1]:
            if at >= bin_end:
                following = np.searchsorted(edges, at, "right")
                sums[count, 0], bin_end = following - 1, edges[following]
                count += 1
            length = min(places[step + 1], bin_end) - at
            sums[count - 1, 1] += depth * length
            for level in range(len(LEVELS)):
                sums[count - 1, 2 + level] += length * (depth >= LEVELS[level])
            at += length
    return count


def _distances(places: Array, edges: Array) -> Array:
    """For each edge, the sum of its distances from the places before it."""
    places = np.sort(places, kind="stable")
    before = places.searchsorted(edges)
    return before * edges - offsets_of(places)[before]
