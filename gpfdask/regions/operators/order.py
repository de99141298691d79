"""Ranking samples and regions, and keeping the first."""

import functools
import itertools
import numbers
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpfdask.intervals.places import Array
from gpfdask.intervals.sorting import sort_order
from gpfdask.regions.data import columns
from gpfdask.regions.data.metadata import Metadata, Samples, as_number
from gpfdask.regions.data.regions import Regions
from gpfdask.regions.data.schema import Kind, kind_of, values_among
from gpfdask.regions.errors import QueryError, names_in, one_of
from gpfdask.regions.execution.pieces import Piece
from gpfdask.regions.execution.plan import Execution, Operator, PerSample
from gpfdask.regions.execution.tiling import whole_samples

RANK = "order"


@dataclass(frozen=True)
class Ordering:
    keys: list[str]
    ascending: list[bool]
    top: str | None
    k: int  # 0 keeps all

    @staticmethod
    def of(keys: object, ascending: Sequence[bool] | None, top: object, k: object) -> "Ordering":
        names = names_in(keys, "the keys of an order")
        directions = [True] * len(names) if ascending is None else np.ravel(ascending).tolist()
        if list(map(type, directions)) != [bool] * len(names):
            raise QueryError(f"expected True or False for each of {names}, not {ascending!r}")
        if top is None and k is None:
            return Ordering(names, directions, None, 0)
        limit = one_of(top, ["top", "topp", "topg"], "the kind of top")
        if not names or not isinstance(k, numbers.Integral) or int(k) < 0:
            raise QueryError(f"{limit} needs keys and a whole k from 0 up, not {names} and {k!r}")
        return Ordering(names, directions, limit, int(k))

    @property
    def grouping(self) -> int:
        """How many of the keys make the groups, in each of which ranks start anew."""
        return len(self.keys) - 1 if self.top == "topg" else 0

    def is_kept(self, rank: Array | int, among: Array | int) -> Array | bool:
        limit = among * self.k // 100 if self.top == "topp" else self.k
        return rank <= (limit if self.k else among)


class OrderSamples(PerSample):
    def __init__(self, source: Operator, ordering: Ordering) -> None:
        super().__init__(source)
        self.ordering = ordering

    def metadata(self, run: Execution) -> Samples:
        samples, ordering = run.samples(self.source), self.ordering
        keys = {
            number: list(map(functools.partial(_sort_key, own), ordering.keys, ordering.ascending))
            for number, own in samples.items()
            if any(name in own for name in ordering.keys)
        }
        order = list(keys)
        for index, is_ascending in reversed(list(enumerate(ordering.ascending))):
            key_of = {sample: own[index] for sample, own in keys.items()}
            order.sort(key=key_of.__getitem__, reverse=not is_ascending)
        ranked = {}
        found = itertools.groupby(order, lambda sample: keys[sample][: ordering.grouping])
        for number, (_, members) in enumerate(found, 1):
            group = {"_order_groupId": (str(number),)} if ordering.top == "topg" else {}
            for rank, sample in enumerate(members, 1):
                if ordering.is_kept(rank, len(order)):
                    ranked[sample] = samples[sample] | {"_order": (str(rank),)} | group
        return ranked


class OrderRegions(PerSample):
    def __init__(self, source: Operator, ordering: Ordering) -> None:
        for name in ordering.keys:
            kind_of(name, source.schema)
        super().__init__(source, source.schema | {RANK: Kind.WHOLE})
        self.ordering = ordering

    def leaves_alone(self, attributes: Sequence[str]) -> bool:
        return True

    def pieces(self, run: Execution, samples: list[int], fields: list[str]) -> list[Piece]:
        needed = values_among([*(name for name in fields if name != RANK), *self.ordering.keys])
        pieces = whole_samples(run, "order", self.source, samples, needed)
        return [piece.then(functools.partial(_ranked, self.ordering)) for piece in pieces]


def _sort_key(metadata: Metadata, name: str, is_ascending: bool) -> tuple[int, str | float]:
    """The key that sorts absent values first, then texts, then numbers."""
    if name not in metadata:
        return 0, ""
    text = (min if is_ascending else max)(metadata[name])
    return (1, text) if (number := as_number(text)) is None else (2, number)


def _ranked(ordering: Ordering, regions: Regions) -> Regions:
    keys: list[Array] = []
    for name, is_ascending in zip(ordering.keys, ordering.ascending, strict=True):
        ranks, distinct = columns.ranking(regions.column(name))
        if not keys and is_ascending and ordering.top in (None, "top"):
            ranks[ranks == 0] = len(distinct) + 1  # nulls go last either way
        keys.append(ranks if is_ascending else len(distinct) - ranks)
    order = sort_order(regions.sample, *keys)
    is_first = np.zeros(len(regions), bool)
    for key in (regions.sample, *keys[: ordering.grouping]):
        is_first |= np.diff(key[order], prepend=-1) != 0
    firsts = np.flatnonzero(is_first)
    sizes = np.diff(firsts, append=len(regions))
    rank = np.arange(1, len(regions) + 1) - np.repeat(firsts, sizes)
    is_kept = ordering.is_kept(rank, np.repeat(sizes, sizes))
    kept = regions[order[is_kept]]
    return kept.holding(kept.values | {RANK: columns.numbers(rank[is_kept])})
