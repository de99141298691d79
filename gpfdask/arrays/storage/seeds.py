"""The seeds whose data is in a file. They hold its location, and open it for each block."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from gpfdask.arrays.block import Array, Block, Index, Shape, as_slice, join, take
from gpfdask.arrays.storage import chunks
from gpfdask.arrays.storage.location import Location
from gpfdask.errors import InputError

BATCH = 1 << 22  # stored cells that are held at once, before the wanted rows are picked


@dataclass(frozen=True)
class DenseFileSeed:
    location: Location
    name: str  # empty for a store that is one array
    shape: Shape
    chunks: Shape
    dtype: np.dtype
    missing: int | None  # the integer that stands for NaN

    def extract(self, index: Index) -> Array:
        with self.location.open() as root:
            stored = chunks.read(member(root, self.name), list(map(as_slice, index)))
        return _decoded(stored, self.dtype, self.missing)


@dataclass(frozen=True)
class SparseFileSeed:
    """Compressed columns: a group with data, indices and indptr, as 10x and AnnData write."""

    location: Location
    name: str
    shape: Shape
    stored: int
    dtype: np.dtype
    missing: int | None

    @property
    def density(self) -> float:
        return self.stored / max(self.shape[0] * self.shape[1], 1)

    @property
    def chunks(self) -> Shape:
        return self.shape[0], 1

    def extract(self, index: Index) -> Block:
        rows, columns = index
        with self.location.open() as root:
            group, first = member(root, self.name), int(columns[0])
            span = slice(first, int(columns[-1]) + 2)
            offsets = chunks.read(group["indptr"], [span]).astype(np.int64)
            if (np.diff(offsets, prepend=0, append=self.stored) < 0).any():
                raise InputError(f"{self._place}: indptr is out of order; the file is damaged")
            blocks = []
            for batch in _batches(columns - first, offsets, group["indices"].chunks):
                matrix = self._columns(group, offsets[batch[0] : batch[-1] + 2])
                blocks.append(take(matrix, [as_slice(rows), as_slice(batch - batch[0])]))
        return join(blocks, 1)

    def _columns(self, group: Any, offsets: Array) -> Block:
        span = slice(int(offsets[0]), int(offsets[-1]))
        values, rows = (chunks.read(group[name], [span]) for name in ("data", "indices"))
        if len(rows) and not 0 <= rows.min() <= rows.max() < self.shape[0]:  # SciPy checks none
            raise InputError(f"{self._place}: indices lie outside its shape; the file is damaged")
        shape = self.shape[0], len(offsets) - 1
        kind = sp.get_index_dtype(maxval=max(*shape, len(rows)))
        places = rows.astype(kind, copy=False), (offsets - offsets[0]).astype(kind)
        return sp.csc_array((_decoded(values, self.dtype, self.missing), *places), shape)

    @property
    def _place(self) -> str:
        return f"{self.location.path}, {self.name}"


def member(root: Any, name: str) -> Any:
    return root[name] if name else root


def _decoded(stored: Array, dtype: np.dtype, missing: int | None) -> Array:
    values = stored.astype(dtype, copy=False)
    if missing is not None:
        values[stored == missing] = np.nan
    return values


def _batches(columns: Array, offsets: Array, chunk: Shape | None) -> list[Array]:
    """Columns that are read in one go, with those between them: unless a chunk could be skipped."""
    starts, ends = offsets[columns], offsets[columns + 1]
    is_far = starts[1:] - ends[:-1] > (chunk[0] if chunk else chunks.PIECE_CELLS)
    is_full = np.diff((starts - starts[0]) // BATCH) > 0
    return np.split(columns, np.flatnonzero(is_far | is_full) + 1)
