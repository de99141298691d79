"""The reads that each bin of a shotgun library is expected to have, with its normal copies."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gpfdask.reads.genome import Genome, Spans, coordinate
from gpfdask.reads.ragged import Array
from gpfdask.structural.depth import slope
from gpfdask.structural.depth.baselines import SHARED, UNJUDGED, Baselines, Ploidy, ploidy_of
from gpfdask.structural.depth.counting import AMBIGUOUS, BIN, STARTS, SURE, Grid
from gpfdask.structural.depth.gc import Composition, GcCurve
from gpfdask.structural.depth.levels import Levels
from gpfdask.structural.depth.library import EMPTY, Library
from gpfdask.structural.depth.noise import Noise
from gpfdask.structural.depth.profile import Units

BLOCK = 1 << 17  # units that are looked up at a time, to spare memory
FEWEST_UNITS = 5  # with reads, of a contig that is judged
LEAST_COVERED = 0.2  # the share of its units that have reads
LONGEST_HOLE = 20  # units without reads, within a region that was cut from a genome's reads
MOST_AMBIGUOUS = 0.25  # of a unit's reads
FEW_AMBIGUOUS = 0.03  # of its expected reads: so many turn up anywhere
LEAST_GC_FACTOR, MOST_GC_ERROR = 0.3, 0.1
LONG = 20  # units of a stretch whose depth is not put down to its GC
LOCAL_UNITS, LOCAL_ROUNDS = 15, 8
NEAR = 0.03  # between the logarithms of depths that have the same copies
WHOLE_COPY = 0.3  # a change of depth that is no wave


class Shotgun(NamedTuple):
    units: Units
    noise: Noise
    is_sloped: bool  # a slope from an origin of replication was taken out


class _Bins(NamedTuple):
    """Bins, or pools of them, while their expected reads are worked out."""

    start: Array  # coordinates
    sure: Array
    ambiguous: Array
    gc: Array
    baseline: Array
    expected: Array  # of both kinds

    def take(self, mask: Array) -> "_Bins":
        return _Bins._make(column[mask] for column in self)

    def scaled(self, factors: Array) -> "_Bins":
        return self._replace(expected=(self.expected * factors).astype(np.float32))

    @property
    def ratio(self) -> Array:
        return (self.sure + self.ambiguous) / self.expected

    def units(self, length: int) -> Units:
        expected = np.maximum(self.expected - self.ambiguous, self.expected / 2)
        return Units(self.start, self.start + length, self.sure, expected)


def model(
    table: Array, library: Library, grid: Grid, genome: Genome, ploidy: Ploidy, floor: float
) -> Shotgun | None:
    """Fit a sample's counts. None if too few bins can be judged."""
    bins, length = _judged(table, library, grid, genome, ploidy), library.pooled * BIN
    if bins is None or len(bins.start) < FEWEST_UNITS:
        return None
    bins, is_sloped = _first_corrected(bins, genome.lengths, ploidy)
    for is_last in (False, True):
        if len(bins.start) < FEWEST_UNITS:
            return None
        units = bins.units(length)
        levels = Levels.of(units, Noise.of(units.observed, units.expected, floor))
        bins = bins.scaled(np.repeat(factors := _normal_depths(levels, bins), levels.units))
        ratio = levels.ratio / factors
        del units
        if not is_last:
            of_long = np.where(levels.units >= LONG, ratio.clip(EMPTY), 1).astype(np.float32)
            bins = _gc_corrected(bins, np.repeat(of_long, levels.units))
    units = bins.units(length)
    calm = np.repeat(abs(ratio - 1) < WHOLE_COPY, levels.units)
    return Shotgun(units, Noise.of(units.observed[calm], units.expected[calm], floor), is_sloped)


