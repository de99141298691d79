"""Reading: a file is split into chunks, which tasks turn into `Reads` in parallel."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from gpfdask.errors import InputError
from gpfdask.formats import bgzf
from gpfdask.formats.alignments import bam, containers, cram, headers, sam
from gpfdask.formats.alignments.chunk import Chunk
from gpfdask.formats.alignments.decode import decode
from gpfdask.formats.alignments.writing import Kind
from gpfdask.formats.header import SamHeader
from gpfdask.reads.schema import Reads
from gpfdask.storage.files import PathLike, existing


@dataclass(frozen=True)
class AlignmentFile:
    """A SAM, BAM or CRAM file in any order, with or without an index. It holds nothing open."""

    path: Path
    kind: Kind
    header: SamHeader
    reference: Path | None  # only CRAM uses it
    first: int  # where the records start, counted as a chunk counts

    @staticmethod
    def open(path: PathLike, reference: Path | None = None) -> "AlignmentFile":
        path, reference = existing(path), existing(reference) if reference else None
        match kind := _sniff(path):
            case "bam":
                header, first = bam.read_header(path)
            case "cram":
                header, first = cram.read_header(path, reference)
            case "sam":
                header, first = sam.read_header(path)
        return AlignmentFile(path, kind, header, reference, first)

    @staticmethod
    def read_header(path: Path) -> SamHeader:
        """For this, CRAM needs no reference."""
        if _sniff(path) == "cram":
            return headers.parse(containers.header_text(path)[0], path)
        return AlignmentFile.open(path).header

    def split(self, chunk_bytes: int) -> list[Chunk]:
        """One or more chunks, of about `chunk_bytes` once they are inflated.

        In BAM, reading a chunk is what proves that the next one starts at a record.
        """
        return list(self._chunks(chunk_bytes))

    def first_reads(self, chunk_bytes: int) -> Reads:
        """Those of the first chunk, as soon from a huge file as from a small one."""
        return self.read(next(self._chunks(chunk_bytes)))

    def glance(self, chunk_bytes: int) -> tuple[Reads, float]:
        """The first reads, and about the share of the file that they take."""
        chunk = next(self._chunks(chunk_bytes))
        shift = 16 if bgzf.is_bgzf(self.path) else 0
        start, end = chunk.start >> shift, chunk.end >> shift
        return self.read(chunk), min(
            max(end - start, 1) / max(self.path.stat().st_size - start, 1), 1
        )

    def _chunks(self, chunk_bytes: int) -> Iterator[Chunk]:
        match self.kind:
            case "bam":
                return bam.split(self.path, self.header, self.first, chunk_bytes)
            case "cram":
                return cram.split(self.path, self.first, chunk_bytes)
            case "sam":
                return sam.split(self.path, self.first, chunk_bytes)

    def read(self, chunk: Chunk, scratch: Path | None = None) -> Reads:
        """SAM and CRAM pass through temporary files in `scratch`."""
        source = str(self.path)
        match self.kind:
            case "bam":
                records = bgzf.read_between(self.path, chunk.start, chunk.end)
                source += f", from byte {chunk.start >> 16}"
            case "cram":
                records = cram.read_records(self.path, self.header, chunk, self.reference, scratch)
            case "sam":
                records = sam.read_records(self.path, self.header, chunk, scratch)
        return decode(records, self.header, chunk.number << 32, source)


def _sniff(path: Path) -> Kind:
    with sam.open_content(path) as content:
        magic = content.read(4)
    if not magic:
        raise InputError(f"{path}: the file is empty")
    if magic == bam.MAGIC and not bgzf.is_bgzf(path):
        raise InputError(f"{path}: this BAM is not in BGZF blocks; copy it with `samtools view -b`")
    return "bam" if magic == bam.MAGIC else "cram" if magic == containers.MAGIC else "sam"
