"""Local assembly: reads are threaded through a de Bruijn graph of the reference, and each path
that leaves the reference and comes back is a *bubble*, another spelling of that stretch.

Repeats make no cycles. A k-mer that the reference has twice, or that is itself a tandem repeat, is
never looked up, and a read never returns to a node that it has passed, so it spells out each copy
in nodes of their own. Where a copy is too long for reads to reach its end, it is taken to go on as
the reference does.
"""

from typing import NamedTuple

import numpy as np

from gpfdask.haplotypes.events import LONGEST_INDEL
from gpfdask.haplotypes.pile import GenomeRange, Pile, overlapping
from gpfdask.haplotypes.signals import clipped_ends
from gpfdask.haplotypes.thresholds import Thresholds
from gpfdask.haplotypes.unmapped_mates import Sequences
from gpfdask.jit import helper, kernel
from gpfdask.reads.genome import BASE_CODES, BASE_LETTERS, OTHER_BASE
from gpfdask.reads.ragged import Array, copy, row

K = 21
LONGEST_PATH = LONGEST_INDEL + 3 * K
MOST_PATHS = 4  # from one branch
MOST_STEPS = 3000
MOST_BUBBLES = 48

NONE, REPEATED = -1, -2
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
KMER_MASK = (1 << 2 * K) - 1


class Graph(NamedTuple):
    """A de Bruijn graph. Node i, below `reference_nodes`, is the reference's k-mer at i."""

    successor: Array  # by node and base
    weight: Array  # likewise: the reads that went that way
    visitor: Array  # the last read to pass each node
    original: Array  # the reference's node that each repeats, or NONE
    kmers: Array  # an open hash table
    nodes: Array
    size: Array  # the number of nodes, in a cell that can change
    reference_nodes: int
    thresholds: Thresholds


class Bubbles(NamedTuple):
    """The other spellings that were found of parts of a window.

    Bubble i spells `window[spans[i, 0]:spans[i, 1]]` as `letters[i, :spans[i, 2]]`.
    """

    spans: Array  # and last, the fewest reads on any of its edges
    letters: Array


@kernel
def reads_for(pile: Pile, sample: int, region: GenomeRange, reach: int) -> Array:
    """The reads in a region, and the clipped ones within `reach` of it.

    Half of the reads across a long indel's junction are aligned at its other end.
    """
    most = pile.thresholds.most_assembled
    inside, is_thinned = overlapping(pile, sample, region, most)
    if is_thinned or not reach:
        return inside
    around = GenomeRange(region.contig, region.start - reach, region.end + reach)
    others, _ = overlapping(pile, sample, around, 10 * most)
    found, count = np.empty(len(inside) + len(others), np.int64), len(inside)
    copy(found, inside)
    for index in others:
        read = pile.reads[index]
        before, after = clipped_ends(read)
        found[count] = index
        count += (before or after) and (read.first >= region.end or read.last <= region.start)
    return found[:count]


@kernel
def assemble(pile: Pile, reads: Array, mates: Sequences, window: Array) -> Bubbles:
    """Find the bubbles of some reads of the pile, and of unmapped ones, in a reference window."""
    capacity = len(window) + len(mates.seq.values)
    for index in reads:
        capacity += pile.reads[index].high - pile.reads[index].low
    graph = _reference_graph(window, capacity, pile.thresholds)
    for index in reads:
        read = pile.reads[index]
        seq, qual = row(pile.seq, read.row), row(pile.qual, read.row)
        _thread(graph, index, seq[read.low : read.high], qual[read.low : read.high])
    for index in range(len(mates.seq.offsets) - 1):
        _thread(graph, len(pile.reads) + index, row(mates.seq, index), row(mates.qual, index))

    spans = np.empty((MOST_BUBBLES, 4), np.int64)
    bubbles = Bubbles(spans, np.empty((MOST_BUBBLES, len(window) + LONGEST_PATH), np.uint8))
    count = 0
    for node in range(graph.reference_nodes - 1):
        for base in range(4):
            if graph.successor[node, base] != node + 1 and _is_solid(graph, node, base):
                count = _follow(graph, window, (node, base), bubbles, count)
    return Bubbles(spans[:count], bubbles.letters[:count])


@helper
def _reference_graph(window: Array, capacity: int, thresholds: Thresholds) -> Graph:
    slots = 64
    while slots < 1.5 * capacity:
        slots *= 2
    graph = Graph(
        np.empty((capacity, 4), np.int32),
        np.empty((capacity, 4), np.int32),
        np.empty(capacity, np.int64),
        np.empty(capacity, np.int64),
        np.empty(slots, np.int64),
        np.full(slots, NONE, np.int32),
        np.zeros(1, np.int64),
        max(len(window) - K + 1, 0),
        thresholds,
    )
    kmer = known = 0
    for at in range(len(window)):
        base = BASE_CODES[window[at]]
        kmer, known = (kmer << 2 | base & 3) & KMER_MASK, (known + 1) * (base != OTHER_BASE)
        if at >= K - 1:
            node = _new_node(graph)
            if node and base != OTHER_BASE:
                graph.successor[node - 1, base] = node
            if known >= K:
                slot = _slot(graph, kmer)
                graph.nodes[slot] = node if graph.nodes[slot] == NONE else REPEATED
    return graph


@helper
def _new_node(graph: Graph) -> int:
    node = graph.size[0]
    graph.size[0] += 1
    graph.visitor[node] = graph.original[node] = NONE
    for base in range(4):
        graph.successor[node, base], graph.weight[node, base] = NONE, 0
    return node


