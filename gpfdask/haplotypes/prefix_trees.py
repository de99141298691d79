"""Finds what the haplotypes of a locus have in common, so that the pair-HMM does that part once.

Each haplotype is cut in two. The heads go into one prefix tree and the tails, backwards, into
another. A haplotype that is one change away from others adds only that change to them.
"""

from typing import NamedTuple

import numpy as np

from gpfdask.jit import helper
from gpfdask.reads.genome import OTHER_BASE
from gpfdask.reads.ragged import Array, Ragged, row

ROOT = 0


class PrefixTree(NamedTuple):
    """Some sequences, as branches that each go on from an earlier one. The first is empty."""

    branches: Ragged  # codes
    parent: Array  # by branch
    last: Array  # by sequence: the branch with which it ends
    shared: Array  # by sequence: how many of its first bases another one has too


@helper
def heads_and_tails(haplotypes: Ragged) -> tuple[PrefixTree, PrefixTree]:
    """Cut each haplotype midway between the longest head and the longest tail that it shares."""
    lengths = np.empty(len(haplotypes.offsets) - 1, np.int64)
    for number in range(len(lengths)):
        lengths[number] = len(row(haplotypes, number))
    heads = _tree_of(haplotypes, lengths, 1).shared
    tails = _tree_of(haplotypes, lengths, -1).shared
    for number in range(len(lengths)):
        heads[number] = (heads[number] + lengths[number] - tails[number]) // 2
        tails[number] = lengths[number] - heads[number]
    return _tree_of(haplotypes, heads, 1), _tree_of(haplotypes, tails, -1)


@helper
def _tree_of(sequences: Ragged, lengths: Array, step: int) -> PrefixTree:
    """The tree of so many bases from the start of each sequence or, with a step of -1, the end.

    It is built with a node for each base. Those that one sequence adds are numbered in a row.
    """
    most = sequences.offsets[-1] - sequences.offsets[0] + 1
    child, codes = np.empty((most, OTHER_BASE + 1), np.int32), np.empty(most, np.uint8)
    before, maker = np.empty(most, np.int64), np.empty(most, np.int64)
    ends_branch = np.zeros(most, np.bool_)
    last, shared = np.empty(len(lengths), np.int64), np.empty(len(lengths), np.int64)
    child[ROOT].fill(ROOT)
    nodes, maker[ROOT] = 1, 0
    for number in range(len(lengths)):
        sequence, node, depth = row(sequences, number)[::step], ROOT, 0
        while depth < lengths[number] and child[node, sequence[depth]] != ROOT:
            node, depth = child[node, sequence[depth]], depth + 1
        ends_branch[node], shared[number] = True, depth
        shared[maker[node]] = max(shared[maker[node]], depth)
        for code in sequence[depth : lengths[number]]:
            child[node, code], before[nodes], maker[nodes], codes[nodes] = nodes, node, number, code
            child[nodes].fill(ROOT)
            node, nodes = nodes, nodes + 1
        ends_branch[node], last[number] = True, node
    offsets, parent = _branches(before[:nodes], ends_branch, last)
    return PrefixTree(Ragged(codes, offsets), parent, last, shared)


@helper
def _branches(before: Array, ends_branch: Array, last: Array) -> tuple[Array, Array]:
    """Join nodes into branches, and give their offsets and parents. `last` is renumbered too."""
    offsets, parent = np.empty(2 * len(last) + 2, np.int64), np.zeros(2 * len(last) + 1, np.int64)
    branch_of = np.zeros(len(before), np.int64)
    count = offsets[0] = offsets[1] = 1
    for node in range(1, len(before)):
        if ends_branch[node]:
            parent[count], offsets[count + 1] = branch_of[before[offsets[count]]], node + 1
            branch_of[node], count = count, count + 1
    for number in range(len(last)):
        last[number] = branch_of[last[number]]
    return offsets[: count + 1], parent[:count]
