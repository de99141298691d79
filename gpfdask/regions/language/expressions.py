"""Expressions and conditions, which are built with Python's operators and checked as they are."""

# ruff: noqa: N802 (the names are PyGMQL's)

import numbers
import operator as operators
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from gpfdask.regions.data.metadata import as_number
from gpfdask.regions.data.schema import Kind, Schema, kind_of
from gpfdask.regions.errors import QueryError

ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "sqrt": np.sqrt,
}
COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operators.eq,
    "!=": operators.ne,
    "<": operators.lt,
    "<=": operators.le,
    ">": operators.gt,
    ">=": operators.ge,
}


class Term:
    def leaves(self) -> Iterator["Term"]:
        waiting = [self]
        while waiting:
            operands = getattr(part := waiting.pop(), "operands", ())
            waiting += operands
            if not operands:
                yield part

    @property
    def fields(self) -> list[str]:
        return [leaf.name for leaf in self.leaves() if isinstance(leaf, Field)]

    @property
    def attributes(self) -> list[str]:
        return [leaf.name for leaf in self.leaves() if isinstance(leaf, Attribute)]

    def check_against(self, schema: Schema) -> None:
        """Refuse fields that this schema lacks or types otherwise, as those of another dataset."""
        for leaf in self.leaves():
            if (
                isinstance(leaf, Field)
                and (kind_of(leaf.name, schema) is Kind.TEXT) != leaf.is_text
            ):
                raise QueryError(f"in this dataset {leaf} is of type {schema[leaf.name]}")

    def __bool__(self) -> NoReturn:
        raise QueryError(
            "combine conditions with &, | and ~, not with and, or and not, and put each in"
            " parentheses: (ds.score > 1) & (ds.score < 5)"
        )


class Value(Term):
    kind: Kind | None = Kind.REAL  # None for metadata, which are text or numbers as needed
    __array_ufunc__ = None  # so that NumPy's numbers leave the operation to us

    @property
    def is_text(self) -> bool:
        return self.kind is Kind.TEXT

    def isin(self, values: Iterable[object]) -> "Condition":
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise QueryError(f"isin takes a list, not {values!r}")
        choices = []
        for choice in map(as_value, values):
            if not isinstance(choice, Constant):
                raise QueryError(f"isin takes numbers or texts, not {choice}")
            _compared("==", self, choice)
            choices.append(choice.value)
        return Membership((self,), tuple(choices))

    def has(self, item: str) -> "Condition":
        """Whether this is one of a field's values between commas, as of GENCODE's `tag`."""
        if not (isinstance(self, Field) and self.is_text and isinstance(item, str)):
            raise QueryError(f"has looks for a text in a field of text, not for {item!r} in {self}")
        return Listing((self,), item)

    def __eq__(self, other: object) -> "Condition":  # type: ignore[override]
        return _compared("==", self, other)

    def __ne__(self, other: object) -> "Condition":  # type: ignore[override]
        return _compared("!=", self, other)

    def __lt__(self, other: object) -> "Condition":
        return _compared("<", self, other)

    def __le__(self, other: object) -> "Condition":
        return _compared("<=", self, other)

    def __gt__(self, other: object) -> "Condition":
        return _compared(">", self, other)

    def __ge__(self, other: object) -> "Condition":
        return _compared(">=", self, other)

    def __add__(self, other: object) -> "Value":
        return _computed("+", self, other)

    def __radd__(self, other: object) -> "Value":
        return _computed("+", other, self)

    def __sub__(self, other: object) -> "Value":
        return _computed("-", self, other)

    def __rsub__(self, other: object) -> "Value":
        return _computed("-", other, self)

    def __mul__(self, other: object) -> "Value":
        return _computed("*", self, other)

    def __rmul__(self, other: object) -> "Value":
        return _computed("*", other, self)

    def __truediv__(self, other: object) -> "Value":
        return _computed("/", self, other)

    def __rtruediv__(self, other: object) -> "Value":
        return _computed("/", other, self)

    def __neg__(self) -> "Value":
        return _computed("*", -1, self)

    def __and__(self, other: object) -> NoReturn:
        raise QueryError("put each condition in parentheses: (ds.score > 1) & (ds.score < 5)")

    __or__ = __rand__ = __ror__ = __and__


