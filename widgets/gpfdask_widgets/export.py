"""Writes a selection of variants as a table, in which no text can become a formula."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from gpfdask.errors import InputError
from gpfdask.formats.tsv import to_tsv
from gpfdask.storage.files import staging

SUFFIXES = ".xlsx", ".tsv"
MOST_ROWS, MOST_COLUMNS = 1_048_575, 16_384  # of a sheet, under its headings
LONGEST_TEXT = 32_767  # of a cell; BCSQ spells out the whole protein after a frameshift


def export(frames: Iterable[pd.DataFrame], rows: int, path: Path) -> None:
    """Write at least one frame, with so many rows in all."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: the name must end in {' or '.join(SUFFIXES)}")
    with staging(path.parent) as hidden:
        if path.suffix.lower() == ".xlsx":
            _write_sheet(iter(frames), rows, hidden / path.name)
            return
        with (hidden / path.name).open("w", encoding="utf-8", newline="") as file:
            for number, frame in enumerate(frames):
                file.write(to_tsv(frame, header=not number, decimals=None))


def unused_path(suffix: str) -> Path:
    """In the notebook's folder. An earlier export is never replaced."""
    numbers = itertools.chain([""], (f"_{number}" for number in itertools.count(2)))
    paths = (Path.cwd() / f"selected_variants{number}{suffix}" for number in numbers)
    return next(path for path in paths if not path.exists())


def _write_sheet(frames: Iterator[pd.DataFrame], rows: int, path: Path) -> None:
    """Its cells have types, so 1/1 and SEPT1 do not become dates, as they do from plain text."""
    import xlsxwriter  # which the report does without

    first = next(frames)
    if rows > MOST_ROWS or len(first.columns) > MOST_COLUMNS:
        raise InputError(
            f"a sheet holds {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns, not {rows:,} and"
            f" {len(first.columns):,}; select fewer, or export as .tsv"
        )
    body = (row for frame in itertools.chain([first], frames) for row in _cells(frame))
    with xlsxwriter.Workbook(path, {"constant_memory": True, "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet("variants")
        sheet.freeze_panes(1, 0)
        for number, cells in enumerate(itertools.chain([list(first.columns)], body)):
            for place, cell in enumerate(cells):
                if isinstance(cell, str):
                    sheet.write_string(number, place, _fitted(cell))
                else:
                    sheet.write(number, place, cell)


def _fitted(text: str) -> str:
    return text if len(text) <= LONGEST_TEXT else f"{text[: LONGEST_TEXT - 1]}…"


def _cells(frame: pd.DataFrame) -> list[list[object]]:
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
