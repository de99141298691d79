"""The sizes of fragments that count as proper pairs, by BWA-MEM's rule."""

from typing import NamedTuple

import numpy as np

from gpfdask.aligner.hits import Hits, sure_hits
from gpfdask.reads import cigar
from gpfdask.reads.ragged import Array

FEWEST_PAIRS = 20
SURE_MAPQ = 20
LONGEST_INSERT = 10_000


class InsertSize(NamedTuple):
    mean: int = 400
    sd: int = 150
    low: int = 1
    high: int = 1000
    pairs: int = 0  # that it was estimated from


def proper_pairs(hits: Hits, reads: int, insert: InsertSize) -> Array:
    """A mask of the pairs that lie on one contig, facing each other at a usual distance.

    minibwa's own flag is set too where each mate would pair with a secondary hit of the other.
    """
    sizes = fragment_sizes(hits, reads)
    return (insert.low <= sizes) & (sizes <= insert.high)


def fragment_sizes(hits: Hits, reads: int) -> Array:
    """For each pair whose primary hits face each other on one contig. Else 0."""
    hit_of = np.full(reads, -1)
    hit_of[hits.read[hits.is_primary]] = np.flatnonzero(hits.is_primary)
    pairs = np.flatnonzero((hit_of[::2] >= 0) & (hit_of[1::2] >= 0))
    one, other = hit_of[2 * pairs], hit_of[2 * pairs + 1]
    forward, reverse = np.where(hits.is_reverse[one], [other, one], [one, other])
    facing = hits.is_reverse[one] != hits.is_reverse[other]
    facing &= hits.contig[one] == hits.contig[other]
    ends = hits.pos + cigar.reference_lengths(hits.cigar)
    sizes = np.zeros(reads // 2, np.int64)
    sizes[pairs] = np.maximum(ends[reverse] - hits.pos[forward], 0) * facing
    return sizes


def estimate(hits: Hits, reads: int) -> InsertSize:
    """From the hits of mates that were aligned each alone. Too few give a broad default."""
    sizes = fragment_sizes(sure_hits(hits, SURE_MAPQ), reads)
    sizes = np.sort(sizes[(sizes > 0) & (sizes <= LONGEST_INSERT)])
    if len(sizes) < FEWEST_PAIRS:
        return InsertSize()
    lower, upper = np.percentile(sizes, [25, 75])
    spread = upper - lower
    usual = sizes[(sizes >= lower - 2 * spread) & (sizes <= upper + 2 * spread)]
    mean, sd = usual.mean(), max(usual.std(), 1)
    low, high = min(lower - 3 * spread, mean - 4 * sd), max(upper + 3 * spread, mean + 4 * sd)
    return InsertSize(round(mean), round(sd), max(round(low), 1), round(high), len(sizes))
