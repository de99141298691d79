"""The reads of all targets, each laid on its target's window of the reference."""

from typing import NamedTuple

import numpy as np

from gpfdask.cleaner.realignment.cigars import Clips, Elements, is_plain
from gpfdask.cleaner.realignment.limits import MAX_MATE_DISTANCE
from gpfdask.cleaner.realignment.mismatches import Blocks, Letters, block_costs
from gpfdask.reads.cigar import reference_lengths
from gpfdask.reads.flags import DUPLICATE, PAIRED, SUPPLEMENTARY
from gpfdask.reads.genome import Genome, coordinate
from gpfdask.reads.ragged import Array, Ragged, gather
from gpfdask.reads.schema import NO_QUALITY, Reads
from gpfdask.reads.tags import has_tag

MIN_GAIN = 50  # GATK's LOD of 5, as a sum of qualities
_PADDING = 30
_OVERHANG_COST = 99  # of a base past the contig's end


class Windows(NamedTuple):
    """The reference under the reads of each target."""

    start: Array  # a coordinate
    bases: Ragged


class Pile(NamedTuple):
    """Reads without their clipped bases, in the order of their windows."""

    row: Array
    window: Array
    offset: Array  # in the window
    first: Array  # of its bases, among those of all reads
    length: Array
    has_vote: Array  # duplicates move with the others, but decide nothing
    gapless_cost: Array  # laid on the reference from its start, whatever its CIGAR
    aligned_cost: Array  # as the aligner laid it

    def take(self, rows: Array) -> "Pile":
        return Pile._make(column[rows] for column in self)

    def gapless(self, windows: Windows) -> Blocks:
        room = windows.bases.lengths[self.window] - self.offset
        starts = windows.bases.offsets[self.window] + self.offset
        return Blocks(self.first, starts, np.minimum(self.length, room))


def may_move(reads: Reads, rows: Array) -> Array:
    """Which of these reads can be scored, and moved without making a distant record wrong."""
    flag, cigars = reads.flag[rows], reads.cigar.take(rows)
    distance = np.abs(reads.mate_pos[rows].astype(np.int64) - reads.pos[rows])
    mate_is_near = (reads.mate_contig[rows] == reads.contig[rows]) & (distance <= MAX_MATE_DISTANCE)
    movable = (
        ((flag & PAIRED == 0) | mate_is_near)
        & (np.abs(reads.tlen[rows]) <= MAX_MATE_DISTANCE)
        & (flag & SUPPLEMENTARY == 0)
        & ~has_tag(reads.tags.take(rows), "SA")
        & is_plain(cigars, Clips.of(cigars), reads.seq.lengths[rows])
    )
    movable[movable] = reads.qual.values[reads.qual.offsets[rows[movable]]] != NO_QUALITY
    return movable


def pile_up(reads: Reads, genome: Genome, rows: Array, window: Array) -> tuple[Pile, Windows]:
    """Keep the reads that could gain, where together they could gain enough.

    `window` numbers the reads' targets from 0, in order.
    """
    clips = Clips.of(reads.cigar.take(rows))
    windows = _cut_windows(reads, genome, rows, window, clips)
    letters = Letters(reads.seq.values, reads.qual.values, windows.bases.values)
    unknown = np.zeros(len(rows), np.int64)
    pile = Pile(
        row=rows,
        window=window,
        offset=coordinate(reads.contig[rows], reads.pos[rows]) - windows.start[window],
        first=reads.seq.offsets[rows] + clips.soft_left,
        length=reads.seq.lengths[rows] - clips.soft_left - clips.soft_right,
        has_vote=reads.flag[rows] & DUPLICATE == 0,
        gapless_cost=unknown,
        aligned_cost=unknown,
    )
    blocks = pile.gapless(windows)
    costs = block_costs(letters, blocks) + _OVERHANG_COST * (pile.length - blocks.length)
    is_promising = np.bincount(window, costs * pile.has_vote) >= MIN_GAIN
    pile = pile._replace(gapless_cost=costs).take((costs > 0) & is_promising[window])
    return pile._replace(aligned_cost=_aligned_costs(reads, letters, pile, windows)), windows


def _cut_windows(reads: Reads, genome: Genome, rows: Array, window: Array, clips: Clips) -> Windows:
    pos, spans = reads.pos[rows].astype(np.int64), reference_lengths(reads.cigar.take(rows))
    ends = pos + np.maximum(spans + clips.soft_right, reads.seq.lengths[rows] - clips.soft_left)
    firsts = np.flatnonzero(np.diff(window, prepend=-1))
    contig = reads.contig[rows[firsts]]
    start = np.maximum(np.minimum.reduceat(pos - clips.soft_left, firsts) - _PADDING, 0)
    end = np.minimum(np.maximum.reduceat(ends, firsts) + _PADDING, genome.lengths[contig])
    bases = gather(genome.bases, genome.starts[contig] + start, end - start)
    return Windows(coordinate(contig, start), bases)


def _aligned_costs(reads: Reads, letters: Letters, pile: Pile, windows: Windows) -> Array:
    parts = Elements.of(reads.cigar.take(pile.row)).aligned()
    in_reads = reads.seq.offsets[pile.row][parts.row] + parts.in_read
    in_reference = pile.gapless(windows).in_reference[parts.row] + parts.in_reference
    costs = block_costs(letters, Blocks(in_reads, in_reference, parts.length))
    return np.bincount(parts.row, costs, len(pile.row)).astype(np.int64)
