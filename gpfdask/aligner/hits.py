"""From an aligner's bare hits to whole SAM records: clips, strands, mates and tags."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.formats.fastq import Templates
from gpfdask.jit import kernel
from gpfdask.reads import cigar, flags
from gpfdask.reads.edits import edits
from gpfdask.reads.genome import COMPLEMENT, Genome
from gpfdask.reads.mates import with_mate_fields
from gpfdask.reads.ragged import (
    Array,
    Ragged,
    concat_columns,
    gather,
    hash_rows,
    join,
    offsets_of,
    row,
)
from gpfdask.reads.schema import Reads
from gpfdask.reads.tags import integer_tag, text_tag

SAME = np.frombuffer(bytes(range(256)), np.uint8)
HIGHEST_MAPQ = 60
MISMATCH, GAP_OPEN, GAP_EXTEND = 4, 6, 1  # bwa's penalties; a match scores 1


class Hits(NamedTuple):
    """Primary and supplementary alignments. An unmapped read has none."""

    read: Array
    contig: Array
    cigar: Ragged  # without clips
    pos: Array
    read_start: Array  # in the read as it was sequenced
    read_end: Array
    mapq: Array
    is_reverse: Array
    is_primary: Array

    def take(self, rows: Array) -> "Hits":
        return Hits._make(column.take(rows) for column in self)

    def missing(self, reads: int, among: Array | None = None) -> Array:
        """Which of so many reads have no hit, or none `among` those of a mask."""
        return np.flatnonzero(np.bincount(self.read, among, reads) == 0)

    def replace(self, reads: Array, others: "Hits") -> "Hits":
        """Give some reads other hits. The others count the reads by their places in `reads`."""
        kept = self.take(np.flatnonzero(~np.isin(self.read, reads)))
        return Hits._make(concat_columns([kept, others._replace(read=reads[others.read])]))


def sure_hits(hits: Hits, least_mapq: int) -> Hits:
    """Those that are their reads' only ones, and have this mapping quality."""
    is_only = np.bincount(hits.read)[hits.read] == 1
    return hits.take(np.flatnonzero(is_only & hits.is_primary & (hits.mapq >= least_mapq)))


def to_reads(
    hits: Hits,
    templates: Templates,
    genome: Genome,
    contigs: Sequence[str],
    is_proper: Array | None,
) -> Reads:
    """Records in the order of the reads, each primary before its supplementaries. No RG yet.

    `is_proper` has a value for each pair, and is None for single reads.
    """
    hits = _with_unmapped(hits, templates.seq.lengths)
    is_mapped, is_supplementary = hits.contig >= 0, ~hits.is_primary
    lengths = templates.seq.lengths[hits.read]
    before, after = hits.read_start, lengths - hits.read_end
    left, right = np.where(hits.is_reverse, [after, before], [before, after])

    # As in bwa, a supplementary record holds only its own part of the read.
    starts = templates.seq.offsets[hits.read] + before * is_supplementary
    kept = lengths - (before + after) * is_supplementary
    seq, qual = (gather(column.values, starts, kept) for column in (templates.seq, templates.qual))
    turn_around(seq, qual, hits.is_reverse)
    clip = np.where(is_supplementary, cigar.HARD_CLIP, cigar.SOFT_CLIP)
    cigars = _clipped(hits.cigar, left, right, clip)

    contig, pos = hits.contig.astype(np.int32), hits.pos.astype(np.int32)
    distances, md = edits(genome, contig, pos, cigars, seq)
    tags = join(
        integer_tag("NM", distances, is_mapped),
        text_tag("MD", md, is_mapped),
        integer_tag("AS", _scores(hits.cigar, distances), is_mapped),
        _other_alignments(hits, left, right, distances, contigs),
    )
    names, nowhere = templates.name.take(hits.read), np.full(len(pos), -1, np.int32)
    reads = Reads(
        name=names,
        flag=_flags(hits, is_proper),
        contig=contig,
        pos=pos,
        mapq=hits.mapq.astype(np.uint8),
        cigar=cigars,
        mate_contig=nowhere,
        mate_pos=nowhere,
        tlen=np.zeros(len(pos), np.int32),
        seq=seq,
        qual=qual,
        tags=tags,
        read_group=nowhere,
        order=hash_rows(names),
    )
    primaries = np.flatnonzero(hits.is_primary)
    return with_mate_fields(reads, primaries[hits.read ^ 1]) if templates.is_paired else reads


