"""The aggregates that users name."""

from collections.abc import Mapping
from typing import ClassVar

from gpfdask.regions.data.schema import Kind, Schema, kind_of
from gpfdask.regions.errors import QueryError
from gpfdask.regions.language.expressions import Attribute, Field


class Aggregate:
    kind: ClassVar[Kind] = Kind.REAL
    argument: str | None = None

    @property
    def name(self) -> str:
        return type(self).__name__

    def __repr__(self) -> str:
        return f"{self.name}({self.argument!r})" if self.argument else f"{self.name}()"


class OfValues(Aggregate):
    """An aggregate of a field or an attribute, by its name. All but the bags skip nulls."""

    argument: str

    def __init__(self, argument: str | Field | Attribute) -> None:
        if not isinstance(argument, str | Field | Attribute):
            raise QueryError(f"{self.name} takes the name of a field, not {argument!r}")
        self.argument = argument if isinstance(argument, str) else argument.name


class COUNT(Aggregate):
    """The number of regions."""


class COUNTSAMP(Aggregate):
    """The number of samples."""


class SUM(OfValues):
    """The sum."""


class MIN(OfValues):
    """The least."""


class MAX(OfValues):
    """The greatest."""


class AVG(OfValues):
    """The mean."""


class STD(OfValues):
    """The standard deviation of a sample, which divides by n - 1."""


class MEDIAN(OfValues):
    """The middle value, or the mean of the two in the middle."""


class Q1(OfValues):
    """The first quartile."""


class Q2(MEDIAN):
    """The median."""


class Q3(OfValues):
    """The third quartile."""


class BAG(OfValues):
    """All values in order, joined by commas, with "." for null."""

    kind = Kind.TEXT


class BAGD(BAG):
    """The distinct values in order, joined by commas."""


Aggregates = dict[str, Aggregate]


def checked(aggregates: object, refused: type[Aggregate] | None = None) -> Aggregates:
    aggregates = {} if aggregates is None else aggregates
    if not isinstance(aggregates, Mapping) or not all(
        isinstance(name, str) and isinstance(one, Aggregate) for name, one in aggregates.items()
    ):
        raise QueryError(
            f'expected names with aggregates, such as {{"mean": AVG("score")}}, not {aggregates!r}'
        )
    if any(type(one) is refused for one in aggregates.values()):
        raise QueryError("COUNT counts regions, and COUNTSAMP the samples of a group of metadata")
    return dict(aggregates)


def schema_of(aggregates: Aggregates, schema: Schema) -> Schema:
    """The fields that they make of regions with this schema."""
    for one in aggregates.values():
        is_of_text = one.argument is not None and kind_of(one.argument, schema) is Kind.TEXT
        if is_of_text and one.kind is not Kind.TEXT:
            usable = [name for name, kind in schema.items() if kind is not Kind.TEXT]
            there = ", ".join([*usable, "left", "right"])
            raise QueryError(f"{one} takes numbers, but that field is text; numbers are in {there}")
    return {name: one.kind for name, one in aggregates.items()}


def arguments_of(aggregates: Aggregates) -> list[str]:
    return [one.argument for one in aggregates.values() if one.argument is not None]


def those_in(fields: list[str], aggregates: Aggregates) -> Aggregates:
    return {name: one for name, one in aggregates.items() if name in fields}
