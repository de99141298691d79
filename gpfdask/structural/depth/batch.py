"""The reads that each target of an exome or a panel is expected to have, from other samples.

How well a target is captured is learned from the *controls*: samples of the run that resemble the
one in question. So are the ways in which batches differ, as factors of what remains. The controls'
own losses and gains are found on the way and undone, or a relative's would hide the same event.
Arrays have a row for each target and a column for each sample, of which the first is in question.
"""

from typing import NamedTuple

import numpy as np

from gpfdask.reads.ragged import Array
from gpfdask.structural.depth.carriers import (
    ABSENT,
    OUTLYING,
    common_events,
    is_of_batches,
    likely_copies,
)
from gpfdask.structural.depth.gc import GcCurve
from gpfdask.structural.depth.noise import MEDIAN_SQUARE

FEWEST_READS = 10  # expected, of a target that is judged
# The targets in a row that show an event, in each round of the fit. Until the factors are known,
# a few may differ between two batches by chance.
WIDTHS = 10, 3, 3
ENOUGH_TARGETS = 5000  # to measure a sample's noise
TARGETS_PER_FACTOR, CONTROLS_PER_FACTOR = 20, 4
PRIOR_CONTROLS = 12  # the weight of the guess that a target is as noisy as any other
QUANTILE, SQUARE_AT_QUANTILE = 0.8, 1.642  # of a standard normal variable


class Expectation(NamedTuple):
    """Of the sample in question, on the targets that can be judged."""

    targets: Array  # their rows
    reads: Array
    variance: Array  # of the logarithm of the observed over the expected


def expect(counts: Array, gc: Array, chromosome: Array) -> Expectation:
    """`chromosome` is the same number for all targets but those of each sex chromosome."""
    due = _by_the_median(counts, chromosome)
    rows = np.flatnonzero(due[:, 0] >= FEWEST_READS)
    if len(rows) < 3:
        return Expectation(rows[:0], np.zeros(0), np.zeros(0))
    counts, due, gc = counts[rows], due[rows], gc[rows]
    is_present, due = due >= 1, np.maximum(due, 1)
    due *= _gc_factors(counts, due, gc, is_present)
    variance = _variances(_residuals(counts, due), due, is_present)
    shared, roughness = np.zeros_like(due), np.ones((len(due), 1), np.float32)
    for number, width in enumerate(WIDTHS):
        normal, common = common_events(_residuals(counts, due), variance, is_present, number > 0)
        due *= normal[:, None]
        copies = likely_copies(_residuals(counts, due), variance, width)
        if not number:
            rows_of_batches = is_of_batches(_residuals(counts, due), variance, width)
            copies[rows_of_batches] = copies[rows_of_batches] > 0
        copies = np.where(np.isnan(common), copies, common)
        is_known = is_present & (copies > 0)
        due *= _gc_factors(counts, due, gc, is_known & (copies == 1))
        limit = OUTLYING * np.sqrt(variance * roughness)
        tamed = shared + _residuals(counts, due * copies).clip(-limit, limit) * is_known
        due /= np.exp(shared)
        due *= np.exp(shared := _shared_part(tamed, variance))
        residuals = _residuals(counts, due * copies)
        variance = _variances(residuals, due, is_known)
        roughness = _roughness(residuals, variance, is_known)
    return Expectation(rows, due[:, 0], (variance * roughness)[:, 0])


def _residuals(counts: Array, due: Array) -> Array:
    return np.log((counts + 0.5) / (due + 0.5))


def _by_the_median(counts: Array, chromosome: Array) -> Array:
    """The controls' median share of each target, times each sample's size on its chromosome."""
    due, totals = np.zeros(counts.shape, np.float32), counts.sum(axis=0) + 1
    for number in np.unique(chromosome):
        own = counts[rows := chromosome == number]
        shares = own.sum(axis=0) / totals
        present = np.flatnonzero(shares > ABSENT * np.quantile(shares, 0.9))
        if len(present) < 4:
            continue
        own = own[:, present]
        sizes = own.sum(axis=0)
        for _ in range(2):
            typical = _median_of_those_with_reads((own / sizes)[:, present > 0])
            deep = typical >= max(np.quantile(typical, 0.25), 1e-12)
            if deep.any():
                sizes = _median_of_those_with_reads(own[deep].T / typical[deep]).clip(1)
        due[np.ix_(rows, present)] = typical[:, None] * sizes
    return due


