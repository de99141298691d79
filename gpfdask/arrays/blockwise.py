"""Block processing: the user's own functions, on one block at a time."""

from collections.abc import Callable
from typing import Any, TypeVar

from gpfdask.arrays import running
from gpfdask.arrays.array import DelayedArray, as_matrix
from gpfdask.arrays.block import Block
from gpfdask.arrays.grids import ArbitraryGrid, BlockShape, Viewport, plan

Result = TypeVar("Result")


def auto_grid(x: Any, block_shape: BlockShape = "hypercube", sparse: bool = False) -> ArbitraryGrid:
    """Blocks of about the block size that take whole chunks; larger ones for `sparse` reading."""
    return plan(DelayedArray(x).tree, block_shape, sparse=sparse)


def row_grid(x: Any, sparse: bool = False) -> ArbitraryGrid:
    """Blocks of whole rows."""
    return plan(as_matrix(x).tree, whole=[1], sparse=sparse)


def col_grid(x: Any, sparse: bool = False) -> ArbitraryGrid:
    """Blocks of whole columns."""
    return plan(as_matrix(x).tree, whole=[0], sparse=sparse)


def read_block(x: Any, viewport: Viewport, sparse: bool = False) -> Block:
    """A NumPy array or, with `sparse`, a SciPy matrix if x is sparse."""
    tree = DelayedArray(x).tree
    viewport.check(tree.shape)
    return tree.block(viewport.slices, sparse)


def block_apply(
    function: Callable[[Block], Result],
    x: Any,
    grid: ArbitraryGrid | None = None,
    sparse: bool = False,
) -> list[Result]:
    """The function's result for each block, made in parallel, in the order of the grid."""
    x = DelayedArray(x)
    grid = x.checked_grid(grid, sparse)
    return running.each(lambda block, _: function(block), x.tree, grid, sparse)


def block_reduce(
    function: Callable[[Result, Block], Result],
    x: Any,
    initial: Result,
    grid: ArbitraryGrid | None = None,
    sparse: bool = False,
    until: Callable[[Result], bool] | None = None,
) -> Result:
    """`result = function(result, block)` for one block after the other, `until(result)` holds."""
    x, result = DelayedArray(x), initial
    for _, block in running.blocks(x.tree, x.checked_grid(grid, sparse), sparse):
        result = function(result, block)
        if until and until(result):
            break
    return result
