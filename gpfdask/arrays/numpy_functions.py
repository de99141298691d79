"""The functions of NumPy that do not need a whole DelayedArray in memory. Ufuncs never do."""

import functools
from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np

from gpfdask.arrays import binding, computing
from gpfdask.arrays.array import NUMPY_FUNCTIONS, DelayedArray, apply
from gpfdask.arrays.block import Array
from gpfdask.arrays.running import reduced

BY_DASK = "nansum", "nanmean", "nanvar", "nanstd", "nanmin", "nanmax", "argmin", "argmax"


def _elementwise(function: Callable[..., Array], *arguments: Any, **options: Any) -> DelayedArray:
    """Delay one of NumPy's functions. Options may be arrays too, as in `clip(x, min=limits)`."""
    count, names = len(arguments), list(options)

    def call(*values: Any) -> Array:
        return function(*values[:count], **dict(zip(names, values[count:], strict=True)))

    if {"out", "copy"} & set(options):
        raise TypeError(f"{function.__name__} cannot change a DelayedArray in place")
    return apply(function.__name__, call, *arguments, *options.values())


def _where(condition: Any, *choices: Any) -> Any:
    return _elementwise(np.where, condition, *choices) if choices else np.nonzero(condition)


def _by_dask(name: str, x: DelayedArray, *arguments: Any, **options: Any) -> Any:
    return reduced(lambda array: getattr(da, name)(array, *arguments, **options), x.to_dask())


NUMPY_FUNCTIONS.update(
    {
        np.shape: lambda x: x.shape,
        np.ndim: lambda x: x.ndim,
        np.size: lambda x, axis=None: x.size if axis is None else x.shape[axis],
        np.transpose: lambda x, axes=None: x.transpose(axes),
        np.concatenate: binding.concatenate,
        np.stack: binding.stack,
        np.vstack: binding.rbind,
        np.column_stack: binding.cbind,
        np.hstack: lambda arrays: binding.concatenate(arrays, min(np.ndim(arrays[0]) - 1, 1)),
        np.where: _where,
        **{own: functools.partial(_elementwise, own) for own in (np.clip, np.round, np.nan_to_num)},
        **{getattr(np, name): getattr(DelayedArray, name) for name in computing.REDUCTIONS},
        **{getattr(np, name): functools.partial(_by_dask, name) for name in BY_DASK},
    }
)
