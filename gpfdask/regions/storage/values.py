"""Turns the cells of a region file into typed columns of values."""

import functools
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.intervals.places import Array
from gpfdask.reads.ragged import gather
from gpfdask.regions.data.columns import TEXT, numbers, texts
from gpfdask.regions.data.schema import Kind
from gpfdask.regions.storage.attributes import Attributes
from gpfdask.regions.storage.layout import OTHER_KEYS, Column, Layout
from gpfdask.regions.storage.odd_lines import NULLS, SHOWN, LineError
from gpfdask.regions.storage.splitting import QUOTE, SPACE

BROKEN_ATTRIBUTES = 'the attributes are to be `key "value";` or `key=value;`, with quotes in pairs'
Places = dict[int, tuple[Array, Array]]


def parse_values(
    chars: Array, places: Places, layout: Layout, fields: Sequence[str], lines: Array
) -> dict[str, pa.Array]:
    """Parse the fields. `places` has the starts and the lengths of each column's cells."""

    @functools.cache
    def cells_at(position: int) -> pa.Array:
        starts, lengths = places[position]
        return _unquoted(texts_at(chars, starts, lengths), chars[starts - 1] == QUOTE)

    @functools.cache
    def attributes_at(position: int) -> Attributes:
        if (row := (attributes := Attributes(cells_at(position))).broken_row) is not None:
            raise LineError(lines[row], BROKEN_ATTRIBUTES)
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
    """Restore the quotes within quoted cells, which Excel and pandas double and R escapes."""
    if not were_quoted.any():
        return cells
    return pc.if_else(were_quoted, pc.replace_substring_regex(cells, r'["\\]"', '"'), cells)


def texts_at(view: Array, starts: Array, lengths: Array) -> pa.Array:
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
    """Convert cells, or name the first that cannot be. Arrow does not, so halving finds it."""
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
    raise LineError(offsets[first], cause(cells[first].as_py()))
