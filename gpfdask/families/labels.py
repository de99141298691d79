"""Writes what fits a pedigree into the INFO fields of a table."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from gpfdask.families.fields import DENOVO, DENOVO_Q, INHERITANCE, encoded, label
from gpfdask.families.modes import Fits
from gpfdask.variants import schema
from gpfdask.variants.header import VcfHeader


def labelled_header(header: VcfHeader) -> VcfHeader:
    return header.with_fields([DENOVO, DENOVO_Q, INHERITANCE])


def labelled(table: pa.Table, found: Iterable[Fits], header: VcfHeader) -> pa.Table:
    """Add the sure fits to those that the table has. Its new `header` declares the fields."""
    added = {field: defaultdict[int, list[Any]](list) for field in (DENOVO, DENOVO_Q, INHERITANCE)}
    for mode, who, rows, is_sure, quality in found:
        text = label(mode, who.name)
        for row in rows[is_sure].tolist():
            added[INHERITANCE][row].append(text)
        if quality is not None:
            for row, value in zip(rows[is_sure].tolist(), quality[is_sure].tolist(), strict=True):
                added[DENOVO][row].append(encoded(who.name))
                added[DENOVO_Q][row].append(value)
    columns = dict(zip(table.column_names, table.columns, strict=True))
    for field, by_row in added.items():
        name = schema.INFO + field.key
        earlier = columns[name].to_pylist() if name in columns else [None] * len(table)
        columns[name] = _extended(earlier, by_row)
    return schema.table_of(header, columns)


def _extended(lists: list[Any], by_row: Mapping[int, list[Any]]) -> list[Any]:
    for row, values in by_row.items():
        lists[row] = [*(lists[row] or ()), *values]
    return lists
