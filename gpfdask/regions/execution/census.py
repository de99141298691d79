"""What the client learns of regions that stay on the workers, to partition them by."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gpfdask.intervals.places import UNSTRANDED, Array
from gpfdask.regions.data.regions import Regions


class Census(NamedTuple):
    counts: Counter[int]  # of each sample's regions
    unstranded: set[int]  # the samples that have such regions
    longest: int
    size: int  # in bytes
    marks: Regions  # every so many, without values

    @staticmethod
    def of(regions: Regions, stride: int) -> "Census":
        """Of at least one."""
        sample = regions.sample
        unstranded = sample[regions.strand == UNSTRANDED] if regions.strand.any() else sample
        return Census(
            _counts(sample),
            set(_counts(unstranded)),
            int((regions.end - regions.start).max()),
            regions.__sizeof__(),
            regions.only([])[np.arange(0, len(regions), stride)],
        )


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
