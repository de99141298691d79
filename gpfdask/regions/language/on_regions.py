"""Expressions and conditions, worked out for a block of regions."""

import enum
import functools
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.intervals.places import REVERSE, Array
from gpfdask.regions.data.columns import TEXT, numbers, texts
from gpfdask.regions.data.metadata import Samples, as_number
from gpfdask.regions.data.regions import Regions
from gpfdask.regions.data.schema import Kind
from gpfdask.regions.language.expressions import (
    COMPARISONS,
    Arithmetic,
    Attribute,
    Comparison,
    Condition,
    Constant,
    Field,
    Listing,
    Logic,
    Membership,
    Term,
    Value,
    compute,
)


class Role(enum.IntEnum):
    """What a number means, which decides whether a sum follows the strand."""

    AMOUNT = 0
    POSITION = 1
    STRANDED_POSITION = 2


ROLES = {
    **dict.fromkeys(["left", "right"], Role.POSITION),
    **dict.fromkeys(["start", "stop"], Role.STRANDED_POSITION),
}


class FirstValues(NamedTuple):
    """Each sample's first value of one attribute."""

    as_text: pa.Array
    as_number: Array


class Evaluator(NamedTuple):
    """Carries to the workers what its expressions need of the metadata."""

    attributes: dict[str, FirstValues]
    renamed: Mapping[str, str]  # the names by which conditions compare chromosomes

    @staticmethod
    def of(terms: Iterable[Term], samples: Samples) -> "Evaluator":
        names = {name for term in terms for name in term.attributes}
        return Evaluator({name: _first_values(name, samples) for name in names}, {})

    def mask(self, condition: Condition, regions: Regions) -> Array:
        """Which regions satisfy the condition. No comparison with null holds."""
        match condition:
            case Logic("~", (negated,)):
                return ~self.mask(negated, regions)
            case Logic(operator, operands):
                masks = (self.mask(operand, regions) for operand in operands)
                return functools.reduce(np.logical_and if operator == "&" else np.logical_or, masks)
            case _ if self.renamed and (named := chromosomes_in(condition)):
                wanted = texts([self.renamed.get(name, name) for name in named])
                is_in = _as_mask(pc.is_in(regions.renamed(self.renamed).column("chr"), wanted))
                return is_in != (isinstance(condition, Comparison) and condition.operator == "!=")
            case Listing((value,), item):
                pattern = f"(^|,){re.escape(item)}(,|$)"
                return _as_mask(pc.match_substring_regex(self.text(value, regions), pattern))
            case Membership((value,), choices) if value.is_text:
                return _as_mask(pc.is_in(self.text(value, regions), texts(choices)))
            case Membership((value,), choices):
                return np.isin(self.number(value, regions), choices)
            case Comparison(operator, (first, second)) if first.is_text or second.is_text:
                compare = pc.equal if operator == "==" else pc.not_equal
                return _as_mask(compare(self.text(first, regions), self.text(second, regions)))
            case Comparison(operator, (first, second)):
                one, other = self.number(first, regions), self.number(second, regions)
                return COMPARISONS[operator](one, other) & ~np.isnan(one) & ~np.isnan(other)
        raise AssertionError(condition)

    def column(self, value: Value, regions: Regions) -> pa.Array:
        if stored_kind(value) is Kind.TEXT:
            return self.text(value, regions)
        return numbers(self.number(value, regions))

    def text(self, value: Value, regions: Regions) -> pa.Array:
        match value:
            case Constant(constant):
                return pa.repeat(pa.scalar(constant, TEXT), len(regions))
            case Field(name):
                return regions.column(name)
            case Attribute(name):
                return self.attributes[name].as_text.take(regions.sample)
        raise AssertionError(value)

    def number(self, value: Value, regions: Regions) -> Array:
        return np.broadcast_to(self._with_role(value, regions)[0], len(regions))

    def _with_role(self, value: Value, regions: Regions) -> tuple[Array | float, Role]:
        match value:
            case Constant(constant):
                return float(constant), Role.AMOUNT
            case Field(name):
                return regions.column(name).to_numpy(), ROLES.get(name, Role.AMOUNT)
            case Attribute(name):
                return self.attributes[name].as_number[regions.sample], Role.AMOUNT
            case Arithmetic("+" | "-" as operator, (first, second)):
                operands = self._with_role(first, regions), self._with_role(second, regions)
                return _along_strand(operator, *operands[0], *operands[1], regions.strand)
            case Arithmetic(operator, terms):
                inputs, roles = zip(*(self._with_role(one, regions) for one in terms), strict=True)
                is_scaled = operator == "*" or (operator == "/" and roles[1] is Role.AMOUNT)
                return compute(operator, *inputs), max(roles) if is_scaled else Role.AMOUNT
        raise AssertionError(value)


def chromosomes_in(condition: Condition) -> list[str]:
    """The names that a condition compares the chromosome with."""
    match condition:
        case Logic(_, operands):
            return [name for operand in operands for name in chromosomes_in(operand)]
        case Membership((Field("chr"),), choices):
            return list(map(str, choices))
        case Comparison(_, (Field("chr"), Constant(name))):
            return [str(name)]
    return []


def stored_kind(value: Value) -> Kind:
    """The type of a new field that is computed by this expression."""
    return Kind.TEXT if value.kind in (None, Kind.TEXT) else Kind.REAL


def _along_strand(
    operator: str,
    first: Array | float,
    first_role: Role,
    second: Array | float,
    second_role: Role,
    strand: Array,
) -> tuple[Array, Role]:
    """Add or subtract along the strand: start - 100 is upstream, and stop - start the length."""

    def turned(amount: Array | float) -> Array:
        return np.where(strand == REVERSE, -amount, amount)

    match first_role, operator, second_role:
        case Role.STRANDED_POSITION, _, Role.AMOUNT:
            return compute(operator, first, turned(second)), first_role
        case Role.AMOUNT, "+", Role.STRANDED_POSITION:
            return compute(operator, turned(first), second), second_role
        case Role.STRANDED_POSITION, "-", Role.STRANDED_POSITION:
            return turned(compute(operator, first, second)), Role.AMOUNT
        case _, "-", Role.POSITION | Role.STRANDED_POSITION:
            return compute(operator, first, second), Role.AMOUNT
    return compute(operator, first, second), max(first_role, second_role)


def _first_values(name: str, samples: Samples) -> FirstValues:
    numbers = range(max(samples, default=-1) + 1)
    values = [next(iter(samples.get(number, {}).get(name, ())), None) for number in numbers]
    return FirstValues(texts(values), np.array([as_number(one or "") for one in values], float))


def _as_mask(truths: pa.Array) -> Array:
    return truths.fill_null(False).to_numpy(zero_copy_only=False)
