"""Regions and metadata as the pandas frames of a GDataframe, and back."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from gpfdask.intervals.frames import chromosomes_of, intervals_of
from gpfdask.intervals.places import POSITION_BITS, Array
from gpfdask.regions.data.columns import TEXT, are_whole, named, numbers, texts
from gpfdask.regions.data.metadata import Metadata
from gpfdask.regions.data.regions import STRANDS, Regions
from gpfdask.regions.data.schema import ALIASES, Kind, Schema, free_name

SAMPLE = "id_sample"
STRING = pd.StringDtype("pyarrow", na_value=np.nan)


def to_table(regions: Regions, schema: Schema) -> pa.Table:
    chromosome = named(regions.chromosomes, regions.start >> POSITION_BITS)
    coordinates = chromosome, regions.left, regions.right, named(STRANDS, regions.strand + 1)
    values = {name: _typed(regions.values[name], kind) for name, kind in schema.items()}
    return pa.table(dict(zip(ALIASES, coordinates, strict=True)) | values)


def regions_frame(samples: Sequence[Sequence[pa.Table]], schema: Schema) -> pd.DataFrame:
    """Join the tables of each sample into one frame. The samples are numbered from 0."""
    tables = [table for own in samples for table in own]
    tables = tables or [to_table(Regions.empty(texts([]), schema), schema)]
    whole = pa.concat_tables(tables, promote_options="permissive")
    frame = whole.to_pandas(types_mapper={TEXT: STRING, pa.bool_(): pd.BooleanDtype()}.get)
    index = np.repeat(np.arange(len(samples)), [sum(map(len, own)) for own in samples])
    frame.index = pd.Index(index, name=SAMPLE, copy=False)
    return frame


def metadata_frame(samples: Sequence[Metadata]) -> pd.DataFrame:
    attributes = sorted(set().union(*samples))
    columns = {name: [list(sample.get(name, ())) for sample in samples] for name in attributes}
    return pd.DataFrame(columns, pd.Index(np.arange(len(samples)), name=SAMPLE), dtype=object)


def regions_of(frame: pd.DataFrame, sample: Array) -> tuple[Regions, Schema]:
    """Copy a frame's regions, so that later changes to the frame do not reach them."""
    chromosomes = chromosomes_of(frame)
    schema: Schema = {}
    values = {}
    for label, column in frame.items():
        if label not in ALIASES:
            name = free_name(str(label), schema)
            schema[name], values[name] = _from_pandas(column)
    places = intervals_of(frame, chromosomes)
    return Regions(texts(list(chromosomes)), sample.astype(np.int32), *places, values), schema


def metadata_of(frame: pd.DataFrame) -> list[Metadata]:
    names = list(map(str, frame.columns))
    rows = (zip(names, map(cell_texts, row), strict=True) for row in frame.to_numpy(object))
    return [{name: tuple(values) for name, values in row if values} for row in rows]


def cell_texts(cell: object) -> list[str]:
    """The texts in a cell of metadata, which may hold a value, several, or none."""
    values = cell if isinstance(cell, list | tuple | set | np.ndarray) else [cell]
    return [str(value) for value in values if isinstance(value, str) or not pd.isna(value)]


def _typed(column: pa.Array, kind: Kind) -> pa.Array:
    """Give a column its kind's type. Integers stay doubles if some are null, as in pandas."""
    if kind is Kind.TRUTH:
        return pa.array(column.to_numpy(), from_pandas=True).cast(pa.bool_())
    if kind is Kind.WHOLE and are_whole(column.to_numpy()):
        return pa.array(column.to_numpy().astype(np.int64))
    return column


def _from_pandas(column: pd.Series) -> tuple[Kind, pa.Array]:
    if column.dtype in (object, "category"):  # which may hold numbers, or truths and None
        column = column.astype(object).convert_dtypes()
    kinds = {"b": Kind.TRUTH, "i": Kind.WHOLE, "u": Kind.WHOLE, "f": Kind.REAL}
    kind = kinds.get(column.dtype.kind)
    # Doubles would round the longest integers, which are IDs or hashes, so those become text.
    if kind and not (kind is Kind.WHOLE and column.abs().gt(2**53).any()):
        return kind, numbers(column.to_numpy(np.float64, copy=True, na_value=np.nan))
    return Kind.TEXT, column.astype(STRING).array.__arrow_array__().combine_chunks().cast(TEXT)
