"""The reads that the caller uses, by sample and position.

A *place* is an offset in `Genome.bases`: one number for a contig and a position.
"""

from typing import Any, NamedTuple

import numpy as np

from gpfdask.haplotypes.thresholds import GERMLINE, Thresholds
from gpfdask.jit import helper, kernel
from gpfdask.reads import cigar, flags
from gpfdask.reads.adapter import fragment_bounds
from gpfdask.reads.genome import Genome
from gpfdask.reads.ragged import Array, Ragged, hash_rows, row
from gpfdask.reads.schema import MAX_READ_LENGTH, NO_QUALITY, Reads, order_by
from gpfdask.reads.stacks import is_counted

MATE_WORD, MATE_MISMATCHES = 16, 2  # a mate's first bases, by which a fragment's end is found
FEW_READS = 8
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
    """The usable reads of some samples, and the thresholds by which all later steps read them."""

    reads: Array  # of READ
    bounds: Array  # where each sample's reads begin, and the last one's end
    cigar: Ragged  # by `row`
    seq: Ragged
    qual: Ragged
    overhang: int  # the farthest that any read extends from its start
    thresholds: Thresholds

    def of_sample(self, sample: int) -> Array:
        return self.reads[self.bounds[sample] : self.bounds[sample + 1]]


def pile_up(
    reads: Reads,
    sample_of: Array,
    duplicate_shares: Array,
    genome: Genome,
    thresholds: Thresholds = GERMLINE,
) -> Pile:
    """Choose the usable reads and bases, and sort the reads by sample and place.

    Ties go by content alone, so that calls never depend on the order of the input.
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
    is_poor = reads.mapq[rows[order]] < thresholds.least_mapq
    order = order[~_is_outnumbered(major[order], spans[rows[order]], is_poor)]
    rows, starts = rows[order], starts[order]

    flag, contig, mapq = reads.flag[rows], reads.contig[rows], reads.mapq[rows]
    has_mate = flag & (flags.PAIRED | flags.MATE_UNMAPPED) == flags.PAIRED
    is_stray = has_mate & (reads.mate_contig[rows] != contig)
    used = np.zeros(len(rows), READ)
    used["start"], used["end"] = starts, starts + spans[rows]
    used["template"], used["row"], used["contig"] = templates[rows], rows, contig
    used["mapq"], used["is_reverse"] = mapq, flag & flags.REVERSE != 0
    most_trust = np.where(is_stray, thresholds.stray_trust, thresholds.most_trust)
    used["trust"] = np.minimum(mapq, most_trust)
    mate_distance = reads.mate_pos[rows] - reads.pos[rows]
    _drop_masked_clips(used, reads.cigar, reads.seq, genome)
    bounds = np.searchsorted(sample_of[rows], np.arange(len(duplicate_shares) + 1))
    pile = Pile(used, bounds, reads.cigar, reads.seq, reads.qual, 0, thresholds)
    tlen = np.where(_drop_clipped_adapters(pile, mate_distance), 0, reads.tlen[rows])
    return pile._replace(overhang=_trim(pile, flag, mate_distance, tlen))


def _is_outnumbered(starts: Array, spans: Array, is_poor: Array) -> Array:
    """Which of some sorted reads are poorly mapped, with as many others over their middle."""
    middles = (starts + spans // 2)[is_poor]
    poor, others = (
        starts[kind].searchsorted(middles, "right")
        - np.sort((starts + spans)[kind], kind="stable").searchsorted(middles, "right")
        for kind in (is_poor, ~is_poor)
    )
    is_outnumbered = is_poor.copy()
    is_outnumbered[is_poor] = poor <= others
    return is_outnumbered


def depth_at(reads: Array, starts: Array, ends: Array) -> Array:
    """How many of one sample's alignments span each region, which is shorter than a read."""
    begun = np.searchsorted(reads["start"], starts, "right")
    ended = np.searchsorted(np.sort(reads["end"], kind="stable"), ends, "left")  # nearly sorted
    return np.maximum(begun - ended, 0)


