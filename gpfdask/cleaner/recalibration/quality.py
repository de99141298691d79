"""GATK's arithmetic on qualities: what counts say about them, and how they are binned."""

from collections.abc import Sequence

import numpy as np

from gpfdask.cleaner.recalibration.covariates import MAX_QUALITY, MIN_QUALITY, QUALITIES
from gpfdask.reads.ragged import Array

MAX_EMPIRICAL = 60
QUANTIZING_LEVELS = 16
_MAX_TRIALS = 2**31 - 2


def error_rate(quality: Array) -> Array:
    return 10 ** (quality / -10)


def empirical_quality(observations: Array, errors: Array, prior: Array) -> Array:
    """The likeliest whole quality of each cell, given a narrow Gaussian around its prior."""
    trials, failures = observations + 2.0, np.floor(errors + 0.5) + 1
    failures = np.floor(failures * np.minimum(1, _MAX_TRIALS / trials) + 0.5)
    trials = np.minimum(trials, _MAX_TRIALS)
    best, best_score = np.zeros(len(trials), np.int64), np.full(len(trials), -np.inf)
    for quality, rate in enumerate(error_rate(np.arange(1, MAX_EMPIRICAL + 1)), 1):
        distance = np.minimum(np.trunc(np.abs(quality - prior)), 40)
        score = failures * np.log(rate) + (trials - failures) * np.log1p(-rate) - 2 * distance**2
        best[score > best_score] = quality
        best_score = np.maximum(score, best_score)
    return best


def static_levels(bins: Sequence[int]) -> Array:
    """What each quality becomes: the bin that is nearest in probability, or itself without bins."""
    levels = np.arange(QUALITIES)
    if bins:
        choices = np.unique([MIN_QUALITY, *bins] if len(bins) > 1 else bins)
        gaps = np.abs(error_rate(levels[MIN_QUALITY:, None]) - error_rate(choices))
        levels[MIN_QUALITY:] = choices[gaps.argmin(axis=1)]
    return levels


def quantized_levels(counts: Array) -> Array:
    """The report's map to 16 levels, made by merging the cheapest neighbours again and again."""
    qualities = np.arange(QUALITIES)
    errors = np.floor(counts * error_rate(qualities))
    weights = counts * (qualities > MIN_QUALITY)

    def pooled_quality(members: list[int]) -> float:
        seen = counts[members].sum()
        return -10 * np.log10((errors[members].sum() + 1) / (seen + 1)) if seen else MAX_QUALITY

    def cost(members: list[int]) -> float:
        return weights[members] @ np.abs(qualities[members] - pooled_quality(members))

    bins = [[quality] for quality in range(QUALITIES)]
    while len(bins) > QUANTIZING_LEVELS:
        at = min(range(len(bins) - 1), key=lambda left: cost(bins[left] + bins[left + 1]))
        bins[at : at + 2] = [bins[at] + bins[at + 1]]
    levels = [
        np.clip(round(pooled_quality(members)), 1, MAX_QUALITY) if members[1:] else members[0]
        for members in bins
    ]
    return np.repeat(levels, [len(members) for members in bins])
