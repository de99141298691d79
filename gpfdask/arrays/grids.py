"""Grids cut an array into blocks."""

import itertools
import math
import operator
from collections.abc import Collection, Iterator, Sequence
from typing import Literal, NamedTuple

import dask
import numpy as np
from dask.utils import parse_bytes

from gpfdask.arrays.block import Array, Shape, in_words
from gpfdask.arrays.tree import Node

BLOCK_SIZE = "32MiB"  # unless Dask's configuration has a gpfdask.block-size
DENSE_BYTES, STORED_BYTES = 8, 16  # of a cell as a float, and of a stored one with its place
STRETCH = 8  # how many times larger a block may be, to take whole chunks

BlockShape = Literal["hypercube", "scale", "first", "last"]


class Viewport(NamedTuple):
    """Where a block lies."""

    slices: tuple[slice, ...]

    @property
    def start(self) -> Shape:
        return tuple(side.start for side in self.slices)

    @property
    def shape(self) -> Shape:
        return tuple(side.stop - side.start for side in self.slices)

    def check(self, shape: Shape) -> None:
        axes = zip(self.slices, shape, strict=False)
        is_inside = all(0 <= side.start <= side.stop <= length for side, length in axes)
        if not is_inside or len(shape) != len(self.slices):
            raise ValueError(f"{self} does not lie in an array of {in_words(shape)}")


class ArbitraryGrid:
    """Blocks that end at the given positions of each axis. The first axis runs fastest, as in R."""

    def __init__(self, ends: Sequence[Sequence[int]]) -> None:
        self._sides = [
            [slice(*pair) for pair in itertools.pairwise([0, *map(operator.index, own)])]
            for own in ends
        ]
        if not all(own and min(own) >= 0 for own in self.chunks):
            raise ValueError("each axis needs at least one end, and its ends must be in order")

    @property
    def chunks(self) -> tuple[Shape, ...]:
        """The lengths of the blocks along each axis, as in Dask."""
        return tuple(tuple(side.stop - side.start for side in sides) for sides in self._sides)

    @property
    def shape(self) -> Shape:
        """The number of blocks along each axis."""
        return tuple(map(len, self._sides))

    @property
    def array_shape(self) -> Shape:
        return tuple(sides[-1].stop for sides in self._sides)

    def __len__(self) -> int:
        return math.prod(self.shape)

    def __iter__(self) -> Iterator[Viewport]:
        return (Viewport(sides[::-1]) for sides in itertools.product(*self._sides[::-1]))

    def __getitem__(self, key: int | tuple[int, ...]) -> Viewport:
        """By a block's number, or by its place along each axis."""
        if not isinstance(key, tuple):
            key = tuple(map(int, np.unravel_index(range(len(self))[key], self.shape, order="F")))
        return Viewport(tuple(sides[at] for sides, at in zip(self._sides, key, strict=True)))

    def __repr__(self) -> str:
        blocks, whole = in_words(self.shape), in_words(self.array_shape)
        return f"<{type(self).__name__} of {blocks} blocks, on an array of {whole}>"


class RegularGrid(ArbitraryGrid):
    """Blocks of one shape, except at the far edges."""

    def __init__(self, shape: Shape, spacings: Shape) -> None:
        if len(shape) != len(spacings) or min(spacings) < 1:
            raise ValueError("each axis needs a spacing of at least 1")
        axes = zip(shape, spacings, strict=True)
        super().__init__([[*range(step, length, step), length] for length, step in axes])


def block_bytes() -> int:
    return parse_bytes(dask.config.get("gpfdask.block-size", BLOCK_SIZE))


def plan(
    node: Node, form: BlockShape = "hypercube", whole: Collection[int] = (), sparse: bool = True
) -> ArbitraryGrid:
    """Blocks of whole chunks, as far as their size allows. The `whole` axes are never cut."""
    cell = STORED_BYTES * node.density if sparse and node.is_sparse else DENSE_BYTES
    cells = int(block_bytes() / max(cell, 1e-9))
    lengths = [max(length, 1) for length in node.shape]
    edges = [node.edges(axis) for axis in range(node.ndim)]
    unit = [
        lengths[axis] if axis in whole else int(np.diff(own, prepend=0).max(initial=1))
        for axis, own in enumerate(edges)
    ]
    if math.prod(unit) <= STRETCH * cells:
        units = [-(-length // own) for length, own in zip(lengths, unit, strict=True)]
        counts = block_shape(units, cells // math.prod(unit), form)
        sides = [count * own for count, own in zip(counts, unit, strict=True)]
    else:
        free = [1 if axis in whole else own for axis, own in enumerate(unit)]
        room = STRETCH * cells * math.prod(free) // math.prod(unit)
        cut = block_shape(free, room, form)
        sides = [unit[axis] if axis in whole else own for axis, own in enumerate(cut)]
    return ArbitraryGrid(list(map(ends_along, node.shape, sides, edges)))


def block_shape(extent: Sequence[int], cells: int, form: BlockShape) -> Shape:
    """The largest of its form that lies in the extent, and has at most so many cells."""
    axes = list(range(len(extent)))
    by_length = sorted(axes, key=lambda axis: extent[axis])
    orders = {"hypercube": by_length, "scale": by_length[::-1], "first": axes, "last": axes[::-1]}
    if form not in orders:
        raise ValueError(f"the block shape is one of {', '.join(orders)}, not '{form}'")
    sides, order = [1] * len(extent), orders[form]
    for done, axis in enumerate(order):
        room, rest = cells / math.prod(sides), [max(extent[at], 1) for at in order[done:]]
        share = {
            "hypercube": room ** (1 / len(rest)),
            "scale": extent[axis] * (room / math.prod(rest)) ** (1 / len(rest)),
        }.get(form, room)
        sides[axis] = max(int(min(share + 1e-9, room, extent[axis])), 1)
    return tuple(sides)


def ends_along(length: int, longest: int, edges: Array) -> list[int]:
    """Each block ends at the last edge within its reach, if there is one."""
    ends = [0]
    while (reach := ends[-1] + longest) < length:
        passed = edges.searchsorted(reach, "right")
        ends.append(int(edges[passed - 1]) if passed and edges[passed - 1] > ends[-1] else reach)
    return [*ends[1:], length]