def turn_around(seq: Ragged, qual: Ragged, where: Array) -> None:
    """Put some reads on their other strand, in place."""
    _reverse_rows(seq, where, COMPLEMENT)
    _reverse_rows(qual, where, SAME)


def _with_unmapped(hits: Hits, lengths: Array) -> Hits:
    """Give each read without a primary hit an empty one, and sort."""
    lost = hits.missing(len(lengths), among=hits.is_primary)
    zero, no = np.zeros(len(lost), np.int64), np.zeros(len(lost), bool)
    no_cigar = Ragged(np.empty(0, np.uint32), offsets_of(zero))
    empty = Hits(lost, zero - 1, no_cigar, zero - 1, zero, lengths[lost], zero, no, ~no)
    both = Hits._make(concat_columns([hits, empty]))
    return both.take(np.argsort(2 * both.read + ~both.is_primary, kind="stable"))


def _flags(hits: Hits, is_proper: Array | None) -> Array:
    flag = (
        flags.UNMAPPED * (hits.contig < 0)
        | flags.REVERSE * hits.is_reverse
        | flags.SUPPLEMENTARY * ~hits.is_primary
    )
    if is_proper is not None:
        pair, side = np.divmod(hits.read, 2)
        flag |= flags.PAIRED | flags.PROPER_PAIR * is_proper[pair] | flags.FIRST << side
    return flag.astype(np.uint16)


def _scores(cigars: Ragged, distances: Array) -> Array:
    """The score that minibwa's bindings give is that of the seeds, not of the alignment."""
    lengths, is_gap = cigars.values.astype(np.int64) >> 4, cigars.values & 15 != cigar.MATCH
    edit = 1 + MISMATCH  # taken off for each base of the distance, which includes those of gaps
    gains = np.where(is_gap, (edit - GAP_EXTEND) * lengths - GAP_OPEN, lengths)
    return np.diff(offsets_of(gains)[cigars.offsets]) - edit * distances


def _clipped(cigars: Ragged, left: Array, right: Array, operation: Array | int) -> Ragged:
    places = np.column_stack([cigars.offsets[:-1], cigars.offsets[1:]]).ravel()
    lengths = np.column_stack([left, right])
    clips = (lengths << 4 | np.reshape(operation, (-1, 1))).ravel()
    exists = lengths > 0
    values = np.insert(cigars.values, places[exists.ravel()], clips[exists.ravel()])
    return Ragged(values, offsets_of(cigars.lengths + exists.sum(axis=1)))


def _other_alignments(
    hits: Hits, left: Array, right: Array, distances: Array, contigs: Sequence[str]
) -> Ragged:
    """The SA tag of each part of a chimeric read."""
    is_chimeric = np.bincount(hits.read)[hits.read] > 1
    rows = np.flatnonzero(is_chimeric)
    cigars = _clipped(hits.cigar.take(rows), left[rows], right[rows], cigar.SOFT_CLIP)
    fields = [
        pa.array(contigs, pa.string()).take(hits.contig[rows]),
        hits.pos[rows] + 1,
        np.where(hits.is_reverse[rows], "-", "+"),
        cigar.to_text(cigars).to_strings(),
        hits.mapq[rows],
        distances[rows],
    ]
    texts = [pa.array(field).cast(pa.string()) for field in fields]
    entries = pc.binary_join_element_wise(*texts, ",")
    own = Ragged.from_arrow(pc.binary_join_element_wise(entries, "", ";"))
    # The texts of a read's parts are adjacent: take those before this one, and those after.
    read = hits.read[rows]
    first, last = (own.offsets[np.searchsorted(read, read, side)] for side in ("left", "right"))
    others = join(
        gather(own.values, first, own.offsets[:-1] - first),
        gather(own.values, own.offsets[1:], last - own.offsets[1:]),
    )
    lengths = np.zeros(len(hits.read), np.int64)
    lengths[rows] = others.lengths
    return text_tag("SA", Ragged(others.values, offsets_of(lengths)), is_chimeric)


@kernel
def _reverse_rows(column: Ragged, where: Array, table: Array) -> None:
    for index in range(len(where)):
        values = row(column, index)
        for at in range((len(values) + 1) // 2 if where[index] else 0):
            mirror = np.uint64(len(values) - 1 - at)
            values[at], values[mirror] = table[values[mirror]], table[values[at]]
