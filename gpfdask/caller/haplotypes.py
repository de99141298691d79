"""The search for the haplotypes that each sample carries at a locus."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from gpfdask.caller.genotypes import log_likelihood
from gpfdask.haplotypes.alignment import events_between
from gpfdask.haplotypes.candidates import Locus
from gpfdask.haplotypes.circles import around_circle
from gpfdask.haplotypes.events import Event, Haplotype, normalized, odds_against, spell, with_events
from gpfdask.haplotypes.evidence import LocusReads, chances
from gpfdask.haplotypes.pairhmm import Segments, likelihoods
from gpfdask.jit import helper, kernel
from gpfdask.reads.genome import BASE_CODES
from gpfdask.reads.ragged import Array, Ragged

MOST_ROUNDS = 5
MOST_COMBINATIONS = 24
MOST_HAPLOTYPES = 200
LONGEST_FLANK = 100
CLOSE = 20
NO_OUTLIER = -1000.0
# The search is lenient, and leaves it to the genotyper to turn doubtful events down.
SHARE_OF_ODDS = 0.8
CODES = BASE_CODES.tobytes()


class Pool:
    """The haplotypes of a locus that have been scored, each spelling once."""

    def __init__(
        self, locus: Locus, genome: memoryview, segments: Segments, read_lengths: Array
    ) -> None:
        self.genome, self.segments, self.read_lengths = genome, segments, read_lengths
        self.starts = read_lengths + float(locus.extent.end - locus.extent.start)
        # A read that was aligned without a gap overshoots by the gap's length.
        gaps = min(sum(abs(event.growth) for event in locus.events), LONGEST_FLANK)
        flank = locus.padding + 3 + max(gaps, locus.longest_insertion + locus.longest_deletion)
        self.start = max(locus.extent.start - flank, locus.origin)
        self.end = min(locus.extent.end + flank, locus.limit)
        self._before = self._after = b""  # what a circle has beyond the ends of its contig
        if locus.is_circular:
            bases, circle = np.asarray(genome), (locus.origin, locus.limit)
            before = around_circle(bases, locus.extent.start - flank, self.start, *circle)
            after = around_circle(bases, self.end, locus.extent.end + flank, *circle)
            self._before, self._after = before.tobytes(), after.tobytes()
        self.haplotypes: list[Haplotype] = []
        self.logs = np.empty((0, segments.bases.size))  # by haplotype and read
        self._by_spelling: dict[bytes, int] = {}
        self._numbers: dict[Haplotype, int] = {}

    def numbers(self, haplotypes: Sequence[Haplotype]) -> list[int]:
        """Their rows in `logs`. The new ones are scored."""
        new = []
        for haplotype in haplotypes:
            if haplotype not in self._numbers:
                spelling = spell(haplotype, self.genome, self.start, self.end)
                if spelling not in self._by_spelling:
                    self._by_spelling[spelling] = len(self.haplotypes)
                    self.haplotypes.append(haplotype)
                    new.append(self._before + spelling + self._after)
                self._numbers[haplotype] = self._by_spelling[spelling]
        if new:
            codes = np.frombuffer(bytearray(b"".join(new).translate(CODES)), np.uint8)
            offsets = np.array([0, *itertools.accumulate(map(len, new))])
            logs = likelihoods(self.segments, Ragged(codes, offsets))
            window = len(self._before) + self.end - self.start + len(self._after)
            _rescale(logs, offsets, window, self.starts)
            self.logs = np.concatenate([self.logs, logs])
        return [self._numbers[haplotype] for haplotype in haplotypes]


def search(
    locus: Locus, pool: Pool, locus_reads: LocusReads, ploidy: Array
) -> list[list[Haplotype]]:
    """Start from the seeds and the simple combinations; then add or drop one event at a time."""
    bits = {event: 1 << number for number, event in enumerate(locus.events)}
    costs = np.array([SHARE_OF_ODDS * odds_against(event, pool.genome) / 10 for event in bits])
    everything = with_events((), reversed(locus.events))
    proposed = [(), *((event,) for event in locus.events), *locus.seeds, everything]
    proposed += _combinations(locus.events)
    best: list[list[Haplotype]] = []
    for _ in range(MOST_ROUNDS):
        scored = len(pool.haplotypes)
        pool.numbers(proposed[: MOST_HAPLOTYPES - scored])
        if len(pool.haplotypes) == scored:
            break
        masks = np.array([sum(map(bits.__getitem__, haplotype)) for haplotype in pool.haplotypes])
        chosen = _best_genotypes(pool.logs, locus_reads, ploidy, masks, costs).tolist()
        best = [
            [pool.haplotypes[number] for number in numbers if number >= 0] for numbers in chosen
        ]
        proposed = _neighbours(itertools.chain(*best), locus.events) if len(bits) > 1 else []
    return [[_as_aligned(haplotype, locus, pool) for haplotype in own] for own in best]


def _as_aligned(haplotype: Haplotype, locus: Locus, pool: Pool) -> Haplotype:
    """Several sets of close events can spell one haplotype. Take the one that GATK would.

    Events that lie far apart stay as they are: they are likelier than one long, odd indel.
    """
    if len(haplotype) < 2 or not any(event.growth for event in haplotype):
        return haplotype
    window = pool.genome, pool.start, pool.end
    spelling = spell(haplotype, *window)
    letters = np.frombuffer(bytearray(spelling), np.uint8)
    events = events_between(np.asarray(pool.genome), pool.start, pool.end, letters)
    aligned = normalized(events, pool.genome, locus.origin)
    changed = [event.anchor for event in {*aligned} ^ {*haplotype}]
    if not changed or max(changed) - min(changed) > CLOSE:
        return haplotype
    fits = all(locus.extent.start <= e.anchor and e.end <= locus.extent.end for e in aligned)
    return aligned if fits and spell(aligned, *window) == spelling else haplotype


def _combinations(events: Sequence[Event]) -> list[Haplotype]:
    """All that can be made of the first events, as far as a limit."""
    haplotypes: list[Haplotype] = [()]
    for event in events:
        more = list(dict.fromkeys([*haplotypes, *(with_events(h, [event]) for h in haplotypes)]))
        if len(more) > MOST_COMBINATIONS:
            break
        haplotypes = more
    return haplotypes


def _neighbours(haplotypes: Iterable[Haplotype], events: Sequence[Event]) -> list[Haplotype]:
    return [
        tuple(e for e in haplotype if e != event)
        if event in haplotype
        else with_events(haplotype, [event])
        for haplotype in dict.fromkeys(haplotypes)
        for event in events
    ]


@kernel
def _rescale(logs: Array, offsets: Array, window: int, starts: Array) -> None:
    """Spread a read's chance over the places where it could start and still touch the locus.

    The pair-HMM spreads it over the haplotype, whose flanks are arbitrary. Only with the true
    number does the share of reads across a duplication's junction tell one copy from two.
    `window` and `starts` are the reference's length, and that number for each read.
    """
    for haplotype in range(len(logs)):
        growth = offsets[haplotype + 1] - offsets[haplotype] - window
        for read in range(len(starts) if growth else 0):
            ratio = (1 + growth / window) * starts[read] / (starts[read] + growth)
            logs[haplotype, read] += np.log10(ratio)


@kernel
def _best_genotypes(
    logs: Array, locus_reads: LocusReads, ploidy: Array, masks: Array, costs: Array
) -> Array:
    """Each sample's haplotypes, padded with -1. `masks` tell their events, which have `costs`."""
    everyone = chances(logs, locus_reads, NO_OUTLIER)
    genotypes = np.full((len(ploidy), ploidy.max()), -1)
    for sample in range(len(ploidy)):
        own = everyone[:, locus_reads.bounds[sample] : locus_reads.bounds[sample + 1]]
        genotype = genotypes[sample][: ploidy[sample]]
        genotype.fill(0)
        # Trying all pairs for two copies at a time is exact for a diploid.
        for turn in range(min(len(genotype), 1) if len(genotype) <= 2 else 2 * len(genotype)):
            _improve(
                genotype, (turn % len(genotype), (turn + 1) % len(genotype)), own, masks, costs
            )
    return genotypes


@helper
def _improve(
    genotype: Array, copies: tuple[int, int], own: Array, masks: Array, costs: Array
) -> None:
    best, best_pair = -np.inf, (0, 0)
    for one in range(len(masks)):
        for other in range(one if copies[0] == copies[1] else 0, one + 1):
            genotype[copies[0]], genotype[copies[1]] = other, one
            score = log_likelihood(own, genotype)
            if score > best:
                score -= _cost(genotype, masks, costs)
            if score > best:
                best, best_pair = score, (other, one)
    genotype[copies[0]], genotype[copies[1]] = best_pair


@helper
def _cost(genotype: Array, masks: Array, costs: Array) -> float:
    events, total = 0, 0.0
    for haplotype in genotype:
        events |= masks[haplotype]
    for event in range(len(costs)):
        total += costs[event] * (events >> event & 1)
    return total
