"""The kernel that finds the most alleles of the truth and of the calls that spell equal haplotypes.

It walks along a cluster. A *path* has left out each allele so far, or put it on as many haplotypes
as its genotype says. All that matters for a path's future is, on each haplotype, the bases that
one side has spelled ahead of the other. So a path ends when the sides contradict each other, and of
two paths with the same leads only the better goes on. Outside repeats, a few are alive at a time.
"""

from typing import NamedTuple

import numpy as np

from gpfdask.jit import helper, kernel
from gpfdask.reads.ragged import Array, Ragged, hash_bytes, row

MOST_PATHS = 1000
MOST_HAPLOTYPES = 8
LONGEST_LEAD = 2000
GOES_ON, ENDS, GIVEN_UP = range(3)


class Clusters(NamedTuple):
    """Alleles, cluster after cluster, and in each by their `slot`."""

    bounds: Array  # the first allele of each cluster, and the one after the last
    haplotypes: Array  # by cluster
    side: Array  # 0 or 1
    start: Array
    end: Array
    slot: Array  # the first that it fills: 2p is the gap before base p, and 2p + 1 that base
    copies: Array
    weight: Array
    bases: Ragged


class Paths(NamedTuple):
    """Arrays by path, and the first three by haplotype too."""

    free: Array  # for each side, the first slot that no allele fills
    lead: Array  # for each side, how many bases it is ahead
    ahead: Array  # those bases
    weight: Array  # of the alleles that it has taken
    key: Array  # a hash of the first three, whatever the order of the haplotypes


@kernel
def match_haplotypes(genome: Array, clusters: Clusters) -> tuple[Array, Array]:
    """Which alleles are matched, and in which clusters some paths had to be given up."""
    bounds, most_alleles, longest = clusters.bounds, 0, 0
    for cluster in range(len(bounds) - 1):
        first, last = bounds[cluster], bounds[cluster + 1]
        most_alleles = max(most_alleles, last - first)
        longest = max(longest, clusters.end[first:last].max() - clusters.start[first])
    # By allele and path: twice the path that it came from, and 1 if it took the allele.
    origins = np.empty((most_alleles, MOST_PATHS), np.int16)
    texts = np.empty((2, LONGEST_LEAD + len(clusters.bases.values) + longest), np.uint8)
    old, new = _no_paths(), _no_paths()
    is_matched = np.zeros(len(clusters.start), np.bool_)
    is_bounded = np.zeros(len(bounds) - 1, np.bool_)

    for cluster in range(len(bounds) - 1):
        first, last = bounds[cluster], bounds[cluster + 1]
        old.free[0], old.lead[0], old.weight[0], count = 0, 0, 0, 1
        for allele in range(first, last):
            is_last = allele + 1 == last
            until = clusters.end[first:last].max() if is_last else clusters.start[allele + 1]
            step = allele, until, clusters.haplotypes[cluster]
            count, is_cut = _step(
                genome, clusters, step, old, count, new, origins[allele - first], texts
            )
            is_bounded[cluster] |= is_cut
            old, new = new, old
        path = _best_in_step(old, count, clusters.haplotypes[cluster])
        for allele in range(last - 1, first - 1, -1):
            origin = origins[allele - first, path]
            path, is_matched[allele] = origin // 2, origin % 2 == 1
    return is_matched, is_bounded


@helper
def _no_paths() -> Paths:
    room = MOST_PATHS + 1  # the last is for trying one more
    return Paths(
        np.empty((room, MOST_HAPLOTYPES, 2), np.int64),
        np.empty((room, MOST_HAPLOTYPES, 2), np.int64),
        np.empty((room, MOST_HAPLOTYPES, LONGEST_LEAD), np.uint8),
        np.empty(room, np.int64),
        np.empty(room, np.int64),
    )


