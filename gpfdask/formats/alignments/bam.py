"""BAM files. They are read and written without htslib, and with no Python for each read."""

import functools
import struct
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from gpfdask.errors import InputError
from gpfdask.formats import bgzf, binning, parts
from gpfdask.formats.alignments import headers, scan
from gpfdask.formats.alignments.chunk import Chunk, chunks_between
from gpfdask.formats.alignments.encode import encode, extents_of
from gpfdask.formats.header import SamHeader
from gpfdask.reads.schema import Reads

MAGIC = b"BAM\1"


def read_header(path: Path) -> tuple[SamHeader, int]:
    """The header, and the virtual offset of the first record."""
    bgzf.check_complete(path)
    fields = _HeaderFields(path)
    header = headers.parse(fields.sized(), path)
    contigs = [
        (fields.sized().partition(b"\0")[0].decode(errors="replace"), fields.number())
        for _ in range(fields.number())
    ]
    return _with_contigs(header, contigs, path), bgzf.virtual_offset(path, fields.at)


def split(path: Path, header: SamHeader, first: int, chunk_bytes: int) -> Iterator[Chunk]:
    """Nothing marks where a record starts, so the cuts are guesses, and reading proves them.

    The first chunk starts at a true record, and a chunk is decoded only if its last record ends
    exactly at the next cut. So either every cut is right, or the chunk before a wrong one fails.
    """
    guess = partial(scan.guess_start, contig_count=len(header.contigs.names))
    return chunks_between(bgzf.cuts(path, first, chunk_bytes, guess))


def write_part(reads: Reads, path: Path) -> None:
    parts.write(path, encode(reads), extents_of(reads))


def join_parts(written: list[Path], header: SamHeader, path: Path) -> None:
    runs = parts.join(path, header_bytes(header), written)
    if header.sort_order == "coordinate":
        binning.write_bam_index(path, runs, header.contigs.lengths)


@functools.lru_cache(2)  # each part of a SAM or CRAM file asks
def header_bytes(header: SamHeader) -> bytes:
    """The text, and then the contigs once more."""
    names, lengths = header.contigs
    contigs = (
        _sized(name.encode() + b"\0") + struct.pack("<I", length)
        for name, length in zip(names, lengths.tolist(), strict=True)
    )
    return b"".join(
        [MAGIC, _sized(headers.to_bytes(header)), struct.pack("<I", len(names)), *contigs]
    )


def _sized(text: bytes) -> bytes:
    return struct.pack("<I", len(text)) + text


def _with_contigs(header: SamHeader, contigs: list[tuple[str, int]], path: Path) -> SamHeader:
    """Records go by the binary list of contigs. The text may lack them, but may not differ."""
    names, lengths = header.contigs
    for number, (name, length) in enumerate(zip(names, lengths.tolist(), strict=True)):
        if contigs[number : number + 1] != [(name, length)]:
            raise InputError(
                f"{path}: the header's text and its binary list differ on contig {name}"
            )
    lacking = [{"SN": name, "LN": length} for name, length in contigs[len(names) :]]
    return headers.checked(header.with_records("SQ", lacking), path) if lacking else header


class _HeaderFields:
    """The fields after the magic number, inflated as far as they are asked for."""

    def __init__(self, path: Path) -> None:
        self.at = len(MAGIC)
        self._path, self._blocks, self._content = path, bgzf.blocks(path), bytearray()

    def number(self) -> int:
        return int.from_bytes(self._take(4), "little")

    def sized(self) -> bytes:
        return self._take(self.number())

    def _take(self, size: int) -> bytes:
        start, self.at = self.at, self.at + size
        while len(self._content) < self.at:
            if (block := next(self._blocks, None)) is None:
                raise InputError(f"{self._path}: the file ends inside its header")
            self._content += block.content
        return bytes(self._content[start : self.at])
