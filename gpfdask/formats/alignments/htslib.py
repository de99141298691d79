"""Between BAM's records and SAM or CRAM, by htslib, through temporary files in a scratch folder.

pysam's samtools commands would do this without a loop in Python, but are not safe in threads.
"""

import contextlib
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pysam

from gpfdask.errors import InputError
from gpfdask.formats import bgzf
from gpfdask.formats.alignments import bam
from gpfdask.formats.alignments.encode import encode
from gpfdask.formats.header import SamHeader
from gpfdask.reads.schema import Reads
from gpfdask.storage.files import NO_ROOM, concatenate, naming_full_disk


class RecordError(Exception):
    """The record that follows `count` sound ones cannot be converted."""

    def __init__(self, count: int, cause: str = "a field is malformed or out of range") -> None:
        self.count, self.cause = count, cause


def to_records(
    pieces: Iterable[bytes], name: str, scratch: Path | None, reference: Path | None = None
) -> bytearray:
    """BAM's records for the SAM or CRAM file that the pieces make up."""
    with temporary_folder(scratch) as folder:
        source, target = Path(folder, name), Path(folder, "records", "records.bam")
        concatenate(source, pieces)
        target.parent.mkdir()
        with (
            _open(source, "r", reference) as records,
            _open(target, "wb0", template=records) as output,
        ):
            first = output.tell()
            _copy(records, output)
        return bgzf.read_between(target, first, target.stat().st_size << 16)


def from_reads(
    reads: Reads,
    header: SamHeader,
    path: Path,
    mode: str,
    scratch: Path | None,
    reference: Path | None = None,
    options: Sequence[str] = (),
) -> None:
    """Write a SAM file without its header (mode "w"), or a CRAM file (mode "wc")."""
    with temporary_folder(scratch) as folder:
        source = Path(folder, "records.bam")
        contents = bam.header_bytes(header), encode(reads).values
        concatenate(source, [*(bgzf.compress(content, level=0) for content in contents), bgzf.EOF])
        settings = {"add_sam_header": False, "format_options": [*map(str.encode, options)]}
        with (
            _open(source, "r") as records,
            naming_full_disk(path.parent),
            _open(path, mode, reference, template=records, **settings) as output,
        ):
            try:
                _copy(records, output)
            except RecordError as error:
                name = reads.name.to_strings()[min(error.count, reads.size - 1)]
                cause = "or one before it, cannot be written in this format"
                raise InputError(f"read {name}, {cause}") from None


@contextlib.contextmanager
def temporary_folder(scratch: Path | None) -> Iterator[str]:
    with (
        naming_full_disk(scratch or Path(tempfile.gettempdir())),
        tempfile.TemporaryDirectory(prefix="gpfdask-", dir=scratch) as folder,
    ):
        yield folder


@contextlib.contextmanager
def _open(
    path: Path, mode: Any, reference: Path | None = None, **settings: Any
) -> Iterator[pysam.AlignmentFile]:
    pysam.set_verbosity(0)  # its messages would name the temporary files; ours name the user's
    settings |= {"reference_filename": str(reference)} if reference else {}
    file = pysam.AlignmentFile(str(path), mode, check_sq=False, **settings)
    try:
        yield file
    except BaseException:
        try:
            file.close()
        except OSError as again:  # the same fault, but only closing says if the disk is full
            if again.errno in NO_ROOM:
                raise
        raise
    file.close()


def _copy(records: pysam.AlignmentFile, output: pysam.AlignmentFile) -> None:
    count, write = 0, output.write
    try:
        for record in records.fetch(until_eof=True):
            write(record)
            count += 1
    except OSError:
        raise RecordError(count) from None
