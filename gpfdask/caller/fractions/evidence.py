"""Walks through the loci of some samples, and gives the evidence for each allele at each site."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from propcache.api import cached_property

from gpfdask.caller.annotations import Tallies
from gpfdask.caller.calling import Sample
from gpfdask.caller.fractions.candidates import RareCandidates
from gpfdask.caller.fractions.curves import BOTH_STRANDS, Curves
from gpfdask.caller.fractions.mixture import all_haplotypes, allowance, shares_in
from gpfdask.caller.fractions.noise import Noise, change_at, noise_of, substitution_noise
from gpfdask.caller.fractions.survey import FRACTIONS
from gpfdask.caller.haplotypes import Pool, search
from gpfdask.caller.likelihoods import LEAST_YIELD
from gpfdask.caller.mate_overlaps import molecules_among
from gpfdask.caller.molecule_chances import molecule_chances
from gpfdask.caller.sites import REFERENCE, Allele, Genotyper, allele_at, by_length
from gpfdask.haplotypes.calling_intervals import CallingIntervals
from gpfdask.haplotypes.events import Event, Haplotype, spell
from gpfdask.haplotypes.evidence import gather
from gpfdask.haplotypes.loci import Locus, loci_of
from gpfdask.haplotypes.mismatches import Molecules, orientations
from gpfdask.haplotypes.pile import pile_up
from gpfdask.haplotypes.unmapped_mates import UnmappedMates
from gpfdask.reads import flags
from gpfdask.reads.genome import Genome, Spans
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads

LONG_INSERTION = 15
TELLING = 10  # times likelier with one allele than with the others, for a read to show it


class Evidence:
    """The reads of some samples in one partition."""

    def __init__(
        self, reads: Reads, sample_of: Array, samples: Sequence[Sample], genome: Genome
    ) -> None:
        self.samples, self.genome = samples, genome
        shares = np.array([sample.duplicate_share for sample in samples])
        self.pile = pile = pile_up(reads, sample_of, shares, genome, FRACTIONS)
        self.mates = UnmappedMates.of(reads, sample_of, genome)
        self.orientation = side = orientations(reads, pile)
        self.molecules = [Molecules(pile, n, genome.bases, side) for n in range(len(samples))]
        self.slippage, self.sheared = np.array([one.slippage for one in samples]), 1.0 - shares
        is_lost = (reads.flag & flags.MATE_UNMAPPED != 0) | (reads.mate_contig != reads.contig)
        self.lacks_mate = (is_lost & (reads.flag & flags.PAIRED != 0))[pile.reads["row"]]
        self.is_molecule = molecules_among(reads)
        self.read_lengths = pile.reads["high"] - pile.reads["low"]

    def loci(self, spans: Spans, circular: Collection[int], of: Iterable[int]) -> Iterator[Locus]:
        """The loci at which one of some samples may have an allele."""
        intervals = CallingIntervals.of(spans, self.genome)
        found = RareCandidates(self.pile, self.mates, self.genome.bases, intervals, circular)
        for number in of:
            found.discover_in(self.molecules[number], self.samples[number])
        return itertools.chain.from_iterable(map(_parts_of, loci_of(found, circular)))


def _parts_of(locus: Locus) -> Iterator[Locus]:
    """Without indels, SNPs that do not touch are judged apart, with the others masked.

    A pool has too many haplotypes to score each against thousands of reads.
    """
    places = sorted({event.start for event in locus.events})
    runs = np.split(places, np.flatnonzero(np.diff(places) > 1) + 1)
    if locus.cut.has_indels or len(runs) == 1:
        yield locus
        return
    for own in (run.tolist() for run in runs):
        yield locus._replace(
            events=[event for event in locus.events if event.start in own],
            seeds=[],
            extent=locus.extent._replace(start=own[0], end=own[-1] + 1),
            neighbours=sorted({*locus.neighbours, *places}.difference(own)),
        )


class LocusEvidence:
    """The haplotypes of one locus, with each read's likelihood for them."""

    def __init__(self, source: Evidence, locus: Locus) -> None:
        self.source, self.locus, pile = source, locus, source.pile
        self.reads, segments = gather(pile, locus.extent, locus.cut, source.slippage)
        lengths = source.read_lengths[self.reads.in_pile]
        self.pool = Pool(locus, source.genome.bases, segments, lengths)
        two = np.full(len(source.samples), 2)
        self.carried = search(locus, self.pool, self.reads, two, pile.thresholds)
        self.haplotypes = all_haplotypes(locus, self.pool, self.reads, self.carried)
        self.scorer = Genotyper(
            locus,
            self.pool,
            pile,
            self.reads,
            two,
            source.sheared,
            np.zeros(len(two)),
            False,
            source.is_molecule,
        )

    @property
    def is_bounded(self) -> bool:
        """Whether the locus has more candidates or haplotypes than could be tried."""
        return bool(self.locus.dropped) or not self.pool.room

    @property
    def places(self) -> list[int]:
        return sorted({event.anchor for event in itertools.chain(*self.haplotypes)})

    def at(self, place: int, written: Haplotype) -> "SiteEvidence":
        """The alleles that start at a place. The `written` deletions that cover it make `*`."""
        backgrounds = {own: allele_at(own, place, written) for own in self.haplotypes}
        seen = dict.fromkeys(backgrounds.values())
        alts = sorted((one for one in seen if one.events and not one.is_deleted), key=by_length)
        alleles = [REFERENCE, *alts, *[one for one in seen if one.is_deleted][:1]]
        logs = np.array([self.scorer.logs_of(allele, backgrounds) for allele in alleles])
        return SiteEvidence(self, place, alleles, logs + allowance(self.locus))

    def misreadings(self, event: Event) -> list[Array]:
        """The changes of one base that make an event of commoner haplotypes, if they make it all.

        Damage in an inherited insertion looks like another insertion, and has the rate of a SNP.
        """
        found = [
            [change for source, change in self._one_base_from[own] if event not in source]
            for own in self.haplotypes
            if event in own
        ]
        return list(itertools.chain(*found)) if all(found) else []

    @cached_property
    def _one_base_from(self) -> dict[Haplotype, list[tuple[Haplotype, Array]]]:
        """For each haplotype, the commoner ones that differ in one base, with that change."""
        pool, found = self.pool, defaultdict[Haplotype, list[tuple[Haplotype, Array]]](list)
        if len(self.locus.events) == 1:
            return found
        texts = {
            own: np.frombuffer(spell(own, pool.genome, pool.start, pool.end), np.uint8)
            for own in self.haplotypes
        }
        for (source, old), (own, new) in itertools.permutations(texts.items(), 2):
            places = np.flatnonzero(old != new).tolist() if len(old) == len(new) else []
            if len(places) == 1 and self._shares[source] > self._shares[own]:
                found[own].append((source, change_at(old, places[0], int(new[places[0]]))))
        return found

    @cached_property
    def _shares(self) -> dict[Haplotype, float]:
        """Of the reads of all samples."""
        rows = self.pool.numbers(self.haplotypes)
        chances = molecule_chances(self.pool.logs[rows] + allowance(self.locus), self.reads)
        return dict(zip(self.haplotypes, shares_in(chances), strict=True))


