"""Regions from BED files (from 0), and from Picard's and GATK's interval lists (from 1)."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpfdask.errors import InputError
from gpfdask.formats.fasta import Reference
from gpfdask.formats.header import Contigs, SamHeader
from gpfdask.formats.text import LONGEST_LINE, open_binary
from gpfdask.reads.genome import Spans

PREAMBLE = re.compile(r"#|@|(track|browser)\s|chr(om(osome)?)?\W+(chrom)?start\W", re.IGNORECASE)
GATK_INTERVAL = re.compile(r"(.+):([0-9,]{1,16})(?:-([0-9,]{1,16}))?")
PICARD_CONTIG = re.compile(r"@SQ\tSN:([^\t]+)\tLN:([0-9]{1,12})")
FROM_ONE = (".interval_list", ".intervals", ".list")
FIELDS_LENGTH = 10_000  # of a line that is looked at; a long list of genes may follow


class Interval(NamedTuple):
    contig: str
    start: int  # from 0
    end: int
    label: str  # BED's fourth column
    line: int


def read_intervals(path: Path, reference: Reference) -> list[Interval]:
    intervals = list(_parse(path, reference))
    if not intervals:
        raise InputError(f"{path}: the file holds no intervals")
    for contig, start, end, _, line in intervals:
        if contig not in reference.contigs:
            cause = f"the reference has no contig '{contig}'{reference.naming_hint([contig])}"
        elif not 0 <= start <= end:
            cause = "the interval starts before its contig does, or after its own end"
        elif start == end:
            cause = "the interval is empty; BED counts from 0, so base N alone is N-1 to N"
        elif end > (length := reference.contigs[contig].length):
            cause = (
                f"the interval ends past '{contig}', which has {length:,} bases in the reference"
            )
        else:
            continue
        raise InputError(f"{path}, line {line:,}: {cause}")
    return intervals


def to_spans(intervals: list[Interval], contigs: Contigs, padding: int = 0) -> Spans:
    """Pad and merge those that lie on the contigs."""
    numbers = {name: number for number, name in enumerate(contigs.names)}
    rows = [(numbers[name], start, end) for name, start, end, *_ in intervals if name in numbers]
    contig, start, end = np.array(rows, np.int64).reshape(-1, 3).T
    padded = np.maximum(start - padding, 0), np.minimum(end + padding, contigs.lengths[contig])
    return Spans(contig, *padded).merged()


def _parse(path: Path, reference: Reference) -> Iterator[Interval]:
    from_one = path.name.lower().removesuffix(".gz").endswith(FROM_ONE)
    with open_binary(path) as file:
        lines = io.TextIOWrapper(file, "utf-8-sig", "replace")
        for number, line in enumerate(iter(lambda: lines.readline(LONGEST_LINE), ""), 1):
            fields = _fields(line[:FIELDS_LENGTH])
            if not fields or PREAMBLE.match(line.lstrip('" ')):
                from_one |= line.startswith("@")  # a SAM header makes it Picard's list
                _check_length(line, path, reference)
            elif len(fields) == 1 and fields[0] in reference.contigs:
                yield Interval(fields[0], 0, reference.contigs[fields[0]].length, "", number)
            elif len(fields) == 1 and (match := GATK_INTERVAL.fullmatch(fields[0])):
                first, last = (
                    int(f"0{text}".replace(",", "")) for text in (match[2], match[3] or match[2])
                )
                yield Interval(match[1], first - 1, last, "", number)
            elif len(fields) >= 3 and all(re.fullmatch(r"[0-9]{1,12}", f) for f in fields[1:3]):
                yield Interval(
                    fields[0],
                    int(fields[1]) - from_one,
                    int(fields[2]),
                    "".join(fields[3:4]),
                    number,
                )
            else:
                cause = (
                    "expected a contig, a start and an end in whole numbers, or contig:start-end"
                )
                raise InputError(f"{path}, line {number:,} ({line.strip()[:60]!r}): {cause}")


def _check_length(line: str, path: Path, reference: Reference) -> None:
    """Another assembly's intervals may all lie within our contigs, and so pass for ours."""
    if (match := PICARD_CONTIG.match(line)) and match[1] in reference.contigs:
        reference.check(SamHeader((match[0],)), path)


def _fields(line: str) -> list[str]:
    """Only what follows the contig separates, so that marks of thousands split no number."""
    match = re.match(r" *[^\s:;,]* *([\t;,])", line)
    separator = match[1] if match else "\t" if "\t" in line else " "
    cells = csv.reader([line], delimiter=separator)
    fields = [cell.strip('" \t\n') for cell in next(cells, [])]
    # An empty cell keeps its place, lest a later number be taken for the end.
    return fields if separator != " " and any(fields[1:]) else list(filter(None, fields))
