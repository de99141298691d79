"""For each reference region, aggregates of the experiment's regions that overlap it."""

import functools
from collections.abc import Iterator
from dataclasses import replace

from gpfdask.intervals.neighbours import Pairing, matches
from gpfdask.regions.data.regions import Regions
from gpfdask.regions.data.schema import joined
from gpfdask.regions.execution.pieces import Piece
from gpfdask.regions.execution.plan import Execution
from gpfdask.regions.language.aggregates import (
    COUNT,
    COUNTSAMP,
    Aggregates,
    arguments_of,
    checked,
    schema_of,
    those_in,
)
from gpfdask.regions.language.reductions import Groups, Reducer
from gpfdask.regions.operators.pairs import Pairs, PerPair, Sides


class Map(PerPair):
    def __init__(self, sides: Sides, aggregates: object) -> None:
        count: Aggregates = {f"count_{sides.anchor_name}_{sides.experiment_name}": COUNT()}
        asked = checked(aggregates, refused=COUNTSAMP)
        made = (schema_of(one, sides.experiment.schema) for one in (count, asked))
        super().__init__(joined(sides.anchor.schema, *made), sides)
        self.aggregates = count | asked

    def pieces(self, run: Execution, samples: list[int], fields: list[str]) -> list[Piece]:
        aggregates = those_in(fields, self.aggregates)
        needed = [name for name in fields if name not in aggregates], arguments_of(aggregates)
        work = functools.partial(_mapped, aggregates, self.sides.ignores_strand)
        return self.swept(run, samples, needed, 0, work)


def _mapped(
    aggregates: Aggregates,
    ignores_strand: bool,
    pairs: Pairs,
    references: Regions,
    experiments: Regions,
) -> Iterator[Regions]:
    pairing = Pairing.of_runs(
        references.sample, pairs.anchors, experiments.sample, pairs.experiments
    )
    reducer = Reducer(aggregates, experiments)
    targets = experiments.intervals_for(ignores_strand)
    for found in matches(references.intervals, targets, experiments.sample, pairing):
        block = references[found.rows]
        values = block.values | reducer(Groups(found.offsets, found.others))
        yield replace(block, sample=pairs.samples[found.pairs], values=values)