def longest_read_at(pile: Pile, places: Array) -> Array:
    """The length of the longest among the last few reads of each sample that cover each place."""
    longest = np.zeros(len(places), np.int64)
    for sample in np.flatnonzero(np.diff(pile.bounds)).tolist():
        reads = pile.of_sample(sample)
        last = np.searchsorted(reads["start"], places, "right")
        few = reads[np.maximum(last[:, None] - np.arange(1, FEW_READS + 1), 0)]
        covers = (few["first"] <= places[:, None]) & (places[:, None] < few["last"])
        longest = np.maximum(longest, (pile.seq.lengths[few["row"]] * covers).max(axis=1))
    return longest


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


class GenomeRange(NamedTuple):
    """A part of one contig, from one place to another."""

    contig: int
    start: int
    end: int


@helper
def overlapping(pile: Pile, sample: int, region: GenomeRange, most: int) -> tuple[Array, bool]:
    """One sample's reads with usable bases in a region, and whether they had to be thinned.

    Over `most`, those whose names hash lowest stay: an unbiased choice that keeps mates together.
    """
    first = _first_from(pile, sample, region.start - pile.overhang)
    found = np.empty(_first_from(pile, sample, region.end + pile.overhang) - first, np.int64)
    count = 0
    for index in range(first, first + len(found)):
        read = pile.reads[index]
        if read.first < region.end and read.last > region.start and read.low < read.high:
            found[count] = index
            count += read.contig == region.contig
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
def _drop_clipped_adapters(pile: Pile, mate_distance: Array) -> Array:
    """End each read whose last bases are clipped where its mate begins, if it gets that far.

    The alignments cannot tell where that is, since a clip may hide an indel. Return a mask of the
    reads whose mates were there to compare.
    """
    is_compared = np.zeros(len(pile.reads), np.bool_)
    for sample in range(len(pile.bounds) - 1):
        for index in range(pile.bounds[sample], pile.bounds[sample + 1]):
            read = pile.reads[index]
            left, right = cigar.soft_clips(row(pile.cigar, read.row))
            clip = left if read.is_reverse else right
            if not clip or abs(mate_distance[index]) > MAX_READ_LENGTH:
                continue
            mate = _mate_row(pile, sample, read, read.start + mate_distance[index])
            if mate < 0:
                continue
            is_compared[index], seq, other = True, row(pile.seq, read.row), row(pile.seq, mate)
            if read.is_reverse:
                read.low = max(read.low, _adapter_length(seq, other, clip))
            else:
                read.high = min(read.high, len(seq) - _adapter_length(seq[::-1], other[::-1], clip))
    return is_compared


@helper
def _mate_row(pile: Pile, sample: int, read: Any, start: int) -> int:
    """The `row` of a read's mate, if that faces it from a given start. Else -1."""
    for other in pile.reads[_first_from(pile, sample, start) : pile.bounds[sample + 1]]:
        if other.start > start:
            break
        if other.template == read.template and other.is_reverse != read.is_reverse:
            return other.row
    return -1


@helper
def _adapter_length(seq: Array, mate: Array, clip: int) -> int:
    """How many of a read's bases come before its mate's first. The clipped ones come first."""
    word = mate[:MATE_WORD]
    for length in range(min(clip + MATE_WORD, len(seq) - len(word) + 1)):
        mismatches = 0
        for at in range(len(word)):
            mismatches += seq[length + at] != word[at]
        if mismatches <= MATE_MISMATCHES:
            return length
    return 0


@kernel
def _trim(pile: Pile, flag: Array, mate_distance: Array, tlen: Array) -> int:
    """Take adapter and poor ends off the usable bases. Return the pile's overhang."""
    overhang, least_quality = 0, pile.thresholds.least_end_quality
    for index in range(len(pile.reads)):
        read = pile.reads[index]
        elements, qual = row(pile.cigar, read.row), row(pile.qual, read.row)
        mate = read.start + mate_distance[index]
        first, last = fragment_bounds(flag[index], read.start, read.end, mate, tlen[index])
        low = max(offset_at(elements, read.start, first), read.low)
        high = min(offset_at(elements, read.start, last), read.high)
        while low < high and qual[low] < least_quality:
            low += 1
        while low < high and qual[high - 1] < least_quality:
            high -= 1
        left, right = cigar.soft_clips(elements)
        read.low, read.high = min(low, len(qual)), max(high, 0)
        read.first = read.start - left + read.low
        read.last = read.end + right - (len(qual) - read.high)
        overhang = max(overhang, left, read.end + right - read.start)
    return overhang
