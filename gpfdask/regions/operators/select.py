"""Selecting samples by their metadata, and regions by their values."""

import copy
import functools
from collections.abc import Sequence

from gpfdask.regions.data.metadata import Samples, partners
from gpfdask.regions.data.regions import Regions
from gpfdask.regions.data.schema import values_among
from gpfdask.regions.errors import QueryError
from gpfdask.regions.execution.chromosomes import names_as
from gpfdask.regions.execution.pieces import Piece
from gpfdask.regions.execution.plan import Execution, Operator, PerSample
from gpfdask.regions.language.expressions import Condition
from gpfdask.regions.language.on_metadata import holds
from gpfdask.regions.language.on_regions import Evaluator, chromosomes_in


class SelectSamples(PerSample):
    def __init__(self, source: Operator, condition: Condition) -> None:
        super().__init__(source)
        self.condition = on_metadata(condition)

    def leaves_alone(self, attributes: Sequence[str]) -> bool:
        return True

    def metadata(self, run: Execution) -> Samples:
        samples = run.metadata(self.source).items()
        return {number: own for number, own in samples if holds(self.condition, own)}


class Semijoin(PerSample):
    def __init__(self, source: Operator, other: Operator, attributes: list[str]) -> None:
        super().__init__(source, None, other)
        self.other, self.attributes = other, attributes

    def metadata(self, run: Execution) -> Samples:
        samples = run.metadata(self.source)
        found = partners(samples, run.samples(self.other), self.attributes)
        return {number: own for number, own in samples.items() if found[number]}


class SelectRegions(PerSample):
    def __init__(self, source: Operator, condition: Condition) -> None:
        if not isinstance(condition, Condition) or not condition.fields:
            raise QueryError(
                "regions are selected by a condition on their fields, such as ds.score > 5;"
                " for one on metadata, use meta_select"
            )
        condition.check_against(source.schema)
        super().__init__(source)
        self.condition = condition

    def leaves_alone(self, attributes: Sequence[str]) -> bool:
        return True

    def pieces(self, run: Execution, samples: list[int], fields: list[str]) -> list[Piece]:
        evaluator = Evaluator.of([self.condition], run.metadata(self))
        if wanted := chromosomes_in(self.condition):
            evaluator = evaluator._replace(renamed=names_as(run, wanted, self.source, samples))
        step = functools.partial(_selected, self.condition, evaluator, fields)
        needed = values_among([*fields, *self.condition.fields])
        return [piece.then(step) for piece in self.source.pieces(run, samples, needed)]

    def dropped(self, run: Execution, samples: list[int]) -> set[int]:
        return {sample for sample, count in run.counts(self, samples).items() if not count}


def select_samples(node: Operator, condition: Condition) -> Operator:
    """Add a selection of samples as early in the plan as possible, so that none is read in vain."""
    if isinstance(node, PerSample) and node.leaves_alone(on_metadata(condition).attributes):
        later = copy.copy(node)
        later.source = select_samples(node.source, condition)
        return later
    return SelectSamples(node, condition)


def on_metadata(condition: object) -> Condition:
    if not isinstance(condition, Condition) or condition.fields:
        raise QueryError(
            'samples are selected by a condition on their metadata, such as ds["cell"] == "K562";'
            " for one on regions, use reg_select"
        )
    return condition


def _selected(
    condition: Condition, evaluator: Evaluator, fields: list[str], regions: Regions
) -> Regions:
    return regions.only(fields)[evaluator.mask(condition, regions)]
