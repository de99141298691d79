"""The table of structural variants, and one of them close up: its depth, and its reads."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from gpfdask.errors import InputError
from gpfdask.formats.fasta import Reference
from gpfdask.formats.structural_alleles import BND
from gpfdask.messages import some_of
from gpfdask.reads.ragged import Array
from gpfdask_widgets.blocks import Axis, Block, chart, line, marks, remark, table
from gpfdask_widgets.calls import Region
from gpfdask_widgets.colors import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, SERIES
from gpfdask_widgets.event_reads import Sign, SignedRead, clips, depths, signed_reads
from gpfdask_widgets.events import Event, Events
from gpfdask_widgets.figures.variants import MOST_ROWS, genotype_cells, genotype_headings, has_alt
from gpfdask_widgets.site_reads import files_of
from gpfdask_widgets.subject import Subject

FLANK = 600  # bases shown on each side of an end
BETWEEN_READS = 15  # bases, in a row
MOST_SIGNED, MOST_OTHER = 45, 30  # rows of reads, with a sign of the event and without
COLORS = dict(zip(Sign, (ORANGE, GREEN, BLUE, PURPLE, GREY), strict=True))
KEY = (
    "Dashed lines are the ends. A bar is a read, which points along its strand; a thin line is what"
    " was clipped. Duplicates are left out, and deep piles are thinned. The legends count what the"
    " alignments show, which the caller may judge otherwise. Point at a read for its mate."
)


def first_events(events: Iterable[Event]) -> list[Event]:
    """One more than a table shows, if there are so many."""
    return list(itertools.islice(events, MOST_ROWS + 1))


def events_table(events: Sequence[Event], samples: Sequence[str], pick: bool = False) -> Block:
    names = ["Contig", "Position", "Type", "End", "Size", "ID", "QUAL", "Filter"]
    rows = [(*_cells(one), *genotype_cells(one.genotypes, samples)) for one in events[:MOST_ROWS]]
    shown = pd.DataFrame(rows, columns=[*names, *genotype_headings(samples)], dtype=object)
    note = f"the first {len(rows)}" if len(events) > len(rows) else f"{len(rows)}"
    return table("Structural variants", shown, range(len(rows) * pick), note)


def passing_events(paths: Sequence[Path]) -> list[Block]:
    """The table for a report, if a run's files have structural variants."""
    if not (events := Events.among(paths)):
        return []
    passing = first_events(event for event in events.within() if event.passes)
    blocks = []
    if passing or len(events.not_searched) < len(events.header.samples):
        blocks.append(events_table(passing, events.header.samples))
    if names := some_of(events.not_searched):
        blocks.append(remark(f"No junctions were looked for in the stacked reads of {names}."))
    return blocks


def _cells(event: Event) -> tuple[object, ...]:
    allele = event.allele
    end = f"{allele.end_contig}:" * (allele.type == BND) + f"{allele.end:,}"
    kind = allele.type + ", somatic" * event.is_somatic
    size = allele.size or None
    return allele.contig, allele.start, kind, end, size, event.id, event.quality, event.filter


def close_up(subject: Subject, event: Event, samples: Sequence[str]) -> list[Block]:
    if not subject.read_files or not subject.reference:
        return [remark('To see the reads at an event, run with an output folder and keep="bam".')]
    genotypes = dict(zip(samples, event.genotypes, strict=True))
    carriers_first = sorted(genotypes, key=lambda name: not has_alt(genotypes[name]))
    shown = {name: genotypes[name] for name in carriers_first[: len(SERIES)]}
    try:
        reference = Reference.open(subject.reference)
        paths = [path for path, _ in files_of(subject.read_files, list(shown))]
        blocks = [
            *_depth_charts(event, paths, reference, list(shown)),
            *_read_charts(event, paths, reference, shown),
        ]
    except (InputError, OSError, ValueError, KeyError) as error:  # a file has moved or changed
        return [remark(f"The reads cannot be shown: {error}")]
    others = f" These are {len(shown)} of {len(samples):,} samples, carriers first."
    return [*blocks, remark(KEY + others * (len(shown) < len(samples)))]


def _regions(event: Event, reference: Reference, flank: int, longest: float) -> list[Region]:
    """One around the whole event if it is no longer than `longest`, or else one around each end."""
    (contig, start), (other, end) = event.cuts
    is_whole = contig == other and abs(end - start) <= longest
    whole = [(contig, min(start, end), max(start, end))]
    spans = whole if is_whole else [(name, cut, cut) for name, cut in event.cuts]
    return [
        Region(name, max(first - flank, 0), min(last + flank, reference.synonyms.length_of(name)))
        for name, first, last in spans
    ]