@helper
def _step(
    genome: Array,
    clusters: Clusters,
    step: tuple[int, int, int],
    old: Paths,
    count: int,
    new: Paths,
    origins: Array,
    texts: Array,
) -> tuple[int, bool]:
    """Extend each path in each way. Return how many there are now, and if any were given up.

    The first path never has a lead, so one always reaches the end.
    """
    allele, until, haplotypes = step
    made, is_cut = 0, False
    for path in range(count):
        for carriers in range(1 << haplotypes):
            if carriers and _count_bits(carriers) != clusters.copies[allele]:
                continue
            fate, new.key[made] = GOES_ON, 0
            for haplotype in range(haplotypes):
                if fate == GOES_ON:
                    move = path, made, haplotype, carriers >> haplotype & 1
                    fate = _extend(genome, clusters, allele, until, old, new, move, texts)
            is_cut |= fate == GIVEN_UP
            if fate != GOES_ON:
                continue
            weight = old.weight[path] + clusters.weight[allele] * (carriers > 0)
            same = 0
            while new.key[same] != new.key[made]:
                same += 1
            if same == MOST_PATHS:
                is_cut = True
            elif same == made or weight > new.weight[same]:
                new.weight[same], origins[same] = weight, 2 * path + (carriers > 0)
                made += same == made
    return made, is_cut


@helper
def _extend(
    genome: Array,
    clusters: Clusters,
    allele: int,
    until: int,
    old: Paths,
    new: Paths,
    move: tuple[int, int, int, int],
    texts: Array,
) -> int:
    """Spell one haplotype on both sides, with or without the allele, and keep what is ahead."""
    source, target, haplotype, is_carrier = move
    for side in range(2):
        free, length = old.free[source, haplotype, side], old.lead[source, haplotype, side]
        for index in range(length):
            texts[side, index] = old.ahead[source, haplotype, index]
        if is_carrier and side == clusters.side[allele]:
            if clusters.slot[allele] < free:
                return ENDS
            free = max(2 * clusters.end[allele], clusters.slot[allele] + 1)
            for base in row(clusters.bases, allele):
                texts[side, length], length = base, length + 1
        for at in range(max(free // 2, clusters.start[allele]), until):
            texts[side, length], length = genome[at], length + 1
        new.free[target, haplotype, side] = max(free, 2 * until)
        new.lead[target, haplotype, side] = length
    return _keep_lead(new, target, haplotype, texts)


@helper
def _keep_lead(paths: Paths, path: int, haplotype: int, texts: Array) -> int:
    """Drop the bases that both sides have spelled, if they agree, and add the rest to the key."""
    lead, free = paths.lead[path, haplotype], paths.free[path, haplotype]
    shared, leader = min(lead[0], lead[1]), int(lead[1] > lead[0])
    for index in range(shared):
        if texts[0, index] != texts[1, index]:
            return ENDS
    lead[0], lead[1] = lead[0] - shared, lead[1] - shared
    if lead[leader] > LONGEST_LEAD:
        return GIVEN_UP
    ahead = paths.ahead[path, haplotype][: lead[leader]]
    for index in range(len(ahead)):
        ahead[index] = texts[leader, shared + index]
    paths.key[path] += _mixed(_mixed(hash_bytes(ahead) + leader + 2 * free[0]) + free[1])
    return GOES_ON


@helper
def _best_in_step(paths: Paths, count: int, haplotypes: int) -> int:
    """The heaviest path on which neither side is ahead."""
    best = 0
    for path in range(count):
        if paths.weight[path] > paths.weight[best] and paths.lead[path, :haplotypes].max() == 0:
            best = path
    return best


@helper
def _count_bits(number: int) -> int:
    count = 0
    while number:
        number, count = number & (number - 1), count + 1
    return count


@helper
def _mixed(number: int) -> int:
    """Spread a number over 64 bits, in which it wraps around."""
    number = (number ^ (number >> 31)) * 0x2545F4914F6CDD1D
    return (number ^ (number >> 29)) * 0x5851F42D4C957F2D
