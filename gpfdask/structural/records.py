"""Turns events into a table of variants, with VCF's symbolic alleles and breakends."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from gpfdask.caller.sample_columns import MISSING
from gpfdask.reads.contigs import Contigs
from gpfdask.reads.genome import Genome
from gpfdask.structural.breakends import Junction, flank, locate, reverse_complement, right_of
from gpfdask.structural.events import FILTERS, STEPS, Event
from gpfdask.structural.genotypes import copy_numbers
from gpfdask.structural.libraries import Sample
from gpfdask.variants import schema
from gpfdask.variants.header import Field, VcfHeader

ALLELES = {
    "DEL": "Deletion",
    "DUP": "Duplication; in tandem, if a junction shows it",
    "INS": "Insertion, of new sequence or of a copy such as a mobile element",
    "INV": "Inversion",
}
INFO = (
    Field("SVTYPE", "1", "String", "DEL, DUP, INS, INV or BND"),
    Field("END", "1", "Integer", "Last base of the event"),
    Field("SVLEN", "1", "Integer", "Bases gained, or lost if negative; an inversion's length"),
    Field("IMPRECISE", "0", "Flag", "No read crosses the breakpoints"),
    Field("CIPOS", "2", "Integer", "Confidence interval around POS"),
    Field("CIEND", "2", "Integer", "Confidence interval around END"),
    Field("HOMLEN", "1", "Integer", "Length of the homology at the junction"),
    Field("HOMSEQ", "1", "String", "Bases of the homology at the junction"),
    Field("SVINSSEQ", "1", "String", "Bases inserted at the junction"),
    Field("LEFT_SVINSSEQ", "1", "String", "First bases of an insertion that no read spans"),
    Field("RIGHT_SVINSSEQ", "1", "String", "Last bases of an insertion that no read spans"),
    Field("MATEID", "1", "String", "ID of the other breakend"),
    Field("SOMATIC", "0", "Flag", "A tumour has the event, and its normal lacks it"),
)
FORMATS = (
    Field("GT", "1", "String", "Genotype"),
    Field("GQ", "1", "Integer", "Genotype quality"),
    Field("CN", "1", "Integer", "Copy number of the deleted or duplicated bases"),
    Field("RD", "1", "Float", "Depth of those bases over the expected one", 2),
    Field("SR", "2", "Integer", "Molecules with a read across the breakpoint: REF and ALT"),
    Field("PR", "2", "Integer", "Other molecules, whose pair lies across it: REF and ALT"),
)
MOST_QUAL = 999
AT_ONCE = 50_000  # genotypes that are held as Python's objects
FIXED_COLUMNS = 10  # take about as much room as so many genotypes

Row = dict[str, Any]


def header(contigs: Contigs, samples: Sequence[str]) -> VcfHeader:
    lines = [f'##ALT=<ID={name},Description="{text}">' for name, text in ALLELES.items()]
    lines += [f'##FILTER=<ID={name},Description="{text}">' for name, text in FILTERS.items()]
    return VcfHeader(contigs, tuple(samples), INFO, FORMATS, tuple(lines))


def table_of(
    events: Sequence[Event],
    prefix: str,
    samples: Sequence[Sample],
    header: VcfHeader,
    genome: Genome,
) -> pa.Table:
    """The records, in no order. Their IDs are numbered after the `prefix`."""
    layout, rows, tables = schema.schema_of(header), [], []
    for number, event in enumerate(events, 1):
        name, common = f"{event.kind}{prefix}{number}", _common(event, samples)
        if event.kind == "BND":
            rows += [common | own for own in _breakends(event, name, header.contigs, genome)]
        else:
            rows.append(common | _symbolic(event, genome) | {"id": name})
        if len(rows) * (len(samples) + FIXED_COLUMNS) >= AT_ONCE:
            tables.append(pa.Table.from_pylist(rows, layout))
            rows = []
    return pa.concat_tables([*tables, pa.Table.from_pylist(rows, layout)])


def _common(event: Event, samples: Sequence[Sample]) -> Row:
    called, counts = event.genotypes, event.counts
    row = {
        "qual": round(min(event.qual, MOST_QUAL)),
        "filter": ";".join(sorted(event.filters)) or "PASS",
        "INFO/SVTYPE": event.kind,
        "INFO/IMPRECISE": not event.junctions or event.junctions[0].spread > 0 or None,
        "INFO/SOMATIC": called.is_somatic(samples) or None,
        "FORMAT/GT": list(map(_genotype, called.ploidy, called.copies)),
        "FORMAT/GQ": called.quality.tolist(),
    }
    if event.depth:
        numbers = copy_numbers(called, event.depth, STEPS[event.kind]).tolist()
        row["FORMAT/CN"] = [None if number == MISSING else number for number in numbers]
        ratios = event.depth.ratio.tolist()
        row["FORMAT/RD"] = [None if np.isnan(ratio) else round(ratio, 2) for ratio in ratios]
    if counts:
        row["FORMAT/SR"] = np.column_stack([counts.spanning_reads, counts.split]).tolist()
        row["FORMAT/PR"] = np.column_stack([counts.spanning_pairs, counts.paired]).tolist()
    return row


def _genotype(ploidy: int, copies: int) -> str | None:
    alleles = "." * ploidy if copies == MISSING else "0" * (ploidy - copies) + "1" * copies
    return "/".join(alleles) if alleles.strip(".") or ploidy > 1 else None


def _place(contig: int, pos: int, genome: Genome) -> Row:
    base = flank(genome, right_of(contig, pos), 1).decode()
    return {"contig": contig, "pos": pos, "ref": base if base in "ACGT" else "N"}


def _symbolic(event: Event, genome: Genome) -> Row:
    # No base lies before a contig's first, so that one pads. htslib takes POS + SVLEN for the end.
    start, end = max(event.start, 1), max(event.end, 1)
    row = _place(event.contig, start - 1, genome) | {
        "alt": [f"<{event.kind}>"],
        "INFO/END": end,
        "INFO/SVLEN": (end - start) * STEPS.get(event.kind, 1),
        "INFO/CIPOS": event.start_range,
        "INFO/CIEND": event.end_range,
    }
    if not event.junctions:
        return row
    junction = event.junctions[0]
    row |= _homology(event.contig, event.start, junction, genome)
    forward = junction if junction.first < 0 else junction.turned()
    if event.kind != "INS":
        return row | {"INFO/SVINSSEQ": forward.inserted.decode() or None}
    # It is written before its target site, which it has a copy of.
    site = flank(genome, forward.second, max(-forward.first - forward.second, 0))
    if not junction.is_open:
        key = "INFO/LEFT_SVINSSEQ" if junction.is_lower_bound else "INFO/SVINSSEQ"
        return row | {
            "INFO/SVLEN": None if junction.is_lower_bound else junction.growth,
            "INFO/END": locate(forward.second)[1],
            key: (site + forward.inserted).decode(),
        }
    return row | {
        "INFO/SVLEN": junction.growth if junction.estimate else None,
        "INFO/CIPOS": (0, len(site)),
        "INFO/CIEND": (0, len(site)),
        "INFO/LEFT_SVINSSEQ": (site + forward.opening).decode() or None,
        "INFO/RIGHT_SVINSSEQ": forward.closing.decode() or None,
    }


def _homology(contig: int, cut: int, junction: Junction, genome: Genome) -> Row:
    bases = flank(genome, right_of(contig, cut), junction.homology).decode()
    return {"INFO/HOMLEN": len(bases), "INFO/HOMSEQ": bases} if bases else {}


def _breakends(event: Event, name: str, contigs: Contigs, genome: Genome) -> Iterator[Row]:
    """The record of each side. It stands at the last base that is kept."""
    (junction,) = event.junctions
    sides = (junction, event.start_range), (junction.turned(), event.end_range)
    for side, (seen, interval) in enumerate(sides):
        (contig, cut), (far_contig, far_cut) = locate(seen.first), locate(seen.second)
        row = _place(contig, cut - (seen.first < 0), genome)
        bracket = "]" if seen.second < 0 else "["
        far = f"{bracket}{contigs.names[far_contig]}:{far_cut + (seen.second > 0)}{bracket}"
        added = (seen.inserted if seen.first < 0 else reverse_complement(seen.inserted)).decode()
        yield (
            row
            | _homology(contig, cut + interval[0], junction, genome)
            | {
                "id": f"{name}{'ab'[side]}",
                "alt": [row["ref"] + added + far if seen.first < 0 else far + added + row["ref"]],
                "INFO/MATEID": f"{name}{'ba'[side]}",
                "INFO/CIPOS": interval,
                "INFO/SVINSSEQ": added or None,
            }
        )
