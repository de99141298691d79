"""The seeds whose data is in memory, or is a Dask array."""

from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import scipy.sparse as sp

from gpfdask.arrays.block import Array, Block, Index, Shape, as_slice, compressed, take
from gpfdask.arrays.selection import names_of
from gpfdask.arrays.tree import Seed

USUAL_DENSITY = 0.1  # of single-cell counts; that of a Dask array is not known


def as_seed(data: Any) -> Seed:
    if isinstance(data, pd.DataFrame):
        return FrameSeed(data)
    if isinstance(data, pd.Series):
        return SeriesSeed(data)
    if isinstance(data, da.Array):
        return DaskSeed(data)
    if sp.issparse(data):
        return SparseSeed(data) if data.ndim == 2 else NumpySeed(data.toarray())
    if isinstance(data, np.ma.MaskedArray):
        return NumpySeed(np.ma.filled(data.astype(np.result_type(data, np.float32)), np.nan))
    if isinstance(data, np.ndarray | pd.Index | list | tuple):
        return NumpySeed(np.asarray(data))
    if hasattr(data, "extract") and hasattr(data, "shape"):
        return data
    raise TypeError(
        "this needs an array, a data frame or a seed (with `shape` and `extract`), not"
        f" {type(data).__name__}; for a file use gpfdask.arrays.open, and for an experiment one of"
        " its assays"
    )


class NumpySeed:
    def __init__(self, values: Array) -> None:
        self.values, self.shape, self.dtype = values, values.shape, values.dtype

    def extract(self, index: Index) -> Array:
        block = take(self.values, list(map(as_slice, index)))
        return block.copy("K") if np.may_share_memory(block, self.values) else block


class SeriesSeed(NumpySeed):
    """A Series, whose index gives the names. Missing numbers are read as NaN."""

    def __init__(self, series: pd.Series) -> None:
        dtype = _numpy_type(series)
        super().__init__(
            series.to_numpy(dtype, **{"na_value": np.nan} if dtype.kind == "f" else {})
        )
        self.dimnames = (names_of(series.index),)


class FrameSeed:
    """The columns keep their own types until they are read. Missing numbers are read as NaN."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame, self.shape = frame.copy(deep=False), frame.shape
        self.dimnames = names_of(frame.index), names_of(frame.columns)
        types = {_numpy_type(column) for _, column in frame.items()}
        self.dtype = np.result_type(*types) if types else np.dtype(float)

    def extract(self, index: Index) -> Array:
        missing = {"na_value": np.nan} if self.dtype.kind == "f" else {}
        return self.frame.iloc[index].to_numpy(self.dtype, copy=True, **missing)


def _numpy_type(column: pd.Series) -> np.dtype:
    if not pd.api.types.is_numeric_dtype(column):
        return np.dtype(object)
    if isinstance(column.dtype, np.dtype):
        return column.dtype
    return np.dtype(float) if column.hasnans else column.iloc[:0].to_numpy().dtype


class SparseSeed:
    def __init__(self, matrix: Block) -> None:
        self.matrix, self.shape, self.dtype = compressed(matrix), matrix.shape, matrix.dtype
        self.matrix.check_format()
        rows, columns = self.shape
        self.density = self.matrix.nnz / max(rows * columns, 1)
        self.chunks = (rows, 1) if self.matrix.format == "csc" else (1, columns)

    def extract(self, index: Index) -> Block:
        block = take(self.matrix, list(map(as_slice, index)))
        return block.copy() if block is self.matrix else block


class RleSeed:
    """Runs of equal values, which go down the first axis and then on into the next column."""

    def __init__(self, values: Any, lengths: Sequence[int] | Array, shape: Shape) -> None:
        self.values, self.ends = np.asarray(values), np.cumsum(lengths, dtype=np.int64)
        self.shape, self.dtype = shape, self.values.dtype
        if self.values.shape != self.ends.shape or np.min(lengths, initial=0) < 0:
            raise ValueError("each run needs one value, and a length that is not negative")
        if (covered := self.ends.max(initial=0)) != np.prod(shape):
            raise ValueError(f"the runs cover {covered:,} cells, not {np.prod(shape):,}")

    def extract(self, index: Index) -> Array:
        cells = np.ravel_multi_index(np.ix_(*index[::-1]), self.shape[::-1])
        return self.values[self.ends.searchsorted(cells, "right")].T


class DaskSeed:
    def __init__(self, array: da.Array) -> None:
        if np.isnan(array.shape).any():
            raise ValueError("the Dask array's shape is unknown; call its compute_chunk_sizes()")
        self.array, self.shape = array, array.shape
        self.dtype, self.chunks = array.dtype, array.chunks
        if sp.issparse(array._meta):
            self.density = USUAL_DENSITY

    def extract(self, index: Index) -> Block:
        return take(self.array, list(map(as_slice, index))).compute().copy()
