"""Calls the mutations of one patient's tumours in one partition."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gpfdask.caller.contamination.estimate import Contamination
from gpfdask.caller.fractions import verdicts
from gpfdask.caller.fractions.evidence import Evidence, LocusEvidence, SiteEvidence
from gpfdask.caller.fractions.verdicts import PHRED, WRITTEN, Verdict
from gpfdask.caller.somatic.catalogues import Catalogue
from gpfdask.caller.somatic.causes import GERMLINE, PANEL, UNMATCHED, Causes, Priors
from gpfdask.caller.somatic.matching import is_other_person
from gpfdask.haplotypes.events import Haplotype, odds_against
from gpfdask.haplotypes.loci import Locus
from gpfdask.haplotypes.mismatches import OWN_SHARE
from gpfdask.reads.genome import BASE_CODES, Spans

IN_ANOTHER_TUMOUR = math.log(0.1)  # the prior of a mutation that another of the patient's has
INHERITED_READS = 6  # of a SNP in the normal, from which it is not even scored
LONG_REPEAT = 20
FOREIGN_BELOW = 0.5  # the fraction up to which an allele may be a paralog's


class SampleCall(NamedTuple):
    genotype: str | None
    ad: list[int]
    fraction: float
    reasons: tuple[str, ...] | None  # the filters that a tumour fails; None for a normal


class Mutation(NamedTuple):
    contig: int
    pos: int
    alleles: list[str]  # REF and one ALT
    odds: float  # Phred, in the best tumour
    reasons: tuple[str, ...]
    frequency: float | None  # in the germline resource
    samples: dict[str, SampleCall]


@dataclass
class PatientCaller:
    evidence: Evidence  # of the tumours, and last of their normal if they have one
    foreign: Sequence[Contamination | None]  # by tumour
    resource: Catalogue | None
    panel: Catalogue | None
    thinned: list[tuple[int, int, int]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.tumours = range(len(self.foreign))
        self.normal = len(self.tumours) if len(self.evidence.samples) > len(self.tumours) else None

    def mutations(self, spans: Spans, circular: Collection[int]) -> Iterator[Mutation]:
        inherited = self._inherited()
        for locus in self.evidence.loci(spans, circular, self.tumours):
            if not _has_only(locus, inherited):
                yield from self._at(LocusEvidence(self.evidence, locus))

    def _inherited(self) -> set[int]:
        """The SNPs that the normal plainly has."""
        if self.normal is None:
            return set()
        snps, counts, depths = self.evidence.molecules[self.normal].counted
        return set(snps[counts >= np.maximum(OWN_SHARE * depths, INHERITED_READS)].tolist())

    def _at(self, found: LocusEvidence) -> list[Mutation]:
        (contig, start, end), origin = found.locus.extent, found.locus.origin
        if found.reads.is_thinned:
            self.thinned.append((contig, start - origin, end - origin))
        mutations: list[Mutation] = []
        latest: dict[tuple[Haplotype, ...], int] = {}  # by the haplotypes that have it
        for place in found.places:
            site = found.at(place, ())
            for allele in site.alts:
                if not (new := self._mutation(site, allele)):
                    continue
                carriers = tuple(own for own in found.haplotypes if site.event(allele) in own)
                if carriers in latest and (mnv := _joined(mutations[latest[carriers]], new)):
                    mutations[latest[carriers]] = mnv
                else:
                    latest[carriers] = len(mutations)
                    mutations.append(new)
        return mutations

    def _mutation(self, site: SiteEvidence, allele: int) -> Mutation | None:
        priors = self._priors(site, allele)
        normal = None if self.normal is None else site.curves(self.normal, allele)
        causes = [
            Causes(site.curves(tumour, allele), normal, priors, self.foreign[tumour])
            for tumour in self.tumours
        ]
        if not any(own.is_worth_a_record for own in causes):
            return None
        found = [self._doubted(own.verdict(), site, allele, n) for n, own in enumerate(causes)]
        best = max(found, key=lambda verdict: (not verdict.reasons, verdict.odds))
        if not best.reasons:
            found = [
                self._doubted(own.verdict(IN_ANOTHER_TUMOUR), site, allele, n)
                if old.reasons
                else old
                for n, (own, old) in enumerate(zip(causes, found, strict=True))
            ]
        texts, tallies = site.spelled([0, allele])
        calls = {}
        for number, sample in enumerate(self.evidence.samples):
            ad = tallies.ad[number].tolist()
            if number == self.normal:
                genotype, reasons = None if GERMLINE in best.reasons else "0/0", None
            else:
                genotype, reasons = _genotype(found[number], best, ad), found[number].reasons
            fraction = float(site.fractions[number, allele]) if ad[1] else 0.0
            calls[sample.name] = SampleCall(genotype if any(ad) else None, ad, fraction, reasons)
        locus = site.of_locus.locus
        where = locus.extent.contig, site.place - locus.origin
        return Mutation(*where, texts, best.odds, best.reasons, priors.frequency or None, calls)

    def _priors(self, site: SiteEvidence, allele: int) -> Priors:
        event, genome = site.event(allele), site.of_locus.pool.genome
        return Priors(
            verdicts.log_prior(event, genome),
            -odds_against(event, genome) / PHRED,
            (self.resource.frequency(event) or 0.0) if self.resource else None,
            site.of_locus.locus.longest_repeat >= LONG_REPEAT,
        )

    def _doubted(self, verdict: Verdict, site: SiteEvidence, allele: int, tumour: int) -> Verdict:
        if verdict.odds >= WRITTEN:
            verdict = verdict.doubted(*verdicts.signs(site, tumour, allele, FOREIGN_BELOW))
        if self.panel and self.panel.frequency(site.event(allele)) is not None:
            verdict = verdict.doubted(PANEL)
        return verdict.doubted(UNMATCHED) if is_other_person(self.foreign[tumour]) else verdict


def _has_only(locus: Locus, snps: set[int]) -> bool:
    return all(
        not event.growth and event.start << 2 | int(BASE_CODES[event.bases[0]]) in snps
        for event in locus.events
    )


def _genotype(own: Verdict, best: Verdict, ad: list[int]) -> str | None:
    """A tumour has ALT if it fares as the record does. Else ALT is absent, or in doubt."""
    if ad[1] and own.reasons == best.reasons and own.odds >= min(best.odds, WRITTEN):
        return "0/1"
    return "0/0" if not ad[1] or own.odds < WRITTEN else None


def _joined(first: Mutation, second: Mutation) -> Mutation | None:
    """Two changes of bases on the same haplotypes as one MNV, if they touch and fare alike."""
    are_bases = all(len(ref) == len(alt) for ref, alt in (first.alleles, second.alleles))
    touch = first.pos + len(first.alleles[0]) == second.pos
    if not (are_bases and touch and first.reasons == second.reasons):
        return None
    alleles = [one + other for one, other in zip(first.alleles, second.alleles, strict=True)]
    return first._replace(alleles=alleles, odds=min(first.odds, second.odds))
