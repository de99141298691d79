"""Bounds the reads of a crowded locus, and tells for which samples its search was cut short.

Every bound depends on the locus alone, so that it is the same in any partition.
"""

from collections.abc import Sequence

import numpy as np

from gpfdask.caller.haplotypes import Pool
from gpfdask.caller.sites import NO_LIMIT, Site
from gpfdask.haplotypes.events import Haplotype, with_events
from gpfdask.haplotypes.loci import Locus
from gpfdask.haplotypes.pile import Pile

FEW_EVENTS = 8  # a locus with more gets fewer reads in proportion
LEAST_READS_PER_COPY = 50
CUT_SHORT = 10  # the GQ of a sample with a candidate that was never tried


def thinned_for(locus: Locus, pile: Pile, ploidy: int) -> Pile:
    """The pile, set to give a locus with many candidates fewer reads of each sample."""
    if len(locus.events) <= FEW_EVENTS:
        return pile
    usual, least = pile.thresholds.most_scored, LEAST_READS_PER_COPY * max(ploidy, 2)
    most = min(max(usual * FEW_EVENTS // len(locus.events), least), usual)
    return pile._replace(thresholds=pile.thresholds._replace(most_scored=most))


def cut_short(locus: Locus, pool: Pool, carried: Sequence[Sequence[Haplotype]]) -> list[int]:
    """The samples whose reads show an event that their haplotypes lack, and were not tried with."""
    if not locus.dropped and pool.room:
        return []
    found = []
    for sample, (own, shown) in enumerate(zip(carried, locus.shown, strict=True)):
        lacked = shown.intersection(locus.events + locus.dropped).difference(*own)
        if pool.unscored(with_events(haplotype, [e]) for haplotype in own for e in lacked):
            found.append(sample)
    return found


def marked(site: Site, samples: list[int]) -> Site:
    """A site of a locus whose search was cut short for some samples, which are unsure there."""
    limits = np.full(len(site.ploidy), NO_LIMIT)
    limits[samples] = CUT_SHORT
    return site.limited(limits)._replace(is_bounded=True)
