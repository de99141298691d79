"""Regions from text, a block at a time. Only the columns that are asked for are parsed."""

import codecs
import functools
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.errors import InputError
from gpfdask.formats import bed
from gpfdask.formats.text import LONGEST_LINE, check_encoding, check_line_ends
from gpfdask.formats.variant_spans import record_ends
from gpfdask.intervals.places import FURTHEST, Array
from gpfdask.reads.ragged import gather
from gpfdask.regions.data.columns import TEXT, numbers, texts
from gpfdask.regions.data.regions import Regions
from gpfdask.regions.data.schema import Kind
from gpfdask.regions.storage.attributes import Attributes
from gpfdask.regions.storage.compression import open_text
from gpfdask.regions.storage.layout import OTHER_KEYS, Column, Layout
from gpfdask.regions.storage.splitting import QUOTE, SPACE, Cells, split_lines
from gpfdask.regions.storage.words import NEWLINE, PADDING, Text

BLOCK = 1 << 21
NULLS = ("", ".", "null", "na", "nan", "n/a", "#n/a")
TOTALS = ("total", "totals", "sum", "grand total")  # in place of a chromosome
FASTA_LINE = re.compile(r">|[A-Za-z*-]+$")
VCF_SPAN = 3, 4, 7  # the columns REF, ALT and INFO
UNSEEN = "\N{BYTE ORDER MARK}\N{NO-BREAK SPACE}"  # left by `cat`, and by pasting from a page
SHOWN = 80  # letters of a line, in a message
BROKEN_ATTRIBUTES = 'the attributes are to be `key "value";` or `key=value;`, with quotes in pairs'
SHIFTED = (
    "by this header, the coordinates are in other columns; save the table without row names or an"
    " index, or give a parser that says where they are"
)

Places = dict[int, tuple[Array, Array]]


class FilePart(NamedTuple):
    """The lines of a sample's file that begin between two offsets."""

    address: str
    sample: int
    start: int = 0
    end: int = sys.maxsize


class _LineError(Exception):
    def __init__(self, offset: int, cause: str) -> None:
        self.offset, self.cause = offset, cause


def read(parts: Sequence[FilePart], layout: Layout, fields: Sequence[str]) -> Iterator[Regions]:
    for part in parts:
        for offset, text in _blocks(part):
            try:
                yield _parse(text, offset == 0, part.sample, layout, fields)
            except _LineError as error:
                number = _line_number(part.address, offset)
                number += text.count(b"\n", 0, error.offset)
                line = _line_at(text, text.rfind(b"\n", 0, error.offset) + 1)[:SHOWN]
                place = f"{part.address}, line {number:,} ({line!r})"
                raise InputError(f"{place}: {error.cause}") from None


def first_lines(address: str, size: int) -> list[str]:
    """The lines that begin within so many bytes, to tell a file's columns by."""
    _, text = next(_blocks(FilePart(address, 0, 0, size)), (0, bytearray()))
    return text.removesuffix(PADDING).decode(errors="replace").split("\n")


def ends_within(address: str, size: int) -> bool:
    """Whether a file's text has no more than so many bytes."""
    with open_text(address) as file:
        return len(file.read(size + 1)) <= size


def first_attributes(address: str, size: int, layout: Layout, position: int) -> list[str]:
    """The keys of the attributes in the lines that begin within so many bytes."""
    as_text = layout._replace(fields={"all": Column(position, Kind.TEXT, is_optional=True)})
    blocks = read([FilePart(address, 0, 0, size)], as_text, ["all"])
    return [key for block in blocks for key in Attributes(block.values["all"]).keys]


def _blocks(part: FilePart) -> Iterator[tuple[int, bytearray]]:
    """Whole lines, each with a newline, then the padding; and the offset of the first."""
    with open_text(part.address) as file:
        offset = part.start
        if offset:
            file.seek(offset - 1)
            offset += len(file.readline(LONGEST_LINE)) - 1
        while offset < part.end and file.peek(1):
            text = bytearray(min(BLOCK, part.end - offset))
            del text[file.readinto(text) :]
            if offset == 0:
                _check_start(text, part.address)
            if not text.endswith(b"\n"):
                text += (rest := file.readline(LONGEST_LINE))
                if len(rest) == LONGEST_LINE:
                    raise InputError(f"{part.address}: a line is over {LONGEST_LINE:,} bytes")
            size = len(text)
            if offset == 0 and text.startswith(codecs.BOM_UTF8):
                del text[: len(codecs.BOM_UTF8)]
            text += PADDING if text.endswith(b"\n") else b"\n" + PADDING
            yield offset, text
            offset += size


