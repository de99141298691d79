"""Turns the haplotypes of a locus into sites, one for each position at which alleles start."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpfdask.caller import genotypes
from gpfdask.caller.annotations import INFORMATIVE, Tallies, tally
from gpfdask.caller.haplotypes import Pool
from gpfdask.caller.likelihoods import LEAST_YIELD, OUTLIER, Context, phred_likelihoods
from gpfdask.caller.mate_overlaps import counted_once
from gpfdask.haplotypes.events import Haplotype, odds_against, spell, with_events
from gpfdask.haplotypes.evidence import LocusReads
from gpfdask.haplotypes.loci import Locus
from gpfdask.haplotypes.pile import Pile
from gpfdask.reads.ragged import Array

DELETED, NON_REF = "*", "<NON_REF>"
NO_LIMIT = 1 << 30
SURE = 20  # GQ
DROPPED_ALLELE = 10  # the GQ of a sample whose reads have an allele that is just too weak to call


class SiteReads(NamedTuple):
    """The reads that a site was judged by."""

    in_pile: Array
    bounds: Array  # where each sample's begin, and the last one's end
    logs: Array  # their likelihoods, by allele and read

    def of_sample(self, sample: int) -> slice:
        return slice(self.bounds[sample], self.bounds[sample + 1])


class Site(NamedTuple):
    contig: int
    pos: int
    alleles: list[str]  # REF first
    qual: float
    ploidy: Array  # by sample; 0 where there is nothing to call
    pl: Array
    tallies: Tallies
    # By sample: its phase set, or 0; the allele of its first copy; and 1 if it is in a cluster of
    # heterozygous sites, at one locus.
    phase: Array
    # By sample. A haploid's PL cannot show that ALT may be another allele, which is not listed.
    most_gq: Array | int = NO_LIMIT
    reads: SiteReads | None = None
    # Where fractions are called: the filters that it fails, and the fractions by sample and ALT.
    reasons: tuple[str, ...] = ()
    fractions: Array | None = None
    is_bounded: bool = False  # the search of its locus was cut short for some sample
    # By sample, whether its haplotypes at the site's locus hold a long insertion.
    is_beside_insertion: Array | bool = False

    def limited(self, limits: Array) -> "Site":
        """The site with each sample's GQ limited. REF keeps its PL, since some variant is there."""
        pl = np.minimum(self.pl, limits[:, None])
        plain = (0, self.alleles.index(DELETED)) if DELETED in self.alleles else (0,)
        for sample, copies in enumerate(self.ploidy.tolist()):
            kept = _genotypes_of(plain, copies)
            pl[sample, kept] = self.pl[sample, kept]
        return self._replace(pl=pl, most_gq=np.minimum(limits, self.most_gq))


@functools.cache
def _genotypes_of(alleles: tuple[int, ...], ploidy: int) -> list[int]:
    """Where in PL the genotypes are that have only these alleles."""
    return [
        sum(math.comb(allele + copy, copy + 1) for copy, allele in enumerate(genotype))
        for genotype in itertools.combinations_with_replacement(alleles, ploidy)
    ]


class Allele(NamedTuple):
    events: Haplotype  # those that start at the site, or the deletion that covers it
    is_deleted: bool = False

    @property
    def growth(self) -> int:
        return sum(event.growth for event in self.events)

    def odds(self, genome: memoryview) -> float:
        return 0.0 if self.is_deleted else sum(odds_against(e, genome) for e in self.events)

    def text(self, genome: memoryview, start: int, end: int) -> str:
        return DELETED if self.is_deleted else spell(self.events, genome, start, end).decode()


REFERENCE = Allele(())
Backgrounds = dict[Haplotype, Allele]  # the haplotypes found, with their alleles at one site


class Judgement(NamedTuple):
    """The alleles that the reads support at a site."""

    alleles: list[Allele]
    logs: Array  # the reads' log likelihoods, by allele and read
    pl: Array  # for a gVCF, with <NON_REF>
    qual: float
    limits: Array | None = None  # of each sample's GQ

    @property
    def has_variant(self) -> bool:
        return any(allele.events and not allele.is_deleted for allele in self.alleles)

    def lacks(self, allele: Allele) -> bool:
        return not allele.is_deleted and allele not in self.alleles


