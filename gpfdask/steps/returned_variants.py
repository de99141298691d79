"""The variants that a user's step returns: checked, and given one header for all partitions.

A new column of a frame is a new field. Each partition's frame tells the field's type only as far
as it has values, so the header is settled when all of them are known.
"""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from gpfdask.bundles.variant_set import VariantSet
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import Task, items, shared, tasks
from gpfdask.errors import InputError, PipelineError
from gpfdask.partitions.partition_info import PartitionInfo
from gpfdask.reads.genome import Spans
from gpfdask.variants import frames, schema
from gpfdask.variants.header import Field, VcfHeader


class Variants(NamedTuple):
    """One partition's records, with the header that fits them."""

    table: pa.Table
    header: VcfHeader


class _Shape(NamedTuple):
    samples: tuple[str, ...]
    fields: dict[str, Field]  # by the name of the column
    without_values: set[str]


def returned_variants(name: str, result: object, header: VcfHeader) -> Variants:
    if not isinstance(result, pd.DataFrame):
        kind = type(result).__name__
        raise PipelineError(f"'{name}' must return a dataframe of variants, not {kind}")
    try:
        return Variants(*frames.from_frame(result, header))
    except InputError as error:
        raise PipelineError(f"'{name}': {error}") from None


def within(table: pa.Table, spans: Spans) -> pa.Table:
    return table.filter(spans.contain(table["contig"].to_numpy(), table["pos"].to_numpy()))


def refuse_strays(name: str, made: pa.Table, given: pa.Table, spans: Spans) -> None:
    """Refuse new positions outside the spans, where records would be lost or out of order."""
    is_inside = spans.contain(made["contig"].to_numpy(), made["pos"].to_numpy())
    if not (is_inside | np.isin(schema.coordinates(made), schema.coordinates(given))).all():
        raise PipelineError(
            f"'{name}' puts a variant out of its partition. Only a step for each partition can"
            " do that, and only as far as its `reach`"
        )


def settled(name: str, results: Sequence[Task], info: PartitionInfo, run: Run) -> VariantSet:
    """Each partition's `Variants` as one set."""
    asked = [*tasks("fields", _shape, results), *items(results[:1], 1)]
    *shapes, header = run.gather(f"{name}: fields", asked)
    if shapes := list(filter(None, shapes)):
        header = _common_header(name, shapes, header)
    (parts,) = run.compute(
        f"{name}: keep the variants", tasks("conform", _conformed, results, shared(header))
    )
    return VariantSet(header, parts, info)


def _shape(variants: Variants) -> _Shape | None:
    table, header = variants
    if not len(table):
        return None
    fields = {schema.INFO + field.key: field for field in header.info}
    fields |= {schema.FORMAT + field.key: field for field in header.formats}
    return _Shape(header.samples, fields, {name for name in fields if _is_blank(table[name])})


def _is_blank(column: pa.ChunkedArray) -> bool:
    values = column.combine_chunks()
    while pa.types.is_list(values.type):
        values = values.flatten()
    return bool(values.null_count == len(values))


def _common_header(name: str, shapes: Sequence[_Shape], first: VcfHeader) -> VcfHeader:
    if len({shape.samples for shape in shapes}) > 1:
        raise PipelineError(f"'{name}' returns other samples for some partitions than for others")
    fields: dict[str, Field] = {}
    for column in dict.fromkeys(column for shape in shapes for column in shape.fields):
        having = [shape for shape in shapes if column in shape.fields]
        telling = [shape for shape in having if column not in shape.without_values] or having[:1]
        field = _common_field(name, (shape.fields[column] for shape in telling))
        # In one whole frame, a partition's NaN would have made floats of the others' integers.
        if field.type == "Integer" and any(s.fields[column].type == "Float" for s in having):
            field = field._replace(type="Float")
        fields[column] = field
    return dataclasses.replace(
        first,
        samples=shapes[0].samples,
        info=tuple(f for column, f in fields.items() if column.startswith(schema.INFO)),
        formats=tuple(f for column, f in fields.items() if column.startswith(schema.FORMAT)),
    )


def _common_field(name: str, versions: Iterable[Field]) -> Field:
    """Whole numbers become Float where pandas made floats of them elsewhere, as it does for NaN."""
    first, *others = distinct = list(dict.fromkeys(versions))
    if not others:
        return first
    types, numbers = ({getattr(one, what) for one in distinct} for what in ("type", "number"))
    if types == {"Integer", "Float"} and len(numbers) == 1:
        return first._replace(type="Float")
    raise PipelineError(
        f"'{name}' returns the column {first.key} as {' and as '.join(sorted(types))}; give it one"
        " type with astype()"
    )


def _conformed(variants: Variants, header: VcfHeader) -> pa.Table:
    table, wanted = variants.table, schema.schema_of(header)
    if not len(table):
        return wanted.empty_table()
    columns = {
        field.name: table[field.name].cast(field.type)
        for field in wanted
        if field.name in table.column_names
        and (table[field.name].type == field.type or not _is_blank(table[field.name]))
    }
    return schema.table_of(header, columns)
