"""Turns files into the values of bundles. It reads only headers; the run reads the rest."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.bundles import saved_reads
from gpfdask.bundles.read_set import ReadSet
from gpfdask.clusters.workers import worker_folder
from gpfdask.engine.resource import as_list
from gpfdask.engine.tasks import Task, items, opaque, shared, tasks
from gpfdask.errors import InputError
from gpfdask.formats.alignments import AlignmentFile, Chunk
from gpfdask.formats.fasta import Reference
from gpfdask.formats.fastq import Lane
from gpfdask.formats.header import SamHeader, check_contigs
from gpfdask.reads.blocks import pack
from gpfdask.reads.codecs import Codec, Packing
from gpfdask.reads.ragged import Ragged
from gpfdask.reads.schema import Reads
from gpfdask.reads.tags import text_tag, with_tags
from gpfdask.storage.files import PathLike, Paths, existing, refuse_repeats

CHUNK_BYTES = 24_000_000
LEAST_GROUPED_BYTES = 1 << 16  # so that no template fills a chunk
ORDERS_PER_FILE = 1 << 52


class FileLoader:
    """Opens FASTQ, alignments and saved bundles, as values for `Bundle.defined`."""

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
        sample: str | None = None,
        packing: Packing | None = None,
        chunk_bytes: int = CHUNK_BYTES,
    ) -> ReadSet:
        """One or several SAM, BAM or CRAM files, for a SAMBundle. Only CRAM needs the reference.

        `sample` names the sample of all read groups, and a file without any gets one.
        """
        if not (found := tuple(map(existing, as_list(paths)))):
            raise InputError("no SAM, BAM or CRAM file is given")
        refuse_repeats(found)
        fasta = Reference.open(reference).fasta if reference else None
        files = [AlignmentFile.open(path, fasta) for path in found]
        headers = [_named(file, sample) if sample else file.header for file in files]
        merged, packing = _merged(headers, found), packing or Packing()
        is_grouped = all(header.is_grouped_by_name for header in headers)
        chunks: list[Task] = []
        for number, (file, header) in enumerate(zip(files, headers, strict=True)):
            groups = [merged.read_groups.index(group) for group in header.read_groups]
            source = _Source(file, header, groups, number * ORDERS_PER_FILE, packing)
            read = source.grouped_chunks if is_grouped else source.chunks
            chunks += read(chunk_bytes)
        inputs = (*found, existing(reference)) if reference else found
        origin = ", ".join(map(str, found))
        return ReadSet(merged, chunks, packing, origin, is_grouped=is_grouped, files=inputs)

    @staticmethod
    def load_bundle(folder: PathLike, codecs: Sequence[Codec] = ()) -> ReadSet:
        """What `SAMBundle.save` wrote. `codecs` are those of your own that it was packed by."""
        return saved_reads.load(Path(folder).expanduser(), codecs)


@dataclass(frozen=True)
class _Source:
    """One of the files of a bundle, with its place among the others."""

    file: AlignmentFile
    header: SamHeader  # the file's, perhaps with a read group added
    read_groups: list[int]  # their places in the merged header
    first_order: int
    packing: Packing

    def chunks(self, chunk_bytes: int) -> Sequence[Task]:
        pieces = map(opaque, self.file.split(chunk_bytes))
        return tasks("read_sam", _Source._packed, shared(self), pieces)

    def grouped_chunks(self, chunk_bytes: int) -> Sequence[Task]:
        """The chunks of a file that is grouped by name, cut so that no template lies in two."""
        pieces = map(opaque, self.file.split(max(chunk_bytes, LEAST_GROUPED_BYTES)))
        chunks = tasks("read_sam", _Source._body_and_tail, shared(self), pieces)
        return _with_whole_templates(chunks)

    def _packed(self, chunk: Chunk) -> pa.Table:
        return pack(self._read(chunk), self.packing)

    def _body_and_tail(self, chunk: Chunk) -> pa.Table:
        """Read a chunk as two blocks, of which the second holds only its last template."""
        reads = self._read(chunk)
        names = reads.name.to_binary()
        starts = np.flatnonzero(pc.not_equal(names[1:], names[:-1])) + 1
        return pack(reads, self.packing, [0, starts.max(initial=0), reads.size])

    def _read(self, chunk: Chunk) -> Reads:
        reads = self.file.read(chunk, worker_folder())
        if self.header.read_groups and not self.file.header.read_groups:
            reads = _in_first_group(reads, self.header)
        read_group = np.array([*self.read_groups, -1], np.int32)[reads.read_group]
        return reads._replace(read_group=read_group, order=reads.order + self.first_order)


def _in_first_group(reads: Reads, header: SamHeader) -> Reads:
    zeros = np.zeros(reads.size, np.int32)
    tag = text_tag("RG", Ragged.of([header.read_groups[0]["ID"]])).take(zeros)
    return reads._replace(read_group=zeros, tags=with_tags(reads.tags, tag))


def _with_whole_templates(chunks: Sequence[Task]) -> Sequence[Task]:
    """Move each chunk's last template to the next chunk, where it may go on."""
    bodies = items(chunks, slice(0, 1))
    tails = tasks("tail", operator.methodcaller("take", [1]), chunks)
    groups = [[*tails[at - 1 : at], bodies[at]] for at in range(len(chunks))]
    groups[-1].append(tails[-1])
    return tasks("join", pa.concat_tables, groups)


def _named(file: AlignmentFile, sample: str) -> SamHeader:
    if len(names := file.header.samples) > 1:
        raise InputError(
            f"{file.path} holds several samples, which cannot all be {sample}: {', '.join(names)}"
        )
    if file.header.read_groups:
        return file.header.with_sample(sample)
    lane = file.path.stem
    group = {"ID": lane, "PL": "ILLUMINA", "PU": lane, "SM": sample, "LB": sample}
    return file.header.with_records("RG", [group])


def _merged(headers: Sequence[SamHeader], paths: Sequence[Path]) -> SamHeader:
    merged = headers[0]
    for header, path in zip(headers[1:], paths[1:], strict=True):
        check_contigs(header.contigs, merged.contigs, str(path))
        known = {group["ID"]: group for group in merged.read_groups}
        for group in header.read_groups:
            if known.get(group["ID"], group) != group:
                raise InputError(
                    f"{path}: its read group '{group['ID']}' differs from the one of that name in"
                    " an earlier file; join the files with `samtools merge` first"
                )
        merged = merged.merged(header)
    return merged
