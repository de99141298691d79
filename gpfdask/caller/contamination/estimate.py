"""The share of a sample's reads that are another individual's."""

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpfdask.caller.allele_counts import OWN_SHARE
from gpfdask.caller.contamination.causes import SHARES
from gpfdask.caller.contamination.evidence import Evidence
from gpfdask.caller.contamination.fit import log_likelihoods
from gpfdask.caller.contamination.histogram import Histogram
from gpfdask.caller.settings import CallSettings
from gpfdask.engine.resource import Resource
from gpfdask.reads.ragged import Array

FINE_SHARES = np.linspace(0, 0.5, 1001)
NEGLIGIBLE = 0.005
LIKELY, SURE = 0.9, 0.999  # beliefs
WIDEST_DOUBT = 0.2  # if the sample may be clean, or may have more than this, it is in doubt
# With few sites, or in doubt, there is an estimate only if it is over this share and belief.
SUSPECT_SHARE, SUSPECT_BELIEF = 0.05, 0.75
FEWEST_VARIANTS = 4
# A polyploid or a pool that is taken for a diploid has an estimate of about 30% or more.
POLYPLOID_SHARES = 0.25, 0.3
USUAL_ERROR, PRIOR_BASES = 3e-4, 10_000


class Contamination(NamedTuple):
    share: float
    low: float  # it lies between these with a chance of 95%
    high: float
    belief: float  # the chance that it is more than negligible
    is_rough: bool = False  # it tells of a mixture, but is no figure to call variants by

    @property
    def is_sure(self) -> bool:
        return self.belief >= SURE

    @property
    def like_a_polyploid(self) -> float:
        """From 0 to 1, how well more than two copies would explain the reads instead."""
        return float(np.interp(self.share, POLYPLOID_SHARES, (0, 1)))

    @property
    def for_calling(self) -> float:
        """The share that the caller allows for. It rises from 0 as the evidence grows."""
        trust = np.interp(self.belief, (LIKELY, SURE), (0, 1))
        return max(self.share - NEGLIGIBLE, 0) * float(trust) * (not self.is_rough)


def estimate(evidence: Evidence) -> Contamination | None:
    """The median of its posterior; None if the sites are too few to tell.

    Those of a small panel cannot vouch for a sample, but they can show a gross mixture.
    """
    sites = Histogram.of(evidence)
    if not sites.are_enough() and sites.with_share(OWN_SHARE).sum() < FEWEST_VARIANTS:
        return None
    bases, *wrong = evidence.errors
    errors = (np.array(wrong) / (2, 1) + USUAL_ERROR * PRIOR_BASES) / (bases + PRIOR_BASES)
    logs = _interpolated(log_likelihoods(sites, errors))
    likelihood, prior = np.exp(logs - logs.max()), 1 / (FINE_SHARES + 0.02)
    posterior = likelihood * prior / prior.sum()
    posterior[0] += likelihood[0]  # half of all samples are taken to be clean
    posterior /= posterior.sum()
    share, low, high = FINE_SHARES[posterior.cumsum().searchsorted([0.5, 0.025, 0.975])].round(4)
    belief = posterior[FINE_SHARES > NEGLIGIBLE].sum()
    found = Contamination(float(share), float(low), float(high), float(belief))
    if sites.are_enough() and (found.is_sure or found.high <= WIDEST_DOUBT):
        return found
    is_suspect = found.share > SUSPECT_SHARE and found.belief > SUSPECT_BELIEF
    return found._replace(is_rough=True) if is_suspect else None


def estimates_key(
    reads: Sequence[Resource], known_sites: Sequence[Path], settings: CallSettings
) -> Hashable:
    """Under which a run keeps the caller's estimates by sample: all that they depend on."""
    diploid = settings.ploidy, str(settings.ploidy_regions), *settings.circular
    return "contamination", tuple(one.name for one in reads), tuple(known_sites), diploid


def _interpolated(logs: Array) -> Array:
    """From SHARES to FINE_SHARES, by cubic pieces, since a peak may be narrower than a step."""
    steps = np.sqrt(FINE_SHARES / SHARES[-1]) * (len(SHARES) - 1)
    left = np.minimum(steps.astype(int), len(SHARES) - 2)
    t, slopes, rise = steps - left, np.gradient(logs), np.diff(logs)[left]
    bend = (1 - t) * (slopes[left] - rise) - t * (slopes[left + 1] - rise)
    return logs[left] + t * rise + t * (1 - t) * bend
