"""What the client learns of regions that stay on the workers, to partition them by."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from gpfdask.intervals.places import UNSTRANDED, Array
from gpfdask.regions.data.regions import Regions


class Census(NamedTuple):
    counts: Counter[int]  # of each sample's regions
    unstranded: set[int]  # the samples that have such regions
    longest: int
    marks: list[Regions]  # every so many, without values

    @staticmethod
    def of(blocks: Sequence[Regions], stride: int) -> "Census":
        census = Census(count_regions(blocks), set(), 0, [])
        for block in blocks:
            is_unstranded = block.strand == UNSTRANDED
            census.unstranded.update(_counts(block.sample[is_unstranded]))
            census.marks.append(block.only([])[np.arange(0, len(block), stride)])
        longest = max((int((block.end - block.start).max()) for block in blocks), default=0)
        marks = [Regions.concat(census.marks)] if blocks else []
        return census._replace(longest=longest, marks=marks)


def count_regions(blocks: Iterable[Regions]) -> Counter[int]:
    counts = Counter[int]()
    for block in blocks:
        counts.update(_counts(block.sample))
    return counts


def _counts(samples: Array) -> dict[int, int]:
    if not len(samples):
        return {}
    first, last = int(samples.min()), int(samples.max())
    counts = np.bincount(samples - first) if first < last else np.array([len(samples)])
    present = np.flatnonzero(counts)
    return dict(zip((present + first).tolist(), counts[present].tolist(), strict=True))
