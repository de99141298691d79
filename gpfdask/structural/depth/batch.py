"""The reads that each target of an exome or a panel is expected to have, from other samples.

How well a target is captured is learned from samples of the run that resemble one another. So are
the ways in which batches differ (`factors`). No sample is a part of its own baseline. The others'
losses and gains are found on the way and undone (`carriers`), or a relative's would hide the same
event. Arrays have a row for each target and a column for each sample.
"""

from typing import NamedTuple

import numpy as np

from gpfdask.reads.ragged import Array
from gpfdask.structural.depth.carriers import ABSENT, OUTLYING, common_copies, likely_copies
from gpfdask.structural.depth.factors import Factors
from gpfdask.structural.depth.gc import GcCurve
from gpfdask.structural.depth.noise import MEDIAN_SQUARE

FEWEST_READS = 10  # expected, of a target that is judged
WIDTHS = 10, 3, 3  # the targets in a row that show an event, after each round of the fit
MOST_STEP = 2  # standard deviations, between neighbours, for the first guess at the factors
MOST_PULL = 0.9  # the share of a GC curve's value that one target is taken to set
ENOUGH_TARGETS = 20_000  # to measure a sample's noise
QUANTILE, SQUARE_AT_QUANTILE = 0.8, 1.642  # of a standard normal variable
BY_COUNTING = 0.02, 0.8  # the least and most of a target's variance
PRIOR_SAMPLES = 6, 60  # the least and most weight of the guess that a target is as noisy as others


class Expectation(NamedTuple):
    reads: Array  # 0 where a target cannot be judged
    variance: Array  # of the logarithm of the observed over the expected
    by_counting: Array  # the share of that which falls with the sample's own reads


class _Fit(NamedTuple):
    """How the logarithms of the depths stray from the targets' usual ones."""

    predicted: Array  # by the other samples
    noise: Array  # the sample's own variance, on a usual target of that depth
    counting: Array  # the part of that which falls with its reads
    variance: Array  # of the sample around the prediction, on this target


def expect(counts: Array, gc: Array, chromosome: Array) -> Expectation:
    """`chromosome` is the same number for all targets but those of each sex chromosome."""
    due = _by_the_median(counts, chromosome)
    found = Expectation(np.zeros_like(due), np.ones_like(due), np.zeros_like(due))
    rows = np.flatnonzero((due >= FEWEST_READS).any(axis=1))
    if len(rows) >= 3:
        reads, found.variance[rows], found.by_counting[rows] = _modelled(
            counts[rows], due[rows], gc[rows]
        )
        found.reads[rows] = reads * (due[rows] >= FEWEST_READS)
    return found


def _modelled(counts: Array, due: Array, gc: Array) -> Expectation:
    """Fit the factors, the noise and the samples' copies in turns."""
    is_present, due = due >= 1, np.maximum(due, 1)
    due *= _gc_factors(counts, due, gc, is_present)
    values = _residuals(counts, due) * is_present
    noise, counting = _variances(values, due, is_present)
    fit, copies = (
        _Fit(np.zeros_like(due), noise, counting, noise),
        (values > np.log(ABSENT)).astype("f4"),
    )
    # Events mostly cancel between neighbours, so that not even a long one is taken for a factor.
    # Nor is a short one among a panel's few targets, since its steps are cut down.
    limit = MOST_STEP * np.sqrt(noise[1:])
    factors = Factors.of((np.diff(values, axis=0) / 2**0.5).clip(-limit, limit), noise[1:])
    for width in WIDTHS:
        fit = _refitted(fit, factors, counts, due, copies * is_present)
        values = _residuals(counts, due) * is_present
        residuals = (values - fit.predicted) * is_present
        weights = is_present * (residuals > np.log(ABSENT)) / fit.noise
        copies = likely_copies(residuals, fit.variance, width)
        for rows, common in common_copies(values, residuals, weights, is_present, factors):
            shifts = values[rows] - np.log(common) - fit.predicted[rows]
            fit.predicted[rows] += np.median(shifts[:, weights[rows].all(axis=0)], axis=1)[:, None]
            copies[rows] = common * (weights[rows] > 0)
        usual = fit.predicted.mean(axis=1, keepdims=True)
        due, fit = due * np.exp(usual), fit._replace(predicted=fit.predicted - usual)
        if width == WIDTHS[0]:
            due *= _gc_factors(counts, due, gc, is_present & (copies == 1))
        limit = OUTLYING * np.sqrt(fit.variance)
        strays = (_residuals(counts, due * copies) - fit.predicted).clip(-limit, limit)
        factors = Factors.of(fit.predicted + strays * is_present * (copies > 0), fit.noise)
    fit = _refitted(fit, factors, counts, due, copies * is_present)
    shares = (fit.counting / fit.variance).clip(*BY_COUNTING)
    return Expectation(due * np.exp(fit.predicted), fit.variance, shares)


