"""Depth, from the edges of the aligned blocks, so that its cost does not grow with the genome.

Places are offsets in the genome, with the contigs laid end to end. Blocks are an array of two
rows: their starts and their ends. Steps are two rows too: distinct places in order, and how much
the depth changes at each. They take little room, however deep the reads lie.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpfdask.formats.header import Contigs
from gpfdask.jit import kernel
from gpfdask.reads.cigar import is_aligned, split, uses_reference
from gpfdask.reads.flags import DUPLICATE, QC_FAIL, SECONDARY, UNMAPPED
from gpfdask.reads.genome import GRID, Spans
from gpfdask.reads.ragged import Array, Ragged, offsets_of, row

UNCOUNTED = UNMAPPED | SECONDARY | QC_FAIL | DUPLICATE  # as in `samtools depth`
MOST_WINDOWS = 100_000  # and one more for each contig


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


class Targets(NamedTuple):
    """The intervals of an exome or a panel."""

    edges: Array  # each start and end, in order
    bases: Array  # of the targets, before each edge

    @staticmethod
    def of(spans: Spans, origins: Array) -> "Targets":
        edges = (origins[spans.contig] + np.array([spans.start, spans.end])).T.ravel()
        return Targets(edges, offsets_of(spans.end - spans.start).repeat(2)[1:-1])

    @property
    def size(self) -> int:
        return int(self.bases[-1]) if len(self.bases) else 0

    def depth_histogram(self, steps: Array) -> Array:
        """On a genome from which all but the targets has been cut out."""
        if not self.size:
            return np.zeros(1, np.int64)
        places = np.interp(steps[0], self.edges, self.bases).round().astype(np.int64)
        return depth_histogram(np.array([places, steps[1]]))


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


def _distances(places: Array, edges: Array) -> Array:
    """For each edge, the sum of its distances from the places before it."""
    places = np.sort(places, kind="stable")
    before = places.searchsorted(edges)
    return before * edges - offsets_of(places)[before]