def _median_of_those_with_reads(values: Array) -> Array:
    """Of each row. Most samples may have lost a target, or a sample many."""
    values, count = np.sort(values, axis=1), values.shape[1]
    empty = (values < ABSENT * values[:, [(count - 1) * 4 // 5]]).sum(axis=1, keepdims=True)
    return np.take_along_axis(values, (count + empty - [1, 0]) // 2, axis=1).mean(axis=1)


def _gc_factors(counts: Array, due: Array, gc: Array, is_known: Array) -> Array:
    factors = np.ones_like(due)
    for sample in range(counts.shape[1]):
        ratio = counts[:, sample] / np.maximum(due[:, sample], 1)
        rows = is_known[:, sample] & (ratio > ABSENT) & (ratio < 3)
        if rows.sum() > 1:
            # Each target counts alike, so that a few deep ones do not bend the curve.
            seen, variance = 100 * ratio[rows], max(float(np.log(ratio[rows]).var()), 1e-4)
            curve = GcCurve.fit(gc[rows], seen, np.full(len(seen), 100), variance)
            factors[:, sample] = curve.factor[gc] * np.median(ratio[rows] / curve.factor[gc[rows]])
    return factors


def _variances(residuals: Array, due: Array, is_known: Array) -> Array:
    """Each sample's noise: a part that falls with the number of reads, and one that does not."""
    some = slice(None, None, -(-len(due) // ENOUGH_TARGETS))
    steady, scales = np.ones((2, due.shape[1]), np.float32)
    for sample in np.flatnonzero(is_known[some].sum(axis=0) > 1):
        rows = is_known[some, sample]
        squares, chance = residuals[some, sample][rows] ** 2, 1 / due[some, sample][rows]
        halves = np.array_split(np.argsort(chance, kind="stable"), 2)
        (x0, x1), (y0, y1) = ([np.median(v[half]) for half in halves] for v in (chance, squares))
        slope = max((y1 - y0) / max(x1 - x0, 1e-9), MEDIAN_SQUARE)
        steady[sample] = max(y0 / slope - x0, 1e-4)
        scale = np.quantile(squares / (chance + steady[sample]), QUANTILE) / SQUARE_AT_QUANTILE
        scales[sample] = max(scale, 1)
    return (1 / due + steady) * scales


def _roughness(residuals: Array, variance: Array, is_known: Array) -> Array:
    """How much noisier than others each target is among the controls."""
    squares = np.minimum(residuals**2 / variance, (2 * OUTLYING) ** 2) * is_known
    sums = (PRIOR_CONTROLS + some[:, 1:].sum(axis=1, keepdims=True) for some in (squares, is_known))
    return np.divide(*sums).astype(np.float32)


def _shared_part(residuals: Array, variance: Array) -> Array:
    """What the controls' mean and their factors explain of each sample's residuals."""
    by_sample = 1 / np.sqrt(np.median(variance, axis=0))
    by_target = 1 / np.sqrt((variance * by_sample**2).mean(axis=1, keepdims=True))
    weights = by_sample[1:] ** 2 / (by_sample[1:] ** 2).sum()
    mean = (residuals[:, 1:] * weights).sum(axis=1, keepdims=True)
    scaled = ((residuals - mean) * by_sample * by_target).astype(float)
    targets, controls = scaled[:, 1:].shape
    # Not by BLAS, whose sums may depend on its threads.
    products = np.einsum("ts,tc->sc", scaled, scaled)
    strengths, loadings = np.linalg.eigh(products[1:, 1:])
    by_chance = 1.2 * np.median(strengths) * (1 + np.sqrt(controls / targets)) ** 2
    most = min(targets // TARGETS_PER_FACTOR, controls // CONTROLS_PER_FACTOR)
    count = min(int((strengths > by_chance + 1e-9).sum()), most)
    strengths, loadings = strengths[controls - count :], loadings[:, controls - count :]
    factors = np.einsum("tc,cf->tf", scaled[:, 1:], loadings)
    explained = np.einsum("tf,fs->ts", factors, loadings.T @ products[1:] / strengths[:, None])
    return (mean + explained / by_sample / by_target).astype(np.float32)
