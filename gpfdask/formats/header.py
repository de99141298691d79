"""The header of SAM, BAM and CRAM. Lines that gpfdask does not understand stay as they are."""

import itertools
import re
import sys
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import version
from typing import Any

import numpy as np
from propcache.api import cached_property

from gpfdask.errors import InputError
from gpfdask.reads.contigs import Contigs
from gpfdask.storage.provenance import current_command

GROUP_NAMES = ("ID", "SM", "LB", "PU")  # they reach the VCF, tables and reports
ASSEMBLIES_KEPT = 4

Lines = tuple[str, ...]


@dataclass(frozen=True)
class SamHeader:
    lines: Lines = ()

    @staticmethod
    def parse(text: str) -> "SamHeader":
        return SamHeader(tuple(sys.intern(line) for line in re.split(r"\r?\n", text) if line))

    def __str__(self) -> str:
        return "".join(f"{line}\n" for line in self.lines)

    def __reduce__(self) -> tuple[Any, ...]:
        """Samples' headers that are sent together hold their contigs' lines once, not once each."""
        return _joined, self._parts

    @cached_property
    def _parts(self) -> tuple[Lines, Lines, Lines]:
        """The lines before those of the contigs, these, and the lines after them."""
        rows = [row for row, line in enumerate(self.lines) if line.startswith("@SQ\t")]
        first, last = (rows[0], rows[-1] + 1) if rows else (0, 0)
        return self.lines[:first], _one_copy_of(self.lines[first:last]), self.lines[last:]

    def records(self, kind: str) -> list[dict[str, str]]:
        """The fields of each line of one kind, such as "SQ"."""
        return [
            {field[:2]: field[3:] for field in line.split("\t")[1:]}
            for line in self.lines
            if line.startswith(f"@{kind}\t")
        ]

    @cached_property
    def contigs(self) -> Contigs:
        return _contigs_in(self._parts[1])

    @cached_property
    def read_groups(self) -> list[dict[str, str]]:
        return self.records("RG")

    @property
    def samples(self) -> list[str]:
        return sorted({group["SM"] for group in self.read_groups if group.get("SM")})

    def samples_by_group(self) -> list[str]:
        """The sample of each read group, and last that of reads without one; "" if unknown."""
        default = self.samples[0] if len(self.samples) == 1 else ""
        return [group.get("SM") or default for group in (*self.read_groups, {})]

    @property
    def sort_order(self) -> str:
        return next((record.get("SO", "unknown") for record in self.records("HD")), "unknown")

    @property
    def is_grouped_by_name(self) -> bool:
        first = next(iter(self.records("HD")), {})
        # Picard sorts by position and leaves the aligner's GO:query as it is.
        is_grouped = first.get("GO") == "query" and self.sort_order != "coordinate"
        return is_grouped or self.sort_order == "queryname"

    def merged(self, other: "SamHeader") -> "SamHeader":
        """Add the lines of a header that has the same contigs. A program's ID may change."""
        groups = [group for group in other.read_groups if group not in self.read_groups]
        programs = _new_programs(self.records("PG"), other.records("PG"))
        rest = (line for line in other.lines if line[:3] not in ("@HD", "@SQ", "@RG", "@PG"))
        header = self.with_records("RG", groups).with_records("PG", programs)
        return SamHeader((*header.lines, *(line for line in rest if line not in self.lines)))

    def with_records(self, kind: str, records: Iterable[Mapping[str, object]]) -> "SamHeader":
        return SamHeader((*self.lines, *(_line(kind, record) for record in records)))

    def with_sample(self, sample: str) -> "SamHeader":
        """Give all read groups one sample."""
        groups = (_line("RG", group | {"SM": sample}) for group in self.read_groups)
        return SamHeader(tuple(next(groups) if x.startswith("@RG\t") else x for x in self.lines))

    def with_sort_order(self, order: str) -> "SamHeader":
        first = next(iter(self.records("HD")), {"VN": "1.6"})
        # A grouping or a sub-sort describes the old order.
        first = {key: value for key, value in first.items() if key not in ("GO", "SS")}
        others = (line for line in self.lines if not line.startswith("@HD\t"))
        return SamHeader((_line("HD", first | {"SO": order}), *others))

    def with_program(self, stage: str, description: str) -> "SamHeader":
        """Add a @PG line for one of our stages, at the end of the chain."""
        taken = [record.get("ID") for record in self.records("PG")]
        record = {"ID": _free_id(f"gpfdask.{stage}", taken), "PN": "gpfdask"}
        record |= {"PP": taken[-1]} if taken and taken[-1] else {}
        record |= {"VN": version("gpfdask"), "DS": description, "CL": current_command()}
        return self.with_records("PG", [record])


def _joined(before: Lines, contigs: Lines, after: Lines) -> SamHeader:
    return SamHeader(before + contigs + after)


@lru_cache(ASSEMBLIES_KEPT)
def _one_copy_of(lines: Lines) -> Lines:
    return lines


@lru_cache(ASSEMBLIES_KEPT)
def _contigs_in(lines: Lines) -> Contigs:
    """All samples share the result, since a draft assembly may have a million contigs."""
    records = SamHeader(lines).records("SQ")
    lengths = np.array([int(record["LN"]) for record in records], np.int64)
    return Contigs(tuple(record["SN"] for record in records), lengths)


def name_faults(group: Mapping[str, object]) -> Iterator[str]:
    """Other text of a header is only passed on, and may be in any encoding."""
    for field in (f"{key}:{group[key]}" for key in GROUP_NAMES if key in group):
        if re.search(r"[\udc80-\udcff]", field):
            shown = field.encode(errors="surrogateescape").decode(errors="backslashreplace")
            yield f"the read group's {shown} is not UTF-8 text"


def _free_id(name: str, taken: Container[str | None]) -> str:
    names = itertools.chain([name], (f"{name}.{number}" for number in itertools.count(1)))
    return next(free for free in names if free not in taken)


def _new_programs(ours: list[dict[str, str]], theirs: list[dict[str, str]]) -> list[dict[str, str]]:
    new = [program for program in theirs if program not in ours]
    taken = {program["ID"] for program in ours if "ID" in program}
    given = {program["ID"] for program in new if "ID" in program}
    renamed = {name: _free_id(f"{name}-{len(ours)}", taken | given) for name in given & taken}
    return [
        p | {key: renamed[p[key]] for key in ("ID", "PP") if p.get(key) in renamed} for p in new
    ]


def _line(kind: str, record: Mapping[str, object]) -> str:
    for cause in name_faults(record) if kind == "RG" else ():
        raise InputError(cause)
    # A tab or a line end in a user's text would start a field or a line of its own.
    fields = (re.sub(r"[\0-\x1f]", " ", f"{key}:{value}") for key, value in record.items())
    return "\t".join([f"@{kind}", *fields])


def check_contigs(contigs: Contigs, expected: Contigs, origin: str) -> None:
    if contigs.names != expected.names or not np.array_equal(contigs.lengths, expected.lengths):
        raise InputError(f"{origin}: its contigs, or their order, differ from the other inputs'")