@dataclass
class SiteEvidence:
    of_locus: LocusEvidence
    place: int
    alleles: list[Allele]  # REF first, and `*` last
    logs: Array  # by allele and read

    @property
    def alts(self) -> list[int]:
        return [n for n, allele in enumerate(self.alleles) if n and not allele.is_deleted]

    def event(self, allele: int) -> Event:
        """The allele's longest event. REF stands for the reversal of the first ALT."""
        return max(self.alleles[allele or 1].events, key=lambda event: abs(event.growth))

    def rows(self, sample: int) -> slice:
        return slice(*self.of_locus.reads.bounds[sample : sample + 2])

    def curves(self, sample: int, allele: int) -> Curves:
        source, reads, rows = self.of_locus.source, self.of_locus.reads, self.rows(sample)
        groups = 3 * source.orientation[reads.in_pile[rows]] + self._strands[rows]
        return Curves(self._ratios(sample, allele), groups, self._noise(sample, allele))

    def leads(self, sample: int, allele: int) -> tuple[Array, Array]:
        """A sample's reads, as rows of the pile, and the log10 lead of an allele in each."""
        rows = self.rows(sample)
        others = np.delete(self.logs[:, rows], allele, axis=0).max(axis=0)
        return self.of_locus.reads.in_pile[rows], self.logs[allele, rows] - others

    @cached_property
    def fractions(self) -> Array:
        """By sample and allele: its share of the copies. A longer allele gives more reads."""
        growth = np.outer(self.of_locus.source.sheared, self.of_locus.scorer.growth(self.alleles))
        copies = self._shares / np.maximum(1 + growth, LEAST_YIELD)
        return copies / copies.sum(axis=1, keepdims=True)

    def spelled(self, kept: Sequence[int], is_open: bool = False) -> tuple[list[str], Tallies]:
        """The texts and the tallies of some alleles. <NON_REF> follows, if the list `is_open`."""
        alleles = [self.alleles[number] for number in kept]
        logs = self.logs_among(kept)
        texts, tallies, _ = self.of_locus.scorer.tallied(self.place, alleles, logs, is_open)
        if max(allele.growth for allele in alleles) < LONG_INSERTION:
            return texts, tallies
        ad = tallies.ad.copy()
        ad[:, 0] = np.maximum(ad[:, 0], self._unseen_references(kept, ad[:, 1:].sum(axis=1)))
        return texts, tallies._replace(ad=ad, dp=ad.sum(axis=1))

    def logs_among(self, kept: Sequence[int]) -> Array:
        """The likelihoods of some alleles. A read that shows another favours none of them."""
        logs = self.logs[list(kept)]
        best = logs.max(axis=0)
        return np.where(self.logs.max(axis=0) - best > np.log10(TELLING), best, logs)

    def _noise(self, sample: int, allele: int) -> Noise:
        """That of the likeliest way in which errors make the allele."""
        source, event = self.of_locus.source, self.event(allele)
        own, changes = source.samples[sample], self.of_locus.misreadings(event) if allele else []
        ways = [noise_of(event, own, source.genome.bases)]
        ways += (substitution_noise(change, own) for change in changes)
        return max(ways, key=lambda way: way.rates.sum())

    def _unseen_references(self, kept: Sequence[int], alts: Array) -> Array:
        """Each sample's reads of REF, by the depth. Few can span a duplication to show it."""
        depths = np.array([own.depths.at(self.place) for own in self.of_locus.source.molecules])
        odds = self.fractions[:, 0] / (self.fractions[:, kept[1:]].sum(axis=1) + 1e-9)
        return np.minimum(np.where(alts, np.round(alts * odds), depths), depths)

    @cached_property
    def _chances(self) -> Array:
        return molecule_chances(self.logs, self.of_locus.reads)

    @cached_property
    def _shares(self) -> Array:
        samples = range(len(self.of_locus.source.samples))
        return np.array([shares_in(self._chances[:, self.rows(sample)]) for sample in samples])

    def _ratios(self, sample: int, allele: int) -> Array:
        own, others = self._chances[:, self.rows(sample)], self._shares[sample] + 1e-9
        others[allele] = 0
        return own[allele] / (others @ own / others.sum())

    @cached_property
    def _strands(self) -> Array:
        """The strand on which each read tells the alleles apart, together with its mate."""
        reads, tells = self.of_locus.reads, np.ptp(self.logs, axis=0) > np.log10(TELLING)
        strands, firsts = reads.is_reverse.astype(np.int64), np.flatnonzero(reads.mate >= 0)
        firsts = firsts[tells[reads.mate[firsts]]]
        strands[firsts] = np.where(tells[firsts], BOTH_STRANDS, strands[reads.mate[firsts]])
        return strands
