"""Phases a partition's records by the likelihoods of the reads that they were called from."""

import functools
import itertools
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from gpfdask.caller.balance import ODDS_AGAINST_FOREIGN, odds_of_minority
from gpfdask.caller.genotypes import LEAST_QUALITY
from gpfdask.caller.likelihoods import OUTLIER
from gpfdask.caller.sites import Site
from gpfdask.haplotypes.pile import Pile
from gpfdask.phasing.columns import Phase, numbers_at
from gpfdask.phasing.links import LONGEST_LINK, Observations, links_between
from gpfdask.phasing.seams import Phased, phase_partition
from gpfdask.reads.genome import coordinate
from gpfdask.reads.ragged import Array
from gpfdask.variants import schema

CLEAR_LEAD = 5  # Phred, by which a read counts for an allele


def phased(table: pa.Table, is_owned: Array, sites: Sequence[Site], pile: Pile) -> Phased:
    """The owned records with their phase. The table, with its halo, was made from the `sites`."""
    phase = Phase.of(table)
    phase = phase._replace(alleles=np.sort(phase.alleles, axis=1))
    at = schema.coordinates(table)[phase.row]
    every = coordinate(*np.array([site[:2] for site in sites], np.int64).reshape(-1, 2).T)
    numbers = every.searchsorted(at)
    # A gVCF also has alleles that are too weak to call. And PS tells sites by their position.
    # Those of fractions come without reads: a mixture has no two haplotypes to phase.
    are_called = [site.qual >= LEAST_QUALITY and site.reads is not None for site in sites]
    is_usable = np.array(are_called, bool)[numbers]
    is_usable &= every.searchsorted(at, "right") == numbers + 1
    places = _places(phase.sample, at)
    is_near = np.diff(places) <= LONGEST_LINK
    chosen = np.flatnonzero(is_usable & (np.r_[False, is_near] | np.r_[is_near, False])[: len(at)])

    seen = _observations(phase, chosen, [sites[number] for number in numbers[chosen]], pile)
    doubts = 10 ** (-numbers_at(table, "GQ", phase.sample, phase.row) / 10)
    doubts[chosen] += _odds_of_foreign(seen, chosen)
    return phase_partition(table, is_owned, phase, links_between(seen, places, doubts), at)


def _places(sample: Array, at: Array) -> Array:
    """Rising numbers that lie as far apart as the sites do, as long as a link could join those."""
    steps = np.where(np.diff(sample), LONGEST_LINK + 1, np.diff(at).clip(0, LONGEST_LINK + 1))
    return np.r_[0, np.cumsum(steps)][: len(at)]


def _observations(phase: Phase, chosen: Array, sites: Sequence[Site], pile: Pile) -> Observations:
    """What each read shows at some rows of `phase`, for each of which the site is given."""
    in_pile, firsts, seconds = [np.empty(0, np.int64)], [np.empty(0)], [np.empty(0)]
    rows = zip(sites, phase.sample[chosen].tolist(), phase.alleles[chosen].tolist(), strict=True)
    for site, sample, (one, other) in rows:
        assert site.reads
        own = site.reads.of_sample(sample)
        in_pile.append(site.reads.in_pile[own])
        firsts.append(site.reads.logs[one, own])
        seconds.append(site.reads.logs[other, own])
    reads, first, second = (
        pile.reads[np.concatenate(in_pile)],
        *map(np.concatenate, (firsts, seconds)),
    )
    most = reads["trust"].astype(np.int64) * (np.maximum(first, second) >= OUTLIER)
    lead = np.rint(10 * (first - second)).clip(-most, most).astype(np.int64)
    counts = list(map(len, itertools.islice(in_pile, 1, None)))
    return Observations(np.repeat(chosen, counts), reads["template"], lead)


def _odds_of_foreign(seen: Observations, chosen: Array) -> Array:
    """The odds that a site's rarer allele is in a few reads from elsewhere."""
    counts = [
        np.bincount(
            chosen.searchsorted(seen.site[sign * seen.lead >= CLEAR_LEAD]), None, len(chosen)
        )
        for sign in (1, -1)
    ]
    odds = np.array(
        list(map(functools.cache(odds_of_minority), *np.sort(counts, axis=0).tolist())), float
    )
    return np.minimum(10 ** (odds / 10) / ODDS_AGAINST_FOREIGN, 1)
