"""SAM files: plain, or compressed by gzip or bgzip."""

import gzip
import io
import itertools
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gpfdask.errors import InputError
from gpfdask.formats import bgzf
from gpfdask.formats.alignments import headers, htslib
from gpfdask.formats.alignments.chunk import Chunk, chunks_between
from gpfdask.formats.header import SamHeader
from gpfdask.formats.text import check_encoding, check_line_ends
from gpfdask.reads.schema import Reads
from gpfdask.storage.files import concatenate, staging
from gpfdask.waits import open_metered

# Plain gzip cannot be entered in the middle, so each task inflates all that precedes its chunk.
MAX_GZIP_CONTENT = 4 << 30
FIRST_BYTES = 1 << 16  # by which the encoding and the line ends are told

_GZIP_MAGIC = b"\x1f\x8b"


@contextmanager
def open_content(path: Path) -> Iterator[io.BufferedIOBase]:
    """A file's bytes, inflated if they are gzip."""
    try:
        with gzip.open(path) if _is_gzip(path) else open_metered(path) as content:
            yield content
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: the compressed file is damaged or cut short ({error})") from None


def read_header(path: Path) -> tuple[SamHeader, int]:
    """The header, and where the first record starts."""
    with open_content(path) as content:
        check_encoding(start := content.read(FIRST_BYTES), path)
        check_line_ends(start, path)  # or all its reads would pass for one line of the header
    with open_content(path) as content:
        text = b"".join(_header_lines(content))
    if not bgzf.is_bgzf(path):
        return headers.parse(text, path), len(text)
    bgzf.check_complete(path)
    return headers.parse(text, path), bgzf.virtual_offset(path, len(text))


def split(path: Path, first: int, chunk_bytes: int) -> Iterator[Chunk]:
    if bgzf.is_bgzf(path):
        return chunks_between(bgzf.cuts(path, first, chunk_bytes, _second_line))
    size, cuts = _content_size(path), [first]
    with open_content(path) as content:
        while cuts[-1] + chunk_bytes < size:
            cuts.append(content.seek(cuts[-1] + chunk_bytes) + len(content.readline()))
    return chunks_between([first, *(cut for cut in cuts[1:] if cut < size), size])


def read_records(path: Path, header: SamHeader, chunk: Chunk, scratch: Path | None) -> bytearray:
    """The chunk's lines as BAM's records."""
    text = _text(path, chunk)
    try:
        _check_lines(records := _without_blank_lines(text), header)
        pieces = [headers.to_bytes(headers.bare(header)), records]
        return htslib.to_records(pieces, "lines.sam", scratch)
    except htslib.RecordError as error:
        filled = [number for number, line in enumerate(io.BytesIO(text), 1) if not line.isspace()]
        number = _lines_before(path, chunk) + [*filled, len(filled) + 1][error.count]
        raise InputError(f"{path}: line {number}: {error.cause}") from None


def write_part(reads: Reads, header: SamHeader, path: Path, scratch: Path | None) -> None:
    with staging(path.parent) as hidden:
        htslib.from_reads(reads, headers.bare(header), hidden / path.name, "w", scratch)


def join_parts(parts: list[Path], header: SamHeader, path: Path) -> None:
    concatenate(path, [headers.to_bytes(header), *parts])


def _is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == _GZIP_MAGIC


def _content_size(path: Path) -> int:
    if not _is_gzip(path):
        return path.stat().st_size
    with open_content(path) as content:
        if (size := content.seek(MAX_GZIP_CONTENT)) == MAX_GZIP_CONTENT:
            raise InputError(f"{path}: too large to read as plain gzip; compress it with bgzip")
    return size


def _header_lines(content: io.BufferedIOBase) -> Iterator[bytes]:
    while content.read(1) == b"@":
        yield b"@" + content.readline()


def _second_line(text: bytearray) -> int:
    return text.find(b"\n") + 1 or -1


def _text(path: Path, chunk: Chunk) -> bytes:
    if bgzf.is_bgzf(path):
        return bytes(bgzf.read_between(path, chunk.start, chunk.end))
    with open_content(path) as content:
        content.seek(chunk.start)
        return content.read(chunk.end - chunk.start)


def _without_blank_lines(text: bytes) -> bytes:
    return b"".join(line for line in io.BytesIO(text) if not line.isspace())


def _check_lines(text: bytes, header: SamHeader) -> None:
    """Refuse what htslib would pass: it takes a read on an unknown contig for an unmapped one."""
    contigs = {b"*", *map(str.encode, header.contigs.names)}
    mate_contigs = contigs | {b"="}
    for count, line in enumerate(io.BytesIO(text)):
        fields = line.split(b"\t", 10)
        if len(fields) < 11 or line.startswith(b"@"):
            raise htslib.RecordError(count, "this is not a SAM record, which has 11 fields or more")
        if fields[2] not in contigs or fields[6] not in mate_contigs:
            name = fields[6] if fields[2] in contigs else fields[2]
            raise htslib.RecordError(
                count, f"contig {name.decode(errors='replace')!r} is not in the header"
            )


def _lines_before(path: Path, chunk: Chunk) -> int:
    """Slow, and only needed for a message."""
    distance = chunk.start
    if bgzf.is_bgzf(path):
        before = itertools.takewhile(
            lambda block: block.start < chunk.start >> 16, bgzf.blocks(path)
        )
        distance = sum(len(block.content) for block in before) + (chunk.start & 0xFFFF)
    with open_content(path) as content:
        ends = itertools.accumulate(map(len, content))
        return sum(1 for _ in itertools.takewhile(lambda end: end <= distance, ends))
