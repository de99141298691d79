"""CRAM files. They are cut and joined between containers, whose insides are left to htslib.

The format itself changes a few things: RG becomes the last tag, = and X in a CIGAR become M, an
unmapped read has no CIGAR or mapping quality, and an unpaired read no mate's contig.
"""

import gzip
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gpfdask.errors import InputError
from gpfdask.formats.alignments import containers, headers, htslib
from gpfdask.formats.alignments.chunk import Chunk, chunks_between
from gpfdask.formats.alignments.reference import contig_names, with_checksums
from gpfdask.formats.header import SamHeader
from gpfdask.reads.flags import UNMAPPED
from gpfdask.reads.ragged import Ragged, join, offsets_of
from gpfdask.reads.schema import Reads
from gpfdask.reads.tags import has_tag, integer_tag
from gpfdask.storage.files import concatenate, write_whole
from gpfdask.waits import open_metered

_BYTES_PER_RECORD = 120  # in BAM, roughly, besides bases and qualities
_OPTIONS = ("version=3.0", "store_md=1", "store_nm=1", "slices_per_container=1", "ignore_md5=1")


def read_header(path: Path, reference: Path | None) -> tuple[SamHeader, int]:
    """The header, which must fit the reference, and where the next container starts."""
    text, first = containers.header_text(path)
    header = headers.parse(text, path)
    if reference:
        with_checksums(header, reference, str(path))
    # Reads on a contig that the reference lacks may not need it, and only decoding can tell.
    if absent := _absent_contigs(header, reference):
        absent.add(containers.SEVERAL_CONTIGS)
        every = containers.containers(path, first, path.stat().st_size)
        if one := next((one for one in every if one.contig in absent), None):
            read_records(path, header, Chunk(0, one.start, one.end), reference)
    return header, first


def split(path: Path, first: int, chunk_bytes: int) -> Iterator[Chunk]:
    return chunks_between(_cuts(path, first, chunk_bytes))


def _cuts(path: Path, first: int, chunk_bytes: int) -> Iterator[int]:
    yield first
    gathered, size = 0, path.stat().st_size
    for container in containers.containers(path, first, size):
        if gathered >= chunk_bytes and container.records:
            yield container.start
            gathered = 0
        gathered += container.records * _BYTES_PER_RECORD + container.bases * 3 // 2
    yield size


def read_records(
    path: Path, header: SamHeader, chunk: Chunk, reference: Path | None, scratch: Path | None = None
) -> bytearray:
    """The chunk's containers as BAM's records."""
    with open_metered(path) as file:
        minor_version = file.read(containers.DEFINITION_SIZE)[5]
        file.seek(chunk.start)
        body = file.read(chunk.end - chunk.start)
    start = containers.file_start(headers.to_bytes(headers.bare(header)), minor_version)
    try:  # under the file's own name, after which htslib names the reads that have none
        return htslib.to_records([start, body, containers.EOF], path.name, scratch, reference)
    except htslib.RecordError as error:
        cause = _cause(_blame(path, chunk, error.count), header, reference)
        raise InputError(f"{path}: {cause}") from None


def write_part(
    reads: Reads, header: SamHeader, path: Path, reference: Path | None, scratch: Path | None
) -> None:
    """Write the containers of the reads alone."""
    reads, options = reads._replace(cigar=_without_empty_operations(reads.cigar)), [*_OPTIONS]
    if header.sort_order == "coordinate":
        options.append("multi_seq_per_slice=0")  # so that the containers' heads give the index
    if reference:
        if absent := _absent_contigs(header, reference) & set(np.unique(reads.contig).tolist()):
            name = header.contigs.names[min(absent)]
            raise InputError(f"{reference}: CRAM cannot be written, as contig {name} is not in it")
        # Any M5 stops htslib from digesting the whole genome for a header that is dropped.
        reads, header = _with_absences_noted(reads), headers.bare(header, M5="0" * 32)
    else:
        options, header = [*options, "no_ref=1"], headers.bare(header)
    with htslib.temporary_folder(scratch) as folder:
        whole = Path(folder, "part.cram")
        htslib.from_reads(reads, header, whole, "wc", scratch, reference, options)
        _, first = containers.header_text(whole)
        write_whole(path, whole.read_bytes()[first : -len(containers.EOF)])


def join_parts(
    parts: list[Path], header: SamHeader, path: Path, reference: Path | None, threads: int
) -> None:
    if reference:
        header = with_checksums(header, reference, path.name, threads)
    start = containers.file_start(headers.to_bytes(header))
    concatenate(path, [start, *parts, containers.EOF])
    if header.sort_order == "coordinate":
        _write_index(path, len(start))


def _absent_contigs(header: SamHeader, reference: Path | None) -> set[int]:
    present = contig_names(reference)
    return {number for number, name in enumerate(header.contigs.names) if name not in present}


def _without_empty_operations(cigars: Ragged) -> Ragged:
    """CRAM drops them anyway, and htslib cannot read back a last one that it has written."""
    is_kept = cigars.values >> 4 > 0
    return Ragged(cigars.values[is_kept], offsets_of(is_kept)[cigars.offsets])


def _with_absences_noted(reads: Reads) -> Reads:
    """A decoder makes up MD and NM for reads that had none, unless htslib's tag cF forbids it.

    The decoder then drops that tag.
    """
    absent = ~has_tag(reads.tags, "MD") + 2 * ~has_tag(reads.tags, "NM")
    notes = integer_tag("cF", absent, (absent > 0) & (reads.flag & UNMAPPED == 0))
    return reads._replace(tags=join(reads.tags, notes))


def _write_index(path: Path, first: int) -> None:
    lines = []
    for one in containers.containers(path, first, path.stat().st_size):
        for start in one.slice_starts:  # one, or none in the last container
            size = one.end - one.body_start - start
            lines.append(f"{one.contig}\t{one.pos}\t{one.span}\t{one.start}\t{start}\t{size}\n")
    Path(f"{path}.crai").write_bytes(gzip.compress("".join(lines).encode(), mtime=0))


def _blame(path: Path, chunk: Chunk, decoded: int) -> containers.Container:
    """The container of the first record that was not decoded."""
    for container in containers.containers(path, chunk.start, chunk.end):
        decoded -= container.records
        if decoded < 0:
            break
    return container


def _cause(container: containers.Container, header: SamHeader, reference: Path | None) -> str:
    absent = _absent_contigs(header, reference)
    if container.contig != containers.SEVERAL_CONTIGS:
        absent &= {container.contig}
    if not absent:
        doubt = f", or was not made with {reference}" if reference else ""
        return f"the container at byte {container.start} is damaged{doubt}"
    name = header.contigs.names[min(absent)]
    lack = f"contig {name} is not in {reference}" if reference else f"it needs contig {name}"
    return f"{lack}; give the reference that the CRAM was made with"
