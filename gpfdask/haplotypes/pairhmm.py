"""The chance of each read given each haplotype: GATK's pair-HMM, with one read in each lane.

With the read along the rows, and the chances taken at the read's base i:

    M[i, j] = emission * (M[i-1, j-1] * stay + (I[i-1, j-1] + D[i-1, j-1]) * close)
    I[i, j] = M[i-1, j] * insert + I[i-1, j] * extend
    D[i, j] = M[i, j-1] * delete + D[i, j-1] * extend

A read may start anywhere on the haplotype, and its likelihood is the sum of M + I in the last row.
The forward algorithm runs over a haplotype's head and the backward one over its tail, so that
haplotypes share the work for the ends that they have in common.
"""

import math
from typing import NamedTuple

import numpy as np

from gpfdask.haplotypes.prefix_trees import ROOT, heads_and_tails
from gpfdask.jit import helper, kernel
from gpfdask.reads.genome import OTHER_BASE
from gpfdask.reads.ragged import Array, Ragged, row
from gpfdask.simd import LANES, load, splat, store

CHANCE = 10 ** (-np.arange(256) / 10)  # of each Phred value
SCALE = 2.0**110
# Added to every match, to keep clear of denormal numbers, which x86 handles very slowly.
FLOOR = 1e-24
LEAST_LIKELIHOOD = 1e-48  # about a dozen wrong bases; a lower one would feel the floor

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
    """The log10 likelihoods, by haplotype and read. None depends on the other reads.

    A read that hardly resembles a haplotype gets `LEAST_LIKELIHOOD`.
    """
    return likelihoods_at_loci(reads, np.array([0, reads.bases.size]), haplotypes)


