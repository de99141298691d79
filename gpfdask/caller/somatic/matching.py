"""Whether a tumour is its normal's, and how many of its reads are another person's.

Only the sites where the normal has nothing but ALT are used. No gain or loss of copies can bring
REF into a tumour there, as it shifts the shares at heterozygous sites.
"""

from dataclasses import dataclass

import numpy as np

from gpfdask.caller.allele_counts import ALT, REF, AlleleCounter, is_sound
from gpfdask.caller.contamination.estimate import NEGLIGIBLE, Contamination
from gpfdask.caller.fractions.curves import log_sum
from gpfdask.haplotypes.calling_intervals import CallingIntervals
from gpfdask.reads.genome import Spans
from gpfdask.reads.ragged import Array

MATCHES = "tumours' contamination"  # the key under which a run keeps them, by tumour
MOST_SITES = 1 << 13
SCRAMBLER = np.uint64(0x9E3779B97F4A7C15)  # odd, so no two SNPs get the same rank
LEAST_DEPTH, MOST_DEPTH, MOST_REF, FEWEST_SITES = 10, 200, 0.03, 5

SHARES = np.linspace(0, 1, 101) ** 2  # of the other person's reads, that are tried
ERROR_RATES = np.array([3e-4, 1e-3, 3e-3, 1e-2])
# The other's share of REF at such a site, with its chance under the neutral model.
OTHERS_REF, CHANCES = np.array([0, 0.5, 1]), np.array([1 / 2, 1 / 3, 1 / 6])
ODD_SITES = 0.02  # have any share of REF, as in a repeat
OTHER_PERSON = 0.6  # from this share on, the tumour is not the normal's


@dataclass(frozen=True)
class OwnAlleles:
    """A sample's reads at those of its SNPs whose hashes are lowest."""

    snps: Array
    counts: Array  # by SNP: REF and ALT

    @staticmethod
    def of(counter: AlleleCounter, spans: Spans) -> "OwnAlleles":
        snps = counter.own_alleles
        snps = snps[CallingIntervals.of(spans, counter.genome).locate(snps >> 2) >= 0]
        counts = counter.count(snps)[:, 0]
        is_used = is_sound(counts) & (counts[:, REF] + counts[:, ALT] >= LEAST_DEPTH)
        return OwnAlleles._lowest(snps[is_used], counts[is_used][:, [REF, ALT]])

    def __add__(self, other: "OwnAlleles") -> "OwnAlleles":
        return self._lowest(np.r_[self.snps, other.snps], np.r_[self.counts, other.counts])

    @staticmethod
    def _lowest(snps: Array, counts: Array) -> "OwnAlleles":
        kept = np.argsort(snps.astype(np.uint64) * SCRAMBLER)[:MOST_SITES]
        return OwnAlleles(snps[kept], counts[kept])


def foreign_share(tumour: OwnAlleles, normal: OwnAlleles) -> Contamination | None:
    """The share of the tumour's reads that are not the normal's person's. None if sites are few."""
    is_homozygous = normal.counts[:, 0] <= MOST_REF * normal.counts.sum(axis=1)
    counts = tumour.counts[np.isin(tumour.snps, normal.snps[is_homozygous])]
    if len(counts) < FEWEST_SITES:
        return None
    scaled = np.round(counts * np.minimum(MOST_DEPTH / counts.sum(axis=1, keepdims=True), 1))
    kinds, sites = np.unique(scaled, axis=0, return_counts=True)
    logs = log_sum(np.stack([_by_site(kinds, rate) @ sites for rate in ERROR_RATES], axis=-1))
    prior = np.gradient(SHARES) / (SHARES + 0.02)
    prior[[0, -1]] += prior.sum() * np.array([1, 0.1])  # clean, and swapped
    posterior = np.exp(logs - logs.max()) * prior
    posterior /= posterior.sum()
    share, low, high = SHARES[posterior.cumsum().searchsorted([0.5, 0.025, 0.975])].round(4)
    return Contamination(*map(float, (share, low, high, posterior[SHARES > NEGLIGIBLE].sum())))


def is_other_person(found: Contamination | None) -> bool:
    return bool(found and found.is_sure and found.share >= OTHER_PERSON)


def _by_site(counts: Array, error_rate: float) -> Array:
    """Log likelihoods by share and site."""

    def binomial(ref_shares: Array) -> Array:
        shares = ref_shares.clip(error_rate, 1 - error_rate)[..., None]
        return np.moveaxis(np.log(shares) * counts[:, 0] + np.log1p(-shares) * counts[:, 1], -2, -1)

    usual = log_sum(binomial(np.outer(SHARES, OTHERS_REF) + error_rate) + np.log(CHANCES))
    anything = np.linspace(0.01, 0.75, 50)
    return np.logaddexp(usual, log_sum(binomial(anything)) + np.log(ODD_SITES / len(anything)))