class Condition(Term):
    def __and__(self, other: object) -> "Condition":
        return _combined("&", self, other)

    def __or__(self, other: object) -> "Condition":
        return _combined("|", self, other)

    def __invert__(self) -> "Condition":
        return Logic("~", (self,))


@dataclass(frozen=True, eq=False)
class Constant(Value):
    value: str | float
    kind: Kind

    def __repr__(self) -> str:
        return repr(self.value)


@dataclass(frozen=True, eq=False)
class Field(Value):
    """A value or a coordinate of each region."""

    name: str
    kind: Kind

    def __repr__(self) -> str:
        return f"field {self.name!r}"


@dataclass(frozen=True, eq=False)
class Attribute(Value):
    """An attribute of each sample's metadata."""

    name: str
    kind: Kind | None = None

    def __repr__(self) -> str:
        return f"attribute {self.name!r}"


@dataclass(frozen=True, eq=False)
class Arithmetic(Value):
    operator: str
    operands: tuple[Value, ...]

    def __repr__(self) -> str:
        first, *second = self.operands
        return f"({first} {self.operator} {second[0]})" if second else f"{self.operator}({first})"


@dataclass(frozen=True, eq=False)
class Comparison(Condition):
    operator: str
    operands: tuple[Value, Value]


@dataclass(frozen=True, eq=False)
class Membership(Condition):
    operands: tuple[Value]
    choices: tuple[str | float, ...]


@dataclass(frozen=True, eq=False)
class Listing(Condition):
    operands: tuple[Value]
    item: str


@dataclass(frozen=True, eq=False)
class Logic(Condition):
    operator: str
    operands: tuple[Condition, ...]


def MetaField(name: str, t: str | None = None) -> Attribute:
    """An attribute of the metadata, with the type that it is to have among the regions."""
    if not isinstance(name, str):
        raise QueryError(f"an attribute's name must be text, not {name!r}")
    return Attribute(name, None if t is None else Kind.named(t))


def SQRT(argument: Value) -> Value:
    """The square root of a field, an attribute or an expression."""
    return _computed("sqrt", argument)


def compute(symbol: str, *operands: Any) -> Any:
    """Apply an operator to numbers or arrays. Division by zero gives infinity or NaN, silently."""
    with np.errstate(all="ignore"):
        return ARITHMETIC[symbol](*operands)


def as_value(value: object) -> Value:
    if isinstance(value, Value):
        return value
    if isinstance(value, str):
        return Constant(str(value), Kind.TEXT)
    if isinstance(value, bool | np.bool_):
        return Constant(bool(value), Kind.TRUTH)
    if isinstance(value, numbers.Real):
        return Constant(float(value), Kind.REAL)
    raise QueryError(f"expected a field, an expression, a number or a text, not {value!r}")


def _computed(operator: str, *operands: object) -> Value:
    values = tuple(map(as_value, operands))
    for value in values:
        if value.is_text:
            raise QueryError(f"{operator} takes numbers, but {value} is text")
    return Arithmetic(operator, values)


def _compared(operator: str, first: Value, other: object) -> Condition:
    second = as_value(other)
    is_order = operator not in ("==", "!=")
    if not first.fields and not second.fields:  # metadata are all text, some of it numbers
        if is_order and isinstance(second, Constant) and as_number(str(second.value)) is None:
            raise QueryError(f"{operator} compares numbers, but {second} is not one")
    elif first.kind and second.kind and first.is_text != second.is_text:
        raise QueryError(f"{first} ({first.kind}) cannot be compared with {second} ({second.kind})")
    elif is_order and (first.is_text or second.is_text):
        raise QueryError(f"{operator} compares numbers, but {first} and {second} are text")
    return Comparison(operator, (first, second))


def _combined(operator: str, first: Condition, second: object) -> Condition:
    if not isinstance(second, Condition):
        raise QueryError(f"{operator} combines conditions, each in parentheses, not {second!r}")
    if bool(first.fields) != bool(second.fields):
        raise QueryError(
            "conditions on metadata and on regions cannot be combined; give select() one of each"
        )
    # Flat, so that a chain of a thousand conditions needs no deep recursion.
    if isinstance(first, Logic) and first.operator == operator:
        return Logic(operator, (*first.operands, second))
    return Logic(operator, (first, second))
