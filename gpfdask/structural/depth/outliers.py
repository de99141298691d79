"""Finds the single bins of a shotgun library whose depth puts its small variants in doubt.

They need not be clear enough for a record. Each is held against the bins around it, so a long gain
or loss counts as the sample's own depth.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gpfdask.caller.other_copies import Excess
from gpfdask.caller.rearrangements import NOWHERE
from gpfdask.caller.spans import chosen, joined, widened
from gpfdask.reads.genome import Genome, Spans, coordinate
from gpfdask.reads.overlap import overlap
from gpfdask.reads.ragged import Array
from gpfdask.structural.depth.baselines import Ploidy, ploidy_of
from gpfdask.structural.depth.counting import BIN, Grid
from gpfdask.structural.depth.noise import Noise
from gpfdask.structural.depth.piles import Binned
from gpfdask.structural.depth.profile import STRAY, Evidence, Units
from gpfdask.structural.depth.segments import POSITION

AROUND = 41  # units, whose median is the depth that the middle one should have
TOO_DEEP = 4  # standard deviations of the logarithm, since real depth has long tails
LEAST_SPREAD = 0.08  # of that logarithm
TOO_SHALLOW = 3.0  # log10 odds for a lost copy, where perhaps one unit in 10,000 lacks one
MARGIN = BIN // 2  # what changes the depth of a bin may reach so far into the next
SELECTED = 0.05  # of the reference. Reads of less may be of long amplicons, which differ in depth
LONGEST_RNA_VIRUS = 35_000
# A pile is a run of deep bins. Targets make many short ones: an exome, one in about 30 bins.
MANY_PILES, SHORT_PILE, BINS_FOR_A_TARGET = 20, 3 * BIN, 200
FEW_FRAMED = 0.2  # of the piles; so many targets may lie between edges by chance
AS_TARGETS = (
    "many short stretches are deep, as captured targets are, so their variants are not put down"
    " to copies that the reference lacks"
)


class Outliers(NamedTuple):
    shallow: Spans = NOWHERE  # a copy may be lost
    excess: Excess = Excess()
    remark: str = ""  # on what many deep bins were taken for

    @staticmethod
    def of(
        reads: Binned, units: Units, noise: Noise, genome: Genome, ploidy: Ploidy, is_captured: bool
    ) -> "Outliers":
        """Find them among a sample's bins, of which the `units` are those that were modelled.

        A genome's reads may be blended with those of targets, whose depth is the sample's own.
        `is_captured` says that this is known; otherwise the piles tell.
        """
        ratios = pd.Series(units.observed / units.expected)
        around = ratios.rolling(AROUND, min_periods=1, center=True).median().to_numpy(np.float32)
        typical = min(ratios.median(), 1)  # many piles raise what is expected
        lower, higher = (
            units._replace(expected=units.expected * factors)
            for factors in (around.clip(STRAY, 1), around.clip(typical))
        )
        grid, judged = reads.grid, (units.end - units.start).sum() / BIN
        shallow = _shallow(lower, noise, grid, ploidy)
        if is_captured or judged < SELECTED * grid.bin_count:
            return Outliers(shallow)
        usual, spread = _usual(higher, noise, grid, ploidy)
        is_deep = (usual > 0) & (reads.sure > usual * np.exp(TOO_DEEP * spread))
        piles = grid.spans_of(np.flatnonzero(is_deep)).merged()
        framed = reads.framed(usual, spread, ploidy)
        if _are_targets(piles, framed, judged):
            return Outliers(shallow, remark=AS_TARGETS)
        piles = chosen(piles, reads.may_be_copies(piles, usual, genome))
        return Outliers(shallow, _excess(reads.sure, usual, piles, framed, grid))


def _shallow(units: Units, noise: Noise, grid: Grid, ploidy: Ploidy) -> Spans:
    """Where a copy may be lost. A haploid needs no mark, since its loss leaves no reads."""
    units = units.take(np.flatnonzero(units.observed < units.expected - np.sqrt(units.expected)))
    spans = Spans(units.start >> 32, units.start & POSITION, units.end & POSITION)
    copies = ploidy_of(spans, ploidy).clip(1)
    evidence = Evidence.of(*units[2:]).weighed(noise.worth(units.expected, np.ones(1)))
    odds = evidence.likelihoods((1 - 1 / copies)[:, None])[:, 0]
    lost = chosen(spans, (odds > TOO_SHALLOW) & (copies > 1))
    return widened(lost, MARGIN, MARGIN, grid.contigs.lengths)


def _usual(units: Units, noise: Noise, grid: Grid, ploidy: Ploidy) -> tuple[Array, Array]:
    """How many reads each bin should have, or 0 if it is not judged, and their relative spread.

    Those in a repeat, or at an end or a gap, are held against their contig's nearest units.
    """
    pooled = (units.end[0] - units.start[0]) / BIN
    spans = grid.spans_of(np.arange(grid.bin_count))
    before = units.start.searchsorted(coordinate(spans.contig, spans.start), "right") - 1
    contig, may_be_rna = spans.contig, _may_be_rna(spans, grid.contigs.lengths, ploidy)
    del spans
    usual = np.zeros(grid.bin_count, np.float32)
    for step in (-1, 0, 1):
        near = (before + step).clip(0, len(units.start) - 1)
        usual = np.maximum(usual, units.expected[near] * (units.start[near] >> 32 == contig))
    usual[may_be_rna] = 0
    worth = usual.clip(1) * noise.worth(usual, np.ones(1))
    return usual / np.float32(pooled), np.maximum(worth**-0.5, LEAST_SPREAD) * pooled**0.5


def _are_targets(piles: Spans, framed: Spans, judged: float) -> bool:
    lengths = piles.end - piles.start
    if len(lengths) < max(MANY_PILES, judged / BINS_FOR_A_TARGET):
        return False
    return bool(np.median(lengths) <= SHORT_PILE and overlap(framed, *piles).mean() < FEW_FRAMED)


def _may_be_rna(spans: Spans, lengths: Array, ploidy: Ploidy) -> Array:
    """Which spans may be of an RNA virus, whose transcripts add to the depth of some genes."""
    is_short = lengths[spans.contig] <= LONGEST_RNA_VIRUS
    return is_short & ((ploidy_of(spans, ploidy) == 1) | (lengths.sum() <= LONGEST_RNA_VIRUS))


def _excess(sure: Array, usual: Array, piles: Spans, framed: Spans, grid: Grid) -> Excess:
    bins = grid.bins_in(joined(piles, framed))
    bins = bins[usual[bins] > 0]
    spans = _with_margins(grid.spans_of(bins), grid.contigs.lengths)
    most = np.max([sure[bins + step * np.isin(bins + step, bins)] for step in (-1, 0, 1)], axis=0)
    return Excess(spans, usual[bins] / BIN, (most / BIN).astype(np.float32), framed)


def _with_margins(bins: Spans, lengths: Array) -> Spans:
    """Widen each bin on the sides where no other of them is next to it."""
    starts, ends = (coordinate(bins.contig, edge) for edge in bins[1:])
    start = np.maximum(bins.start - MARGIN * ~np.isin(starts, ends), 0)
    end = np.minimum(bins.end + MARGIN * ~np.isin(ends, starts), lengths[bins.contig])
    return Spans(bins.contig, start, end)
