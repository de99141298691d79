"""Finds the alleles of one patient's tumours in one partition, and weighs their causes."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gpfdask.caller.contamination.estimate import Contamination
from gpfdask.caller.fractions import verdicts
from gpfdask.caller.fractions.evidence import Evidence, LocusEvidence, SiteEvidence
from gpfdask.caller.fractions.verdicts import PHRED
from gpfdask.caller.somatic.catalogues import Catalogue
from gpfdask.caller.somatic.causes import PANEL, UNMATCHED, CauseLikelihoods, Causes, Priors
from gpfdask.caller.somatic.matching import is_other_person
from gpfdask.haplotypes.events import Haplotype, odds_against
from gpfdask.haplotypes.loci import Locus
from gpfdask.haplotypes.mismatches import OWN_SHARE
from gpfdask.reads.genome import BASE_CODES, Spans

INHERITED_READS = 6  # of a SNP in the normal, from which it is not even scored
LONG_REPEAT = 20
FOREIGN_BELOW = 0.5  # the fraction up to which an allele may be a paralog's


class SampleAllele(NamedTuple):
    """An allele in one sample. A normal has only the first two."""

    ad: list[int]
    fraction: float
    likelihoods: CauseLikelihoods | None = None
    signs: tuple[str, ...] = ()  # the filters that it fails, however good its odds


class Allele(NamedTuple):
    contig: int
    pos: int
    alleles: list[str]  # REF and one ALT
    frequency: float | None  # in the germline resource
    carriers: tuple[Haplotype, ...]  # those of its locus that have it
    samples: dict[str, SampleAllele]
    is_bounded: bool  # its locus has more alleles than could be tried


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

    def alleles(self, spans: Spans, circular: Collection[int]) -> Iterator[Allele]:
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

    def _at(self, found: LocusEvidence) -> Iterator[Allele]:
        (contig, start, end), origin = found.locus.extent, found.locus.origin
        if found.reads.is_thinned:
            self.thinned.append((contig, start - origin, end - origin))
        is_bounded = found.is_bounded  # before its sites take up the pool's room
        for place in found.places:
            site = found.at(place, ())
            yield from filter(None, (self._allele(site, alt, is_bounded) for alt in site.alts))

    def _allele(self, site: SiteEvidence, allele: int, is_bounded: bool) -> Allele | None:
        priors, locus = self._priors(site, allele), site.of_locus.locus
        normal = None if self.normal is None else site.curves(self.normal, allele)
        causes = [
            Causes(site.curves(tumour, allele), normal, priors, self.foreign[tumour])
            for tumour in self.tumours
        ]
        if not any(own.is_worth_a_record for own in causes):
            return None
        texts, tallies = site.spelled([0, allele])
        samples = {}
        for number, sample in enumerate(self.evidence.samples):
            ad = tallies.ad[number].tolist()
            seen = SampleAllele(ad, float(site.fractions[number, allele]) if ad[1] else 0.0)
            if number != self.normal:
                seen = SampleAllele(
                    *seen[:2], causes[number].likelihoods, self._signs(site, allele, number)
                )
            samples[sample.name] = seen
        carriers = tuple(own for own in site.of_locus.haplotypes if site.event(allele) in own)
        where = locus.extent.contig, site.place - locus.origin
        return Allele(*where, texts, priors.frequency or None, carriers, samples, is_bounded)

    def _priors(self, site: SiteEvidence, allele: int) -> Priors:
        event, genome = site.event(allele), site.of_locus.pool.genome
        return Priors(
            verdicts.log_prior(event, genome),
            -odds_against(event, genome) / PHRED,
            (self.resource.frequency(event) or 0.0) if self.resource else None,
            site.of_locus.locus.longest_repeat >= LONG_REPEAT,
        )

    def _signs(self, site: SiteEvidence, allele: int, tumour: int) -> tuple[str, ...]:
        signs = list(verdicts.signs(site, tumour, allele, FOREIGN_BELOW))
        if self.panel and self.panel.frequency(site.event(allele)) is not None:
            signs.append(PANEL)
        return (*signs, UNMATCHED) if is_other_person(self.foreign[tumour]) else tuple(signs)


def _has_only(locus: Locus, snps: set[int]) -> bool:
    return all(
        not event.growth and event.start << 2 | int(BASE_CODES[event.bases[0]]) in snps
        for event in locus.events
    )
