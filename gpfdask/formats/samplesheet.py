"""Sample sheets in nf-core/sarek's CSV layout. Every cell is text, and all faults come at once."""

import csv
import io
import posixpath
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from gpfdask.errors import InputError
from gpfdask.formats.fastq import Lane
from gpfdask.formats.text import first_characters
from gpfdask.storage.files import PathLike, existing
from gpfdask.storage.remote_files import Mirror
from gpfdask.storage.urls import MissingError, inside, is_url, parent_of, public

SEXES = {
    "xx": "XX",
    "f": "XX",
    "female": "XX",
    "xy": "XY",
    "m": "XY",
    "male": "XY",
    "na": None,
    "unknown": None,
    "": None,
}
IS_TUMOUR = {"": False, "0": False, "normal": False, "1": True, "tumour": True, "tumor": True}
LONGEST_SHEET = 16_000_000
MOST_SAMPLES = 10_000
MISSING = "NA"  # as R writes an empty cell
FILE_COLUMNS = ("fastq_1", "bam", "cram")
FASTQ_NAME = re.compile(r".*\.(fastq|fq)(\.\w+)?", re.IGNORECASE)


@dataclass
class Sample:
    """One sample's reads: FASTQ lanes, or SAM, BAM and CRAM files."""

    name: str
    lanes: list[Lane] = field(default_factory=list)
    alignments: list[Path] = field(default_factory=list)
    sex: str | None = None
    patient: str = ""
    is_tumour: bool = False

    @property
    def paths(self) -> list[Path]:
        return [*(path for lane in self.lanes for path in lane.paths), *self.alignments]


def read_samplesheet(path: PathLike, quality_encoding: str | None = None) -> list[Sample]:
    """Read a sheet. Relative paths start at its folder or, failing that, at the working folder.

    Files at URLs are fetched into the current `Mirror`.
    """
    path = existing(path)
    samples: dict[str, Sample] = {}
    rows, faults = _rows(path), []
    check_sample_count(len({row.get("sample") for _, row in rows}))
    for line, row in rows:
        try:
            _add_row(samples, row, path, quality_encoding)
        except InputError as error:
            faults.append(f"{path}, line {line}: {error}")
    if faults or not samples:
        raise InputError("\n".join(faults) or f"{path}: the sheet lists no samples")
    return list(samples.values())


def check_sample_count(count: int) -> None:
    if count > MOST_SAMPLES:
        raise InputError(f"{count:,} samples are given; one run takes {MOST_SAMPLES:,} at most")


def _rows(path: Path) -> list[tuple[int, dict[str, str]]]:
    text = first_characters(path, LONGEST_SHEET + 1, "save the sheet as 'CSV UTF-8'")
    if len(text) > LONGEST_SHEET:
        raise InputError(f"{path}: not a sample sheet: it has over {LONGEST_SHEET:,} characters")
    lines = io.StringIO(text).readlines()
    for start, line in enumerate(lines):
        for separator in ",;\t":
            names = [
                _column(cell) for cell in next(csv.reader([line[:10_000]], delimiter=separator), [])
            ]
            if "sample" in names and set(names) & set(FILE_COLUMNS):
                return _table(path, lines, start, names, separator)
    raise InputError(
        f"{path}: no line names the columns 'sample' and 'fastq_1' (or 'bam' or 'cram')"
    )


def _column(cell: str) -> str:
    """FASTQ 1, fastq-1 and Fastq1 are all fastq_1."""
    return "_".join(re.findall(r"[^\W\d_]+|\d+", cell.lower()))


def _table(
    path: Path, lines: list[str], start: int, names: list[str], separator: str
) -> list[tuple[int, dict[str, str]]]:
    if repeated := {name for name in names if name and names.count(name) > 1}:
        raise InputError(f"{path}: two columns are named '{min(repeated)}'")
    # Unless it is strict, a quote that is never closed swallows all rows below it.
    reader = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True, strict=True)
    rows = []
    try:
        for cells in ([cell.strip() for cell in row] for row in reader):
            if any(cells[len(names) :]):
                raise csv.Error("the row has more cells than there are columns")
            row = dict(zip(names, cells, strict=False))
            if any(cells) and not _is_comment(cells[0], row):
                rows.append((start + 1 + reader.line_num, row))
    except csv.Error as error:
        raise InputError(f"{path}, line {start + 1 + reader.line_num}: {error}") from None
    return rows


