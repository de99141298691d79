"""The sizes of fragments that count as proper pairs, by BWA-MEM's rule."""

from typing import NamedTuple

import numpy as np

from gpfdask.aligner.hits import Hits
from gpfdask.reads import cigar

FEWEST_PAIRS = 20
SURE_MAPQ = 20
LONGEST_INSERT = 10_000


class InsertSize(NamedTuple):
    mean: int = 400
    sd: int = 150
    low: int = 1
    high: int = 1000
    pairs: int = 0  # that it was estimated from


def estimate(hits: Hits, reads: int) -> InsertSize:
    """From the hits of mates that were aligned each alone. Too few give a broad default."""
    sure = np.flatnonzero(hits.is_primary & (hits.mapq >= SURE_MAPQ))
    hit_of = np.full(reads, -1)
    hit_of[hits.read[sure]] = sure
    pairs = hit_of.reshape(-1, 2)
    one, other = pairs[(pairs >= 0).all(axis=1)].T
    forward, reverse = np.where(hits.is_reverse[one], [other, one], [one, other])
    sizes = (hits.pos + cigar.reference_lengths(hits.cigar))[reverse] - hits.pos[forward]
    facing = hits.is_reverse[one] != hits.is_reverse[other]
    facing &= hits.contig[one] == hits.contig[other]
    sizes = np.sort(sizes[facing & (sizes > 0) & (sizes <= LONGEST_INSERT)])
    if len(sizes) < FEWEST_PAIRS:
        return InsertSize()
    lower, upper = np.percentile(sizes, [25, 75])
    spread = upper - lower
    usual = sizes[(sizes >= lower - 2 * spread) & (sizes <= upper + 2 * spread)]
    mean, sd = usual.mean(), max(usual.std(), 1)
    low, high = min(lower - 3 * spread, mean - 4 * sd), max(upper + 3 * spread, mean + 4 * sd)
    return InsertSize(round(mean), round(sd), max(round(low), 1), round(high), len(sizes))
