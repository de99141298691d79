"""How often a sample's molecules show an event that they do not carry."""

from typing import NamedTuple

import numpy as np

from gpfdask.caller.calling import Sample
from gpfdask.haplotypes.events import Event, extent_end, unit_of
from gpfdask.haplotypes.repeats import PERIODS, SHORTEST
from gpfdask.haplotypes.str_error_model import EXTEND, LONGEST
from gpfdask.haplotypes.substitution_errors import changes_of
from gpfdask.reads.genome import BASE_CODES
from gpfdask.reads.ragged import Array

INDEL_RATE, INDEL_SPREAD = 3e-5, 0.75
DAMAGED = 4  # times as many errors in one orientation as in the other


class Noise(NamedTuple):
    rates: Array  # by orientation: the mean over like sites
    spreads: Array  # of the log of one site's rate
    claimed: float  # the part that the pair-HMM allows for already
    is_substitution: bool

    @property
    def is_slippage(self) -> bool:
        return not self.is_substitution and self.claimed > 0

    @property
    def is_damage(self) -> bool:
        return bool(self.rates.max() > DAMAGED * max(self.rates.min(), self.claimed))

    def hidden(self, deviates: Array) -> Array:
        """The rates beyond those claimed, by orientation and a site's standard normal deviate."""
        spreads = self.spreads[:, None]
        rates = self.rates[:, None] * np.exp(spreads * (deviates - spreads / 2))
        return (rates - self.claimed).clip(0, 0.5)


def noise_of(event: Event, sample: Sample, bases: Array) -> Noise:
    if not event.growth:
        return substitution_noise(change_at(bases, event.start, event.bases[0]), sample)
    rate = slip_rate(event, sample.slippage, bases.data)
    return Noise(np.full(2, rate + INDEL_RATE), np.full(2, INDEL_SPREAD), rate, False)


def change_at(bases: Array, place: int, letter: int) -> Array:
    """The change that puts a letter at a place in some bases, by orientation."""
    return changes_of(np.array([place << 2 | int(BASE_CODES[letter])]), bases)[:, 0]


def substitution_noise(change: Array, sample: Sample) -> Noise:
    assert sample.errors
    rates, spreads, claimed = sample.errors
    return Noise(rates[change], spreads[change], claimed, True)


def slip_rate(indel: Event, slippage: Array, genome: memoryview) -> float:
    """The share of reads that gain, or lose, a unit in the indel's repeat. 0 outside of one."""
    period = len(unit_of(indel, genome))
    length = extent_end(indel, genome) - indel.start
    if period > PERIODS or length < SHORTEST[period]:
        return 0.0
    # The read may come from a longer allele than the reference's.
    length = min(length + max(indel.growth - period, 0), LONGEST)
    opening = int(slippage[int(indel.growth < 0), period, length])
    extend = 10 ** (-int(EXTEND[period]) / 10)
    return length * 10 ** (-opening / 10) * extend ** (period - 1) * (1 - extend)
