"""Work that needs whole rows. For columns, the matrix is transposed first."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from gpfdask.arrays.block import Array, Block, Index, as_slice, places, take
from gpfdask.arrays.grids import STORED_BYTES, STRETCH, ArbitraryGrid, Viewport, block_bytes, plan
from gpfdask.arrays.running import each, in_turn
from gpfdask.arrays.selection import compact
from gpfdask.arrays.tree import Node

STRIP_CELLS = 1 << 18  # so that working copies stay small

OfRows = Callable[[Any, slice], Array]  # of a strip and its rows, something for each row


def by_rows(function: OfRows, node: Node, keep_sparse: bool = False) -> Array:
    """Apply a function to strips of float64: C-ordered NumPy arrays or, if allowed, CSR."""

    @np.errstate(all="ignore")
    def work(block: Block, viewport: Viewport) -> Array:
        top = viewport.start[0]
        parts = strips(block, keep_sparse)
        return np.concatenate([function(own, slice(top + a, top + b)) for a, b, own in parts])

    return np.concatenate(each(work, node, row_bands(node)))


def strips(block: Block, keep_sparse: bool = False) -> Iterator[tuple[int, int, Block]]:
    """Each with its first row and its end. A block without rows has one strip."""
    height, width = block.shape
    if is_sparse := sp.issparse(block):
        block = block.tocsr()
        width = block.nnz / max(height, 1) if keep_sparse else width
    step = math.ceil(STRIP_CELLS / max(width, 1))
    for top in range(0, max(height, 1), step):
        strip = block[top : top + step]
        if not is_sparse:
            strip = np.ascontiguousarray(strip, float)
        else:
            strip = (
                strip.astype(float, copy=False) if keep_sparse else strip.astype(float).toarray()
            )
        yield top, min(top + step, height), strip


def row_bands(node: Node) -> ArbitraryGrid:
    """Bands of whole rows. Where they cut across sparse storage, they are sized by counting."""
    grid = plan(node, whole=[1])
    if not node.is_sparse or len(grid) == 1 or plan(node).shape[0] > 1:
        return grid
    # Genes differ a thousandfold in their number of cells, so the average says too little.
    stored = np.zeros(node.shape[0], np.int64)
    for _, counts in in_turn(_stored_in_rows, node, plan(node)):
        stored += counts
    band = np.cumsum(stored) // max(STRETCH * block_bytes() // STORED_BYTES, 1)
    return ArbitraryGrid([[*np.flatnonzero(np.diff(band)) + 1, len(band)], [node.shape[1]]])


def _stored_in_rows(block: Block, _: Viewport) -> Array:
    return np.bincount(places(block, 0), minlength=block.shape[0])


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
