"""Work that needs whole rows. For columns, the matrix is transposed first."""

import contextlib
import math
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dask
import numpy as np
import scipy.sparse as sp

from gpfdask.arrays.block import Array, Block, Index, Shape, as_slice, take
from gpfdask.arrays.grids import STORED_BYTES, ArbitraryGrid, Viewport, block_bytes, plan
from gpfdask.arrays.joining import Bind
from gpfdask.arrays.running import each, in_turn
from gpfdask.arrays.selection import compact
from gpfdask.arrays.tree import Node, Source
from gpfdask.storage.files import scratch_folder, writing_in

STRIP_CELLS = 1 << 18  # so that working copies stay small

OfRows = Callable[[Any, slice], Array]  # of a strip and its rows, something for each row

BLOCKS_IN_A_BAND = 2  # a band takes a piece of every block, and tiny pieces are slow


def by_rows(function: OfRows, node: Node, keep_sparse: bool = False) -> Array:
    """Apply a function to strips of float64: C-ordered NumPy arrays or, if allowed, CSR."""

    def work(block: Block, viewport: Viewport) -> Array:
        top = viewport.start[0]
        parts = strips(block, keep_sparse)
        with np.errstate(all="ignore"):
            return np.concatenate([function(own, slice(top + a, top + b)) for a, b, own in parts])

    with in_row_bands(node) as (source, grid):
        return np.concatenate(each(work, source, grid))


def strips(block: Block, keep_sparse: bool = False) -> Iterator[tuple[int, int, Block]]:
    """Cut a block into strips of rows, and yield at least one, with its first row and its end."""
    height, width = block.shape
    if is_sparse := sp.issparse(block):
        block = block.tocsr()
        width = block.nnz / max(height, 1) if keep_sparse else width
    step = math.ceil(STRIP_CELLS / max(width, 1))
    for top in range(0, max(height, 1), step):
        strip = block[top : top + step]
        if is_sparse:
            strip = strip.astype(float, copy=False)
            strip = strip if keep_sparse else strip.toarray()
        else:  # a transpose is turned five times as fast from a compact copy
            strip = np.ascontiguousarray(strip.astype(float, order="K"))
        yield top, min(top + step, height), strip


class AlongRows(Node):
    """A delayed matrix in which each row is a function of the whole of another's row.

    The function is given a strip, and the numbers of its rows.
    """

    dtype = np.dtype(float)

    def __init__(self, label: str, function: Callable[[Array, Array], Array], child: Node) -> None:
        self.label, self.function = label, function
        self.child, self.children, self.shape = child, [child], child.shape

    def read(self, index: Index, stored: bool) -> Block:
        rows, columns = index
        source = self.child.subset([compact(rows), range(self.shape[1])])
        result = np.empty((len(rows), len(columns)))
        for band in plan(source, whole=[1]):
            top = band.start[0]
            for first, end, strip in strips(source.block(band.slices)):
                own = slice(top + first, top + end)
                with np.errstate(all="ignore"):
                    values = self.function(strip, rows[own])
                result[own] = take(values, [slice(None), as_slice(columns)])
        return result

    def edges(self, axis: int) -> Array:
        return self.child.edges(0) if axis == 0 else np.array([self.shape[1]])


@contextlib.contextmanager
def in_row_bands(node: Node) -> Iterator[tuple[Node, ArbitraryGrid]]:
    """Yield the same matrix, and a grid of whole rows on which it is read well.

    If a sparse matrix is stored by columns, each band of rows would take a pass over all of it. So
    it is read once, and kept by rows on disk.
    """
    bands = plan(node, whole=[1])
    cuts_chunks = 0 < len(node.edges(0)) < len(bands)
    if not (node.is_sparse and cuts_chunks):
        yield node, bands
        return
    scratch = scratch_folder(dask.config.get("temporary-directory", None))
    with tempfile.TemporaryDirectory(prefix="gpfdask-", dir=scratch) as folder:

        def spill(block: Block, viewport: Viewport) -> tuple[SpilledSeed, Array]:
            matrix = block.tocsr()
            return SpilledSeed.of(matrix, Path(folder, str(viewport.start[1]))), matrix.indptr

        parts, offsets = [], np.zeros(node.shape[0] + 1, np.int64)
        for _, (seed, own) in in_turn(spill, node, plan(node, whole=[0])):
            parts.append(Source(seed))
            offsets += own
        # By count, not by the average: genes differ a thousandfold in their number of cells.
        band = offsets[:-1] // max(BLOCKS_IN_A_BAND * block_bytes() // STORED_BYTES, 1)
        ends = [*np.flatnonzero(np.diff(band)) + 1, len(band)]
        yield Bind(parts, 1), ArbitraryGrid([ends, [node.shape[1]]])


@dataclass(frozen=True)
class SpilledSeed:
    """A file with the three arrays of CSR, one after the other."""

    path: Path
    shape: Shape
    dtype: np.dtype
    index_type: np.dtype
    stored: int
    density = 1.0  # no grid is planned on it

    @staticmethod
    def of(matrix: Block, path: Path) -> "SpilledSeed":
        with writing_in(path.parent), path.open("wb") as file:
            file.writelines([matrix.indptr, matrix.indices, matrix.data])
        return SpilledSeed(path, matrix.shape, matrix.dtype, matrix.indices.dtype, matrix.nnz)

    def extract(self, index: Index) -> Block:
        (rows, columns), width = index, self.index_type.itemsize
        top, height = int(rows[0]), int(rows[-1] - rows[0]) + 1
        offsets = np.fromfile(self.path, self.index_type, height + 1, offset=top * width)
        first, count, head = int(offsets[0]), offsets[-1] - offsets[0], self.shape[0] + 1
        places = np.fromfile(self.path, self.index_type, count, offset=(head + first) * width)
        start = (head + self.stored) * width + first * self.dtype.itemsize
        values = np.fromfile(self.path, self.dtype, count, offset=start)
        matrix = sp.csr_array((values, places, offsets - first), (height, self.shape[1]))
        return take(matrix, [as_slice(rows - top), as_slice(columns)])
