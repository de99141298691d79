"""The search for all haplotypes of a locus, of which each sample may have any shares."""

import itertools
from collections.abc import Sequence

import numpy as np

from gpfdask.caller.haplotypes import Pool, neighbours
from gpfdask.caller.molecule_chances import molecule_chances
from gpfdask.haplotypes.events import Haplotype, odds_against
from gpfdask.haplotypes.evidence import LocusReads
from gpfdask.haplotypes.loci import Locus
from gpfdask.reads.ragged import Array

MOST_ADDED = 12
LEAST_GAIN = 2.0  # log10 likelihood, by which a further haplotype must improve the fit
SHARE_OF_ODDS = 0.3  # against its new events, so that the simpler of two spellings wins
TRIED_SHARES = np.geomspace(3e-4, 0.7, 9)
ROUNDS = 25
FOR_EACH_BASE, MOST_BASES = 0.1, 100


def allowance(locus: Locus) -> float:
    """The log10 that is added to a locus's likelihoods, before reads are taken to fit nothing.

    Across a long indel reads are scored whole, so they bring more errors, and a rare one has few.
    """
    return FOR_EACH_BASE * min(max(locus.cut.insertion, locus.cut.deletion), MOST_BASES)


def shares_in(own: Array) -> Array:
    """The likeliest shares of some hypotheses, from one sample's chances by hypothesis and read."""
    own = own[:, own.max(axis=0) > 1.05 * own.min(axis=0)]  # the others only slow the search
    shares = np.full(len(own), 1 / len(own))
    for _ in range(ROUNDS if own.size else 0):
        shares, last = shares * (own / (shares @ own)).mean(axis=1), shares
        if abs(shares - last).max() < 1e-5:
            break
    return shares


def all_haplotypes(
    locus: Locus, pool: Pool, locus_reads: LocusReads, carried: Sequence[Sequence[Haplotype]]
) -> list[Haplotype]:
    """Start from those that the samples would carry as diploids, and add the best one at a time."""
    found = list(dict.fromkeys(itertools.chain(*carried)))
    if len(locus.events) == 1 and all(h in ((), tuple(locus.events)) for h in found):
        return [(), tuple(locus.events)]
    for _ in range(MOST_ADDED):
        pool.numbers(pool.unscored(neighbours(found, locus))[: pool.room])
        numbers, known = pool.numbers(found), set(itertools.chain(*found))
        everyone = molecule_chances(pool.logs + allowance(locus), locus_reads)
        odds = {e: odds_against(e, pool.genome) for e in set().union(*pool.haplotypes) - known}
        costs = [sum(odds.get(event, 0) for event in own) for own in pool.haplotypes]
        gains = -SHARE_OF_ODDS / 10 * np.array(costs, float)
        for first, last in itertools.pairwise(locus_reads.bounds.tolist()):
            gains += _gains(everyone[:, first:last], numbers)
        gains[numbers] = 0
        if gains.max() < LEAST_GAIN:
            break
        found.append(pool.haplotypes[gains.argmax()])
    return found


def _gains(own: Array, numbers: list[int]) -> Array:
    """How much each haplotype would improve the fit of one sample's mixture of some of them."""
    changes = own / (shares_in(own[numbers]) @ own[numbers]) - 1
    gains, helps = np.zeros(len(own)), changes.sum(axis=1) > 1
    changes = changes[helps]
    gains[helps] = np.max([np.log10(1 + share * changes).sum(axis=1) for share in TRIED_SHARES], 0)
    return np.maximum(gains, 0)
