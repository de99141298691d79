"""Delayed operations, as a tree of nodes that never change.

The tree is simplified as it is built: subsets and transposes sink towards the seeds, where they
merge or cancel. Reading passes the wanted positions down, so a seed is asked for no others.
"""

import math
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import scipy.sparse as sp

from gpfdask.arrays.block import (
    Array,
    Block,
    Index,
    Shape,
    as_slice,
    can_be_sparse,
    compressed,
    dense,
    take,
)
from gpfdask.arrays.selection import Axes, Positions, as_array, is_whole, looked_up, within

ANYWHERE = np.empty(0, np.int64)  # the edges of an axis that is as cheap to cut at any place
FIRST = np.arange(1)  # the positions of an axis of length 1


class Seed(Protocol):
    """A backend: `shape`, and `extract(index)`.

    It may also have these attributes:

    dimnames  names or None for each axis
    dtype     else it is learned by extracting no cells
    chunks    the lengths along each axis that are cheapest to read whole, as in Dask
    density   the share of cells that are stored, if `extract` gives SciPy matrices
    """

    @property
    def shape(self) -> Shape: ...

    def extract(self, index: Index) -> Block:
        """The cross product of an increasing array of positions for each axis, as a new array."""


class Node:
    """A delayed operation. It is sparse if it has a `background`: the value of unstored cells.

    That is 0 for a seed. It is 1 for `x + 1`, and so it is 0 again for `log2(x + 1)`.
    """

    shape: Shape
    dtype: np.dtype
    label: str
    children: Sequence["Node"] = ()
    background: Any = None
    density = 1.0

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_sparse(self) -> bool:
        return self.background is not None and bool(self.background == 0)

    def read(self, index: Index, stored: bool) -> Block:
        """All these cells as a NumPy array, or only the stored ones as a SciPy matrix."""
        raise NotImplementedError

    def block(self, box: Sequence[slice], sparse: bool = True) -> Block:
        """A box of cells, which is a SciPy matrix if that is allowed and possible."""
        index = tuple(np.arange(side.start, side.stop) for side in box)
        stored = sparse and self.is_sparse
        if all(map(len, index)):
            return self.read(index, stored)
        return (sp.csc_array if stored else np.empty)(tuple(map(len, index)), dtype=self.dtype)

    def edges(self, axis: int) -> Array:
        """Where the chunks of the storage end."""
        return ANYWHERE

    def subset(self, positions: Sequence[Positions]) -> "Node":
        return self if all(map(is_whole, positions, self.shape)) else self._subset(positions)

    def arranged(self, axes: Axes) -> "Node":
        return self if axes == tuple(range(self.ndim)) else self._arranged(axes)

    def _subset(self, positions: Sequence[Positions]) -> "Node":
        return Subset(self, positions)

    def _arranged(self, axes: Axes) -> "Node":
        return Arranged(self, axes)


class Source(Node):
    def __init__(self, seed: Seed) -> None:
        self.seed, self.shape = seed, tuple(map(int, seed.shape))
        self.label = type(seed).__name__
        known = getattr(seed, "dtype", None)
        nothing = (np.arange(0),) * self.ndim
        self.dtype = np.dtype(dense(seed.extract(nothing)).dtype if known is None else known)
        if hasattr(seed, "density") and self.ndim == 2 and can_be_sparse(self.dtype):
            self.background, self.density = self.dtype.type(0), seed.density

    def read(self, index: Index, stored: bool) -> Block:
        block = self.seed.extract(index)
        block = compressed(block) if stored else dense(block)
        if block.shape != (wanted := tuple(map(len, index))):
            raise ValueError(f"{self.label}.extract gave the shape {block.shape}, not {wanted}")
        return block.astype(self.dtype, copy=False)

    def edges(self, axis: int) -> Array:
        chunks = getattr(self.seed, "chunks", None)
        if chunks is None or chunks[axis] in (0, 1):
            return ANYWHERE
        if np.ndim(chunks[axis]):
            return np.cumsum(chunks[axis])
        return np.append(np.arange(chunks[axis], self.shape[axis], chunks[axis]), self.shape[axis])


