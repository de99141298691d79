"""Realization: a delayed array is computed block by block, into a sink that gives a new seed."""

import contextlib
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import numpy.typing as npt
import pandas as pd

from gpfdask.arrays import running
from gpfdask.arrays.array import DelayedArray
from gpfdask.arrays.block import Array, Block, Shape, allocate, dense
from gpfdask.arrays.grids import RegularGrid, Viewport, block_shape, plan
from gpfdask.arrays.seeds import RleSeed
from gpfdask.arrays.selection import checked_names, names_of
from gpfdask.arrays.storage import layouts
from gpfdask.arrays.storage.creating import check_name, new_file
from gpfdask.arrays.storage.writers import CHUNK_CELLS, DenseWriter, SparseWriter
from gpfdask.arrays.whole_rows import in_row_bands
from gpfdask.storage.files import PathLike

NAME = "matrix"


class Sink:
    """Takes each block of an array once, inside `with`. Afterwards, the array is its `result`."""

    result: DelayedArray

    def __init__(
        self, shape: Shape, dtype: npt.DTypeLike = float, dimnames: Sequence[Any] | None = None
    ) -> None:
        self.shape, self.dtype = tuple(shape), np.dtype(dtype)
        self.dimnames = checked_names(dimnames, self.shape)
        self._written: dict[Shape, int] = {}  # the number of cells, by where each block starts
        self._is_open = False

    def write_block(self, viewport: Viewport, block: Block) -> None:
        if not self._is_open:
            raise ValueError("a sink takes blocks only inside its `with`")
        viewport.check(self.shape)
        if block.shape != viewport.shape:
            raise ValueError(f"a block of the shape {block.shape} does not fit {viewport}")
        if not (cells := math.prod(viewport.shape)):
            return
        if viewport.start in self._written:
            raise ValueError(f"the block at {viewport.start} has been written already")
        self._write(viewport, block.astype(self.dtype, casting="same_kind", copy=False))
        self._written[viewport.start] = cells

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as resources:
            self._start(resources)
            self._resources, self._is_open = resources.pop_all(), True
        return self

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        self._is_open = False
        if kind:
            self._resources.__exit__(kind, error, traceback)
            return
        with self._resources:
            written, size = sum(self._written.values()), math.prod(self.shape)
            if written != size:
                raise ValueError(f"{written:,} cells were written, but it has {size:,}")
        self.result = DelayedArray(self._finish(), self.dimnames)

    def _start(self, resources: contextlib.ExitStack) -> None:
        raise NotImplementedError

    def _write(self, viewport: Viewport, block: Block) -> None:
        raise NotImplementedError

    def _finish(self) -> Any:
        raise NotImplementedError


class MemorySink(Sink):
    """Gathers the blocks in a NumPy array."""

    def _start(self, resources: contextlib.ExitStack) -> None:
        self._values = allocate(self.shape, self.dtype)

    def _write(self, viewport: Viewport, block: Block) -> None:
        self._values[viewport.slices] = dense(block)

    def _finish(self) -> Array:
        return self._values


class RleSink(Sink):
    """Keeps runs of equal values down the columns, as suits coverage."""

    def _start(self, resources: contextlib.ExitStack) -> None:
        self._starts, self._values = [np.empty(0, np.int64)], [np.empty(0, self.dtype)]

    def _write(self, viewport: Viewport, block: Block) -> None:
        columns = dense(block).T
        cells = _starts_a_run(columns).nonzero()
        in_whole = [own + start for own, start in zip(cells, viewport.start[::-1], strict=True)]
        self._starts.append(np.ravel_multi_index(in_whole, self.shape[::-1]))
        self._values.append(columns[cells])

    def _finish(self) -> RleSeed:
        order = np.argsort(starts := np.concatenate(self._starts))
        values = np.concatenate(self._values)[order]
        is_new = _starts_a_run(values)
        lengths = np.diff(starts[order][is_new], append=math.prod(self.shape))
        return RleSeed(values[is_new], lengths, self.shape)


