"""The records of an indexed VCF, BCF or BED file that lie in some spans, on disk or at a URL.

Most records of a large catalogue are not wanted, so kernels place them without parsing them.
"""

import re
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

import deflate
import numpy as np
import pyarrow as pa
import pysam

from gpfdask.errors import InputError
from gpfdask.formats import bcf
from gpfdask.formats.line_blocks import as_strings, split_lines
from gpfdask.formats.tabix import Index, Layout, read_index
from gpfdask.formats.text import LONGEST_LINE
from gpfdask.jit import kernel
from gpfdask.reads.ragged import Array, Ragged, row
from gpfdask.storage.remote_reading import RemoteRanges
from gpfdask.storage.urls import is_url
from gpfdask.waits import open_metered

LARGEST_BLOCK, BLOCK_HEAD = 1 << 16, 18
BLOCK = 1 << 20  # bytes of content at a time
MOST_FETCHED = 1 << 23  # bytes in one request; the first are smaller, since few may be needed
VCF_FORMAT, REF_COLUMN = 2, 4
TAB, ZERO = ord("\t"), ord("0")
NO_RECORDS = re.compile(rb"(?:\s|#[^\n]*+)*+")
BCF_HEAD = 9  # its magic, and the length of its header


class Records(NamedTuple):
    """Of one contig, in the file's own form. Their extents count from 0."""

    start: Array
    end: Array
    content: Ragged


@dataclass(frozen=True)
class IndexedFile:
    address: str
    index_path: Path

    @property
    def index(self) -> Index:
        return read_index(self.index_path)

    def open(self) -> BinaryIO:
        if is_url(self.address):
            return cast(BinaryIO, RemoteRanges(self.address))
        return open_metered(Path(self.address))

    def head(self) -> bytes:
        """Check that the index is this file's, and return what comes before its first record."""
        firsts = [int(one.chunks[:, 2].min()) for one in self.index.contigs if len(one.chunks)]
        with self.open() as file:
            size = file.seek(0, 2)
            if firsts and not self._ends_as_indexed(file, size):
                raise self._misfit()
            return b"".join(self._content(file, 0, min(firsts, default=size << 16)))

    def records(self, file: BinaryIO, contig: int, starts: Array, ends: Array) -> Iterator[Records]:
        """At least those that overlap some stretches, which are in order and apart."""
        layout = self.index.layout
        split = _text_splitter(layout) if layout else _bcf_records
        for first, last in self.index.contigs[contig].ranges(starts, ends):
            rest = bytearray()
            for content in self._content(file, first, last):
                records = split(np.frombuffer(rest := rest + content, np.uint8))
                if len(rest := rest[records.content.offsets[-1] :]) > LONGEST_LINE:
                    raise self._misfit()
                yield records
                if records.content.size and records.start[-1] >= ends[-1]:
                    return
            if rest and layout:  # the file's last line may have no end
                yield split(np.frombuffer(rest + b"\n", np.uint8))

    def as_lines(self, records: Ragged, head: bytes, scratch: Path | None) -> pa.Array:
        """The text of records. For BCF, htslib makes it, which needs the file's `head`."""
        if self.index.layout:
            return as_strings(records)
        with tempfile.TemporaryFile(dir=scratch) as raw:
            raw.writelines([head, records.values.data])
            raw.seek(0)
            try:
                with pysam.VariantFile(raw) as file:
                    return pa.array([str(record)[:-1] for record in file], pa.string())
            except (OSError, ValueError) as error:
                raise InputError(f"{self.address}: the file is damaged ({error})") from None

    def _ends_as_indexed(self, file: BinaryIO, size: int) -> bool:
        """Whether the records end just where the index says, which any change of length undoes."""
        start, within = divmod(self.index.end, 1 << 16)
        if not 0 <= size - start <= 2 * LARGEST_BLOCK:
            return False
        tail = b"".join(self._content(file, start << 16, size << 16))
        return within <= len(tail) and bool(NO_RECORDS.fullmatch(tail, within))

    def _content(self, file: BinaryIO, first: int, last: int) -> Iterator[bytearray]:
        """The content between two virtual offsets, a block at a time."""
        held = bytearray()
        for start, block in self._blocks(file, first >> 16, (last >> 16) + bool(last & 0xFFFF)):
            end = last & 0xFFFF if start == last >> 16 else len(block)
            held += block[first & 0xFFFF if start == first >> 16 else 0 : end]
            if len(held) >= BLOCK:
                yield held
                held = bytearray()
        yield held

    def _blocks(self, file: BinaryIO, start: int, end: int) -> Iterator[tuple[int, bytearray]]:
        """The BGZF blocks that start between two bytes, each with its place."""
        file.seek(start)
        data, at, most = b"", 0, 2 * LARGEST_BLOCK
        while start < end:
            size = int.from_bytes(data[at + BLOCK_HEAD - 2 : at + BLOCK_HEAD], "little") + 1
            if len(data) - at < max(size, BLOCK_HEAD):
                if not (more := file.read(min(end - start + LARGEST_BLOCK, most, MOST_FETCHED))):
                    raise self._misfit()
                data, at, most = data[at:] + more, 0, 2 * most
                continue
            try:
                block = deflate.gzip_decompress(data[at : at + size], LARGEST_BLOCK)
            except (deflate.DeflateError, ValueError):
                raise self._misfit() from None
            yield start, block
            start, at = start + size, at + size

    def _misfit(self) -> InputError:
        return InputError(
            f"{self.address} is damaged, or is not the file that its index was made for; fetch it"
            " again, or make the index anew"
        )


