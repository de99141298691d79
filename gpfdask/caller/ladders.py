"""The likelihoods of genotypes in a repeat whose rate of stutter is unknown.

Stutter spreads an allele's reads over a ladder of lengths, whose shape tells one allele from two.
"""

import functools
import itertools
from dataclasses import dataclass

import numpy as np

from gpfdask.caller.genotypes import genotypes_in_order
from gpfdask.reads.ragged import Array

# The libraries that are weighed. A molecule slips a Poisson number of times, whose mean goes with
# the square of the repeat's copies, and is given for AT_COPIES. A share of the slips are LOSSES,
# and each goes on for one more unit with the chance FURTHER.
LIBRARIES = itertools.product(np.geomspace(0.1, 3, 13), (0.65, 0.78, 0.9), (0.0, 0.25))
MEAN_SLIPS, LOSSES, FURTHER = np.array(list(LIBRARIES)).T
AT_COPIES = 25  # as in BAT-26
USUAL_SLIPS, SPREAD = 0.5, 1.0  # of the mean's log-normal prior
UNLEARNT = 0.25  # the odds that a repeat slips more than the sample's model says
MOST_COPIES, MOST_SLIPS = 40, 12  # more count as so many
MOST_CHANCES = 1 << 20  # that are held at a time; a pool has a thousand genotypes
RULED_OUT = 20  # PL
UNLISTED = 10  # the Phred odds against a length that the search has not found


@dataclass
class Ladder:
    """One sample's reads at a site. The rungs are the `lengths`, and then the other alleles."""

    lengths: tuple[int, ...]
    chances: Array  # by rung and read
    yields: Array  # by rung: in what proportion a copy gives reads
    doubt: float  # the share of the odds of unlearnt stutter that the sample's other repeats leave

    def weigh(self, pl: Array, listed: Array) -> tuple[Array, float]:
        """PL with stutter allowed for, and the limit on GQ from lengths that are not listed.

        `listed` has each genotype's rungs. A variant stays ahead of REF, if only just, until it is
        ruled out: else it would have no record in which to say that it is unsure.
        """
        plain, slipped = self._phreds(listed)
        own = _either(pl + plain.min(), slipped)  # PL also allows for other artifacts
        rivals = self._rivals(sorted(listed[own.argmin()].tolist()), set(listed.flat))
        limit = np.inf
        if len(rivals):
            limit = max(_either(*self._phreds(rivals)).min() + UNLISTED - own.min(), 1)
        if pl[0] and min(own[1:].min() - own[0], limit) < RULED_OUT:
            own[0] = max(own[0], own[1:].min() + 1)
        return np.round(own - own.min()), limit

    def _phreds(self, genotypes: Array) -> tuple[Array, Array]:
        """The Phred likelihoods of some genotypes of rungs, without stutter and with it."""
        shares = (np.eye(len(self.yields))[genotypes] * self.yields).sum(axis=1)
        shares /= shares.sum(axis=1, keepdims=True)
        slips, log_priors = _libraries(self.lengths, len(self.yields))
        at_once = max(MOST_CHANCES // (len(slips) * self.chances.shape[1]), 1)
        parts = np.split(shares, range(at_once, len(shares), at_once))
        logs = np.hstack([np.log(part @ slips @ self.chances).sum(axis=2) for part in parts])
        logs += log_priors[:, None]
        slipped = np.logaddexp.reduce(logs[1:]) + np.log(self.doubt)
        return -10 / np.log(10) * np.array([logs[0], slipped])

    def _rivals(self, genotype: list[int], listed: set[int]) -> Array:
        """The unlisted genotypes in which some copies are a unit longer, or a unit shorter."""
        own = [rung for rung in genotype if rung < len(self.lengths)]  # in order
        found = {
            (*own[:first], *(rung + step for rung in own[first:last]), *own[last:])
            for first, last in itertools.combinations(range(len(own) + 1), 2)
            for step in (-1, 1)
            if last - first == 1 or first == 0 or last == len(own)
        }
        on_ladder = (x for x in sorted(found) if 0 <= min(x) <= max(x) < len(self.lengths))
        return np.array([[*x, *genotype[len(own) :]] for x in on_ladder if not listed >= set(x)])


def _either(one: Array, other: Array) -> Array:
    """The sum of two chances, all in Phred."""
    scale = -np.log(10) / 10
    return np.logaddexp(scale * one, scale * other) / scale


@functools.cache
def genotypes_of(alleles: int, ploidy: int) -> Array:
    """`genotypes_in_order`, as an array that can index others."""
    return np.array(genotypes_in_order(alleles, ploidy))


@functools.lru_cache(256)
def _libraries(lengths: tuple[int, ...], rungs: int) -> tuple[Array, Array]:
    """By library: the chance that a molecule of one rung is read as another, and the log prior.

    The first library has no stutter.
    """
    priors = np.exp(-((np.log(MEAN_SLIPS / USUAL_SLIPS) / SPREAD) ** 2) / 2)
    slips = np.tile(np.eye(rungs), (1 + len(priors), 1, 1))
    for rung, copies in enumerate(lengths):
        steps = np.array(lengths) - copies
        own = _steps(min(copies, MOST_COPIES)).take(MOST_SLIPS + steps, axis=1, mode="clip")
        slips[1:, rung, : len(lengths)] = own / own.sum(axis=1, keepdims=True)
    return slips, np.log(np.r_[1, UNLEARNT * priors / priors.sum()])


@functools.cache
def _steps(copies: int) -> Array:
    """By library, in what proportion a molecule gains each number of units, from -MOST_SLIPS on."""
    means = MEAN_SLIPS * (copies / AT_COPIES) ** 2
    losses, gains = (_units(means * share) for share in (LOSSES, 1 - LOSSES))
    return np.array(list(map(np.convolve, losses[:, ::-1], gains)))


def _units(mean_slips: Array) -> Array:
    """By library, the proportions of the units that slips of one direction add up to.

    This is Panjer's recursion for a compound Poisson distribution.
    """
    sizes, totals = np.arange(1, MOST_SLIPS + 1), np.ones((len(mean_slips), MOST_SLIPS + 1))
    weights = (mean_slips * (1 - FURTHER))[:, None] * sizes * FURTHER[:, None] ** (sizes - 1)
    for total in sizes:
        totals[:, total] = (weights[:, :total] * totals[:, total - 1 :: -1]).sum(axis=1) / total
    return totals
