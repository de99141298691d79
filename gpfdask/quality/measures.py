"""What is measured of one sample's reads: first as sums over partitions, then as tables."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gpfdask.formats.header import Contigs
from gpfdask.quality import histograms
from gpfdask.quality.depth import Windows, aligned_blocks, depth_histogram, outside
from gpfdask.reads.genome import Spans
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads

DEPTH, INSERT_SIZE, QUALITY, OLD_QUALITY = "depth", "insert size", "quality", "old quality"
READS = "reads"


@dataclass(frozen=True)
class Measures:
    counts: dict[str, Array]  # histograms
    windows: Array  # as from `Windows.sums`
    seams: Array  # aligned blocks where partitions meet, whose depth is known only in the sum

    @staticmethod
    def of(reads: Reads, old: Reads, spans: Spans, seam: int, windows: Windows) -> "Measures":
        """Of a partition's own reads. Those of others reach at most `seam` bases into it."""
        origins, placed = windows.origins, reads.contig >= 0
        blocks = aligned_blocks(reads.flag, reads.contig, reads.pos, reads.cigar, origins)
        first, last = _beyond_the_seam(spans, seam, origins)
        counts = {
            READS: histograms.read_counts(reads),
            DEPTH: depth_histogram(blocks.clip(first, last)),
            INSERT_SIZE: histograms.insert_sizes(reads),
            QUALITY: histograms.qualities(reads),
            OLD_QUALITY: histograms.qualities(old),
        }
        starts = (origins[reads.contig] + reads.pos)[placed].clip(0, origins[-1])
        return Measures(counts, windows.sums(starts, blocks), outside(blocks, first, last))

    def __add__(self, other: "Measures") -> "Measures":
        return Measures(
            {key: histograms.added(own, other.counts[key]) for key, own in self.counts.items()},
            np.hstack([self.windows, other.windows]),
            np.hstack([self.seams, other.seams]),
        )

    def tables(self, contigs: Contigs) -> dict[str, pd.DataFrame]:
        covered = histograms.added(self.counts[DEPTH], depth_histogram(self.seams))
        depths = histograms.added(covered, np.array([contigs.lengths.sum() - covered.sum()]))
        counts = self.counts | {DEPTH: depths}
        summary = dict(zip(histograms.READ_KINDS, counts.pop(READS), strict=True)) | {
            "mean_depth": depths @ np.arange(len(depths)) / max(depths.sum(), 1),
            "median_depth": _median(depths),
            "median_insert_size": _median(counts[INSERT_SIZE]),
        }
        return {
            "read_summary": pd.DataFrame([summary]),
            "depth": self.depth(contigs),
            "histograms": pd.concat(map(_histogram, counts, counts.values())),
        }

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


def _median(counts: Array) -> float:
    return float(counts.cumsum().searchsorted(counts.sum() / 2)) if counts.any() else np.nan
