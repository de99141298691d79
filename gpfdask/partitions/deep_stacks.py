"""Deep stacks: many reads that begin at one base, as those of an amplicon do.

Each is thinned by itself, so that a shallow amplicon that begins near it keeps its reads. A stack
goes by its reads' unclipped 5' end, give or take a few bases, so that reads with a variant or a
faulty primer share the fate of the others.
"""

from typing import NamedTuple

import numpy as np

from gpfdask.reads import flags
from gpfdask.reads.genome import coordinate
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads
from gpfdask.reads.unclipped import five_primes

SLACK = 5  # bases
LEAST_READS = 600
LEAST_SHARE = 0.04  # of a cell's reads. In a shotgun library, a base and strand have 0.005
OVERHANG = 1 << 20  # a clip may begin before its contig


class Stacks(NamedTuple):
    keys: Array  # in order
    sizes: Array

    @staticmethod
    def none() -> "Stacks":
        return Stacks(*np.empty((2, 0), np.int64))

    @staticmethod
    def among(keys: Array, cells: Array, weight: int) -> "Stacks":
        """From the key and the cell of some reads, each of which stands for `weight`."""
        (key, cell), reads = np.unique([keys, cells], axis=1, return_counts=True)
        cell = np.unique(cell, return_inverse=True)[1]
        is_large = reads >= LEAST_SHARE * np.bincount(cell, reads)[cell]
        found = key[is_large & (weight * reads >= LEAST_READS)]
        found = found[np.diff(found, prepend=-SLACK - 1) > SLACK]
        own = stack_of(keys, found)
        return Stacks(found, weight * np.bincount(own[own >= 0], minlength=len(found)))


def keys_of_reads(reads: Reads) -> tuple[Array, Array]:
    """The key of each read's stack, and of its mate's, as far as the fields of a pair show that."""
    is_reverse, is_mate_reverse = (reads.flag & x != 0 for x in (flags.REVERSE, flags.MATE_REVERSE))
    own = five_primes(reads.pos.astype(np.int64), is_reverse, reads.cigar)
    last = reads.pos.astype(np.int64) + reads.tlen - 1
    mates = np.where(is_mate_reverse & (reads.tlen > 0), last, reads.mate_pos)
    is_duplicate = reads.flag & flags.DUPLICATE != 0
    return (
        _keys(reads.contig, own, is_reverse, is_duplicate),
        _keys(reads.mate_contig, mates, is_mate_reverse, is_duplicate),
    )


def stack_of(keys: Array, stacks: Array) -> Array:
    """For each key, its place among those of some stacks, or -1."""
    found = stacks.searchsorted(keys - SLACK)
    return np.where(found < stacks.searchsorted(keys + SLACK, "right"), found, -1)


def places_of(keys: Array) -> Array:
    """The coordinates at which stacks begin."""
    return coordinate(keys >> 34, np.maximum((keys & 0xFFFFFFFF) - OVERHANG, 0))


def _keys(contig: Array, pos: Array, is_reverse: Array, is_duplicate: Array) -> Array:
    lane = 4 * contig.astype(np.int64) + 2 * is_reverse + is_duplicate
    return coordinate(lane, np.maximum(pos + OVERHANG, 0))
