"""The attributes in the ninth column of GTF (`key "value";`) and of GFF3 (`key=value;`).

A quoted value may hold semicolons and escaped quotes. GFF3 escapes such letters as %3B instead.
"""

from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.intervals.places import Array
from gpfdask.jit import helper, kernel
from gpfdask.reads.ragged import Ragged, gather, offsets_of
from gpfdask.regions.data.columns import TEXT, texts

SPACE, QUOTE, HASH, SEMICOLON, EQUALS, BACKSLASH, LETTER_A = b' "#;=\\A'
UNCLOSED = -1


class _Pairs(NamedTuple):
    """Where each key and its value lie in the text of the cells."""

    rows: Array
    keys: Array  # the starts, and the lengths
    values: Array
    is_gff3: Array
    broken_row: int  # the first whose quotes do not fit, or -1


class Attributes:
    """The keys and values of a column. Keys are found without regard to case."""

    def __init__(self, cells: pa.Array) -> None:
        cells = pc.replace_substring(cells, "\N{NO-BREAK SPACE}", " ")
        self._cells = Ragged.from_arrow(_with_plain_quotes(cells))
        self._pairs = _split(self._cells)
        keys = gather(self._cells.values, *self._pairs.keys).to_binary().view(TEXT)
        self._keys = keys.dictionary_encode()

    @property
    def broken_row(self) -> int | None:
        """The first row whose quotes do not come in pairs around values."""
        return self._pairs.broken_row if self._pairs.broken_row >= 0 else None

    @property
    def keys(self) -> list[str]:
        """In the order of their first use, and as they are spelled there."""
        spellings: dict[str, str] = {}
        for key in self._keys.dictionary.to_pylist():
            spellings.setdefault(key.lower(), key)
        return [key for key in spellings.values() if key != "."]

    def __getitem__(self, key: str) -> pa.Array:
        """Each row's values of the key, joined by commas; null if it has none."""
        pairs = np.flatnonzero(self._has_key_among([key]))
        return self._joined(pairs, self._values(pairs), ",")

    def other_than(self, keys: Sequence[str]) -> pa.Array:
        """Each row's further attributes, as `key=value;key=value`; null if it has none."""
        pairs = np.flatnonzero(~self._has_key_among([*keys, "."]))
        halves = self._keys.take(pairs).dictionary_decode(), self._values(pairs)
        return self._joined(pairs, pc.binary_join_element_wise(*halves, pa.scalar("=", TEXT)), ";")

    def _has_key_among(self, keys: Sequence[str]) -> Array:
        is_wanted = pc.is_in(pc.utf8_lower(self._keys.dictionary), pc.utf8_lower(texts(keys)))
        return np.asarray(is_wanted)[self._keys.indices.to_numpy()]

    def _values(self, pairs: Array) -> pa.Array:
        values = gather(self._cells.values, *self._pairs.values[:, pairs]).to_binary().view(TEXT)
        return _unescaped(values, self._pairs.is_gff3[pairs])

    def _joined(self, pairs: Array, values: pa.Array, separator: str) -> pa.Array:
        counts = np.bincount(self._pairs.rows[pairs], minlength=self._cells.size)
        lists = pa.LargeListArray.from_arrays(
            offsets_of(counts), values, mask=pa.array(counts == 0)
        )
        return pc.binary_join(lists, pa.scalar(separator, TEXT))


def _with_plain_quotes(cells: pa.Array) -> pa.Array:
    """Undo the backslash before every quote, which pandas writes if it is to quote no cell."""
    is_escaped = pc.match_substring_regex(cells, r'^\w+ \\"')
    if not pc.any(is_escaped).as_py():
        return cells
    return pc.if_else(is_escaped, pc.replace_substring(cells, '\\"', '"'), cells)


def _unescaped(values: pa.Array, is_gff3: Array) -> pa.Array:
    if not is_gff3.any():
        return pc.replace_substring(values, '\\"', '"')
    is_escaped = is_gff3 & np.asarray(pc.match_substring(values, "%"))
    plain = texts(list(map(unquote, values.filter(is_escaped).to_pylist())))
    return pc.replace_with_mask(values, is_escaped, plain)


@kernel
def _split(cells: Ragged) -> _Pairs:
    chars = cells.values
    room = len(cells.offsets) + np.count_nonzero((chars == SEMICOLON) | (chars == QUOTE))
    rows, is_gff3 = np.empty(room, np.int64), np.empty(room, np.bool_)
    keys, values = np.empty((2, room), np.int64), np.empty((2, room), np.int64)
    count, broken_row = 0, -1
    for row in range(len(cells.offsets) - 1):
        at, end = cells.offsets[row], cells.offsets[row + 1]
        while at < end and chars[at] != HASH and broken_row < 0:
            if chars[at] <= SPACE or chars[at] == SEMICOLON:
                at += 1
                continue
            key, key_end = at, _key_end(chars, at, end)
            at = _after_blanks(chars, key_end, end)
            is_gff3[count] = at < end and chars[at] == EQUALS
            at = _after_blanks(chars, at + is_gff3[count], end)
            first, last, at = _value(chars, at, end, is_gff3[count])
            if at == UNCLOSED or key == key_end:
                broken_row = row
            rows[count], keys[0, count], keys[1, count] = row, key, key_end - key
            values[0, count], values[1, count] = first, last - first
            count += 1
    return _Pairs(rows[:count], keys[:, :count], values[:, :count], is_gff3[:count], broken_row)


@helper
def _value(chars: Array, at: int, end: int, is_gff3: bool) -> tuple[int, int, int]:
    """The start and the end of a value without its quotes, and where the next key may start."""
    rest = at
    if at < end and chars[at] == QUOTE:
        closing = _closing_quote(chars, at + 1, end)
        if closing == UNCLOSED and not is_gff3:
            return at, at, UNCLOSED
        rest = _after_blanks(chars, max(closing, at) + 1, end)
        is_whole = rest == end or chars[rest] == SEMICOLON or chars[rest] == HASH
        lacks_semicolon = not is_whole and not is_gff3 and chars[rest] >= LETTER_A
        if closing != UNCLOSED and (is_whole or lacks_semicolon):
            return at + 1, closing, rest
    while rest < end and chars[rest] != SEMICOLON:
        rest += 1
    last = rest
    while last > at and chars[last - 1] <= SPACE:
        last -= 1
    return at, last, rest


@helper
def _closing_quote(chars: Array, first: int, end: int) -> int:
    """The next quote that is not escaped, and has no more of the value right after it."""
    for at in range(first, end):
        is_last = at + 1 == end or chars[at + 1] <= SPACE or chars[at + 1] == SEMICOLON
        if chars[at] == QUOTE and chars[at - 1] != BACKSLASH and is_last:
            return at
    return UNCLOSED


@helper
def _key_end(chars: Array, at: int, end: int) -> int:
    while at < end and chars[at] > QUOTE and chars[at] != SEMICOLON and chars[at] != EQUALS:
        at += 1
    return at


@helper
def _after_blanks(chars: Array, at: int, end: int) -> int:
    while at < end and chars[at] <= SPACE:
        at += 1
    return at
