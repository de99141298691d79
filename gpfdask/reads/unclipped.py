"""Where reads began, as if their clips were aligned. All copies of a molecule agree in that."""

import numpy as np

from gpfdask.jit import helper, kernel
from gpfdask.reads.cigar import HARD_CLIP, SOFT_CLIP, reference_length, split
from gpfdask.reads.ragged import Array, Ragged, row


@kernel
def five_primes(pos: Array, is_reverse: Array, cigars: Ragged) -> Array:
    places = np.empty(len(pos), np.int64)
    for index in range(len(pos)):
        cigar = row(cigars, index)
        if is_reverse[index]:
            places[index] = pos[index] + reference_length(cigar) - 1 + _clipped(cigar, True)
        else:
            places[index] = pos[index] - _clipped(cigar, False)
    return places


@helper
def _clipped(cigar: Array, on_the_right: bool) -> int:
    total = 0
    for index in range(len(cigar)):
        operation, length = split(cigar[~index if on_the_right else index])
        if operation not in (SOFT_CLIP, HARD_CLIP):
            break
        total += length
    return total
