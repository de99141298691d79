"""The shuffle: regions are dealt into tiles, each a batch of samples on a stretch of the genome.

A tile is sorted by sample and start. Cuts lie where the regions are, so tiles are about equal.
"""

import functools
import operator
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from dask.delayed import Delayed

from gpfdask.engine.tasks import tasks_of_rows
from gpfdask.intervals.dealing import NO_HALO, Halo, deal
from gpfdask.intervals.places import Array
from gpfdask.regions.data.columns import texts
from gpfdask.regions.data.regions import Regions, chromosome_order, label_table
from gpfdask.regions.execution.chromosomes import common_names
from gpfdask.regions.execution.pieces import Held, Kept, Piece, as_blocks
from gpfdask.regions.execution.plan import Execution, Operator

MOST_STRETCHES = 256  # since the shuffle has a task for each stretch of each piece

Shares = dict[int, Regions]  # by tile


class Grid(NamedTuple):
    chromosomes: pa.Array
    cuts: Array  # the places where one stretch ends and the next begins
    renamed: Mapping[str, str]  # chromosomes that take another name in the tiles

    @staticmethod
    def of(
        run: Execution, sides: Sequence[Kept], largest_sample: int, renamed: Mapping[str, str]
    ) -> "Grid":
        marks = [summary.marks.renamed(renamed) for kept in sides for _, summary in kept.pieces]
        if not marks:
            return Grid(texts([]), np.zeros(0, np.int64), renamed)
        chromosomes = chromosome_order(one.chromosomes for one in marks)
        places = np.sort(np.concatenate([one.numbered_by(chromosomes).start for one in marks]))
        count = min(-(-largest_sample // _tile_size(run, *sides)), MOST_STRETCHES) or 1
        cuts = np.unique(places[np.arange(1, count) * len(places) // count])
        return Grid(chromosomes, cuts, renamed)

    @staticmethod
    def for_pairs(
        run: Execution, anchors: Kept, others: Kept, largest_other: int, halo: Halo
    ) -> "Grid":
        """Where the others are many, no stretch is narrower than the halo, lest copies abound."""
        renamed = common_names(run, anchors, others)
        grid = Grid.of(run, [anchors, others], max(anchors.largest_sample, largest_other), renamed)
        if largest_other <= _tile_size(run, anchors, others):
            return grid
        cuts: list[int] = []
        for cut in grid.cuts.tolist():
            if not cuts or cut - cuts[-1] >= halo.before + halo.after:
                cuts.append(cut)
        return grid._replace(cuts=np.array(cuts, np.int64))

    @property
    def stretches(self) -> int:
        return len(self.cuts) + 1


class Batch(NamedTuple):
    samples: list[int]
    tiles: list[Delayed]  # one for each stretch


def batches(weights: Mapping[int, int], limit: int) -> list[list[int]]:
    """Neighbouring keys, as many as the limit allows and at least one."""
    groups: list[list[int]] = []
    room = -1
    for key, weight in weights.items():
        if weight > room:
            groups.append([])
            room = limit
        groups[-1].append(key)
        room -= weight
    return groups


def batch_numbers(tiling: Sequence[Batch]) -> dict[int, int]:
    return {sample: number for number, batch in enumerate(tiling) for sample in batch.samples}


def label_counts(kept: Kept, labels: Mapping[int, int]) -> Counter[int]:
    counts = Counter[int]()
    for sample, label in labels.items():
        counts[label] += kept.counts[sample]
    return counts


def tiled(
    run: Execution,
    node: Operator,
    kept: Kept,
    grid: Grid,
    labels: dict[int, int] | None = None,
    halo: Halo = NO_HALO,
) -> list[Batch]:
    """Samples that are given one label become one. Without a halo, a start has one stretch."""
    labels = {sample: sample for sample in kept.counts} if labels is None else labels
    counts = dict(sorted(label_counts(kept, labels).items()))
    groups = batches(counts, _tile_size(run, kept) * grid.stretches)
    batch_of = {label: number for number, group in enumerate(groups) for label in group}
    dealers: list[tuple[Callable[[Regions], Shares], Held]] = []
    routes: list[tuple[int, int]] = []  # a tile, and a dealer that may have regions for it
    for held, summary in kept.pieces:
        if own := {sample: labels[sample] for sample in summary.counts if sample in labels}:
            firsts = {sample: batch_of[label] * grid.stretches for sample, label in own.items()}
            reached = (first + at for first in set(firsts.values()) for at in range(grid.stretches))
            routes += [(tile, len(dealers)) for tile in reached]
            dealers.append((functools.partial(_deal, grid, halo, kept.fields, own, firsts), held))
    dealt = tasks_of_rows("deal", operator.call, dealers)
    shares = [(tile, dealt[dealer]) for tile, dealer in routes]
    if not run.is_at_hand(kept):
        picked = tasks_of_rows("share", _share, shares)
        shares = [(tile, share) for (tile, _), share in zip(shares, picked, strict=True)]
    empty = Regions.empty(grid.chromosomes, {name: node.schema[name] for name in kept.fields})
    arguments: list[list[object]] = [[tile, empty] for tile in range(len(groups) * grid.stretches)]
    for tile, share in shares:
        arguments[tile].append(share)
    tiles = tasks_of_rows("sort", _tile, arguments)
    return [
        Batch(group, tiles[number * grid.stretches :][: grid.stretches])
        for number, group in enumerate(groups)
    ]


def whole_positions(
    run: Execution, name: str, node: Operator, samples: list[int], fields: list[str]
) -> list[Piece]:
    """Sorted blocks, in which a sample's regions with one start are together."""
    kept = run.keep(node, samples, fields)
    return _pieces(name, tiled(run, node, kept, Grid.of(run, [kept], kept.largest_sample, {})))


def whole_samples(
    run: Execution, name: str, node: Operator, samples: list[int], fields: list[str]
) -> list[Piece]:
    """Sorted blocks, in which all of a sample's regions are together."""
    kept = run.keep(node, samples, fields)
    return _pieces(name, tiled(run, node, kept, Grid.of(run, [kept], 0, {})))


def _tile_size(run: Execution, *sides: Kept) -> int:
    return run.fair_share(max(sum(kept.counts.values()) for kept in sides))


def _pieces(name: str, tiling: Sequence[Batch]) -> list[Piece]:
    return [Piece(name, as_blocks, [tile]) for batch in tiling for tile in batch.tiles]


def _deal(
    grid: Grid,
    halo: Halo,
    fields: list[str],
    labels: dict[int, int],
    first_tiles: dict[int, int],
    regions: Regions,
) -> Shares:
    regions = regions.renamed(grid.renamed).numbered_by(grid.chromosomes)
    size = int(regions.sample.max()) + 1
    order = deal(regions.sample, regions.intervals, label_table(first_tiles, size), grid.cuts, halo)
    if any(old != new for old, new in labels.items()):
        regions = regions.relabelled(label_table(labels, size))
    sample, start, end, strand = map(order.of, (regions.sample, *regions.intervals))
    dealt, shares = Regions(grid.chromosomes, sample, start, end, strand), {}
    rows = order.of(np.arange(len(regions))) if fields else np.arange(0)
    for tile in np.flatnonzero(np.diff(order.offsets)).tolist():
        own = slice(*order.offsets[tile : tile + 2])
        # No slices of the values: Arrow would pickle the whole column with each.
        values = {name: regions.values[name].take(rows[own]) for name in fields}
        shares[tile] = dealt[own].holding(values)
    return shares


def _share(tile: int, shares: Shares) -> Shares:
    """A copy, since a slice would keep alive all that it was cut from."""
    return {tile: shares[tile][np.arange(len(shares[tile]))]} if tile in shares else {}


def _tile(tile: int, empty: Regions, *shares: Shares) -> Regions:
    return Regions.concat([own[tile] for own in shares if tile in own] or [empty]).sorted()