def _is_comment(first_cell: str, row: dict[str, str]) -> bool:
    if first_cell.startswith("#") and any(row.get(column) for column in FILE_COLUMNS):
        raise csv.Error(f"is {first_cell!r} a name or a comment? Remove the '#', or the row")
    return first_cell.startswith("#")


def _refuse_stray_mates(row: dict[str, str]) -> None:
    """Under a misspelt heading, the second file would be left out and the reads taken as single."""
    for column, cell in zip(row, map(public, row.values()), strict=True):
        if column != "fastq_1" and FASTQ_NAME.fullmatch(cell):
            raise InputError(f"{cell} is in the column '{column}'; mates belong in 'fastq_2'")


def _located(cell: str, sheet: Path) -> Path:
    if mirror := Mirror.current():
        if is_url(cell):
            return Path(mirror.input(cell))
        if (url := mirror.url_of(sheet)) and not cell.startswith(("/", "~")):
            try:
                return Path(mirror.input(inside(parent_of(url), posixpath.normpath(cell))))
            except MissingError:  # after any other failure, a local namesake is not what was meant
                if not Path(cell).is_file():
                    raise
    for path in (sheet.parent / cell, cell):
        with suppress(InputError):
            return existing(path)
    return existing(sheet.parent / cell)  # for its message


def _add_row(
    samples: dict[str, Sample], row: dict[str, str], sheet: Path, encoding: str | None
) -> None:
    if not (name := row.get("sample")):
        raise InputError("the sample has no name")
    row = {column: "" if cell == MISSING else cell for column, cell in row.items()}
    if (status := row.get("status", "").removesuffix(".0")).lower() not in IS_TUMOUR:
        raise InputError(f"{name} has the status {status!r}, which is neither 0 nor 1 (a tumour)")
    is_tumour = IS_TUMOUR[status.lower()]
    if (sex := row.get("sex", row.get("gender", "")).lower()) not in SEXES:
        raise InputError(f"the sex must be XX, XY or NA, not '{sex}'")
    key = unicodedata.normalize("NFC", name).casefold()
    sample = samples.setdefault(
        key, Sample(name, patient=row.get("patient", ""), is_tumour=is_tumour)
    )
    if sample.name != name:
        raise InputError(f"is {name} the same as {sample.name}? Spell them alike, or apart")
    if sample.patient != row.get("patient", ""):
        raise InputError(f"{name} is listed for two patients")
    if sample.is_tumour != is_tumour:
        raise InputError(f"{name} is listed both as a tumour and as a normal")
    if sample.sex and SEXES[sex] not in (None, sample.sex):
        raise InputError(f"{name} is listed with two sexes")
    sample.sex = sample.sex or SEXES[sex]

    given = [column for column in FILE_COLUMNS if row.get(column)]
    if len(given) != 1:
        raise InputError("a row needs exactly one of fastq_1, bam and cram")
    if given == ["fastq_1"]:
        second = _located(row["fastq_2"], sheet) if row.get("fastq_2") else None
        if not second:
            _refuse_stray_mates(row)
        lane_name, library = (
            row.get("lane") or str(len(sample.lanes) + 1),
            row.get("library") or name,
        )
        if any((lane.name, lane.library) == (lane_name, library) for lane in sample.lanes):
            raise InputError(f"{name} has lane '{lane_name}' twice; give each row its own lane")
        options = {"sample": name, "library": library, "name": lane_name}
        sample.lanes.append(
            Lane.of(_located(row["fastq_1"], sheet), second, quality_encoding=encoding, **options)
        )
    else:
        sample.alignments.append(_located(row[given[0]], sheet))
    if sample.lanes and sample.alignments:
        raise InputError(f"{name} has both FASTQ and alignment files; list one kind")
