"""Bounds the search of a crowded locus, and tells for which samples it was cut short.

Every bound depends on the locus alone, so that it is the same in any partition.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from gpfdask.caller.haplotypes import Pool, neighbours
from gpfdask.caller.sites import NO_LIMIT, Site
from gpfdask.haplotypes.events import Haplotype, with_events
from gpfdask.haplotypes.evidence import LocusReads
from gpfdask.haplotypes.loci import Locus
from gpfdask.haplotypes.pile import Pile
from gpfdask.reads.ragged import Array

FEW_EVENTS = 8  # a locus with more is searched with fewer reads in proportion
LEAST_READS_PER_COPY = 50
CUT_SHORT = 10  # the GQ of a sample with a candidate that was never tried


def thinned_for_search(locus: Locus, pile: Pile, reads: LocusReads, ploidy: Array) -> Pile | None:
    """The pile, set to give a deep and crowded locus fewer reads. None if it can afford them all.

    They are enough to find the haplotypes, but not to tell a paralog's share from a half.
    """
    if len(locus.events) <= FEW_EVENTS:
        return None
    by_events = pile.thresholds.most_scored * FEW_EVENTS // len(locus.events)
    most = max(by_events, LEAST_READS_PER_COPY * max(*ploidy.tolist(), 2))
    if np.diff(reads.bounds).max() <= most:
        return None
    return pile._replace(thresholds=pile.thresholds._replace(most_scored=most))


def score_for_sites(locus: Locus, pool: Pool, carried: Sequence[Sequence[Haplotype]]) -> None:
    """Score all that the sites of some haplotypes will ask for, which is cheaper in one batch."""
    haplotypes = list(itertools.chain(*carried))
    if events := sorted(set(itertools.chain(*haplotypes))):
        pool.numbers(haplotypes + neighbours(haplotypes, locus._replace(events=events, seeds=[])))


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
