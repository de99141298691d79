"""A sample's sites by kind, depth and reads of ALT, and what can be read straight off them."""

from dataclasses import dataclass

import numpy as np
from propcache.api import cached_property

from gpfdask.caller.allele_counts import OWN_SHARE
from gpfdask.caller.contamination.evidence import FIRST_BIN, FREQUENCY_BINS, KINDS, SHAPE, Evidence
from gpfdask.reads.ragged import Array

GROUPS = 2 * KINDS  # of sites: each kind, with a transversion and with a transition
FREQUENCIES = (FREQUENCY_BINS[:-1] + FREQUENCY_BINS[1:]) / 2
HETEROZYGOUS_SHARE, HOMOZYGOUS_SHARE = 0.2, 0.7  # of the reads
FEWEST_TELLING_SITES, FEWEST_TELLING_READS = 4, 100  # at which the other would have another allele
PRIOR_SITES = 10


@dataclass
class Histogram:
    """Each array has a row for each cell that holds sites."""

    kind: Array
    is_transition: Array
    depth: Array
    alts: Array
    sites: Array

    @staticmethod
    def of(evidence: Evidence) -> "Histogram":
        kind, is_transition, depth, alts = np.unravel_index(evidence.cells, SHAPE)
        return Histogram(kind, is_transition, depth, alts, evidence.sites)

    @cached_property
    def group(self) -> Array:
        return 2 * self.kind + self.is_transition

    @cached_property
    def frequency(self) -> Array:
        """Of ALT in the population; 0 where it is not known."""
        return np.r_[np.zeros(FIRST_BIN), FREQUENCIES][self.kind]

    def with_share(self, least: float) -> Array:
        """The sites of each cell, if at least this share of their reads have ALT."""
        return self.sites * (self.alts >= least * self.depth)

    def are_enough(self) -> bool:
        """Whether the other individual would show at enough of the sample's homozygous sites."""
        telling = self.with_share(HOMOZYGOUS_SHARE) / 3
        telling += (self.sites - self.with_share(OWN_SHARE)) * self.frequency
        reads = telling @ self.depth
        return bool(telling.sum() >= FEWEST_TELLING_SITES and reads >= FEWEST_TELLING_READS)

    def balance(self) -> tuple[float, float]:
        """At heterozygous sites, the mean share of ALT, and its variance beyond sampling."""
        share = self.alts / self.depth
        sites = self.sites * (np.minimum(share, 1 - share) >= HETEROZYGOUS_SHARE)
        mean = (sites @ share + PRIOR_SITES / 2) / (sites.sum() + PRIOR_SITES)
        excess = sites @ ((share - mean) ** 2 - share * (1 - share) / (self.depth - 1))
        variance = excess / (sites.sum() + PRIOR_SITES)
        return float(mean), float(variance)

    def inbreeding(self) -> float:
        """From the lack of heterozygotes. The neutral model has two for each homozygote."""
        variants, homozygous = (self.with_share(x).sum() for x in (OWN_SHARE, HOMOZYGOUS_SHARE))
        heterozygous = variants - homozygous
        by_frequency = self.sites @ (2 * self.frequency * (1 - self.frequency))
        usual = max(heterozygous / 2 + homozygous, by_frequency)
        lack = 1 - (heterozygous + PRIOR_SITES) / (usual + PRIOR_SITES)
        return float(max(lack, 0) ** 3)  # some lack is chance, or a distant reference
