"""The losses and gains among a sample's stretches of even depth, and where they end."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpfdask.reads.genome import Spans
from gpfdask.reads.ragged import Array
from gpfdask.structural.depth.baselines import Ploidy, ploidy_of
from gpfdask.structural.depth.levels import APART, Levels
from gpfdask.structural.depth.noise import Noise
from gpfdask.structural.depth.profile import STRAY, Units

POSITION = 0xFFFFFFFF  # of a coordinate
# A change by part of a copy must stand out from waves, as high as this many floors in a few units.
WAVE, WAVE_UNITS = 2.5, 20
NEARLY_WHOLE, ALIKE = 0.25, 0.1  # copies
FEW_UNITS = 3  # of a stretch whose ratio takes in its end bins
INNER = 1 / 3  # of a stretch's change, that holds without its end bins; a pile may reach into those
BRIDGED = 0.1  # of two stretches that are alike: what may lie between them, in one event
FEWEST_TRIES = 10  # that chance has at a segment, however long
LOOK_BACK = 8  # events
CONFIDENCE = 0.99
BLUR = 200  # bases, over which the fragments that cross an end spread it
PLACES = 200  # that are tried for an end
DECISIVE, MOST_UNITS = 40, 300  # natural log odds; and units, on each side of an end
FARTHEST = 25_000  # that an end is put from the depth that shows it, unless it ends the contig


class Edge(NamedTuple):
    """One end of a segment, and its confidence interval."""

    pos: int
    lowest: int
    highest: int
    is_hidden: bool = True  # it lies in or beside a repeat or a gap, or between targets

    @property
    def interval(self) -> tuple[int, int]:
        return self.lowest - self.pos, self.highest - self.pos


class Segment(NamedTuple):
    """A stretch that a sample has lost or gained."""

    contig: int
    start: Edge
    end: Edge
    ratio: float  # of its depth to the normal one
    quality: float  # Phred, of the number of such segments that chance gives in the sample
    is_sure: bool
    is_partial: bool = False  # a haploid's depth has changed by clearly less than a copy


class Search(NamedTuple):
    """What tells the search of a shotgun library from that of targets."""

    fewest_units: int
    least_quality: float
    sure_quality: float
    # Log10 odds of each stretch's ratios, if the units are targets, which are lost or gained whole.
    by_targets: Callable[[Levels, Array], Array] | None = None
    doubts_partial: bool = False  # a haploid's genotype cannot say that only some cells have it

    @property
    def in_bins(self) -> bool:
        return self.by_targets is None


IN_A_TUMOURS_BINS = Search(2, 15, 30)
IN_BINS = IN_A_TUMOURS_BINS._replace(doubts_partial=True)


def find_segments(
    units: Units, levels: Levels, noise: Noise, ploidy: Ploidy, lengths: Array, search: Search
) -> list[Segment]:
    """The segments in order. A short one may lie within a longer one."""
    middle = units.start[levels.first + levels.units // 2]
    copies = ploidy_of(Spans(middle >> 32, middle & POSITION, middle & POSITION), ploidy)
    quality = _qualities(levels, noise, copies.clip(1), search)
    ratios = levels.inner_ratio(units) if search.in_bins else levels.ratio
    is_found = (quality >= search.least_quality) & (levels.units >= search.fewest_units)
    found = np.flatnonzero(is_found & (abs(ratios - 1) >= INNER * abs(levels.ratio - 1)))
    segments, ends = [], _Ends(units, levels, ratios, noise, lengths, search.in_bins)
    errors = copies * np.sqrt(ratios.clip(STRAY) / levels.evidence(noise).expected)
    contrasts, reached = levels.contrasts(noise), -1
    for event in _events(levels, found, ratios * copies, errors, middle >> 32):
        if event[-1] < reached:  # then it must stand out from the event around it too
            contrast = contrasts[[event[0], event[-1] + 1]].min()
            odds = contrast**2 / 2 - math.log(len(units.start) / levels.units[event].sum())
            quality[event] = quality[event].clip(max=10 * odds / math.log(10))
            if quality[event].max() < search.least_quality:
                continue
        reached = max(reached, event[-1])
        ratio = float(np.average(ratios[event], weights=levels.expected[event]))
        best, contig = float(quality[event].max()), int(middle[event[0]] >> 32)
        edges = ends.of(event[0], event[-1], ratio)
        is_partial = search.doubts_partial and bool(copies[event[0]] == 1)
        is_partial = is_partial and _is_partial(
            ratio, errors[event].min(), levels.units[event].sum()
        )
        is_sure = best >= search.sure_quality and not is_partial
        segments.append(Segment(contig, *edges, ratio, best, is_sure, is_partial))
    return segments


def _is_partial(ratio: float, error: float, units: int) -> bool:
    """Whether a haploid's change falls short of a copy. A short one may not fill its bins."""
    filled = 1 if units > FEW_UNITS else 1 - 1 / units
    return bool(abs(ratio - 1) + 2 * error < (1 - NEARLY_WHOLE) * filled)