def _starts_a_run(values: Array) -> Array:
    """Mark the values that differ from the one before along the last axis. NaNs are equal."""
    earlier, later = values[..., :-1], values[..., 1:]
    is_new = np.ones(values.shape, bool)
    is_new[..., 1:] = (later != earlier) & ((later == later) | (earlier == earlier))
    return is_new


class FileSink(Sink):
    """A new HDF5 file or Zarr store, by the suffix. It appears only when it is complete.

    A `sparse` one has 10x's layout, and takes blocks of whole columns from left to right. For a
    dense one, blocks of whole `chunks` are fastest.
    """

    def __init__(
        self,
        path: PathLike,
        shape: Shape,
        dtype: npt.DTypeLike = float,
        dimnames: Sequence[Any] | None = None,
        *,
        name: str = NAME,
        sparse: bool = False,
        chunks: Shape | None = None,
        overwrite: bool = False,
    ) -> None:
        super().__init__(shape, dtype, dimnames)
        check_name(path, name)
        self.path, self.name, self.sparse, self.overwrite = path, name, sparse, overwrite
        self.chunks = chunks or block_shape(self.shape, CHUNK_CELLS, "hypercube")

    def _start(self, resources: contextlib.ExitStack) -> None:
        root = resources.enter_context(new_file(self.path, self.overwrite))
        layout = root, self.name, self.shape, self.dtype, self.dimnames
        self._writer = SparseWriter(*layout) if self.sparse else DenseWriter(*layout, self.chunks)

    def _write(self, viewport: Viewport, block: Block) -> None:
        self._writer.write(viewport, block)

    def _finish(self) -> DelayedArray:
        return layouts.open(self.path, self.name)


def realize(
    x: Any,
    to: PathLike = "memory",
    name: str = NAME,
    *,
    sparse: bool | None = None,
    overwrite: bool = False,
) -> DelayedArray:
    """Do the delayed operations once, into "memory", "rle", or a path to a .h5 or .zarr file.

    A sparse matrix stays sparse, unless `sparse` is False. pandas' labels become the names.
    """
    x = DelayedArray(
        x, list(map(_labels, x.axes)) if isinstance(x, pd.DataFrame | pd.Series) else None
    )
    sparse = x.is_sparse if sparse is None else sparse
    if to == "memory":
        return DelayedArray(x.to_scipy() if sparse else x.compute(), x.dimnames)
    if to == "rle":
        with RleSink(x.shape, x.dtype, x.dimnames) as sink:
            for viewport, block in running.blocks(x.tree, sparse=False):
                sink.write_block(viewport, block)
        return sink.result
    check_name(to, name)
    with new_file(to, overwrite) as root:
        store(x, root, name, sparse)
    return layouts.open(to, name)


def _labels(index: pd.Index) -> pd.Index | None:
    """An index as names, even of integers such as Entrez IDs, unless they count from 0."""
    is_counting = index.equals(pd.RangeIndex(len(index)))
    return names_of(index if is_counting else index.to_flat_index().astype("str"))


def store(x: DelayedArray, root: Any, name: str, sparse: bool) -> None:
    """Write an array into an open file. The tasks compute, and this process alone writes."""
    layout = root, name, x.shape, x.dtype, x.dimnames
    if sparse:
        writer = SparseWriter(*layout)
        with in_row_bands(x.T.tree) as (turned, bands):
            for viewport, block in running.blocks(turned, bands):
                writer.write(Viewport(viewport.slices[::-1]), block.T)
    else:
        chunk, grid = _chunks_and_grid(x)
        write = DenseWriter(*layout, chunk).write
        for viewport, block in running.blocks(x.tree, grid, sparse=False):
            write(viewport, block)


def _chunks_and_grid(x: DelayedArray) -> tuple[Shape, RegularGrid]:
    """Blocks much like those that are best read, each cut evenly into the chunks to be written."""
    block = np.array([max(*lengths, 1) for lengths in plan(x.tree, sparse=False).chunks])
    counts = -(-block // np.array(block_shape(block.tolist(), CHUNK_CELLS, "hypercube")))
    chunk = -(-block // counts)
    return tuple(chunk.tolist()), RegularGrid(x.shape, tuple(chunk * counts))
