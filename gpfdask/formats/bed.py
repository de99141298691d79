"""How a BED file is laid out, also as R, pandas, BioMart and spreadsheets write it.

Its first lines tell the separator, the columns, and what to skip: titles, and a row of headings.
"""

import csv
import itertools
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from gpfdask.errors import InputError

HEADINGS = {
    "chromosome": re.compile(r"chr(om(osome)?)?(scaffold)?(name)?|seq(names?|id)|contig"),
    "start": re.compile(r"(chrom|tx|gene|transcript|exonregion)?start(position)?(bp)?|left"),
    "end": re.compile(r"(chrom|tx|gene|transcript|exonregion)?end(position)?(bp)?|stop|right"),
    "strand": re.compile("strand"),
}
LABELS = "ploidy", "name", "genename", "externalgenename", "hgncsymbol", "symbol", "gene"
NO_LABELS = "width", "length", "strand"
COMMENT = re.compile(r"[\s,;\"]*$|[\s\"]*(#|(track|browser)(\s|$))", re.IGNORECASE)
# A faulty region is not to be skipped as a title. It has a chromosome, or a number in its place.
LIKE_A_REGION = re.compile(
    r"""[ "]* ( chr\d | (chr)?(\d+|[XYM]|MT)"?[\t,;] | [^\s,;:]*[\s,;:"]+([-+.]?\d|NA\b) )
    | .*\t[ "]*\d | \S*[,;]\d""",
    re.VERBOSE,
)
# As pandas and R write numbers. Not Excel's 1.23E+08, which is rounded, nor 1.000 for a thousand.
POSITION = re.compile(r"(?!\d{1,3}\.000$)\d{1,18}(\.\d{0,18})?(e\+?\d{1,2})?", re.ASCII)
CHROMOSOME = re.compile(r"[1-9]\d?|\d*[^\d.e+].*")  # a small number, or none
QUOTED = r' *"(?:""|\\"|[^"])*?" *'
# Only what follows the first cell separates, so that marks of thousands split no number.
FIRST_SEPARATOR = re.compile(r"(?: *[^\s:;,]* *|[^\d\t:;,]+)([\t;,])")
UNNAMED_ROW_NUMBERS = (
    "its first column may hold chromosomes, or the row numbers of R or pandas; save it with"
    " headings such as chr, start and end"
)
FIELDS_LENGTH = 10_000  # of a line that is looked at; a long list of genes may follow
VALUES, STRAND = {"name": 3, "score": 4}, 5  # where BED has them


class Table(NamedTuple):
    """Columns count from 0. `names` holds the headings only if they depart from BED's order."""

    separator: str = "\t"  # a tab stands for spaces too
    chromosome: int = 0
    start: int = 1
    end: int = 2
    strand: int | None = STRAND
    first_position: int = 0
    names: tuple[str, ...] = ()
    is_strand_named: bool = False

    @property
    def label(self) -> int:
        """The column that stands for BED's fourth: by its heading, or else by its place."""
        words = _words(self.names)
        if named := [words.index(label) for label in LABELS if label in words]:
            return named[0]
        after = itertools.count(max(self.chromosome, self.start, self.end) + 1)
        return next(one for one in after if "".join(words[one:][:1]) not in NO_LABELS)


def table_of(lines: Sequence[str], origin: object) -> Table:
    """The layout of a file, from its first lines."""
    skipped = count_preamble(lines)
    rows = [line for line in lines[skipped:] if not COMMENT.match(line)]
    if not rows:
        return Table()
    plain = Table(separator_of(rows[0]))
    heading = next((line for line in reversed(lines[:skipped]) if is_heading(line)), None)
    if heading is None:
        return _shifted(plain) if _has_row_numbers(list(map(cells_of, rows)), origin) else plain
    if (separator := separator_of(heading)) != "\t" and rows[0].count(separator) >= 2:
        plain = Table(separator)
    names, first = cells_of(heading.lstrip("# ")), cells_of(rows[0], plain.separator)
    if names[0] and len(first) == len(names) + 1 and _has_row_names(list(map(cells_of, rows))):
        names = ["", *names]  # R leaves them without a heading
    found = _named_columns(names)
    if None in found[:3]:  # pandas' 0, 1, 2 and R's V1, V2, V3
        return plain if names[0] else _shifted(plain)
    table = Table(plain.separator, *found)  # type: ignore[arg-type]
    table = table._replace(first_position=int(_counts_from_one(table, names, first)))
    is_bed = table._replace(strand=STRAND) == plain and table.strand in (None, STRAND)
    is_bed &= all(names.index(name) == at for name, at in VALUES.items() if name in names)
    table = plain if is_bed else table._replace(names=tuple(names))
    return table._replace(is_strand_named=found[3] is not None)


def _shifted(plain: Table) -> Table:
    """BED's columns, after one of row names."""
    return Table(plain.separator, 1, 2, 3, STRAND + 1)


