"""Records as the aligner's input: unaligned ones, or aligned ones that are stripped first."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.aligner.hits import turn_around
from gpfdask.bundles.read_set import ReadSet
from gpfdask.engine.run import Run
from gpfdask.engine.shuffle import addressed, shuffle
from gpfdask.engine.tasks import Task, shared, tasks, total
from gpfdask.errors import InputError
from gpfdask.formats import fastq
from gpfdask.formats.header import SamHeader
from gpfdask.inputs.fastq import Batch
from gpfdask.reads import flags, tags
from gpfdask.reads.blocks import BLOCKS, deal, unpack
from gpfdask.reads.checks import require_short
from gpfdask.reads.codecs import Packing
from gpfdask.reads.ragged import Array, hash_rows
from gpfdask.reads.schema import NO_QUALITY, Reads, order_by

ALIGNMENT_TAGS = "AS DT MC MD MQ NM OA OC OP OQ SA UQ XA XS ms pa".split()  # noqa: SIM905
BASES_PER_CHUNK = 10_000_000  # of a BAM file, roughly


class RecordPiece(NamedTuple):
    packing: Packing
    origin: str

    def batches(self, chunks: Sequence[pa.Table]) -> list[Batch]:
        return _batches(_as_sequenced(unpack(pa.concat_tables(chunks), self.packing), self.origin))

    def sample(self, chunk: pa.Table) -> Reads:
        reads = _as_sequenced(unpack(chunk, self.packing), self.origin)
        return _sample_of(reads.take(reads.flag & flags.PAIRED != 0))

    def by_name(self, chunk: pa.Table, buckets: int) -> pa.Table:
        reads = unpack(chunk, self.packing)
        bucket = hash_rows(reads.name) % buckets
        rows = np.argsort(bucket, kind="stable")
        return addressed(*deal(reads.take(rows), self.packing, bucket[rows]))


class RecordSource:
    """Unaligned records, or aligned ones that are to be aligned again. Mates meet by name."""

    bases = 0  # not known beforehand

    def __init__(self, reads: ReadSet, run: Run) -> None:
        self.origin, self.counts = reads.origin, dict[str, int]()
        self.header = SamHeader(tuple(x for x in reads.header.lines if x[:3] not in ("@HD", "@SQ")))
        self.piece, self.chunks = RecordPiece(reads.packing, reads.origin), reads.chunks
        if not reads.is_grouped:
            count = len(reads.chunks)
            outgoing = tasks("collate", self.piece.by_name, reads.chunks, shared(count))
            collated = shuffle("reads", outgoing, BLOCKS, count, run.scratch)
            (self.chunks,) = run.compute("collate the mates", collated)

    def sample(self) -> Task:
        """Some thousands of pairs of each read group, by its number."""
        parts = tasks("sample", self.piece.sample, self.chunks)
        whole = total(parts, lambda one, other: _sample_of(Reads.concat([one, other])))
        return tasks("sample", _pairs_by_group, [whole])[0]

    def pieces(self, bases: int) -> Iterator[tuple[RecordPiece, list[Task]]]:
        step = max(bases // BASES_PER_CHUNK, 1)
        for first in range(0, len(self.chunks), step):
            yield self.piece, list(self.chunks[first : first + step])


def _as_sequenced(reads: Reads, origin: str) -> Reads:
    """The primary records, on the strand and with the qualities that the sequencer gave."""
    reads = reads.take(reads.flag & flags.NOT_PRIMARY == 0)
    require_short(reads, origin)
    original = tags.text_values(reads.tags, "OQ")
    rows = np.flatnonzero((original.lengths == reads.seq.lengths) & (original.lengths > 0))
    letters = original.take(rows)
    qual = reads.qual.replace(rows, letters._replace(values=letters.values - np.uint8(33)))
    if (qual.values == NO_QUALITY).any():
        raise InputError(f"{origin}: some reads have no base qualities")
    turn_around(reads.seq, qual, reads.flag & flags.REVERSE != 0)
    kept = reads.tags
    for name in ALIGNMENT_TAGS:
        kept = tags.without_tag(kept, name)
    return reads._replace(qual=qual, tags=kept, flag=reads.flag & ~np.uint16(flags.REVERSE))


def _sample_of(reads: Reads) -> Reads:
    groups = (reads.take(reads.read_group == group) for group in np.unique(reads.read_group))
    return Reads.concat([group.take(fastq.choose_sample(group.name)[0]) for group in groups])


def _pairs_by_group(reads: Reads) -> dict[int, fastq.Templates]:
    return {b.read_group: b.templates for b in _batches(reads) if b.templates.is_paired}


def _batches(reads: Reads) -> list[Batch]:
    rows, has_mate = _mates_together(reads)
    group, batches = reads.read_group[rows], []
    for number, is_paired in itertools.product(np.unique(group).tolist(), (True, False)):
        some = reads.take(rows[(group == number) & (has_mate == is_paired)])
        if some.size:
            templates = fastq.Templates(some.name, some.seq, some.qual, is_paired)
            batches.append(Batch(templates, number, some.tags, some.flag))
    return batches


def _mates_together(reads: Reads) -> tuple[Array, Array]:
    """Rows in which each first mate precedes its second, and which of these rows are mates."""
    side = reads.flag & (flags.PAIRED | flags.FIRST | flags.SECOND)
    rows = order_by(hash_rows(reads.name), reads.read_group, side, reads.order)
    names, side, group = reads.name.take(rows).to_binary(), side[rows], reads.read_group[rows]
    is_first = (side[:-1] == flags.PAIRED | flags.FIRST) & (side[1:] == flags.PAIRED | flags.SECOND)
    is_first &= np.array(pc.equal(names[1:], names[:-1]), bool) & (group[1:] == group[:-1])
    has_mate = np.zeros(len(rows), bool)
    has_mate[:-1] |= is_first
    has_mate[1:] |= is_first
    return rows, has_mate
