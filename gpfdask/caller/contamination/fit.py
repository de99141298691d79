"""How well each share of contamination fits a histogram of sites.

How many sites each cause has follows from the alleles' frequencies or else the neutral model, but
only within limits. So these numbers are fitted anew for each share.
"""

import numpy as np

from gpfdask.caller.allele_counts import LEAST_READS, OWN_SHARE
from gpfdask.caller.contamination.causes import (
    IS_FAINT,
    IS_PAIR,
    MISREAD,
    MORE_COPIES,
    OWN,
    PLAIN,
    SHARES,
    ReadChances,
    genotype_pairs,
    strand_chances,
)
from gpfdask.caller.contamination.evidence import FIRST_BIN, KINDS, KNOWN, NOVEL, ONE_STRAND
from gpfdask.caller.contamination.histogram import FREQUENCIES, GROUPS, Histogram
from gpfdask.reads.ragged import Array

ARTIFACT_RATES = np.array([0.02, 0.02, 0.01, 0.05])  # their usual numbers, for each variant
ERROR_PARTS = {PLAIN: 0.7, MISREAD: 0.3}  # of the novel sites that errors make
ON_BOTH_STRANDS = 0.5  # of these, for each on one strand
DRIFT = 9  # a population's frequency is worth so many chromosomes
# The part of the genome in which the other's two copies are one haplotype, with its chance. On a
# short stretch that part is often large, and its homozygous sites would pass for twice the share.
HOMOZYGOUS_RUNS = {0.0: 0.8, 0.5: 0.2}

# The numbers of sites have gamma priors, of these shapes. As in a Dirichlet distribution, they go
# with how common a pair of genotypes and its mirror image are, so a rare one may be further off.
FIRM = np.array([8, 2, 8, 4, 8, 2, 8, 1.0])  # where both have only ALT, the reference alone differs
LOOSE = 1.0
LINKED_SITES, MOST_BLOCKS = 150, 8  # both grow with the variants, as linkage evens out
ARTIFACT_FIRMNESS = np.where(np.arange(len(IS_PAIR)) == MORE_COPIES, 0.3, 1.0)
MIRRORED = (np.eye(9) + np.eye(9)[::-1] > 0)[1:, 1:].astype(float)  # each pair, and its image

# However many sites there are, the model is only roughly true, so they weigh as these many at
# most. Where ALT has few reads, and no frequency says that it is common, artifacts abound.
MOST_SITES = 2000
MOST_FAINT_SITES = {ONE_STRAND: 200, NOVEL: 200, KNOWN: 400}
ROUNDS = 20


def log_likelihoods(found: Histogram, errors: Array) -> Array:
    """For each of SHARES. `errors` are the rates of one transversion and of the transition."""
    weights, chances = _weights(found), ReadChances(errors, *found.balance())
    seen = chances.seen(weights, np.bincount(found.depth, found.with_share(OWN_SHARE) + 1e-9))
    cells = found.kind, found.depth, found.alts
    of_cells = chances.of(found.is_transition, found.depth, found.alts)
    of_cells[..., IS_PAIR] *= strand_chances()[cells][:, None]
    sites = found.sites * weights[cells]
    fits = []
    for homozygous, chance in HOMOZYGOUS_RUNS.items():
        usual = _usual_numbers(found, sites, seen[0], errors, homozygous).reshape(GROUPS, -1)
        exposure = seen.reshape(len(SHARES), GROUPS, -1) * usual
        prior = _Prior(usual.sum(axis=0), found)
        fit = _best_fit(found.group, sites, of_cells * usual[found.group], exposure, prior)
        fits.append(fit + np.log(chance))
    return np.logaddexp.reduce(fits)


def _best_fit(group: Array, sites: Array, usual: Array, exposure: Array, prior: "_Prior") -> Array:
    """Its log for each share. `usual` are the expected sites by share, cell and cause."""
    groups = [(x, usual[:, group == x], sites[group == x]) for x in np.unique(group)]
    factors, claims = np.ones(exposure.shape), np.zeros(exposure.shape)
    for _ in range(ROUNDS):
        for number, by_cause, own in groups:
            expected = (by_cause @ factors[:, number, :, None])[..., 0]
            claims[:, number] = ((own / expected)[:, None] @ by_cause)[:, 0]
        factors = prior.improved(factors, factors * claims, exposure)
    fit = np.log((factors[:, group] * usual).sum(axis=2)) @ sites
    return fit - (factors * exposure).sum(axis=(1, 2)) + prior.log_chance(factors)


