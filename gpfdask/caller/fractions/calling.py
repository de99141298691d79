"""Calls alleles at any fraction as sites, which a VCF, a gVCF and the callable regions can hold.

A sample's genotype lists the alleles that it has, whatever their shares: a mixture is 0/1, even in
a haploid. Its PL are the costs of listing an allele that it lacks, or of leaving one out.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gpfdask.caller.calling import Calls
from gpfdask.caller.doubts import Doubts
from gpfdask.caller.edges import Edges
from gpfdask.caller.fractions import verdicts
from gpfdask.caller.fractions.curves import ANY_SHARE, HALF, WHOLE, as_errors
from gpfdask.caller.fractions.evidence import Evidence, LocusEvidence, SiteEvidence
from gpfdask.caller.fractions.verdicts import PHRED, WRITTEN, Verdict
from gpfdask.caller.genotypes import genotypes_in_order
from gpfdask.caller.sample_columns import MOST_GQ
from gpfdask.caller.sites import SURE, Site
from gpfdask.haplotypes.events import Haplotype, odds_against
from gpfdask.reads.genome import Spans
from gpfdask.reads.ragged import Array

MOST_ALTS = 4
MAJOR = 0.2  # a doubtful allele with less leaves no doubt about the genotype of most copies
# Rare changes on the same reads are a NUMT's or a paralog's, but in a microbe another strain's.
FOREIGN_BELOW, LARGEST_MICROBE = 0.2, 20_000_000
MARGIN = 40  # Phred: what passes here must pass the germline prior too, when gVCFs are joined
READ_WORTH = 3  # Phred, against an allele that half the reads would have


class Judged(NamedTuple):
    """One allele in one sample."""

    verdict: Verdict
    against_half: float  # Phred, that half of the reads have it

    @property
    def is_written(self) -> bool:
        """Whether it gets a record, if only a filtered one."""
        return self.verdict.odds >= WRITTEN or verdicts.ONE_STRAND in self.verdict.reasons

    def cost(self, is_listed: bool) -> float:
        """The cost of the opposite genotype."""
        odds = self.verdict.odds
        return max(odds + MARGIN if is_listed else min(SURE - odds, self.against_half), 1)


def call_fractions(
    evidence: Evidence,
    spans: Spans,
    circular: Collection[int],
    mitochondria: Collection[int],
    for_gvcf: bool,
) -> Calls:
    """Search each locus once, for a VCF and, if asked, for a gVCF."""
    sites: dict[bool, list[Site]] = {False: [], True: []}  # by whether they are for a gVCF
    thinned, pile, bases = [], evidence.pile, evidence.genome.bases
    for locus in evidence.loci(spans, circular, range(len(evidence.samples))):
        found, (contig, start, end) = LocusEvidence(evidence, locus), locus.extent
        if found.reads.is_thinned:
            thinned.append((contig, start - locus.origin, end - locus.origin))
        # GQ stays: what is left out is the rarest, and a common one would show in the pile-up.
        is_bounded = found.is_bounded
        judged = list(_judged_sites(found, contig in mitochondria))
        doubts = Doubts(locus, found.pool, pile, found.reads, found.carried)
        edges = Edges(locus, bases, pile, found.reads, [found.haplotypes] * len(found.carried))
        for is_gvcf in [False] + [True] * for_gvcf:
            own = [site for one in judged if (site := one.site(is_gvcf))]
            own = [site._replace(is_bounded=is_bounded) for site in own]
            sites[is_gvcf] += edges.limit(doubts.limit(own))
    return Calls.of(sites, thinned, spans)


def is_slight(site: Site) -> bool:
    """Whether a site is filtered, and too rare in all samples to put their genotypes in doubt."""
    ad = site.tallies.ad
    return bool(site.reasons) and bool((ad[:, 0] > (1 - MAJOR) * ad.sum(axis=1)).all())


def _judged_sites(found: LocusEvidence, is_mitochondrion: bool) -> Iterator["_JudgedSite"]:
    written: Haplotype = ()
    for place in found.places:
        if (evidence := found.at(place, written)).alts:
            yield (site := _JudgedSite(evidence, is_mitochondrion))
            written += tuple(e for allele in site.passing for e in evidence.alleles[allele].events)


class _JudgedSite:
    def __init__(self, evidence: SiteEvidence, is_mitochondrion: bool) -> None:
        self.evidence, self.is_mitochondrion, locus = evidence, is_mitochondrion, evidence.of_locus
        self.where = locus.locus.extent.contig, evidence.place - locus.locus.origin
        self.ploidy = [min(sample.ploidy.at(*self.where), 2) for sample in locus.source.samples]
        alleles = range(len(evidence.alleles))
        self.judged = [[self._judge(s, a) for a in alleles] for s in range(len(self.ploidy))]
        self.passes = np.array([[not j.verdict.reasons for j in own] for own in self.judged])
        self.odds = np.array([[j.verdict.odds for j in own] for own in self.judged])
        self.odds[~np.array([[j.is_written for j in own] for own in self.judged])] = -np.inf
        self.odds[np.equal(self.ploidy, 0)], self.passes[np.equal(self.ploidy, 0)] = -np.inf, False
        self.ranked = sorted(evidence.alts, key=lambda allele: -self.odds[:, allele].max())
        self.passing = [a for a in self.ranked if self.passes[:, a].any()][:MOST_ALTS]

    def site(self, is_gvcf: bool) -> Site | None:
        """The site of the alleles that pass, or else of the best, with its filters."""
        evidence, listed, best = self.evidence, self.passes.copy(), self.ranked[0]
        sample = int(self.odds[:, best].argmax())
        reasons = () if self.passing else self.judged[sample][best].verdict.reasons
        if self.odds[sample, best] == -np.inf:
            return None
        listed[sample, best] |= bool(reasons) and not is_gvcf  # a gVCF has no filters
        deleted = [n for n, allele in enumerate(evidence.alleles) if allele.is_deleted]
        kept = [0, *sorted(self.passing or [best]), *deleted]
        texts, tallies = evidence.spelled(kept, is_gvcf)
        rows = [
            self._pl(number, kept, listed[number, kept], int(depth) if is_gvcf else None)
            for number, depth in enumerate(tallies.dp)
        ]
        pl = np.zeros((len(rows), max(len(own) for _, own in rows)), np.int64)
        for row, (_, own) in zip(pl, rows, strict=True):
            row[: len(own)] = own
        ploidy, phase = np.array([n for n, _ in rows]), np.zeros((len(rows), 3), np.int64)
        qual = max(self.odds[:, best].max(), 0) + SURE if self.passing else 0.0
        # A mitochondrion's are those of AD, which is all that joining gVCFs has.
        fractions = None if self.is_mitochondrion else evidence.fractions[:, kept[1:]]
        site = Site(*self.where, texts, qual, ploidy, pl, tallies, phase)
        site = site._replace(reasons=reasons, fractions=fractions)
        return None if is_gvcf and is_slight(site) else site

    def _judge(self, sample: int, allele: int) -> Judged:
        evidence = self.evidence
        own, event = evidence.curves(sample, allele), evidence.event(allele)
        genome = evidence.of_locus.pool.genome
        prior, inherited = verdicts.log_prior(event, genome), -odds_against(event, genome) / PHRED
        errors, half = as_errors(own), own.given(HALF)
        as_inherited = inherited + np.logaddexp(half, own.given(WHOLE) - math.log(2))
        true = float(np.logaddexp(prior + own.given(ANY_SHARE), as_inherited))
        verdict = Verdict.of(true, verdicts.artifacts(own, errors, prior))
        # A common REF is there, even if only at the start of an amplicon's reads.
        if verdict.odds >= WRITTEN and (allele or evidence.fractions[sample, 0] < MAJOR):
            is_individual = evidence.of_locus.source.samples[sample].is_individual
            has_paralogs = self.is_mitochondrion or is_individual or len(genome) > LARGEST_MICROBE
            below = FOREIGN_BELOW * has_paralogs
            verdict = verdict.doubted(*verdicts.signs(evidence, sample, allele, below))
        return Judged(verdict, PHRED * (errors - half))

    def _pl(
        self, sample: int, kept: Sequence[int], listed: Array, depth: int | None
    ) -> tuple[int, list[int]]:
        """A sample's ploidy and PL. With a `depth`, the last allele is <NON_REF>."""
        if not self.ploidy[sample]:
            return 0, []
        costs = [self.judged[sample][a].cost(x) for a, x in zip(kept, listed, strict=True)]
        has = set(np.flatnonzero(listed).tolist())
        if not has:  # too few reads to show even REF
            has, costs = {0}, [0] + [self.judged[sample][a].against_half for a in kept[1:]]
            costs = [max(cost, 0) for cost in costs]
        costs += [] if depth is None else [min(READ_WORTH * depth, MOST_GQ)]
        ploidy = len(has) if len(has) > 1 else self.ploidy[sample]
        in_order = genotypes_in_order(len(costs), ploidy)
        # Another allele need not replace a haploid's REF, to be there.
        may_stay = {0} & has if ploidy == 1 else set()
        changes = [(set(genotype) ^ has) - may_stay for genotype in in_order]
        return ploidy, [round(sum(costs[allele] for allele in own)) for own in changes]
