"""CRAM files. They are cut and joined between containers, whose insides are left to htslib."""

import gzip
import tempfile
from pathlib import Path

from gpfdask.errors import InputError
from gpfdask.files import concatenate, write_whole
from gpfdask.formats.alignments import containers, headers, htslib
from gpfdask.formats.alignments.chunk import Chunk, chunks_between
from gpfdask.formats.alignments.reference import locate_contigs, with_checksums
from gpfdask.formats.header import SamHeader
from gpfdask.reads.flags import UNMAPPED
from gpfdask.reads.ragged import join
from gpfdask.reads.schema import Reads
from gpfdask.reads.tags import has_tag, integer_tag

_BYTES_PER_RECORD = 120  # in BAM, roughly, besides bases and qualities
_OPTIONS = ("version=3.0", "store_md=1", "store_nm=1", "slices_per_container=1", "ignore_md5=1")


def read_header(path: Path, reference: Path | None) -> tuple[SamHeader, int]:
    """The header, which must fit the reference, and where the next container starts."""
    text, first = containers.header_text(path)
    header = headers.parse(text, path)
    if reference:
        with_checksums(header, reference, str(path))
    else:  # it may need none, and only decoding can tell
        one = next(containers.containers(path, first, path.stat().st_size), None)
        read_records(path, header, Chunk(0, first, one.end if one else first), None)
    return header, first


def split(path: Path, first: int, chunk_bytes: int) -> list[Chunk]:
    cuts, gathered, size = [first], 0, path.stat().st_size
    for container in containers.containers(path, first, size):
        if gathered >= chunk_bytes and container.records:
            cuts.append(container.start)
            gathered = 0
        gathered += container.records * _BYTES_PER_RECORD + container.bases * 3 // 2
    return chunks_between([*cuts, size])


def read_records(path: Path, header: SamHeader, chunk: Chunk, reference: Path | None) -> bytearray:
    """The chunk's containers as BAM's records."""
    with path.open("rb") as file:
        minor_version = file.read(containers.DEFINITION_SIZE)[5]
        file.seek(chunk.start)
        body = file.read(chunk.end - chunk.start)
    start = containers.file_start(headers.to_bytes(headers.bare(header)), minor_version)
    try:  # under the file's own name, after which htslib names the reads that have none
        return htslib.to_records([start, body, containers.EOF], path.name, reference)
    except htslib.RecordError as error:
        raise _undecodable(path, header, chunk, reference, error.count) from None


def write_part(reads: Reads, header: SamHeader, path: Path, reference: Path | None) -> None:
    """Write the containers of the reads alone."""
    # One contig to a container, so that the index can be made from their heads.
    options = [*_OPTIONS, *["multi_seq_per_slice=0"] * (header.sort_order == "coordinate")]
    if reference:
        locate_contigs(header, reference, "the CRAM to be written")
        # Any M5 stops htslib from digesting the whole genome for a header that is dropped.
        reads, header = _with_absences_noted(reads), headers.bare(header, M5="0" * 32)
    else:
        options, header = [*options, "no_ref=1"], headers.bare(header)
    with tempfile.TemporaryDirectory(prefix="gpfdask-") as folder:
        whole = Path(folder, "part.cram")
        htslib.from_reads(reads, header, whole, "wc", reference, options)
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


def _undecodable(
    path: Path, header: SamHeader, chunk: Chunk, reference: Path | None, decoded: int
) -> InputError:
    """Blame the container that holds the first record that was not decoded."""
    for container in containers.containers(path, chunk.start, chunk.end):
        decoded -= container.records
        if decoded < 0:
            break
    names = header.contigs.names
    place = f"the container at byte {container.start}"
    if 0 <= container.contig < len(names):
        place += f", on contig {names[container.contig]},"
    if container.contig == -1:
        return InputError(f"{path}: {place} is damaged")
    if reference:
        return InputError(f"{path}: {place} is damaged, or was not made with {reference}")
    return InputError(
        f"{path}: {place} cannot be decoded alone; give the reference that it was made with"
    )
