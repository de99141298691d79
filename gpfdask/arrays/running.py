"""Where a tree meets Dask: one task for each block, on the current client or else on threads."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import dask
import dask.array as da
from dask.system import CPU_COUNT
from distributed import default_client

from gpfdask.arrays.block import Block
from gpfdask.arrays.grids import ArbitraryGrid, Viewport, plan
from gpfdask.arrays.tree import Node
from gpfdask.clusters.capacity import worker_sizes
from gpfdask.engine.tasks import Task, opaque, tasks

Result = TypeVar("Result")
Work = Callable[[Block, Viewport], Result]

BLOCKS_PER_THREAD = 2  # in one wave


def to_dask(node: Node, grid: ArbitraryGrid, sparse: bool) -> da.Array:
    read = _read_csr if sparse and node.is_sparse else functools.partial(Node.block, sparse=False)
    meta = read(node, [slice(0, 0)] * node.ndim)
    return da.from_array(node, grid.chunks, name=False, asarray=False, getitem=read, meta=meta)


def block_tasks(
    work: Work[Any], node: Node, viewports: Iterable[Viewport], sparse: bool = True
) -> list[Task]:
    return _tasks(opaque(functools.partial(_on_block, work, node, sparse)), viewports)


def each(work: Work[Result], node: Node, grid: ArbitraryGrid, sparse: bool = True) -> list[Result]:
    """For small results: all of them, in the grid's order."""
    if len(grid) == 1:
        return [_on_block(work, node, sparse, grid[0])]
    return list(dask.compute(*block_tasks(work, node, grid, sparse)))


def in_turn(
    work: Work[Result], node: Node, grid: ArbitraryGrid, sparse: bool = True
) -> Iterator[tuple[Viewport, Result]]:
    """For large results: they come in the grid's order, and only a wave of them is ever held."""
    if len(grid) == 1:
        yield grid[0], _on_block(work, node, sparse, grid[0])
        return
    (job,) = dask.persist(opaque(functools.partial(_on_block, work, node, sparse)))
    waiting = iter(grid)
    while wave := list(itertools.islice(waiting, BLOCKS_PER_THREAD * _threads())):
        yield from zip(wave, dask.compute(*_tasks(job, wave)), strict=True)


def blocks(
    node: Node, grid: ArbitraryGrid | None = None, sparse: bool = True
) -> Iterator[tuple[Viewport, Block]]:
    return in_turn(lambda block, _: block, node, grid or plan(node, sparse=sparse), sparse)


def _read_csr(node: Node, box: Sequence[slice]) -> Block:
    return node.block(box).tocsr()


def _tasks(job: Task, viewports: Iterable[Viewport]) -> list[Task]:
    return list(tasks("block", _run, itertools.repeat(job), map(opaque, viewports)))


def _run(job: Callable[[Viewport], Result], viewport: Viewport) -> Result:
    return job(viewport)


def _on_block(work: Work[Result], node: Node, sparse: bool, viewport: Viewport) -> Result:
    return work(node.block(viewport.slices, sparse), viewport)


def _threads() -> int:
    try:
        return sum(size.threads for size in worker_sizes(default_client())) or 1
    except ValueError:  # there is no client
        return dask.config.get("num_workers", None) or CPU_COUNT
