"""The likelihood of one sample's molecules at a site, for each share that an allele may have.

All results are natural logs, relative to the allele being absent and the qualities being true.
"""

from dataclasses import dataclass

import numpy as np
from propcache.api import cached_property

from gpfdask.caller.fractions.noise import Noise
from gpfdask.reads.ragged import Array

_LOGITS = np.linspace(-14, 9, 116)
SHARES = 1 / (1 + np.exp(-_LOGITS))
FORWARD, REVERSE, BOTH_STRANDS = range(3)

STEP, WIDEST = 0.04, 400  # a molecule's log ratio is rounded to so many steps, either way
_RATIOS = np.exp(STEP * np.arange(-WIDEST, WIDEST + 1))
_LOGS = np.log1p(np.outer(_RATIOS - 1, SHARES))

GOOD_RATIO = 80  # as of a base of quality 20
BY_COUNT = 0.1  # the weight of the evidence that ignores qualities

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
    ratios: Array  # of each molecule's chance with the allele, to its chance with the others
    group: Array  # of each molecule: 3 * its orientation + its strand
    noise: Noise

    @cached_property
    def by_group(self) -> Array:
        """By orientation, strand and share."""
        steps = np.round(np.log(self.ratios) / STEP).clip(-WIDEST, WIDEST).astype(np.int64)
        used, number = np.unique(steps + WIDEST, return_inverse=True)
        counts = np.bincount(self.group * len(used) + number, minlength=6 * len(used))
        return np.asarray(counts.reshape(2, 3, len(used)) @ _LOGS[used])

    @cached_property
    def by_count(self) -> "Curves":
        """As if all good bases were alike, and only the sample's rates of errors were known."""
        sign = np.sign(np.log(self.ratios)) * (abs(np.log(self.ratios)) >= np.log(GOOD_RATIO))
        return Curves(np.exp(sign * STEP * WIDEST), self.group, self.noise._replace(claimed=0.0))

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


def as_errors(own: Curves, *others: Curves) -> float:
    """If all is errors, in a sample and in some others.

    Recalibration takes damage for misreading, and lowers the qualities of such bases in both
    orientations. So a SNP's evidence is a mean of that by qualities, and that by count alone.
    """
    by_quality = _as_errors(own, *others)
    if not own.noise.is_substitution:
        return by_quality
    rest = _as_errors(*others) if others else 0.0
    by_count = (
        own.given(ANY_SHARE) - own.by_count.given(ANY_SHARE) + _as_errors(own.by_count) + rest
    )
    return -float(np.logaddexp(np.log(1 - BY_COUNT) - by_quality, np.log(BY_COUNT) - by_count))


def _as_errors(*samples: Curves) -> float:
    """A site may be prone to errors in all its molecules, or in some groups of them."""
    groups = np.vstack([sample.by_deviate for sample in samples])
    together, apart = log_sum(groups.sum(axis=0) + _NORMAL), log_sum(groups + _NORMAL).sum()
    return float(np.logaddexp(together, apart) - np.log(2))
