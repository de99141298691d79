"""Takes from a partition's reads the little that structural calls need, so the reads can go.

Base qualities are not used, so reads give the same evidence before and after recalibration.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.reads import cigar, flags, tags
from gpfdask.reads.genome import COMPLEMENT, Genome, coordinate
from gpfdask.reads.nearby_mates import mate_rows
from gpfdask.reads.ragged import Array, Ragged, concat_columns, gather, hash_rows, offsets_of
from gpfdask.reads.schema import Reads
from gpfdask.structural.breakends import flanks, right_of
from gpfdask.structural.libraries import LONGEST_FRAGMENT, SIZE_STEP, SIZES
from gpfdask.structural.read_through import fragment_lengths
from gpfdask.variants.schema import packed, unpacked

SURE_MAPQ = 20
UNUSED = flags.UNMAPPED | flags.NOT_PRIMARY | flags.QC_FAIL | flags.DUPLICATE
OVERHANG = 15  # bases that a read needs on each side of a cut, to tell the alleles apart
LONG_GAP = 40
COMPARED, LIKE_REFERENCE = 30, 0.9  # a clip that goes on as the reference does is of poor bases
RECHECKED, MISMATCH = 12, 4  # bases before a clip, and what a wrong one costs; a right one gains 1
ALWAYS_PROPER = 1000  # longer fragments are kept, whatever their flag says
AT_ONCE = 5000  # clips, each of which takes some 4 kB while it is checked


class Clips(NamedTuple):
    """Reads that leave the reference, at a soft clip or a long gap. Sorted by breakend."""

    breakend: Array
    molecule: Array  # the hash of its name
    library: Array
    five_prime: Array  # before clipping
    hint: Array  # where the aligner put the clipped bases, or 0
    bases: Ragged  # as they are read when leaving the breakend


class Discordant(NamedTuple):
    """Reads whose mates are unmapped, or may lie in an unusual place. Sorted by 5' end."""

    five_prime: Array
    three_prime: Array
    mate: Array  # its 5' end, or 0
    molecule: Array
    library: Array


class Spanning(NamedTuple):
    """The alignments of all reads, which speak for the reference. Sorted by start."""

    step: Array  # from the start of the row before, which compresses well
    length: Array
    to_mate: Array  # from its start to that of a mate which faces it from the right
    size: Array  # of the fragment of such a pair, or 0
    library: Array


Rows = TypeVar("Rows", Clips, Discordant, Spanning)


def taken(rows: Rows, chosen: Array) -> Rows:
    chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
    columns: list[Any] = [column.take(chosen) for column in rows]
    return type(rows)(*columns)


class Evidence(NamedTuple):
    """That of all samples in a partition and its halo, compressed."""

    clips: bytes
    discordant: bytes
    spanning: bytes

    @staticmethod
    def of(alignments: "Alignments", genome: Genome) -> "Evidence":
        clips, discordant, spanning = map(_table, alignments.evidence(genome))
        steps = np.diff(spanning["step"].to_numpy(), prepend=0)
        return Evidence(
            packed(clips.sort_by([("breakend", "ascending"), ("molecule", "ascending")])),
            packed(discordant.sort_by([("five_prime", "ascending"), ("molecule", "ascending")])),
            packed(spanning.set_column(0, "step", pa.array(steps))),
        )


def opened(content: bytes, kind: type[Rows]) -> Rows:
    return kind._make(
        column.to_numpy() if pa.types.is_integer(column.type) else Ragged.from_arrow(column)
        for column in unpacked(content).columns
    )


def _table(rows: Any) -> pa.Table:
    columns = [one.to_binary() if isinstance(one, Ragged) else one for one in rows]
    return pa.table(columns, names=rows._fields)


def letters(bases: Ragged, rows: Array, width: int) -> Array:
    """The first letters of some rows as a matrix, padded with zeros."""
    at = bases.offsets[rows, None] + np.arange(width)
    is_inside = at < bases.offsets[rows + 1, None]
    matrix = np.zeros(at.shape, np.uint8)
    matrix[is_inside] = bases.values[at[is_inside]]
    return matrix


