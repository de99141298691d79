"""Finds where reads run through their fragments into the adapter, by comparing them with mates.

The alignments cannot tell where that is, since a clip may hide an insertion or a junction.
"""

import numpy as np

from gpfdask.reads.genome import COMPLEMENT
from gpfdask.reads.ragged import Array

WORD, WORD_MISMATCHES = 16, 3  # a mate's first bases, which suggest where a fragment ends
BASES_PER_MISMATCH = 10  # at least, in all that the mates then share; a repeat has the word alone


def fragment_lengths(own: Array, mates: Array) -> Array:
    """The length of each pair's fragment if the read reaches its end, and else 0.

    Both are matrices of one shape, with the letters as they were sequenced, padded with zeros.
    """
    expected, width = COMPLEMENT[mates], own.shape[1]
    alike = np.zeros(own.shape, np.uint8)  # by the fragment's last base
    for at in range(min(WORD, width)):
        alike[:, at:] += own[:, : width - at] == expected[:, at, None]
    may_end = (alike >= WORD - WORD_MISMATCHES) & (own > 0)
    may_end &= mates[:, :WORD].all(axis=1, keepdims=True)
    lengths, best = np.zeros((2, len(own)), np.int64)
    for last in np.flatnonzero(may_end.any(axis=0)):
        rows = np.flatnonzero(may_end[:, last])
        theirs = expected[rows, : last + 1]
        shared = (theirs > 0).sum(axis=1)
        mismatches = shared - (own[rows, last::-1] == theirs).sum(axis=1)
        score = shared - BASES_PER_MISMATCH * mismatches
        is_better = score >= best[rows]
        lengths[rows[is_better]], best[rows[is_better]] = last + 1, score[is_better]
    return lengths
