"""Finds the events that more molecules show than a sample's errors explain, however few that is."""

import math
from collections.abc import Collection

import numpy as np

from gpfdask.caller.calling import Sample
from gpfdask.caller.fractions.noise import INDEL_RATE, slip_rate
from gpfdask.haplotypes import signals
from gpfdask.haplotypes.calling_intervals import CallingIntervals
from gpfdask.haplotypes.candidates import Candidates
from gpfdask.haplotypes.events import Event, Haplotype
from gpfdask.haplotypes.mismatches import GOOD_QUALITY, Molecules
from gpfdask.haplotypes.pairhmm import CHANCE
from gpfdask.haplotypes.pile import Pile
from gpfdask.haplotypes.substitution_errors import changes_of
from gpfdask.haplotypes.unmapped_mates import UnmappedMates
from gpfdask.reads.genome import BASE_LETTERS
from gpfdask.reads.ragged import Array

LEAST_SCORE = 3.5  # log10 of a likelihood ratio; a call needs about 7
LEAST_SLIP_SCORE = 2.5  # lower, since alignments hide the gaps near the ends of reads
LONG_GAP = 5  # the reads of such an indel are aligned in several ways, so they are assembled
BREAK_RATE, LEAST_BREAK_SCORE = 1e-3, 2.0  # of clips and long gaps around any one place
ASSEMBLED_SNP_RATE = 1e-3
ASSEMBLED_QUALITY = 5  # a poor base breaks the path of its read, and a rare allele has few


class RareCandidates(Candidates):
    """Only the reads with a gap or a clip are assembled, so that a rare allele's stand out."""

    def __init__(
        self,
        pile: Pile,
        mates: UnmappedMates,
        bases: Array,
        intervals: CallingIntervals,
        circular: Collection[int],
    ) -> None:
        super().__init__(_broken(pile), mates, bases, intervals, circular)

    def discover_in(self, molecules: Molecules, sample: Sample) -> None:
        self._depths, self._slippage, number = molecules.depths, sample.slippage, molecules.sample
        for snp, count in zip(*_likely_snps(molecules, sample), strict=True):
            super()._add((Event(snp >> 2, (snp >> 2) + 1, bytes([BASE_LETTERS[snp & 3]])),), count)
        gaps = signals.gaps_of(self.pile, number)
        self._add_gaps(gaps, number, 1)
        clips = np.sort(signals.clips_of(self.pile, number))
        breaks = np.sort(np.r_[clips, gaps.place[abs(gaps.length) >= LONG_GAP]])
        around = np.subtract(*(breaks.searchsorted(breaks + s * signals.NEARBY) for s in (1, -1)))
        scores = _excess(around, BREAK_RATE * self._depths.at(breaks))
        active = np.unique(breaks[(around > 1) & (scores >= LEAST_BREAK_SCORE)])
        for region, origin, limit in self._regions(active):
            first, last = clips.searchsorted(region[1:])
            self._assemble(number, region, origin, limit, bool(last > first))

    def _add(self, events: Haplotype, reads: int) -> None:
        if any(self._stands_out(event, reads) for event in events):
            super()._add(events, reads)

    def _stands_out(self, event: Event, reads: int) -> bool:
        rate, least = ASSEMBLED_SNP_RATE, LEAST_SCORE
        if event.growth:
            rate = slip_rate(event, self._slippage, self.genome) + INDEL_RATE
            least = LEAST_SLIP_SCORE
        return bool(_excess(reads, rate * self._depths.at(event.anchor)) >= least)


def _broken(pile: Pile) -> Pile:
    """The pile of those reads that have a gap or a clip."""
    kept = np.flatnonzero(pile.cigar.lengths[pile.reads["row"]] > 1)
    thresholds = pile.thresholds._replace(least_gap_share=0.0, least_quality=ASSEMBLED_QUALITY)
    bounds = kept.searchsorted(pile.bounds)
    return pile._replace(reads=pile.reads[kept], bounds=bounds, thresholds=thresholds)


def _excess(seen: Array | int, expected: Array) -> Array:
    """The log10 likelihood ratio of a count's own rate to the expected one, if it is higher."""
    ratio = np.maximum(seen / np.maximum(expected, 1e-6), 1)
    return np.asarray((seen * np.log(ratio) - seen * (1 - 1 / ratio)) / math.log(10))


def _likely_snps(molecules: Molecules, sample: Sample) -> tuple[list[int], list[int]]:
    """The SNPs that their own share of the molecules explains better than errors; their counts."""
    assert sample.errors
    thresholds, found = molecules.pile.thresholds, molecules.mismatches
    found = found.take(found.quality >= thresholds.least_quality)
    snps, number, counts = np.unique(found.snp, return_inverse=True, return_counts=True)
    shares = counts / np.maximum(molecules.depths.at(snps >> 2), counts)
    changes = changes_of(snps, molecules.bases)[molecules.orientation[found.read], number]
    rates, misplaced = sample.errors.rates[changes], CHANCE[molecules.reads["trust"][found.read]]
    errors = CHANCE[found.quality] / 3 + np.maximum(rates - sample.errors.claimed, 0)
    errors = misplaced + np.where(found.quality >= GOOD_QUALITY, np.minimum(errors, rates), errors)
    gains = np.bincount(number, np.log1p(shares[number] / errors), len(snps))
    is_likely = (gains - counts >= LEAST_SCORE * math.log(10)) & (counts >= thresholds.least_reads)
    return snps[is_likely].tolist(), counts[is_likely].tolist()
