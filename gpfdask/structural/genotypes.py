"""Genotypes all samples at an event, from the molecules across its junction and from depth."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpfdask.caller.sample_columns import MISSING, MOST_GQ
from gpfdask.caller.sites import SURE
from gpfdask.reads.ragged import Array
from gpfdask.structural.depth import Evidence
from gpfdask.structural.libraries import Sample

# The shares of a junction's molecules that each genotype gives, with their weights.
WITHOUT_IT = np.array([0.002, 0.02]), np.array([0.95, 0.05])
WITH_IT_ALONE = np.array([0.995, 0.95, 0.85]), np.array([0.8, 0.17, 0.03])
BIASES, BIAS_WEIGHTS = np.array([0.55, 1, 1.6]), np.array([0.15, 0.7, 0.15])  # of the odds
FRACTIONS = np.geomspace(0.004, 0.98, 16)  # that a subclone may give
NOISE, IMPRECISE_NOISE = 0.001, 0.005
MOST_BY_DEPTH = 6.0  # log10, since another event may change the depth too
DECISIVE = 3.0  # log10
ENOUGH_READS = 30  # expected, for depth to give a number of copies
IN_NORMAL = 0.2  # of a tumour's fraction; a normal with more has the event, or the same artefact


class Alleles(NamedTuple):
    """By sample, the molecules that count for a genotype."""

    reference: Array
    variant: Array
    found_share: float = 0.9  # of the variant's molecules, against the reference's
    is_precise: bool = True

    def likelihoods(self, shares: Array, weights: Array) -> Array:
        """Log10, by sample, under a mixture of the variant's shares along the last axis."""
        logs = self.variant[:, None] * np.log(shares) + self.reference[:, None] * np.log1p(-shares)
        return np.logaddexp.reduce(logs + np.log(weights), axis=1) / np.log(10)

    def by_copies(self, ploidy: Array, is_duplication: bool) -> Array:
        """Log10 likelihoods by sample and copies. A duplication keeps the reference's molecules."""
        columns = [self.likelihoods(*WITHOUT_IT)]
        for copies in range(1, ploidy.max() + 1):
            others = ploidy - copies * (not is_duplication)
            odds = (self.found_share * copies / np.maximum(others, 1))[:, None] * BIASES
            mixed = self.likelihoods(odds / (1 + odds), BIAS_WEIGHTS)
            columns.append(np.where(others > 0, mixed, self.likelihoods(*WITH_IT_ALONE)))
        return np.column_stack(columns)

    @property
    def odds_of_any_fraction(self) -> Array:
        """Phred odds that the junction is in some of the cells, and is no noise."""
        noise = np.array([NOISE if self.is_precise else IMPRECISE_NOISE])
        evenly = np.full(len(FRACTIONS), 1 / len(FRACTIONS))
        return 10 * (self.likelihoods(FRACTIONS, evenly) - self.likelihoods(noise, np.ones(1)))

    @property
    def fraction(self) -> Array:
        return self.variant / np.maximum(self.variant + self.reference, 1)


class Genotypes(NamedTuple):
    """Each sample's call at an event."""

    ploidy: Array
    copies: Array  # of the event, or MISSING
    quality: Array
    odds: Array  # Phred, for having it against not having it

    @staticmethod
    def of(likelihoods: Array, ploidy: Array) -> "Genotypes":
        """The likeliest, from log10 likelihoods by sample and copies of the event."""
        is_possible = np.arange(likelihoods.shape[1]) <= ploidy[:, None]
        phred = np.column_stack([10 * np.where(is_possible, likelihoods, -np.inf), 0 * ploidy])
        phred[:, -1] = -np.inf  # so that there is a second best
        second, best = np.sort(phred, axis=1)[:, -2:].T
        quality = np.minimum(best - second, MOST_GQ).round().astype(int) * (ploidy > 0)
        odds = np.maximum(best - phred[:, 0], 0)
        # A sure carrier stays one, even where one copy is as likely as two.
        copies = np.where((quality > 0) | (odds >= SURE), phred.argmax(axis=1), MISSING)
        return Genotypes(ploidy, copies, quality, odds)

    def with_subclones(self, alleles: Alleles, samples: Sequence[Sample]) -> "Genotypes":
        """A tumour has an event at any fraction, unless its normal shows as much of it."""
        copies, quality, odds = (column.copy() for column in self[1:])
        fraction, any_fraction = alleles.fraction, alleles.odds_of_any_fraction
        for at, sample in enumerate(samples):
            normal = sample.normal
            is_noise = normal is not None and self.copies[normal] == 0
            is_noise = is_noise and fraction[normal] >= IN_NORMAL * fraction[at]
            if sample.is_tumour and self.ploidy[at] and any_fraction[at] > 0 and not is_noise:
                odds[at] = max(odds[at], any_fraction[at])
                if copies[at] < 1:
                    copies[at], quality[at] = 1, min(round(odds[at]), MOST_GQ)
        return Genotypes(self.ploidy, copies, quality, odds)

    def is_somatic(self, samples: Sequence[Sample]) -> bool:
        """Whether a tumour has the event, and its normal surely lacks it."""
        lacks = (self.copies == 0) & (self.quality >= SURE)
        return any(
            copies > 0 and sample.normal is not None and lacks[sample.normal]
            for sample, copies in zip(samples, self.copies, strict=True)
        )


def by_depth(depth: Evidence, ploidy: Array, step: int) -> Array:
    """Log10 likelihoods by sample and copies of an event that adds `step` copies of a span."""
    ratios = 1 + step * np.arange(ploidy.max() + 1) / np.maximum(ploidy, 1)[:, None]
    logs = depth.likelihoods(ratios)
    return np.maximum(logs - logs.max(axis=1, keepdims=True), -MOST_BY_DEPTH)


def with_local_depth(
    logs: Array, depth: Evidence, ploidy: Array, samples: Sequence[Sample]
) -> Array:
    """Let depth tell how many copies have a duplication, but not whether any has.

    It is not corrected for repeats, and says nothing in a library of targets.
    """
    is_even = np.array([[sample.depth.profile.is_shotgun] for sample in samples])
    variant = logs[:, 1:] + by_depth(depth, ploidy, 1)[:, 1:] * is_even
    lost = logs[:, 1:].max(axis=1, initial=-1e9) - variant.max(axis=1, initial=-1e9)
    return np.column_stack([logs[:, 0], variant + lost[:, None]])


def copy_numbers(genotypes: Genotypes, depth: Evidence, step: int) -> Array:
    """What the genotypes imply, unless depth is sure of another number."""
    ploidy, copies = np.maximum(genotypes.ploidy, 1), genotypes.copies
    implied, shown = ploidy + step * copies, np.round(np.nan_to_num(depth.ratio) * ploidy)
    logs = depth.likelihoods(np.column_stack([implied, shown]) / ploidy[:, None])
    is_shown = (depth.expected >= ENOUGH_READS) & (logs[:, 1] - logs[:, 0] > DECISIVE)
    # A change in only some of the cells is nearest to the normal number, yet is surely a change.
    change = np.nan_to_num(depth.ratio - 1)
    is_changed = (step * change > 0) & (depth.likelihoods(1 + change[:, None])[:, 0] > DECISIVE)
    is_shown &= ~(is_changed & (shown == ploidy))
    return np.where(copies == MISSING, MISSING, np.where(is_shown, shown, implied)).astype(int)
