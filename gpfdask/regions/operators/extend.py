"""New metadata, from each sample's regions."""

import functools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from gpfdask.regions.data.metadata import Metadata, Samples, added, answers_to
from gpfdask.regions.data.numbers import short_text
from gpfdask.regions.data.regions import Regions
from gpfdask.regions.data.schema import values_among
from gpfdask.regions.execution.plan import Execution, Operator, PerSample
from gpfdask.regions.execution.tiling import whole_samples
from gpfdask.regions.language.aggregates import (
    COUNTSAMP,
    STD,
    Aggregate,
    Aggregates,
    arguments_of,
    checked,
    schema_of,
)
from gpfdask.regions.language.reductions import Groups, Reducer


class Extend(PerSample):
    def __init__(self, source: Operator, aggregates: object) -> None:
        super().__init__(source)
        self.aggregates = checked(aggregates)
        schema_of(self.aggregates, source.schema)

    def leaves_alone(self, attributes: Sequence[str]) -> bool:
        return not any(answers_to(new, name) for new in self.aggregates for name in attributes)

    def metadata(self, run: Execution) -> Samples:
        """A sample without regions gains nothing."""
        samples = run.metadata(self.source)
        new: Samples = {}
        if arguments := arguments_of(self.aggregates):
            pieces = whole_samples(
                run, "extend", self.source, list(samples), values_among(arguments)
            )
            for part in run.results(pieces, functools.partial(_summaries, self.aggregates)):
                new |= part
        else:  # counting needs no shuffle
            for sample, count in run.counts(self.source, list(samples)).items():
                if count:
                    new[sample] = _texts(self.aggregates, [count] * len(self.aggregates))
        return {number: added(own, new.get(number, {})) for number, own in samples.items()}


def _summaries(aggregates: Aggregates, blocks: Iterator[Regions]) -> Samples:
    found = {}
    for block in blocks:
        offsets = block.sample_offsets()
        columns = Reducer(aggregates, block)(Groups(offsets, np.arange(len(block)))).values()
        rows = zip(*(column.to_pylist() for column in columns), strict=True)
        for sample, row in zip(block.sample[offsets[:-1]].tolist(), rows, strict=True):
            found[sample] = _texts(aggregates, row)
    return found


def _texts(aggregates: Aggregates, results: Sequence[float | str]) -> Metadata:
    pairs = zip(aggregates.items(), results, strict=True)
    return {name: (_text(aggregate, result),) for (name, aggregate), result in pairs}


def _text(aggregate: Aggregate, result: float | str) -> str:
    if isinstance(result, str):
        return result
    if isinstance(aggregate, COUNTSAMP):
        return "1"
    return "null" if math.isnan(result) and not isinstance(aggregate, STD) else short_text(result)