def _judged(
    table: Array, library: Library, grid: Grid, genome: Genome, ploidy: Ploidy
) -> _Bins | None:
    """The bins whose depth means something, each expected to have the median of its baseline."""
    firsts = np.arange(grid.bin_count, dtype=np.int32)
    if library.pooled > 1:
        firsts = firsts[grid.spans_of(firsts).start % (library.pooled * BIN) == 0]
        table = np.add.reduceat(table, firsts)
    has_reads = table[:, :STARTS].sum(axis=1, dtype=np.uint32) >= EMPTY * library.usual
    baselines, length = Baselines.of(grid.contigs, ploidy), library.pooled * BIN
    first_units = firsts.searchsorted(grid.first_bins)
    covered = np.diff(np.r_[0, np.cumsum(has_reads)][first_units])
    is_lost = _lost_contigs(covered, np.diff(first_units), baselines)
    baselines.by_contig[is_lost] = baselines.by_contig[covered.argmax()]
    rows = _sequenced(
        has_reads, np.repeat((covered >= FEWEST_UNITS) | is_lost, np.diff(first_units))
    )
    if not len(rows):
        return None
    blocks = (grid.spans_of(firsts[rows[at : at + BLOCK]]) for at in range(0, len(rows), BLOCK))
    described = (_described(spans, length, genome, baselines, ploidy) for spans in blocks)
    start, gc, has_gap, baseline, copies = map(np.concatenate, zip(*described, strict=True))
    contig = (start >> 32).astype(np.int32)
    is_judged = ~(has_gap | _beside(has_gap) | _beside_a_hole(rows))
    is_judged &= (baseline != UNJUDGED) & (copies > 0)
    all_units, covered = (
        np.bincount(contig[mask], minlength=len(genome.lengths))
        for mask in (is_judged, is_judged & has_reads[rows])
    )
    is_read = covered >= np.maximum(FEWEST_UNITS, LEAST_COVERED * all_units)
    is_judged &= (is_read | is_lost)[contig]
    rows = rows[is_judged]
    sure, ambiguous = (table[rows, kind].astype(np.float32) for kind in (SURE, AMBIGUOUS))
    columns = start[is_judged], sure, ambiguous, gc[is_judged]
    bins = _Bins(*columns, baseline[is_judged], copies[is_judged].astype(np.float32))
    ratio = np.where(has_reads[rows], bins.ratio, np.nan)
    del firsts, rows, start, contig, baseline
    medians = pd.Series(ratio).groupby(bins.baseline).median()
    bins = bins.scaled(medians.to_numpy()[medians.index.searchsorted(bins.baseline)])
    return bins.take(bins.expected > 0)


def _described(
    spans: Spans, length: int, genome: Genome, baselines: Baselines, ploidy: Ploidy
) -> tuple[Array, ...]:
    """For the units that start with some bins: coordinate, GC, any N, baseline and ploidy."""
    contig, start, limit = spans.contig, spans.start, genome.lengths[spans.contig]
    spans = Spans(contig, start, np.minimum(start + length, limit))
    gc, unknown = Composition.of(genome, spans)
    # Fewer fragments fit at an end of the contig, as beside a gap.
    baseline = np.where((start == 0) | (spans.end + BIN > limit), UNJUDGED, baselines.at(spans))
    return coordinate(contig, start), gc, unknown > 0, baseline, ploidy_of(spans, ploidy)


def _lost_contigs(covered: Array, units: Array, baselines: Baselines) -> Array:
    """The plasmids and scaffolds that have hardly any reads, where most of the reference has.

    They have no depth of their own, so they are held against the best covered contig.
    """
    has_its_own = ~np.isin(baselines.by_contig, (SHARED, UNJUDGED)) & ~baselines.is_sex_chromosome
    return has_its_own & (covered < LEAST_COVERED * units) & (2 * covered.sum() >= units.sum())


def _sequenced(has_reads: Array, is_chosen: Array) -> Array:
    """The chosen units or, if most of them are empty, those that lie among the reads."""
    rows = np.flatnonzero(is_chosen)
    if 2 * has_reads.sum() >= len(rows):
        return rows
    found = np.flatnonzero(has_reads)
    after = found.searchsorted(rows)
    holes = np.diff(found, prepend=-2 * LONGEST_HOLE, append=len(has_reads) + 2 * LONGEST_HOLE)
    return rows[has_reads[rows] | (holes[after] <= LONGEST_HOLE)]


def _beside(mask: Array) -> Array:
    return np.r_[mask[1:], False][: len(mask)] | np.r_[False, mask[:-1]][: len(mask)]


def _beside_a_hole(rows: Array) -> Array:
    is_apart = np.diff(rows, prepend=-2, append=-2) != 1
    return is_apart[1:] | is_apart[:-1]


def _gc_curve(bins: _Bins, levels: Array | np.float32) -> GcCurve:
    """Fit it to the bins of ordinary depth."""
    observed, expected = bins.sure + bins.ambiguous, bins.expected * levels
    is_fit = (observed > EMPTY * expected) & (observed < 2.5 * expected) & (levels > EMPTY)
    is_fit &= bins.ambiguous <= MOST_AMBIGUOUS * observed
    observed, expected = observed[is_fit], expected[is_fit]
    variance = float(np.var(observed / expected)) if len(observed) else 1.0
    return GcCurve.fit(bins.gc[is_fit], observed, expected, max(variance, 1e-4))