def count_preamble(lines: Sequence[str]) -> int:
    """The lines before the first region: comments, titles, and the last row of headings."""
    count = 0
    for number, line in enumerate(lines):
        if is_heading(line):
            count = number + 1
        elif _is_region(line):
            break
    for number, line in enumerate(lines[count:], count):
        if not (COMMENT.match(line) or may_be_title(line)):
            return number
    return count  # without a region, the rest is no title


def may_be_title(line: str) -> bool:
    return not (LIKE_A_REGION.match(line) or _is_region(line))


def cells_of(line: str, separator: str | None = None) -> list[str]:
    """A line's cells, without blanks and quotes. By default, the line shows its separator."""
    line = line[:FIELDS_LENGTH].strip("\r\n")
    separator = separator or separator_of(line)
    is_words = separator == "\t" and "\t" not in line
    if separator == "\t" and not is_words:
        row = split(line, separator)
    else:
        (row,) = csv.reader([line.replace("\r", " ")], delimiter=" " if is_words else separator)
    cells = [cell.strip('" \t\N{BYTE ORDER MARK}\N{NO-BREAK SPACE}') for cell in row]
    # An empty cell keeps its place, lest a later number be taken for the end.
    return cells if not is_words and any(cells[1:]) else list(filter(None, cells))


def split(line: str, separator: str) -> list[str]:
    """Quotes hide a separator only if they enclose a cell, since they need not come in pairs."""
    if '"' not in line:
        return line.split(separator)
    mark = re.escape(separator)
    return re.findall(f"(?:^|{mark})({QUOTED}(?={mark}|$)|[^{mark}]*)", line)


def separator_of(line: str) -> str:
    unquoted = re.sub(r'"[^"]*"', "", line)
    match = FIRST_SEPARATOR.match(unquoted)
    return match[1] if match and unquoted.rstrip().count("\t") < 2 else "\t"


def position(cell: str) -> int | None:
    """The whole number that a cell spells, such as 1000, 1000.0 or 1e+03."""
    if not POSITION.fullmatch(cell):
        return None
    number = Decimal(cell)
    return int(number) if number == int(number) else None


def _is_region(line: str) -> bool:
    numbers = [position(cell) is not None for cell in cells_of(line)]
    return not COMMENT.match(line) and any(map(min, numbers[1:], numbers[2:]))


def is_heading(line: str) -> bool:
    """It names the coordinates, or numbers its columns as pandas and R do by default."""
    cells = cells_of(line.lstrip("# "))
    names = cells[not cells[0] :] if cells else []
    numberings = [str(n) for n in range(len(names))], [f"V{n + 1}" for n in range(len(names))]
    if len(names) < 3 or (line.startswith("#") and "\t" not in line):
        return False
    return names in numberings or None not in _named_columns(cells)[:3]


def _has_row_names(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first cells all differ, and a chromosome and two positions follow each."""
    return len({row[0] for row in rows}) == len(rows) and all(
        len(row) > 3 and CHROMOSOME.fullmatch(row[1]) and None not in map(position, row[2:4])
        for row in rows
    )


def _has_row_numbers(rows: Sequence[Sequence[str]], origin: object) -> bool:
    """Whether a file without headings has them. Before numbered chromosomes, it cannot be told."""
    if not (_has_row_names(rows) and all(row[0].isdecimal() for row in rows)):
        return False
    if any(position(row[1]) is None for row in rows):
        return True
    if all(Decimal(row[2]) <= Decimal(row[3]) for row in rows):
        raise InputError(f"{origin}: {UNNAMED_ROW_NUMBERS}")
    return False


def _words(names: Sequence[str]) -> list[str]:
    return [re.sub(r"[\W_]", "", name.lower()) for name in names]


def _named_columns(names: Sequence[str]) -> list[int | None]:
    words = _words(names)
    chromosome, start, end, strand = (
        next((column for column, word in enumerate(words) if heading.fullmatch(word)), None)
        for heading in HEADINGS.values()
    )
    # A gene's start goes with the gene's end, also if a transcript's comes first.
    if start is not None and "start" in words[start]:
        own_end = words[start].replace("start", "end")
        end = words.index(own_end) if own_end in words else end
    return [chromosome, start, end, strand]


def _counts_from_one(table: Table, names: Sequence[str], row: Sequence[str]) -> bool:
    """BioMart's exports do, also through R, and any table whose width or length shows it."""
    if names[table.start].endswith("(bp)") or names[table.chromosome] == "chromosome_name":
        return True
    cells = dict(zip(map(str.lower, names), map(position, row), strict=False))
    start, end = (cells.get(names[column].lower()) for column in (table.start, table.end))
    widths = cells.get("width"), cells.get("length")
    return start is not None and end is not None and end - start + 1 in widths