@helper
def _slot(graph: Graph, kmer: int) -> int:
    """Where a k-mer is, or else the free slot in which it may be entered."""
    slot = np.int64(np.uint64(kmer) * MULTIPLIER >> np.uint64(40)) & len(graph.nodes) - 1
    while graph.nodes[slot] != NONE and graph.kmers[slot] != kmer:
        slot = (slot + 1) & len(graph.nodes) - 1
    graph.kmers[slot] = kmer
    return slot  # type: ignore[return-value]


@helper
def _thread(graph: Graph, read: int, seq: Array, qual: Array) -> None:
    kmer = known = 0
    node = last_on_reference = NONE
    least_quality = graph.thresholds.least_quality
    for at in range(len(seq)):
        base = BASE_CODES[seq[at]]
        kmer = (kmer << 2 | base & 3) & KMER_MASK
        known = (known + 1) * (base != OTHER_BASE and qual[at] >= least_quality)
        if known < K:
            node = NONE
            continue
        following = NONE if node == NONE else graph.successor[node, base]
        if following == NONE:
            following = _node_for(graph, kmer, (read, node, last_on_reference))
        if node != NONE:
            graph.successor[node, base] = following
            graph.weight[node, base] += 1
        node = following
        if node != NONE:
            graph.visitor[node] = read
            last_on_reference = node if node < graph.reference_nodes else last_on_reference


@helper
def _node_for(graph: Graph, kmer: int, walker: tuple[int, int, int]) -> int:
    """The next node of a read that has no edge to follow. NONE if it starts inside a repeat."""
    read, previous, last_on_reference = walker
    slot = _slot(graph, kmer)
    node = REPEATED if _is_periodic(kmer) else graph.nodes[slot]
    if node == NONE:
        graph.nodes[slot] = _new_node(graph)
        return graph.nodes[slot]
    if node > last_on_reference and graph.visitor[node] != read:
        return node
    if previous == NONE:
        return NONE
    repeat = _new_node(graph)
    graph.original[repeat] = node if 0 <= node < graph.reference_nodes else NONE
    return repeat


@helper
def _is_periodic(kmer: int) -> bool:
    is_periodic = False
    for period in range(1, K // 2 + 1):
        is_periodic |= kmer >> 2 * period == kmer & KMER_MASK >> 2 * period
    return is_periodic


@helper
def _is_solid(graph: Graph, node: int, base: int) -> bool:
    through = 0
    for other in range(4):
        through += graph.weight[node, other]
    least = max(graph.thresholds.least_reads, graph.thresholds.least_branch_share * through)
    return graph.weight[node, base] >= least


@helper
def _ranked_base(graph: Graph, node: int, rank: int) -> int:
    """The base of a node's edge with a given rank by weight, or NONE.

    The heaviest edge is always followed, and the others only if they are solid.
    """
    weights = graph.weight[node]
    for base in range(4):
        heavier = 0
        for other in range(4):
            heavier += (weights[other], base) > (weights[base], other)
        if heavier == rank and weights[base] and (rank == 0 or _is_solid(graph, node, base)):
            return base
    return NONE


@helper
def _follow(
    graph: Graph, window: Array, branch: tuple[int, int], bubbles: Bubbles, count: int
) -> int:
    """Search depth first from one branch off the reference. Return the new count of bubbles."""
    source, base = branch
    nodes, tried = np.empty(LONGEST_PATH, np.int64), np.zeros(LONGEST_PATH, np.int64)
    path = np.empty(LONGEST_PATH, np.uint8)
    nodes[0], path[0] = graph.successor[source, base], BASE_LETTERS[base]
    support = np.full(LONGEST_PATH, graph.weight[source, base], np.int64)  # of the path so far
    depth, most = 0, min(count + MOST_PATHS, MOST_BUBBLES)
    # The junction of a tandem duplication makes a bubble only if no path comes back.
    known, has_junction = count, False
    for _ in range(MOST_STEPS):
        if depth < 0 or count == most:
            break
        node = nodes[depth]
        if node < graph.reference_nodes:
            _write_bubble(bubbles, count, window, (source, node, support[depth]), path[: depth + 1])
            count, depth = count + 1, depth - 1
            continue
        if count == known and not has_junction and graph.original[node] != NONE:
            ends, has_junction = (source, graph.original[node], support[depth]), True
            _write_bubble(bubbles, count, window, ends, path[: depth + 1])
        base = _ranked_base(graph, node, tried[depth])
        tried[depth] += 1
        if base == NONE or depth + 1 == LONGEST_PATH:
            depth -= 1
        else:
            depth += 1
            nodes[depth], path[depth] = graph.successor[node, base], BASE_LETTERS[base]
            tried[depth], support[depth] = 0, min(support[depth - 1], graph.weight[node, base])
    return max(count, known + has_junction)


@helper
def _write_bubble(
    bubbles: Bubbles, number: int, window: Array, ends: tuple[int, int, int], path: Array
) -> None:
    """Write a path between two nodes of the reference. One that goes upstream is a duplication."""
    source, sink, support = ends
    lead = window[min(source, sink) : source + K]
    copy(bubbles.letters[number], lead)
    copy(bubbles.letters[number][len(lead) :], path)
    span = bubbles.spans[number]
    span[0], span[1] = min(source, sink), sink + K
    span[2], span[3] = len(lead) + len(path), support