Review = Callable[["Genotyper", Judgement, Backgrounds], Judgement]


@dataclass
class Genotyper:
    """Judges each site of a locus against the background of the haplotypes that were found."""

    locus: Locus
    pool: Pool
    pile: Pile
    locus_reads: LocusReads
    ploidy: Array
    sheared: Array  # by sample: how far its reads may start anywhere, unlike an amplicon's
    contamination: Array  # by sample
    for_gvcf: bool
    is_molecule: Array | None = None  # by the pile's `row`, if any read is

    def sites(self, carried: Sequence[Sequence[Haplotype]], review: Review) -> list[Site]:
        """The sites of the samples' haplotypes. `review` may change a judgement."""
        haplotypes = list(dict.fromkeys(itertools.chain(*carried)))
        called: list[tuple[Site, list[list[int]]]] = []
        written: Haplotype = ()
        for place in sorted({event.anchor for haplotype in haplotypes for event in haplotype}):
            allele_of = {
                haplotype: allele_at(haplotype, place, written) for haplotype in haplotypes
            }
            found = self._judge(allele_of)
            if found.has_variant and (judged := review(self, found, allele_of)).has_variant:
                written += tuple(event for allele in judged.alleles for event in allele.events)
                copies = [[_number(allele_of[h], judged.alleles) for h in own] for own in carried]
                site = self._site(place, judged)
                lacks = [any(found.lacks(allele_of[h]) for h in own) for own in carried]
                if any(lacks):
                    site = site.limited(np.where(lacks, DROPPED_ALLELE, NO_LIMIT))
                called.append((site, copies))
        if len(called) > 1:
            _phase(called)
        return [site for site, _ in called]

    def _judge(self, backgrounds: Backgrounds) -> Judgement:
        highest, seen = max(self.ploidy.tolist()), dict.fromkeys(backgrounds.values())
        alts = [allele for allele in seen if allele.events and not allele.is_deleted]
        if len(alts) > 1:
            alts = sorted(alts[: genotypes.most_candidates(highest)], key=by_length)
        alleles = [REFERENCE, *alts]
        alleles += [allele for allele in seen if allele.is_deleted][:1]
        logs = np.array([self.logs_of(allele, backgrounds) for allele in alleles])
        pl = self._pl(logs, alleles)
        odds = np.array([allele.odds(self.pool.genome) for allele in alleles], float)
        least = 0.0 if self.for_gvcf else genotypes.LEAST_QUALITY
        kept, qual = genotypes.select_alleles(
            pl, self.ploidy, odds, least, genotypes.most_alleles(highest)
        )
        if not all(kept.tolist()):
            alleles, logs = list(itertools.compress(alleles, kept)), logs[kept]
            pl = self._pl(logs, alleles)
        if self.for_gvcf and len(alleles) > 1:
            pl = self._pl(with_non_ref(logs), alleles)
        return Judgement(alleles, logs, pl, qual)

    def tallied(
        self, place: int, alleles: list[Allele], logs: Array, is_open: bool
    ) -> tuple[list[str], Tallies, Array]:
        """The alleles' texts and tallies, and the likelihoods by which the reads were counted.

        A list that `is_open` gets <NON_REF>.
        """
        ends = (event.end for allele in alleles if not allele.is_deleted for event in allele.events)
        end = max(place + 1, *ends)
        texts = [allele.text(self.pool.genome, place, end) for allele in alleles]
        if is_open:
            texts, logs = [*texts, NON_REF], with_non_ref(logs)
        if any(allele.growth for allele in alleles):
            logs = self._by_bases(logs, alleles)
        counted = counted_once(logs, self.locus_reads, self.pile, self.is_molecule)
        (tallies,) = tally(self.pile, self.locus_reads, counted, np.array([(place, end)]), OUTLIER)
        return texts, tallies, logs

    def _site(self, place: int, judged: Judgement) -> Site:
        alleles, logs, pl, qual, limits = judged
        texts, tallies, logs = self.tallied(place, alleles, logs, self.for_gvcf)
        contig, pos = self.locus.extent.contig, place - self.locus.origin
        phase = np.zeros((len(self.ploidy), 3), np.int64)
        reads = SiteReads(self.locus_reads.in_pile, self.locus_reads.bounds, logs)
        site = Site(contig, pos, texts, qual, self.ploidy, pl, tallies, phase, reads=reads)
        return site if limits is None else site.limited(limits)

    def _pl(self, logs: Array, alleles: Sequence[Allele]) -> Array:
        genome, events = self.pool.genome, [event for allele in alleles for event in allele.events]
        place, bases, growth = events[0].start if events else 0, b"", np.zeros(len(logs))
        if any(event.growth for event in events):
            growth[: len(alleles)] = self.growth(alleles)
        else:
            bases = bytes([genome[place]]) + b"".join([event.bases for event in events])
        sequence = self.pool.bases, np.array([place]), np.array([list(bases)], np.uint8)
        context = Context(*sequence, growth, self.sheared, self.contamination)
        return phred_likelihoods(logs, self.locus_reads, self.ploidy, context)[0]

    def growth(self, alleles: Sequence[Allele]) -> list[float]:
        """The share by which each allele's length adds to the reads that touch the locus."""
        return [self.pool.added_starts(a.events) / self.pool.mean_starts for a in alleles]

    def _by_bases(self, logs: Array, alleles: Sequence[Allele]) -> Array:
        """The likelihoods for AD, in which no read favours a long indel for its length alone."""
        yields = [max(1 + growth, LEAST_YIELD) for growth in self.growth(alleles)]
        if (lead := math.log10(max(yields) / min(yields))) < INFORMATIVE / 2:
            return logs
        best = logs.max(axis=0)
        return np.where(logs >= best - lead - INFORMATIVE, best, logs)

    def logs_of(self, allele: Allele, backgrounds: Backgrounds) -> Array:
        """Each read's likelihood for an allele: the best, over the backgrounds."""
        numbers = set(self.pool.numbers(haplotypes_of(allele, backgrounds)))
        return functools.reduce(np.maximum, [self.pool.logs[number] for number in numbers])