class Alignments:
    """A partition's reads, with a mask of those that are used: sure, and of distinct molecules."""

    def __init__(self, reads: Reads, library: Array, contigs: Sequence[str]) -> None:
        self.reads, self.library, self.contigs = reads, library.astype(np.int32), contigs
        flag = reads.flag
        self.is_used = (flag & UNUSED == 0) & (reads.mapq >= SURE_MAPQ) & (library >= 0)
        self.is_used &= reads.seq.lengths > 0
        self.is_reverse = flag & flags.REVERSE != 0
        self.start = right_of(reads.contig.astype(np.int64), reads.pos)
        self.length = cigar.reference_lengths(reads.cigar)
        self.has_mate = flag & (flags.PAIRED | flags.MATE_UNMAPPED) == flags.PAIRED
        self.has_mate &= reads.mate_contig >= 0
        is_opposite = self.is_reverse != (flag & flags.MATE_REVERSE != 0)
        is_opposite &= self.has_mate & (reads.contig == reads.mate_contig)
        # Of the fragment, if the mates face each other.
        self.size = np.maximum(np.where(self.is_reverse, -reads.tlen, reads.tlen), 0) * is_opposite

    def sizes(self, owned: Array, libraries: int) -> Array:
        """For each library, the histogram of its owned fragments' sizes."""
        is_counted = owned & self.is_used & self.has_mate
        size, library = self.size[is_counted], self.library[is_counted]
        bins = np.where(size > 0, np.minimum(size // SIZE_STEP, SIZES - 1), SIZES - 1)
        return np.bincount(library * SIZES + bins, minlength=libraries * SIZES).reshape(-1, SIZES)

    def evidence(self, genome: Genome) -> tuple[Clips, Discordant, Spanning]:
        operation, length = self.reads.cigar.values & 15, self.reads.cigar.values >> 4
        is_gap = (operation == cigar.INSERTION) | (operation == cigar.DELETION)
        is_gap &= length >= LONG_GAP
        elements = np.flatnonzero(is_gap | (operation == cigar.SOFT_CLIP) & (length >= OVERHANG))
        rows = self.reads.cigar.offsets.searchsorted(elements, "right") - 1
        elements, rows = elements[self.is_used[rows]], rows[self.is_used[rows]]
        ordinals = elements - self.reads.cigar.offsets[rows]
        blocks = (slice(at, at + AT_ONCE) for at in range(0, max(len(rows), 1), AT_ONCE))
        parts = (self._clips(rows[block], ordinals[block], genome) for block in blocks)
        clips = Clips._make(concat_columns(parts))
        return clips, self._discordant(), self._spanning(rows[is_gap[elements]])

    def _five_prime(self, rows: Array) -> Array:
        start = self.start[rows]
        return np.where(self.is_reverse[rows], start + self.length[rows], -start)

    def _clips(self, rows: Array, ordinals: Array, genome: Genome) -> Clips:
        """A clip for one element of each row's CIGAR."""
        reads, cigars = self.reads, self.reads.cigar.take(rows)
        operation, length = cigars.values & 15, cigars.values.astype(np.int64) >> 4
        first, at = cigars.offsets[:-1], cigars.offsets[:-1] + ordinals
        is_aligned = (operation == cigar.MATCH) | (operation >= cigar.EQUAL)
        along_read, along_reference = (
            np.subtract(*offsets_of(length * (is_aligned | np.isin(operation, own)))[[at, first]])
            for own in ([cigar.INSERTION, cigar.SOFT_CLIP], [cigar.DELETION, cigar.SKIP])
        )
        is_clip, is_before = operation[at] == cigar.SOFT_CLIP, along_reference == 0
        cut, onward = self.start[rows] + along_reference, np.where(is_before, -1, 1)
        offset = reads.seq.offsets[rows] + along_read + length[at] * is_before
        back = _overshoot(reads.seq, offset, -cut * onward, genome)
        low, high = reads.seq.offsets[rows], reads.seq.offsets[rows + 1]
        offset = (offset - back * onward).clip(low, high)
        is_last, size = is_before == self.is_reverse[rows], self.size[rows]
        is_all_adapter = is_last & (size > 0) & (size <= self.length[rows])
        is_wanted = np.where(is_clip, ~is_all_adapter, ~is_before)
        adapter = np.zeros(len(rows), np.int64)
        adapter[is_last & is_wanted] = self._adapter_lengths(rows[is_last & is_wanted])
        lengths = (np.where(is_before, offset - low, high - offset) - adapter).clip(0)
        starts = offset - lengths * is_before
        clips = Clips(
            back - cut * onward,
            hash_rows(reads.name.take(rows)),
            self.library[rows],
            self._five_prime(rows) + lengths * (is_clip & ~is_last),
            self._hints(rows),
            _turned(gather(reads.seq.values, starts, lengths), is_before),
        )
        own = letters(clips.bases, np.arange(len(rows)), COMPARED)
        alike = (own == flanks(genome, -clips.breakend, COMPARED)).sum(axis=1)
        is_poor = alike >= LIKE_REFERENCE * np.minimum(lengths, COMPARED)
        is_spent = (adapter > 0) & (lengths < OVERHANG)
        return taken(clips, is_wanted & ~is_spent & ~(is_clip & is_poor))

    def _adapter_lengths(self, rows: Array) -> Array:
        """How many of each read's last bases lie past its fragment's end, as its mate shows."""
        adapter = np.zeros(len(rows), np.int64)
        if not len(rows):
            return adapter
        # Several pairs of a library may have one name, but hardly one start too.
        groups = coordinate(self.library, np.minimum(self.reads.pos, self.reads.mate_pos))
        mates = mate_rows(self.reads, rows, groups, LONGEST_FRAGMENT)  # so in any partition
        paired, mates = np.flatnonzero(mates >= 0), mates[mates >= 0]
        # The size is the fragment's own if the mate is aligned in one piece.
        may_be_short = self.size[rows[paired]] < self.reads.seq.lengths[rows[paired]]
        may_be_short |= self.reads.cigar.lengths[mates] > 1
        paired, mates = paired[may_be_short], mates[may_be_short]
        both = np.concatenate([rows[paired], mates])
        bases = _turned(self.reads.seq.take(both), self.is_reverse[both])
        matrix = letters(bases, np.arange(len(both)), int(bases.lengths.max(initial=0)))
        sizes = fragment_lengths(*np.split(matrix, 2))
        adapter[paired] = (bases.lengths[: len(paired)] - sizes) * (sizes > 0)
        return adapter

    def _hints(self, rows: Array) -> Array:
        others = tags.text_values(self.reads.tags.take(rows), "SA").to_binary()
        found = pc.extract_regex(others, r"^(?P<contig>[^,]+),(?P<pos>\d{1,9}),")
        names = pa.array(self.contigs, pa.large_binary())
        contig = pc.index_in(pc.struct_field(found, "contig"), names).fill_null(-1).to_numpy()
        pos = pc.struct_field(found, "pos").cast(pa.int64()).fill_null(0).to_numpy()
        return right_of(contig.astype(np.int64), pos) * (contig >= 0)

    def _discordant(self) -> Discordant:
        reads = self.reads
        is_usual = (self.size > 0) & (self.size <= ALWAYS_PROPER)
        is_usual &= reads.flag & flags.PROPER_PAIR != 0
        rows = np.flatnonzero(self.is_used & ~is_usual & (reads.flag & flags.PAIRED != 0))
        five_prime, size = self._five_prime(rows), self.size[rows]
        start = right_of(reads.mate_contig[rows].astype(np.int64), reads.mate_pos[rows])
        # Not every file says where a mate ends, so it is taken to be as long as this read.
        end = start + reads.seq.offsets[rows + 1] - reads.seq.offsets[rows]
        mate = np.where(reads.flag[rows] & flags.MATE_REVERSE != 0, end, -start)
        return Discordant(
            five_prime,
            five_prime - self.length[rows],
            np.where(size > 0, size - five_prime, mate) * self.has_mate[rows],
            hash_rows(reads.name.take(rows)),
            self.library[rows],
        )

    def _spanning(self, gapped: Array) -> Spanning:
        is_used = self.is_used.copy()
        is_used[gapped] = False
        rows = np.flatnonzero(is_used)
        rows = rows[self.start[rows].argsort(kind="stable")]
        is_left = ~self.is_reverse & (self.size <= LONGEST_FRAGMENT)
        size = self.size * is_left
        to_mate = np.clip(self.reads.mate_pos - self.reads.pos, 0, size)
        short = (np.minimum(one[rows], LONGEST_FRAGMENT) for one in (self.length, to_mate, size))
        return Spanning._make(
            [self.start[rows], *(one.astype(np.int16) for one in short), self.library[rows]]
        )


def _overshoot(seq: Ragged, offsets: Array, breakends: Array, genome: Genome) -> Array:
    """By how many bases each alignment should have ended sooner. Aligners differ in that."""
    steps, is_left = np.arange(RECHECKED), breakends[:, None] < 0
    own = seq.values.take(offsets[:, None] + np.where(is_left, -1 - steps, steps), mode="clip")
    is_equal = np.where(is_left, COMPLEMENT[own], own) == flanks(genome, breakends, RECHECKED)
    gains = np.cumsum(np.where(is_equal, -1, MISMATCH), axis=1)
    return np.column_stack([np.zeros(len(gains), np.int64), gains]).argmax(axis=1)


def _turned(bases: Ragged, where: Array) -> Ragged:
    """The same rows, but the reverse complement of some."""
    is_turned = np.repeat(where, bases.lengths)
    mirror = np.repeat(bases.offsets[:-1] + bases.offsets[1:] - 1, bases.lengths)
    turned = COMPLEMENT[bases.values[mirror - np.arange(len(mirror))]]
    return Ragged(np.where(is_turned, turned, bases.values), bases.offsets)
