"""A table of variants as the pandas frame that users see, and back.

The frame has VCF's fixed columns in lower case, with `pos` counting from 1, a column for each
INFO key, and one named SAMPLE.KEY for each sample and FORMAT key. A field of several values is
text with commas, since pandas cannot read a column of lists back from Parquet. Numbers that were
copied from another file stay numbers: where a record has several, KEY is the least and KEY.all
lists them.
"""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.errors import InputError
from gpfdask.messages import some_of
from gpfdask.reads import pandas_columns
from gpfdask.variants import checks, schema
from gpfdask.variants.frequencies import least_of_alleles
from gpfdask.variants.header import Field, VcfHeader
from gpfdask.variants.schema import FORMAT, INFO, column
from gpfdask.variants.values import from_text, to_text

FIXED = ("chrom", "pos", "id", "ref", "alt", "qual", "filter")
KEYS = "format"  # the column that lists each record's FORMAT keys
ALL = ".all"
KEY = re.compile(r"[A-Za-z_][\w.]*|1000G", re.ASCII)


def column_names(header: VcfHeader) -> list[str]:
    own = [f"{sample}.{field.key}" for sample in header.samples for field in header.formats]
    info = [name for field in header.info for name in _info_names(field)]
    return [*FIXED, *info, *[KEYS] * bool(own), *own]


def to_frame(
    table: pa.Table, header: VcfHeader, columns: Sequence[str] | None = None, lists: bool = False
) -> pd.DataFrame:
    """The frame of a table, or only some `columns` of it.

    With `lists`, the fields of several values are Arrow lists instead of text.
    """
    names = column_names(header) if columns is None else list(columns)
    wanted = set(names)
    made = {name: _fixed(table, header, name) for name in (*FIXED, KEYS) if name in wanted}
    for field in header.info:
        if wanted.intersection(own := _info_names(field)):
            parts = _info_parts(table, field)
            for name, values in zip(own, parts, strict=True):
                made[name] = _to_pandas(values, field.decimals, lists)
    for field in header.formats:
        own = [f"{sample}.{field.key}" for sample in header.samples]
        if samples := [number for number, name in enumerate(own) if name in wanted]:
            entries = schema.of_samples(table, field.key, np.array(samples))
            values = _to_pandas(entries, field.decimals, lists)
            for place, number in enumerate(samples):
                made[own[number]] = values[place * len(table) : (place + 1) * len(table)]
    return pd.DataFrame({name: made[name] for name in names}, pd.RangeIndex(len(table)))


def from_frame(frame: pd.DataFrame, header: VcfHeader) -> tuple[pa.Table, VcfHeader]:
    """The checked and sorted table of a frame, and the header that fits its columns."""
    header = header_of(frame, header)
    return to_table(frame, header), header


def header_of(frame: pd.DataFrame, header: VcfHeader) -> VcfHeader:
    """Fit a header to a frame's columns, by their names and dtypes alone.

    Fields and samples without a column go. A new column SAMPLE.KEY declares a FORMAT field, and
    any other an INFO field.
    """
    if repeated := list(frame.columns[frame.columns.duplicated()]):
        raise InputError(f"the frame of variants has two columns named '{repeated[0]}'")
    if lacking := [name for name in FIXED if name not in frame]:
        raise InputError(f"the frame of variants lacks the column '{lacking[0]}'")
    given, known = set(frame.columns), {*column_names(header), KEYS}
    info = [field for field in header.info if _info_name(field) in given]
    formats = {
        field.key: field
        for field in header.formats
        if any(f"{sample}.{field.key}" in given for sample in header.samples)
    }
    declared = set(header.samples)
    for name in (name for name in frame.columns if name not in known):
        sample, _, key = str(name).rpartition(".")
        if sample not in declared and sample and key == "GT":
            raise InputError(
                f"the variants' column '{name}' is of no sample that the header has:"
                f" {some_of(header.samples, 3)}"
            )
        if sample not in declared:
            info.append(_new_field(name, frame[name], "Flag"))
        elif key not in formats:
            formats[key] = _new_field(key, frame[name], "Integer")
    samples = [s for s in header.samples if any(f"{s}.{key}" in given for key in formats)]
    in_order = sorted(formats.values(), key=lambda field: field.key != "GT")  # as VCF demands
    return dataclasses.replace(
        header, samples=tuple(samples), info=tuple(info), formats=tuple(in_order)
    )


