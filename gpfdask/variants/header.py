"""The header of a set of variants, which declares its contigs, samples and fields."""

import dataclasses
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import NamedTuple

from gpfdask.reads.contigs import Contigs

COLUMNS = ("CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT")


class Field(NamedTuple):
    """A key of INFO or FORMAT, as VCF declares it."""

    key: str
    number: str  # of values: a count, "A", "R", "G" or "."
    type: str  # "Integer", "Float", "Flag", "Character" or "String"
    description: str
    decimals: int = 0  # a Float is written with at least so many
    source: str = ""  # the name of the file that an annotation was taken from

    @property
    def is_list(self) -> bool:
        return self.number != "1" and self.type != "Flag"

    @property
    def is_copied_numbers(self) -> bool:
        """Whether it is an annotation that mostly holds one number, though it can hold several."""
        return bool(self.source) and self.number in ("A", ".") and self.type in ("Integer", "Float")

    def declaration(self, kind: str) -> str:
        """Its line of the header, as a field of INFO or of FORMAT."""
        source = f',Source="{self.source}"' * bool(self.source)
        layout = '##{}=<ID={},Number={},Type={},Description="{}"{}>'
        return layout.format(kind, self.key, self.number, self.type, self.description, source)


QUAL = Field("QUAL", "1", "Float", "", decimals=2)


@dataclass(frozen=True)
class VcfHeader:
    """A record's fields are written in the order in which they stand here."""

    contigs: Contigs
    samples: tuple[str, ...]
    info: tuple[Field, ...]
    formats: tuple[Field, ...]
    other: tuple[str, ...] = ()  # whole lines, such as those of FILTER

    def only(self, info: Collection[str] = (), formats: Collection[str] = ()) -> "VcfHeader":
        """The same header with only the fields that have these keys."""
        return dataclasses.replace(
            self,
            info=tuple(field for field in self.info if field.key in info),
            formats=tuple(field for field in self.formats if field.key in formats),
        )

    def with_fields(self, info: Sequence[Field], formats: Sequence[Field] = ()) -> "VcfHeader":
        """The same header with these fields last, in the place of any that have their keys."""

        def replaced(old: Sequence[Field], new: Sequence[Field]) -> tuple[Field, ...]:
            keys = {field.key for field in new}
            return *(field for field in old if field.key not in keys), *new

        info, formats = replaced(self.info, info), replaced(self.formats, formats)
        return dataclasses.replace(self, info=info, formats=formats)

    def with_line(self, key: str, text: str) -> "VcfHeader":
        """The same header with one more line, `##key=text`."""
        return dataclasses.replace(self, other=(*self.other, f"##{key}={text}"))

    def with_filters(self, names: Collection[str]) -> "VcfHeader":
        """Declare those of the filters that it does not declare yet."""
        starts = (f"##FILTER=<ID={name}," for name in sorted(set(names) - {"PASS"}))
        new = (start for start in starts if not any(x.startswith(start) for x in self.other))
        lines = (f'{start}Description="">' for start in new)
        return dataclasses.replace(self, other=(*self.other, *lines))

    def __str__(self) -> str:
        lines = ["##fileformat=VCFv4.2", f"##source=gpfdask {version('gpfdask')}", *self.other]
        for kind, fields in ("INFO", self.info), ("FORMAT", self.formats):
            lines += [field.declaration(kind) for field in fields]
        lines += map("##contig=<ID={},length={}>".format, *self.contigs)
        columns = [*COLUMNS, *self.samples] if self.samples else COLUMNS[:-1]
        return "\n".join([*lines, "#" + "\t".join(columns), ""])
