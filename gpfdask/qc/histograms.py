"""Counts over the reads that a partition owns. All are whole numbers, so sums are exact."""

import numpy as np

from gpfdask.jit import kernel
from gpfdask.reads.flags import DUPLICATE, NOT_PRIMARY, PROPER_PAIR, UNMAPPED
from gpfdask.reads.ragged import Array, Ragged, hash_bytes, row
from gpfdask.reads.schema import NO_QUALITY, Reads

LONGEST_INSERT = 10_000
ONE_IN = 8  # reads has its qualities counted, by the hash of its name
READ_KINDS = ("reads", "mapped", "duplicates")


def added(first: Array, second: Array) -> Array:
    """The sum of two histograms, or of two arrays of them, whatever their lengths."""
    shorter, longer = sorted((first, second), key=lambda counts: counts.shape[-1])
    both = longer.copy()
    both[..., : shorter.shape[-1]] += shorter
    return both


def mean(counts: Array) -> float:
    return counts @ np.arange(len(counts)) / max(counts.sum(), 1)


def median(counts: Array) -> float:
    return float(counts.cumsum().searchsorted(counts.sum() / 2)) if counts.any() else np.nan


def read_counts(reads: Reads) -> Array:
    """Of primary records, by `READ_KINDS`. Only mapped reads count as duplicates, as in Picard."""
    flag = reads.flag[reads.flag & NOT_PRIMARY == 0]
    mapped = flag[flag & UNMAPPED == 0]
    return np.array([len(flag), len(mapped), np.sum(mapped & DUPLICATE != 0)])


def insert_sizes(reads: Reads) -> Array:
    """Of proper pairs that are not duplicates. The left mate stands for its pair."""
    is_sound = reads.flag & (PROPER_PAIR | NOT_PRIMARY | DUPLICATE) == PROPER_PAIR
    return np.bincount(reads.tlen[is_sound & (reads.tlen > 0) & (reads.tlen <= LONGEST_INSERT)])


def qualities(reads: Reads) -> Array:
    return _count_qualities(reads.name, reads.flag, reads.qual)[:NO_QUALITY]


@kernel
def _count_qualities(names: Ragged, flag: Array, quals: Ragged) -> Array:
    counts = np.zeros(NO_QUALITY + 1, np.int64)
    for index in range(len(flag)):
        if not flag[index] & NOT_PRIMARY and hash_bytes(row(names, index)) % ONE_IN == 0:
            for quality in row(quals, index):
                counts[quality] += 1
    return counts
