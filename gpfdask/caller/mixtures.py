"""Doubts a haploid's REF where nearly as many reads have another allele.

Likelihoods only ask which allele leads. But with two strains, a collapsed repeat or an unclipped
primer, 45 reads of 100 are no errors, and the lead means little.
"""

import math

import numpy as np

from gpfdask.caller.balance import odds_of_minority
from gpfdask.caller.sites import NO_LIMIT, Site
from gpfdask.jit import helper

AGAINST_MIXTURE = 40  # Phred
USUAL_QUALITY = 30


@helper
def most_haploid_gq(refs: int, alts: int, alt_qualities: float) -> float:
    """The Phred odds against an even mixture: that the ALT reads are errors, or a small share."""
    as_errors = AGAINST_MIXTURE + 10 * math.log10(2) * (refs + alts) - alt_qualities
    return max(as_errors, odds_of_minority(alts, refs), 0.0)


def limited_by_mixture(site: Site) -> Site:
    """Limit the haploids that have REF at another sample's site, as their blocks would be."""
    if 1 not in site.ploidy.tolist():
        return site
    is_mixed = (site.ploidy == 1) & (site.pl[:, 0] == 0) & site.tallies.ad[:, 1:].any(axis=1)
    if not is_mixed.any():
        return site
    limits = np.full(len(is_mixed), NO_LIMIT)
    for sample in np.flatnonzero(is_mixed).tolist():
        refs, *others = site.tallies.ad[sample].tolist()
        limits[sample] = max(most_haploid_gq(refs, max(others), USUAL_QUALITY * max(others)), 1)
    return site.limited(limits)
