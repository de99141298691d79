"""Computes what fits in memory from a tree: its values, its reductions, and matrix products."""

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from gpfdask.arrays import folding
from gpfdask.arrays.block import Array, Block, allocate, compressed, dense, in_words, join
from gpfdask.arrays.grids import Viewport, plan
from gpfdask.arrays.running import blocks, each, in_turn, reduced, to_dask
from gpfdask.arrays.tree import Node

UFUNCS: dict[str, np.ufunc] = {
    "sum": np.add,
    "prod": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "any": np.logical_or,
    "all": np.logical_and,
}
REDUCTIONS = (*UFUNCS, "mean", "var", "std")
OPTIONS = "dtype", "keepdims", "ddof"


def to_numpy(node: Node) -> Array:
    values = allocate(node.shape, node.dtype)
    for viewport, block in blocks(node, sparse=False):
        if not any(viewport.start) and np.isfortran(block):  # it is slow to turn each block
            values = values.reshape(node.shape[::-1]).T
        values[viewport.slices] = block
    return values


def to_sparse(node: Node) -> Block:
    grid = plan(node)
    parts, height = each(lambda block, _: compressed(block), node, grid), grid.shape[0]
    matrix = join([join(parts[at : at + height], 0) for at in range(0, len(parts), height)], 1)
    matrix.eliminate_zeros()
    return matrix


def masked(node: Node, mask: Node) -> Array:
    """The values under a mask of the same shape, row by row as in NumPy."""

    def pick(block: Block, viewport: Viewport) -> tuple[Array, Array]:
        cells = mask.block(viewport.slices).nonzero()
        in_whole = [own + np.int64(start) for own, start in zip(cells, viewport.start, strict=True)]
        return np.ravel_multi_index(in_whole, node.shape), dense(block[cells])

    if not node.size:
        return np.empty(0, node.dtype)
    found = each(pick, node, plan(node, sparse=mask.is_sparse))
    places, values = map(np.concatenate, zip(*found, strict=True))
    return values[np.argsort(places, kind="stable")]


def reduce(name: str, node: Node, axis: Any, options: dict[str, Any]) -> Any:
    """One of NumPy's reductions: by Dask if the array is dense, and else by `folding`."""
    if unknown := [key for key in options if key not in OPTIONS and options[key] is not None]:
        raise TypeError(f"{name} of a DelayedArray does not take {unknown[0]}=")
    if not node.size:
        return getattr(np.empty(node.shape, node.dtype), name)(axis, **options)
    if not node.is_sparse or node.dtype.kind == "c":
        array = to_dask(node, plan(node, sparse=False), sparse=False)
        return reduced(operator.methodcaller(name, axis, **options), array)

    # NumPy itself checks the options, and tells the type and the number of dimensions.
    model = np.asarray(getattr(np.ones((2, 2), node.dtype), name)(axis, **options))
    axes = (0, 1) if axis is None else normalize_axis_tuple(axis, 2)
    rows = node.arranged((1, 0)) if axes == (0,) else node
    if name in UFUNCS:
        # The cells are added one by one, and a float32 stops growing by ones at 2 ** 24.
        is_float_sum = name == "sum" and model.dtype.kind == "f"
        values = folding.reduce(rows, UFUNCS[name], float if is_float_sum else model.dtype)
        values = UFUNCS[name].reduce(values) if len(axes) == 2 else values
    else:
        values = _from_moments(name, folding.moments(rows), len(axes) == 2, options.get("ddof", 0))
    return np.asarray(values, model.dtype).reshape([-1 if n > 1 else 1 for n in model.shape])[()]


def _from_moments(name: str, moments: folding.Moments, pooled: bool, ddof: int) -> Array:
    count, mean, squares = moments.weight, moments.mean, moments.squares
    if pooled:
        squares = (squares + count * (mean - mean.mean()) ** 2).sum()
        count, mean = count.sum(), mean.mean()
    variance = squares / (count - ddof)
    return {"mean": mean, "var": variance, "std": np.sqrt(variance)}[name]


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
