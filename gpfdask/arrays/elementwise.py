"""Element-wise operations. Those that follow each other are stacked into one node.

The node is a flat program, in which each input is read once and each step done once, however often
it is used.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpfdask.arrays.block import (
    Array,
    Block,
    Index,
    can_be_sparse,
    in_words,
    places,
    spread,
    with_values,
)
from gpfdask.arrays.selection import Axes, Positions
from gpfdask.arrays.tree import ANYWHERE, FIRST, Node, Operand


@dataclass(frozen=True, eq=False)
class Call:
    """A function with its scalar arguments. An ellipsis stands for each array."""

    function: Callable[..., Array]
    template: Sequence[Any]
    name: str

    def __call__(self, *arrays: Array) -> Array:
        rest = iter(arrays)
        return self.function(*(next(rest) if given is ... else given for given in self.template))


class Step(NamedTuple):
    call: Call
    slots: tuple[int, ...]  # where its arrays are in the program


def elementwise(name: str, function: Callable[..., Array], *arguments: Any) -> Node:
    """Delay a function of scalars and nodes, which are broadcast by NumPy's rules."""
    slots: dict[Node | Step, int] = {}

    def include(node: Node) -> int:
        moved: list[int] = []
        for entry in node.program if isinstance(node, Elementwise) else [node]:
            if isinstance(entry, Step):
                entry = Step(entry.call, tuple(moved[slot] for slot in entry.slots))
            moved.append(slots.setdefault(entry, len(slots)))
        return moved[-1]

    nodes = [given for given in arguments if isinstance(given, Node)]
    try:
        ndim = len(np.broadcast_shapes(*(node.shape for node in nodes)))
    except ValueError:
        raise ValueError(
            f"arrays of {' and '.join(in_words(node.shape) for node in nodes)} do not fit in"
            f" {name}; a vector goes with the columns, and vector[:, None] with the rows"
        ) from None
    call = Call(function, [... if isinstance(given, Node) else given for given in arguments], name)
    last = Step(call, tuple(include(padded(node, ndim)) for node in nodes))
    return Elementwise([*slots, last])


def cast(node: Node, dtype: np.dtype) -> Node:
    return node if node.dtype == dtype else elementwise("astype", np.ndarray.astype, node, dtype)


def padded(node: Node, ndim: int) -> Node:
    return node.arranged((*[None] * (ndim - node.ndim), *range(node.ndim)))


class Elementwise(Node):
    def __init__(self, program: Sequence[Node | Step]) -> None:
        self.program = program
        self.children = [entry for entry in program if isinstance(entry, Node)]
        steps = [entry for entry in program if isinstance(entry, Step)]
        self._last_use = {slot: step for step in steps for slot in step.slots}
        self.label = "Elementwise " + ", ".join(step.call.name for step in steps)
        self.shape = np.broadcast_shapes(*(child.shape for child in self.children))
        self.dtype = self._run(lambda child: np.empty(0, child.dtype)).dtype
        self._sparse = [child for child in self.children if not isinstance(child, Operand)]
        self.background = self._background()
        self.density = min(sum(child.density for child in self._sparse), 1)

    def read(self, index: Index, stored: bool) -> Block:
        if not stored:
            return self._run(lambda child: child.read(self._for(child, index), stored))
        blocks = {child: child.read(index, stored) for child in self._sparse}
        cells = _union(list(blocks.values()))

        def at_cells(child: Node) -> Array:
            if child in blocks:
                return _filled(blocks[child], cells, child.background)
            return _gathered(child.read(self._for(child, index), stored=False), cells)

        return with_values(cells, self._run(at_cells))

    def edges(self, axis: int) -> Array:
        largest_first = sorted(self.children, key=lambda child: -child.size)
        each = (own.edges(axis) for own in largest_first if own.shape[axis] == self.shape[axis])
        return next((edges for edges in each if len(edges)), ANYWHERE)

    def _subset(self, positions: Sequence[Positions]) -> Node:
        return self._with(lambda child: child.subset(self._for(child, positions, range(1))))

    def _arranged(self, axes: Axes) -> Node:
        return self._with(lambda child: child.arranged(axes))

    def _with(self, change: Callable[[Node], Node]) -> Node:
        return Elementwise([change(one) if isinstance(one, Node) else one for one in self.program])

    def _for(self, child: Node, parts: Sequence[Any], only: Any = FIRST) -> Index:
        """The positions to read of a child: only the first, along an axis that is broadcast."""
        axes = zip(parts, child.shape, self.shape, strict=True)
        return tuple(part if own == length else only for part, own, length in axes)

    def _run(self, load: Callable[[Node], Array], apply: Callable[..., Any] = Call.__call__) -> Any:
        values: dict[int, Array] = {}
        for slot, entry in enumerate(self.program):
            if isinstance(entry, Node):
                values[slot] = load(entry)
                continue
            values[slot] = apply(entry.call, *(values[used] for used in entry.slots))
            for used in set(entry.slots):
                if self._last_use[used] is entry:
                    del values[used]
        return values[len(self.program) - 1]

    def _background(self) -> Any:
        """Run the program on the inputs' backgrounds, and see whether one value comes out."""

        def load(child: Node) -> Array:
            if isinstance(child, Operand):
                return child.values
            return np.full((1, 1), child.background, child.dtype)

        alike = [own.background is not None and own.shape == self.shape for own in self._sparse]
        if not (alike and all(alike) and can_be_sparse(self.dtype)):
            return None
        with np.errstate(all="ignore"):
            values = self._run(load, _apply_if_cheap)
        return values.item(0) if values is not None and values.size == 1 else None


def _apply_if_cheap(call: Call, *arrays: Any) -> Array | None:
    """Apply a call to backgrounds, or give None if a row and a column would make a matrix."""
    if any(array is None for array in arrays):
        return None
    size = math.prod(np.broadcast_shapes(*(array.shape for array in arrays)))
    if size > max(array.size for array in arrays):
        return None
    values = call(*arrays)
    return values[:1, :1] if (values == values[:1, :1]).all() else values


def _union(blocks: Sequence[Block]) -> Block:
    """A matrix that stores each cell which any of the blocks does."""
    if len(blocks) == 1:
        return blocks[0]
    first, *others = (with_values(block, np.ones(block.nnz, bool)) for block in blocks)
    return sum(others, first)


def _filled(block: Block, cells: Block, background: Any) -> Array:
    """The block's values in the stored cells of another, which include its own."""
    block = block.asformat(cells.format)
    if block.nnz == cells.nnz:
        return block.data
    is_own = with_values(block, np.ones(block.nnz, np.int8))
    is_any = with_values(cells, np.ones(cells.nnz, np.int8))
    values = np.full(cells.nnz, background, block.dtype)
    values[(is_any + is_own).data == 2] = block.data
    return values


def _gathered(values: Array, cells: Block) -> Array:
    """The values of a row, a column or a matrix, in the stored cells."""
    for axis in (0, 1):
        if values.size == values.shape[axis] == cells.shape[axis]:
            return spread(values.ravel(), cells, axis)
    return np.broadcast_to(values, cells.shape)[places(cells, 0), places(cells, 1)]
