"""Writing: tasks make parts in parallel, and joining them only copies bytes."""

from pathlib import Path
from typing import Literal, cast, get_args

from gpfdask.errors import InputError
from gpfdask.formats.alignments import bam, cram, sam
from gpfdask.formats.header import SamHeader
from gpfdask.reads.schema import Reads

Kind = Literal["bam", "cram", "sam"]


def kind_of(path: Path) -> Kind:
    """The format that an output's name asks for."""
    kind = path.suffix.lower().removeprefix(".")
    if kind not in get_args(Kind):
        raise InputError(f"{path}: the name must end in .bam, .cram or .sam")
    return cast(Kind, kind)


def write_part(
    reads: Reads,
    header: SamHeader,
    path: Path,
    kind: Kind,
    reference: Path | None = None,
    scratch: Path | None = None,
) -> None:
    """Write one partition, whole or not at all.

    SAM and CRAM pass through temporary files in `scratch`. BAM does not look at the header.
    """
    match kind:
        case "bam":
            bam.write_part(reads, path)
        case "cram":
            cram.write_part(reads, header, path, reference, scratch)
        case "sam":
            sam.write_part(reads, header, path, scratch)


def join_parts(
    parts: list[Path],
    header: SamHeader,
    path: Path,
    kind: Kind,
    reference: Path | None = None,
    threads: int = 1,
) -> None:
    """Use up the parts to make one file, and its index if the header says that it is sorted."""
    match kind:
        case "bam":
            bam.join_parts(parts, header, path)
        case "cram":
            cram.join_parts(parts, header, path, reference, threads)
        case "sam":
            sam.join_parts(parts, header, path)
