"""Counts each sample's molecules for and against a junction, at one of its two breakends."""

from collections.abc import Iterable
from typing import NamedTuple, NewType

import numpy as np
from numpy.typing import NDArray
from propcache.api import cached_property

from gpfdask.reads.genome import Genome
from gpfdask.reads.ragged import Array
from gpfdask.structural import pairs
from gpfdask.structural.breakends import Junction, flank, flanks
from gpfdask.structural.evidence import (
    OVERHANG,
    Clips,
    Discordant,
    Evidence,
    Spanning,
    letters,
    opened,
)
from gpfdask.structural.libraries import LONGEST_FRAGMENT, Cohort

SLACK = 25  # bases by which an error or a chance match moves a clip
COMPARED, LEAST_IDENTITY, LEAD = 40, 0.8, 3  # a clip fits the junction better than the reference
BESIDE = 1500  # bases whose depth that of a short duplication is compared with
FARTHEST = 100  # beyond an imprecise breakend, that a molecule of the reference must reach
SAMPLE_BITS = (1 << 24) - 1

Molecules = NDArray[np.int64]  # the hashes of their names, with their samples in the lowest bits
PackedCounts = NewType("PackedCounts", bytes)  # one for each sample, or none


def narrowed(counts: Array) -> Array:
    """In the smallest signed type that holds them. A large cohort has millions of such rows."""
    return counts.astype(np.min_scalar_type(-1 - int(counts.max(initial=0))))


def counts_of(packed: PackedCounts, samples: int) -> Array:
    return np.frombuffer(packed, f"i{len(packed) // samples or 1}")


class Support(NamedTuple):
    """What the reads at one breakend say."""

    end: int  # 0 for the junction's first, 1 for its second
    starts: int  # the distinct 5' ends of the reads that support it
    exact: int  # the reads that are clipped just there
    # By sample: the reference's molecules that a read spans, and those that only the pair does.
    spanning_reads: PackedCounts
    spanning_pairs: PackedCounts
    # By sample, of a duplication: the reads in its half at this end, and those beside it.
    inside: PackedCounts
    beside: PackedCounts
    # The molecules that support it.
    split: Molecules
    paired: Molecules


