"""What depth shows of one sample, and the small table from which the report draws it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpfdask.formats.header import Contigs
from gpfdask.reads.genome import Spans
from gpfdask.reads.ragged import Array
from gpfdask.structural.depth.baselines import Ploidy, ploidy_of
from gpfdask.structural.depth.counting import Counts
from gpfdask.structural.depth.edges import NO_STACKS
from gpfdask.structural.depth.noise import Noise
from gpfdask.structural.depth.outliers import Outliers
from gpfdask.structural.depth.profile import Profile, Units
from gpfdask.structural.depth.segments import POSITION, Edge, Segment

COPY_NUMBER = "copy_number"  # the table in a run's record
FLOOR, FLOOR_OF_A_TUMOUR = 0.02, 0.01  # changes of depth are looked for down to some four times it
WINDOWS, MOST_SEGMENTS = 600, 200  # of a sample, in the table


class Sample(NamedTuple):
    name: str
    counts: Counts  # of all partitions
    ploidy: Ploidy
    is_tumour: bool = False
    is_sheared: bool = True  # unlike amplicons, which drop out for other causes than a loss
    stacks: Counts = NO_STACKS  # of clipped reads

    @property
    def floor(self) -> float:
        return FLOOR_OF_A_TUMOUR if self.is_tumour else FLOOR


class PackedSegments:
    """Segments in a tenth of their memory, since the client and each worker hold all samples'."""

    EDGE = np.dtype("u4, u4, u4, ?")
    ROW = np.dtype(
        list(zip(Segment._fields, ("i4", EDGE, EDGE, "f8", "f8", "?", "?"), strict=True))
    )

    def __init__(self, segments: Iterable[Segment]) -> None:
        self.rows = np.array(list(segments), self.ROW)

    def __iter__(self) -> Iterator[Segment]:
        for contig, start, end, *figures in self.rows.tolist():
            yield Segment(contig, Edge(*start), Edge(*end), *figures)


class Depth(NamedTuple):
    """What depth shows of one sample. By default, nothing."""

    profile: Profile = Profile(Noise((1.0,), FLOOR))
    segments: Iterable[Segment] = ()
    windows: Array = np.empty((0, 4))  # contig, start, end and ratio of each
    remark: str = ""  # what the user is to be told, after the names of the samples
    outliers: Outliers = Outliers()


def windows_of(units: Units) -> Array:
    """The ratios in windows of equally many units, each within a contig."""
    contig = units.start >> 32
    size = -(-len(contig) // WINDOWS)
    is_first = (np.arange(len(contig)) - contig.searchsorted(contig)) % size == 0
    first = np.flatnonzero(is_first)
    last = np.append(first[1:], len(contig)) - 1
    observed, expected = (np.add.reduceat(counts, first, dtype=float) for counts in units[2:])
    edges = units.start[first] & POSITION, units.end[last] & POSITION
    windows = np.column_stack([contig[first], *edges, observed / expected])
    return windows[np.sort(np.argsort(first - last, kind="stable")[: 2 * WINDOWS])]


def copy_number_table(
    samples: Sequence[Sample], depths: Sequence[Depth], contigs: Contigs
) -> pd.DataFrame:
    """A row for each window of each sample, and for each of its longest sure segments."""
    tables = []
    for sample, depth in zip(samples, depths, strict=True):
        sure = [(s.contig, s.start.pos, s.end.pos, s.ratio) for s in depth.segments if s.is_sure]
        longest = sorted(sorted(sure, key=lambda row: row[1] - row[2])[:MOST_SEGMENTS])
        rows = np.vstack([depth.windows, np.reshape(longest, (-1, 4))])
        spans = Spans(*rows[:, :3].T.astype(np.int64))
        ploidy = ploidy_of(spans, sample.ploidy)
        figures = {"ploidy": ploidy, "copies": (rows[:, 3] * ploidy).astype(np.float32)}
        figures["is_segment"] = np.arange(len(rows)) >= len(depth.windows)
        tables.append(pd.DataFrame({"sample": sample.name, **spans._asdict(), **figures}))
    table = pd.concat(tables, ignore_index=True).astype({"sample": "category"})
    names = pd.Categorical.from_codes(table.contig, pd.Index(contigs.names))
    return table.assign(contig=names.remove_unused_categories())
