"""Where a text file has the coordinates and the values of its regions."""

from typing import NamedTuple

from gpfdask.regions.data.schema import Kind, Schema
from gpfdask.regions.storage.splitting import Columns

OTHER_KEYS = ";"  # as a column's key: all the attributes that no other column has


class Column(NamedTuple):
    position: int
    kind: Kind
    key: str | None = None  # if the value is one of the attributes in a column of GTF
    is_optional: bool = False  # null in lines that end before it


class Layout(NamedTuple):
    coordinates: Columns
    fields: dict[str, Column]
    is_gff: bool = False  # then sequences in FASTA may follow the regions
    spans_records: bool = False  # of a VCF: a region ends with its REF or at END, not at POS
    has_null_texts: bool = False  # `null` is a null, and the word itself has a blank after it

    @property
    def schema(self) -> Schema:
        return {name: column.kind for name, column in self.fields.items()}
