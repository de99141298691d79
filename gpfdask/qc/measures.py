"""What is measured of one sample's reads: first as sums over partitions, then as tables."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpfdask.partitions.partition import Partition
from gpfdask.qc import gc_bias, histograms
from gpfdask.qc.coverage import Coverage, Layout
from gpfdask.qc.depth import UNCOUNTED, aligned_blocks, merged, outside, steps_of
from gpfdask.reads.flags import DUPLICATE
from gpfdask.reads.genome import GRID
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads
from gpfdask.reads.stacks import is_counted

DEPTH, INSERT_SIZE, QUALITY, OLD_QUALITY = "depth", "insert size", "quality", "old quality"
READS, TARGET_DEPTH, GC_TILES, GC_BASES = "reads", "target depth", "GC tiles", "GC bases"


class Extent(NamedTuple):
    """A partition's part of the genome."""

    first: int  # the places that no other partition's reads reach
    last: int
    tiles: gc_bias.Tiles | None  # only with a reference, and without targets

    @staticmethod
    def of(partition: Partition, layout: Layout) -> "Extent":
        spans, genome, origins = partition.spans, partition.genome, layout.windows.origins
        seam = partition.info.longest_span + GRID  # realignment may have lengthened a read
        has_tiles = len(genome.lengths) and not layout.targets.union.size
        tiles = gc_bias.Tiles.of(genome, spans, seam, origins) if has_tiles else None
        if not len(spans.contig):  # a partition of unplaced reads
            return Extent(0, 0, tiles)
        last = origins[spans.contig[-1]] + spans.end[-1]
        return Extent(min(origins[spans.contig[0]] + spans.start[0] + seam, last), last, tiles)

    def steps(self, blocks: Array) -> tuple[Array, Array]:
        """Those within it, and those in the seams on either side."""
        first, last = self.first, self.last
        return steps_of(blocks.clip(first, last)), steps_of(outside(blocks, first, last))


@dataclass(frozen=True)
class Measures:
    counts: dict[str, Array]  # histograms
    windows: Array  # as from `Windows.sums`
    coverage: Coverage  # of all but the seams
    seams: Array  # the steps where partitions meet, whose depth is known only in the sum
    ambiguous_seams: Array  # the same, of the reads with a MAPQ of 0 alone

    @staticmethod
    def of(
        reads: Reads, old: Reads, duplicate_share: float, extent: Extent, layout: Layout
    ) -> "Measures":
        """Of a partition's own reads."""
        origins, placed = layout.windows.origins, reads.contig >= 0
        counted = is_counted(reads, duplicate_share) & (reads.flag & (UNCOUNTED ^ DUPLICATE) == 0)
        blocks, ambiguous_blocks = (
            aligned_blocks(mask, reads.contig, reads.pos, reads.cigar, origins)
            for mask in (counted, counted & (reads.mapq == 0))
        )
        inside, seams = extent.steps(blocks)
        ambiguous, ambiguous_seams = extent.steps(ambiguous_blocks)
        counts = {
            READS: histograms.read_counts(reads),
            INSERT_SIZE: histograms.insert_sizes(reads),
            QUALITY: histograms.qualities(reads),
            OLD_QUALITY: histograms.qualities(old),
        }
        if tiles := extent.tiles:
            counts |= {GC_TILES: tiles.owned, GC_BASES: tiles.bases(inside) + tiles.bases(seams)}
        starts = (origins[reads.contig] + reads.pos)[placed].clip(0, origins[-1])
        windows, coverage = (
            layout.windows.sums(starts, blocks),
            Coverage.of(inside, ambiguous, layout),
        )
        return Measures(counts, windows, coverage, seams, ambiguous_seams)

    def __add__(self, other: "Measures") -> "Measures":
        return Measures(
            {key: histograms.added(own, other.counts[key]) for key, own in self.counts.items()},
            np.hstack([self.windows, other.windows]),
            self.coverage.plus(other.coverage),
            merged(np.hstack([self.seams, other.seams])),
            merged(np.hstack([self.ambiguous_seams, other.ambiguous_seams])),
        )

    def tables(self, sample: str, layout: Layout, genes: pd.DataFrame) -> dict[str, pd.DataFrame]:
        coverage = self.coverage.plus(Coverage.of(self.seams, self.ambiguous_seams, layout))
        counts = {
            DEPTH: _with_zeros(coverage.depths, layout.windows.origins[-1]),
            TARGET_DEPTH: _with_zeros(coverage.target_depths, layout.targets.size),
        } | {name: self.counts[name] for name in (INSERT_SIZE, QUALITY, OLD_QUALITY)}
        summary = dict(zip(histograms.READ_KINDS, self.counts[READS], strict=True)) | {
            "mean_depth": histograms.mean(counts[DEPTH]),
            "median_depth": histograms.median(counts[DEPTH]),
            "median_insert_size": histograms.median(counts[INSERT_SIZE]),
        }
        if layout.targets.size:
            summary["mean_target_depth"] = histograms.mean(counts[TARGET_DEPTH])
            summary["median_target_depth"] = histograms.median(counts[TARGET_DEPTH])
        tables = {
            "read_summary": pd.DataFrame([summary]),
            "depth": layout.windows.table(self.windows, layout.contigs),
            "histograms": pd.concat(map(_histogram, counts, counts.values())),
        }
        for table in tables.values():
            table.insert(0, "sample", sample)
        if GC_TILES in self.counts:
            tables["gc_bias"] = gc_bias.table(sample, self.counts[GC_TILES], self.counts[GC_BASES])
        return tables | coverage.tables(sample, layout, genes)


def _with_zeros(depths: Array, places: int) -> Array:
    """A histogram of depths, with the places that have no reads."""
    return histograms.added(depths, np.array([places - depths.sum()]))


def _histogram(measure: str, counts: Array) -> pd.DataFrame:
    seen = np.flatnonzero(counts)
    return pd.DataFrame({"measure": measure, "value": seen, "count": counts[seen]})
