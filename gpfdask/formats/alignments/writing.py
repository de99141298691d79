"""Writing: tasks make parts in parallel, and joining them only copies bytes."""

from pathlib import Path
from typing import Literal, cast, get_args

import numpy as np

from gpfdask.errors import InputError
from gpfdask.files import concatenate, write_whole
from gpfdask.formats import bgzf
from gpfdask.formats.alignments import headers, index
from gpfdask.formats.alignments.encode import encode
from gpfdask.formats.header import SamHeader
from gpfdask.reads.ragged import offsets_of
from gpfdask.reads.schema import Reads

Kind = Literal["bam", "cram", "sam"]


def kind_of(path: Path) -> Kind:
    """The format that an output's name asks for."""
    kind = path.suffix.lower().removeprefix(".")
    if kind not in get_args(Kind):
        raise InputError(f"{path}: the name must end in .bam, .cram or .sam")
    return cast(Kind, kind)


def write_part(
    reads: Reads, header: SamHeader, path: Path, kind: Kind, reference: Path | None = None
) -> None:
    """Write one partition, whole or not at all. BAM does not look at the header."""
    _write_bam_part(reads, path)


def join_parts(
    parts: list[Path],
    header: SamHeader,
    path: Path,
    kind: Kind,
    reference: Path | None = None,
    threads: int = 1,
) -> None:
    """Use up the parts to make one file, and its index if the header says that it is sorted."""
    _join_bam(parts, header, path)


def _write_bam_part(reads: Reads, path: Path) -> None:
    records = encode(reads)
    blocks = bgzf.compress_blocks(records.values)
    block_starts = offsets_of(np.array([len(block) for block in blocks], np.int64))
    block, within = np.divmod(records.offsets[:-1], bgzf.BLOCK_SIZE)
    offsets = np.r_[block_starts[block] << 16 | within, block_starts[-1] << 16]
    write_whole(_notes(path), index.runs_of(reads, offsets).tobytes())
    write_whole(path, b"".join(blocks))


def _join_bam(parts: list[Path], header: SamHeader, path: Path) -> None:
    head = bgzf.compress(headers.to_bam(header))
    if header.sort_order == "coordinate":
        runs, start = [np.empty(0, index.RUN)], len(head)
        for part in parts:
            runs.append(index.moved(np.fromfile(_notes(part), index.RUN), start))
            start += part.stat().st_size
        index.write_index(path, np.concatenate(runs), header.contigs.lengths)
    concatenate(path, [head, *parts, bgzf.EOF])
    for part in parts:
        _notes(part).unlink()


def _notes(part: Path) -> Path:
    """Where a part's notes for the index lie."""
    return part.with_name(f"{part.name}.runs")
