"""The tasks and the counts of many samples, kept in one graph and told apart afterwards."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

Item = TypeVar("Item")


class Sums(dict[Any, Any]):
    """A dict that is added to another key by key."""

    def __add__(self, other: "Sums") -> "Sums":
        both = {key: self[key] + value for key, value in other.items() if key in self}
        return Sums(self | other | both)


class CountsBySample(defaultdict[int, Counter[Any]]):
    """A counter for each sample's number. Adding two keeps the counts of zero."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*(arguments or (Counter,)))

    @staticmethod
    def of(sample: int, counts: Counter[Any]) -> "CountsBySample":
        return CountsBySample(Counter, {sample: counts})

    def __add__(self, other: "CountsBySample") -> "CountsBySample":
        both = CountsBySample(Counter, self)
        for sample, counts in other.items():
            both[sample] = both[sample].copy()
            both[sample].update(counts)
        return both


def flattened(by_sample: Iterable[Iterable[Item]]) -> list[Item]:
    return list(itertools.chain.from_iterable(by_sample))


def samples_of(sizes: Iterable[int]) -> list[int]:
    """The sample of each item in a flat list, in which the samples have so many items each."""
    return flattened([sample] * size for sample, size in enumerate(sizes))


def regrouped(flat: Sequence[Item], sizes: Iterable[int]) -> list[list[Item]]:
    """Cut a flat list into one for each sample."""
    bounds = itertools.accumulate(sizes, initial=0)
    return [list(flat[first:last]) for first, last in itertools.pairwise(bounds)]
