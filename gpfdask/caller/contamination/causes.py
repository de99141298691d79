"""The causes of a site, and how likely each makes its reads.

A cause is a genotype of the sample with one of the other individual, or an artifact. It sets the
share of reads with ALT. Contamination leaves a few reads at many sites; an artifact, many at a few.
"""

import functools

import numpy as np

from gpfdask.caller.allele_counts import OWN_SHARE
from gpfdask.caller.contamination.evidence import KINDS, MOST_DEPTH, NOVEL, ONE_STRAND
from gpfdask.reads.ragged import Array

SHARES = 0.5 * np.linspace(0, 1, 25) ** 2  # of contamination, that are tried

# The first nine causes are the copies of ALT in the sample and in the other; the rest, artifacts.
OWN, OTHER = np.divmod(np.arange(9), 3)
PLAIN, MISREAD, FOREIGN_ALT, FOREIGN_REF, MORE_COPIES = 0, 9, 10, 11, 12
IS_PAIR = np.isin(np.arange(MORE_COPIES + 1), range(PLAIN + 1, MISREAD))  # a true variant
# The share of ALT has a beta distribution. These are its parameters for the artifacts, and about
# the smaller one for the rest: error rates differ among sites by as much as their mean, and shares
# little. The sites with far more errors are artifacts.
ARTIFACT_SHAPES = np.array([(1, 40), (2, 12), (12, 2), (5, 5)])
SHAPE_OF_ERRORS, SHAPE_OF_SHARES = 1, 150
# Capture, PCR and alignment shift and widen the shares at heterozygous sites, as contamination
# does. So within these limits, their balance is taken as it is found, and speaks for no share.
MEAN_BALANCES, MOST_VARIANCE = (0.41, 0.52), 0.004
IS_FAINT = np.arange(MOST_DEPTH + 1) < OWN_SHARE * np.arange(MOST_DEPTH + 1)[:, None]


def genotype_pairs(alts: float, refs: float, inbreeding: float, of_other: float) -> Array:
    """The chance of each pair of genotypes, with alleles drawn from Pólya's urn.

    An inbred individual draws one allele, and has it twice.
    """
    chances = np.zeros((3, 3))
    for own, own_chance in ((1, inbreeding), (2, 1 - inbreeding)):
        for other, other_chance in ((1, of_other), (2, 1 - of_other)):
            for draws in np.ndindex(*[2] * (own + other)):
                chance, urn = own_chance * other_chance, [refs, alts]
                for allele in draws:
                    chance *= urn[allele] / sum(urn)
                    urn[allele] += 1
                chances[2 * sum(draws[:own]) // own, 2 * sum(draws[own:]) // other] += chance
    return chances.ravel()


@functools.cache
def strand_chances() -> Array:
    """That a true allele's reads lie on the strands as a kind asks: by kind, depth and reads."""
    chances = np.ones((KINDS, *IS_FAINT.shape))
    chances[ONE_STRAND] = IS_FAINT * 0.5 ** np.arange(-1, MOST_DEPTH).clip(0)
    chances[NOVEL] -= chances[ONE_STRAND]
    return chances


class ReadChances:
    """Beta-binomial chances of the reads at a site, for each of SHARES and each cause."""

    def __init__(self, errors: Array, balance: float, variance: float) -> None:
        alt = np.outer(1 - SHARES, OWN / 2) + np.outer(SHARES, OTHER / 2)
        # Of six heterozygous sites, the other moves three down by half the share, and one up.
        bias = np.clip(balance + SHARES / 6, *MEAN_BALANCES)[:, None]
        alt = np.where(OWN == 1, bias * alt / (bias * alt + (1 - bias) * (1 - alt)), alt)
        wrong = errors[:, None, None] * abs(1 - 2 * alt)
        spread = wrong**2 / SHAPE_OF_ERRORS + np.minimum(alt, 1 - alt) ** 2 / SHAPE_OF_SHARES
        unexplained = np.maximum(min(variance, MOST_VARIANCE) - SHARES[:, None] ** 2 / 6, 1e-5)
        spread = np.where(OWN == 1, unexplained, spread)
        alt = alt + errors[:, None, None] * (1 - 2 * alt)
        concentration = alt * (1 - alt) / spread
        artifacts = np.broadcast_to(ARTIFACT_SHAPES.T[:, None, None], (2, 2, len(SHARES), 4))
        a, b = np.concatenate([concentration * np.array([alt, 1 - alt]), artifacts], axis=3)
        self._alts, self._refs, self._both, self._orders = map(_log_rising, (a, b, a + b, 1.0))

    def of(self, is_transition: Array | int, depth: Array, alts: Array) -> Array:
        """By share, cell and cause."""
        refs, orders = depth - alts, self._orders
        logs = self._alts[alts, is_transition] + self._refs[refs, is_transition]
        logs -= self._both[depth, is_transition]
        logs += (orders[depth] - orders[alts] - orders[refs])[:, None, None]
        return np.exp(logs).transpose(1, 0, 2)

    def seen(self, weights: Array, sites_by_depth: Array) -> Array:
        """The mean weight of a site: by share, kind, transition or not, and cause."""
        is_there = sites_by_depth[:, None] * np.tri(len(sites_by_depth)) > 0
        depth, alts = np.nonzero(is_there)
        mean = weights[:, depth, alts] * sites_by_depth[depth] / sites_by_depth.sum()
        on_strands, seen = mean * strand_chances()[:, depth, alts], []
        for is_transition in (0, 1):
            chances = self.of(is_transition, depth, alts)
            seen.append(np.where(IS_PAIR, on_strands @ chances, mean @ chances))
        return np.stack(seen, axis=2)


def _log_rising(base: Array | float) -> Array:
    """The logs of the rising factorials of `base`, from the empty one on, on a new first axis."""
    logs = np.cumsum(np.log(np.add.outer(np.arange(MOST_DEPTH), base)), axis=0)
    return np.concatenate([np.zeros_like(logs[:1]), logs])
