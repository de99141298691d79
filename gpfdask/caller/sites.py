"""From the haplotypes of a locus to its sites, one for each position at which alleles start."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpfdask.caller import genotypes
from gpfdask.caller.annotations import Tallies, tally
from gpfdask.caller.candidates import Locus
from gpfdask.caller.events import Haplotype, odds_against, spell, with_events
from gpfdask.caller.evidence import Witnesses
from gpfdask.caller.haplotypes import Pool
from gpfdask.caller.likelihoods import OUTLIER, phred_likelihoods
from gpfdask.caller.pile import Pile
from gpfdask.reads.ragged import Array

DELETED, NON_REF = "*", "<NON_REF>"


class Site(NamedTuple):
    contig: int
    pos: int
    alleles: list[str]  # REF first
    qual: float
    ploidy: Array  # by sample; 0 where there is nothing to call
    pl: Array
    tallies: Tallies
    phase: Array  # by sample: its phase set, or 0; and the allele of its first copy


class Allele(NamedTuple):
    events: Haplotype  # those that start at the site, or the deletion that covers it
    is_deleted: bool = False


REFERENCE = Allele(())


class Genotyper:
    """Judges each site of a locus against the background of the haplotypes that were found."""

    def __init__(
        self, locus: Locus, pool: Pool, pile: Pile, witnesses: Witnesses, ploidy: Array
    ) -> None:
        self.locus, self.pool, self.pile, self.witnesses, self.ploidy = (
            locus,
            pool,
            pile,
            witnesses,
            ploidy,
        )

    def sites(self, carried: Sequence[Sequence[Haplotype]], for_gvcf: bool) -> list[Site]:
        backgrounds = list(dict.fromkeys(itertools.chain(*carried)))
        called: list[tuple[Site, list[list[int]]]] = []
        written: Haplotype = ()
        for place in sorted({event.anchor for haplotype in backgrounds for event in haplotype}):
            allele_of = {haplotype: _allele(haplotype, place, written) for haplotype in backgrounds}
            site, alleles = self._site(place, allele_of, for_gvcf)
            if site:
                written += tuple(event for allele in alleles for event in allele.events)
                copies = [[_number(allele_of[h], alleles) for h in own] for own in carried]
                called.append((site, copies))
        if len(called) > 1:
            _phase(called)
        return [site for site, _ in called]

    def _site(
        self, place: int, allele_of: dict[Haplotype, Allele], for_gvcf: bool
    ) -> tuple[Site | None, list[Allele]]:
        genome = self.pool.genome
        highest = max(self.ploidy.tolist())
        alts = [a for a in dict.fromkeys(allele_of.values()) if a.events and not a.is_deleted]
        alleles = [REFERENCE, *sorted(alts[: genotypes.most_candidates(highest)], key=_by_length)]
        alleles += [allele for allele in allele_of.values() if allele.is_deleted][:1]
        logs = np.array([self._logs(place, allele, allele_of) for allele in alleles])
        odds = [
            0.0 if a.is_deleted else sum(odds_against(e, genome) for e in a.events) for a in alleles
        ]
        pl = phred_likelihoods(logs, self.witnesses, self.ploidy)
        least = 0.0 if for_gvcf else genotypes.LEAST_QUALITY
        most = genotypes.most_alleles(highest)
        kept, qual = genotypes.borne_out(pl, self.ploidy, np.array(odds, float), least, most)
        alleles = list(itertools.compress(alleles, kept.tolist()))
        ends = [event.end for allele in alleles if not allele.is_deleted for event in allele.events]
        if not ends:
            return None, []

        end = max(place + 1, *ends)
        texts = [
            DELETED if a.is_deleted else spell(a.events, genome, place, end).decode()
            for a in alleles
        ]
        is_changed = for_gvcf or len(alleles) < len(logs)
        logs = logs[kept]
        if for_gvcf:
            texts, logs = [*texts, NON_REF], np.vstack([logs, _non_ref(logs)])
        if is_changed:
            pl = phred_likelihoods(logs, self.witnesses, self.ploidy)
        tallies = tally(self.pile, self.witnesses, logs, (place, end), OUTLIER)
        phase = np.zeros((len(self.ploidy), 2), np.int64)
        pos = place - self.locus.origin
        return Site(
            self.locus.extent.contig, pos, texts, qual, self.ploidy, pl, tallies, phase
        ), alleles

    def _logs(self, place: int, allele: Allele, allele_of: dict[Haplotype, Allele]) -> Array:
        """Each read's likelihood for an allele: the best, over the backgrounds."""
        if allele.is_deleted:
            haplotypes = [haplotype for haplotype, own in allele_of.items() if own.is_deleted]
        else:
            bare = (
                tuple(e for e in haplotype if e not in own.events)
                for haplotype, own in allele_of.items()
            )
            haplotypes = [with_events(haplotype, allele.events) for haplotype in bare]
        first, *others = numbers = list(set(self.pool.numbers(haplotypes)))
        return self.pool.logs[numbers].max(axis=0) if others else self.pool.logs[first]


def _allele(haplotype: Haplotype, place: int, written: Haplotype) -> Allele:
    for event in haplotype:
        if event.anchor < place < event.end and event in written:
            return Allele((event,), is_deleted=True)
    return Allele(tuple(event for event in haplotype if event.anchor == place))


def _by_length(allele: Allele) -> tuple[int, list[bytes]]:
    return sum(event.growth for event in allele.events), [event.bases for event in allele.events]


def _number(allele: Allele, alleles: Sequence[Allele]) -> int:
    if allele.is_deleted:
        return len(alleles) - 1
    return alleles.index(allele) if allele in alleles else 0


def _non_ref(logs: Array) -> Array:
    """An unseen allele fits a read as the middle one of those that it does not favour."""
    return np.median(np.sort(logs, axis=0)[:-1], axis=0)


def _phase(called: Sequence[tuple[Site, list[list[int]]]]) -> None:
    """Join a diploid's heterozygous sites, where its genotypes are those of its haplotypes."""
    for sample in np.flatnonzero(called[0][0].ploidy == 2).tolist():
        members = []
        for site, copies in called:
            low, high = sorted(copies[sample])
            count = len(site.alleles) * (len(site.alleles) + 1) // 2
            if low != high and site.pl[sample, :count].argmin() == high * (high + 1) // 2 + low:
                members.append((site, copies[sample]))
        if len(members) > 1:
            first_site, (one, other) = members[0]
            for site, alleles in members:
                site.phase[sample] = first_site.pos + 1, alleles[one > other]
