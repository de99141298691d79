"""Columns of values: Arrow arrays of text, or of doubles with NaN for null."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.intervals.places import Array
from gpfdask.regions.data.schema import Kind

TEXT = pa.large_string()


class Ranking(NamedTuple):
    ranks: Array  # from 1 for the least value; 0 for null
    distinct: pa.Array  # in order, without null


def numbers(values: Array) -> pa.Array:
    return pa.array(values.astype(np.float64, copy=False))


def texts(values: Any) -> pa.Array:
    return pa.array(values, TEXT)


def is_text(column: pa.Array) -> bool:
    return bool(column.type == TEXT)


def nulls(kind: Kind, count: int) -> pa.Array:
    return pa.nulls(count, TEXT) if kind is Kind.TEXT else numbers(np.full(count, np.nan))


def are_whole(values: Array) -> bool:
    """Whether integers hold them all exactly."""
    return bool(((values == np.floor(values)) & (np.abs(values) <= 2.0**53)).all())


def ranking(column: pa.Array) -> Ranking:
    if not is_text(column):
        column = pa.array(column.to_numpy() + 0.0, from_pandas=True)  # -0 is 0, and NaN is null
    encoded = column.dictionary_encode()
    order = pc.sort_indices(encoded.dictionary).to_numpy()
    ranks = np.zeros(len(order) + 1, np.int64)
    ranks[order] = np.arange(1, len(order) + 1)
    return Ranking(ranks[encoded.indices.fill_null(-1).to_numpy()], encoded.dictionary.take(order))
