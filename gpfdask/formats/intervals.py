"""Regions from BED files (from 0), and from Picard's and GATK's interval lists (from 1)."""

import io
import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpfdask.errors import InputError
from gpfdask.formats import bed
from gpfdask.formats.contig_synonyms import note_on
from gpfdask.formats.fasta import Reference
from gpfdask.formats.header import Contigs, SamHeader
from gpfdask.formats.text import LONGEST_LINE, open_binary
from gpfdask.messages import some_of
from gpfdask.reads.genome import Spans

GATK_INTERVAL = re.compile(r"(.+):([0-9,]{1,16})(?:-([0-9,]{1,16}))?")
PICARD_CONTIG = re.compile(r"@SQ\tSN:([^\t]+)\tLN:([0-9]{1,12})")
PICARD_COLUMNS = ("contig", "start", "end", "strand", "name")
FROM_ONE = (".interval_list", ".intervals", ".list")
FIRST_LINES = 1000  # by which the layout is told


class Interval(NamedTuple):
    contig: str
    start: int  # from 0
    end: int
    label: str  # BED's fourth column, or the name in Picard's list
    line: int


def read_intervals(
    path: Path,
    reference: Reference,
    note: Callable[[str], None] = lambda _: None,
    *,
    strict: bool = True,
) -> list[Interval]:
    """The intervals of a file, under the reference's names. `note` is told if those differ.

    Unless `strict`, those on contigs that the reference lacks are left out, and none need remain.
    """
    intervals, renamed, lacking = [], {}, {}
    lengths: dict[str, int] = {}
    for interval in _parse(path, reference, lengths):
        name, place = interval.contig, f"{path}, line {interval.line:,}"
        ours, doubt = reference.synonyms.find(name, lengths.get(name))
        if not (ours or doubt or strict):
            lacking[name] = True
            continue
        if not ours:
            absent = f"the reference has no contig '{name}', under this or any usual name"
            raise InputError(f"{place}: {doubt or absent}")
        if fault := _fault_of(interval, reference.contigs[ours].length):
            raise InputError(f"{place}: {fault}")
        if ours != name:
            renamed[name] = ours
        intervals.append(interval._replace(contig=ours))
    if lacking:
        note(f"{path.name}: contigs that the reference lacks are left out: {some_of([*lacking])}")
    if strict and not intervals:
        raise InputError(f"{path}: the file holds no intervals")
    if renamed:
        note(f"{path.name}: {note_on(renamed)}")
    return intervals


def to_spans(intervals: list[Interval], contigs: Contigs, padding: int = 0) -> Spans:
    """Pad and merge those that lie on the contigs."""
    numbers = {name: number for number, name in enumerate(contigs.names)}
    rows = [(numbers[name], start, end) for name, start, end, *_ in intervals if name in numbers]
    contig, start, end = np.array(rows, np.int64).reshape(-1, 3).T
    padded = np.maximum(start - padding, 0), np.minimum(end + padding, contigs.lengths[contig])
    return Spans(contig, *padded).merged()


def _fault_of(interval: Interval, length: int) -> str | None:
    if not 0 <= interval.start <= interval.end:
        return "the interval starts before its contig does, or after its own end"
    if interval.start == interval.end:
        return "the interval is empty; BED counts from 0, so base N alone is N-1 to N"
    if interval.end > length:
        contig = interval.contig
        return f"the interval ends past '{contig}', which has {length:,} bases in the reference"
    return None


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines of a file of regions, under the numbers that its intervals have."""
    with open_binary(path) as file:
        text = io.TextIOWrapper(file, "utf-8-sig", "replace")
        for number, line in enumerate(iter(lambda: text.readline(LONGEST_LINE), ""), 1):
            yield number, line[: bed.FIELDS_LENGTH]


def _parse(path: Path, reference: Reference, lengths: dict[str, int]) -> Iterator[Interval]:
    """The intervals as the file names them. The lengths in a SAM header are added to `lengths`."""
    lines = numbered_lines(path)
    first = [line for _, line in itertools.islice(lines, FIRST_LINES)]
    table, preamble = bed.table_of(first, path), bed.count_preamble(first)
    # In a list of contigs, a word that is none of ours is a misspelling, and no title.
    is_list = len(bed.cells_of("".join(first[preamble:][:1]))) == 1
    if path.name.lower().removesuffix(".gz").endswith(FROM_ONE):
        table = table._replace(first_position=1)
    for number, line in itertools.chain(enumerate(first, 1), lines):
        if line.lstrip('" ').startswith("@"):  # a SAM header makes it Picard's list
            table = bed.Table(first_position=1, names=PICARD_COLUMNS)
            lengths |= _checked_length(line, path, reference)
        elif bed.COMMENT.match(line) or (number <= preamble and bed.is_heading(line)):
            continue
        elif interval := _interval(line, number, table, reference):
            yield interval
        elif bed.is_heading(line) and not table.names:  # files were joined by cat
            continue
        elif number > preamble or (is_list and len(bed.cells_of(line)) == 1):
            cause = "expected a contig, a start and an end in whole numbers, or contig:start-end"
            raise InputError(f"{path}, line {number:,} ({line.strip()[:60]!r}): {cause}")


def _interval(text: str, line: int, table: bed.Table, reference: Reference) -> Interval | None:
    cells = bed.cells_of(text, table.separator if table.names else None)
    if len(cells) == 1:
        return _gatk_interval(cells[0], line, reference)
    if len(cells) <= max(table.chromosome, table.start, table.end):
        return None
    start, end = bed.position(cells[table.start]), bed.position(cells[table.end])
    if start is None or end is None:
        return None
    label = "".join(cells[table.label :][:1]).removesuffix(".0")  # a ploidy, as pandas writes it
    return Interval(cells[table.chromosome], start - table.first_position, end, label, line)


def _gatk_interval(text: str, line: int, reference: Reference) -> Interval | None:
    """A whole contig, or contig:first-last."""
    ours, doubt = reference.synonyms.find(text)
    if ours or doubt:
        return Interval(text, 0, reference.contigs[ours].length if ours else 0, "", line)
    if not (match := GATK_INTERVAL.fullmatch(text)):
        return None
    first, last = (int(f"0{one}".replace(",", "")) for one in (match[2], match[3] or match[2]))
    return Interval(match[1], first - 1, last, "", line)


def _checked_length(line: str, path: Path, reference: Reference) -> dict[str, int]:
    """Check the length in an @SQ line, and return it. Another assembly's intervals may fit too."""
    if not (match := PICARD_CONTIG.match(line)):
        return {}
    if match[1] in reference.contigs:
        reference.check(SamHeader((match[0],)), path)
    return {match[1]: int(match[2])}
