"""The header of SAM, BAM and CRAM. Lines that gpfdask does not understand stay as they are."""

import itertools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import NamedTuple

import numpy as np

from gpfdask.reads.ragged import Array


class Contigs(NamedTuple):
    names: tuple[str, ...]
    lengths: Array  # int64


@dataclass(frozen=True)
class SamHeader:
    lines: tuple[str, ...] = ()

    @staticmethod
    def parse(text: str) -> "SamHeader":
        return SamHeader(tuple(line for line in re.split(r"\r?\n", text) if line))

    def __str__(self) -> str:
        return "".join(f"{line}\n" for line in self.lines)

    def records(self, kind: str) -> list[dict[str, str]]:
        """The fields of each line of one kind, such as "SQ"."""
        return [
            {field[:2]: field[3:] for field in line.split("\t")[1:]}
            for line in self.lines
            if line.startswith(f"@{kind}\t")
        ]

    @cached_property
    def contigs(self) -> Contigs:
        records = self.records("SQ")
        lengths = np.array([int(record["LN"]) for record in records], np.int64)
        return Contigs(tuple(record["SN"] for record in records), lengths)

    @cached_property
    def read_groups(self) -> list[dict[str, str]]:
        return self.records("RG")

    def samples_by_group(self, default: str | None = None) -> list[str]:
        """The sample of each read group, and last that of reads without one; "" if unknown."""
        named = [group.get("SM", "") for group in self.read_groups]
        distinct = set(named) - {""}
        default = default or (distinct.pop() if len(distinct) == 1 else "")
        return [name or default for name in [*named, ""]]

    @property
    def sort_order(self) -> str:
        return next((record.get("SO", "unknown") for record in self.records("HD")), "unknown")

    @property
    def is_grouped_by_name(self) -> bool:
        first = next(iter(self.records("HD")), {})
        return first.get("SO") == "queryname" or first.get("GO") == "query"

    def merged(self, other: "SamHeader") -> "SamHeader":
        """Add another file's read groups, programs and comments. A program's ID may change."""
        groups = [group for group in other.read_groups if group not in self.read_groups]
        ours = self.records("PG")
        programs = [program for program in other.records("PG") if program not in ours]
        taken = {program.get("ID") for program in ours}
        renamed = {p["ID"]: f"{p['ID']}-{len(ours)}" for p in programs if p.get("ID") in taken}
        programs = [
            {
                key: renamed.get(value, value) if key in ("ID", "PP") else value
                for key, value in p.items()
            }
            for p in programs
        ]
        comments = (
            line for line in other.lines if line.startswith("@CO") and line not in self.lines
        )
        header = self.with_records("RG", groups).with_records("PG", programs)
        return SamHeader((*header.lines, *comments))

    def with_records(self, kind: str, records: Iterable[Mapping[str, object]]) -> "SamHeader":
        return SamHeader((*self.lines, *(_line(kind, record) for record in records)))

    def with_sample(self, sample: str) -> "SamHeader":
        """Give all read groups one sample."""
        groups = (_line("RG", group | {"SM": sample}) for group in self.read_groups)
        return SamHeader(tuple(next(groups) if x.startswith("@RG\t") else x for x in self.lines))

    def with_sort_order(self, order: str) -> "SamHeader":
        first = next(iter(self.records("HD")), {"VN": "1.6"})
        if first.get("SO") != order:  # a grouping or a sub-sort describes the old order
            first = {key: value for key, value in first.items() if key not in ("GO", "SS")}
        others = (line for line in self.lines if not line.startswith("@HD\t"))
        return SamHeader((_line("HD", first | {"SO": order}), *others))

    def with_program(self, stage: str, description: str) -> "SamHeader":
        """Add a @PG line for one of our stages, at the end of the chain."""
        taken = [record.get("ID") for record in self.records("PG")]
        name = f"gpfdask.{stage}"
        names = itertools.chain([name], (f"{name}.{number}" for number in itertools.count(1)))
        record = {"ID": next(free for free in names if free not in taken), "PN": "gpfdask"}
        record |= {"PP": taken[-1]} if taken and taken[-1] else {}
        return self.with_records("PG", [record | {"VN": version("gpfdask"), "DS": description}])


def _line(kind: str, record: Mapping[str, object]) -> str:
    # A tab or a line end in a user's text would start a field or a line of its own.
    fields = (re.sub(r"[\0-\x1f]", " ", f"{key}:{value}") for key, value in record.items())
    return "\t".join([f"@{kind}", *fields])
