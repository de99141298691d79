"""The chance of each read given each haplotype: GATK's pair-HMM, with one read in each lane.

With the read along the rows, and the chances taken at the read's base i:

    M[i, j] = emission * (M[i-1, j-1] * stay + (I[i-1, j-1] + D[i-1, j-1]) * close)
    I[i, j] = M[i-1, j] * insert + I[i-1, j] * extend
    D[i, j] = M[i, j-1] * delete + D[i, j-1] * extend

A read may start anywhere on the haplotype, and its likelihood is the sum of M + I in the last row.
"""

import math
from typing import NamedTuple

import numpy as np

from gpfdask.jit import helper, kernel
from gpfdask.reads.genome import OTHER_BASE
from gpfdask.reads.ragged import Array, Ragged, row
from gpfdask.simd import LANES, load, splat, store

CHANCE = 10 ** (-np.arange(256) / 10)  # of each Phred value
SCALE = 2.0**120
DOUBLE_SCALE = 2.0**1020
# Added to every match, to keep clear of denormal numbers, which x86 handles very slowly.
FLOOR = 1e-24
LEAST_EXACT = 1e-12  # a scaled sum below this may feel the floor

# A row's vectors: five emissions by the haplotype's base, two chances of its own, four of the next.
DELETE, EXTEND, NEXT_STAY, NEXT_CLOSE, NEXT_INSERT, NEXT_EXTEND, VECTORS = range(5, 12)


class Segments(NamedTuple):
    """Reads or parts of them, none empty. The Phred arrays are laid out as `bases.values`."""

    bases: Ragged  # codes
    quality: Array
    insertion: Array
    deletion: Array
    extension: Array


def likelihoods(reads: Segments, haplotypes: Ragged) -> Array:
    """The log10 likelihoods, by haplotype and read. None depends on the other reads."""
    return likelihoods_at_loci(reads, np.array([0, reads.bases.size]), haplotypes)


