"""Matrix products, of which the result fits in memory."""

import numpy as np

from gpfdask.arrays.block import Array, Block, allocate, dense, in_words
from gpfdask.arrays.grids import Viewport, plan
from gpfdask.arrays.running import in_turn
from gpfdask.arrays.tree import Node


def product(left: Node, right: Node) -> Array:
    """`left @ right`, of matrices or vectors."""
    if max(left.ndim, right.ndim) > 2 or left.shape[-1] != right.shape[0]:
        shapes = f"{in_words(left.shape)} and {in_words(right.shape)}"
        raise ValueError(f"arrays of {shapes} have no matrix product")
    shape = left.shape[:-1] + right.shape[1:]
    left = left if left.ndim == 2 else left.arranged((None, 0))
    right = right if right.ndim == 2 else right.arranged((0, None))
    if left.size >= right.size:
        return _product(left, right).reshape(shape)[()]
    return _product(right.arranged((1, 0)), left.arranged((1, 0))).T.reshape(shape)[()]


def _product(large: Node, small: Node) -> Array:
    """The large matrix is read once, and each of its blocks meets some rows of the small one."""
    dtype = np.result_type(large.dtype, small.dtype)
    if dtype.kind in "iu":  # as for a sum: the products of 10x's int32 counts would overflow
        dtype = np.dtype(f"{dtype.kind}8")
    result = allocate((large.shape[0], small.shape[1]), dtype)

    def multiply(block: Block, viewport: Viewport) -> Array:
        rows = small.block([viewport.slices[1], slice(0, small.shape[1])])
        return dense(block @ rows.astype(dtype, copy=False))

    for viewport, part in in_turn(multiply, large, plan(large)):
        result[viewport.slices[0]] += part
    return result