@kernel
def likelihoods_at_loci(reads: Segments, bounds: Array, haplotypes: Ragged) -> Array:
    """Likewise at several loci, whose reads lie between `bounds`. Each has as many haplotypes."""
    result = np.empty(((len(haplotypes.offsets) - 1) // (len(bounds) - 1), bounds[-1]))
    for locus in range(len(bounds) - 1):
        order = _longest_first(reads.bases.offsets, bounds[locus], bounds[locus + 1])
        offsets = haplotypes.offsets[locus * len(result) : (locus + 1) * len(result) + 1]
        _score(reads, order, Ragged(haplotypes.values, offsets), result)
    return result


@helper
def _score(reads: Segments, order: Array, haplotypes: Ragged, result: Array) -> None:
    """Fill in the columns of `result` for some reads, which are in order of length."""
    heads, tails = heads_and_tails(haplotypes)
    carried = np.empty(2 * LANES * (haplotypes.offsets[-1] - haplotypes.offsets[0]), np.float32)
    for first in range(0, len(order), LANES):
        batch = order[first : first + LANES]
        rows = _fill_lanes(reads, batch)
        ahead, behind = _edges(len(heads.parent), len(rows)), _edges(len(tails.parent), len(rows))
        store(ahead[ROOT], 0, splat(SCALE))
        for branch in range(1, len(ahead)):
            edges = ahead[heads.parent[branch]], ahead[branch]
            _forward(rows, row(heads.branches, branch), edges, carried)
        for branch in range(1, len(behind)):
            edges = behind[tails.parent[branch]], behind[branch]
            _backward(rows, row(tails.branches, branch), edges, carried)
        for number in range(len(result)):
            edges = ahead[heads.last[number]], behind[tails.last[number]]
            length = haplotypes.offsets[number + 1] - haplotypes.offsets[number]
            for lane in range(len(batch)):
                entry = 1 - CHANCE[reads.extension[reads.bases.offsets[batch[lane]]]]
                likelihood = _joined(edges, lane) * entry / length
                result[number, batch[lane]] = math.log10(max(likelihood, LEAST_LIKELIHOOD))


@helper
def _edges(branches: int, rows: int) -> Array:
    """Room for what crosses the far edge of each branch.

    Each row has two vectors, for the paths into the next match and into the next deletion. A last
    one sums the paths that lie wholly on this side.
    """
    edges = np.empty((branches, 2 * rows + 1, LANES), np.float32)
    edges[ROOT].fill(0)
    return edges


@helper
def _joined(edges: tuple[Array, Array], lane: int) -> float:
    """The sum over all of a read's paths, in double precision since both sides are scaled."""
    head, tail = edges
    matches = deletions = 0.0
    for at in range(len(head) // 2):
        matches += np.float64(head[2 * at, lane]) * tail[2 * at, lane]
        deletions += np.float64(head[2 * at + 1, lane]) * tail[2 * at + 1, lane]
    return ((matches + deletions) / SCALE + head[-1, lane] + tail[-1, lane]) / SCALE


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
def _fill_lanes(reads: Segments, batch: Array) -> Array:
    """The vectors of each row.

    From a read's last row on, its lane moves M + I into I and holds it there, so no mask is needed.
    """
    offsets = reads.bases.offsets
    rows = np.zeros((offsets[batch[0] + 1] - offsets[batch[0]], VECTORS, LANES), np.float32)
    for lane in range(len(batch)):
        start, length = offsets[batch[lane]], offsets[batch[lane] + 1] - offsets[batch[lane]]
        for step in range(length):
            at = np.uint64(start + step)
            insert, delete = CHANCE[reads.insertion[at]], CHANCE[reads.deletion[at]]
            extend, error = CHANCE[reads.extension[at]], CHANCE[reads.quality[at]]
            base = reads.bases.values[at]
            for expected in range(OTHER_BASE):
                rows[step, expected, lane] = 1 - error if base == OTHER_BASE else error * (1 / 3)
            rows[step, base, lane] = rows[step, OTHER_BASE, lane] = 1 - error
            rows[step, DELETE, lane], rows[step, EXTEND, lane] = delete, extend
            if step:
                rows[step - 1, NEXT_STAY, lane] = 1 - insert - delete
                rows[step - 1, NEXT_CLOSE, lane] = 1 - extend
                rows[step - 1, NEXT_INSERT, lane] = insert
                rows[step - 1, NEXT_EXTEND, lane] = extend
        for step in range(length - 1, len(rows)):
            rows[step, NEXT_INSERT, lane] = rows[step, NEXT_EXTEND, lane] = 1
    return rows


@helper
def _forward(rows: Array, codes: Array, edges: tuple[Array, Array], carried: Array) -> None:
    """Run the forward algorithm for a batch of reads over a branch, from one edge to the other.

    `carried` has two vectors a column, for the next row: what enters the next match, and its I.
    """
    (near, far), floor = edges, splat(FLOOR)
    for column in range(len(codes)):
        store(carried, 2 * column, splat(SCALE))
        store(carried, 2 * column + 1, splat(0))
    for step in range(len(rows)):
        first = step * VECTORS
        delete, extend = load(rows, first + DELETE), load(rows, first + EXTEND)
        stay, close = load(rows, first + NEXT_STAY), load(rows, first + NEXT_CLOSE)
        insert, next_extend = load(rows, first + NEXT_INSERT), load(rows, first + NEXT_EXTEND)
        entering, deletion = load(near, 2 * step), load(near, 2 * step + 1)
        for column in range(len(codes)):
            match = load(rows, first + codes[column]) * entering + floor
            entering, insertion = load(carried, 2 * column), load(carried, 2 * column + 1)
            store(carried, 2 * column, match * stay + (insertion + deletion) * close)
            store(carried, 2 * column + 1, match * insert + insertion * next_extend)
            deletion = deletion * extend + match * delete
        store(far, 2 * step, entering)
        store(far, 2 * step + 1, deletion)
    _add_whole_paths(edges, carried[LANES:], len(codes))


@helper
def _backward(rows: Array, codes: Array, edges: tuple[Array, Array], carried: Array) -> None:
    """The mirror of `_forward`: each value is the chance of the rest of the read, from a state."""
    (near, far), floor = edges, splat(FLOOR)
    for column in range(len(codes)):
        store(carried, 2 * column, splat(0))
        store(carried, 2 * column + 1, splat(SCALE))
    for step in range(len(rows) - 1, -1, -1):
        first = step * VECTORS
        delete, extend = load(rows, first + DELETE), load(rows, first + EXTEND)
        stay, close = load(rows, first + NEXT_STAY), load(rows, first + NEXT_CLOSE)
        insert, next_extend = load(rows, first + NEXT_INSERT), load(rows, first + NEXT_EXTEND)
        entering, deletion = load(near, 2 * step), load(near, 2 * step + 1)
        for column in range(len(codes)):
            diagonal, insertion = load(carried, 2 * column), load(carried, 2 * column + 1)
            closing = diagonal * close
            store(carried, 2 * column, entering)
            store(carried, 2 * column + 1, insertion * next_extend + closing)
            match = deletion * delete + (diagonal * stay + insertion * insert)
            entering = load(rows, first + codes[column]) * match + floor
            deletion = deletion * extend + closing
        store(far, 2 * step, entering)
        store(far, 2 * step + 1, deletion)
    _add_whole_paths(edges, carried, len(codes))


@helper
def _add_whole_paths(edges: tuple[Array, Array], carried: Array, columns: int) -> None:
    """Add the paths that a branch completes, which are in every other vector of `carried`."""
    near, far = edges
    total = load(near, len(near) - 1)
    for column in range(columns):
        total = total + load(carried, 2 * column)
    store(far, len(far) - 1, total)
