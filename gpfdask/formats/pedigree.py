"""Pedigrees in PED files: family, individual, father, mother, sex, and who is affected."""

import graphlib
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gpfdask.errors import InputError
from gpfdask.formats.samplesheet import SEXES
from gpfdask.formats.text import first_characters
from gpfdask.storage.files import PathLike, existing

LONGEST_FILE, LONGEST_HEADING = 16_000_000, 1000
NOBODY = {"", "0", "0.0", ".", "-", "-9", "na", "n/a"}
SEX_CODES = SEXES | {"1": "XY", "2": "XX"} | dict.fromkeys([*NOBODY, "-1", "3", "u", "other"])
# How a heading may name each column, in lower case and without its punctuation.
HEADINGS = {
    "family": r"fid|fam(ily)?(id)?|ped(igree)?(id)?|kindred(id)?",
    "name": r"iid|id|name|(ind(ividual)?|sample|person|subject)(id|name)?",
    "father": r"pat|pid|(father|paternal|dad|sire)(id)?",
    "mother": r"mat|mid|(mother|maternal|mom|dam)(id)?",
    "sex": r"sex|gender",
    "status": r"pheno(type)?|aff(ected|ection)?|(affected|affection|disease)?status",
}
# Any other value, such as 0, -9 or a measurement, leaves it unknown.
AFFECTED = dict.fromkeys(["2", "affected", "case", "yes", "y", "true"], True)
AFFECTED |= dict.fromkeys(["1", "unaffected", "control", "healthy", "normal"], False)
AFFECTED |= dict.fromkeys(["no", "n", "false"], False)


class Person(NamedTuple):
    family: str
    name: str
    father: str | None
    mother: str | None
    sex: str | None  # "XX" or "XY"
    is_affected: bool | None = None


def read_pedigree(path: PathLike) -> dict[str, Person]:
    """The individuals that have a row, by name. All faults are reported at once."""
    path = existing(path)
    people: dict[str, Person] = {}
    faults = []
    columns, rows = _rows(path)
    for number, line in rows.items():
        try:
            person = _person(_cells(line, _needed(columns)), columns)
            if people.setdefault(person.name, person) != person:
                raise InputError(f"{person.name} has an earlier row that differs from this one")
        except InputError as error:
            faults.append(f"{path}, line {number:,}: {error}")
    faults = faults or [f"{path}: {fault}" for fault in _contradictions(people)]
    if faults or not people:
        raise InputError("\n".join(faults[:20]) or f"{path}: the pedigree lists nobody")
    return people


def sexes_in(
    path: PathLike, people: Mapping[str, Person], given: Mapping[str, str]
) -> dict[str, str]:
    """The sexes that are `given` by sample, and those of the pedigree, which must agree."""
    sexes = dict(given)
    for person in people.values():
        if person.sex and sexes.setdefault(person.name, person.sex) != person.sex:
            cause = f"{person.name} is {person.sex}, but given as {sexes[person.name]}"
            raise InputError(f"{path}: {cause}")
    return sexes


def require_some(path: PathLike, people: Collection[str], samples: Sequence[str]) -> None:
    """Refuse a pedigree that names none of the samples, since it would tell nothing."""
    if not any(name in people for name in samples):
        raise InputError(
            f"{path} lists none of the samples: its second column has names such as"
            f" '{next(iter(people))}', and the samples such as '{samples[0]}'"
        )


def _rows(path: Path) -> tuple[list[str], dict[int, str]]:
    """What each column holds, and the lines of individuals by their numbers."""
    columns, rows = list(HEADINGS), dict[int, str]()
    for number, line in _lines(path):
        if not rows and (named := _columns(line[:LONGEST_HEADING])):
            columns = named
        elif not line.lstrip('" ').startswith("#"):
            rows[number] = line
    if any(line.count("\t") < _needed(columns) - 1 for line in rows.values()):  # tabs among spaces
        rows = {number: line.replace("\t", " ") for number, line in rows.items()}
    return columns, rows


def _lines(path: Path) -> list[tuple[int, str]]:
    text = first_characters(path, LONGEST_FILE + 1, "save the pedigree as such")
    if len(text) > LONGEST_FILE:
        cause = f"it has over {LONGEST_FILE:,} characters; if it holds genotypes, give the .fam"
        raise InputError(f"{path}: {cause}")
    return [(at, line) for at, line in enumerate(text.split("\n"), 1) if line.strip(" \t,;")]


def _cells(line: str, count: int) -> list[str]:
    """Tabs, commas or semicolons allow empty cells and spaces in names. Else any space divides."""
    for separator in "\t,;":
        if line.count(separator) >= count - 1:
            return [cell.strip().strip('"') for cell in line.split(separator)]
    return [cell.strip('"') for cell in line.split()]


def _columns(line: str) -> list[str]:
    """What each column holds, if the line is a heading that names the individual and parents."""
    words = (re.sub(r"[^a-z]", "", cell.lower()) for cell in _cells(line.lstrip("# "), 3))
    columns = [
        next((column for column, form in HEADINGS.items() if re.fullmatch(form, word)), "")
        for word in words
    ]
    # A trio may well be named "sample", "father" and "mother", but its row has a sex.
    is_heading = {"name", "father", "mother"} <= set(columns) and not re.search(r"\b\d\b", line)
    return columns if is_heading or {"name", "father", "mother", "sex"} <= set(columns) else []


def _needed(columns: list[str]) -> int:
    """How many cells a row must have. It may end before the status, if only that follows."""
    return max(at for at, column in enumerate(columns, 1) if column not in ("", "status"))


def _person(cells: list[str], columns: list[str]) -> Person:
    if len(cells) < _needed(columns):
        raise InputError("a row needs a family, an individual, a father, a mother and a sex")
    row = dict(reversed(list(zip(columns, cells, strict=False))))
    if not row["name"] or row["name"] == "0":
        raise InputError("the individual has no name")
    if (sex := row.get("sex", "").lower().removesuffix(".0")) not in SEX_CODES:
        raise InputError(f"the sex must be 1 (male), 2 (female) or 0, not '{sex[:40]}'")
    father, mother = (None if row[x].lower() in NOBODY else row[x] for x in ("father", "mother"))
    is_affected = AFFECTED.get(row.get("status", "").lower().removesuffix(".0"))
    return Person(row.get("family", ""), row["name"], father, mother, SEX_CODES[sex], is_affected)


def _contradictions(people: dict[str, Person]) -> Iterator[str]:
    for child in people.values():
        for role, name, wrong in (("father", child.father, "XX"), ("mother", child.mother, "XY")):
            if name and name in people and people[name].sex == wrong:
                sex = "female" if wrong == "XX" else "male"
                yield f"{name} is {sex}, but the {role} of {child.name}; fathers come first"
    parents = {name: filter(None, (one.father, one.mother)) for name, one in people.items()}
    try:
        graphlib.TopologicalSorter(parents).prepare()
    except graphlib.CycleError as error:
        yield f"{error.args[1][0]} is among their own ancestors"
