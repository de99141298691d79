"""The stretches that a group's regions cover to some depth."""

import functools
import numbers
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gpfdask.engine.tasks import tasks
from gpfdask.intervals import depth
from gpfdask.intervals.neighbours import Pairing, matches
from gpfdask.intervals.places import FORWARD, REVERSE, UNSTRANDED, Array
from gpfdask.intervals.sorting import sort_order
from gpfdask.regions.data import columns
from gpfdask.regions.data.regions import Regions
from gpfdask.regions.data.schema import Kind, joined, values_among
from gpfdask.regions.errors import QueryError, one_of
from gpfdask.regions.execution.chromosomes import common_names
from gpfdask.regions.execution.pieces import Piece
from gpfdask.regions.execution.plan import Execution, Operator
from gpfdask.regions.execution.tiling import Grid, label_counts, tiled
from gpfdask.regions.language.aggregates import (
    COUNTSAMP,
    Aggregates,
    arguments_of,
    checked,
    schema_of,
    those_in,
)
from gpfdask.regions.language.reductions import Groups, Reducer
from gpfdask.regions.operators.combine import PerGroup

SHAPES = {
    "normal": depth.WHOLE_RUNS,
    "flat": depth.WHOLE_RUNS,
    "histogram": depth.EACH_DEPTH,
    "summit": depth.SUMMITS,
}
FIELDS = {"AccIndex": Kind.WHOLE, "JaccardIntersect": Kind.REAL, "JaccardResult": Kind.REAL}
DEEPEST = sys.maxsize


class Cover(PerGroup):
    def __init__(
        self,
        source: Operator,
        least: object,
        most: object,
        keys: list[str],
        new: object,
        kind: object,
    ) -> None:
        self.kind = one_of(kind, SHAPES, "cover_type")
        self.least, self.most = _depth(least, "minAcc", 1), _depth(most, "maxAcc", DEEPEST)
        if self.least is not None and self.most is not None and self.least > self.most:
            raise QueryError(f"minAcc ({least}) is above maxAcc ({most})")
        self.aggregates = checked(new, refused=COUNTSAMP)
        super().__init__(source, keys, joined(FIELDS, schema_of(self.aggregates, source.schema)))

    def pieces(self, run: Execution, samples: list[int], fields: list[str]) -> list[Piece]:
        """Regions that are chained to a cut are handed on to the next stretch, so no run is cut."""
        labels, aggregates = self.labels(run, samples), those_in(fields, self.aggregates)
        kept = run.keep(self.source, list(labels), values_among(arguments_of(aggregates)))
        largest = max(label_counts(kept, labels).values())
        grid = Grid.of(run, [kept], largest, common_names(run, kept))
        is_stranded = not kept.has_unstranded and not self._has_unstranded(run, labels)
        pieces = []
        for batch in tiled(run, self.source, kept, grid, labels):
            depths = {group: self._depths(run, group) for group in batch.samples}
            work = _Work(self.kind, depths, is_stranded, aggregates, fields)
            handed = None
            for tile, cut in zip(batch.tiles, [*grid.cuts.tolist(), sys.maxsize], strict=True):
                pieces.append(Piece("cover", functools.partial(work.cover, cut), [handed, tile]))
                if cut < sys.maxsize:
                    (handed,) = tasks("hand on", _hand_on, [cut], [handed], [tile])
        return pieces

    def _has_unstranded(self, run: Execution, seen: dict[int, int]) -> bool:
        """Whether the other samples have an unstranded region, which makes the whole cover so."""
        others = [sample for sample in run.metadata(self.source) if sample not in seen]
        return run.keep(self.source, others, []).has_unstranded

    def _depths(self, run: Execution, group: int) -> tuple[int, int]:
        members = self.groups(run)[group]
        if not self.keys:  # then ALL leaves out the samples without regions
            members = list(filter(run.counts(self.source, members).get, members))
        least, most = (len(members) if one is None else one for one in (self.least, self.most))
        return max(least, 1), most


