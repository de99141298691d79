"""GATKReport, the text format of GATK's tables: named tables of padded columns."""

import itertools
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from xopen import xopen

from gpfdask.errors import InputError

_REPORT, _TABLE = "#:GATKReport.v1.", "#:GATKTable:"


class Section(NamedTuple):
    name: str
    description: str
    rows: pd.DataFrame
    formats: Mapping[str, str]  # of the columns to write, in their order


def format_report(sections: Sequence[Section]) -> str:
    lines = itertools.chain([f"{_REPORT}1:{len(sections)}"], *map(_format_section, sections))
    return "".join(f"{line}\n" for line in lines)


def read_report(path: Path) -> dict[str, pd.DataFrame]:
    """Each table by name. Cells are text, and a row's index is its line in the file."""
    try:
        with xopen(path, "rt", encoding="utf-8", threads=0) as file:
            if not file.read(len(_REPORT)) == _REPORT:
                raise InputError(f"{path}, line 1: not a GATK report, which starts with {_REPORT}")
            lines = enumerate(file.read().splitlines()[1:], 2)
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read as a GATK report ({error})") from None
    return dict(_read_section(path, number, line, lines) for number, line in lines if line.strip())


def _format_section(section: Section) -> list[str]:
    columns = [
        _format_column(name, style, section.rows[name].tolist())
        for name, style in section.formats.items()
    ]
    return [
        f"{_TABLE}{len(columns)}:{len(section.rows)}:{':'.join(section.formats.values())}:;",
        f"{_TABLE}{section.name}:{section.description}",
        *map("  ".join, zip(*columns, strict=True)),
        "",
    ]


def _format_column(name: str, style: str, values: list[object]) -> list[str]:
    cells = [style % value for value in values]
    width = max(map(len, [name, *cells]))
    pad = str.ljust if style == "%s" else str.rjust
    return [name.ljust(width), *(pad(cell, width) for cell in cells)]


def _read_section(
    path: Path, start: int, shape: str, lines: Iterator[tuple[int, str]]
) -> tuple[str, pd.DataFrame]:
    try:
        size = int(shape.removeprefix(_TABLE).split(":")[1])
        (_, title), (_, heading) = itertools.islice(lines, 2)
        name, columns = title.split(":")[2], heading.split()
        # Only the first column, the read group, can hold spaces.
        rows = {
            at: line.rsplit(None, len(columns) - 1) for at, line in itertools.islice(lines, size)
        }
    except (ValueError, IndexError):
        raise InputError(
            f"{path}, line {start}: expected the three head lines of a table"
        ) from None
    for number, cells in rows.items():
        if len(cells) != len(columns):
            raise InputError(f"{path}, line {number}: expected {len(columns)} columns of {name}")
    if len(rows) < size:
        raise InputError(f"{path}, line {start + 2 + len(rows)}: the file ends inside {name}")
    return name, pd.DataFrame(list(rows.values()), list(rows), columns, dtype=object)
