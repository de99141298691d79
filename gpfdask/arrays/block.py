"""A block is a piece of an array in memory: a NumPy array, or a SciPy matrix in CSC or CSR."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import scipy.sparse as sp
from dask.utils import format_bytes

from gpfdask.clusters.local import memory_limit
from gpfdask.errors import InputError

Array = np.ndarray
Block = Any
Shape = tuple[int, ...]
Index = tuple[Array, ...]  # for each axis some positions: at least one, and increasing


def dense(block: Block) -> Array:
    return block.toarray() if sp.issparse(block) else np.asarray(block)


def compressed(matrix: Block) -> Block:
    """As CSC or CSR, with each cell stored at most once."""
    is_by_rows = sp.issparse(matrix) and matrix.format == "csr"
    matrix = sp.csr_array(matrix) if is_by_rows else sp.csc_array(matrix)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def can_be_sparse(dtype: np.dtype) -> bool:
    """Whether SciPy takes the type."""
    return dtype.kind in "biufc" and dtype != np.float16


def with_values(matrix: Block, values: Array) -> Block:
    return type(matrix)((values, matrix.indices, matrix.indptr), matrix.shape)


def spread(vector: Array, matrix: Block, axis: int) -> Array:
    """The value of each stored cell's row (axis 0) or column (axis 1)."""
    if axis == ("csr", "csc").index(matrix.format):
        return np.repeat(vector, np.diff(matrix.indptr))
    return vector[matrix.indices]


def places(matrix: Block, axis: int) -> Array:
    """The row (axis 0) or column (axis 1) of each stored cell."""
    return spread(np.arange(matrix.shape[axis]), matrix, axis)


def stored_in_rows(matrix: Block) -> Array:
    if matrix.format == "csr":
        return np.diff(matrix.indptr)
    return np.bincount(matrix.indices, minlength=matrix.shape[0])


def as_slice(positions: Array) -> slice | Array:
    """Increasing positions without a gap become a slice."""
    if len(positions) and positions[-1] - positions[0] + 1 == len(positions):
        return slice(int(positions[0]), int(positions[-1]) + 1)
    return positions


def take(block: Block, keys: Sequence[slice | Array]) -> Block:
    """The cross product of one key for each axis. It may be a view."""
    whole = slice(None)
    slices = [key if isinstance(key, slice) else whole for key in keys]
    if any(len(range(n)[key]) != n for key, n in zip(slices, block.shape, strict=True)):
        block = block[tuple(slices)]
    lists = {axis: key for axis, key in enumerate(keys) if not isinstance(key, slice)}
    for axis in sorted(lists, key=lambda axis: len(lists[axis]) / block.shape[axis]):
        block = block[(*[whole] * axis, keys[axis])]
    return block


def join(blocks: Sequence[Block], axis: int) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    if sp.issparse(blocks[0]):
        return (sp.vstack, sp.hstack)[axis](blocks, format=blocks[0].format)
    return np.concatenate(blocks, axis)


def allocate(shape: Shape, dtype: npt.DTypeLike) -> Array:
    """Zeros, or a refusal if they cannot fit."""
    size, limit = math.prod(shape) * np.dtype(dtype).itemsize, memory_limit(None)
    if size > limit:
        raise InputError(
            f"an array of {in_words(shape)} takes {format_bytes(size)}, and the memory is"
            f" {format_bytes(limit)}: take a subset, or realize it to a file"
        )
    return np.zeros(shape, dtype)


def in_words(shape: Shape) -> str:
    return " x ".join(f"{length:,}" for length in shape)
