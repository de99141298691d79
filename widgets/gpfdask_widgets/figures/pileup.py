"""The reads at a variant, from the run's BAM or CRAM files."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pysam

from gpfdask.errors import InputError
from gpfdask.formats.fasta import Reference
from gpfdask.qc.depth import UNCOUNTED
from gpfdask_widgets.blocks import CENTRED, Axis, Block, chart, marks, remark
from gpfdask_widgets.calls import Call
from gpfdask_widgets.colors import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, SKY
from gpfdask_widgets.subject import Subject

FLANK = 35  # bases on each side
MOST_READS, MOST_FILES = 40, 6
ROW_PIXELS = 11
INSERTED, DELETED = "+", "-"
COLORS = {"A": GREEN, "C": BLUE, "G": ORANGE, "T": RED, INSERTED: PURPLE, DELETED: SKY}
LEGENDS = {INSERTED: "+ insertion follows", DELETED: "- deleted"}


class Letter(NamedTuple):
    x: int
    y: int
    text: str


def pileup(subject: Subject, call: Call) -> list[Block]:
    if not subject.read_files or not subject.reference:
        return [remark('To see the reads at a variant, run with an output folder and keep="bam".')]
    try:
        fasta = Reference.open(subject.reference).fasta
        return [_pile(path, fasta, call) for path in subject.read_files[:MOST_FILES]]
    except (InputError, OSError, ValueError, KeyError) as error:  # a file has moved or changed
        return [remark(f"The reads cannot be shown: {error}")]


def _pile(path: Path, fasta: Path, call: Call) -> Block:
    first = max(call.position - 1 - FLANK, 0)
    with pysam.FastaFile(str(fasta)) as genome:
        bases = genome.fetch(call.contig, first, call.position + FLANK).upper()
    reference = dict(enumerate(bases, first))
    reads = _reads_at(path, fasta, call)
    letters = [Letter(at + 1, 1, base) for at, base in reference.items()]
    for row, read in enumerate(reads, 1):
        letters += [Letter(at + 1, -row, text) for at, text in _differences(read, reference)]
    layers = [*_bodies(reads), *_letters(pd.DataFrame(letters, columns=Letter._fields))]
    x = Axis(f"Position on {call.contig} (bases)", first + 0.5, first + len(bases) + 0.5)
    y = Axis("", -len(reads) - 1, 2, {1: "reference"})
    title = f"{path.name} at {call.contig}:{call.position:,}, {call.ref} to {call.alt}"
    return chart(title, x, y, layers, 50 + ROW_PIXELS * (len(reads) + 3))


def _reads_at(path: Path, fasta: Path, call: Call) -> list[pysam.AlignedSegment]:
    """An even sample of them, the forward strand first."""
    with pysam.AlignmentFile(str(path), reference_filename=str(fasta)) as file:
        found = file.fetch(call.contig, call.position - 1, call.position)
        usable = (read for read in found if not read.flag & UNCOUNTED and read.query_sequence)
        reads = list(itertools.islice(usable, 100 * MOST_READS))
    return sorted(reads[:: len(reads) // (MOST_READS + 1) + 1], key=lambda read: read.is_reverse)


def _differences(
    read: pysam.AlignedSegment, reference: dict[int, str]
) -> Iterator[tuple[int, str]]:
    bases, last = read.query_sequence or "", -1
    for offset, at in read.get_aligned_pairs():
        if at is None:
            if last in reference and (offset or 0) < read.query_alignment_end:  # not a soft clip
                yield last, INSERTED
            last = -1
            continue
        last = at
        if (
            at in reference
            and (base := DELETED if offset is None else bases[offset]) != reference[at]
        ):
            yield at, base


def _bodies(reads: Sequence[pysam.AlignedSegment]) -> Iterator[Block]:
    for is_reverse, legend, color in [
        (False, "forward", f"{GREY}38"),
        (True, "reverse", f"{GREY}80"),
    ]:
        own = {-row: read for row, read in enumerate(reads, 1) if read.is_reverse == is_reverse}
        yield marks(
            "hbar",
            color,
            legend,
            y=list(own),
            left=[read.reference_start + 0.5 for read in own.values()],
            right=[(read.reference_end or 0) + 0.5 for read in own.values()],
            tip=[
                f"{r.query_name}, {r.cigarstring}, MAPQ {r.mapping_quality}" for r in own.values()
            ],
            height=0.8,
            line_alpha=0,
        )


def _letters(letters: pd.DataFrame) -> Iterator[Block]:
    for text, own in letters.groupby("text"):
        color, legend = COLORS.get(text, GREY), LEGENDS.get(text, "")
        yield marks("rect", color, legend, x=own.x, y=own.y, width=0.9, height=1, line_alpha=0)
    yield marks("text", "black", **letters, **CENTRED)
