"""The user's own statistics: a function of one row or column, whatever the backend."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import scipy.sparse as sp
from numba.extending import is_jitted

from gpfdask.arrays.block import Array, Block
from gpfdask.arrays.statistics.arguments import numeric_matrix
from gpfdask.arrays.whole_rows import by_rows


def map_rows(function: Callable[..., Any], x: Any, *arguments: Any, sparse: bool = False) -> Array:
    """`function(row, *arguments)` for each row, which is a contiguous array of float64.

    With `sparse`, it is `function(columns, values, *arguments)`, of the cells that are not zero.
    It returns a number, or an array of one length. A numba function runs without Python.
    """
    dense_loop, sparse_loop = _COMPILED if is_jitted(function) else (_each_dense, _each_sparse)

    def of_strip(strip: Block, _: slice) -> Array:
        if not sparse:
            return np.array(dense_loop(function, strip, arguments))
        matrix = sp.csr_array(strip)
        matrix.eliminate_zeros()
        offsets, columns = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
        return np.array(sparse_loop(function, offsets, columns, matrix.data, arguments))

    x = numeric_matrix(x)
    return by_rows(of_strip, x.tree, keep_sparse=sparse) if len(x) else np.empty(0)


def map_cols(function: Callable[..., Any], x: Any, *arguments: Any, sparse: bool = False) -> Array:
    """As `map_rows`, with one result for each column."""
    return map_rows(function, numeric_matrix(x).T, *arguments, sparse=sparse)


def _each_dense(function: Any, rows: Array, arguments: tuple[Any, ...]) -> list[Any]:
    return [function(rows[row], *arguments) for row in range(len(rows))]


def _each_sparse(
    function: Any, offsets: Array, columns: Array, values: Array, arguments: tuple[Any, ...]
) -> list[Any]:
    results = []
    for row in range(len(offsets) - 1):
        start, end = offsets[row], offsets[row + 1]
        results.append(function(columns[start:end], values[start:end], *arguments))
    return results


# Not kernels: they are compiled anew around each user's function, which no cache can hold.
_COMPILED = numba.njit(_each_dense, nogil=True), numba.njit(_each_sparse, nogil=True)
