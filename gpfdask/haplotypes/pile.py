"""The reads that the caller uses, by sample and position.

A *place* is an offset in `Genome.bases`: one number for a contig and a position.
"""

from typing import NamedTuple

import numpy as np

from gpfdask.jit import helper, kernel
from gpfdask.reads import cigar, flags
from gpfdask.reads.adapter import fragment_bounds
from gpfdask.reads.genome import Genome
from gpfdask.reads.ragged import Array, Ragged, hash_rows, row
from gpfdask.reads.schema import NO_QUALITY, Reads, order_by
from gpfdask.reads.stacks import is_counted

LEAST_MAPQ = 10  # below this, reads are used only where they are the majority; with 0, never
MOST_TRUST = 45  # no read is surer than this, on the Phred scale
STRAY_TRUST = 10  # of a read whose mate is on another contig
LEAST_END_QUALITY = 10
LONGEST_SPAN = 1500
MISMATCH_COST = 4  # where a match scores 1, as in BWA-MEM
ALIGNABLE = 5  # a score that no aligner leaves in a clip
# A supplementary record's bases are already there, as the soft clip of its primary.
UNUSED = flags.UNMAPPED | flags.NOT_PRIMARY | flags.QC_FAIL

READ = np.dtype(
    [
        ("start", "i8"),  # the places of its alignment
        ("end", "i8"),
        ("first", "i8"),  # the places of its usable bases, as if its soft clips were aligned
        ("last", "i8"),
        ("template", "i8"),  # the hash of its name
        ("row", "i8"),
        ("contig", "i4"),
        ("low", "i2"),  # its usable bases: no adapter, clipped primer or poor end
        ("high", "i2"),
        ("mapq", "u1"),
        ("trust", "u1"),
        ("is_reverse", "?"),
    ],
    align=True,
)


class Pile(NamedTuple):
    reads: Array  # of READ
    bounds: Array  # where each sample's reads begin, and the last one's end
    cigar: Ragged  # by `row`
    seq: Ragged
    qual: Ragged
    overhang: int  # the farthest that any read extends from its start

    def of_sample(self, sample: int) -> Array:
        return self.reads[self.bounds[sample] : self.bounds[sample + 1]]


def pile_up(reads: Reads, sample_of: Array, duplicate_shares: Array, genome: Genome) -> Pile:
    """Order by content alone, so that calls never depend on the order of the input.

    `sample_of` is by read, and `duplicate_shares`, of the duplicates that count, by sample.
    """
    spans = cigar.reference_lengths(reads.cigar)
    is_used = (reads.flag & UNUSED == 0) & (reads.mapq > 0) & (reads.seq.lengths > 0)
    is_used &= is_counted(reads, duplicate_shares[sample_of])
    rows = np.flatnonzero(is_used & (spans > 0) & (spans <= LONGEST_SPAN))
    rows = rows[reads.qual.values[reads.qual.offsets[rows]] != NO_QUALITY]
    starts, templates = genome.starts[reads.contig[rows]] + reads.pos[rows], hash_rows(reads.name)
    major = sample_of[rows] << 44 | starts
    order = order_by(major, templates[rows], reads.flag[rows])
    order = order[~_is_outnumbered(major[order], spans[rows[order]], reads.mapq[rows[order]])]
    rows, starts = rows[order], starts[order]

    flag, contig, mapq = reads.flag[rows], reads.contig[rows], reads.mapq[rows]
    has_mate = flag & (flags.PAIRED | flags.MATE_UNMAPPED) == flags.PAIRED
    is_stray = has_mate & (reads.mate_contig[rows] != contig)
    used = np.zeros(len(rows), READ)
    used["start"], used["end"] = starts, starts + spans[rows]
    used["template"], used["row"], used["contig"] = templates[rows], rows, contig
    used["mapq"], used["is_reverse"] = mapq, flag & flags.REVERSE != 0
    used["trust"] = np.minimum(mapq, np.where(is_stray, STRAY_TRUST, MOST_TRUST))
    mate_distance = reads.mate_pos[rows] - reads.pos[rows]
    _drop_masked_clips(used, reads.cigar, reads.seq, genome)
    overhang = _trim(used, reads.cigar, reads.qual, flag, mate_distance, reads.tlen[rows])
    bounds = np.searchsorted(sample_of[rows], np.arange(len(duplicate_shares) + 1))
    return Pile(used, bounds, reads.cigar, reads.seq, reads.qual, overhang)


