"""The likelihood of one sample's molecules at a site, for each share that an allele may have.

All results are natural logs, relative to the allele being absent and the qualities being true.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpfdask.caller.fractions.noise import Noise
from gpfdask.reads.ragged import Array

_LOGITS = np.linspace(-14, 9, 116)
SHARES = 1 / (1 + np.exp(-_LOGITS))
FORWARD, REVERSE, BOTH_STRANDS = range(3)

STEP, WIDEST = 0.04, 400  # a molecule's log ratio is rounded to so many steps, either way
_RATIOS = np.exp(STEP * np.arange(-WIDEST, WIDEST + 1))
_LOGS = np.log1p(np.outer(_RATIOS - 1, SHARES))

DEVIATES = np.arange(-3, 6.6, 0.25)
LEEWAY = 0.25  # logits by which a true allele's share may differ between strands or orientations


def log_sum(logs: Array) -> Array:
    """The log of a sum along the last axis, from the logs of its terms."""
    top = logs.max(axis=-1, keepdims=True)
    return np.asarray(np.log(np.exp(logs - top).sum(axis=-1)) + top[..., 0])


def prior_of(weights: Array) -> Array:
    return np.log(weights / weights.sum(axis=-1, keepdims=True) + 1e-300)


def around(share: float, leeway: float = LEEWAY) -> Array:
    """A prior of the shares near one."""
    share = min(max(share, SHARES[0]), SHARES[-1])
    return prior_of(np.exp(-(((_LOGITS - np.log(share / (1 - share))) / leeway) ** 2) / 2))


EVEN = prior_of(SHARES * (1 - SHARES))
HALF, WHOLE = around(0.5), prior_of(1.0 * (SHARES > 0.98))
# Rare alleles are the most common: each tenfold range is about as likely as the next.
ANY_SHARE = prior_of((1 - SHARES + 0.02) * SHARES / (SHARES + 0.003))
_NORMAL = prior_of(np.exp(-(DEVIATES**2) / 2))
_NEARBY = np.exp([around(share) for share in SHARES])


@dataclass
class Curves:
    by_group: Array  # by orientation, strand and share
    noise: Noise

    @staticmethod
    def of(ratios: Array, orientation: Array, strand: Array, noise: Noise) -> "Curves":
        """`ratios` are each molecule's chance with the allele, over its chance with the others."""
        steps = np.round(np.log(ratios) / STEP).clip(-WIDEST, WIDEST).astype(np.int64) + WIDEST
        used, number = np.unique(steps, return_inverse=True)
        cells = (3 * orientation + strand) * len(used) + number
        counts = np.bincount(cells, minlength=6 * len(used)).reshape(2, 3, len(used))
        return Curves(counts @ _LOGS[used], noise)

    @cached_property
    def whole(self) -> Array:
        """By the share of a true allele, to which the usual errors add."""
        usual = np.maximum(self.noise.rates - self.noise.claimed, 0)[:, None]
        return self._blurred(self._at(SHARES + usual * (1 - SHARES))).sum(axis=0)

    def given(self, prior: Array) -> float:
        return float(log_sum(self.whole + prior))

    @cached_property
    def by_deviate(self) -> Array:
        """Without the allele: by orientation, and by how prone to errors the site is."""
        return self._at(self.noise.hidden(DEVIATES))

    @cached_property
    def one_strand(self) -> float:
        """If only one strand is misread as the allele, or one orientation is damaged."""
        by_strand = self.by_group.sum(axis=0)
        parts = np.vstack([by_strand[:BOTH_STRANDS], self.by_group.sum(axis=1)])
        # Where mates overlap, both would have to be misread alike.
        return float(log_sum(log_sum(parts + ANY_SHARE)) - np.log(len(parts)))

    def _at(self, shares: Array) -> Array:
        by_orientation = zip(shares, self.by_group.sum(axis=1), strict=True)
        return np.array([np.interp(own, SHARES, logs) for own, logs in by_orientation])

    @staticmethod
    def _blurred(logs: Array) -> Array:
        top = logs.max(axis=1, keepdims=True)
        return np.maximum(np.log(np.exp(logs - top) @ _NEARBY.T + 1e-300) + top, logs - 3)


def as_errors(*samples: Curves) -> float:
    """If all is errors. A site may be prone to them in all its molecules, or in some groups."""
    groups = np.vstack([sample.by_deviate for sample in samples])
    together, apart = log_sum(groups.sum(axis=0) + _NORMAL), log_sum(groups + _NORMAL).sum()
    return float(np.logaddexp(together, apart) - np.log(2))