def _qualities(levels: Levels, noise: Noise, ploidy: Array, search: Search) -> Array:
    """By the likelier of two accounts: other whole copies in all cells, or a change in some."""
    evidence, ratio = levels.evidence(noise), levels.ratio[:, None]
    whole = (np.floor(ratio * ploidy[:, None]) + np.arange(2)) / ploidy[:, None]
    worth = 1 / (1 + evidence.expected * (WAVE * noise.floor) ** 2 * WAVE_UNITS / levels.units)
    ratios = np.column_stack([whole, ratio])
    odds = search.by_targets(levels, ratios) if search.by_targets else evidence.likelihoods(ratios)
    odds[:, -1] *= worth
    return 10 * (odds.max(axis=1) - np.log10(FEWEST_TRIES + levels.units.sum() / levels.units))


def _events(
    levels: Levels, found: Array, copies: Array, errors: Array, contig: Array
) -> list[list[int]]:
    """Group the stretches that have the same copies, unless normal depth clearly parts them."""
    events: list[list[int]] = []
    for new in found.tolist():
        for event in reversed(events[-LOOK_BACK:]):
            both = [event[-1], new]
            is_alike = np.ptp(copies[both]) < ALIKE + APART * np.hypot(*errors[both])
            is_alike |= abs(copies[both] - copies[both].mean().round()).max() < NEARLY_WHOLE
            is_alike &= np.ptp(np.sign(levels.ratio[both] - 1)) == 0 == np.ptp(contig[both])
            if is_alike and _is_bridged(levels, event, new):
                event.append(new)
                break
        else:
            events.append([new])
    return events


def _is_bridged(levels: Levels, event: list[int], new: int) -> bool:
    """Whether little lies between an event and a stretch, or its depth is nearer to theirs."""
    between, sides = slice(event[-1] + 1, new), (levels.units[event].sum(), levels.units[new])
    if (units := levels.units[between].sum()) < min(*sides, BRIDGED * sum(sides) + 1):
        return True
    change = levels.observed[between].sum() / levels.expected[between].sum() - 1
    return bool(units < sum(sides) and 0.5 < change / (levels.ratio[new] - 1) < 1.5)


class _Ends(NamedTuple):
    units: Units
    levels: Levels
    ratios: Array
    noise: Noise
    lengths: Array
    in_units: bool

    def of(self, first: int, last: int, ratio: float) -> tuple[Edge, Edge]:
        """The ends of the event that runs from one stretch to another."""
        levels, units = self.levels, self.units
        left, right = levels.first[first], levels.first[last] + levels.units[last]
        contig = units.start[left] >> 32
        start, end = int(units.start[left] & POSITION), int(units.end[right - 1] & POSITION)
        # Where it takes in the last unit of a contig, it probably runs on to the end.
        reach, length = max(end - start, FARTHEST) * self.in_units, int(self.lengths[contig])
        edges = [
            Edge(0 if start <= reach else start, 0, start),
            Edge(length if length - end <= reach else end, end, length),
        ]
        if left > 0 and units.start[left - 1] >> 32 == contig:
            edges[0] = self._step(first, self.ratios[first - 1], ratio, opens=True)
        if right < len(units.start) and units.start[right] >> 32 == contig:
            edges[1] = self._step(last + 1, ratio, self.ratios[last + 1], opens=False)
        return edges[0], edges[1]

    def _step(self, level: int, before: float, after: float, opens: bool) -> Edge:
        """Where the depth steps, near the start of a stretch: the median of the posterior."""
        at, (before, after) = self.levels.first[level], np.maximum([before, after], STRAY)
        odds = 2 * (math.sqrt(before) - math.sqrt(after)) ** 2 * self.units.expected[at]
        count = DECISIVE * self.noise.dispersions[0] / max(odds, 1e-9)
        count = int(np.clip(count, 5, MOST_UNITS))
        back, on = np.minimum(count, (self.levels.units[level - 1 : level + 1] + 1) // 2)
        near = self.units.take(slice(at - back, at + on))
        start, end = near.start & POSITION, near.end & POSITION
        places = np.union1d(start[1:], end[:-1])
        if self.in_units:
            places = np.union1d(places, np.linspace(start[0], end[-1], PLACES).astype(int))
        share_before = ((places[:, None] - start) / (end - start)).clip(0, 1)
        due = near.expected * (after + (before - after) * share_before)
        fit = (near.observed * np.log(due) - due).sum(axis=1) / self.noise.dispersion(count / 2)
        mass = np.exp(fit - fit.max()) * (np.gradient(places) if self.in_units else 1)
        below = (np.cumsum(mass) - mass / 2) / mass.sum()
        shares = [(1 - CONFIDENCE) / 2, 0.5, (1 + CONFIDENCE) / 2]
        lowest, pos, highest = np.interp(shares, below, places)
        if not self.in_units:
            lowest, highest = places[np.searchsorted(np.cumsum(mass) / mass.sum(), shares[::2])]
            pos = start[back] if opens else end[back - 1]
        else:
            lowest, highest = max(lowest - BLUR, start[0]), min(highest + BLUR, end[-1])
        if end[back - 1] < pos < start[back]:
            pos = max(pos, start[back] - FARTHEST) if opens else min(pos, end[back - 1] + FARTHEST)
        is_hidden = bool((start[1:] > end[:-1]).any())
        return Edge(round(pos), round(min(lowest, pos)), round(max(highest, pos)), is_hidden)
