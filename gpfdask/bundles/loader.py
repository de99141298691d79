"""Turns files into the values of bundles. It reads only headers; the run reads the rest."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.bundles.partition_process import Paths, as_list
from gpfdask.bundles.repartitioner import check_contigs
from gpfdask.bundles.resources import ReadSet
from gpfdask.engine.tasks import Task, items, opaque, shared, tasks
from gpfdask.errors import InputError
from gpfdask.files import PathLike, existing, refuse_repeats
from gpfdask.formats.alignments import AlignmentFile, Chunk
from gpfdask.formats.fasta import Reference
from gpfdask.formats.fastq import Lane
from gpfdask.formats.header import SamHeader
from gpfdask.reads.blocks import pack
from gpfdask.reads.codecs import Packing
from gpfdask.reads.ragged import Array

CHUNK_BYTES = 24_000_000
CHUNKS_PER_FILE = 1 << 20


class FileLoader:
    @staticmethod
    def load_fastq_pair(
        first: PathLike, second: PathLike | None = None, **options: Any
    ) -> list[Lane]:
        """One lane, for a FASTQPairBundle; add lists for several. The options are `Lane.of`'s."""
        return [Lane.of(first, second, **options)]

    @staticmethod
    def load_sam(
        paths: Paths,
        reference: PathLike | None = None,
        *,
        packing: Packing | None = None,
        chunk_bytes: int = CHUNK_BYTES,
    ) -> ReadSet:
        """One or several SAM, BAM or CRAM files, for a SAMBundle. Only CRAM needs the reference."""
        found = tuple(map(existing, as_list(paths)))
        refuse_repeats(found)
        fasta = Reference.open(reference).fasta if reference else None
        files = [AlignmentFile.open(path, fasta) for path in found]
        header, packing = _merged_header(files), packing or Packing()
        is_grouped = all(file.header.is_grouped_by_name for file in files)
        chunks = []
        for number, file in enumerate(files):
            source = _Source(file, number, header, packing, is_grouped)
            read = tasks(
                "read_sam", _Source.read, shared(source), map(opaque, file.split(chunk_bytes))
            )
            chunks += _with_whole_templates(read) if is_grouped else read
        origin = ", ".join(map(str, found))
        return ReadSet(header, chunks, packing, origin, is_grouped=is_grouped, files=found)


class _Source:
    """One file among several."""

    def __init__(
        self,
        file: AlignmentFile,
        number: int,
        merged: SamHeader,
        packing: Packing,
        is_grouped: bool,
    ) -> None:
        self.file, self.packing, self.is_grouped = file, packing, is_grouped
        self.first_order = number * CHUNKS_PER_FILE << 32
        places = [merged.read_groups.index(group) for group in file.header.read_groups]
        self.read_groups: Array = np.array([*places, -1], np.int32)

    def read(self, chunk: Chunk) -> pa.Table:
        """In a file that is grouped by name, the last template gets a block of its own."""
        reads = self.file.read(chunk)
        reads = reads._replace(
            read_group=self.read_groups[reads.read_group], order=reads.order + self.first_order
        )
        if not self.is_grouped:
            return pack(reads, self.packing)
        names = reads.name.to_binary()
        starts = np.flatnonzero(pc.not_equal(names[1:], names[:-1])) + 1
        return pack(reads, self.packing, [0, starts.max(initial=0), reads.size])


def _with_whole_templates(chunks: Sequence[Task]) -> list[Task]:
    """Move each chunk's last template to the next chunk, where it may go on."""
    bodies = items(chunks, slice(0, 1))
    tails = tasks("tail", operator.methodcaller("take", [1]), chunks)
    groups = [[*tails[at - 1 : at], bodies[at]] for at in range(len(chunks))]
    groups[-1].append(tails[-1])
    return list(tasks("join", pa.concat_tables, groups))


def _merged_header(files: Sequence[AlignmentFile]) -> SamHeader:
    header = files[0].header
    for file in files[1:]:
        check_contigs(file.header.contigs, header.contigs, str(file.path))
        known = {group.get("ID"): group for group in header.read_groups}
        for group in file.header.read_groups:
            if known.get(group.get("ID"), group) != group:
                raise InputError(
                    f"{file.path}: its read group '{group.get('ID')}' differs from the one of that"
                    " name in an earlier file; join the files with `samtools merge` first"
                )
        header = header.merged(file.header)
    return header
