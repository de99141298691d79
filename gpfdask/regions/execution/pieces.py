"""A query's regions while they are on the workers, and what the client knows of them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from gpfdask.engine.cancellation import end_if_given_up
from gpfdask.engine.tasks import Task
from gpfdask.engine.thread_runner import Shelved
from gpfdask.intervals.places import UNSTRANDED, Array
from gpfdask.intervals.sorting import longest
from gpfdask.regions.data.regions import Regions

Step = Callable[[Regions], Regions]
Held = Task | Shelved  # regions on the workers, as the argument of a task


@dataclass(frozen=True)
class Piece:
    """One task's share of some regions, not yet computed.

    It streams small blocks through its steps, so that what a join makes is never held whole.
    """

    name: str
    make: Callable[..., Iterable[Regions]]
    inputs: Sequence[Held | None] = ()  # the arguments of `make`
    steps: tuple[Step, ...] = ()

    def then(self, step: Step) -> "Piece":
        return replace(self, steps=(*self.steps, step))

    def blocks(self, *inputs: Any) -> Iterator[Regions]:
        for block in self.make(*inputs):
            end_if_given_up()
            for step in self.steps:
                block = step(block) if len(block) else block
            if len(block):
                yield block


def as_blocks(*blocks: Regions) -> Iterable[Regions]:
    """The `make` of a piece whose inputs are its blocks."""
    return blocks


class Summary(NamedTuple):
    """What the client learns of a piece that stays on a worker, to partition it by."""

    counts: Counter[int]  # of each sample's regions
    chromosomes: dict[tuple[int, str], int]  # the regions of each sample on each
    unstranded: set[int]  # the samples that have such regions
    longest: int
    size: int  # in bytes
    marks: Regions  # an even sample of the regions, without their values

    @staticmethod
    def of(regions: Regions, stride: int) -> "Summary":
        """Summarize regions, of which there is at least one."""
        sample = regions.sample
        unstranded = sample[regions.strand == UNSTRANDED] if regions.strand.any() else sample
        return Summary(
            _counts(sample),
            regions.counts_by_chromosome(),
            set(_counts(unstranded)),
            longest(regions.start, regions.end),
            regions.__sizeof__(),
            regions.only([])[np.arange(0, len(regions), stride)],
        )


class Kept(NamedTuple):
    """Regions on the workers, in no order, and perhaps of more samples than were asked for."""

    pieces: list[tuple[Held, Summary]]
    counts: dict[int, int]  # of each sample that was asked for
    fields: list[str]

    @property
    def largest_sample(self) -> int:
        return max(self.counts.values(), default=0)

    @property
    def has_unstranded(self) -> bool:
        return any(one in self.counts for _, summary in self.pieces for one in summary.unstranded)

    @property
    def longest(self) -> int:
        return max((summary.longest for _, summary in self.pieces), default=0)


def count_regions(blocks: Iterable[Regions]) -> Counter[int]:
    counts = Counter[int]()
    for block in blocks:
        counts.update(_counts(block.sample))
    return counts


def _counts(samples: Array) -> Counter[int]:
    if not len(samples):
        return Counter()
    first, last = int(samples.min()), int(samples.max())
    counts = np.bincount(samples - first) if first < last else np.array([len(samples)])
    present = np.flatnonzero(counts)
    return Counter(dict(zip((present + first).tolist(), counts[present].tolist(), strict=True)))
