"""Makes the row and the column form of a statistic, and checks what they are given."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from gpfdask.arrays.array import DelayedArray, as_matrix
from gpfdask.arrays.block import Array
from gpfdask.arrays.selection import as_array, labels_of, positions_of, refuse_other_order

Statistic = Callable[..., Any]

ALONG = {"w": 1, "center": 0, "idxs": 0}  # the arguments with a value for each row or column
AS_COLUMNS = "\n\nThis is the form for columns: read column for row, and row for column."
SUBSETS = [
    inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None)
    for name in ("rows", "cols")
]


def pair(of_rows: Statistic, keeps_layout: bool = False) -> tuple[Statistic, Statistic]:
    """Make a statistic's row and column form. With `keeps_layout`, results are shaped as x is."""
    return _form(of_rows, "row", False), _form(of_rows, "col", keeps_layout)


def _form(of_rows: Statistic, prefix: str, turn_back: bool) -> Statistic:
    signature = inspect.signature(of_rows)

    def statistic(
        x: Any, *arguments: Any, rows: Any = None, cols: Any = None, **options: Any
    ) -> Any:
        x = numeric_matrix(x)
        x, keys = (x, (rows, cols)) if prefix == "row" else (x.T, (cols, rows))
        chosen = tuple(map(_as_key, keys, x.shape, x.dimnames))
        given = signature.bind(x[chosen], *arguments, **options).arguments
        for name, axis in ALONG.items():
            if given.get(name) is not None:
                refuse_other_order(labels_of(given[name]), x.dimnames[axis])
                given[name] = _one_for_each(name, given[name], x.shape[axis])[chosen[axis]]
        with np.errstate(all="ignore"):
            result = of_rows(**given)
        return result.T if turn_back else result

    statistic.__name__ = statistic.__qualname__ = f"{prefix}_{of_rows.__name__}"
    statistic.__doc__ = of_rows.__doc__ and of_rows.__doc__ + AS_COLUMNS * (prefix == "col")
    parameters = [*signature.parameters.values(), *SUBSETS]
    statistic.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return statistic


def numeric_matrix(data: Any) -> DelayedArray:
    if (x := as_matrix(data)).dtype.kind not in "biuf":
        raise TypeError(f"statistics need real numbers or booleans, not {x.dtype}")
    return x


def weighted(x: DelayedArray, w: Array | None) -> tuple[DelayedArray, Array]:
    """Check the weights, and drop the columns of none, whose missing values are not to count."""
    weights = np.ones(x.shape[1]) if w is None else w.astype(float)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("the weights must be finite, and not negative")
    return x[:, weights > 0], weights[weights > 0]


def _one_for_each(name: str, values: Any, length: int) -> Array:
    if np.shape(values) not in ((), (length,)):
        raise ValueError(f"{name} needs {length:,} values, not the shape {np.shape(values)}")
    return np.broadcast_to(np.asarray(values), length)


def _as_key(key: Any, length: int, names: Any) -> slice | Array:
    """Turn a user's choice of rows or columns into a slice or an array of positions."""
    if key is None or isinstance(key, slice):
        return key or slice(None)
    return as_array(positions_of(key, length, names))