def _gc_corrected(bins: _Bins, levels: Array | np.float32) -> _Bins:
    """Allow for the curve, and drop the bins that it knows too little of."""
    curve = _gc_curve(bins, levels)
    is_known = (curve.factor >= LEAST_GC_FACTOR) & (curve.error <= MOST_GC_ERROR)
    return bins.scaled(curve.factor.astype(np.float32)[bins.gc]).take(is_known[bins.gc])


def _mappable(bins: _Bins) -> _Bins:
    """Drop the bins in repeats. Reads of the other copies hide a loss there, or feign one."""
    is_repeat = bins.ambiguous > MOST_AMBIGUOUS * (bins.sure + bins.ambiguous)
    return bins.take(~(is_repeat & (bins.ambiguous > FEW_AMBIGUOUS * bins.expected)))


def _first_corrected(bins: _Bins, lengths: Array, ploidy: Ploidy) -> tuple[_Bins, bool]:
    """Allow for GC, repeats and slopes, and say whether there is any slope."""
    if lengths.sum() <= slope.LONGEST:
        local = _mappable(_gc_corrected(bins, _local_depths(bins)))
        factors = _slopes(local, lengths, ploidy)
        if (is_sloped := bool((factors != 1).any())) or max(ploidy.copies) == 1:
            return local.scaled(factors), is_sloped
    return _mappable(_gc_corrected(bins, np.float32(1))), False


def _local_depths(bins: _Bins) -> Array:
    """The depth around each bin, apart from what GC does to it.

    In a microbe, a slope or one long event would bend a curve that was fitted without it.
    """
    factors = np.ones(len(bins.start))
    for _ in range(LOCAL_ROUNDS):
        around = pd.Series(bins.ratio / factors).rolling(LOCAL_UNITS, min_periods=1, center=True)
        depths = around.median().to_numpy(np.float32)
        factors = _gc_curve(bins, depths).factor[bins.gc]
    return depths


def _slopes(bins: _Bins, lengths: Array, ploidy: Ploidy) -> Array:
    """The factor of each bin's depth, by its contig's slope."""
    factors, observed = np.ones(len(bins.start), np.float32), bins.sure + bins.ambiguous
    bounds = bins.start.searchsorted(np.arange(len(lengths) + 1) << 32)
    copies = ploidy_of(Spans(np.arange(len(lengths)), 0 * lengths, lengths), ploidy).clip(1)
    for contig in np.flatnonzero(np.diff(bounds) >= slope.FEWEST_UNITS):
        rows = slice(bounds[contig], bounds[contig + 1])
        position = (bins.start[rows] & 0xFFFFFFFF) / lengths[contig]
        counts = observed[rows], bins.expected[rows]
        factors[rows] = slope.replication_slope(position, *counts, int(copies[contig]))
    return factors


def _normal_depths(levels: Levels, bins: _Bins) -> Array:
    """For each stretch, the depth that most of its baseline has, over the expected one."""
    baseline, logarithms = bins.baseline[levels.first], np.log(levels.ratio.clip(EMPTY / 2))
    weights = levels.units * (levels.ratio > EMPTY) + 1e-9
    stretches = pd.DataFrame({"baseline": baseline, "depth": logarithms, "weight": weights})
    by_baseline = stretches.sort_values("depth", kind="stable").groupby("baseline").weight
    is_past_half = by_baseline.cumsum() >= by_baseline.transform("sum") / 2
    normal = np.array(stretches.depth.where(is_past_half).groupby(baseline).transform("min"))
    if (shared := baseline == SHARED).any():
        normal[shared] = _mode(logarithms[shared], weights[shared])
    return np.exp(normal, dtype=np.float32)


def _mode(values: Array, weights: Array) -> float:
    """The mean of the values around their densest point. In a tumour, the median may lie apart."""
    points = np.arange(-2, 2, NEAR / 3)
    nearest = points.searchsorted(values).clip(max=len(points) - 1)
    bell = np.exp(-(np.linspace(-3, 3, 19) ** 2) / 2)
    peak = points[np.convolve(np.bincount(nearest, weights, len(points)), bell, "same").argmax()]
    return float(np.average(values, weights=weights * (abs(values - peak) < NEAR) + 1e-12))
