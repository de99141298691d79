"""Chooses the keys of the new INFO fields, so that none overwrites one of the caller's."""

import dataclasses
import re
from collections.abc import Mapping
from typing import NamedTuple

from gpfdask.annotation.opening import Source
from gpfdask.annotation.requests import Request
from gpfdask.annotation.vcf_source import ID, VcfSource, as_copied
from gpfdask.errors import InputError
from gpfdask.variants.consequences import BCSQ, SUMMARY
from gpfdask.variants.frames import FIXED, KEYS
from gpfdask.variants.header import Field

# What a reader of VCF would misread, or a later step of a run would overwrite.
RESERVED = {*FIXED, KEYS, "END", "SVLEN", "QUAL", "FILTER", "DENOVO", "DENOVO_Q", "INHERITANCE"}


class Copy(NamedTuple):
    """What is taken from one file."""

    source: Source
    names: dict[str, str]  # of the fields that it fills, by the keys that they are asked for by
    gives_ids: bool


@dataclasses.dataclass
class Naming:
    """The fields that the variants have, and those that are added to them, by their keys."""

    given: Mapping[str, Field]
    added: dict[str, Field] = dataclasses.field(default_factory=dict)
    copies: list[Copy] = dataclasses.field(default_factory=list)
    renamings: list[str] = dataclasses.field(default_factory=list)

    @property
    def notes(self) -> list[str]:
        replaced = ", ".join(key for key in self.added if key in self.given)
        return self.renamings + [f"the variants' earlier {replaced} are replaced"] * bool(replaced)

    def add_consequences(self, file_name: str) -> None:
        for field in SUMMARY:
            if self.given.get(field.key, field).description != field.description:
                raise InputError(
                    f"the variants have a field '{field.key}' of their own, which --genes would"
                    " overwrite; rename it with `bcftools annotate --rename-annots`"
                )
        self.added |= {field.key: field._replace(source=file_name) for field in (*SUMMARY, BCSQ)}

    def add_source(self, request: Request, source: Source) -> None:
        names, gives_ids = {}, False
        for key, chosen in request.wanted:
            if key == ID and not chosen and isinstance(source, VcfSource):
                gives_ids = True
                continue
            field = as_copied(source.fields[key])
            names[key] = name = self._name(request.name, field.key, chosen)
            self.added[name] = field._replace(key=name, source=request.name)
        self.copies.append(Copy(source, names, gives_ids))

    def _name(self, file_name: str, key: str, chosen: str | None) -> str:
        """A field keeps its key if that is free, and is else named after its file too."""
        stem = re.match(r"[A-Za-z][A-Za-z0-9_]*", file_name) or ["source"]
        own = re.sub(r"[^\w.]|^(?=[\d.])", "_", key, flags=re.ASCII)
        for name in [chosen] if chosen else [own, f"{stem[0]}_{own}"]:
            if self._is_free(name, file_name, bool(chosen)):
                if name != (chosen or key):
                    self.renamings.append(f"{file_name}: its {key} is copied as {name}")
                return name
        raise InputError(
            f"{file_name}: the name {chosen or key} is taken; choose another, as in"
            f" {file_name}:NEW_NAME={key}"
        )

    def _is_free(self, name: str, file_name: str, is_chosen: bool) -> bool:
        """A field that was copied earlier gives way to one of the same file, or a chosen name."""
        if name in self.added or name in RESERVED:
            return False
        if not (earlier := self.given.get(name)):
            return True
        return earlier.source == file_name or (is_chosen and bool(earlier.source))