def _refitted(fit: _Fit, factors: Factors, counts: Array, due: Array, copies: Array) -> _Fit:
    """The next fit, in which what strays far from the last one weighs less."""
    values, is_known = _residuals(counts, due * copies), copies > 0
    outlying = np.maximum((values - fit.predicted) ** 2 / (OUTLYING**2 * fit.variance), 1)
    predicted, error = factors.predict(values, is_known / (fit.noise * outlying))
    own = (values - predicted) * np.sqrt(fit.noise / (fit.noise + error))
    noise, counting = _variances(own, np.maximum(due * np.exp(predicted), 1), copies == 1)
    squares = own**2 / noise * np.minimum(copies, 1)  # fewer copies are counted less well
    return _Fit(predicted, noise, counting, (noise + error) * _roughness(squares, is_known))


def _residuals(counts: Array, due: Array) -> Array:
    return np.log((counts + 0.5) / (due + 0.5))


def _by_the_median(counts: Array, chromosome: Array) -> Array:
    """The median share of each target, times each sample's size on its chromosome."""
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
            typical = _median_of_those_with_reads(own / sizes)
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
            # In a panel, one lost or gained target would bend the curve, and hide in it.
            rows[rows] = _is_near_the_curve(gc[rows], ratio[rows])
            curve, _ = _gc_curve(gc[rows], ratio[rows])
            factors[:, sample] = curve.factor[gc] * np.median(ratio[rows] / curve.factor[gc[rows]])
    return factors


def _gc_curve(gc: Array, ratio: Array) -> tuple[GcCurve, float]:
    """One sample's curve, and the variance of the logarithm of its ratios.

    Each target counts alike, so that a few deep ones do not bend the curve.
    """
    variance = max(float(np.log(ratio).var()), 1e-4)
    return GcCurve.fit(gc, 100 * ratio, np.full(len(ratio), 100), variance), variance


def _is_near_the_curve(gc: Array, ratio: Array) -> Array:
    """Whether each target's ratio fits the curve of the others."""
    curve, variance = _gc_curve(gc, ratio)
    strays = np.log(ratio / curve.factor[gc])
    pull = (curve.error[gc] ** 2 / variance).clip(max=MOST_PULL)
    squares = ((strays - np.median(strays)) / (1 - pull)) ** 2
    return squares <= OUTLYING**2 * np.median(squares) / MEDIAN_SQUARE


def _variances(residuals: Array, due: Array, is_known: Array) -> tuple[Array, Array]:
    """Each sample's noise, and the part of it that falls with the number of reads."""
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
    return (1 / due + steady) * scales, scales / due


def _roughness(squares: Array, is_known: Array) -> Array:
    """How much noisier than usual each target is in the other samples.

    So few samples say little. They count for as much as two halves of them agree over all targets.
    """
    squares = np.minimum(squares, (2 * OUTLYING) ** 2) * is_known
    tame = (np.minimum(squares, OUTLYING**2) - 1) * is_known
    spread = np.cov(tame[:, ::2].mean(axis=1), tame[:, 1::2].mean(axis=1))[0, 1]
    prior = float(np.clip(2 / max(spread, 1e-9), *PRIOR_SAMPLES))
    sums, others = (x.sum(axis=1, keepdims=True, dtype="f4") - x for x in (squares, is_known))
    at_least = sums / (others + OUTLYING * np.sqrt(2 * others) + 1)  # a few are far rougher
    return np.maximum((prior + sums) / (prior + others), at_least)
