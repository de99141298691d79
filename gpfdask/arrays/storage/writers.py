"""Lays arrays out in an open HDF5 file or Zarr store, so that R's HDF5Array reads the former."""

from typing import Any

import h5py
import numpy as np
import pandas as pd
import scipy.sparse as sp

from gpfdask.arrays.block import Block, Shape, can_be_sparse, compressed, dense
from gpfdask.arrays.grids import Viewport
from gpfdask.arrays.selection import Names
from gpfdask.arrays.storage import chunks
from gpfdask.arrays.storage.layouts import R_MODE, TENX_NAMES, VERSION, VERSION_KEY, dimnames_folder

CHUNK_CELLS = 1 << 18
SPARSE_CHUNK = 1 << 16


class DenseWriter:
    """In HDF5 the axes are reversed, as R has them."""

    def __init__(
        self, root: Any, name: str, shape: Shape, dtype: np.dtype, names: Names, chunk: Shape
    ) -> None:
        self.step = -1 if isinstance(root, h5py.Group) else 1
        self.dataset = _create(root, name, shape[:: self.step], dtype, chunk[:: self.step])
        self.dataset.attrs[VERSION_KEY] = VERSION
        for axis, own in enumerate(names):
            if own is not None:
                scale = _write_names(root, f"{dimnames_folder(name)}/{axis + 1}", own)
                if isinstance(root, h5py.Group):
                    scale.make_scale("dimnames")
                    self.dataset.dims[axis].attach_scale(scale)  # R does not reverse these

    def write(self, viewport: Viewport, block: Block) -> None:
        values = dense(block).astype(self.dataset.dtype, copy=False)
        chunks.write(
            self.dataset, viewport.start[:: self.step], values.T if self.step < 0 else values
        )


class SparseWriter:
    """10x's layout. It grows column by column."""

    def __init__(self, root: Any, name: str, shape: Shape, dtype: np.dtype, names: Names) -> None:
        if len(shape) != 2 or not can_be_sparse(dtype):
            raise ValueError(f"an array of {dtype} and the shape {shape} cannot be sparse")
        group, chunk = root.create_group(name), (SPARSE_CHUNK,)
        group.attrs[VERSION_KEY] = VERSION
        self.height, self.columns, self.stored = shape[0], 0, 0
        row_type = sp.get_index_dtype(maxval=self.height)
        self.data = _create(group, "data", (0,), dtype, chunk)
        self.indices = _create(group, "indices", (0,), np.dtype(row_type), chunk)
        self.indptr = _create(group, "indptr", (shape[1] + 1,), np.dtype(np.int64), chunk)
        _create(group, "shape", (2,), np.dtype(np.int64), (2,))[:] = shape
        for (place, *_), own in zip(TENX_NAMES, names, strict=True):
            if own is not None:
                _write_names(group, place, own)

    def write(self, viewport: Viewport, block: Block) -> None:
        if viewport.start != (0, self.columns) or viewport.shape[0] != self.height:
            raise ValueError("a sparse file takes blocks of whole columns, from left to right")
        matrix = compressed(block).tocsc(copy=True)
        matrix.eliminate_zeros()
        for dataset, values in (self.data, matrix.data), (self.indices, matrix.indices):
            dataset.resize((self.stored + matrix.nnz,))
            chunks.write(dataset, (self.stored,), values.astype(dataset.dtype, copy=False))
        chunks.write(self.indptr, (self.columns,), self.stored + matrix.indptr.astype(np.int64))
        self.columns, self.stored = self.columns + matrix.shape[1], self.stored + matrix.nnz


def _create(group: Any, name: str, shape: Shape, dtype: np.dtype, chunk: Shape) -> Any:
    if dtype.kind not in "biufc":
        raise TypeError(f"a file takes numbers or booleans, not {dtype}")
    if not isinstance(group, h5py.Group):
        return group.create_array(name, shape=shape, dtype=dtype, chunks=chunk)
    limits = [length if length >= own else None for length, own in zip(shape, chunk, strict=True)]
    stored = np.int8 if dtype.kind == "b" else dtype  # R cannot read h5py's booleans
    dataset = group.create_dataset(
        name, shape, stored, chunks=chunk, maxshape=tuple(limits), **chunks.FILTERS
    )
    if dtype.kind == "b":
        dataset.attrs[R_MODE] = np.array([b"logical"], "S8")  # R reads on to the NUL
    return dataset


def _write_names(group: Any, name: str, names: pd.Index) -> Any:
    texts = names.fillna("NA").to_numpy(np.dtypes.StringDType())
    if not isinstance(group, h5py.Group):
        return group.create_array(name, data=texts)
    encoded = np.array([text.encode() for text in texts], bytes)
    kind = h5py.string_dtype("utf-8", encoded.itemsize)
    return group.create_dataset(name, data=encoded.view(kind), **chunks.FILTERS)