def _is_outnumbered(starts: Array, spans: Array, mapq: Array) -> Array:
    """Which of some sorted reads are poorly mapped, with as many others over their middle."""
    is_poor = mapq < LEAST_MAPQ
    middles = (starts + spans // 2)[is_poor]
    poor, others = (
        starts[kind].searchsorted(middles, "right")
        - np.sort((starts + spans)[kind], kind="stable").searchsorted(middles, "right")
        for kind in (is_poor, ~is_poor)
    )
    is_poor[is_poor] = poor <= others
    return is_poor


def depth_at(reads: Array, starts: Array, ends: Array) -> Array:
    """How many of one sample's alignments span each stretch, which is shorter than a read."""
    begun = np.searchsorted(reads["start"], starts, "right")
    return np.maximum(begun - np.searchsorted(np.sort(reads["end"]), ends, "left"), 0)


@helper
def offset_at(elements: Array, start: int, place: int) -> int:
    """The offset in a read of the first base at or after a place. It may lie outside the read."""
    offset, at = 0, start - cigar.soft_clips(elements)[0]
    for element in elements:
        operation, length = cigar.split(element)
        steps = length * (cigar.uses_reference(operation) or operation == cigar.SOFT_CLIP)
        if place < at + steps or place <= at:
            return offset + (place - at) * (cigar.uses_read(operation) or place < at)
        offset, at = offset + length * cigar.uses_read(operation), at + steps
    return offset + place - at


class Stretch(NamedTuple):
    contig: int
    start: int  # places
    end: int


@helper
def overlapping(pile: Pile, sample: int, stretch: Stretch, most: int) -> tuple[Array, bool]:
    """One sample's reads with usable bases in a stretch, and whether they had to be thinned.

    Over `most`, those whose names hash lowest stay: an unbiased choice that keeps mates together.
    """
    first = _first_from(pile, sample, stretch.start - pile.overhang)
    found = np.empty(_first_from(pile, sample, stretch.end + pile.overhang) - first, np.int64)
    count = 0
    for index in range(first, first + len(found)):
        read = pile.reads[index]
        if read.first < stretch.end and read.last > stretch.start and read.low < read.high:
            found[count] = index
            count += read.contig == stretch.contig
    if count <= most:
        return found[:count], False
    limit, kept = 2.0**63 * most / count, 0
    for index in found[:count]:
        found[kept] = index
        kept += pile.reads[index].template < limit
    return found[: min(kept, 2 * most)], True


@helper
def _first_from(pile: Pile, sample: int, place: int) -> int:
    low, high = pile.bounds[sample], pile.bounds[sample + 1]
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if pile.reads[middle].start < place else (low, middle)
    return low


@kernel
def _drop_masked_clips(reads: Array, cigars: Ragged, seqs: Ragged, genome: Genome) -> None:
    """Set the usable bases to all, less the soft clips that go on as the reference does.

    An aligner clips what does not fit, which may be evidence of an indel. A clip that fits was
    made by another tool, to mask a primer or the overlap of mates.
    """
    for read in reads:
        seq, origin = row(seqs, read.row), genome.starts[read.contig]
        left, right = cigar.soft_clips(row(cigars, read.row))
        read.low, read.high = 0, len(seq)
        if left and _is_alignable(seq[:left][::-1], genome.bases[origin : read.start][::-1]):
            read.low = left
        beyond = genome.bases[read.end : origin + genome.lengths[read.contig]]
        if right and _is_alignable(seq[len(seq) - right :], beyond):
            read.high = len(seq) - right


@helper
def _is_alignable(clip: Array, reference: Array) -> bool:
    """Whether an alignment would go on into a clip. Both start at the alignment's edge."""
    score = 0
    for at in range(min(len(clip), len(reference))):
        score += 1 if clip[at] == reference[at] else -MISMATCH_COST
        if score >= min(ALIGNABLE, len(clip)):
            return True
    return False


@kernel
def _trim(
    reads: Array, cigars: Ragged, quals: Ragged, flag: Array, mate_distance: Array, tlen: Array
) -> int:
    overhang = 0
    for index in range(len(reads)):
        read = reads[index]
        elements, qual = row(cigars, read.row), row(quals, read.row)
        mate = read.start + mate_distance[index]
        first, last = fragment_bounds(flag[index], read.start, read.end, mate, tlen[index])
        low = max(offset_at(elements, read.start, first), read.low)
        high = min(offset_at(elements, read.start, last), read.high)
        while low < high and qual[low] < LEAST_END_QUALITY:
            low += 1
        while low < high and qual[high - 1] < LEAST_END_QUALITY:
            high -= 1
        left, right = cigar.soft_clips(elements)
        read.low, read.high = min(low, len(qual)), max(high, 0)
        read.first = read.start - left + read.low
        read.last = read.end + right - (len(qual) - read.high)
        overhang = max(overhang, left, read.end + right - read.start)
    return overhang
