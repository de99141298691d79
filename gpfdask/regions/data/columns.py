"""Columns of values: Arrow arrays of text, or of doubles with NaN for null."""

import functools
import itertools
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.intervals.places import Array
from gpfdask.regions.data.schema import Kind

TEXT = pa.large_string()
LONG_RUN = 1 << 14  # rows with one text


class Ranking(NamedTuple):
    ranks: Array  # from 1 for the least value; 0 for null
    distinct: pa.Array  # in order, without null


def numbers(values: Array) -> pa.Array:
    return pa.array(values.astype(np.float64, copy=False))


def texts(values: Any) -> pa.Array:
    return pa.array(values, TEXT)


def run_offsets(values: Array) -> Array:
    """Where each run of equal values begins, and where the last one ends."""
    changes = np.flatnonzero(values[1:] != values[:-1]) + 1
    return np.concatenate([[0], changes, [len(values)]]) if len(values) else np.zeros(1, np.int64)


def named(names: pa.Array, codes: Array) -> pa.ChunkedArray:
    """As `names.take(codes)`. A long run of one name repeats one chunk, which takes no memory."""
    offsets, chunks = run_offsets(codes), []
    if len(offsets) - 1 > len(codes) // LONG_RUN:
        return pa.chunked_array([names.take(codes)])
    for first, end in itertools.pairwise(offsets.tolist()):
        chunk = _long_run_of(names[codes[first]].as_py())
        chunks += [chunk[: end - at] for at in range(first, end, LONG_RUN)]
    return pa.chunked_array(chunks, names.type)


@functools.lru_cache(maxsize=32)
def _long_run_of(name: str) -> pa.Array:
    return pa.repeat(pa.scalar(name, TEXT), LONG_RUN)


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
