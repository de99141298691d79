"""Reads an array, or some of its cells, into memory."""

import numpy as np

from gpfdask.arrays.block import Array, Block, allocate, compressed, dense, join
from gpfdask.arrays.grids import Viewport, plan
from gpfdask.arrays.running import blocks, each
from gpfdask.arrays.tree import Node


def to_numpy(node: Node) -> Array:
    values = allocate(node.shape, node.dtype)
    for viewport, block in blocks(node, sparse=False):
        if not any(viewport.start) and np.isfortran(block):  # it is slow to turn each block
            values = values.reshape(node.shape[::-1]).T
        values[viewport.slices] = block
    return values


def to_sparse(node: Node) -> Block:
    grid = plan(node)
    parts, height = each(lambda block, _: compressed(block), node, grid), grid.shape[0]
    matrix = join([join(parts[at : at + height], 0) for at in range(0, len(parts), height)], 1)
    matrix.eliminate_zeros()
    return matrix


def masked(node: Node, mask: Node) -> Array:
    """The values under a mask of the same shape, row by row as in NumPy."""

    def pick(block: Block, viewport: Viewport) -> tuple[Array, Array]:
        cells = mask.block(viewport.slices).nonzero()
        in_whole = [own + np.int64(start) for own, start in zip(cells, viewport.start, strict=True)]
        return np.ravel_multi_index(in_whole, node.shape), dense(block[cells])

    if not node.size:
        return np.empty(0, node.dtype)
    found = each(pick, node, plan(node, sparse=mask.is_sparse))
    places, values = map(np.concatenate, zip(*found, strict=True))
    return values[np.argsort(places, kind="stable")]
