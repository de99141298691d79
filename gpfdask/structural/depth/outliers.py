"""Finds the single bins of a shotgun library whose depth puts its small variants in doubt.

They need not be clear enough for a record. Each is held against the bins around it, so a long gain
or loss counts as the sample's own depth.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gpfdask.caller.other_copies import Excess
from gpfdask.caller.rearrangements import NOWHERE
from gpfdask.caller.spans import chosen, widened
from gpfdask.reads.genome import Spans, coordinate
from gpfdask.reads.ragged import Array
from gpfdask.structural.depth.baselines import Ploidy, ploidy_of
from gpfdask.structural.depth.counting import BIN, Grid
from gpfdask.structural.depth.noise import Noise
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
MANY_PILES, SHORT_PILE, BINS_FOR_A_TARGET = 20, 3, 200
AS_TARGETS = (
    "many short stretches are deep, as captured targets are, so their variants are not put down"
    " to copies that the reference lacks"
)
AS_COPIES = (
    "many short stretches are deep, which is put down to copies that the reference lacks. If they"
    " are captured targets, give them with --intervals, or their heterozygous variants are filtered"
)


class Outliers(NamedTuple):
    shallow: Spans = NOWHERE  # a copy may be lost
    excess: Excess = Excess()
    remark: str = ""  # on what many deep bins were taken for

    @staticmethod
    def of(
        sure: Array, units: Units, noise: Noise, grid: Grid, ploidy: Ploidy, is_captured: bool
    ) -> "Outliers":
        """`sure` has the surely placed reads of all the grid's bins, judged or not.

        A genome's reads may be blended with those of targets, whose depth is the sample's own.
        `is_captured` says that this is known; otherwise the number of piles tells.
        """
        ratios = pd.Series(units.observed / units.expected)
        around = ratios.rolling(AROUND, min_periods=1, center=True).median().to_numpy(np.float32)
        lower, higher = (
            units._replace(expected=units.expected * factors)
            for factors in (around.clip(STRAY, 1), around.clip(1))
        )
        shallow = _shallow(lower, noise, grid, ploidy)
        judged = (units.end - units.start).sum() / BIN
        if is_captured or judged < SELECTED * grid.bin_count:
            return Outliers(shallow)
        bins, usual = _deep_bins(sure, higher, noise, grid, ploidy)
        piles = np.diff(np.flatnonzero(np.diff(bins, prepend=-2, append=-2) != 1))
        are_many = len(piles) >= MANY_PILES and bool(np.median(piles) <= SHORT_PILE)
        if are_many and len(piles) * BINS_FOR_A_TARGET >= judged:
            return Outliers(shallow, remark=AS_TARGETS)
        return Outliers(shallow, _excess(sure, bins, usual, grid), AS_COPIES * are_many)


def _shallow(units: Units, noise: Noise, grid: Grid, ploidy: Ploidy) -> Spans:
    """Where a copy may be lost. A haploid needs no mark, since its loss leaves no reads."""
    units = units.take(np.flatnonzero(units.observed < units.expected - np.sqrt(units.expected)))
    spans = Spans(units.start >> 32, units.start & POSITION, units.end & POSITION)
    copies = ploidy_of(spans, ploidy).clip(1)
    evidence = Evidence.of(*units[2:]).weighed(noise.worth(units.expected, np.ones(1)))
    odds = evidence.likelihoods((1 - 1 / copies)[:, None])[:, 0]
    lost = chosen(spans, (odds > TOO_SHALLOW) & (copies > 1))
    return widened(lost, MARGIN, MARGIN, grid.contigs.lengths)


def _deep_bins(
    sure: Array, units: Units, noise: Noise, grid: Grid, ploidy: Ploidy
) -> tuple[Array, Array]:
    """The bins that have too many reads, and how many each should have.

    Those in a repeat, or at an end or a gap, are held against their contig's nearest units.
    """
    pooled = (units.end[0] - units.start[0]) / BIN
    bins = np.flatnonzero(sure > units.expected.min() / pooled)
    spans = grid.spans_of(bins)
    before = units.start.searchsorted(coordinate(spans.contig, spans.start), "right") - 1
    usual = np.zeros(len(bins), np.float32)
    for step in (-1, 0, 1):
        near = (before + step).clip(0, len(units.start) - 1)
        usual = np.maximum(usual, units.expected[near] * (units.start[near] >> 32 == spans.contig))
    is_judged = (usual > 0) & ~_may_be_rna(spans, grid.contigs.lengths, ploidy)
    bins, usual = bins[is_judged], usual[is_judged]
    spread = np.maximum((usual * noise.worth(usual, np.ones(1))) ** -0.5, LEAST_SPREAD)
    usual /= pooled
    is_deep = np.log(sure[bins] / usual) > TOO_DEEP * spread * pooled**0.5
    return bins[is_deep], usual[is_deep]


def _may_be_rna(spans: Spans, lengths: Array, ploidy: Ploidy) -> Array:
    """Which spans may be of an RNA virus, whose transcripts add to the depth of some genes."""
    is_short = lengths[spans.contig] <= LONGEST_RNA_VIRUS
    return is_short & ((ploidy_of(spans, ploidy) == 1) | (lengths.sum() <= LONGEST_RNA_VIRUS))


def _excess(sure: Array, bins: Array, usual: Array, grid: Grid) -> Excess:
    spans = _with_margins(grid.spans_of(bins), grid.contigs.lengths)
    most = np.max([sure[bins + step * np.isin(bins + step, bins)] for step in (-1, 0, 1)], axis=0)
    return Excess(spans, usual / BIN, (most / BIN).astype(np.float32))


def _with_margins(bins: Spans, lengths: Array) -> Spans:
    """Widen each bin on the sides where no other of them is next to it."""
    starts, ends = (coordinate(bins.contig, edge) for edge in bins[1:])
    start = np.maximum(bins.start - MARGIN * ~np.isin(starts, ends), 0)
    end = np.minimum(bins.end + MARGIN * ~np.isin(ends, starts), lengths[bins.contig])
    return Spans(bins.contig, start, end)
