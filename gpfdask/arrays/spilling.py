"""Whole rows of a sparse matrix that is stored by columns.

Each band of rows would take a pass over all of it. So it is read once, and kept by rows on disk.
"""

import contextlib
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import dask
import numpy as np
import scipy.sparse as sp

from gpfdask.arrays.block import Array, Block, Index, Shape, as_slice, take
from gpfdask.arrays.grids import STORED_BYTES, ArbitraryGrid, Viewport, block_bytes, plan
from gpfdask.arrays.joining import Bind
from gpfdask.arrays.running import in_turn
from gpfdask.arrays.tree import Node, Source
from gpfdask.storage.files import scratch_folder, writing_in

BLOCKS_IN_A_BAND = 2  # a band takes a piece of every block, and tiny pieces are slow


@contextlib.contextmanager
def in_row_bands(node: Node) -> Iterator[tuple[Node, ArbitraryGrid]]:
    """The same matrix, and a grid of whole rows on which it is read well."""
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