def haplotypes_of(allele: Allele, backgrounds: Backgrounds) -> list[Haplotype]:
    """An allele on each of the backgrounds."""
    if allele.is_deleted:
        return [haplotype for haplotype, own in backgrounds.items() if own.is_deleted]
    return [
        haplotype if own == allele else _exchanged(haplotype, own, allele)
        for haplotype, own in backgrounds.items()
    ]


def allele_at(haplotype: Haplotype, place: int, written: Haplotype) -> Allele:
    for event in haplotype:
        if event.anchor < place < event.end and event in written:
            return Allele((event,), is_deleted=True)
    return Allele(tuple(event for event in haplotype if event.anchor == place))


def _exchanged(haplotype: Haplotype, own: Allele, other: Allele) -> Haplotype:
    return with_events(tuple([e for e in haplotype if e not in own.events]), other.events)


def by_length(allele: Allele) -> tuple[int, list[bytes]]:
    return allele.growth, [event.bases for event in allele.events]


def _number(allele: Allele, alleles: Sequence[Allele]) -> int:
    if allele.is_deleted:
        return len(alleles) - 1
    return alleles.index(allele) if allele in alleles else 0


def with_non_ref(logs: Array) -> Array:
    """Add each read's likelihood for <NON_REF>: the median of the alleles it does not favour."""
    ranked, others = np.sort(logs, axis=0), len(logs) - 1
    return np.vstack([logs, (ranked[(others - 1) // 2] + ranked[others // 2]) / 2])


def _phase(called: Sequence[tuple[Site, list[list[int]]]]) -> None:
    """Join a diploid's heterozygous sites, where its genotypes are those of its haplotypes."""
    for sample, ploidy in enumerate(called[0][0].ploidy.tolist()):
        members = []
        for site, copies in called if ploidy == 2 else ():
            low, high = sorted(copies[sample])
            count = len(site.alleles) * (len(site.alleles) + 1) // 2
            if low != high and site.pl[sample, :count].argmin() == high * (high + 1) // 2 + low:
                members.append((site, copies[sample]))
        if len(members) > 1:
            first_site, (one, other) = members[0]
            for site, alleles in members:
                site.phase[sample] = first_site.pos + 1, alleles[one > other], 1
