"""Finds the mates of some reads among the others of a partition."""

import numpy as np
import pyarrow.compute as pc

from gpfdask.reads.flags import FIRST, NOT_PRIMARY, PAIRED
from gpfdask.reads.genome import coordinate
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads


def mate_rows(reads: Reads, rows: Array, groups: Array, farthest: int) -> Array:
    """The row of each read's primary mate, or -1 if that starts over `farthest` bases away.

    `groups` has a number for every read. A name stands for one pair only within its group.
    """
    names = pc.index_in(reads.name.to_binary(), reads.name.take(rows).to_binary())
    names = names.fill_null(-1).to_numpy()
    some = np.flatnonzero((names >= 0) & (reads.flag & (PAIRED | NOT_PRIMARY) == PAIRED))
    places = coordinate(reads.contig[some], reads.pos[some])
    order = np.lexsort((reads.flag[some], places, names[some], groups[some]))
    left, right = some[order[:-1]], some[order[1:]]
    is_pair = (
        (names[left] == names[right])
        & (groups[left] == groups[right])
        & ((reads.flag[left] ^ reads.flag[right]) & FIRST != 0)
        & (np.diff(places[order]) <= farthest)
    )
    mates = np.full(reads.size, -1)
    mates[left[is_pair]], mates[right[is_pair]] = right[is_pair], left[is_pair]
    return mates[rows]
