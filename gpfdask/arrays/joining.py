"""Nodes that put arrays together: side by side, or one over a part of another."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from gpfdask.arrays.block import Array, Block, Index, compressed, in_words, join, take
from gpfdask.arrays.elementwise import cast, padded
from gpfdask.arrays.selection import Positions, Selection, as_array, compact
from gpfdask.arrays.tree import Node, Operand

MOST_DENSE_CELLS = 1 << 22  # that can be assigned to a sparse matrix, which stays sparse


def bind(parts: Sequence[Node], axis: int) -> Node:
    if len({(part.ndim, *part.shape[:axis], *part.shape[axis + 1 :]) for part in parts}) > 1:
        shapes = ", ".join(dict.fromkeys(in_words(part.shape) for part in parts))
        raise ValueError(f"arrays of {shapes} cannot be bound along axis {axis}")
    dtype = np.result_type(*(part.dtype for part in parts))
    flat: list[Node] = []
    for part in (cast(part, dtype) for part in parts):
        flat += part.children if isinstance(part, Bind) and part.axis == axis else [part]
    return Bind(flat, axis) if len(flat) > 1 else flat[0]


class Bind(Node):
    def __init__(self, parts: Sequence[Node], axis: int) -> None:
        first = parts[0]
        self.children, self.axis, self.dtype = parts, axis, first.dtype
        self.label = f"Bind along axis {axis}"
        self.starts = np.cumsum([0, *(part.shape[axis] for part in parts)])
        self.shape = (*first.shape[:axis], int(self.starts[-1]), *first.shape[axis + 1 :])
        if all(part.background == first.background for part in parts):
            self.background = first.background
            self.density = max(part.density for part in parts)

    def read(self, index: Index, stored: bool) -> Block:
        before, along, after = index[: self.axis], index[self.axis], index[self.axis + 1 :]
        shares = np.split(along, along.searchsorted(self.starts[1:-1]))
        blocks = [
            part.read((*before, share - start, *after), stored)
            for part, share, start in zip(self.children, shares, self.starts, strict=False)
            if len(share)
        ]
        return compressed(join(blocks, self.axis)) if stored else join(blocks, self.axis)

    def edges(self, axis: int) -> Array:
        if axis != self.axis:
            return self.children[0].edges(axis)
        parts = zip(self.children, self.starts, strict=False)
        return np.concatenate([start + part.edges(axis) for part, start in parts])


class Patch(NamedTuple):
    positions: Sequence[Positions]  # increasing
    values: Node  # one for each cell, or broadcast along its axes of length 1

    @property
    def stored(self) -> float:
        """How many cells it may add to a sparse matrix."""
        is_zero = isinstance(self.values, Operand) and not self.values.values.any()
        return 0 if is_zero else math.prod(map(len, self.positions)) * self.values.density


def assign(target: Node, selection: Selection, values: Node) -> Node:
    positions, values = selection.positions, _fitted(values, selection)
    if not all(map(len, positions)):
        return target
    distinct, sources = zip(*map(_last_of_each, positions), strict=True)
    axes = zip(sources, values.shape, strict=True)
    values = values.subset([own if length > 1 else range(1) for own, length in axes])
    patch = Patch(distinct, cast(values, target.dtype))
    if isinstance(target, Assign):
        return Assign(target.target, [*target.patches, patch])
    return Assign(target, [patch])


class Assign(Node):
    label = "Assign"

    def __init__(self, target: Node, patches: Sequence[Patch]) -> None:
        self.target, self.patches = target, patches
        self.children = [target, *(patch.values for patch in patches)]
        self.shape, self.dtype = target.shape, target.dtype
        if target.is_sparse:
            from_dense = sum(patch.stored for patch in patches if not patch.values.is_sparse)
            if from_dense <= MOST_DENSE_CELLS:
                added = sum(patch.stored for patch in patches) / self.size
                self.background, self.density = 0, min(target.density + added, 1)

    def read(self, index: Index, stored: bool) -> Block:
        shape = tuple(map(len, index))
        visible = []
        for positions, values in reversed(self.patches):
            hits, sources = zip(*map(_matches, index, positions), strict=True)
            if all(map(len, hits)):
                visible.append((hits, _read_broadcast(values, sources, stored)))
            if tuple(map(len, hits)) == shape:  # it hides all that is below
                block = (sp.csc_array if stored else np.empty)(shape, dtype=self.dtype)
                break
        else:
            block = self.target.read(index, stored)
            block = block.copy() if visible else block
        for hits, patch in reversed(visible):
            if stored:
                block = _patched(block, hits, patch)
            else:
                block[np.ix_(*hits)] = patch
        return block

    def edges(self, axis: int) -> Array:
        return self.target.edges(axis)


def _fitted(values: Node, selection: Selection) -> Node:
    """Check the values of an assignment as NumPy does, and give them the target's axes."""
    positions, axes = selection
    shape = tuple(1 if axis is None else len(positions[axis]) for axis in axes)
    ndim = max(values.ndim, len(shape))
    wide, extra = padded(values, ndim), ndim - len(shape)
    if any(own not in (1, n) for own, n in zip(wide.shape, (1,) * extra + shape, strict=True)):
        raise ValueError(f"values of the shape {values.shape} do not fit cells of {shape}")
    back = (extra + axes.index(axis) if axis in axes else None for axis in range(len(positions)))
    return wide.arranged(tuple(back))


def _last_of_each(positions: Positions) -> tuple[Positions, Positions]:
    """The distinct positions in order, and where each comes last: that value wins, as in NumPy."""
    if isinstance(positions, range) and positions.step > 0:
        return positions, range(len(positions))
    distinct, from_end = np.unique(as_array(positions)[::-1], return_index=True)
    return distinct, compact(len(positions) - 1 - from_end)


def _matches(wanted: Array, held: Positions) -> tuple[Array, Array]:
    """The places of the positions that are in both: among the wanted, and among the held."""
    if isinstance(held, range):
        at, rest = np.divmod(wanted - held.start, held.step)
        is_held = (rest == 0) & (at >= 0) & (at < len(held))
    else:
        at = held.searchsorted(wanted).clip(max=len(held) - 1)
        is_held = held[at] == wanted
    return np.flatnonzero(is_held), at[is_held]


def _read_broadcast(values: Node, index: Index, stored: bool) -> Block:
    axes = list(zip(index, values.shape, strict=True))
    own = tuple(part.clip(max=length - 1)[:length] for part, length in axes)
    block = values.read(own, stored and values.is_sparse)
    if not stored:
        return block
    repeats = [slice(None) if length > 1 else np.zeros_like(part) for part, length in axes]
    return take(compressed(block), repeats)


def _patched(block: Block, hits: Index, patch: Block) -> Block:
    old, new = block.tocoo(), patch.tocoo()
    kept = ~(np.isin(old.row, hits[0]) & np.isin(old.col, hits[1]))
    values = np.concatenate([old.data[kept], new.data])
    cells = [np.append(old.coords[at][kept], hits[at][new.coords[at]]) for at in (0, 1)]
    return type(block)((values, tuple(cells)), block.shape)
