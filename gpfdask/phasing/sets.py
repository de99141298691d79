"""Phase sets: the sites that links join, however long the chain."""

from typing import NamedTuple

import numpy as np

from gpfdask.reads.ragged import Array


class Members(NamedTuple):
    """The sites that have a link, in order."""

    site: Array
    head: Array  # the first site of its set
    is_flipped: Array  # its second allele lies with the head's first
    is_sound: Array  # no links of its set contradict each other


def sets_of(first: Array, second: Array, is_crossed: Array) -> Members:
    """Join the sites of some links. The order of the links does not matter."""
    sites, numbers = np.unique(np.r_[first, second], return_inverse=True)
    above, flips = list(range(len(sites))), [False] * len(sites)

    def head_of(site: int) -> tuple[int, bool]:
        is_flipped = False
        while (next_up := above[site]) != site:  # and halve the path on the way
            flips[site] ^= flips[next_up]
            above[site] = above[next_up]
            is_flipped, site = is_flipped ^ flips[site], above[site]
        return site, is_flipped

    contradicted = []
    for one, other, crosses in zip(
        *numbers.reshape(2, -1).tolist(), is_crossed.tolist(), strict=True
    ):
        (low, low_flip), (high, high_flip) = sorted([head_of(one), head_of(other)])
        differs = bool(crosses) ^ low_flip ^ high_flip
        if low != high:
            above[high], flips[high] = low, differs
        elif differs:
            contradicted.append(low)
    heads, flipped = np.array(list(map(head_of, range(len(sites)))), np.int64).reshape(-1, 2).T
    return Members(sites, sites[heads], flipped > 0, ~np.isin(heads, heads[contradicted]))
