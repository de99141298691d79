"""Lines that are no regions: which are skipped, and what is wrong with the rest."""

import re

from gpfdask.formats import bed
from gpfdask.intervals.places import FURTHEST
from gpfdask.regions.storage.layout import Layout
from gpfdask.regions.storage.splitting import Cells

NULLS = ("", ".", "null", "na", "nan", "n/a", "#n/a")
FASTA_LINE = re.compile(r">|[A-Za-z*-]+$")
SHOWN = 80  # letters of a line, in a message
SHIFTED = (
    "by this header, the coordinates are in other columns; save the table without row names or an"
    " index, or give a parser that says where they are"
)


class LineError(Exception):
    def __init__(self, offset: int, cause: str) -> None:
        self.offset, self.cause = offset, cause


def numbers_its_columns(line: str, layout: Layout) -> bool:
    """Whether this is pandas' heading 0, 1, 2, which would pass for a region."""
    first = _cells_of(line, layout)[layout.coordinates.chromosome :][:1]
    return first == ["0"] and bed.is_heading(line)


def check_odd_lines(
    text: bytearray, cells: Cells, is_first: bool, layout: Layout, needed: int
) -> None:
    """Refuse lines that are no regions, but for comments, and a file's titles and header."""
    lines = ((offset, line_at(text, offset)) for offset in cells.odd_lines.tolist())
    odd = [
        (offset, line)
        for offset, line in lines
        if not (bed.COMMENT.match(line) or (layout.is_gff and FASTA_LINE.match(line)))
    ]
    has_regions = len(cells.lines) > 0
    first_region = cells.lines[0] if has_regions else len(text)
    preamble = [line for offset, line in odd if is_first and offset < first_region]
    headers = [number for number, line in enumerate(preamble) if _is_header(line, layout)]
    # Under the wrong parser all lines have words for positions, so only one may be the header.
    header = -1 if not headers else headers[-1] if has_regions else headers[0]
    is_named = any(map(bed.is_heading, preamble))
    for number, (offset, line) in enumerate(odd):
        if number == header:
            if has_regions and _is_shifted(line, line_at(text, first_region), layout):
                raise LineError(offset, SHIFTED)
            continue
        is_above = number < header or (has_regions and bed.may_be_title(line))
        if not (number < len(preamble) and is_above and (is_named or _is_short(line, layout))):
            raise LineError(offset, _what_is_wrong(line, layout, needed))


def _is_short(line: str, layout: Layout) -> bool:
    """Whether it has too few filled cells for a region, as a title has."""
    cells = line.split(chr(layout.coordinates.delimiter))
    return sum(bool(cell.strip('" ')) for cell in cells) <= max(layout.coordinates[:3])


def _cells_of(line: str, layout: Layout) -> list[str]:
    delimiter = chr(layout.coordinates.delimiter)
    may_be_words = delimiter == "\t" and not layout.coordinates.needs_tabs
    is_words = delimiter == " " or (may_be_words and delimiter not in line)
    return [cell.strip('" ') for cell in (line.split() if is_words else bed.split(line, delimiter))]


def _is_header(line: str, layout: Layout) -> bool:
    """Whether the line has words where both positions belong."""
    cells, where = dict(enumerate(_cells_of(line, layout))), layout.coordinates
    words = [cells.get(position, "").lower() for position in (where.start, where.stop)]
    return all(word[:1].isalpha() and word not in NULLS for word in words)


def _is_shifted(header: str, first_region: str, layout: Layout) -> bool:
    """Whether row numbers come first, so that numbered chromosomes would pass for positions."""
    names, cells = (_cells_of(line.lower(), layout) for line in (header, first_region))
    where = layout.coordinates
    if len(cells) == len(names) + 1 and cells[0].isdigit() and cells[where.stop + 1].isdigit():
        names.insert(0, "")  # R leaves its row names without a heading
    headings = names[where.start], names[where.stop]
    return "v1" in headings or any(map(bed.HEADINGS["chromosome"].fullmatch, headings))


def _what_is_wrong(line: str, layout: Layout, needed: int) -> str:
    cells, where = _cells_of(line, layout), layout.coordinates
    if len(cells) < needed:
        delimiter = chr(where.delimiter)
        return f"expected {needed} or more columns, parted by {delimiter!r}, but found {len(cells)}"
    if not cells[where.chromosome]:
        return f"the chromosome (column {where.chromosome + 1}) is empty"
    start, stop = cells[where.start][:SHOWN], cells[where.stop][:SHOWN]
    if re.search(r"\dE\+\d", f"{start} {stop}"):
        return "a spreadsheet may have rounded this position; save it with all its digits"
    return (
        f"the start and the stop (columns {where.start + 1} and {where.stop + 1}) are to be whole"
        f" numbers from {where.first_position} to {FURTHEST:,}, in that order, but are {start!r}"
        f" and {stop!r}"
    )


def line_at(text: bytearray, offset: int) -> str:
    return text[offset : text.index(b"\n", offset)].decode(errors="replace").rstrip("\r")
