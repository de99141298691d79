"""Finds the losses and gains in all of a batch, roughly, so that they do not bend its model.

`residuals` are the logarithms of observed over expected reads, by target and sample.
"""

import functools
import math
from collections.abc import Iterator

import numpy as np

from gpfdask.reads.ragged import Array
from gpfdask.structural.depth.factors import Factors

ABSENT = 0.1  # of the expected reads, where a sample has no copy
OUTLYING = 3.0  # standard deviations
CHANGES, RARE = (0.5, 1.5), 0.002  # of the depth; and the chance of one at a target
MOST_ODDS = 4  # that one target gives for a change, as a natural logarithm

AGREEMENT = 3.5  # standard deviations, by which neighbours share a pattern that may be an event
LONGEST, FURTHER = 30, 2  # targets that are judged together; and on each side, that may join them
RATIOS = np.arange(1, 5) / 2  # of one to four copies
STEPS, NORMAL = np.log(RATIOS), 1
# Dirichlet's weights for the shares of samples with those copies; and where some have none at all.
SHARES, SHARES_AT_A_LOSS = np.array([[0.15, 5, 0.15, 0.003], [1, 2, 0.01, 0.001]])
COMMON = 3e-4  # the chance that such an event begins at a target
SHIFTS = np.arange(-8, 9)[:, None] / 10  # that are tried, of the logarithm of the normal depth
MOVES = 4  # of single samples to other copies, from each first guess
DEGREES = 12  # of freedom, of the guess that a target is as noisy as others
_log_gamma = np.vectorize(math.lgamma)


def _of_three(values: Array) -> Array:
    """The median of each row and its two neighbours."""
    before, after = np.r_[values[2:3], values[:-1]], np.r_[values[1:], values[-3:-2]]
    return values.clip(np.minimum(before, after), np.maximum(before, after))


def _over_rows(operation: np.ufunc, values: Array, width: int) -> Array:
    """Reduce each run of so many rows."""
    count = len(values) - width + 1
    return functools.reduce(operation, (values[first : first + count] for first in range(width)))


def likely_copies(residuals: Array, variance: Array, width: int) -> Array:
    """The likely copies, over the normal ones, where `width` targets in a row show a change.

    It takes less to show one that other samples have too.
    """
    copies, best = np.ones_like(residuals), np.zeros_like(residuals)
    width = min(width, len(residuals))
    for ratio in CHANGES:
        step = np.float32(np.log(ratio))
        own = (step * (residuals - step / 2) / variance).clip(-MOST_ODDS, MOST_ODDS)
        sums = np.pad(_over_rows(np.add, own, width), ((width - 1, width - 1), (0, 0)), "edge")
        odds = _over_rows(np.maximum, sums, width) * (own > -1)
        others = (odds > MOST_ODDS).sum(axis=1, keepdims=True) - (odds > MOST_ODDS)
        odds += np.log(RARE + others / residuals.shape[1], dtype=np.float32)
        copies[odds > best], best = ratio, np.maximum(odds, best)
    is_far = abs(_of_three(residuals) - np.log(copies)) > OUTLYING * np.sqrt(variance)
    copies = np.where(is_far, np.round(2 * np.exp(_of_three(residuals))) / 2, copies)
    return np.where(residuals < np.log(ABSENT), 0, copies).astype(np.float32)


