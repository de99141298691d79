"""The shuffle: regions are dealt into tiles, each a batch of samples on a stretch of the genome.

A tile is sorted by sample and start. Cuts lie where the regions are, so tiles are about equal.
"""

import functools
import operator
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from distributed import Future

from gpfdask.intervals.places import Array
from gpfdask.intervals.sorting import deal
from gpfdask.regions.data.columns import nulls, texts
from gpfdask.regions.data.regions import Regions, chromosome_order, label_table
from gpfdask.regions.data.schema import Schema
from gpfdask.regions.execution.census import Census
from gpfdask.regions.execution.plan import Node, Piece, as_blocks
from gpfdask.regions.execution.run import Execution, Kept

MOST_STRETCHES = 256  # since the shuffle has a task for each stretch of each piece


class Grid(NamedTuple):
    chromosomes: pa.Array
    cuts: Array  # the places where one stretch ends and the next begins

    @staticmethod
    def of(run: Execution, sides: Sequence[Kept], largest_sample: int) -> "Grid":
        marks = [one for kept in sides for _, census in kept.pieces for one in census.marks]
        if not marks:
            return Grid(texts([]), np.zeros(0, np.int64))
        chromosomes = chromosome_order(one.chromosomes for one in marks)
        places = np.sort(np.concatenate([one.numbered_by(chromosomes).start for one in marks]))
        count = min(-(-largest_sample // _tile_size(run, *sides)), MOST_STRETCHES) or 1
        return Grid(chromosomes, np.unique(places[np.arange(1, count) * len(places) // count]))

    @property
    def stretches(self) -> int:
        return len(self.cuts) + 1


class Batch(NamedTuple):
    samples: list[int]
    tiles: list[Future]  # one for each stretch


class Halo(NamedTuple):
    """A region is copied into every stretch that it comes this near to."""

    before: int
    after: int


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
    node: Node,
    kept: Kept,
    grid: Grid,
    labels: dict[int, int] | None = None,
    halo: Halo | None = None,
) -> list[Batch]:
    """Samples that are given one label become one. Without a halo, a start has one stretch."""
    labels = {sample: sample for sample in kept.counts} if labels is None else labels
    counts = dict(sorted(label_counts(kept, labels).items()))
    groups = batches(counts, _tile_size(run, kept) * grid.stretches)
    batch_of = {label: number for number, group in enumerate(groups) for label in group}
    shares: list[list[Future]] = [[] for _ in range(len(groups) * grid.stretches)]
    for future, census in kept.pieces:
        own = {sample: labels[sample] for sample in census.counts if sample in labels}
        if not own:
            continue
        first_tiles = {sample: batch_of[label] * grid.stretches for sample, label in own.items()}
        dealer = _Dealer(grid, halo, kept.fields, own, first_tiles)
        dealt = run.submit("deal", dealer, future)
        for first in set(first_tiles.values()):
            for tile in range(first, first + grid.stretches):
                shares[tile].append(run.submit("share", operator.itemgetter(tile), dealt))
    empty = _no_regions(grid, {name: node.schema[name] for name in kept.fields})
    tiles = [run.submit("sort", functools.partial(_tile, empty), *own) for own in shares]
    return [
        Batch(group, tiles[number * grid.stretches :][: grid.stretches])
        for number, group in enumerate(groups)
    ]


def whole_positions(
    run: Execution, name: str, node: Node, samples: list[int], fields: list[str]
) -> list[Piece]:
    """Sorted blocks, in which a sample's regions with one start are together."""
    kept = run.keep(node, samples, fields)
    return _pieces(name, tiled(run, node, kept, Grid.of(run, [kept], kept.largest_sample)))


def whole_samples(
    run: Execution, name: str, node: Node, samples: list[int], fields: list[str]
) -> list[Piece]:
    """Sorted blocks, in which all of a sample's regions are together."""
    kept = run.keep(node, samples, fields)
    return _pieces(name, tiled(run, node, kept, Grid.of(run, [kept], 0)))


def _tile_size(run: Execution, *sides: Kept) -> int:
    return run.fair_share(max(sum(kept.counts.values()) for kept in sides))


def _pieces(name: str, tiling: Sequence[Batch]) -> list[Piece]:
    return [Piece(name, as_blocks, [tile]) for batch in tiling for tile in batch.tiles]


@dataclass(frozen=True)
class _Dealer:
    grid: Grid
    halo: Halo | None
    fields: list[str]
    labels: dict[int, int]
    first_tiles: dict[int, int]  # of each sample's batch

    def __call__(self, held: tuple[list[Regions], Census]) -> dict[int, list[Regions]]:
        blocks, census = held
        size, cuts = max(census.counts) + 1, self.grid.cuts
        labels, first_tiles = label_table(self.labels, size), label_table(self.first_tiles, size)
        shares: dict[int, list[Regions]] = {
            first + stretch: []
            for first in set(self.first_tiles.values())
            for stretch in range(self.grid.stretches)
        }
        for block in blocks:
            block = block.only(self.fields).numbered_by(self.grid.chromosomes)
            first = last = block.start
            if self.halo:
                first, last = block.start - self.halo.before, block.end + self.halo.after
            rows, offsets = deal(block.sample, first, last, first_tiles, cuts)
            block = block.relabelled(labels)
            for tile in np.flatnonzero(np.diff(offsets)).tolist():
                shares[tile].append(block[rows[offsets[tile] : offsets[tile + 1]]])
        return shares


def _tile(empty: Regions, *shares: list[Regions]) -> Regions:
    return Regions.concat([block for share in shares for block in share] or [empty]).sorted()


def _no_regions(grid: Grid, schema: Schema) -> Regions:
    places, values = np.zeros(0, np.int64), {name: nulls(kind, 0) for name, kind in schema.items()}
    sample, strand = np.zeros(0, np.int32), np.zeros(0, np.int8)
    return Regions(grid.chromosomes, sample, places, places, strand, values)
