"""A sample's observed and expected reads along the genome, and what they say of any span."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gpfdask.reads.genome import Spans, coordinate
from gpfdask.reads.ragged import Array
from gpfdask.storage.files import write_whole
from gpfdask.structural.depth.noise import Noise

STRAY = 0.05  # of the normal depth: the reads that are misplaced where there is no copy
OVERHANG = 0.1  # the share of a unit that may lie outside a span that it counts for


class Evidence(NamedTuple):
    """The reads in some spans. Both counts are scaled down to their worth as independent reads.

    Where depth says nothing, both are 0, and all numbers of copies are equally likely.
    """

    observed: Array
    expected: Array  # with the normal number of copies
    only_gaps: Array  # 1 where it tells no copy from some, and nothing more

    @staticmethod
    def of(observed: Array, expected: Array, only_gaps: bool = False) -> "Evidence":
        return Evidence(observed, expected, np.full(len(expected), only_gaps))

    def weighed(self, worth: Array) -> "Evidence":
        return self._replace(observed=self.observed * worth, expected=self.expected * worth)

    @property
    def ratio(self) -> Array:
        """The depth as a share of the normal one; NaN where that is not known."""
        ratio = self.observed / np.where(self.expected > 0, self.expected, np.nan)
        return np.where((self.only_gaps > 0) & (ratio > STRAY), np.nan, ratio)

    def likelihoods(self, ratios: Array) -> Array:
        """Log10 likelihoods of depths against the normal one: a row for a span, and a column for
        each of the `ratios`, which are copies over ploidy. Each span may have a row of its own."""
        ratios = np.where(self.only_gaps[:, None], ratios > STRAY, ratios).clip(STRAY)
        gains = self.observed[:, None] * np.log(ratios) - self.expected[:, None] * (ratios - 1)
        return gains / math.log(10)


class Units(NamedTuple):
    """The bins or targets whose depth can be judged, in order."""

    start: Array  # coordinates
    end: Array
    observed: Array
    expected: Array

    def take(self, rows: Array | slice) -> "Units":
        return Units._make(column[rows] for column in self)


@dataclass(frozen=True)
class Profile:
    """A handle that is cheap to send, for a sample's units, which lie in a file on scratch."""

    noise: Noise
    path: Path | None = None  # None where depth can tell nothing
    is_shotgun: bool = False  # else the units are targets
    only_gaps: bool = False  # they were compared with no other samples'

    @staticmethod
    def saved(units: Units, noise: Noise, path: Path, **kind: bool) -> "Profile":
        """The file has running sums, so that a span takes the same time however long it is."""
        sums = (np.r_[0, np.cumsum(counts, dtype=float)] for counts in units[2:])
        edges = (np.r_[edge, np.iinfo(np.int64).max] for edge in units[:2])
        batch, sink = pa.record_batch([*edges, *sums], Units._fields), pa.BufferOutputStream()
        with pa.ipc.new_file(sink, batch.schema) as file:
            file.write(batch)
        write_whole(path, memoryview(sink.getvalue()))
        return Profile(noise, path, **kind)

    def evidence(self, spans: Spans) -> Evidence:
        """The evidence of the units that lie within each span. The spans may overlap."""
        start, end, observed, expected = self._sums()
        left, right = (coordinate(spans.contig, edge) for edge in spans[1:])
        first, last = end.searchsorted(left, "right"), start.searchsorted(right)
        first += left - start[first] > OVERHANG * (end[first] - start[first])
        last -= end[last - 1] - right > OVERHANG * (end[last - 1] - start[last - 1])
        first = np.minimum(first, last := np.maximum(last, 0))
        seen, due = observed[last] - observed[first], expected[last] - expected[first]
        return Evidence.of(seen, due, self.only_gaps).weighed(self.noise.worth(due, last - first))

    def _sums(self) -> Units:
        """The units with the sums before each, and a last row beyond the genome."""
        if self.path is None:
            beyond = np.array([np.iinfo(np.int64).max])
            return Units(beyond, beyond, np.zeros(1), np.zeros(1))
        batch = pa.ipc.open_file(pa.memory_map(str(self.path))).get_batch(0)
        return Units._make(column.to_numpy() for column in batch.columns)
