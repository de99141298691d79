"""Grouping samples by their metadata, and regions by their coordinates."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from gpfdask.intervals.sorting import sort_order
from gpfdask.regions.data.columns import numbers, ranking, texts
from gpfdask.regions.data.metadata import Metadata, Samples, added, as_number, groups
from gpfdask.regions.data.numbers import java_text
from gpfdask.regions.data.regions import Regions
from gpfdask.regions.data.schema import Kind, joined, kind_of, values_among
from gpfdask.regions.execution.pieces import Piece
from gpfdask.regions.execution.plan import Execution, Operator, PerSample
from gpfdask.regions.execution.tiling import whole_positions
from gpfdask.regions.language.aggregates import (
    COUNT,
    COUNTSAMP,
    Aggregate,
    Aggregates,
    arguments_of,
    checked,
    schema_of,
    those_in,
)
from gpfdask.regions.language.reductions import Groups, Reducer, reduce


class GroupSamples(PerSample):
    """Samples stay apart, and gain their group's number and aggregates."""

    def __init__(self, source: Operator, keys: list[str], aggregates: object, name: str) -> None:
        super().__init__(source)
        self.keys, self.aggregates, self.name = keys, checked(aggregates, refused=COUNT), name

    def metadata(self, run: Execution) -> Samples:
        samples = dict(run.samples(self.source))
        found = groups(samples, self.keys)
        keyless = sorted(samples.keys() - {sample for members in found for sample in members})
        for number, members in enumerate([keyless, *found]):
            group = [samples[sample] for sample in members]
            new: Metadata = {
                name: (text,)
                for name, aggregate in self.aggregates.items()
                if (text := _of_metadata(aggregate, group)) is not None
            }
            for sample in members:
                samples[sample] = added(samples[sample], new) | {self.name: (str(number),)}
        return samples


class GroupRegions(PerSample):
    """A sample's regions become one if their coordinates and keys are equal."""

    def __init__(self, source: Operator, keys: list[str], aggregates: object = None) -> None:
        kinds = {name: kind_of(name, source.schema) for name in keys}
        self.keys, self.aggregates = values_among(keys), checked(aggregates, refused=COUNTSAMP)
        made = schema_of(self.aggregates, source.schema)
        super().__init__(source, joined({name: kinds[name] for name in self.keys}, made))

    def leaves_alone(self, attributes: Sequence[str]) -> bool:
        return True

    def pieces(self, run: Execution, samples: list[int], fields: list[str]) -> list[Piece]:
        aggregates = those_in(fields, self.aggregates)
        needed = values_among([*self.keys, *arguments_of(aggregates)])
        step = functools.partial(grouped, self.keys, aggregates)
        pieces = whole_positions(run, "group", self.source, samples, needed)
        return [piece.then(step) for piece in pieces]


def grouped(keys: list[str], aggregates: Aggregates, regions: Regions) -> Regions:
    """Make one region of those with equal coordinates and keys. They come sorted."""
    found = _equal_regions(regions, keys)
    firsts = regions.only(keys)[found.members[found.offsets[:-1]]]
    return firsts.holding(firsts.values | Reducer(aggregates, regions)(found))


def _equal_regions(regions: Regions, keys: list[str]) -> Groups:
    """Only those that share their start with another, which are few, are compared further."""
    is_first = np.ones(len(regions) + 1, bool)
    is_first[1:-1] = (np.diff(regions.start) != 0) | (np.diff(regions.sample) != 0)
    members, tied = np.arange(len(regions)), np.flatnonzero(~(is_first[:-1] & is_first[1:]))
    alike = regions.only(keys)[tied]
    columns = [np.cumsum(is_first[tied]), alike.end, alike.strand + 1]
    columns += [ranking(column).ranks for column in alike.values.values()]
    order = sort_order(*columns)
    members[tied] = tied[order]
    for column in columns:
        is_first[tied[1:]] |= np.diff(column[order]) != 0
    return Groups(np.flatnonzero(is_first), members)


def _of_metadata(aggregate: Aggregate, group: Sequence[Metadata]) -> str | None:
    if aggregate.argument is None:
        return str(len(group))
    values = [value for metadata in group for value in metadata.get(aggregate.argument, ())]
    is_bag = aggregate.kind is Kind.TEXT
    column = texts(values) if is_bag else numbers(np.array(list(map(as_number, values)), float))
    everything = Groups(np.array([0, len(values)]), np.arange(len(values)))
    (result,) = reduce(aggregate, column, everything).to_pylist()
    return result if is_bag else None if math.isnan(result) else java_text(result)