def _weights(found: Histogram) -> Array:
    """What a site counts for, by kind, depth and reads of ALT."""
    variants = found.with_share(OWN_SHARE).sum() + 1
    weights = np.full((KINDS, *IS_FAINT.shape), min(MOST_SITES / variants, 1.0))
    for kind, most in MOST_FAINT_SITES.items():
        weights[kind, IS_FAINT] = min(most / variants, 1)
    weights[:KNOWN, :, :LEAST_READS] = weights[ONE_STRAND, ~IS_FAINT] = 0
    return weights


def _usual_numbers(
    found: Histogram, weighted: Array, seen: Array, errors: Array, homozygous: float
) -> Array:
    """Of sites by kind, transition or not, and cause. `seen` is the mean weight of each."""
    everyone, variants, faint = (
        np.bincount(found.group, sites, GROUPS).reshape(KINDS, 2, 1) + 0.1
        for sites in (found.sites, found.with_share(OWN_SHARE), weighted)
    )
    variants[ONE_STRAND] = variants[NOVEL]
    own, rare = found.inbreeding(), 1e-6
    inbreeding = own, homozygous + (1 - homozygous) * own / 2  # if one is inbred, both may be
    neutral = genotype_pairs(rare, 1, *inbreeding)
    by_frequency = [genotype_pairs(DRIFT * f, DRIFT * (1 - f), *inbreeding) for f in FREQUENCIES]
    chances = np.array([neutral] * FIRST_BIN + by_frequency)[:, None]
    pairs = variants * chances / (chances @ (OWN > 0))[..., None]
    # With frequencies, the sites where the sample has no ALT are all seen, and can be counted.
    without = (everyone - variants + 0.1) * chances / (chances @ (OWN == 0))[..., None]
    pairs[FIRST_BIN:, :, OWN == 0] = without[FIRST_BIN:, :, OWN == 0]
    usual = np.concatenate([pairs, variants * ARTIFACT_RATES], axis=2)
    usual[KNOWN, :, PLAIN] = everyone[KNOWN, :, 0]
    # Transversions on one strand are nearly all errors, so they tell how many the others are.
    noise = (faint[ONE_STRAND, 0] + 1) * np.outer(
        [1, ON_BOTH_STRANDS], [1, errors[1] / errors[0] / 2]
    )
    for cause, part in ERROR_PARTS.items():
        usual[:KNOWN, :, cause] = part * noise / seen[:KNOWN, :, cause]
    return usual


class _Prior:
    """Of the factors by which the causes are more common than usual: by share, group and cause.

    An artifact has a factor in each group, and a pair of genotypes one for all. Which allele the
    reference has is the luck of one chromosome, so a pair is held only loosely to its mirror
    image. Their sum is held firmly to the other such sums, which tells a share from its double.
    """

    def __init__(self, usual: Array, found: Histogram) -> None:
        blocks = np.clip(found.with_share(OWN_SHARE).sum() / LINKED_SITES, 1, MOST_BLOCKS)
        # An inbred sample does not show how heterozygous another one is.
        inbreeding = found.inbreeding()
        self._firm, self._loose = (
            (1 - inbreeding) * shape * blocks + inbreeding * LOOSE for shape in (FIRM, LOOSE)
        )
        self._parts = usual[IS_PAIR] / (MIRRORED @ usual[IS_PAIR])

    def improved(self, factors: Array, counted: Array, exposure: Array) -> Array:
        """One step of expectation and maximization, from the sites that each cause has got."""
        improved = (ARTIFACT_FIRMNESS + counted) / (ARTIFACT_FIRMNESS + exposure)
        pairs, sums, scale = self._sums(factors)
        gain = self._parts * (self._loose + (self._firm - self._loose) * pairs / sums)
        sites, room = (one.sum(axis=1)[:, IS_PAIR] for one in (counted, exposure))
        improved[..., IS_PAIR] = ((sites + gain) / (room + self._parts * self._firm / scale))[
            :, None
        ]
        return improved

    def log_chance(self, factors: Array) -> Array:
        pairs, sums, scale = self._sums(factors)
        of_pairs = self._loose * np.log(pairs / sums) + self._firm * np.log(sums / scale)
        of_artifacts = (ARTIFACT_FIRMNESS * (np.log(factors) - factors))[..., ~IS_PAIR]
        return of_pairs @ self._parts + of_artifacts.sum(axis=(1, 2))

    def _sums(self, factors: Array) -> tuple[Array, Array, Array]:
        """The factors of the pairs, of each together with its mirror image, and their mean."""
        pairs, weights = factors[:, 0, IS_PAIR], self._parts * self._firm
        return pairs, (pairs * self._parts) @ MIRRORED, (pairs @ weights / weights.sum())[:, None]
