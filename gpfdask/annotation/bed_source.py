"""Copies the columns of a BED file to the records that its intervals overlap."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.annotation.catalogues import LINES, Catalogue
from gpfdask.annotation.requests import Request
from gpfdask.annotation.sites import Sites
from gpfdask.errors import InputError
from gpfdask.formats import bed
from gpfdask.formats.fasta import Reference
from gpfdask.formats.line_blocks import line_blocks
from gpfdask.reads.genome import Spans, coordinate
from gpfdask.reads.ragged import Array, offsets_of
from gpfdask.variants.frames import KEY
from gpfdask.variants.header import Field
from gpfdask.variants.schema import lengths_of, lists_of

FIRST_LINES = 1000  # by which the layout is told
STANDARD = bed.VALUES | {"strand": bed.STRAND}
MISSING = ["", ".", "NA", "NaN", "nan"]
NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
ESCAPES = {";": "%3B", "=": "%3D", ",": "%2C", " ": "_"}


class Column(NamedTuple):
    place: int  # from 0
    field: Field


def columns_of(request: Request, first: Sequence[str], lines: pa.Array) -> dict[str, Column]:
    """Find each field by its heading, its number, or its name in BED.

    In a file without headings, any other name is for the next column that is free. If there is
    none, it is a flag. The `first` lines tell the headings, and some `lines` the types.
    """
    heading = next(filter(bed.is_heading, reversed(first[: bed.count_preamble(first)])), "")
    names = bed.cells_of(heading.lstrip("# ")) if heading else []
    names = list(bed.table_of(first, request.address).names) or names
    headings = {re.sub(r"\W+", "_", name).strip("_").lower(): at for at, name in enumerate(names)}
    cells = pc.split_pattern(lines, "\t")
    width = int(lengths_of(cells).max(initial=0))
    places = {}
    for key, name in request.wanted:
        if key.isdecimal() and not (name and 0 < int(key) <= width):
            raise InputError(f"{request.address}: give a column as NAME=NUMBER, from 1 to {width}")
        word = re.sub(r"\W+", "_", key).lower()
        places[key] = int(key) - 1 if key.isdecimal() else (STANDARD | headings).get(word, -1)
    free = iter(at for at in range(3, width) if at not in places.values())
    for key in (key for key, place in list(places.items()) if place < 0):
        if len(names) > 3 and KEY.fullmatch(names[3]) and names[3] != "V4":
            raise InputError(f"{request.address} has no column '{key}', but {', '.join(names)}")
        places[key] = next(free, width)
    return {key: Column(at, _field(key, at, width, cells)) for key, at in places.items()}


def read_bed(path: Path, reference: Reference, names: dict[str, None]) -> Iterator[pa.Table]:
    """Tables of `LINES`, with tabs between the cells. The contigs' names are added to `names`."""
    table, preamble = bed.Table(), 0
    for lines, numbers in line_blocks(path):
        texts = lines.to_pylist()
        if numbers[0] == 1:
            first = texts[:FIRST_LINES]
            table, preamble = bed.table_of(first, path), bed.count_preamble(first)
        rows = []
        for number, text in zip(numbers.tolist(), texts, strict=True):
            if number <= preamble or bed.COMMENT.match(text):
                continue
            if row := _row(text, table):
                names[row[0]] = None
                rows.append(row)
            elif not bed.is_heading(text):
                cause = "expected a contig, a start and an end in whole numbers"
                raise InputError(f"{path}, line {number:,} ({text.strip()[:60]!r}): {cause}")
        found = {name: reference.synonyms.find(name).name for name in names}
        known = {name: reference.synonyms.numbers.get(one or "", -1) for name, one in found.items()}
        if rows:
            contigs, *others = zip(*rows, strict=True)
            yield pa.table([[known[name] for name in contigs], *map(list, others)], LINES)


