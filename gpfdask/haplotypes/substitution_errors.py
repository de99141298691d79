"""Learns from a sample's reads how often one base turns into another, by context and orientation.

Base qualities know only the sequencer's errors. Damage (C>T in FFPE, G>T by oxidation) and the
errors of PCR come in good bases. A *change* is a base with its two neighbours and the base that it
turns into, as the strand that was copied has them: 256 numbers, of which 192 can occur. Each has a
mean rate, around which the rates of single sites are log-normal.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpfdask.haplotypes.mismatches import OWN_SHARE, Depths, Molecules
from gpfdask.haplotypes.pairhmm import CHANCE
from gpfdask.reads.genome import BASE_CODES
from gpfdask.reads.ragged import Array

CHANGES = 256
STEPS, BINS = 6, 128  # depths and counts are rounded, to so many steps in each doubling
SIZES = np.unique(np.r_[0, np.round(2 ** (np.arange(2 * BINS) / STEPS))])[:BINS]
TWO_STRANDED = 0.02  # with this share in the other orientation, a base may be a true allele
ONE_IN = 8  # reads has its qualities counted
PLACES_AT_ONCE = 1 << 20

RATES = np.geomspace(1e-8, OWN_SHARE, 120)
USUAL_RATE = 1e-4
SPREADS = np.array([0.15, 0.3, 0.5, 0.75, 1.0, 1.25])  # of the log of a site's rate
SPREAD_PRIOR = np.array([0.15, 0.15, 0.25, 0.3, 0.13, 0.02])
AMONG_CONTEXTS, AMONG_SUBSTITUTIONS = 0.5, 2.0  # likewise, of the means
ALLELE_DENSITIES = np.geomspace(1e-5, 3e-2, 6)  # how many of the sites may have a true allele
RAREST_ALLELE = 0.002

_CHANGE = np.arange(CHANGES)
SUBSTITUTIONS = (_CHANGE >> 4 & 3) << 2 | _CHANGE & 3  # of each change: its REF << 2 | its ALT
IS_CHANGE = SUBSTITUTIONS >> 2 != SUBSTITUTIONS & 3
# The same change, as the other strand has it.
OPPOSITE = 255 - ((_CHANGE >> 2 & 3) << 6 | _CHANGE & 0b110011 | (_CHANGE >> 6) << 2)


def changes_of(snps: Array, bases: Array) -> Array:
    """The change that each SNP is, by orientation."""
    places = snps >> 2
    before, base, after = (
        BASE_CODES[bases.take(places + step, mode="clip")].astype(np.int64) & 3
        for step in (-1, 0, 1)
    )
    forward = before << 6 | base << 4 | after << 2 | snps & 3
    return np.array([forward, OPPOSITE[forward]])


class ErrorModel(NamedTuple):
    rates: Array  # by change, in good bases
    spreads: Array
    claimed: float  # the part of any rate that the qualities of those bases account for


@dataclass(frozen=True)
class ErrorCounts:
    """A histogram of sites by change, depth and wrong bases. Each orientation counts apart."""

    cells: Array
    sites: Array
    qualities: Array  # a histogram of the good bases, with all poor ones at 0

    @staticmethod
    def none() -> "ErrorCounts":
        nothing = np.empty(0, np.int64)
        return ErrorCounts(nothing, nothing, np.zeros(len(CHANCE), np.int64))

    @staticmethod
    def of(molecules: Molecules, chosen: Array, spans: Depths, least_quality: int) -> "ErrorCounts":
        """Count the `chosen` reads at some places. A `least_quality` of 0 ignores qualities."""
        start, end, side = molecules.start, molecules.end, molecules.orientation
        depths = [Depths.of(start[own], end[own]) for own in (chosen & (side == n) for n in (0, 1))]
        found = molecules.mismatches
        is_good = chosen[found.read] & (found.quality >= least_quality)
        found = found.take(is_good & (spans.at(found.snp >> 2) > 0))
        snps, number = np.unique(found.snp, return_inverse=True)
        wrong = np.bincount(side[found.read] * len(snps) + number, minlength=2 * len(snps))
        wrong, depth = wrong.reshape(2, -1), np.array([own.at(snps >> 2) for own in depths])
        cells = (changes_of(snps, molecules.bases) * BINS + _binned(depth)) * BINS
        is_plain = (wrong <= OWN_SHARE * depth + 1) & (wrong <= TWO_STRANDED * depth)[::-1]
        clean = _all_sites(depths, spans, molecules.bases)
        clean -= np.bincount(cells.ravel() // BINS, minlength=len(clean))
        cells, rest = (cells + _binned(wrong))[is_plain], np.flatnonzero(clean)
        summed = _summed(np.r_[cells, rest * BINS], np.r_[np.ones_like(cells), clean[rest]])
        return ErrorCounts(*summed, _qualities(molecules, chosen, spans, least_quality))

    def __add__(self, other: "ErrorCounts") -> "ErrorCounts":
        summed = _summed(np.r_[self.cells, other.cells], np.r_[self.sites, other.sites])
        return ErrorCounts(*summed, self.qualities + other.qualities)

    def bases_with(self, least_depth: int) -> int:
        """About how many positions have so many molecules."""
        is_deep = 2 * SIZES[self.cells // BINS % BINS] >= least_depth
        return int(self.sites[is_deep].sum()) // 6  # three changes, in two orientations

    def model(self) -> ErrorModel:
        """Fit the rates. Few sites say little, so a change leans on those of its substitution."""
        if not len(self.cells):
            return ErrorModel(np.full(CHANGES, USUAL_RATE), np.full(CHANGES, SPREADS[-1]), 0.0)
        good = self.qualities[1:].sum()
        claimed = float(self.qualities[1:] @ CHANCE[1:] / 3 / good) if good else 0.0
        kinds, kind = np.unique(self.cells % BINS**2, return_inverse=True)
        sites = np.zeros((CHANGES, len(kinds)))
        sites[self.cells // BINS**2, kind] = self.sites
        depth = SIZES[kinds // BINS] * (good + 1) / (self.qualities.sum() + 1)
        fits = _fits(sites, depth, SIZES[kinds % BINS])
        rates, spreads = np.zeros((2, CHANGES))
        for substitution in np.unique(SUBSTITUTIONS[IS_CHANGE]):
            own = substitution == SUBSTITUTIONS
            rates[own], spreads[own] = _best(fits[:, :, own], claimed or USUAL_RATE)
        return ErrorModel(rates, spreads, claimed)


def _binned(numbers: Array) -> Array:
    return ((SIZES[1:] + SIZES[:-1]) / 2).searchsorted(numbers)


def _summed(cells: Array, sites: Array) -> tuple[Array, Array]:
    cells, rows = np.unique(cells, return_inverse=True)
    return cells, np.bincount(rows, sites, len(cells)).astype(np.int64)


def _all_sites(depths: list[Depths], spans: Depths, bases: Array) -> Array:
    """How many sites there are of each change and depth, flat. Those without reads are left out."""
    sites = np.zeros((CHANGES // 4, BINS), np.int64)
    for orientation, own in enumerate(depths):
        edges = np.unique(np.concatenate([*own, *spans]))
        depth = own.at(edges[:-1]) * (spans.at(edges[:-1]) > 0)
        starts, lengths = edges[:-1][depth > 0], np.diff(edges)[depth > 0]
        bins, before = _binned(depth[depth > 0]), np.cumsum(lengths) - lengths
        batches = np.flatnonzero(np.diff(before // PLACES_AT_ONCE)) + 1
        for some in np.split(np.arange(len(starts)), batches):
            places = np.repeat(starts[some] - before[some], lengths[some])
            places += np.arange(len(places)) + before[some[:1]].sum()
            contexts = changes_of(places << 2, bases)[orientation] >> 2
            cells = contexts * BINS + bins[some].repeat(lengths[some])
            sites += np.bincount(cells, minlength=sites.size).reshape(sites.shape)
    by_change = sites.repeat(4, axis=0) * IS_CHANGE[:, None]
    return by_change.ravel()


def _qualities(molecules: Molecules, chosen: Array, spans: Depths, least_quality: int) -> Array:
    reads = molecules.reads
    is_counted = chosen & (reads["template"] % ONE_IN == 0) & (spans.at(reads["start"]) > 0)
    values = molecules.pile.qual.take(reads["row"][is_counted & (least_quality > 0)]).values
    return np.bincount(values * (values >= least_quality), minlength=len(CHANCE))


def _log_normal(means: Array, spread: float) -> Array:
    """The chance of each of RATES, in a row for each mean."""
    chances = np.exp(-((np.log(RATES / means[:, None]) / spread + spread / 2) ** 2) / 2)
    return chances / chances.sum(axis=1, keepdims=True)


def _fits(sites: Array, depth: Array, wrong: Array) -> Array:
    """Log likelihoods by spread, density of true alleles, change, and mean rate."""
    expected = np.outer(RATES, depth) + 1e-12
    logs = wrong * np.log(expected) - expected
    chances = np.exp(logs - logs.max(axis=0))
    of_alleles = chances[RATES >= RAREST_ALLELE].mean(axis=0)
    fits = []
    for spread in SPREADS:
        of_errors = _log_normal(RATES, spread) @ chances + 1e-300
        mixtures = (of_errors + share * (of_alleles - of_errors) for share in ALLELE_DENSITIES)
        fits.append([sites @ np.log(mixture).T for mixture in mixtures])
    return np.array(fits)


def _best(fits: Array, usual: float) -> tuple[Array, float]:
    """The rate of each change of one substitution, and their spread."""
    tops, around = fits.max(axis=3, keepdims=True), _log_normal(RATES, AMONG_CONTEXTS)
    around = 0.95 * around + 0.05 * _log_normal(RATES, AMONG_SUBSTITUTIONS)  # as at CpG
    chances = np.exp(fits - tops)
    by_centre = (np.log(chances @ around.T + 1e-300) + tops).sum(axis=2)
    by_centre += np.log(_log_normal(np.array([usual]), AMONG_SUBSTITUTIONS) + 1e-300)
    by_centre += np.log(SPREAD_PRIOR)[:, None, None]
    spread, density, centre = np.unravel_index(by_centre.argmax(), by_centre.shape)
    posterior = chances[spread, density] * around[centre]
    return posterior @ RATES / posterior.sum(axis=1), float(SPREADS[spread])