@kernel
def likelihoods_at_loci(reads: Segments, bounds: Array, haplotypes: Ragged) -> Array:
    """Likewise at several loci, whose reads lie between `bounds`. Each has as many haplotypes."""
    result = np.empty(((len(haplotypes.offsets) - 1) // (len(bounds) - 1), bounds[-1]))
    carried = np.empty(2 * LANES * (len(haplotypes.values) + 1), np.float32)
    sums = np.empty(LANES, np.float32)
    for locus in range(len(bounds) - 1):
        order = _longest_first(reads.bases.offsets, bounds[locus], bounds[locus + 1])
        for first in range(0, len(order), LANES):
            batch = order[first : first + LANES]
            rows, entry = _fill_lanes(reads, batch)
            for number in range(len(result)):
                haplotype = row(haplotypes, locus * len(result) + number)
                _forward(rows, entry, haplotype, carried, sums)
                for lane, read in enumerate(batch):
                    if sums[lane] >= LEAST_EXACT:
                        result[number, read] = math.log10(sums[lane] / SCALE)
                    else:
                        result[number, read] = scalar_likelihood(reads, read, haplotype)
    return result


@helper
def scalar_likelihood(reads: Segments, read: int, haplotype: Array) -> float:
    """One log10 likelihood in double precision, for a read that underflows in the lanes."""
    match, insertion = np.zeros(len(haplotype) + 1), np.zeros(len(haplotype) + 1)
    deletion = np.full(len(haplotype) + 1, DOUBLE_SCALE / len(haplotype))
    for at in range(reads.bases.offsets[read], reads.bases.offsets[read + 1]):
        base, error = reads.bases.values[at], CHANCE[reads.quality[at]]
        insert, delete = CHANCE[reads.insertion[at]], CHANCE[reads.deletion[at]]
        extend = CHANCE[reads.extension[at]]
        stay, close = 1 - insert - delete, 1 - extend
        entering = deletion[0] * close
        last_match = last_deletion = deletion[0] = 0.0
        for column in range(1, len(match)):
            last_deletion = last_match * delete + last_deletion * extend
            last_match = _emission(base, haplotype[column - 1], error) * entering
            entering = match[column] * stay + (insertion[column] + deletion[column]) * close
            insertion[column] = match[column] * insert + insertion[column] * extend
            match[column], deletion[column] = last_match, last_deletion
    total = 1e-300
    for column in range(len(match)):
        total += match[column] + insertion[column]
    return math.log10(total) - math.log10(DOUBLE_SCALE)


@helper
def _emission(base: int, expected: int, error: float) -> float:
    agree = (base == expected) | (base == OTHER_BASE) | (expected == OTHER_BASE)
    return 1 - error if agree else error * (1 / 3)


@helper
def _longest_first(offsets: Array, first: int, last: int) -> Array:
    """Sort some reads by length, so that like ones share a batch and few lanes idle."""
    order, longest = np.empty(last - first, np.int64), 0
    for read in range(first, last):
        longest = max(longest, offsets[read + 1] - offsets[read])
    before = np.zeros(longest + 2, np.int64)  # the longer reads, by the shortfall in length
    for read in range(first, last):
        before[longest - (offsets[read + 1] - offsets[read]) + 1] += 1
    for shortfall in range(longest):
        before[shortfall + 1] += before[shortfall]
    for read in range(first, last):
        shortfall = longest - (offsets[read + 1] - offsets[read])
        order[before[shortfall]] = read
        before[shortfall] += 1
    return order


@helper
def _fill_lanes(reads: Segments, batch: Array) -> tuple[Array, Array]:
    """The vectors of each row, and the chance of entering the first.

    From a read's last row on, its lane moves M + I into I and holds it there, so no mask is needed.
    """
    offsets = reads.bases.offsets
    rows = np.zeros((offsets[batch[0] + 1] - offsets[batch[0]], VECTORS, LANES), np.float32)
    entry = np.zeros(LANES, np.float32)
    for lane in range(len(batch)):
        start, length = offsets[batch[lane]], offsets[batch[lane] + 1] - offsets[batch[lane]]
        entry[lane] = 1 - CHANCE[reads.extension[start]]
        for step in range(length):
            at = np.uint64(start + step)
            insert, delete = CHANCE[reads.insertion[at]], CHANCE[reads.deletion[at]]
            extend, error = CHANCE[reads.extension[at]], CHANCE[reads.quality[at]]
            for expected in range(OTHER_BASE + 1):
                rows[step, expected, lane] = _emission(reads.bases.values[at], expected, error)
            rows[step, DELETE, lane], rows[step, EXTEND, lane] = delete, extend
            if step:
                rows[step - 1, NEXT_STAY, lane] = 1 - insert - delete
                rows[step - 1, NEXT_CLOSE, lane] = 1 - extend
                rows[step - 1, NEXT_INSERT, lane] = insert
                rows[step - 1, NEXT_EXTEND, lane] = extend
        for step in range(length - 1, len(rows)):
            rows[step, NEXT_INSERT, lane] = rows[step, NEXT_EXTEND, lane] = 1
    return rows, entry


@helper
def _forward(rows: Array, entry: Array, haplotype: Array, carried: Array, sums: Array) -> None:
    """Run the forward algorithm for a batch of reads on one haplotype, into `sums`.

    `carried` has two vectors a column, for the next row: what enters its match, and its I.
    """
    zero, floor = splat(0), splat(FLOOR)
    start = load(entry, 0) * splat(SCALE / len(haplotype))
    for column in range(len(haplotype) + 1):
        store(carried, 2 * column, start)
        store(carried, 2 * column + 1, zero)
    for first in range(0, len(rows) * VECTORS, VECTORS):
        delete, extend = load(rows, first + DELETE), load(rows, first + EXTEND)
        stay, close = load(rows, first + NEXT_STAY), load(rows, first + NEXT_CLOSE)
        insert, next_extend = load(rows, first + NEXT_INSERT), load(rows, first + NEXT_EXTEND)
        match = deletion = zero
        entering = load(carried, 0)
        store(carried, 0, zero)
        for column in range(len(haplotype)):
            deletion = deletion * extend + match * delete
            match = load(rows, first + haplotype[column]) * entering + floor
            entering, insertion = load(carried, 2 * column + 2), load(carried, 2 * column + 3)
            store(carried, 2 * column + 2, match * stay + (insertion + deletion) * close)
            store(carried, 2 * column + 3, match * insert + insertion * next_extend)
    total = zero
    for column in range(len(haplotype)):
        total = total + load(carried, 2 * column + 3)
    store(sums, 0, total)
