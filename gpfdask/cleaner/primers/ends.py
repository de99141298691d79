"""Where the molecules end that some reads come from, since a primer can lie only there.

Each end is seen from its own side, as a *place*: a coordinate that grows towards the molecule's
inside. On the left that is `coordinate(contig, pos)`, and on the right its negative, so one piece
of code serves both.
"""

from typing import NamedTuple

import numpy as np

from gpfdask.reads import cigar, flags
from gpfdask.reads.genome import coordinate
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads

SLACK = 5  # bases by which a molecule's end may miss that of its primer


class Ends(NamedTuple):
    """One side of some alignments."""

    read: Array  # where the alignment ends
    molecule: Array  # where its molecule does, as far as the read and its mate show
    is_start: Array  # the read's 5' end is here
    is_open: Array  # no mate tells how far the molecule goes on beyond the read
    soft_clip: Array  # its length
    is_trimmed: Array  # it has a hard clip here


def aligned_rows(reads: Reads) -> Array:
    """The rows of the primary alignments that have bases."""
    is_aligned = reads.flag & (flags.UNMAPPED | flags.NOT_PRIMARY | flags.QC_FAIL) == 0
    return np.flatnonzero(is_aligned & (reads.cigar.lengths > 0) & (reads.seq.lengths > 0))


def ends_of(reads: Reads, rows: Array) -> tuple[Ends, Ends]:
    """The left and the right ends of some aligned reads."""
    flag, contig, tlen = reads.flag[rows], reads.contig[rows], reads.tlen[rows]
    start = coordinate(contig, reads.pos[rows])
    end = start + cigar.reference_lengths(reads.cigar)[rows]
    is_reverse = flag & flags.REVERSE != 0
    has_mate = flag & (flags.PAIRED | flags.MATE_UNMAPPED) == flags.PAIRED
    has_mate &= (reads.mate_contig[rows] == contig) & np.where(is_reverse, tlen < 0, tlen > 0)
    has_mate &= is_reverse != (flag & flags.MATE_REVERSE != 0)
    first = np.where(has_mate & is_reverse, coordinate(contig, reads.mate_pos[rows]), start)
    last = np.where(has_mate & ~is_reverse, start + tlen, end)
    elements, offsets = reads.cigar.values, reads.cigar.offsets
    left, right = (_clips(elements, *x) for x in ((offsets[rows], 1), (offsets[rows + 1] - 1, -1)))
    return (
        Ends(start, first, ~is_reverse, is_reverse & ~has_mate, *left),
        Ends(-end, -last, is_reverse, ~is_reverse & ~has_mate, *right),
    )


def _clips(elements: Array, outermost: Array, step: int) -> tuple[Array, Array]:
    is_hard = elements[outermost] & 15 == cigar.HARD_CLIP
    next_in = elements.take(outermost + step * is_hard, mode="clip").astype(np.int64)
    return (next_in >> 4) * (next_in & 15 == cigar.SOFT_CLIP), is_hard


def covering(starts: Array, ends: Array, places: Array) -> Array:
    """How many of some half-open spans hold each place."""
    return np.sort(starts).searchsorted(places, "right") - np.sort(ends).searchsorted(
        places, "right"
    )
