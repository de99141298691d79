"""Aggregates, worked out for many groups of values at once."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.intervals.neighbours import owners_of
from gpfdask.intervals.places import Array
from gpfdask.intervals.sorting import sort_order
from gpfdask.jit import kernel
from gpfdask.reads.ragged import offsets_of
from gpfdask.regions.data.columns import TEXT, is_text, numbers, ranking, texts
from gpfdask.regions.data.numbers import java_text
from gpfdask.regions.data.regions import Regions
from gpfdask.regions.language import aggregates as named
from gpfdask.regions.language.aggregates import Aggregate, Aggregates
from gpfdask.regions.language.expressions import compute


class Groups(NamedTuple):
    """Group i is of the rows `members[offsets[i]:offsets[i + 1]]`."""

    offsets: Array
    members: Array

    @property
    def sizes(self) -> Array:
        return np.diff(self.offsets)

    @property
    def owners(self) -> Array:
        """The group of each member."""
        return owners_of(self.offsets)


class Summary(NamedTuple):
    """Of each group's numbers. Without any, their count is 0 and the rest is NaN."""

    known: Array
    total: Array
    least: Array
    greatest: Array


class Reducer:
    """Aggregates rows of one block of regions, any number of times."""

    def __init__(self, aggregates: Aggregates, regions: Regions) -> None:
        self.aggregates = aggregates
        self.columns = {name: regions.column(name) for name in named.arguments_of(aggregates)}

    def __call__(self, groups: Groups) -> dict[str, pa.Array]:
        return {
            name: reduce(one, self.columns.get(one.argument or ""), groups)
            for name, one in self.aggregates.items()
        }


def reduce(aggregate: Aggregate, column: pa.Array | None, groups: Groups) -> pa.Array:
    if column is None:
        return numbers(groups.sizes)
    if isinstance(aggregate, named.BAG):
        return _bags(column.take(groups.members), groups, isinstance(aggregate, named.BAGD))
    values = column.to_numpy()
    summary = _summarize(values, groups.offsets, groups.members)
    match aggregate:
        case named.SUM():
            return numbers(summary.total)
        case named.MIN():
            return numbers(summary.least)
        case named.MAX():
            return numbers(summary.greatest)
        case named.AVG():
            return numbers(summary.total / summary.known)
        case named.STD():
            return numbers(_deviations(values[groups.members], groups, summary))
    return numbers(_quartiles(aggregate, values[groups.members], groups, summary.known))


@kernel
def _summarize(values: Array, offsets: Array, members: Array) -> Summary:
    size = len(offsets) - 1
    out = Summary(np.zeros(size, np.int64), np.empty(size), np.empty(size), np.empty(size))
    for group in range(size):
        known, total, least, greatest = 0, 0.0, np.inf, -np.inf
        for index in range(offsets[group], offsets[group + 1]):
            value = values[members[index]]
            if not np.isnan(value):
                known, total = known + 1, total + value
                least, greatest = min(least, value), max(greatest, value)
        if not known:
            total = least = greatest = np.nan
        out.known[group], out.total[group] = known, total
        out.least[group], out.greatest[group] = least, greatest
    return out


def _deviations(values: Array, groups: Groups, summary: Summary) -> Array:
    owners = groups.owners
    gaps = compute("-", values, (summary.total / summary.known)[owners])
    squares = np.bincount(owners, np.where(np.isnan(values), 0, gaps**2), len(summary.known))
    return np.sqrt(squares / np.where(summary.known > 1, summary.known - 1, np.nan))


def _quartiles(aggregate: Aggregate, values: Array, groups: Groups, known: Array) -> Array:
    """As GMQL places them: on a value, or between two if their number is even."""
    by_value = np.argsort(values)  # NaN goes last
    ordered = np.append(values[by_value[sort_order(groups.owners[by_value])]], np.nan)
    half = known // 2
    upper = {"Q1": half // 2, "Q3": half + half // 2}.get(aggregate.name, half)
    lower = np.where(known % 2, upper, np.maximum(upper - 1, 0))
    first = groups.offsets[:-1]
    return np.where(known, compute("+", ordered[first + lower], ordered[first + upper]) / 2, np.nan)


def _bags(values: pa.Array, groups: Groups, is_distinct: bool) -> pa.Array:
    ranks, words = ranking(values)
    if not is_text(words):
        words = texts(list(map(java_text, words.to_pylist())))
    owners, sizes = groups.owners, groups.sizes
    ranks = ranks[sort_order(owners, ranks)]
    if is_distinct:
        is_new = (np.diff(ranks, prepend=-1) != 0) | (np.diff(owners, prepend=-1) != 0)
        ranks, sizes = ranks[is_new], np.bincount(owners[is_new], minlength=len(sizes))
    items = pa.concat_arrays([texts(["."]), words]).take(ranks)
    lists = pa.LargeListArray.from_arrays(offsets_of(sizes), items, mask=pa.array(sizes == 0))
    return pc.binary_join(lists, pa.scalar(",", TEXT))