def header_lines(head: bytes) -> list[str]:
    """The lines of what `IndexedFile.head` returns."""
    text = head[BCF_HEAD:].rstrip(b"\0") if head.startswith(bcf.MAGIC) else head
    return list(filter(None, map(str.strip, text.decode("utf-8-sig", "replace").splitlines())))


def bcf_contigs(lines: list[str]) -> dict[str, int]:
    """The number that a BCF file's header gives to each contig."""
    found = (re.match(r"##contig=<ID=([^,>]+)(?:.*,IDX=(\d{1,9}))?", line) for line in lines)
    return {one[1]: int(one[2] or at) for at, one in enumerate(filter(None, found))}


def _text_splitter(layout: Layout) -> Callable[[Array], Records]:
    is_vcf = layout.format & 0xFFFF == VCF_FORMAT
    last_column = REF_COLUMN if is_vcf else layout.end or layout.start

    def split(text: Array) -> Records:
        lines = split_lines(text)
        if not len(text) or text[-1] != ord("\n"):
            lines = lines.slice(0, lines.size - 1)
        start, end, width = _numbers_in_columns(lines, layout.start - 1, last_column - 1)
        start -= layout.first_position
        return Records(start, start + width if is_vcf else np.maximum(end, start + 1), lines)

    return split


@kernel
def _numbers_in_columns(lines: Ragged, first: int, second: int) -> tuple[Array, Array, Array]:
    """The number in each of two columns of each line, and the second column's width."""
    count = len(lines.offsets) - 1
    firsts, seconds = np.zeros(count, np.int64), np.zeros(count, np.int64)
    widths = np.zeros(count, np.int64)
    for number in range(count):
        column = 0
        for letter in row(lines, number):
            if letter == TAB:
                column += 1
                if column > max(first, second):
                    break
            elif letter >= ZERO:
                if column == first:
                    firsts[number] = firsts[number] * 10 + np.int64(letter) - ZERO
                if column == second:
                    seconds[number] = seconds[number] * 10 + np.int64(letter) - ZERO
                    widths[number] += 1
    return firsts, seconds, widths


def _bcf_records(content: Array) -> Records:
    offsets = _bcf_offsets(content)
    place = content[offsets[:-1, None] + np.arange(12, 20)].view("<i4").astype(np.int64)
    return Records(place[:, 0], place.sum(axis=1), Ragged(content[: offsets[-1]], offsets))


@kernel
def _bcf_offsets(content: Array) -> Array:
    """Where each whole record starts. It begins with the lengths of its two parts."""
    offsets, count = np.zeros(len(content) // 32 + 1, np.int64), 0
    while offsets[count] + 32 <= len(content):
        end = offsets[count] + 8
        for at in range(8):
            end += np.int64(content[offsets[count] + at]) << 8 * (at % 4)
        if end > len(content) or end < offsets[count] + 32:
            break
        count += 1
        offsets[count] = end
    return offsets[: count + 1]
