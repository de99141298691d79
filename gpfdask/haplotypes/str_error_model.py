"""Learns from a sample's reads how often they gain or lose bases in short tandem repeats."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpfdask.haplotypes.pile import Pile, depth_at
from gpfdask.haplotypes.repeats import PERIODS, next_tract
from gpfdask.haplotypes.signals import gaps_of
from gpfdask.haplotypes.thresholds import Thresholds
from gpfdask.jit import helper
from gpfdask.reads.ragged import Array

LONGEST = 40  # longer tracts count as this long
FLANK = 10  # aligners hide gaps nearer than this to a read's end
LEAST_DEPTH = 8
VARIANT_SHARE = 0.33  # with more gaps than this, a tract is taken for a variant
PRIOR_READS = 200
# A tract is stable if few of its reads have a gap. Heavy stutter leaves none so; variants, enough.
STABLE_SHARE, ENOUGH_STABLE, PRIOR_TRACTS = 0.1, 0.2, 20
LEAST_OPEN, MOST_OPEN = 13, 45  # Phred
EXTEND = np.array([0, 10, 5, 3, 3], np.uint8)  # by period, so that any unit costs about the same


class Penalties(NamedTuple):
    """Phred values for each base of some reads."""

    insertion: Array
    deletion: Array
    extension: Array


@dataclass(frozen=True)
class SlipCounts:
    counts: Array  # by period and tract length: insertions, deletions, reads; stable and all tracts

    def __add__(self, other: "SlipCounts") -> "SlipCounts":
        return SlipCounts(self.counts + other.counts)

    @staticmethod
    def empty() -> "SlipCounts":
        return SlipCounts(np.zeros((5, PERIODS + 1, LONGEST + 1), np.int64))

    def stability(self) -> Array:
        """By a repeat's copies, from 0 to 1: how far those with as many rule out heavy stutter."""
        period, length = np.mgrid[: PERIODS + 1, : LONGEST + 1].clip(1)
        by_copies = [np.bincount((length // period).flat, own.flat) for own in self.counts[3:]]
        stable, covered = np.cumsum(np.array(by_copies)[:, ::-1], axis=1)[:, ::-1]
        return np.minimum(stable / (covered + PRIOR_TRACTS) / ENOUGH_STABLE, 1)

    def model(self) -> Array:
        """The Phred cost of opening a gap at one base of a tract: by kind, period and length."""
        period, length = np.mgrid[: PERIODS + 1, : LONGEST + 1].clip(1)
        usual = np.minimum(5e-5 * 1.8 ** (length / period - np.where(period == 1, 6, 3)), 0.02)
        padded = np.pad(self.counts, [(0, 0), (0, 0), (1, 1)])
        pooled = self.counts + (padded[..., :-2] + padded[..., 2:]) / 2
        rate = (pooled[:2] + PRIOR_READS * usual) / (pooled[2] + PRIOR_READS)
        # The pair-HMM adds up all places in the tract, and pays for the unit's other bases.
        extend = 10 ** (-EXTEND[period].astype(float) / 10)
        per_base = rate / length / (extend ** (period - 1) * (1 - extend))
        # Few tracts are long, so their rate is at least that of the shorter ones, base for base.
        per_base = np.maximum.accumulate(per_base, axis=2)
        return np.round(-10 * np.log10(per_base)).clip(LEAST_OPEN, MOST_OPEN).astype(np.uint8)


def count_slips(pile: Pile, sample: int, tracts: Array) -> SlipCounts:
    start, end, period = tracts
    depth = depth_at(pile.of_sample(sample), start - FLANK, end + FLANK)
    gaps = gaps_of(pile, sample)
    insertions, deletions = (
        np.searchsorted(places, end, "right") - np.searchsorted(places, start, "left")
        for places in (np.sort(gaps.place[gaps.length > 0]), np.sort(gaps.place[gaps.length < 0]))
    )
    is_covered, slips = depth >= LEAST_DEPTH, insertions + deletions
    is_plain = is_covered & (slips <= VARIANT_SHARE * depth)
    is_stable = is_covered & (slips <= STABLE_SHARE * depth)
    cell = period * (LONGEST + 1) + np.minimum(end - start, LONGEST)
    columns = insertions * is_plain, deletions * is_plain, depth * is_plain, is_stable, is_covered
    sums = [np.bincount(cell, column, (PERIODS + 1) * (LONGEST + 1)) for column in columns]
    return SlipCounts(np.array(sums, np.int64).reshape(-1, PERIODS + 1, LONGEST + 1))


@helper
def set_penalties(
    penalties: Penalties, first: int, bases: Array, model: Array, thresholds: Thresholds
) -> None:
    """Fill in the gap penalties of one read's bases, from `first` on."""
    insertion, deletion, extension = penalties
    for at in range(first, first + len(bases)):
        insertion[at] = deletion[at] = thresholds.gap_open
        extension[at] = thresholds.gap_extend
    for period in range(1, PERIODS + 1):
        start, end = next_tract(bases, period, 0)
        while start < len(bases):
            length = min(end - start, LONGEST)
            for at in range(first + start, first + end):
                if model[1, period, length] < deletion[at]:
                    deletion[at], extension[at] = model[1, period, length], EXTEND[period]
                insertion[at] = min(insertion[at], model[0, period, length])
            start, end = next_tract(bases, period, end - period + 1)