@dataclass(frozen=True)
class BedSource:
    origin: str | Path
    catalogue: Catalogue
    columns: Mapping[str, Column]

    @property
    def fields(self) -> dict[str, Field]:
        return {key: column.field for key, column in self.columns.items()}

    def copy(self, sites: Sites) -> dict[str, pa.Array]:
        """Each field's text for each record: its intervals' distinct values, from the left."""
        rows = np.flatnonzero((sites.contig >= 0) & (sites.pos >= 0))
        spans = Spans(sites.contig[rows], sites.pos[rows], sites.end[rows])
        table = pa.concat_tables([LINES.empty_table(), *self.catalogue.overlapping(spans.merged())])
        table = table.sort_by([(name, "ascending") for name in LINES.names[:2]])
        records, intervals = _pairs(spans, Spans(*(table[at].to_numpy() for at in range(3))))
        cells = pc.split_pattern(table["line"].combine_chunks(), "\t")
        return {
            key: self._texts(
                column, _cells(cells, column.place), rows[records], intervals, sites.size
            )
            for key, column in self.columns.items()
        }

    def _texts(
        self, column: Column, values: pa.Array, records: Array, intervals: Array, size: int
    ) -> pa.Array:
        if column.field.type == "Flag":
            return pc.if_else(pa.array(np.bincount(records, minlength=size) > 0), "", None)
        if column.field.type == "Float" and (odd := _no_numbers(values)):
            raise InputError(
                f"{self.origin}: its column {column.place + 1} starts with numbers, but has"
                f" {odd[0].as_py()[:40]!r} later; write . for a missing one"
            )
        for character, escape in ESCAPES.items():
            values = pc.replace_substring(values, character, escape)
        distinct = values.dictionary_encode()
        codes = distinct.indices.fill_null(-1).to_numpy()[intervals]
        kept = np.sort(np.unique((records << 32) + codes + 1, return_index=True)[1])
        kept = kept[codes[kept] >= 0]
        counts = np.bincount(records[kept], minlength=size)
        return pc.binary_join(lists_of(counts, distinct.dictionary.take(codes[kept])), ",")


def _row(text: str, table: bed.Table) -> tuple[str, int, int, str] | None:
    cells = text.split("\t")
    if len(cells) < 3 or '"' in text or " " in text:
        cells = bed.cells_of(text, table.separator if table.names else None)
    if len(cells) <= max(table.chromosome, table.start, table.end):
        return None
    start, end = (
        int(cell) if cell.isascii() and cell.isdigit() and len(cell) < 19 else bed.position(cell)
        for cell in (cells[table.start], cells[table.end])
    )
    if (
        start is None
        or end is None
        or not 0 <= (start := start - table.first_position) <= end < 1 << 32
    ):
        return None
    return cells[table.chromosome], start, max(end, start + 1), "\t".join(cells)


def _field(key: str, place: int, width: int, cells: pa.Array) -> Field:
    if place >= width:
        return Field(key, "0", "Flag", "It overlaps an interval")
    values = _cells(cells, place)
    kind = "String" if _no_numbers(values) or values.null_count == len(values) else "Float"
    return Field(key, ".", kind, f"Column {place + 1} of the intervals that it overlaps")


def _cells(cells: pa.Array, place: int) -> pa.Array:
    lengths = lengths_of(cells)
    own = cells.flatten().take(pa.array(offsets_of(lengths)[:-1] + place, mask=lengths <= place))
    return pc.if_else(pc.is_in(own, pa.array(MISSING)), None, own)


def _no_numbers(values: pa.Array) -> pa.Array:
    return values.filter(pc.invert(pc.match_substring_regex(values, NUMBER)))


def _pairs(records: Spans, intervals: Spans) -> tuple[Array, Array]:
    """Each record with each interval that it overlaps, in the order of both."""
    ours, theirs = (
        [coordinate(spans.contig, edge) for edge in spans[1:]] for spans in (records, intervals)
    )
    # Either the record starts within the interval, or the interval after the record's start.
    interval, record = _starting_within(ours[0], *theirs)
    later_record, later_interval = _starting_within(theirs[0], ours[0] + 1, ours[1])
    record, interval = np.r_[record, later_record], np.r_[interval, later_interval]
    order = np.lexsort((interval, record))
    return record[order], interval[order]


def _starting_within(points: Array, starts: Array, ends: Array) -> tuple[Array, Array]:
    """Each stretch with each of the points that it holds."""
    order = np.argsort(points, kind="stable")
    first, last = (np.searchsorted(points[order], edge) for edge in (starts, ends))
    stretch = np.arange(len(starts)).repeat(last - first)
    return stretch, order[
        first[stretch] + np.arange(len(stretch)) - offsets_of(last - first)[stretch]
    ]
