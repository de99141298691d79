"""What the structural caller learns about each sample and its libraries, from all partitions."""

import itertools
import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from propcache.api import cached_property

from gpfdask.caller.ploidy import Ploidy
from gpfdask.caller.sample_ploidy import SexEvidence
from gpfdask.formats.header import SamHeader
from gpfdask.reads.genome import Spans
from gpfdask.reads.ragged import Array
from gpfdask.reads.stacks import Stacking
from gpfdask.structural import depth
from gpfdask.structural.depth.edges import NO_STACKS

LONGEST_FRAGMENT = 1500
SIZE_STEP = 5  # of the histograms of fragment sizes
SIZES = LONGEST_FRAGMENT // SIZE_STEP + 1  # the last bin has the pairs without a usual size
FEWEST_PAIRS = 20
TAIL = 0.001  # the most fragments that may be longer than usual
SPANS_AT_ONCE = 512  # whose depth is looked up
OBJECT_BYTES = 1000  # of one sample's findings, besides their arrays

Span = tuple[int, int, int]  # contig, start and end


class Libraries(NamedTuple):
    """Numbers the samples and their libraries, of which each has its own fragment sizes."""

    names: list[str]  # of the samples
    sample_of: Array  # by library
    by_group: list[Array]  # for each input: each read group's library, then that of other reads

    @staticmethod
    def of(headers: Sequence[SamHeader]) -> "Libraries":
        """Reads whose sample is unknown get the library -1."""
        numbers: dict[tuple[str, str | None], int] = {}
        by_group = []
        for header in headers:
            labels = [group.get("LB", group.get("ID")) for group in (*header.read_groups, {})]
            keys = zip(header.samples_by_group(), labels, strict=True)
            own = [numbers.setdefault(key, len(numbers)) if key[0] else -1 for key in keys]
            by_group.append(np.array(own))
        samples = {name: at for at, name in enumerate(dict.fromkeys(name for name, _ in numbers))}
        return Libraries(list(samples), np.array([samples[name] for name, _ in numbers]), by_group)


@dataclass(frozen=True)
class Findings:
    """One sample's sums."""

    stacking: Stacking
    sex: SexEvidence
    counts: depth.Counts
    stacks: depth.Counts = NO_STACKS  # of clipped reads

    def __add__(self, other: "Findings") -> "Findings":
        return Findings(*map(operator.add, vars(self).values(), vars(other).values()))

    @property
    def nbytes(self) -> int:
        held = self.sex.depths.reads, self.counts.rows, self.stacks.rows
        return OBJECT_BYTES + sum(array.nbytes for array in held)


class FragmentSizes(NamedTuple):
    """Those of a library. Both are 0 if it has no pairs that face each other."""

    median: int = 0
    longest: int = 0  # that is usual: by BWA-MEM's rule, or further out in a long tail

    @staticmethod
    def of(histogram: Array) -> "FragmentSizes":
        usual = np.cumsum(histogram[:-1])
        if usual[-1] < max(FEWEST_PAIRS, histogram[-1]):
            return FragmentSizes()
        quantiles = usual.searchsorted(usual[-1] * np.array([0.25, 0.5, 0.75, 1 - TAIL]))
        lower, median, upper, tail = (quantiles * SIZE_STEP).tolist()
        longest = max(upper + 3 * (upper - lower + SIZE_STEP), tail)
        return FragmentSizes(median, min(longest, LONGEST_FRAGMENT))


class Sample(NamedTuple):
    name: str
    ploidy: Ploidy
    depth: depth.Depth
    is_sheared: bool  # unlike amplicons and RAD loci, in which nothing is looked for
    is_tumour: bool = False
    normal: int | None = None  # a tumour's, among the samples


@dataclass(frozen=True)
class Cohort:
    """All samples of a run. Its arrays go by library."""

    samples: Sequence[Sample]
    sample_of: Array
    median: Array
    longest: Array

    @cached_property
    def reach(self) -> int:
        """How far from a junction the pairs across it can start."""
        return int(self.longest.max())

    @cached_property
    def is_sheared(self) -> Array:
        return np.array([sample.is_sheared for sample in self.samples])[self.sample_of]

    def ploidy_at(self, contig: int, pos: int) -> Array:
        return np.array([sample.ploidy.at(contig, pos) for sample in self.samples])

    @cached_property
    def is_tumour(self) -> Array:
        """By sample."""
        return np.array([sample.is_tumour for sample in self.samples])

    def depths_in(self, spans: Iterable[Span]) -> Iterator[depth.Evidence]:
        """For each span, every sample's reads within it. Hundreds cost about as much as one."""
        rest = iter(spans)
        while batch := list(itertools.islice(rest, SPANS_AT_ONCE)):
            asked = Spans(*np.array(batch, np.int64).T)
            found = np.array([sample.depth.profile.evidence(asked) for sample in self.samples])
            yield from (depth.Evidence(*own.copy()) for own in found.T)