def common_copies(
    values: Array, residuals: Array, weights: Array, is_present: Array, factors: Factors
) -> Iterator[tuple[slice, Array]]:
    """The targets of each common event, and every sample's copies there over the normal ones.

    The median sample may have the event, so that only the steps between whole copies can tell
    the normal depth. The `values` are residuals from which the factors are not yet taken.
    """
    is_lost = is_present & (weights == 0)
    for core in _shared_patterns(residuals, weights, is_lost.any(axis=1)):
        near = slice(max(core.start - FURTHER, 0), core.stop + FURTHER)
        if weights[near].all(axis=0).sum() < 3:
            continue
        inner = slice(core.start - near.start, core.stop - near.start)
        shares = SHARES_AT_A_LOSS if is_lost[core].all(axis=0).any() else SHARES
        precisions, is_seen = factors.precisions(weights[near]), weights[core].sum(axis=0) > 0
        guesses = _first_guesses(residuals[core].mean(axis=0), is_seen)
        guesses = _improved(guesses, values[core], precisions[inner], shares)
        odds = _odds(STEPS[guesses], values[near], precisions)
        priors = _priors(guesses[:, is_seen], shares)
        best = (odds[:, inner].sum(axis=1) + priors).argmax()
        sums = np.r_[0, odds[best].cumsum()]
        last = (sums - np.minimum.accumulate(sums)).argmax()
        first = sums[: last + 1].argmin()
        if sums[last] - sums[first] + priors[best] + math.log(COMMON) > 0:
            yield slice(near.start + first, near.start + last), RATIOS[guesses[best]]


def _shared_patterns(residuals: Array, weights: Array, is_lost: Array) -> Iterator[slice]:
    """The runs of targets on which the same samples stray, or which some sample has lost."""
    means = (residuals * weights).sum(axis=1) / weights.sum(axis=1).clip(1e-9)
    strays = ((residuals - means[:, None]) * np.sqrt(weights)).clip(-2, 2)
    agrees = (strays[1:] * strays[:-1]).sum(axis=1) > AGREEMENT * math.sqrt(strays.shape[1])
    is_shared = np.r_[agrees, False] | np.r_[False, agrees] | is_lost
    for first, last in np.flatnonzero(np.diff(np.r_[0, is_shared, 0])).reshape(-1, 2).tolist():
        yield from (slice(at, min(at + LONGEST, last)) for at in range(first, last, LONGEST))


def _first_guesses(depths: Array, is_seen: Array) -> Array:
    """Rows of each sample's step: the nearest, if the normal depth were each of several."""
    centred = depths - np.median(depths[is_seen])
    return np.where(is_seen, abs((centred - SHIFTS)[..., None] - STEPS).argmin(axis=2), NORMAL)


def _improved(guesses: Array, values: Array, precisions: Array, shares: Array) -> Array:
    """In each guess, move the samples that gain most by another step."""
    pulls, precision = np.einsum("tsc,tc->s", precisions, values), precisions.sum(axis=0)
    for _ in range(MOVES):
        is_own = guesses[..., None] == np.arange(len(STEPS))
        priors = np.log(is_own.sum(axis=1, keepdims=True) - is_own + shares)
        moves = STEPS - STEPS[guesses][..., None]
        slopes = (pulls - STEPS[guesses] @ precision)[..., None]
        gains = moves * (slopes - moves * precision.diagonal()[:, None] / 2) + priors
        gains -= (priors * is_own).sum(axis=2, keepdims=True)
        samples, steps = np.divmod(gains.reshape(len(gains), -1).argmax(axis=1), len(STEPS))
        guesses[np.arange(len(guesses)), samples] = steps
    return guesses


def _odds(steps: Array, values: Array, precisions: Array) -> Array:
    """Log odds of each row of steps against none, on each target, however noisy that is."""
    strays = values[:, None] - np.vstack([0 * steps[0], steps])
    logs = np.log(DEGREES + (strays @ precisions * strays).sum(axis=2)).T
    return (logs[0] - logs[1:]) * (DEGREES + values.shape[1] - 1) / 2


def _priors(guesses: Array, shares: Array) -> Array:
    """The logarithm of the chance of each guess, if there is an event."""
    counts = (guesses[..., None] == np.arange(len(STEPS))).sum(axis=1)
    in_all = math.lgamma(shares.sum() + guesses.shape[1]) - math.lgamma(shares.sum())
    return (_log_gamma(counts + shares) - _log_gamma(shares)).sum(axis=1) - in_all
