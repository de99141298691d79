"""Arrays put side by side, with their names."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from numpy.lib.array_utils import normalize_axis_index

from gpfdask.arrays.array import DelayedArray, first_names
from gpfdask.arrays.joining import bind


def concatenate(arrays: Sequence[Any], axis: int = 0) -> DelayedArray:
    if not (parts := [DelayedArray(part) for part in arrays]):
        raise ValueError("there is nothing to bind")
    axis = normalize_axis_index(axis, parts[0].ndim)
    tree = bind([part.tree for part in parts], axis)
    names = first_names(parts, tree.shape)
    if any(part.dimnames[axis] is not None for part in parts):
        first, *others = (_names_or_blanks(part, axis) for part in parts)
        names[axis] = first.append(others)
    return DelayedArray(tree, names)


def rbind(arrays: Sequence[Any]) -> DelayedArray:
    """One below the other. A vector is one row."""
    parts = map(DelayedArray, arrays)
    return concatenate([part[None] if part.ndim == 1 else part for part in parts], 0)


def cbind(arrays: Sequence[Any]) -> DelayedArray:
    """Side by side. A vector is one column."""
    parts = map(DelayedArray, arrays)
    return concatenate([part[:, None] if part.ndim == 1 else part for part in parts], 1)


def stack(arrays: Sequence[Any], axis: int = 0) -> DelayedArray:
    parts = [DelayedArray(part) for part in arrays]
    axis = normalize_axis_index(axis, parts[0].ndim + 1)
    return concatenate([part[(*[slice(None)] * axis, None)] for part in parts], axis)


def _names_or_blanks(x: DelayedArray, axis: int) -> pd.Index:
    names = x.dimnames[axis]
    return pd.Index([""]).repeat(x.shape[axis]) if names is None else names
