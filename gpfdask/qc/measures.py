"""What is measured of one sample's reads: first as sums over partitions, then as tables."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gpfdask.formats.header import Contigs
from gpfdask.qc import histograms
from gpfdask.qc.depth import (
    UNCOUNTED,
    Targets,
    Windows,
    aligned_blocks,
    depth_histogram,
    merged,
    outside,
    steps_of,
)
from gpfdask.reads.flags import DUPLICATE
from gpfdask.reads.genome import Spans
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads
from gpfdask.reads.stacks import is_counted

DEPTH, INSERT_SIZE, QUALITY, OLD_QUALITY = "depth", "insert size", "quality", "old quality"
READS, TARGET_DEPTH = "reads", "target depth"


@dataclass(frozen=True)
class Measures:
    counts: dict[str, Array]  # histograms
    windows: Array  # as from `Windows.sums`
    seams: Array  # the steps where partitions meet, whose depth is known only in the sum

    @staticmethod
    def of(
        reads: Reads,
        old: Reads,
        duplicate_share: float,
        spans: Spans,
        seam: int,
        windows: Windows,
        targets: Targets,
    ) -> "Measures":
        """Of a partition's own reads. Those of others reach at most `seam` bases into it."""
        origins, placed = windows.origins, reads.contig >= 0
        counted = is_counted(reads, duplicate_share) & (reads.flag & (UNCOUNTED ^ DUPLICATE) == 0)
        blocks = aligned_blocks(counted, reads.contig, reads.pos, reads.cigar, origins)
        first, last = _beyond_the_seam(spans, seam, origins)
        inside, seams = steps_of(blocks.clip(first, last)), steps_of(outside(blocks, first, last))
        counts = {
            READS: histograms.read_counts(reads),
            DEPTH: depth_histogram(inside),
            TARGET_DEPTH: targets.depth_histogram(inside),
            INSERT_SIZE: histograms.insert_sizes(reads),
            QUALITY: histograms.qualities(reads),
            OLD_QUALITY: histograms.qualities(old),
        }
        starts = (origins[reads.contig] + reads.pos)[placed].clip(0, origins[-1])
        return Measures(counts, windows.sums(starts, blocks), seams)

    def __add__(self, other: "Measures") -> "Measures":
        return Measures(
            {key: histograms.added(own, other.counts[key]) for key, own in self.counts.items()},
            np.hstack([self.windows, other.windows]),
            merged(np.hstack([self.seams, other.seams])),
        )

    def tables(self, contigs: Contigs, targets: Targets) -> dict[str, pd.DataFrame]:
        counts = self.counts | {
            DEPTH: self._whole(DEPTH, depth_histogram(self.seams), contigs.lengths.sum()),
            TARGET_DEPTH: self._whole(
                TARGET_DEPTH, targets.depth_histogram(self.seams), targets.size
            ),
        }
        summary = dict(zip(histograms.READ_KINDS, counts.pop(READS), strict=True)) | {
            "mean_depth": _mean(counts[DEPTH]),
            "median_depth": _median(counts[DEPTH]),
            "median_insert_size": _median(counts[INSERT_SIZE]),
        }
        if targets.size:
            summary["mean_target_depth"] = _mean(counts[TARGET_DEPTH])
            summary["median_target_depth"] = _median(counts[TARGET_DEPTH])
        return {
            "read_summary": pd.DataFrame([summary]),
            "depth": self.depth(contigs),
            "histograms": pd.concat(map(_histogram, counts, counts.values())),
        }

    def _whole(self, measure: str, at_seams: Array, places: int) -> Array:
        """A histogram of depths, with the seams and with the places that have no reads."""
        covered = histograms.added(self.counts[measure], at_seams)
        return histograms.added(covered, np.array([places - covered.sum()]))

    def depth(self, contigs: Contigs) -> pd.DataFrame:
        origins, edges = Windows.of(contigs)
        contig = origins.searchsorted(edges[:-1], "right") - 1
        numbers, *sums = self.windows
        reads, bases = (np.bincount(numbers, one, len(contig)).astype(np.int64) for one in sums)
        return pd.DataFrame(
            {
                "contig": pd.Categorical.from_codes(contig, contigs.names),
                "start": edges[:-1] - origins[contig],
                "end": edges[1:] - origins[contig],
                "reads": reads,
                "depth": (bases / np.diff(edges)).round(2),
            }
        )


def _beyond_the_seam(spans: Spans, seam: int, origins: Array) -> tuple[int, int]:
    if not len(spans.contig):  # a partition of unplaced reads
        return 0, 0
    last = origins[spans.contig[-1]] + spans.end[-1]
    return min(origins[spans.contig[0]] + spans.start[0] + seam, last), last


def _histogram(measure: str, counts: Array) -> pd.DataFrame:
    seen = np.flatnonzero(counts)
    return pd.DataFrame({"measure": measure, "value": seen, "count": counts[seen]})


def _mean(counts: Array) -> float:
    return counts @ np.arange(len(counts)) / max(counts.sum(), 1)


def _median(counts: Array) -> float:
    return float(counts.cumsum().searchsorted(counts.sum() / 2)) if counts.any() else np.nan
