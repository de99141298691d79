"""Chooses the keys of the new INFO fields, so that none overwrites one of the caller's."""

import dataclasses
import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from gpfdask.annotation.opening import Source
from gpfdask.annotation.requests import Request
from gpfdask.annotation.vcf_source import ID, VcfSource, as_copied
from gpfdask.errors import InputError
from gpfdask.messages import some_of
from gpfdask.variants.consequences import BCSQ, SUMMARY
from gpfdask.variants.frames import FIXED, KEYS
from gpfdask.variants.header import Field

# What a reader of VCF would misread, or a later step of a run would overwrite.
RESERVED = {*FIXED, KEYS, "END", "SVLEN", "QUAL", "FILTER", "DENOVO", "DENOVO_Q", "INHERITANCE"}


class Copy(NamedTuple):
    """What is taken from one file."""

    source: Source
    keys: dict[str, str]  # that are asked for, by the names of the fields that they fill
    gives_ids: bool


class _Filled(NamedTuple):
    """How a field was asked for, and the contigs on which its files have records."""

    declared: Field
    chosen: str | None
    contigs: set[int]


@dataclasses.dataclass
class Naming:
    """The fields that the variants have, and those that are added to them, by their keys."""

    given: Mapping[str, Field]
    added: dict[str, Field] = dataclasses.field(default_factory=dict)
    copies: list[Copy] = dataclasses.field(default_factory=list)
    renamings: list[str] = dataclasses.field(default_factory=list)
    filled: dict[str, _Filled] = dataclasses.field(default_factory=dict)

    @property
    def notes(self) -> list[str]:
        replaced = ", ".join(key for key in self.added if key in self.given)
        return self.renamings + [f"the variants' earlier {replaced} are replaced"] * bool(replaced)

    def gaps(self, contigs: Sequence[str]) -> list[str]:
        """Notes on the contigs that a catalogue of alleles lacks, where all would pass for rare."""
        names: dict[str, list[str]] = {}
        for name in dict.fromkeys(
            name for copy in self.copies if isinstance(copy.source, VcfSource) for name in copy.keys
        ):
            known = self.filled[name].contigs
            if lacking := [contig for number, contig in enumerate(contigs) if number not in known]:
                names.setdefault(some_of(lacking, 3), []).append(name)
        return [
            f"no variant on {lacking} gets {', '.join(own)}, whose source has no records there"
            for lacking, own in names.items()
        ]

    def add_consequences(self, file_name: str) -> None:
        for field in SUMMARY:
            if self.given.get(field.key, field).description != field.description:
                raise InputError(
                    f"the variants have a field '{field.key}' of their own, which --genes would"
                    " overwrite; rename it with `bcftools annotate --rename-annots`"
                )
        self.added |= {field.key: field._replace(source=file_name) for field in (*SUMMARY, BCSQ)}

    def add_source(self, request: Request, source: Source) -> None:
        keys, gives_ids, contigs = {}, False, source.catalogue.contigs
        for key, chosen in request.wanted:
            if key == ID and not chosen and isinstance(source, VcfSource):
                gives_ids = True
                continue
            field = as_copied(source.fields[key])
            if not (name := self._continued(field, chosen, contigs)):
                name = self._name(request.name, field.key, chosen)
                self.added[name] = field._replace(key=name, source=request.name)
                self.filled[name] = _Filled(field, chosen, set())
            self.filled[name].contigs.update(contigs)
            keys[name] = key
        self.copies.append(Copy(source, keys, gives_ids))

    def _continued(self, field: Field, chosen: str | None, contigs: Collection[int]) -> str | None:
        """The field that other files fill on other contigs, as gnomAD has one for each of them."""
        for name, one in self.filled.items():
            if (one.declared, one.chosen) == (field, chosen) and one.contigs.isdisjoint(contigs):
                return name
        return None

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