class Operand(Node):
    """A NumPy array in an operation. Unlike a seed's, its values may be looked at at once."""

    label = "Operand"

    def __init__(self, values: Array) -> None:
        self.values, self.shape, self.dtype = values, values.shape, values.dtype

    def read(self, index: Index, stored: bool) -> Block:
        return take(self.values, list(map(as_slice, index)))

    def _subset(self, positions: Sequence[Positions]) -> Node:
        return Operand(self.values[np.ix_(*map(as_array, positions))])

    def _arranged(self, axes: Axes) -> Node:
        return Operand(_arrange(self.values, axes))


class Subset(Node):
    label = "Subset"

    def __init__(self, child: Node, positions: Sequence[Positions]) -> None:
        self.child, self.children, self.positions = child, [child], positions
        self.shape, self.dtype = tuple(map(len, positions)), child.dtype
        self.background = child.background
        # At worst it has chosen all that is stored, as a choice of highly expressed genes does.
        self.density = min(child.density * max(child.size / max(self.size, 1), 1), 1)

    def read(self, index: Index, stored: bool) -> Block:
        wanted = map(looked_up, self.positions, index)
        distinct, order = zip(*map(_in_order, wanted), strict=True)
        block = take(self.child.read(distinct, stored), order)
        return compressed(block) if stored else block

    def edges(self, axis: int) -> Array:
        positions, edges = self.positions[axis], self.child.edges(axis)
        if not len(edges):
            return ANYWHERE
        if isinstance(positions, range) and positions.step > 0:
            return np.unique(
                (-((positions.start - edges) // positions.step)).clip(0, len(positions))
            )
        chunk = edges.searchsorted(as_array(positions), "right")
        return np.append(np.flatnonzero(np.diff(chunk)) + 1, len(positions))

    def _subset(self, positions: Sequence[Positions]) -> Node:
        return self.child.subset(list(map(within, self.positions, positions)))


class Arranged(Node):
    """Permutes the axes, and drops or adds some of length 1."""

    def __init__(self, child: Node, axes: Axes) -> None:
        self.child, self.children, self.axes, self.dtype = child, [child], axes, child.dtype
        self.shape = tuple(1 if axis is None else child.shape[axis] for axis in axes)
        self.label = "Transpose" if axes == (1, 0) else f"Axes {axes}"
        if axes == (1, 0):
            self.background, self.density = child.background, child.density

    def read(self, index: Index, stored: bool) -> Block:
        block = self.child.read(self._below(index, FIRST), stored)
        return block.T if stored else _arrange(block, self.axes)

    def edges(self, axis: int) -> Array:
        below = self.axes[axis]
        return ANYWHERE if below is None else self.child.edges(below)

    def _subset(self, positions: Sequence[Positions]) -> Node:
        inner = self.child.subset(self._below(positions, range(1))).arranged(self.axes)
        # An axis that was added here can only be repeated or emptied above.
        above = [
            own if axis is None else range(len(own))
            for axis, own in zip(self.axes, positions, strict=True)
        ]
        return inner if all(map(is_whole, above, inner.shape)) else Subset(inner, above)

    def _arranged(self, axes: Axes) -> Node:
        return self.child.arranged(tuple(None if at is None else self.axes[at] for at in axes))

    def _below(self, parts: Sequence[Any], dropped: Any) -> tuple[Any, ...]:
        by_axis = dict(zip(self.axes, parts, strict=True))
        return tuple(by_axis.get(axis, dropped) for axis in range(self.child.ndim))


def _in_order(positions: Array) -> tuple[Array, slice | Array]:
    """The distinct positions, and the key that makes the given ones of them."""
    if (positions[1:] > positions[:-1]).all():
        return positions, slice(None)
    return np.unique(positions, return_inverse=True)


def _arrange(values: Array, axes: Axes) -> Array:
    kept = [axis for axis in axes if axis is not None]
    dropped = [axis for axis in range(values.ndim) if axis not in kept]
    shape = [1 if axis is None else values.shape[axis] for axis in axes]
    return values.transpose(kept + dropped).reshape(shape)
