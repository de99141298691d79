"""Widens variants over the repeats that a read must span to show them."""

import numpy as np

from gpfdask.cleaner.primers.differences import CLIP, Differences
from gpfdask.haplotypes.tandem_repeats import with_repeats
from gpfdask.reads.genome import Genome
from gpfdask.reads.ragged import Array

LONGEST_REPEAT = 300  # that a read may span


def in_repeats(found: Differences, genome: Genome) -> tuple[Array, Array]:
    """The low and high places of some differences, seen from either side, with their repeats."""
    rows, low, high = np.flatnonzero(found.kind != CLIP), found.low.copy(), found.high.copy()
    is_mirrored = low[rows] < 0
    start, end = np.where(is_mirrored, [-high[rows], -low[rows]], [low[rows], high[rows]])
    contig = start >> 32
    origins = genome.starts[contig]
    shift, contigs = origins - (contig << 32), (origins, origins + genome.lengths[contig])
    widest = np.full(len(rows), LONGEST_REPEAT)
    start, end, _ = with_repeats(genome.bases, (start + shift, end + shift), contigs, widest)
    start, end = start - shift, end - shift
    low[rows], high[rows] = np.where(is_mirrored, [-end, -start], [start, end])
    return low, high
