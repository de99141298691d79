"""The names and kinds of the values that a dataset's regions have."""

import enum
from collections.abc import Container, Iterable

from gpfdask.regions.errors import QueryError, UnknownFieldError, one_of


class Kind(enum.StrEnum):
    """The type of a field. All but text are held as doubles, as in GMQL, with NaN for null."""

    TEXT = "string"
    REAL = "double"
    WHOLE = "integer"
    TRUTH = "boolean"

    @staticmethod
    def named(name: object) -> "Kind":
        return SPELLINGS[one_of(name, SPELLINGS, "a type")]


Schema = dict[str, Kind]

SPELLINGS = {
    **dict.fromkeys(["string", "char"], Kind.TEXT),
    **dict.fromkeys(["double", "float"], Kind.REAL),
    **dict.fromkeys(["integer", "int", "long"], Kind.WHOLE),
    **dict.fromkeys(["boolean", "bool"], Kind.TRUTH),
}
COORDINATES = {
    **dict.fromkeys(["chr", "strand"], Kind.TEXT),
    **dict.fromkeys(["left", "right", "start", "stop"], Kind.WHOLE),
}
# What files and frames call them, in any case.
ALIASES = {
    "chr": ("chr", "chrom", "chromosome"),
    "start": ("start", "left"),
    "stop": ("stop", "right", "end"),
    "strand": ("strand", "str"),
}


def kind_of(name: str, schema: Schema) -> Kind:
    """The type of a value or a coordinate."""
    known = schema | COORDINATES
    if name not in known:
        raise UnknownFieldError(f"there is no field {name!r}; there are {', '.join(known)}")
    return known[name]


def joined(*schemas: Schema) -> Schema:
    fields: Schema = {}
    for schema in schemas:
        for name, kind in schema.items():
            if name in fields or name in COORDINATES:
                raise QueryError(f"the result would have two fields named {name!r}")
            fields[name] = kind
    return fields


def free_name(name: str, taken: Container[str]) -> str:
    """A name for a user's column, with underscores after it until it is not in use."""
    while name in taken or name in COORDINATES:
        name += "_"
    return name


def values_among(names: Iterable[str]) -> list[str]:
    """The distinct names, without those of coordinates."""
    return [name for name in dict.fromkeys(names) if name not in COORDINATES]
