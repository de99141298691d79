"""Where a tree meets Dask: one task for each block, on the current client or else on threads."""

import contextlib
import functools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import dask.array as da
from dask.delayed import Delayed
from dask.local import nested_get

from gpfdask.arrays.block import Block
from gpfdask.arrays.grids import ArbitraryGrid, Viewport, plan
from gpfdask.arrays.tree import Node
from gpfdask.engine.runner import current_runner, gather
from gpfdask.engine.tasks import Task, opaque, shared, tasks

Result = TypeVar("Result")
Work = Callable[[Block, Viewport], Result]

STEP = "read the matrix"
SMALLER_TASKS = "a lower gpfdask.block-size in dask.config"
BLOCKS_PER_THREAD = 2  # that are computed ahead


def to_dask(node: Node, grid: ArbitraryGrid, sparse: bool) -> da.Array:
    read = _read_csr if sparse and node.is_sparse else functools.partial(Node.block, sparse=False)
    meta = read(node, [slice(0, 0)] * node.ndim)
    return da.from_array(node, grid.chunks, name=False, asarray=False, getitem=read, meta=meta)


def reduced(reduce: Callable[[da.Array], da.Array], array: da.Array) -> Any:
    """Compute one of Dask's own reductions of an array."""
    if array.npartitions == 1:
        return reduce(array).compute(scheduler="synchronous")
    result = reduce(array)
    parts = list(result.to_delayed().flat)
    (layer,), graph = parts[0].__dask_layers__(), parts[0].dask
    merges = [key for key, needed in graph.get_all_dependencies().items() if len(needed) > 1]
    values = gathered(parts, watch=[Delayed(key, graph, layer=layer) for key in merges])
    by_key = {part.key: value for part, value in zip(parts, values, strict=True)}
    join, arguments = result.__dask_postcompute__()
    return join(nested_get(result.__dask_keys__(), by_key), *arguments)


def block_tasks(
    work: Work[Any], node: Node, viewports: Iterable[Viewport], sparse: bool = True
) -> list[Delayed]:
    job = shared(functools.partial(_on_block, work, node, sparse))
    return tasks(STEP, operator.call, job, viewports)


def gathered(wanted: Sequence[Task], watch: Sequence[Task] = ()) -> list[Any]:
    """The results of tasks. Progress is that of the tasks to `watch`, if there are any."""
    return gather(STEP, wanted, watch, SMALLER_TASKS)


def each(work: Work[Result], node: Node, grid: ArbitraryGrid, sparse: bool = True) -> list[Result]:
    """Work on every block, and return all the results, which are small, in the grid's order."""
    if len(grid) == 1:
        return [_on_block(work, node, sparse, grid[0])]
    return gathered(block_tasks(work, node, grid, sparse))


def in_turn(
    work: Work[Result], node: Node, grid: ArbitraryGrid, sparse: bool = True
) -> Iterator[tuple[Viewport, Result]]:
    """Work on every block, and yield the results in the grid's order. Few are held at a time."""
    if len(grid) == 1:
        yield grid[0], _on_block(work, node, sparse, grid[0])
        return
    job, viewports = opaque(functools.partial(_on_block, work, node, sparse)), list(grid)
    rows = [(job, viewport) for viewport in viewports]
    with current_runner(SMALLER_TASKS) as runner:
        results = runner.stream(STEP, operator.call, rows, BLOCKS_PER_THREAD)
        with contextlib.closing(results):
            yield from zip(viewports, results, strict=True)


def blocks(
    node: Node, grid: ArbitraryGrid | None = None, sparse: bool = True
) -> Iterator[tuple[Viewport, Block]]:
    return in_turn(lambda block, _: block, node, grid or plan(node, sparse=sparse), sparse)


def _read_csr(node: Node, box: Sequence[slice]) -> Block:
    return node.block(box).tocsr()


def _on_block(work: Work[Result], node: Node, sparse: bool, viewport: Viewport) -> Result:
    return work(node.block(viewport.slices, sparse), viewport)
