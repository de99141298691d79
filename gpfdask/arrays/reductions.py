"""NumPy's reductions. Dask has them for dense arrays; a sparse matrix takes the streamed ones."""

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from gpfdask.arrays import folding
from gpfdask.arrays.block import Array
from gpfdask.arrays.grids import plan
from gpfdask.arrays.running import reduced, to_dask
from gpfdask.arrays.tree import Node

UFUNCS: dict[str, np.ufunc] = {
    "sum": np.add,
    "prod": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "any": np.logical_or,
    "all": np.logical_and,
}
NAMES = (*UFUNCS, "mean", "var", "std")
OPTIONS = "dtype", "keepdims", "ddof"


def reduce(name: str, node: Node, axis: Any, options: dict[str, Any]) -> Any:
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
