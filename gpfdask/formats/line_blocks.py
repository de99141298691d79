"""Text that is read from start to end, in blocks of whole lines."""

import codecs
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.errors import InputError
from gpfdask.formats.text import BLOCK, LONGEST_LINE, check_line_ends, open_binary
from gpfdask.reads.ragged import Array, Ragged


def line_blocks(path: Path) -> Iterator[tuple[pa.Array, Array]]:
    """Yield lines without their ends, and their numbers in the file."""
    first = 1
    with open_binary(path) as file:
        while block := file.read(BLOCK):
            check_line_ends(block, path)
            if first == 1:
                block = block.removeprefix(codecs.BOM_UTF8)
            if len(rest := file.readline(LONGEST_LINE)) == LONGEST_LINE:
                raise InputError(f"{path}: a line is longer than {LONGEST_LINE:,} bytes")
            lines = as_strings(split_lines(np.frombuffer(block + rest, np.uint8)))
            yield lines, first + np.arange(len(lines))
            first += len(lines)


def split_lines(text: Array) -> Ragged:
    """Each line with its end, which the last may lack."""
    return Ragged(text, np.r_[0, np.flatnonzero(text[:-1] == ord("\n")) + 1, len(text)])


def as_strings(lines: Ragged) -> pa.Array:
    """Without their line ends. Bytes that are not UTF-8 are replaced."""
    texts = lines.to_binary()
    try:
        texts = texts.cast(pa.string())
    except pa.ArrowInvalid:
        texts = pa.array([one.decode(errors="replace") for one in texts.to_pylist()], pa.string())
    return pc.ascii_rtrim(texts, "\r\n")


def joined_lines(lines: pa.Array) -> Ragged:
    """Each line with a line end, in one buffer."""
    return Ragged.from_arrow(pc.binary_join_element_wise(lines.cast(pa.string()), "\n", ""))


def captured(texts: pa.Array, pattern: str) -> pa.Array:
    """What the pattern's one named group matches in each text; null where it is not found."""
    return pc.struct_field(pc.extract_regex(texts, pattern), 0)