def to_table(frame: pd.DataFrame, header: VcfHeader) -> pa.Table:
    """The checked and sorted table of a frame. A field that has no column in it is null."""
    chrom, pos = _from_pandas(frame, "chrom", pa.string()), _from_pandas(frame, "pos", pa.int32())
    contig = pc.index_in(chrom, pa.array(header.contigs.names, pa.string()))
    for name in chrom.filter(contig.is_null())[:1].to_pylist():
        raise InputError(f"the frame of variants has the chrom {name!r}, which its header lacks")
    if pos.null_count:
        raise InputError("the frame of variants has a record without a pos")
    columns = {"contig": contig, "pos": pc.subtract(pos, pa.scalar(1, pa.int32()))}
    columns |= {
        name: _from_pandas(frame, name, schema.FIXED.field(name).type) for name in FIXED[2:]
    }
    for field in header.info:
        columns[INFO + field.key] = _info_from(frame, field)
    table = schema.table_of(header, columns | dict(_sample_columns(frame, header)))
    checks.check(table, header)
    # Records at one position get an order too, which does not depend on a shuffle's.
    keys = pa.table({name: columns[name] for name in ("contig", "pos", "ref")})
    keys = keys.append_column("alt", to_text(columns["alt"]))
    return table.take(pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names]))


def _info_name(field: Field) -> str:
    return INFO + field.key if field.key in (*FIXED, KEYS) else field.key


def _info_names(field: Field) -> list[str]:
    name = _info_name(field)
    return [name, name + ALL] if field.is_copied_numbers else [name]


def _info_parts(table: pa.Table, field: Field) -> list[pa.Array]:
    values = column(table, INFO + field.key)
    if not field.is_copied_numbers:
        return [values]
    several = pc.if_else(schema.lengths_of(values) > 1, values, None)
    return [least_of_alleles(table, field), several]


def _info_from(frame: pd.DataFrame, field: Field) -> pa.Array:
    parts = [_from_pandas(frame, name, schema.info_type(field)) for name in _info_names(field)]
    return pc.coalesce(*reversed(parts))


def _fixed(table: pa.Table, header: VcfHeader, name: str) -> Any:
    if name == "pos":
        return table["pos"].to_numpy().astype(np.int64) + 1
    if name == "chrom":
        return _to_pandas(pa.array(header.contigs.names, pa.string()).take(column(table, "contig")))
    return _to_pandas(schema.format_keys(table, header) if name == KEYS else column(table, name))


def _to_pandas(values: pa.Array, decimals: int = 0, lists: bool = False) -> Any:
    if pa.types.is_list(values.type):
        if lists:
            return pd.arrays.ArrowExtensionArray(values)
        values = to_text(values, decimals)
    if pa.types.is_boolean(values.type):
        values = values.fill_null(False)
    return pandas_columns.to_pandas(values)


def _from_pandas(frame: pd.DataFrame, name: str, kind: pa.DataType) -> pa.Array:
    if name not in frame:
        return pa.nulls(len(frame), kind)
    try:
        values = pandas_columns.to_arrow(frame[name])
        if values.null_count == len(values):
            return pa.nulls(len(values), kind)
        is_single = pa.types.is_list(kind) and not pa.types.is_nested(values.type)
        if is_single or pandas_columns.is_text(values):
            return from_text(values, kind)
        return values.cast(kind)
    except pa.ArrowException as error:
        raise InputError(f"the variants' column '{name}' should hold {kind}: {error}") from None


def _sample_columns(frame: pd.DataFrame, header: VcfHeader) -> Iterator[tuple[str, pa.Array]]:
    """A record has a FORMAT key if a sample has a value for it, or if its `format` lists it."""
    size, samples = len(frame), len(header.samples)
    listed = _from_pandas(frame, KEYS, pa.string()).fill_null("")
    for field in header.formats if samples else ():
        kind = schema.sample_type(field)
        own = [_from_pandas(frame, f"{sample}.{field.key}", kind) for sample in header.samples]
        entries = pa.concat_arrays(own)
        has_key = np.asarray(entries.is_valid()).reshape(samples, size).any(axis=0)
        has_key |= np.asarray(pc.match_substring_regex(listed, f"(^|:){re.escape(field.key)}(:|$)"))
        places = np.flatnonzero(has_key)[:, None] + np.arange(samples) * size
        yield FORMAT + field.key, schema.lists_of(has_key * samples, entries.take(places.ravel()))


def _new_field(key: object, values: pd.Series, for_booleans: str) -> Field:
    if not isinstance(key, str) or not KEY.fullmatch(key):
        raise InputError(
            f"the variants' column {values.name!r} cannot be a field of VCF: name it with letters,"
            " digits and _, or drop it"
        )
    try:
        kind = pandas_columns.to_arrow(values).type
    except pa.ArrowException as error:
        raise InputError(f"the variants' column '{values.name}' mixes types: {error}") from None
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind)
    kind = kind.value_type if is_list else kind
    if pa.types.is_boolean(kind):
        name = "Integer" if is_list else for_booleans
    elif pa.types.is_integer(kind):
        name = "Integer"
    else:
        name = "Float" if pa.types.is_floating(kind) else "String"
    return Field(key, "." if is_list else "0" if name == "Flag" else "1", name, "")
