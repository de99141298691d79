"""Finds the losses and gains in all of a batch, roughly, so that they do not bend its model.

`residuals` are the logarithms of observed over expected reads, by target and sample.
"""

import functools

import numpy as np

from gpfdask.reads.ragged import Array

ABSENT = 0.1  # of the expected reads, where a sample has no copy
OUTLYING = 3.0  # standard deviations
CHANGES, RARE = (0.5, 1.5), 0.002  # of the depth; and the chance of one at a target
MOST_ODDS = 4  # that one target gives for a change, as a natural logarithm
APART = 1.4  # standard deviations, in two targets of three, of a sample that may have an event
COMMON = 0.25  # the share of such samples, from which the median may not be the normal depth
STEPS = np.log(np.arange(1, 5) / 2)  # of one to four copies
OF_ANY_EVENT, OF_A_LOSS = np.array([[0.25, 0.55, 0.18, 0.02], [0.45, 0.55, 0, 0]])  # their chances
SHIFTS = np.arange(-9, 17) / 20  # that are tried, of the logarithm of the normal depth
LEAST_NOISE = 0.04
ALLOWANCE = 0.3  # for each sample, in log odds, since the priors fit no one event
BEYOND_BATCHES = 5  # targets in a row, in which two batches do not differ that much by chance
LIKE_BATCHES = 0.7  # the correlation with the batches, from which a pattern is put down to them
SAMPLED = 5000  # targets, that show the batches
FURTHER = 2  # targets on each side of a common event, that may belong to it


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


def common_events(
    residuals: Array, variance: Array, is_present: Array, is_fitted: bool
) -> tuple[Array, Array]:
    """Where an event is common, the median sample may have it, so whole copies must tell.

    Returns the factor of each target's normal depth, and the copies there; NaN elsewhere. Until
    the differences between batches are fitted, only a longer loss can be told from them.
    """
    factors, copies = np.ones(len(residuals), np.float32), np.full_like(residuals, np.nan)
    has_reads = is_present & (residuals > np.log(ABSENT))
    weights = has_reads / variance
    means = (residuals * weights).sum(axis=1) / weights.sum(axis=1).clip(1e-9)
    centred = (residuals - means[:, None]) * has_reads
    is_common = (_of_three(centred) ** 2 > APART**2 * variance).mean(axis=1) >= COMMON
    batches = np.zeros(centred.shape[1]) if is_fitted else _main_difference(centred, variance)
    for first, last in np.flatnonzero(np.diff(np.r_[0, is_common, 0])).reshape(-1, 2):
        own = has_reads[first:last].all(axis=0)
        rows = np.arange(max(first - FURTHER, 0), min(last + FURTHER, len(factors)))
        pattern = centred[first:last, own].mean(axis=0)
        weighted = pattern * weights[first, own]
        rows = rows[2 * centred[rows][:, own] @ weighted > pattern @ weighted]
        like_batches = abs(pattern @ batches[own]) > LIKE_BATCHES * np.linalg.norm(pattern)
        if like_batches or len(rows) < (2 if is_fitted else BEYOND_BATCHES):
            continue
        cells = np.ix_(rows, own)
        total = weights[cells].sum(axis=0)
        values = (centred[cells] * weights[cells]).sum(axis=0) / total
        some_lack_it = (is_present[first:last] & ~has_reads[first:last]).all(axis=0).any()
        priors = OF_A_LOSS if some_lack_it or not is_fitted else OF_ANY_EVENT
        if (
            steps := _whole_steps(values, 1 / total + LEAST_NOISE**2, priors, is_fitted)
        ) is not None:
            factors[rows] = np.exp(np.median(residuals[cells] - steps, axis=1))
            copies[cells] = np.exp(steps).round(1) * has_reads[cells]
    return factors, copies


def is_of_batches(residuals: Array, variance: Array, width: int) -> Array:
    """Which targets lie among so many in a row that differ between the samples as batches do."""
    centred = (residuals - np.median(residuals, axis=1, keepdims=True)).clip(-1, 1)
    centred -= centred.mean(axis=1, keepdims=True)
    sums = _over_rows(np.add, centred, width := min(width, len(centred)))
    along = abs((sums * _main_difference(centred, variance)).sum(axis=1))
    is_like = along > LIKE_BATCHES * np.linalg.norm(sums, axis=1)
    return np.pad(is_like, (width // 2, (width - 1) // 2), "edge")


def _main_difference(centred: Array, variance: Array) -> Array:
    """The unit vector along which the samples differ most on all targets; 0 if none stands out."""
    some = slice(None, None, -(-len(centred) // SAMPLED))
    signs = (centred[some] / np.sqrt(variance[some])).clip(-1, 1).astype(float)
    strengths, axes = np.linalg.eigh(np.einsum("ts,tc->sc", signs, signs))
    return axes[:, -1] * (strengths[-1] > 3 * np.median(strengths))


def _whole_steps(values: Array, variance: Array, priors: Array, is_fitted: bool) -> Array | None:
    """The step of each sample's copies, unless plain noise explains their depths much better."""
    squares = (values[:, None] - SHIFTS[:, None, None] - STEPS) ** 2 / variance[:, None]
    fits = np.exp(-squares / 2) * priors
    by_shift = np.log(fits.sum(axis=2) + 1e-4).mean(axis=1)
    by_noise = -(1 + np.log(max((values**2 / variance).mean(), 1))) / 2
    steps = STEPS[fits[by_shift.argmax()].argmax(axis=1)]
    is_whole = by_shift.max() > by_noise - ALLOWANCE * is_fitted and (steps != 0).mean() >= COMMON
    return steps if is_whole else None
