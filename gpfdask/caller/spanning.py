"""How many bases a read must span to settle an event's genotype, where copies of a sequence differ.

Exact repeats show in the places that an indel could have. Real copies differ by a few bases, so a
duplication may not shift at all, and a gained or lost copy looks like SNPs where they differ.
"""

from typing import NamedTuple

from gpfdask.haplotypes.events import LONGEST_INDEL, LONGEST_SHIFT, Event, extent_end, unit_of

WORD = 16  # like bases, that show a stretch to be a copy of one nearby
MISMATCH_COST, LONGEST_DROP = 4, 12  # where a match scores 1


class Contig(NamedTuple):
    genome: memoryview
    origin: int
    limit: int

    def bases(self, start: int, end: int) -> bytes:
        return bytes(self.genome[max(start, self.origin) : min(end, self.limit)])


def length_to_span(event: Event, contig: Contig) -> int:
    """0 for an event in unique sequence."""
    if not event.growth:
        periods = _distances_to_twins(event, contig)
        return max((_repeated(event.start, p, contig) + 2 * p for p in periods), default=0)
    shift = extent_end(event, contig.genome) - event.end
    if abs(event.growth) < WORD:
        return shift
    if event.growth < 0:
        return max(shift, _repeated(event.start, -event.growth, contig))
    lengths = [shift, copied := _copied(event, contig)]
    for period in {len(unit_of(event, contig.genome)), event.growth} if copied else ():
        if (repeated := _repeated(event.start, period, contig)) >= WORD:
            lengths.append(repeated + period + event.growth)
    return max(lengths)


def _distances_to_twins(snp: Event, contig: Contig) -> set[int]:
    """To the nearest copies of a SNP's surroundings that have its ALT."""
    before = contig.bases(snp.start - LONGEST_INDEL, snp.start)
    after = contig.bases(snp.end, snp.end + LONGEST_INDEL)
    around, distances = contig.bases(snp.start - len(before), snp.end + len(after)), set()
    for word, start in (
        (before[1 - WORD :] + snp.bases, len(before) + 1 - WORD),
        (snp.bases + after[: WORD - 1], len(before)),
    ):
        if len(word) == WORD and word in around:
            twins = around.find(word, start), around.rfind(word, 0, start + WORD)
            distances.add(min(abs(twin - start) for twin in twins if twin >= 0))
    return distances


def _copied(insertion: Event, contig: Contig) -> int:
    """How many of an insertion's bases repeat those beside it."""
    start, _, bases = insertion
    around = contig.bases(start - len(bases), start + len(bases))
    words = (at for at in range(len(bases) - WORD + 1) if bases[at : at + WORD] in around)
    return len({at for word in words for at in range(word, word + WORD)})


def _repeated(place: int, period: int, contig: Contig) -> int:
    """The length of the tandem repeat at a place, less one unit."""
    return max(
        _alike(at, period, 1, contig) + _alike(at - 1, period, -1, contig)
        for at in (place, place - period)
    )


def _alike(place: int, period: int, step: int, contig: Contig) -> int:
    """For how far in one direction the bases are mostly those one period on."""
    genome, origin, limit = contig
    score = best = length = 0
    for count, at in enumerate(range(place, place + step * LONGEST_SHIFT, step), 1):
        if not origin <= at < limit - period or score < best - LONGEST_DROP:
            break
        score += 1 if genome[at] == genome[at + period] else -MISMATCH_COST
        if score > best:
            best, length = score, count
    return length
