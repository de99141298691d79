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
LEAST_OPEN, MOST_OPEN = 13, 45  # Phred
EXTEND = np.array([0, 10, 5, 3, 3], np.uint8)  # by period, so that any unit costs about the same


class Penalties(NamedTuple):
    """Phred values for each base of some reads."""

    insertion: Array
    deletion: Array
    extension: Array


@dataclass(frozen=True)
class SlipCounts:
    counts: Array  # of insertions, deletions and reads; by period and tract length

    def __add__(self, other: "SlipCounts") -> "SlipCounts":
        return SlipCounts(self.counts + other.counts)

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
    is_plain = (depth >= LEAST_DEPTH) & (insertions + deletions <= VARIANT_SHARE * depth)
    cell = (period * (LONGEST + 1) + np.minimum(end - start, LONGEST))[is_plain]
    cells = (PERIODS + 1) * (LONGEST + 1)
    columns = np.array([insertions, deletions, depth])[:, is_plain]
    sums = [np.bincount(cell, column, cells) for column in columns]
    return SlipCounts(np.array(sums, np.int64).reshape(3, PERIODS + 1, LONGEST + 1))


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
