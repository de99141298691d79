"""How well each contig, target and gene is covered, and where the gaps are."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gpfdask.formats.header import Contigs
from gpfdask.qc import histograms
from gpfdask.qc.depth import (
    LEVELS,
    Windows,
    bases_before,
    depth_histogram,
    merged,
    runs_of,
    steps_of,
    sums_between,
)
from gpfdask.qc.targets import Targets, without_overlaps
from gpfdask.reads.ragged import Array, offsets_of

SHARES = [f"at_{level}x" for level in LEVELS]
TARGETED = "targeted"  # the table of each contig's targets as a whole, for the verdict
SHORTEST_GAP = 1000  # without targets. A shallow genome has millions of shorter ones


class Layout(NamedTuple):
    """Where depth is added up, for all samples alike."""

    contigs: Contigs
    windows: Windows
    targets: Targets
    gap_depth: float


class Coverage(NamedTuple):
    """Sums over a part of the genome in which the depth is final. Parts that lie apart add up."""

    depths: Array  # histograms, without the depth of 0
    target_depths: Array
    contigs: Array  # as from `sums_between`
    pieces: Array  # of the targets
    covered: Array  # blocks that lie in no gap

    @staticmethod
    def of(steps: Array, ambiguous: Array, layout: Layout) -> "Coverage":
        """`ambiguous` are the steps of those of the reads that have a MAPQ of 0."""
        targets = layout.targets
        sure = merged(np.hstack([steps, ambiguous * [[1], [-1]]])) if ambiguous.size else steps
        covered = runs_of(sure, layout.gap_depth)
        depths, contigs = depth_histogram(steps), sums_between(steps, layout.windows.origins)
        if not targets.union.size:
            return Coverage(depths, depths[:0], contigs, contigs[:, :0], _bridged(covered))
        pieces = sums_between(steps, targets.cuts)
        pieces = pieces[:, targets.is_inside[pieces[0]]]
        near = _near(targets.union, steps[0])
        on_targets = depth_histogram(np.array([bases_before(near, steps[0]), steps[1]]))
        overlap = runs_of(steps_of(np.hstack([covered, near])), 2)
        return Coverage(depths, on_targets, contigs, pieces, overlap)

    def plus(self, other: "Coverage") -> "Coverage":
        return Coverage(
            *map(histograms.added, self[:2], other[:2]),
            *map(np.hstack, zip(self[2:], other[2:], strict=True)),
        )

    def tables(self, sample: str, layout: Layout, genes: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """`genes` are those of the layout's targets."""
        (names, lengths), origins, targets = layout.contigs, layout.windows.origins, layout.targets
        contigs = pd.DataFrame({"contig": pd.Categorical(names, names), "length": lengths})
        sums = np.diff(_running(self.contigs, origins))
        tables = {"contigs": contigs.assign(sample=sample, **_figures(sums, lengths))}
        bounds = np.r_[0, runs_of(steps_of(self.covered), 1).T.ravel(), targets.cuts[-1]]
        holes = bounds.reshape(-1, 2).T
        if not targets.size:
            whole = pd.DataFrame({"contig": contigs.contig, "start": 0, "end": lengths, "name": ""})
            gaps = _gaps(whole, np.array([origins[:-1], origins[1:]]), holes, SHORTEST_GAP)
            return tables | {"gaps": gaps.assign(sample=sample)}

        running = np.vstack(
            [_running(self.pieces, targets.cuts), bases_before(holes, targets.cuts)]
        )

        def sums_in(first: Array, last: Array) -> Array:
            return np.subtract(*(running[:, targets.cuts.searchsorted(x)] for x in (last, first)))

        figures = _figures(sums_in(*targets.blocks), targets.blocks[1] - targets.blocks[0])
        tables["targets"] = targets.listed.assign(sample=sample, **figures)
        for name, rows, keys in (
            ("genes", genes, ["gene", "contig"]),
            (TARGETED, without_overlaps(targets.places(), "contig"), ["contig"]),
        ):
            tables[name] = _totals(sample, rows, keys, sums_in(rows["first"], rows["last"]))
        tables["gaps"] = _gaps(targets.listed, targets.blocks, holes, 1).assign(sample=sample)
        return tables


def _near(blocks: Array, places: Array) -> Array:
    """Those of the blocks that lie in the range of the places. Both are in order."""
    if not len(places):
        return blocks[:, :0]
    return blocks[:, blocks[1].searchsorted(places[0]) : blocks[0].searchsorted(places[-1])]


def _bridged(blocks: Array) -> Array:
    """Join the blocks between which there is no room for a gap."""
    edges = blocks.T.ravel()
    is_kept = np.ones(len(edges), bool)
    is_kept[1:-1] = (blocks[0, 1:] - blocks[1, :-1] >= SHORTEST_GAP).repeat(2)
    return edges[is_kept].reshape(-1, 2).T


def _running(sums: Array, edges: Array) -> Array:
    """The totals of `sums_between` before each of its edges."""
    by_bin = (np.bincount(sums[0], own, len(edges) - 1).astype(np.int64) for own in sums[1:])
    return np.array(list(map(offsets_of, by_bin)))


def _figures(sums: Array, lengths: Array) -> dict[str, Array]:
    """From rows of aligned bases, of places at each level and, for targets, of those in gaps."""
    mean, *shares = sums / np.maximum(lengths, 1)
    named = zip([*SHARES, "in_gaps"], shares, strict=False)
    return {"mean_depth": mean} | {name: share.astype(np.float32) for name, share in named}


def _totals(sample: str, places: pd.DataFrame, keys: list[str], sums: Array) -> pd.DataFrame:
    """The figures of all the places that have the same keys."""
    rows = pd.DataFrame(sums.T).assign(targets=1, length=places["last"] - places["first"])
    totals = rows.groupby([places[key] for key in keys], sort=False, observed=True).sum()
    figures = _figures(totals.iloc[:, : len(sums)].to_numpy().T, totals["length"].to_numpy())
    return totals[["targets", "length"]].reset_index().assign(sample=sample, **figures)


def _gaps(listed: pd.DataFrame, blocks: Array, holes: Array, shortest: int) -> pd.DataFrame:
    """The rows of `listed`, whose places are the `blocks`, cut down to each hole in them."""
    first = holes[1].searchsorted(blocks[0], "right")
    counts = np.maximum(holes[0].searchsorted(blocks[1]) - first, 0)
    rows = np.arange(len(counts)).repeat(counts)
    own = holes[:, first[rows] + np.arange(len(rows)) - offsets_of(counts)[rows]]
    start, end = own.clip(*blocks[:, rows]) - blocks[0, rows] + listed.start.to_numpy()[rows]
    return listed.iloc[rows].assign(start=start, end=end)[end - start >= shortest]
