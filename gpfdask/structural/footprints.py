"""Tells the caller of small variants where each sample's events bear on its calls."""

from collections.abc import Iterator, Sequence

import numpy as np

from gpfdask.caller.rearrangements import Footprints, Marks, Rearranged
from gpfdask.caller.spans import chosen, union
from gpfdask.haplotypes.events import LONGEST_INDEL
from gpfdask.reads.genome import coordinate
from gpfdask.reads.overlap import overlap
from gpfdask.reads.ragged import Array
from gpfdask.structural.breakends import locate
from gpfdask.structural.depth.outliers import Outliers
from gpfdask.structural.events import LOW_QUAL, WEAK_DEPTH, Event
from gpfdask.structural.libraries import Sample, Span

OVERSHOOT = 30  # bases beyond a breakend, along which reads of the junction may still be aligned
IN_A_REPEAT, REPEAT = 150, 12  # the same, for a junction with so long a homology
BEFORE = 2
DEPTH_SLACK = 1.25  # times the depth that a genotype implies
PROBABLE = {LOW_QUAL, WEAK_DEPTH}  # the filters of events that are not sure, and not disproved


def footprints(events: Sequence[Event], samples: Sequence[Sample]) -> Footprints:
    """Those of some events. The ones that the caller can spell by itself are left to it."""
    is_tumour = np.array([sample.is_tumour for sample in samples])
    kinds = [list[tuple[Span, Array]]() for _ in Footprints._fields]
    lost, short, misread, open_insertions, misassembled, duplicated = kinds
    for event in (event for event in events if PROBABLE.issuperset(event.filters)):
        has_it = event.genotypes.copies > 0
        carriers, lacking = map(np.packbits, (has_it, has_it & ~is_tumour & ~_is_mosaic(event)))
        if event.kind == "DUP" and event.junctions and not event.filters:
            span = event.contig, event.start, event.end
            duplicated.append((span, np.packbits(has_it & _explains_the_depth(event))))
        if _is_indel(event):
            short += [((event.contig, event.start, event.end), lacking)] * (event.kind == "DEL")
            continue
        if event.kind == "DEL":
            span = event.contig, event.start + event.start_range[0], event.end + event.end_range[1]
            lost.append((span, lacking))
        if not event.filters:  # else it only puts calls in doubt, and takes none away
            too_long = [(span, carriers) for span in _misassembled(event)]
            marks = open_insertions if event.kind == "INS" and not too_long else misread
            marks += [(span, carriers) for span in _misread(event)]
            misassembled += too_long
    return Footprints._make(_marks(rows, len(samples)) for rows in kinds)


def share_of(sample: int, marks: Footprints, outliers: Outliers) -> Rearranged:
    """A sample's footprints, with those outliers of its depth that none of its events explains."""
    lost, short, duplicated = (
        own.near(sample, 0, np.iinfo(np.int64).max)
        for own in (marks.lost, marks.short_losses, marks.duplicated)
    )
    shallow, excess, _ = outliers
    shallow = chosen(shallow, ~overlap(union(lost, short), *shallow))
    return Rearranged(marks, sample, shallow, excess.take(~overlap(duplicated, *excess.spans)))


def _explains_the_depth(duplication: Event) -> Array | bool:
    """By sample. Pairs that span the rest of a small plasmid look like a duplication's too."""
    if not (duplication.junctions[0].spread and duplication.depth):
        return True
    implied = 1 + duplication.genotypes.copies / duplication.genotypes.ploidy.clip(1)
    return np.nan_to_num(duplication.depth.ratio) <= DEPTH_SLACK * implied


def _is_mosaic(event: Event) -> Array:
    """By sample, whether only depth shows the event, and most of the cells keep their copies."""
    if event.junctions or not event.depth:
        return np.zeros(len(event.genotypes.ploidy), bool)
    return abs(event.depth.ratio - 1) * event.genotypes.ploidy < 0.5


def _is_indel(event: Event) -> bool:
    if event.kind in ("INV", "BND") or not event.junctions:
        return False
    junction = event.junctions[0]
    if event.kind == "DEL" and junction.inserted:  # it would be spelled as several deletions
        return False
    return not (junction.is_open or junction.spread) and abs(junction.growth) <= LONGEST_INDEL


def _misread(event: Event) -> Iterator[Span]:
    is_assembled = any(not junction.spread for junction in event.junctions)
    is_short = event.end - event.start <= LONGEST_INDEL + OVERSHOOT
    if is_assembled and is_short and event.kind != "DUP":
        yield event.contig, event.start, event.end  # its haplotype is aligned right through it
    for junction in event.junctions:
        overshoot = IN_A_REPEAT if junction.homology >= REPEAT else OVERSHOOT
        for farthest, _ in map(junction.cuts, (0, 1)):
            contig, one = locate(farthest - overshoot - junction.spread)
            _, other = locate(farthest + BEFORE + junction.spread)
            yield contig, min(one, other), max(one, other)


def _misassembled(event: Event) -> Iterator[Span]:
    """An event of unknown length may be one that the caller does spell."""
    for junction in event.junctions:
        is_vague = junction.is_open or junction.spread > 0
        if not is_vague or abs(junction.growth) > LONGEST_INDEL + 2 * junction.spread:
            for contig, pos in map(locate, (junction.first, junction.second)):
                yield contig, pos - LONGEST_INDEL - OVERSHOOT, pos + LONGEST_INDEL + OVERSHOOT


def _marks(rows: Sequence[tuple[Span, Array]], samples: int) -> Marks:
    contig, start, end = np.array([span for span, _ in rows], np.int64).reshape(-1, 3).clip(0).T
    carriers = np.array([bits for _, bits in rows], np.uint8).reshape(-1, -(-samples // 8))
    return Marks.of(coordinate(contig, start), coordinate(contig, end), carriers)
