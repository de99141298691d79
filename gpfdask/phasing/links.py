"""Links between heterozygous sites, from the fragments that show an allele at two of them.

A link depends only on what lies within `REACH` of either of its sites.
"""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from gpfdask.reads.ragged import Array

LONGEST_LINK = 1000  # bases
REACH = 2 * LONGEST_LINK  # a link is weighed against the others of its sites, and they by theirs
MOST_SKIPPED = 5  # of a fragment's sites, between two that it links
MOST_LEAD = 40  # Phred: the most that a fragment tells of one site
CHIMERAS = 0.002  # the share of fragments that change from one haplotype to the other
LEAST_DOUBT = 0.001  # the odds that a good site is no true heterozygote
# Where a paralog adds two copies, three fragments in four fit one phase by chance, and not half.
WORTH_IN_A_PARALOG = math.log(3 / 4, 1 / 2)
LEAST_QUALITY = 20  # Phred odds of a link, against the other phase and against none
UNITS = 100  # of a log10, in which the evidence is summed as whole numbers


class Observations(NamedTuple):
    """What reads show at sites. A site is a heterozygous genotype, so it has one sample."""

    site: Array  # numbered by sample, and then along the genome
    fragment: Array  # the hash of the read's name
    lead: Array  # whole Phred odds for the site's first allele, against its second


class Links(NamedTuple):
    first: Array  # the earlier site
    second: Array
    is_crossed: Array  # the first allele of one lies with the second of the other
    quality: Array


class _Pairs(NamedTuple):
    """Pairs of sites, with the log10 likelihoods of their fragments against that with no link."""

    first: Array
    second: Array
    straight: Array
    crossed: Array


def links_between(seen: Observations, places: Array, doubts: Array) -> Links:
    """The links that can be believed.

    `places` are by site, and far apart for different samples. `doubts` are the odds that a site is
    no true heterozygote, and so has no phase.
    """
    first, second, straight, crossed = _pairs(_by_fragment(seen), places)
    best = np.maximum(straight, crossed)
    # Fragments that fit neither phase show three haplotypes, as those of a paralog do. One of the
    # two sites is to blame, so each then needs more evidence for its other links.
    doubts = doubts + LEAST_DOUBT
    blame = np.minimum((doubts[first] + doubts[second]) * _power(-best), 1) * (best < 0)
    blamed = np.zeros(len(doubts))
    for sites in (first, second):
        np.maximum.at(blamed, sites, blame)
    odds = _power(-abs(straight - crossed)) + (doubts[first] + doubts[second]) * _power(-best)
    odds += (blamed[first] + blamed[second]) * _power(-best * WORTH_IN_A_PARALOG)
    links = Links(first, second, crossed > straight, np.rint(-10 * np.log10(odds)).astype(np.int64))
    return _without_shortcuts(_chosen(links, links.quality >= LEAST_QUALITY))


def _power(exponents: Array) -> Array:
    return 10 ** exponents.clip(-100, 100)


def _chosen(links: Links, rows: Array) -> Links:
    return Links._make(column[rows] for column in links)


def _by_fragment(seen: Observations) -> Observations:
    """Sort by fragment and site. Mates that overlap count as the more telling one, or cancel."""
    order = np.lexsort((seen.site, seen.fragment))
    site, fragment, lead = (column[order] for column in seen)
    is_new = np.r_[True, (site[1:] != site[:-1]) | (fragment[1:] != fragment[:-1])]
    starts = np.flatnonzero(is_new[: len(site)])
    lead = np.maximum.reduceat(lead.clip(0), starts) + np.minimum.reduceat(
        lead.clip(None, 0), starts
    )
    starts, lead = starts[lead != 0], lead[lead != 0]
    return Observations(site[starts], fragment[starts], lead.clip(-MOST_LEAD, MOST_LEAD))


def _pairs(seen: Observations, places: Array) -> _Pairs:
    site, fragment, lead = seen
    at, found = places[site], []
    for step in range(1, MOST_SKIPPED + 2):
        is_pair = (fragment[step:] == fragment[:-step]) & (at[step:] - at[:-step] <= LONGEST_LINK)
        found.append(np.flatnonzero(is_pair) + np.array([[0], [step]]))
    one, other = np.hstack(found)
    pairs, pair_of = np.unique(site[one] * len(places) + site[other], return_inverse=True)
    likelihoods = (
        np.bincount(pair_of, _WORTH[MOST_LEAD + lead[one], MOST_LEAD + sign * lead[other]]) / UNITS
        for sign in (1, -1)
    )
    return _Pairs(*np.divmod(pairs, max(len(places), 1)), *likelihoods)


def _worth_of_fragments() -> Array:
    """By a fragment's leads at two sites: how much likelier it is if they are linked straight."""
    first = 1 / (1 + 10 ** (-np.arange(-MOST_LEAD, MOST_LEAD + 1) / 10))
    alike = np.outer(first, first) + np.outer(1 - first, 1 - first)
    return np.rint(UNITS * np.log10(2 * (alike * (1 - CHIMERAS) + (1 - alike) * CHIMERAS)))


_WORTH = _worth_of_fragments()


def _without_shortcuts(links: Links) -> Links:
    """Drop each link whose sites are joined by two better ones, since it could only be wrong."""
    links = _chosen(links, np.argsort(-links.quality, kind="stable"))
    better, is_kept = defaultdict[int, set[int]](set), []
    for first, second in zip(links.first.tolist(), links.second.tolist(), strict=True):
        is_kept.append(better[first].isdisjoint(better[second]))
        better[first].add(second)
        better[second].add(first)
    return _chosen(links, np.array(is_kept, bool))