def _check_start(text: bytearray, address: str) -> None:
    check_encoding(text, address)
    check_line_ends(text, address)
    if b"\0" in text[:SHOWN]:
        raise InputError(f"{address}: this is not UTF-8 text; convert or save it as that")


def _parse(
    text: bytearray, is_first: bool, sample: int, layout: Layout, fields: Sequence[str]
) -> Regions:
    if is_first and _numbers_its_columns(_line_at(text, 0), layout):
        text[:1] = b"#"
    padded, where = Text.of(text), layout.coordinates
    columns = {name: layout.fields[name] for name in fields}
    of_span = VCF_SPAN if layout.spans_records else ()
    positions = list(dict.fromkeys([*(one.position for one in columns.values()), *of_span]))
    required = (one.position for one in columns.values() if not one.is_optional)
    needed = 1 + max([*where[:3], *required, *of_span])
    lines = int(np.count_nonzero(padded.chars == NEWLINE))
    cells = split_lines(padded, lines, where, np.array(positions, np.int64), needed)
    _check_odd_lines(text, cells, is_first, layout, needed)

    places = dict(zip(positions, zip(*cells.wanted, strict=True), strict=True))
    chromosomes = pc.utf8_trim(_texts(padded.chars, *cells.names), UNSEEN)
    for row in np.flatnonzero(pc.is_in(pc.ascii_lower(chromosomes), texts(TOTALS))):
        raise _LineError(cells.names[0, row], "this is a spreadsheet's row of totals; remove it")
    samples = np.full(len(cells.lines), sample, np.int32)
    values = _all_values(padded.chars, places, layout, fields, cells.lines)
    regions = Regions(chromosomes, samples, *cells.intervals, values)
    if layout.spans_records:
        ref, alt, info = (gather(padded.chars, *places[at]).to_binary() for at in VCF_SPAN)
        ends = record_ends(regions.left, ref, alt, info)
        regions = replace(regions, end=regions.start - regions.left + ends)
    return regions.numbered_by(chromosomes.unique())


def _numbers_its_columns(line: str, layout: Layout) -> bool:
    """Whether this is pandas' heading 0, 1, 2, which would pass for a region."""
    first = _cells_of(line, layout)[layout.coordinates.chromosome :][:1]
    return first == ["0"] and bed.is_heading(line)


def _check_odd_lines(
    text: bytearray, cells: Cells, is_first: bool, layout: Layout, needed: int
) -> None:
    """Refuse lines that are no regions, but for comments, and a file's titles and header."""
    lines = ((offset, _line_at(text, offset)) for offset in cells.odd_lines.tolist())
    odd = [
        (offset, line)
        for offset, line in lines
        if not (bed.COMMENT.match(line) or (layout.is_gff and FASTA_LINE.match(line)))
    ]
    first_region = cells.lines[0] if len(cells.lines) else len(text)
    preamble = [(offset, line) for offset, line in odd if is_first and offset < first_region]
    header = max((offset for offset, line in preamble if _is_header(line, layout)), default=-1)
    for offset, line in odd:
        is_title = is_first and offset < first_region < len(text) and bed.may_be_title(line)
        if offset > header and not is_title:
            raise _LineError(offset, _what_is_wrong(line, layout, needed))
        is_above_regions = offset == header and len(cells.lines)
        if is_above_regions and _is_shifted(line, _line_at(text, first_region), layout):
            raise _LineError(offset, SHIFTED)


def _all_values(
    chars: Array, places: Places, layout: Layout, fields: Sequence[str], lines: Array
) -> dict[str, pa.Array]:
    """Parse the fields. `places` has the starts and the lengths of each column's cells."""

    @functools.cache
    def cells_at(position: int) -> pa.Array:
        starts, lengths = places[position]
        return _unquoted(_texts(chars, starts, lengths), chars[starts - 1] == QUOTE)

    @functools.cache
    def attributes_at(position: int) -> Attributes:
        if (row := (attributes := Attributes(cells_at(position))).broken_row) is not None:
            raise _LineError(lines[row], BROKEN_ATTRIBUTES)
        return attributes

    def cells_of(column: Column) -> pa.Array:
        if column.key == OTHER_KEYS:
            known = [one.key for one in layout.fields.values() if one.key]
            return attributes_at(column.position).other_than(known)
        if column.key is not None:
            return attributes_at(column.position)[column.key]
        cells = cells_at(column.position)
        if layout.has_null_texts and column.kind is Kind.TEXT:
            is_padded = chars[np.add(*places[column.position])] == SPACE
            return pc.if_else(np.asarray(pc.equal(cells, "null")) & ~is_padded, None, cells)
        return pc.if_else(pc.equal(cells, ""), None, cells) if column.is_optional else cells

    columns = {name: layout.fields[name] for name in fields}
    return {name: _typed(cells_of(one), name, one, lines) for name, one in columns.items()}


