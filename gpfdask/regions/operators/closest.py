"""Each region with the nearest of another dataset, as `bedtools closest -d` gives them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from gpfdask.intervals.neighbours import CLOSEST, Matches, Pairing, matches, owners_of
from gpfdask.intervals.places import FURTHEST, Array
from gpfdask.reads.ragged import offsets_of
from gpfdask.regions.data.columns import is_text, numbers
from gpfdask.regions.data.regions import Regions
from gpfdask.regions.data.schema import Kind, joined
from gpfdask.regions.execution.pieces import Piece
from gpfdask.regions.execution.plan import Execution
from gpfdask.regions.operators.join import Sources, field_sources, schema_from, with_fields
from gpfdask.regions.operators.pairs import Pairs, PerPair, Sides

DISTANCE = "distance"
NONE = -1  # in place of the row of a neighbour


class Closest(PerPair):
    def __init__(self, sides: Sides) -> None:
        self.sources = field_sources(sides, "BOTH")
        super().__init__(joined(schema_from(sides, self.sources), {DISTANCE: Kind.WHOLE}), sides)

    def pieces(self, run: Execution, samples: list[int], fields: list[str]) -> list[Piece]:
        first, second = ({n: own[n] for n in fields if n in own} for own in self.sources)
        work = _Work((first, second), self.sides.ignores_strand)
        return self.swept(run, samples, ([*first.values()], [*second.values()]), FURTHEST, work)


@dataclass(frozen=True)
class _Work:
    sources: tuple[Sources, Sources]
    ignores_strand: bool

    def __call__(self, pairs: Pairs, anchors: Regions, others: Regions) -> Iterator[Regions]:
        anchors, others = map(with_fields, (anchors, others), self.sources)
        pairing = Pairing.of_runs(anchors.sample, pairs.anchors, others.sample, pairs.experiments)
        targets = others.intervals_for(self.ignores_strand)
        for found in matches(anchors.intervals, targets, others.sample, pairing, CLOSEST):
            owners, neighbours = _at_least_one(found)
            block = anchors[found.anchors[owners]]
            values = {name: _taken(column, neighbours) for name, column in others.values.items()}
            values[DISTANCE] = numbers(_distances(block, others, neighbours))
            samples = pairs.samples[found.pairs[owners]]
            yield replace(block, sample=samples, values=block.values | values)


def _at_least_one(found: Matches) -> tuple[Array, Array]:
    """The owner and the neighbour of each row of the result. A lone anchor gets one with NONE."""
    owners = owners_of(offsets_of(np.maximum(found.counts, 1)))
    neighbours = np.full(len(owners), NONE)
    neighbours[found.counts[owners] > 0] = found.others
    return owners, neighbours


def _taken(column: pa.Array, rows: Array) -> pa.Array:
    taken = column.take(pa.array(rows, mask=rows == NONE))
    return taken if is_text(column) else taken.fill_null(np.nan)


def _distances(anchors: Regions, others: Regions, neighbours: Array) -> Array:
    """The distance to each neighbour: 0 for an overlap, and else the gap plus one."""
    distances, has_one = np.full(len(anchors), np.nan), neighbours != NONE
    rows = neighbours[has_one]
    after = others.start[rows] - anchors.end[has_one]
    before = anchors.start[has_one] - others.end[rows]
    distances[has_one] = np.maximum(np.maximum(after, before) + 1, 0)
    return distances