def _depth_charts(
    event: Event, paths: Sequence[Path], reference: Reference, samples: Sequence[str]
) -> Iterator[Block]:
    regions = _regions(event, reference, max(event.allele.size // 2, 3 * FLANK), np.inf)
    for region in regions:
        found: dict[str, Array] = {}
        for path in paths:
            edges, own = depths(path, reference, region)
            found |= own
        levels = {name: found.get(name, np.zeros(len(edges) - 1)) for name in samples if paths}
        layers = [
            line(edges.repeat(2)[1:-1], depth.repeat(2), color, name)
            for (name, depth), color in zip(levels.items(), SERIES, strict=False)
        ]
        top = max([1, *(depth.max() for depth in levels.values())])
        axes = _axis(region), Axis("Depth (reads)", 0)
        layers.append(_ends(event, region, top))
        title = f"Depth at the {event.allele.type}" + f" {event.id}" * (event.id != ".")
        yield chart(title, *axes, layers, 190, wide=len(regions) == 1)


def _read_charts(
    event: Event, paths: Sequence[Path], reference: Reference, genotypes: dict[str, str]
) -> Iterator[Block]:
    regions = _regions(event, reference, FLANK, FLANK)
    charts: dict[tuple[str, Region], tuple[list[SignedRead], float]] = {}
    for path, region in itertools.product(paths, regions):
        found, share = signed_reads(path, reference, region, event)
        charts |= {(name, region): (reads, share) for name, reads in found.items()}
    for (name, genotype), region in itertools.product(genotypes.items(), regions):
        reads, share = charts.get((name, region), ([], 1))
        signs = Counter(read.sign for read in reads)
        title = f"{name}, {genotype}" + f" (from {share:.1%} of the reads)" * (share < 1)
        rows = _packed(reads)
        height = max(rows.values(), default=0) + 1
        layers = [layer for sign in Sign if signs[sign] for layer in _bars(reads, rows, sign)]
        axes = _axis(region), Axis("Reads", -1, height, names={0: ""})
        layers.append(_ends(event, region, height))
        yield chart(title, *axes, layers, 280, wide=len(regions) == 1)


def _packed(reads: Sequence[SignedRead]) -> dict[int, int]:
    """The row of each read that is shown, by its number. Those with a sign lie above the others.

    Reads that need too many rows are thinned evenly, since holes would look like a loss of depth.
    """
    rows: dict[int, int] = {}
    for is_signed, most in (False, MOST_OTHER), (True, MOST_SIGNED):
        numbers = [n for n, read in enumerate(reads) if (read.sign != Sign.NONE) == is_signed]
        while (needed := max(own := _rows_for([reads[n] for n in numbers]), default=0) + 1) > most:
            numbers = numbers[:: -(-needed // most)]
        first = max(rows.values(), default=-3) + 3
        rows |= {number: first + row for number, row in zip(numbers, own, strict=True)}
    return rows


def _rows_for(reads: Sequence[SignedRead]) -> list[int]:
    rows, ends = [], np.full(len(reads), -np.inf)
    for record, _ in reads:
        before, after = clips(record)
        rows.append(int(np.argmax(ends < record.reference_start - before)))
        ends[rows[-1]] = (record.reference_end or 0) + after + BETWEEN_READS
    return rows


def _bars(reads: Sequence[SignedRead], rows: dict[int, int], sign: Sign) -> Iterator[Block]:
    """The legend counts also the reads that are not shown."""
    numbers = [number for number in rows if reads[number].sign == sign]
    records, y = [reads[number].record for number in numbers], [rows[n] for n in numbers]
    start = np.array([record.reference_start for record in records], np.int64)
    end = np.array([record.reference_end for record in records], np.int64)
    before, after = np.array(list(map(clips, records)), np.int64).reshape(-1, 2).T
    is_reverse = np.array([record.is_reverse for record in records], bool)
    tips = [
        f"{one.query_name}, {one.cigarstring}, MAPQ {one.mapping_quality}"
        + f"; mate at {one.next_reference_name}:{one.next_reference_start + 1:,}"
        * (one.is_paired and not one.mate_is_unmapped)
        for one in records
    ]
    color, count = COLORS[sign], sum(read.sign == sign for read in reads)
    alpha = 0.45 if sign == Sign.NONE else 1
    yield marks("segment", color, x0=start - before, x1=end + after, y0=y, y1=y, line_alpha=alpha)
    bars = {"left": start, "right": end, "y": y, "height": 0.75, "line_alpha": 0}
    yield marks("hbar", color, f"{sign}: {count:,}", **bars, fill_alpha=alpha, tip=tips)
    if sign != Sign.NONE:
        x, angle = np.where(is_reverse, start, end), (is_reverse - 0.5) * np.pi
        yield marks("scatter", color, x=x, y=y, angle=angle, marker="triangle", size=6)


def _axis(region: Region) -> Axis:
    return Axis(f"Position on {region.contig}", region.start, region.end)


def _ends(event: Event, region: Region, top: float) -> Block:
    cuts = [at for contig, at in dict.fromkeys(event.cuts) if contig == region.contig]
    y0, y1 = [0] * len(cuts), [top] * len(cuts)
    return marks("segment", INK, x0=cuts, x1=cuts, y0=y0, y1=y1, line_dash="dashed")