@dataclass(frozen=True)
class _Work:
    kind: str
    depths: dict[int, tuple[int, int]]  # the least and the most, for each group
    is_stranded: bool
    aggregates: Aggregates
    fields: list[str]

    def cover(self, cut: int, handed: Regions | None, tile: Regions) -> Iterator[Regions]:
        regions, is_chained = _chains(cut, handed, tile)
        regions = regions[~is_chained]
        if not len(regions):
            return
        if not self.is_stranded:
            regions = replace(regions, strand=np.zeros_like(regions.strand))
        by_lane, measured = [], []
        for group, strand, lane in self._lanes(regions):
            by_lane.append(self._runs(group, strand, lane))
            measured.append(self._measured(by_lane[-1], lane))
        runs, covers = Regions.concat(by_lane), Regions.concat(measured)
        if self.is_stranded:
            order = sort_order(runs.sample, runs.start)
            runs, covers = runs[order], covers[order]
        if not self.aggregates:
            yield covers
            return
        groups, reducer = np.array(list(self.depths)), Reducer(self.aggregates, regions)
        pairing = Pairing.of_runs(runs.sample, groups, regions.sample, groups)
        for found in matches(runs.intervals, regions.intervals, regions.sample, pairing):
            block = covers[found.rows]
            yield block.holding(block.values | reducer(Groups(found.offsets, found.others)))

    def _lanes(self, regions: Regions) -> Iterator[tuple[int, int, Regions]]:
        """Each group and strand that is covered by itself, with its regions."""
        for group, rows in regions.sample_runs():
            own = regions.only([])[rows]
            for strand in (FORWARD, REVERSE) if self.is_stranded else (UNSTRANDED,):
                yield group, strand, own[own.strand == strand] if self.is_stranded else own

    def _runs(self, group: int, strand: int, lane: Regions) -> Regions:
        ends, shape = np.sort(lane.end, kind="stable"), SHAPES[self.kind]  # nearly sorted
        start, end, top = depth.covered_runs(lane.start, ends, *self.depths[group], shape)
        labels, strands = np.full(len(top), group, np.int32), np.full(len(top), strand, np.int8)
        values = {"AccIndex": columns.numbers(top)}
        return Regions(lane.chromosomes, labels, start, end, strands, values)

    def _measured(self, runs: Regions, lane: Regions) -> Regions:
        """The runs as the result has them: with Jaccard indexes, and widened in a flat cover."""
        if self.kind != "flat" and {"JaccardIntersect", "JaccardResult"}.isdisjoint(self.fields):
            return runs
        first, last, common = depth.extents(lane.start, lane.end, runs.start, runs.end)
        if self.kind == "flat":
            runs = replace(runs, start=first, end=last)
        span = last - first
        shares = {
            "JaccardIntersect": columns.numbers((runs.end - runs.start) / span),
            "JaccardResult": columns.numbers(common / span),
        }
        return runs.holding(runs.values | shares)


def _chains(cut: int, handed: Regions | None, tile: Regions) -> tuple[Regions, Array]:
    """A stretch's regions with those that were handed to it, and which are to be handed on."""
    regions = Regions.concat([handed, tile]).by_sample() if handed else tile
    return regions, depth.chained_to(cut, regions.sample, regions.start, regions.end)


def _hand_on(cut: int, handed: Regions | None, tile: Regions) -> Regions:
    regions, is_chained = _chains(cut, handed, tile)
    return regions[is_chained]


def _depth(bound: object, what: str, any_depth: int) -> int | None:
    """Check minAcc or maxAcc, and give it as a number. None stands for ALL."""
    if isinstance(bound, str) and bound.upper() in ("ANY", "ALL"):
        return any_depth if bound.upper() == "ANY" else None
    if not isinstance(bound, numbers.Integral) or int(bound) < 0:
        raise QueryError(f'{what} must be a whole number from 0 up, "ANY" or "ALL", not {bound!r}')
    return min(int(bound), DEEPEST)
