"""What users write between brackets, as positions along each axis."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpfdask.arrays.block import Array, Shape

Positions = range | Array  # in any order, perhaps with repeats
Names = tuple[pd.Index | None, ...]
Axes = tuple[int | None, ...]  # the old axis of each new one; None for an added one of length 1


class Selection(NamedTuple):
    positions: tuple[Positions, ...]
    axes: Axes  # without those that an integer or a name has dropped

    @staticmethod
    def parse(key: Any, shape: Shape, names: Names) -> "Selection":
        chosen: list[Positions] = []
        axes: list[int | None] = []
        for part in _spelled_out(key, len(shape)):
            if part is None:
                axes.append(None)
                continue
            axis = len(chosen)
            chosen.append(positions_of(part, shape[axis], names[axis]))
            if isinstance(part, slice) or np.ndim(part):
                axes.append(axis)
        return Selection(tuple(chosen), tuple(axes))


def positions_of(key: Any, length: int, names: pd.Index | None) -> Positions:
    """The positions that a key picks: a slice, a mask, or one or several positions or names."""
    if isinstance(key, slice):
        if isinstance(key.start, str) or isinstance(key.stop, str):
            raise IndexError("a slice takes positions; give names as a list")
        return range(length)[key]
    if np.ndim(key) > 1 or isinstance(key, bool | np.bool_):
        raise IndexError("an axis takes a slice, a mask, positions or names, in one dimension")
    keys = np.atleast_1d(key)
    if keys.dtype == bool:
        if len(keys) != length:
            raise IndexError(f"a mask of {len(keys):,} does not fit an axis of {length:,}")
        refuse_other_order(labels_of(key), names)
        return compact(np.flatnonzero(keys))
    if not len(keys):
        return range(0)
    if pd.api.types.infer_dtype(keys, skipna=False) == "string":
        return compact(_look_up(keys, names))
    if keys.dtype.kind not in "iu":
        raise IndexError(f"an index holds integers, booleans or names, not {keys.dtype}")
    if len(outside := keys[(keys < -length) | (keys >= length)]):
        raise IndexError(f"position {outside[0]:,} is outside an axis of {length:,}")
    return compact(keys.astype(np.int64) % length)


def compact(positions: Array) -> Positions:
    is_run = len(positions) and (np.diff(positions) == 1).all()
    return range(positions[0], positions[-1] + 1) if is_run else positions


def within(outer: Positions, inner: Positions) -> Positions:
    """The positions `outer[inner]`, as a range if they are one."""
    if isinstance(outer, range) and isinstance(inner, range):
        first, step = outer.start + inner.start * outer.step, outer.step * inner.step
        return range(first, first + len(inner) * step, step)
    return compact(looked_up(outer, as_array(inner)))


def looked_up(positions: Positions, places: Array) -> Array:
    if isinstance(positions, range):
        return positions.start + places * positions.step
    return positions[places]


def as_array(positions: Positions) -> Array:
    if isinstance(positions, range):
        return np.arange(positions.start, positions.stop, positions.step)
    return positions


def is_whole(positions: Positions, length: int) -> bool:
    return isinstance(positions, range) and positions == range(length)


def checked_names(names: Sequence[Any] | None, shape: Shape) -> Names:
    if names is None:
        return (None,) * len(shape)
    if len(names) != len(shape):
        raise ValueError(f"dimnames needs names or None for each of the {len(shape)} axes")
    for axis, (own, length) in enumerate(zip(names, shape, strict=True)):
        if own is not None and len(own) != length:
            raise ValueError(f"axis {axis} has a length of {length:,}, but {len(own):,} names")
    return tuple(None if own is None else pd.Index(own, dtype="str") for own in names)


def names_of(index: pd.Index) -> pd.Index | None:
    """An index as names, or None for integers without a title, which only number the rows."""
    is_numbering = pd.api.types.is_integer_dtype(index) and index.name is None
    return None if is_numbering else index.to_flat_index().astype("str")


def labels_of(values: Any) -> pd.Index | None:
    """The names that a Series or a delayed vector has for its values."""
    if isinstance(values, pd.Series):
        return names_of(values.index)
    return getattr(values, "dimnames", [None])[0]


def refuse_other_order(labels: pd.Index | None, names: pd.Index | None) -> None:
    """pandas would align the same names in another order; here, positions would meet."""
    if labels is None or names is None or len(labels) != len(names) or labels.equals(names):
        return
    if labels.is_unique and labels.isin(names).all():
        raise ValueError(
            "these are the same names in another order, and values meet by position; order one"
            " like the other, as in y[x.dimnames[0]] or y.loc[x.dimnames[0]], or drop its names"
        )


def taken(names: pd.Index | None, positions: Positions) -> pd.Index | None:
    if names is None or is_whole(positions, len(names)):
        return names
    return names[as_array(positions)]


def _spelled_out(key: Any, ndim: int) -> list[Any]:
    """Expand a key, and its ellipsis, so that it has a part for every axis."""
    parts = list(key) if isinstance(key, tuple) else [key]
    if not any(part is ... for part in parts):
        parts.append(...)
    gap, *more = (place for place, part in enumerate(parts) if part is ...)
    given = sum(part is not None and part is not ... for part in parts)
    if more or given > ndim:
        raise IndexError(f"too many indices for an array of {ndim} dimensions")
    return [*parts[:gap], *[slice(None)] * (ndim - given), *parts[gap + 1 :]]


def _look_up(keys: Array, names: pd.Index | None) -> Array:
    if names is None:
        raise KeyError(f"'{keys[0]}' is asked of an axis without names")
    found = names.get_indexer_for(keys)
    if (found < 0).any():
        raise KeyError(f"'{keys[~pd.Index(keys).isin(names)][0]}' is not among the names")
    if len(found) > len(keys):
        repeated = names[names.duplicated() & names.isin(keys)][0]
        raise KeyError(f"'{repeated}' is the name of several; choose by position or by a mask")
    return found
