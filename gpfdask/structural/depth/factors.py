"""The ways in which the samples of a batch differ together, and what they predict of each one.

On a target, the logarithm of a sample's depth is the target's mean, plus the sample's loading on
each factor times the target's score on it, plus noise. Scores are standard normal a priori.
Arrays have a row for each target and a column for each sample. Long sums are not left to BLAS,
whose results may depend on its threads.
"""

from typing import NamedTuple

import numpy as np

from gpfdask.reads.ragged import Array

TARGETS_PER_FACTOR, SAMPLES_PER_FACTOR = 20, 3
ABOVE_CHANCE = 1.15  # the strength of a factor, over the most that noise gives
ROWS_AT_ONCE = 8192
VAGUE = 0.1  # the precision of a target's mean, before any sample is seen


class Prediction(NamedTuple):
    """Of each value, from the other samples alone."""

    values: Array
    variance: Array  # of its error, without the sample's own noise


class Factors(NamedTuple):
    loadings: Array  # by sample; the first column is 1, for the mean

    @staticmethod
    def of(values: Array, variance: Array) -> "Factors":
        """The principal components that stand out from the noise, whose `variance` is given."""
        by_sample = 1 / np.sqrt(variance.mean(axis=0))
        by_target = 1 / np.sqrt((variance * by_sample**2).mean(axis=1, keepdims=True))
        mean = np.average(values, axis=1, weights=by_sample**2, keepdims=True)
        scaled = (values - mean) * by_sample * by_target
        strengths, axes = np.linalg.eigh(np.einsum("ts,tc->sc", scaled, scaled, dtype=float))
        (targets, samples), noise = values.shape, np.median(strengths)
        by_chance = ABOVE_CHANCE * noise * (1 + np.sqrt(samples / targets)) ** 2
        most = min(targets // TARGETS_PER_FACTOR, samples // SAMPLES_PER_FACTOR)
        kept = np.flatnonzero(strengths > by_chance + 1e-9)[::-1][:most]
        sizes = np.sqrt((strengths[kept] - noise) / (by_target**2).sum())
        loadings = axes[:, kept] * sizes / by_sample[:, None]
        return Factors(np.column_stack([np.ones(samples), loadings]))

    def predict(self, values: Array, weights: Array) -> Prediction:
        """`weights` are the inverse variances of the noise, and 0 where a value is not known."""
        found = Prediction(np.empty_like(values), np.empty_like(values))
        pairs = self._pairs()
        for first in range(0, len(values), ROWS_AT_ONCE):
            rows = slice(first, first + ROWS_AT_ONCE)
            covariance, weighted = self._covariance(weights[rows]), values[rows] * weights[rows]
            scores = np.einsum("tfg,tg->tf", covariance, weighted @ self.loadings)
            variance = covariance.reshape(len(scores), -1) @ pairs.T
            of_others = 1 - weights[rows] * variance  # the rest is a value's pull on its own fit
            found.values[rows] = (scores @ self.loadings.T - variance * weighted) / of_others
            found.variance[rows] = variance / of_others
        return found

    def precisions(self, weights: Array) -> Array:
        """For each target, the inverse covariance of the samples' values, whatever its scores."""
        pulls = weights[:, :, None] * self.loadings
        explained = pulls @ self._covariance(weights) @ pulls.transpose(0, 2, 1)
        return weights[:, :, None] * np.eye(len(self.loadings)) - explained

    def _pairs(self) -> Array:
        return np.einsum("sf,sg->sfg", self.loadings, self.loadings).reshape(len(self.loadings), -1)

    def _covariance(self, weights: Array) -> Array:
        """Of each target's mean and scores, once the samples are seen."""
        prior = np.diag(np.r_[VAGUE, np.ones(self.loadings.shape[1] - 1)])
        return np.linalg.inv((weights @ self._pairs()).reshape(-1, *prior.shape) + prior)
