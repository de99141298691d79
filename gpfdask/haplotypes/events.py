"""Events, the single changes to the reference, and haplotypes, which are sets of them."""

import bisect
from collections.abc import Iterable
from typing import NamedTuple

LONGEST_INDEL = 300
LONGEST_SHIFT = 400  # a tandem duplication can lie anywhere in what it copies
WORD = 12  # like bases, that show an insertion to be a copy of what is beside it

# The Phred odds against a sample being heterozygous for an indel in a repeat, by the number of
# copies of its unit: the figures of GATK's DRAGstr model, for one base and for longer units.
HOMOPOLYMER_ODDS = (39, 39, 39, 37, 35, 32, 26, 20, 16, 12, 10, 8, 7, 7, 6, 6, 5, 5, 5, 4, 4)
LONGER_UNIT_ODDS = (39, 39, 30, 29, 22, 17, 14, 11, 8, 6, 5, 4, 4, 3, 3, 3, 3, 2, 2, 2, 2)
TRANSITIONS = {b"AG", b"GA", b"CT", b"TC"}
TRANSITION_ODDS, TRANSVERSION_ODDS = 31.8, 37.8  # a SNP in 1,000 bases, two in three a transition


class Event(NamedTuple):
    """A SNP, an insertion or a deletion: the reference from start to end becomes `bases`."""

    start: int
    end: int
    bases: bytes

    @property
    def growth(self) -> int:
        return len(self.bases) - (self.end - self.start)

    @property
    def anchor(self) -> int:
        """The place of its VCF record: an indel is written with the base before it."""
        return self.start if self.end - self.start == len(self.bases) else self.start - 1


Haplotype = tuple[Event, ...]  # in order


def left_aligned(event: Event, genome: memoryview, limit: int) -> Event:
    """Shift an indel as far left as its repeat goes, but not before `limit`."""
    start, end, bases = event
    limit = max(limit, start - LONGEST_SHIFT)
    while (
        event.growth
        and start > limit
        and genome[start - 1] == (bases[-1] if bases else genome[end - 1])
    ):
        start, end, bases = start - 1, end - 1, bases[-1:] + bases[:-1]
    return Event(start, end, bases)


def normalized(events: Iterable[Event], genome: memoryview, origin: int) -> Haplotype:
    """Left-align, and drop what VCF cannot state or the caller does not take on."""
    haplotype: Haplotype = ()
    for event in events:
        free_from = haplotype[-1].end + bool(haplotype[-1].growth) if haplotype else origin + 1
        event = left_aligned(event, genome, free_from)
        others = (bytes(genome[event.anchor : event.end]) + event.bases).translate(None, b"ACGT")
        if event.anchor >= origin and abs(event.growth) <= LONGEST_INDEL and not others:
            haplotype = with_events(haplotype, [event])
    return haplotype


def extent_end(event: Event, genome: memoryview) -> int:
    """The end of the repeat in which an indel could lie anywhere."""
    start, end, bases = event
    if not event.growth:
        return end
    unit = bases or genome[start:end]
    for shift, base in enumerate(genome[end : end + LONGEST_SHIFT]):
        if base != unit[shift % len(unit)]:
            return end + shift
    return min(end + LONGEST_SHIFT, len(genome))


def extent(event: Event, genome: memoryview, origin: int, limit: int) -> tuple[int, int]:
    """From an event's anchor to the end of its repeat, with what an insertion is a copy of.

    A copy may differ from the reference, by the sample's other variants.
    """
    start, end = event.anchor, min(extent_end(event, genome), limit)
    if event.growth >= WORD:
        first = max(event.start - event.growth - WORD, origin)
        around = bytes(genome[first : min(event.start + event.growth + WORD, limit)])
        words = {event.bases[at : at + WORD] for at in range(event.growth - WORD + 1)}
        if copied := [at for at in range(len(around)) if around[at : at + WORD] in words]:
            return min(start, first + copied[0]), max(end, first + copied[-1] + WORD)
    return start, end


def unit_of(event: Event, genome: memoryview) -> bytes:
    """The shortest unit of which an indel gains or loses whole copies."""
    changed = bytes(genome[event.start : event.end]) + event.bases
    return changed[: (changed + changed).find(changed, 1)]


def odds_against(event: Event, genome: memoryview) -> float:
    """The Phred odds against a sample being heterozygous for this very event."""
    changed = bytes(genome[event.start : event.end]) + event.bases
    if not event.growth:
        return TRANSITION_ODDS if changed in TRANSITIONS else TRANSVERSION_ODDS
    period = len(unit_of(event, genome))
    copies = (extent_end(event, genome) - event.start) // period
    odds = HOMOPOLYMER_ODDS if period == 1 else LONGER_UNIT_ODDS
    # The odds are shared between gain and loss, and among the sizes of the step.
    return odds[min(copies, len(odds) - 1)] + 3 + 3 * min(len(changed) // period - 1, 3)


def fit_together(one: Event, other: Event) -> bool:
    """Whether one haplotype can hold both. An indel needs its anchor to itself, but for a SNP."""
    first, second = (one, other) if one < other else (other, one)
    return first.end + bool(first.growth and second.growth) <= second.start


def with_events(haplotype: Haplotype, events: Iterable[Event]) -> Haplotype:
    """Add events, in place of those that they clash with."""
    for event in events:
        low = high = bisect.bisect(haplotype, event)
        while low and not fit_together(haplotype[low - 1], event):
            low -= 1
        while high < len(haplotype) and not fit_together(event, haplotype[high]):
            high += 1
        haplotype = (*haplotype[:low], event, *haplotype[high:])
    return haplotype


def spell(events: Iterable[Event], genome: memoryview, start: int, end: int) -> bytes:
    pieces: list[bytes | memoryview] = []
    for event in events:
        pieces += genome[start : event.start], event.bases
        start = event.end
    return b"".join([*pieces, genome[start:end]])


def moved(place: int, haplotype: Haplotype) -> int:
    """A place, shifted by the haplotype's indels before it."""
    return place + sum(
        len(bases) - (min(end, place) - start) for start, end, bases in haplotype if start < place
    )


def masked(spelling: bytes, haplotype: Haplotype, start: int, places: Iterable[int]) -> bytearray:
    """A haplotype's spelling from `start` on, with N at some places."""
    bases, growth = bytearray(spelling), sum([event.growth for event in haplotype])
    first, last = (haplotype[0].start, haplotype[-1].end) if haplotype else (0, 0)
    for place in places:
        at = moved(place, haplotype) if first < place <= last else place + growth * (place > last)
        if 0 <= at - start < len(bases):
            bases[at - start] = ord("N")
    return bases


def trimmed(place: int, ref: bytes, alt: bytes) -> Event:
    """An allele of VCF, without the bases that it shares with REF."""
    while ref and alt and ref[-1] == alt[-1] and (len(ref) > 1 < len(alt)):
        ref, alt = ref[:-1], alt[:-1]
    while ref and alt and ref[0] == alt[0]:
        place, ref, alt = place + 1, ref[1:], alt[1:]
    return Event(place, place + len(ref), alt)
