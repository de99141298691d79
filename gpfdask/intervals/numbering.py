"""Kernels on the chromosome numbers within places."""

import numpy as np

from gpfdask.intervals.places import POSITION_BITS, Array
from gpfdask.jit import kernel


@kernel
def renumber(starts: Array, ends: Array, numbers: Array) -> None:
    """Move intervals, in place, from each chromosome i to the one with `numbers[i]`."""
    for row in range(len(starts)):
        old = starts[row] >> POSITION_BITS
        shift = numbers[np.uint64(old)] - old << POSITION_BITS
        starts[row] += shift
        ends[row] += shift


@kernel
def count_by_chromosome(places: Array, chromosomes: int) -> Array:
    counts = np.zeros(chromosomes, np.int64)
    for place in places:
        counts[np.uint64(place >> POSITION_BITS)] += 1
    return counts
