"""Sorts the suffixes of a text in passes, each of which holds only as many as fit in memory."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from gpfdask.aligner.index import buckets, cover
from gpfdask.aligner.index.buckets import Layout, Suffixes
from gpfdask.aligner.index.text import Text
from gpfdask.reads.ragged import Array

Result = TypeVar("Result")
Report = Callable[[int, int], None]  # is told how much is done, and of how much

STRETCHES = 128  # of the text, and as many tasks in each pass over it
SHORTEST_STRETCH = 256 * cover.PERIOD
REPORTS = 4096  # a power of two, as the number of buckets is
RANK = np.dtype(np.uint32)


class Bucket(NamedTuple):
    suffixes: Suffixes
    entries: Array  # sorted; a later pass overwrites them
    first: int  # how many suffixes are in the buckets before

    @property
    def positions(self) -> Array:
        return buckets.position_of(self.suffixes.layout, self.entries)


@dataclass(frozen=True)
class Sorter:
    pool: Executor
    text: Text
    capacity: int  # the suffixes that a pass may hold, unless a single bucket has more

    def rank_cover(self, report: Report) -> Array:
        """The rank of each suffix of the difference cover, from 1."""
        ranks = np.zeros(cover.sample_size(self.text.length), RANK)
        suffixes = self._suffixes(cover.IS_MARK, np.empty(0, RANK))
        tied = list(self._each_bucket(suffixes, functools.partial(_rank, ranks), report))
        cover.settle(ranks, tied)
        return ranks

    def sort(
        self, ranks: Array, use: Callable[[Bucket], Result], report: Report
    ) -> Iterator[Result]:
        """What `use` makes of each sorted bucket of all the suffixes, in order."""
        return self._each_bucket(self._suffixes(np.ones(cover.PERIOD, bool), ranks), use, report)

    def _suffixes(self, is_included: Array, ranks: Array) -> Suffixes:
        return Suffixes(self.text, Layout.for_length(self.text.length), is_included, ranks)

    def _each_bucket(
        self, suffixes: Suffixes, use: Callable[[Bucket], Result], report: Report
    ) -> Iterator[Result]:
        report(0, total := 4**suffixes.layout.bucket_bases)
        counts = self._counts(suffixes)
        edges = np.r_[0, np.cumsum(counts.sum(axis=0, dtype=np.int64))]
        passes = list(_passes(edges, self.capacity))
        entries = np.empty(max(edges[last] - edges[first] for first, last in passes), np.int64)
        for first, last in passes:
            own = edges[first : last + 1] - edges[first]
            self._deal(suffixes, first, own[:-1], counts[:, first:last], entries)
            dealt = (
                Bucket(suffixes, entries[start:end], int(edges[first] + start))
                for start, end in itertools.pairwise(own)
            )
            finished = self.pool.map(lambda bucket: use(_sorted(bucket)), dealt)
            for number, result in enumerate(finished, first + 1):
                yield result
                if number % max(total // REPORTS, 1) == 0:
                    report(number, total)

    def _stretches(self) -> tuple[Sequence[int], Sequence[int]]:
        """Their starts, and their ends."""
        length = self.text.length
        size = SHORTEST_STRETCH * -(-length // (STRETCHES * SHORTEST_STRETCH))
        return range(0, length, size), [*range(size, length, size), length]

    def _counts(self, suffixes: Suffixes) -> Array:
        """By stretch and bucket."""
        starts, ends = self._stretches()
        counts = np.zeros((len(starts), 4**suffixes.layout.bucket_bases), np.uint32)
        list(self.pool.map(functools.partial(buckets.count, suffixes), starts, ends, counts))
        return counts

    def _deal(
        self, suffixes: Suffixes, first: int, bucket_starts: Array, counts: Array, entries: Array
    ) -> None:
        def deal(start: int, end: int, places: Array) -> None:
            buckets.deal(suffixes, start, end, first, places, entries)

        places = bucket_starts + np.cumsum(counts, axis=0, dtype=np.int64) - counts
        list(self.pool.map(deal, *self._stretches(), places))


def _passes(edges: Array, capacity: int) -> Iterator[tuple[int, int]]:
    """The first bucket of each, and the one after its last."""
    first = 0
    while first < len(edges) - 1:
        last = max(int(np.searchsorted(edges, edges[first] + capacity, "right")) - 1, first + 1)
        yield first, last
        first = last


def _sorted(bucket: Bucket) -> Bucket:
    buckets.sort(bucket.suffixes, bucket.entries)
    return bucket


def _rank(ranks: Array, bucket: Bucket) -> Array:
    """Rank a bucket of the cover by its first period. Return the numbers of those that tie."""
    numbers = cover.number_in_sample(bucket.positions).astype(RANK)
    is_first = buckets.differ_from_last(bucket.suffixes, bucket.entries)
    ranks[numbers] = 1 + bucket.first + cover.firsts_of(is_first)
    return numbers[cover.in_groups(is_first)]
