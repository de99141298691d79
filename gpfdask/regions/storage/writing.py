"""Regions as the lines of a GDM sample. Numbers keep all their digits."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.errors import InputError
from gpfdask.reads.ragged import Ragged
from gpfdask.regions.data.columns import TEXT, are_whole, is_text, texts
from gpfdask.regions.data.regions import Regions
from gpfdask.regions.storage.joining import join_lines, spell_numbers


def sample_texts(regions: Regions) -> Iterator[tuple[int, memoryview]]:
    regions = regions.by_sample()
    cells = [_cells(name, column) for name, column in regions.values.items()] or [texts([])]
    tab = pa.scalar("\t", TEXT)
    values = pc.binary_join_element_wise(*cells, tab) if len(cells) > 1 else cells[0]
    _refuse("chr", regions.chromosomes, '^ *([#"]|$)', "its lines would not be read as regions")
    names = Ragged.from_arrow(_cells("chr", regions.chromosomes))
    text, offsets = join_lines(names, regions.intervals, Ragged.from_arrow(values))
    for sample, rows in regions.sample_runs():
        yield sample, text[offsets[rows.start] : offsets[rows.stop]].data


def _cells(name: str, column: pa.Array) -> pa.Array:
    if is_text(column):
        if Ragged.from_arrow(column).values.min(initial=255) <= ord("\r"):
            _refuse(name, column, "[\t\r\n]", "it has a tab or a line end")
        # A blank, which readers trim, tells the word from a null.
        return pc.if_else(pc.equal(column, "null"), "null ", column).fill_null("null")
    values = column.to_numpy()
    if are_whole(values):  # far quicker to spell as integers, and never with an exponent
        whole = values.astype(np.int64)
        if whole.min(initial=0) >= 0:
            return spell_numbers(whole).to_binary().view(TEXT)
        return pa.array(whole).cast(TEXT)
    return pa.array(values, from_pandas=True).cast(TEXT).fill_null("null")


def _refuse(name: str, column: pa.Array, pattern: str, cause: str) -> None:
    if wrong := column.filter(pc.match_substring_regex(column, pattern))[:1].to_pylist():
        raise InputError(f"{name} {wrong[0]!r} cannot be written: {cause}")
