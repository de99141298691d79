"""What an alignment costs: the sum of the qualities of its mismatched bases."""

from typing import NamedTuple

import numpy as np

from gpfdask.jit import helper, kernel
from gpfdask.reads.ragged import Array

_A, _C, _G, _T = b"ACGT"


class Letters(NamedTuple):
    """The bases and the qualities of all reads, and the bases of all windows, end to end."""

    bases: Array
    qualities: Array
    reference: Array


class Blocks(NamedTuple):
    """Gapless pieces of alignments, by where they start in `Letters`."""

    in_reads: Array
    in_reference: Array
    length: Array


@helper
def mismatch(base: int, expected: int) -> bool:
    """Without branches, so that loops over it run in vector registers."""
    return (base != expected) & _is_plain(base) & _is_plain(expected)


@helper
def _is_plain(base: int) -> bool:
    return (base == _A) | (base == _C) | (base == _G) | (base == _T)


@helper
def gapless_cost(bases: Array, qualities: Array, reference: Array) -> int:
    cost = np.uint32(0)  # in 64 bits, half as many sums would fit in a register
    for index in range(len(bases)):
        cost = np.uint32(cost + qualities[index] * mismatch(bases[index], reference[index]))
    return np.int64(cost)  # type: ignore[return-value]


@kernel
def block_costs(letters: Letters, blocks: Blocks) -> Array:
    costs = np.empty(len(blocks.length), np.int64)
    for index in range(len(costs)):
        first, reference = blocks.in_reads[index], letters.reference[blocks.in_reference[index] :]
        bases = letters.bases[first : first + blocks.length[index]]
        costs[index] = gapless_cost(bases, letters.qualities[first:], reference)
    return costs


@kernel
def add_to_columns(totals: Array, costs: Array, letters: Letters, blocks: Blocks) -> None:
    """Sum the qualities over each base of the reference: all, and those that mismatch."""
    for index in range(len(blocks.length)):
        for step in range(blocks.length[index]):
            base, column = blocks.in_reads[index] + step, blocks.in_reference[index] + step
            totals[column] += letters.qualities[base]
            if mismatch(letters.bases[base], letters.reference[column]):
                costs[column] += letters.qualities[base]
