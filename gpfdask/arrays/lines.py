"""Work that needs whole rows. For columns, the matrix is transposed first."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from gpfdask.arrays.block import Array, Block, Index, as_slice, take
from gpfdask.arrays.grids import Viewport, plan
from gpfdask.arrays.running import each
from gpfdask.arrays.selection import compact
from gpfdask.arrays.spilling import in_row_bands
from gpfdask.arrays.tree import Node

STRIP_CELLS = 1 << 18  # so that working copies stay small

OfRows = Callable[[Any, slice], Array]  # of a strip and its rows, something for each row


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
    """Each with its first row and its end. A block without rows has one strip."""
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
