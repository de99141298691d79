"""Reads a primer scheme, and checks that it is one, and is made for the reference."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from gpfdask.errors import InputError
from gpfdask.formats import bed
from gpfdask.formats.fasta import Reference
from gpfdask.formats.intervals import Interval, numbered_lines, read_intervals
from gpfdask.formats.primers.pairing import EITHER, LEFT, RIGHT, amplicons_of, paired
from gpfdask.reads.genome import COMPLEMENT

LONGEST_PRIMER, LONGEST_USUAL_PRIMER = 100, 50  # overlapping primers may be merged into one row
SEQUENCE = re.compile(r"[ACGTURYSWKMBDHVN]{15,}", re.IGNORECASE)
COMPARED, MOST_MISMATCHES = 15, 4  # of a primer's last bases, since its first may be a tail
MOST_POOLS = 12
PROBE = re.compile(r".+_\d+_PROBE(_.*)?")  # ARTIC's files may list those of qPCR among the primers


class Scheme(NamedTuple):
    """Positions count from 0. An amplicon's insert is what lies between its primers."""

    primers: pd.DataFrame  # contig, start, end, side, and the row of its amplicon or -1
    amplicons: pd.DataFrame  # amplicon, pool, contig, start, insert_start, insert_end, end


def read_scheme(
    path: Path, reference: Reference, note: Callable[[str], None] = lambda _: None
) -> Scheme:
    """Read the primers of a BED file, and pair them. `note` is told what had to be assumed."""
    intervals = [x for x in read_intervals(path, reference, note) if not PROBE.fullmatch(x.label)]
    if not intervals:
        raise InputError(f"{path}: it lists only probes, and no primers")
    primers = pd.DataFrame(intervals).rename(columns={"label": "name"})
    _refuse_amplicons(primers, path)
    wanted = set(primers.line)
    rows = [bed.cells_of(text)[3:] for line, text in numbered_lines(path) if line in wanted]
    _refuse_other_reference(intervals, rows, reference, path)
    primers = paired(primers.assign(side=list(map(_strand, rows)), pool=_pools(rows)))
    amplicons = amplicons_of(primers)
    if amplicons.empty:
        note(
            f"{path.name}: its primers cannot be paired, so no amplicon is checked for dropping"
            " out. Name them as in 1_LEFT and 1_RIGHT"
        )
    elif (primers.side == EITHER).any():
        note(f"{path.name} has no strands, so its primers are paired by their order")
    return Scheme(primers[["contig", "start", "end", "side", "amplicon"]], amplicons)


def _refuse_amplicons(primers: pd.DataFrame, path: Path) -> None:
    lengths = primers.end - primers.start
    limit = LONGEST_USUAL_PRIMER if lengths.median() > LONGEST_USUAL_PRIMER else LONGEST_PRIMER
    if (is_long := lengths > limit).any():
        raise InputError(
            f"{path}, line {primers.line[is_long].iloc[0]:,}: {lengths[is_long].iloc[0]:,} bases"
            " are too many for a primer. Does the file hold amplicons or inserts? Those go with"
            " --intervals; --primers needs a row for each primer, as in ARTIC's primer.bed"
        )


def _refuse_other_reference(
    intervals: Sequence[Interval], rows: Sequence[Sequence[str]], reference: Reference, path: Path
) -> None:
    """Compare the primers' sequences, if the file has them. Some are made to fit other strains."""
    genome, numbers = reference.genome, {name: at for at, name in enumerate(reference.contigs)}
    fits = {}
    for interval, cells in zip(intervals, rows, strict=True):
        if sequence := next(filter(SEQUENCE.fullmatch, cells), None):
            origin = genome.starts[numbers[interval.contig]]
            site = genome.bases[origin + interval.start : origin + interval.end]
            strands = site.tobytes().decode(), COMPLEMENT[site[::-1]].tobytes().decode()
            fits[interval.line] = any(_end_alike(sequence.upper(), one) for one in strands)
    if len(misfits := [line for line, fit in fits.items() if not fit]) > len(fits) / 2:
        raise InputError(
            f"{path}, line {misfits[0]:,}: the reference has other bases than this primer, as for"
            f" {len(misfits):,} of the {len(fits):,}. Is the scheme made for another reference,"
            " or does it count from 1, and not from 0 as BED does?"
        )


def _end_alike(primer: str, site: str) -> bool:
    pairs = zip(primer[::-1][:COMPARED], site[::-1], strict=False)
    return sum(ours != theirs and ours in "ACGT" for ours, theirs in pairs) <= MOST_MISMATCHES


def _strand(cells: Sequence[str]) -> str:
    return next((cell for cell in cells if cell in (LEFT, RIGHT)), EITHER)


def _pools(rows: Sequence[Sequence[str]]) -> list[str]:
    """The fifth column holds pools in ARTIC's files, but one score for all in iVar's."""
    cells = ["".join(row[1:2]) for row in rows]
    are_pools = 1 < len(set(cells)) <= MOST_POOLS and not {LEFT, RIGHT} & set(cells)
    return cells if are_pools else [""] * len(rows)
