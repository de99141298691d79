"""A difference cover: the sample of suffixes whose ranks decide between any two others.

From any two positions, one distance of under PERIOD leads to two positions of the sample. So no
comparison reads more bases than that, however long a repeat is (Kärkkäinen 2007).
"""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from gpfdask.jit import helper
from gpfdask.reads.ragged import Array

OneOrMany = TypeVar("OneOrMany", int, Array)

PERIOD = 1024
# A Wichmann ruler: the differences of its 40 marks are all numbers up to 546.
MARKS = np.cumsum(np.repeat([0, 1, 7, 13, 27, 14, 1], [1, 6, 1, 6, 13, 7, 6]))
IS_MARK = np.isin(np.arange(PERIOD), MARKS)
NUMBERS = np.searchsorted(MARKS, np.arange(PERIOD))  # of the marks, by their places in a period
FIRST_MARKS = np.zeros(PERIOD, np.int64)  # by difference: a mark that has another so far after it
FIRST_MARKS[(MARKS - MARKS[:, None]) % PERIOD] = MARKS[:, None]


def sample_size(length: int) -> int:
    """With room for a period beyond the text's end, whose ranks are 0."""
    return (length // PERIOD + 2) * len(MARKS)


@helper
def distance_to_sample(one: int, other: int) -> int:
    return (FIRST_MARKS[(other - one) & PERIOD - 1] - one) & PERIOD - 1


@helper
def number_in_sample(pos: OneOrMany) -> OneOrMany:
    return pos // PERIOD * len(MARKS) + NUMBERS[pos & PERIOD - 1]


def firsts_of(is_first: Array) -> Array:
    """For each element, the index of the first of its group."""
    return np.maximum.accumulate(np.where(is_first, np.arange(len(is_first)), 0))


def in_groups(is_first: Array) -> Array:
    """A mask of the elements that are not alone in their group."""
    return ~(is_first & np.roll(is_first, -1))


def settle(ranks: Array, tied: Sequence[Array]) -> None:
    """Turn ranks by the first PERIOD bases into ranks of whole suffixes, by prefix doubling.

    `tied` has the numbers of the suffixes that share a rank, in parts that cut no such group.
    A group's rank is the lowest that its members will get.
    """
    step = len(MARKS)
    while tied := [part for part in tied if len(part)]:
        tied = [_refine(ranks, part, step) for part in tied]
        step *= 2


def _refine(ranks: Array, tied: Array, step: int) -> Array:
    """Order each group by the ranks further on, and return the suffixes that still tie."""
    further = ranks.take(tied.astype(np.int64) + step, mode="clip")
    keys = ranks[tied].astype(np.uint64) << 32 | further
    order = np.argsort(keys)
    tied, keys = tied[order], keys[order]
    began_group = np.r_[True, np.diff(keys >> 32) != 0]
    begins_group = np.r_[True, np.diff(keys) != 0]
    ranks[tied] += (firsts_of(begins_group) - firsts_of(began_group)).astype(ranks.dtype)
    return tied[in_groups(begins_group)]
