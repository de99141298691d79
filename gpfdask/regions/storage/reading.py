"""Regions from text, a block at a time. Only the columns that are asked for are parsed."""

import codecs
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from gpfdask.errors import InputError
from gpfdask.formats.text import LONGEST_LINE, check_encoding, check_line_ends
from gpfdask.formats.variant_spans import record_ends
from gpfdask.reads.ragged import gather
from gpfdask.regions.data.columns import texts
from gpfdask.regions.data.regions import Regions
from gpfdask.regions.data.schema import Kind
from gpfdask.regions.storage.attributes import Attributes
from gpfdask.regions.storage.compression import open_text
from gpfdask.regions.storage.layout import Column, Layout
from gpfdask.regions.storage.odd_lines import (
    SHOWN,
    LineError,
    check_odd_lines,
    line_at,
    numbers_its_columns,
)
from gpfdask.regions.storage.splitting import split_lines
from gpfdask.regions.storage.values import parse_values, texts_at
from gpfdask.regions.storage.words import PADDING, Text

BLOCK = 1 << 21
TOTALS = ("total", "totals", "sum", "grand total")  # in place of a chromosome
VCF_SPAN = 3, 4, 7  # the columns REF, ALT and INFO
UNSEEN = "\N{BYTE ORDER MARK}\N{NO-BREAK SPACE}"  # left by `cat`, and by pasting from a page


class FilePart(NamedTuple):
    """The lines of a sample's file that begin between two offsets."""

    address: str
    sample: int
    start: int = 0
    end: int = sys.maxsize


def read(parts: Sequence[FilePart], layout: Layout, fields: Sequence[str]) -> Iterator[Regions]:
    for part in parts:
        for offset, text in _blocks(part):
            try:
                yield _parse(text, offset == 0, part.sample, layout, fields)
            except LineError as error:
                number = _line_number(part.address, offset)
                number += text.count(b"\n", 0, error.offset)
                line = line_at(text, text.rfind(b"\n", 0, error.offset) + 1)[:SHOWN]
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
    """Yield blocks of whole lines, each padded for the kernels, with their offsets."""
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
            rest = b"" if text.endswith(b"\n") else file.readline(LONGEST_LINE)
            text += rest
            check_line_ends(text, part.address)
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
    if b"\0" in text[:SHOWN]:
        raise InputError(f"{address}: this is not UTF-8 text, since it has NUL bytes; convert it")


def _parse(
    text: bytearray, is_first: bool, sample: int, layout: Layout, fields: Sequence[str]
) -> Regions:
    if is_first and numbers_its_columns(line_at(text, 0), layout):
        text[:1] = b"#"
    padded, where = Text.of(text), layout.coordinates
    columns = {name: layout.fields[name] for name in fields}
    of_span = VCF_SPAN if layout.spans_records else ()
    positions = list(dict.fromkeys([*(one.position for one in columns.values()), *of_span]))
    required = (one.position for one in columns.values() if not one.is_optional)
    needed = 1 + max([*where[:3], *required, *of_span])
    cells = split_lines(padded, where, np.array(positions, np.int64), needed)
    check_odd_lines(text, cells, is_first, layout, needed)

    places = dict(zip(positions, zip(*cells.wanted, strict=True), strict=True))
    chromosomes = pc.utf8_trim(texts_at(padded.chars, *cells.names), UNSEEN)
    for row in np.flatnonzero(pc.is_in(pc.ascii_lower(chromosomes), texts(TOTALS))):
        raise LineError(cells.names[0, row], "this is a spreadsheet's row of totals; remove it")
    samples = np.full(len(cells.lines), sample, np.int32)
    values = parse_values(padded.chars, places, layout, fields, cells.lines)
    regions = Regions(chromosomes, samples, *cells.intervals, values)
    if layout.spans_records:
        ref, alt, info = (gather(padded.chars, *places[at]).to_binary() for at in VCF_SPAN)
        ends = record_ends(regions.left, ref, alt, info)
        regions = replace(regions, end=regions.start - regions.left + ends)
    return regions.numbered_by(chromosomes.unique())


def _line_number(address: str, offset: int) -> int:
    number = 1
    with open_text(address) as file:
        while offset and (text := file.read(min(offset, BLOCK))):
            number, offset = number + text.count(b"\n"), offset - len(text)
    return number
