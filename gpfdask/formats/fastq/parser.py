"""FASTQ text as arrays, with every byte checked. Records may span lines, and end in CRLF."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpfdask.errors import InputError
from gpfdask.jit import helper, kernel
from gpfdask.reads.buffers import borrowed, move
from gpfdask.reads.ragged import Array, Ragged, join, offsets_of
from gpfdask.reads.schema import MAX_READ_LENGTH

LONGEST_NAME = 254
SPACE = ord(" ")

BASES = np.zeros(256, np.uint8)
BASES[list(b"ACGTNMRWSYKVHDBU")] = BASES[list(b"acgtnmrwsykvhdbu")] = list(b"ACGTNMRWSYKVHDBT")
BASES[ord(".")] = ord("N")

FINE, UNFINISHED, NO_TITLE, BAD_NAME, BAD_BASE, TOO_LONG, BAD_QUALITY, UNEQUAL, IS_FASTA = range(9)
CAUSES = {
    UNFINISHED: "the file ends inside this record, so it is cut short",
    NO_TITLE: "not FASTQ: a record should start with '@'",
    BAD_NAME: f"a read's name must be 1 to {LONGEST_NAME} printable ASCII characters",
    BAD_BASE: "the sequence holds something that is not a base (colour space is not supported)",
    TOO_LONG: f"the read has over {MAX_READ_LENGTH:,} bases; gpfdask is for short reads",
    BAD_QUALITY: "a quality is not a printable ASCII character",
    UNEQUAL: "the read has not as many qualities as bases",
    IS_FASTA: "this is FASTA, which has no base qualities; FASTQ is needed",
}


class Records(NamedTuple):
    name: Ragged  # up to the first space, without /1 or /2
    seq: Ragged
    qual: Ragged  # the file's characters

    @staticmethod
    def concat(parts: Sequence["Records"]) -> "Records":
        return Records._make(map(Ragged.concat, zip(*parts, strict=True)))

    @staticmethod
    def in_turn(first: "Records", second: "Records") -> "Records":
        """Each record of the first, followed by that of the second."""
        return Records._make(
            Ragged(join(*both).values, offsets_of(np.ravel([x.lengths for x in both], "F")))
            for both in zip(first, second, strict=True)
        )

    def take(self, rows: Array) -> "Records":
        return Records._make(column.take(rows) for column in self)


def parse(text: Array, is_last: bool, path: Path, before: int) -> tuple[Records, Array]:
    """The whole records of `text`, and the offset of each and of what is left.

    `before` is the number of records before the text, for messages.
    """
    line_ends = np.flatnonzero(text == ord("\n"))
    if is_last:
        line_ends = np.append(line_ends, len(text))
    most = len(line_ends) // 3 + 2
    name, seq, qual = (Ragged(np.empty_like(text), np.zeros(most, np.int64)) for _ in range(3))
    starts = np.zeros(most, np.int64)
    count, outcome = _parse(text, line_ends, Records(name, seq, qual), starts)
    if outcome != FINE and (is_last or outcome != UNFINISHED):
        shown = text[starts[count] :][:60].tobytes().lstrip().split(b"\n")[0].strip()
        place = f"record {before + count + 1:,} ({repr(shown)[1:]})"
        raise InputError(f"{path}, {place}: {CAUSES[outcome]}")
    return Records(*(column.slice(0, count) for column in (name, seq, qual))), starts[: count + 1]


def to_text(name: Ragged, seq: Ragged, qual: Ragged) -> bytes:
    """The other way, from Phred values."""
    rows = np.zeros(name.size, np.int64)
    at, end, plus = (Ragged.of([text]).take(rows) for text in ("@", "\n", "\n+\n"))
    letters = qual._replace(values=qual.values + np.uint8(33))
    return join(at, name, end, seq, plus, letters, end).values.tobytes()


@kernel
def _parse(text: Array, line_ends: Array, records: Records, starts: Array) -> tuple[int, int]:
    text, line_ends, (name, seq, qual) = borrowed((text, line_ends, records))
    count = line = 0
    while line < len(line_ends):
        title = _line(text, line_ends, line)
        line += 1
        if len(title) == 0:
            continue
        if title[0] != ord("@"):
            return count, IS_FASTA if title[0] == ord(">") else NO_TITLE
        name_length = _copy_name(name.values[name.offsets[count] :], title[1:])
        if name_length == 0:
            return count, BAD_NAME
        at = seq.offsets[count]
        line, length, outcome = _copy_bases(seq.values[at:], text, line_ends, line)
        if outcome == FINE:
            line, outcome = _copy_qualities(qual.values[at : at + length], text, line_ends, line)
        if outcome != FINE:
            return count, outcome
        count += 1
        name.offsets[count] = name.offsets[count - 1] + name_length
        seq.offsets[count] = qual.offsets[count] = at + length
        starts[count] = min(line_ends[line - 1] + 1, len(text))
    return count, FINE


@helper
def _line(text: Array, line_ends: Array, line: int) -> Array:
    start, end = line_ends[line - 1] + 1 if line else 0, line_ends[line]
    while end > start and (text[end - 1] == SPACE or 9 <= text[end - 1] <= 13):
        end -= 1
    return text[start:end]


@helper
def _copy_name(name: Array, title: Array) -> int:
    """Return its length, or 0 if it cannot be a name."""
    length = 0
    while length < len(title) and SPACE < title[length] < 127:
        length += 1
    if length < len(title) and title[length] != SPACE and title[length] != ord("\t"):
        return 0
    if length > 2 and title[length - 2] == ord("/") and ord("1") <= title[length - 1] <= ord("3"):
        length -= 2
    move(name, title[:length])
    return length if length <= LONGEST_NAME else 0


@helper
def _copy_bases(seq: Array, text: Array, line_ends: Array, first: int) -> tuple[int, int, int]:
    """Copy the lines up to '+'. Return the line after that, the length, and the outcome."""
    length = 0
    for line in range(first, len(line_ends)):
        letters, target = _line(text, line_ends, line), seq[length:]
        if len(letters) and letters[0] == ord("+"):
            return line + 1, length, FINE
        length += len(letters)
        move(target, letters)
        for at in range(0 if _is_all_acgt(letters) else len(letters)):
            target[at] = BASES[letters[at]]
            if target[at] == 0:
                return line, length, BAD_BASE
        if length > MAX_READ_LENGTH:
            return line, length, TOO_LONG
    return first, length, UNFINISHED


@helper
def _copy_qualities(qual: Array, text: Array, line_ends: Array, first: int) -> tuple[int, int]:
    """Fill `qual`. Return the next line, and the outcome."""
    length = 0
    for line in range(first, len(line_ends)):
        letters, target = _line(text, line_ends, line), qual[length:]
        if len(letters) > len(target):
            return line, UNEQUAL
        move(target, letters)
        if not _is_printable(letters):
            return line, BAD_QUALITY
        length += len(letters)
        if length == len(qual):
            return line + 1, FINE
    return first, UNFINISHED


# These loops compile to vectors of bytes. With `|=`, numba would widen each byte to 64 bits.


@helper
def _is_all_acgt(letters: Array) -> bool:
    other = np.uint8(0)
    for at in range(len(letters)):
        base = letters[at]
        other = np.uint8(other | (base != 65) & (base != 67) & (base != 71) & (base != 84))
    return not other


@helper
def _is_printable(letters: Array) -> bool:
    other = np.uint8(0)
    for at in range(len(letters)):
        other = np.uint8(other | (np.uint8(letters[at] - 33) > 93))
    return not other
