"""Whether a tumour is its normal's, and how many of its reads are another person's.

Only the sites where the normal has nothing but ALT are used. No gain or loss of copies can bring
REF into a tumour there, as it shifts the shares at heterozygous sites.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpfdask.caller.allele_counts import ALT, REF, AlleleCounter, is_sound
from gpfdask.caller.contamination.estimate import NEGLIGIBLE, Contamination
from gpfdask.caller.fractions.curves import log_sum
from gpfdask.haplotypes.calling_intervals import CallingIntervals
from gpfdask.reads.genome import BASE_CODES, Spans
from gpfdask.reads.ragged import Array

MATCHES = "tumours' contamination"  # the key under which a run keeps them, by tumour
MOST_SITES = 1 << 13
SCRAMBLER = np.uint64(0x9E3779B97F4A7C15)  # odd, so no two SNPs get the same rank
LEAST_DEPTH, MOST_DEPTH, MOST_REF, FEWEST_SITES = 10, 200, 0.03, 5

SHARES = np.linspace(0, 1, 101) ** 2  # of the other person's reads, that are tried
ERROR_RATES = np.geomspace(3e-4, 1e-2, 6)
# Damage turns C and G into REF at a further rate. A site has one of some multiples of the sample's.
DAMAGE, BY_CONTEXT = np.geomspace(1e-3, 0.03, 5), np.array([0, 0.5, 1, 3])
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
    is_used = np.isin(tumour.snps, normal.snps[is_homozygous])
    if np.count_nonzero(is_used) < FEWEST_SITES:
        return None
    is_fragile = np.isin(tumour.snps & 3, BASE_CODES[list(b"CG")])
    sound, fragile = (tumour.counts[is_used & own] for own in (~is_fragile, is_fragile))
    by_rate = [_fit(sound, [rate]) + _fit_fragile(fragile, rate) for rate in ERROR_RATES]
    logs = log_sum(np.stack(by_rate, axis=-1))
    prior = np.gradient(SHARES) / (SHARES + 0.02)
    prior[[0, -1]] += prior.sum() * np.array([1, 0.1])  # clean, and swapped
    posterior = np.exp(logs - logs.max()) * prior
    posterior /= posterior.sum()
    share, low, high = SHARES[posterior.cumsum().searchsorted([0.5, 0.025, 0.975])].round(4)
    belief = posterior[SHARES > NEGLIGIBLE].sum()
    return Contamination(float(share), float(low), float(high), float(belief))


def is_other_person(found: Contamination | None) -> bool:
    return bool(found and found.is_sure and found.share >= OTHER_PERSON)


def _fit_fragile(counts: Array, error_rate: float) -> Array:
    """Like `_fit`, for a sample that is as likely to have some level of damage as none."""
    damaged = [_fit(counts, list(error_rate + level * BY_CONTEXT)) for level in DAMAGE]
    any_level = log_sum(np.stack(damaged, axis=-1)) - np.log(len(DAMAGE))
    return np.asarray(np.logaddexp(_fit(counts, [error_rate]), any_level))


def _fit(counts: Array, error_rates: Sequence[float]) -> Array:
    """The log likelihood of each of SHARES. Each site has one of the rates of errors."""
    scaled = np.round(counts * np.minimum(MOST_DEPTH / counts.sum(axis=1, keepdims=True), 1))
    kinds, sites = np.unique(scaled, axis=0, return_counts=True)

    def binomial(ref_shares: Array) -> Array:
        shares = ref_shares.clip(max=1 - error_rates[0])[..., None, :]
        return np.log(shares) * kinds[:, :1] + np.log1p(-shares) * kinds[:, 1:]

    shares = np.hstack([np.outer(SHARES, OTHERS_REF) + rate for rate in error_rates])
    chances = np.tile(CHANCES, len(error_rates)) / len(error_rates)
    anything = np.linspace(0.01, 0.75, 50)
    odd = log_sum(binomial(anything)) + np.log(ODD_SITES / len(anything))
    return np.asarray(np.logaddexp(log_sum(binomial(shares) + np.log(chances)), odd) @ sites)
