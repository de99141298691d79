"""Weighs a true allele against each other cause of its reads, and names the reasons to doubt it."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from gpfdask.caller.annotations import INFORMATIVE
from gpfdask.caller.fractions.curves import GOOD_RATIO, Curves, log_sum
from gpfdask.caller.fractions.evidence import TELLING, SiteEvidence
from gpfdask.haplotypes.events import Event, odds_against
from gpfdask.reads.ragged import Array

WEAK, DAMAGE, SLIPPAGE, ONE_STRAND = "WeakEvidence", "Damage", "Slippage", "StrandBias"
POOR_BASES, LOW_MAPQ, READ_ENDS, FOREIGN = "PoorBases", "LowMapQ", "ReadEnds", "ForeignReads"
REASONS = {
    WEAK: "The sample's errors explain the reads of ALT as well",
    DAMAGE: "The damage that the sample has in one read orientation explains ALT",
    SLIPPAGE: "The sample's slips in such repeats explain ALT",
    ONE_STRAND: "ALT is nearly absent from one strand or orientation, on which REF is well read",
    POOR_BASES: "ALT is on one strand alone, and mostly in poor bases",
    LOW_MAPQ: "The reads of ALT map poorly, so they may be another copy's",
    READ_ENDS: "ALT lies only at the ends of its reads, unlike REF",
    FOREIGN: "The reads of ALT have other rare changes too, or no mates here, as a paralog's do",
}

PHRED = 10 / math.log(10)  # for each natural log
SNP_ODDS = 59.0  # Phred, against one given SNP: about four are expected in a megabase
RARER, LEAST_INDEL_ODDS = 25.0, 55.0  # an indel is that much rarer than in the germline
ONE_STRAND_ODDS = 15.0  # against such an artifact, rather than a true allele
WRITTEN = -15.0  # Phred odds, from which a doubtful allele gets a filtered record

LEAST_MAPQ, MOSTLY = 30, 0.8
END, BY_CHANCE = 15, 0.002  # bases from a read's end, and how seldom all of ALT may lie there
MISREAD_SHARE = 0.03  # of all reads: more than chance makes poor bases agree
SHORT_INDEL = 4
LINKED, MNV = 2, 3  # further changes in a foreign read, which lie over so many bases away


class Verdict(NamedTuple):
    odds: float  # Phred, for a true allele
    reasons: tuple[str, ...]  # none if it passes

    @staticmethod
    def of(true: float, rivals: Mapping[str, float]) -> "Verdict":
        """From the log of each cause's prior and likelihood. The likeliest rival is named."""
        odds = PHRED * (true - float(log_sum(np.array(list(rivals.values())))))
        return Verdict(odds, () if odds >= 0 else (max(rivals, key=rivals.__getitem__),))

    def doubted(self, *reasons: str) -> "Verdict":
        return self._replace(reasons=(*self.reasons, *reasons))


def log_prior(event: Event, genome: memoryview) -> float:
    """The log of the chance that a sample has this very event in some of its cells."""
    if not event.growth:
        return -SNP_ODDS / PHRED
    return -max(odds_against(event, genome) + RARER, LEAST_INDEL_ODDS) / PHRED


def artifacts(own: Curves, errors: float, prior: float) -> dict[str, float]:
    """The rivals of a true allele with this `prior`, by the filters that name them."""
    name = SLIPPAGE if own.noise.is_slippage else DAMAGE if own.noise.is_damage else WEAK
    return {name: errors, ONE_STRAND: prior - ONE_STRAND_ODDS / PHRED + own.one_strand}


def signs(site: SiteEvidence, sample: int, allele: int, foreign_below: float) -> Iterator[str]:
    """The signs that an allele's reads mislead. Only a rare one is taken for foreign."""
    (rows, leads), fraction = site.leads(sample, allele), site.fractions[sample, allele]
    alts, others = (rows[sign * leads > math.log10(TELLING)] for sign in (1, -1))
    if not len(alts) or fraction > MOSTLY:
        return
    reads, event = site.of_locus.source.pile.reads, site.event(allele)
    if np.median(reads["mapq"][alts]) < LEAST_MAPQ:
        yield LOW_MAPQ
    if not event.growth and _is_misread(leads, reads["is_reverse"][rows]):
        yield POOR_BASES
    if abs(event.growth) <= SHORT_INDEL and _is_at_ends(reads[alts], reads[others], event):
        yield READ_ENDS
    if fraction < foreign_below and abs(event.growth) <= SHORT_INDEL:
        own, usual = (_strays(site, sample, rows, event) for rows in (alts, others))
        # Damage leaves rare changes in any read.
        is_linked = np.median(own) >= LINKED + 3 * usual.sum() // max(len(usual), 1)
        if is_linked or _lack_mates(site.of_locus.source.lacks_mate, alts, others):
            yield FOREIGN


def _is_misread(leads: Array, is_reverse: Array) -> bool:
    """Whether one strand alone has ALT, often and mostly in poor bases, as after a homopolymer."""
    has_alt, is_poor = leads > INFORMATIVE, abs(leads) < math.log10(GOOD_RATIO)
    poor = np.count_nonzero(has_alt & is_poor)
    is_often = poor >= max(2, has_alt.sum() / 2, MISREAD_SHARE * len(leads))
    return bool(is_often and is_poor.mean() < 0.5 and len(np.unique(is_reverse[has_alt])) == 1)


def _is_at_ends(alts: Array, others: Array, event: Event) -> bool:
    own, usual = (
        np.minimum(event.start - reads["first"], reads["last"] - event.end)
        for reads in (alts, others)
    )
    farthest = np.sort(own)[len(own) * 9 // 10]  # but for the odd error among many
    share = (np.count_nonzero(usual <= farthest) + 1) / (len(usual) + 1)
    molecules = len(np.unique(alts["template"][own <= farthest]))
    return bool(farthest <= END and share < 0.5 and share**molecules < BY_CHANCE)


def _lack_mates(lacks_mate: Array, alts: Array, others: Array) -> bool:
    """Whether the mates of most reads of ALT map elsewhere or not at all, unlike the others'."""
    lacking, usual = lacks_mate[alts].sum(), (lacks_mate[others].sum() + 1) / (len(others) + 1)
    chance = usual**lacking * (1 - usual) ** (len(alts) - lacking)
    return bool(2 * lacking > len(alts) and usual < 0.5 and chance < BY_CHANCE)


def _strays(site: SiteEvidence, sample: int, rows: Array, event: Event) -> Array:
    """How many other rare changes each of some reads has."""
    source = site.of_locus.source
    strays, rows = source.molecules[sample].strays, rows - source.pile.bounds[sample]
    if not len(rows):
        return rows
    near = strays.take(slice(*strays.read.searchsorted([rows.min(), rows.max() + 1])))
    reads = near.read[abs((near.snp >> 2) - event.start) > MNV]
    return np.asarray(reads.searchsorted(rows, "right") - reads.searchsorted(rows))