class SupportCounter:
    """Counts the molecules in the evidence of one partition."""

    def __init__(self, evidence: Evidence, cohort: Cohort, genome: Genome) -> None:
        self.cohort, self.genome = cohort, genome
        self.clips = opened(evidence.clips, Clips)
        self.reads = pairs.unusual(opened(evidence.discordant, Discordant), cohort)
        self.spanning = opened(evidence.spanning, Spanning)

    def support(self, junction: Junction, end: int) -> Support:
        seen, (low, high) = junction.turned() if end else junction, junction.cuts(end)
        clips, reads = self.clips, self.reads
        split, paired = self._split(seen, low, high), self._paired(seen, low, high)
        starts = {*clips.five_prime[split].tolist(), *reads.five_prime[paired].tolist()}
        spanning_reads, spanning_pairs, inside, beside = (
            PackedCounts(narrowed(counts).tobytes())
            for counts in (*self._reference(seen, low, high), *self._depths(seen))
        )
        return Support(
            end,
            len(starts),
            int(((clips.breakend[split] >= low) & (clips.breakend[split] <= high)).sum()),
            spanning_reads,
            spanning_pairs,
            inside,
            beside,
            self._molecules(clips, split),
            self._molecules(reads, paired),
        )

    def _molecules(self, reads: Clips | Discordant, rows: Array) -> Molecules:
        return reads.molecule[rows] & ~SAMPLE_BITS | self.cohort.sample_of[reads.library[rows]]

    def _split(self, junction: Junction, low: int, high: int) -> Array:
        """The rows of the clips that go on as the junction does."""
        clips, genome = self.clips, self.genome
        rows = np.arange(*clips.breakend.searchsorted([low - SLACK, high + SLACK]))
        if junction.spread or not len(rows):
            return rows[:0]
        before = high + SLACK - junction.first
        length = junction.first - low + SLACK + COMPARED
        spelled = flank(genome, -high - SLACK, before) + junction.beyond(genome, length)
        text = np.frombuffer(spelled.ljust(before + length, b"\0"), np.uint8)
        expected = text[(high + SLACK - clips.breakend[rows])[:, None] + np.arange(COMPARED)]
        own = letters(clips.bases, rows, COMPARED)
        is_known = (own > 0) & (expected > 0)
        alike, as_reference = (
            ((own == other) & is_known).sum(axis=1)
            for other in (expected, flanks(genome, -clips.breakend[rows], COMPARED))
        )
        fits = (alike >= LEAST_IDENTITY * is_known.sum(axis=1)) & (alike >= as_reference + LEAD)
        return rows[fits & self.cohort.is_sheared[clips.library[rows]]]

    def _paired(self, junction: Junction, low: int, high: int) -> Array:
        """The rows of the reads whose fragments have a usual size across the junction."""
        reads, slack = self.reads, SLACK + junction.spread
        rows = np.arange(*reads.five_prime.searchsorted([low - slack, high + self.cohort.reach]))
        rows = rows[reads.three_prime[rows] >= low - slack]
        if junction.kind == "INS":  # its mates may lie anywhere, as those of chimeras do
            is_clear = len(rows) > pairs.by_chance(reads, junction.first, self.cohort.reach)
            return rows if is_clear else rows[:0]
        own, mate = reads.five_prime[rows] - junction.first, reads.mate[rows] - junction.second
        size = own + mate + len(junction.inserted)
        is_usual = size <= self.cohort.longest[reads.library[rows]] + junction.spread
        return rows[is_usual & (mate > -slack - junction.homology)]

    @cached_property
    def _starts(self) -> Array:
        return np.cumsum(self.spanning.step)

    def _depths(self, junction: Junction) -> list[Array]:
        """By sample, the reads whose middles lie on the kept side of a breakend, and beyond it."""
        if junction.kind != "DUP" or junction.distance > 2 * BESIDE:
            return [np.zeros(0, np.int32)] * 2
        cut = abs(junction.first)
        rows = slice(*self._starts.searchsorted([cut - BESIDE - LONGEST_FRAGMENT, cut + BESIDE]))
        middle = self._starts[rows] + self.spanning.length[rows] // 2
        inward = (middle - cut) * np.sign(junction.first)
        masks = (
            (inward > 0) & (inward <= junction.distance // 2),
            (inward < 0) & (inward >= -BESIDE),
        )
        return self._by_sample(self.spanning.library[rows], masks)

    def _by_sample(self, library: Array, masks: Iterable[Array]) -> list[Array]:
        sample, samples = self.cohort.sample_of[library], len(self.cohort.samples)
        return [np.bincount(sample[mask], minlength=samples) for mask in masks]

    def _reference(self, junction: Junction, low: int, high: int) -> list[Array]:
        """By sample, the molecules that go on past the breakend: within a read, and otherwise."""
        cuts = [abs(low - min(junction.spread, FARTHEST)), abs(high)]
        cuts += [abs(junction.second)] * (junction.kind == "INS")
        left, right = min(cuts) - OVERHANG, max(cuts) + OVERHANG
        rows = slice(*self._starts.searchsorted([right - LONGEST_FRAGMENT, left + 1]))
        _, length, to_mate, size, library = (column[rows] for column in self.spanning)
        start = self._starts[rows]
        by_read, by_pair = start + length >= right, start + size >= right
        by_mate = by_pair & (start + to_mate <= left)
        by_pair &= ~by_read & ~by_mate & (not junction.fits_between_mates(self.cohort.reach))
        if junction.kind == "DEL":  # a pair around all of it may just as well lack it
            first, last = sorted((abs(junction.first), abs(junction.second)))
            by_pair &= (start >= first) | (start + size <= last)
        return self._by_sample(library, (by_read & ~by_mate, by_pair))
