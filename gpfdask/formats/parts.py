"""The parts of a BGZF file, which tasks compress and take notes on, for the file's index."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gpfdask.formats import bgzf, binning
from gpfdask.reads.ragged import Array, Ragged, offsets_of
from gpfdask.storage.files import concatenate, write_whole


def write(path: Path, records: Ragged, extents: binning.Extents, level: int = bgzf.LEVEL) -> None:
    blocks = bgzf.compress_blocks(records.values, level)
    block_starts = offsets_of(np.array([len(block) for block in blocks], np.int64))
    block, within = np.divmod(records.offsets[:-1], bgzf.BLOCK_SIZE)
    offsets = np.r_[block_starts[block] << 16 | within, block_starts[-1] << 16]
    write_whole(_notes(path), binning.runs_of(extents, offsets).tobytes())
    write_whole(path, b"".join(blocks))


def join(path: Path, header: bytes, parts: Sequence[Path]) -> Array:
    """Use the parts up, and return the file's runs."""
    head = bgzf.compress(header)
    runs, start = [np.empty(0, binning.RUN)], len(head)
    for part in parts:
        runs.append(binning.moved(np.fromfile(_notes(part), binning.RUN), start))
        start += part.stat().st_size
        _notes(part).unlink()
    concatenate(path, [head, *parts, bgzf.EOF])
    return np.concatenate(runs)


def _notes(part: Path) -> Path:
    return part.with_name(f"{part.name}.runs")