def _unquoted(cells: pa.Array, were_quoted: Array) -> pa.Array:
    """Within a quoted cell, Excel and pandas double each quote, and R escapes it."""
    if not were_quoted.any():
        return cells
    return pc.if_else(were_quoted, pc.replace_substring_regex(cells, r'["\\]"', '"'), cells)


def _texts(view: Array, starts: Array, lengths: Array) -> pa.Array:
    cells = gather(view, starts, lengths)
    if cells.values.max(initial=0) < 0x80:  # ASCII, which is far quicker to tell
        return cells.to_binary().view(TEXT)
    return _cast(cells.to_binary(), TEXT, starts, lambda _: "this is not UTF-8; save it as that")


def _typed(cells: pa.Array, name: str, column: Column, offsets: Array) -> pa.Array:
    if column.kind is Kind.TEXT:
        return cells
    cells = pc.ascii_lower(cells)
    cells = pc.if_else(pc.is_in(cells, texts(NULLS)), None, cells)
    type_ = pa.bool_() if column.kind is Kind.TRUTH else pa.float64()
    cause = f"{name} (column {column.position + 1}) is to be of type {column.kind}, but is"
    parsed = _cast(cells, type_, offsets, lambda cell: f"{cause} {cell[:SHOWN]!r}")
    return numbers(parsed.cast(pa.float64()).to_numpy(zero_copy_only=False))


def _cast(
    cells: pa.Array, type_: pa.DataType, offsets: Array, cause: Callable[[str], str]
) -> pa.Array:
    """Arrow does not say which cell it refuses, so that is found by halving."""
    with suppress(pa.ArrowInvalid):
        return cells.cast(type_)
    first, end = 0, len(cells)
    while end - first > 1:
        middle = (first + end) // 2
        try:
            cells[first:middle].cast(type_)
            first = middle
        except pa.ArrowInvalid:
            end = middle
    raise _LineError(offsets[first], cause(cells[first].as_py()))


def _cells_of(line: str, layout: Layout) -> list[str]:
    delimiter = chr(layout.coordinates.delimiter)
    may_be_words = delimiter == "\t" and not layout.coordinates.needs_tabs
    is_words = delimiter == " " or (may_be_words and delimiter not in line)
    return [cell.strip('" ') for cell in line.split(None if is_words else delimiter)]


def _is_header(line: str, layout: Layout) -> bool:
    """It has words where both positions belong."""
    cells, where = dict(enumerate(_cells_of(line, layout))), layout.coordinates
    words = [cells.get(position, "").lower() for position in (where.start, where.stop)]
    return all(word[:1].isalpha() and word not in NULLS for word in words)


def _is_shifted(header: str, first_region: str, layout: Layout) -> bool:
    """Chromosomes that are numbers would pass for positions, after the row numbers of a table."""
    names, cells = (_cells_of(line.lower(), layout) for line in (header, first_region))
    where = layout.coordinates
    if len(cells) == len(names) + 1 and cells[0].isdigit() and cells[where.stop + 1].isdigit():
        names.insert(0, "")  # R leaves its row names without a heading
    headings = names[where.start], names[where.stop]
    return "v1" in headings or any(map(bed.HEADINGS["chromosome"].fullmatch, headings))


def _what_is_wrong(line: str, layout: Layout, needed: int) -> str:
    cells, where = _cells_of(line, layout), layout.coordinates
    if len(cells) < needed:
        delimiter = chr(where.delimiter)
        return f"expected {needed} or more columns, parted by {delimiter!r}, but found {len(cells)}"
    if not cells[where.chromosome]:
        return f"the chromosome (column {where.chromosome + 1}) is empty"
    start, stop = cells[where.start][:SHOWN], cells[where.stop][:SHOWN]
    if re.search(r"\dE\+\d", f"{start} {stop}"):
        return "a spreadsheet may have rounded this position; save it with all its digits"
    return (
        f"the start and the stop (columns {where.start + 1} and {where.stop + 1}) are to be whole"
        f" numbers from {where.first_position} to {FURTHEST:,}, in that order, but are {start!r}"
        f" and {stop!r}"
    )


def _line_at(text: bytearray, offset: int) -> str:
    return text[offset : text.index(b"\n", offset)].decode(errors="replace").rstrip("\r")


def _line_number(address: str, offset: int) -> int:
    number = 1
    with open_text(address) as file:
        while offset and (text := file.read(min(offset, BLOCK))):
            number, offset = number + text.count(b"\n"), offset - len(text)
    return number
