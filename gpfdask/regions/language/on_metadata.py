"""Expressions and conditions, worked out for one sample's metadata."""

from gpfdask.regions.data.metadata import Metadata, as_number, lookup
from gpfdask.regions.data.numbers import java_text
from gpfdask.regions.language.expressions import (
    COMPARISONS,
    Arithmetic,
    Attribute,
    Comparison,
    Condition,
    Constant,
    Logic,
    Membership,
    Value,
    compute,
)

NOT_A_NUMBER = "GMQL Casting Exception \N{EN DASH} Could not parse"  # GMQL's own words


def holds(condition: Condition, metadata: Metadata) -> bool:
    """Whether a sample satisfies a condition. A comparison needs only one of the values to fit."""
    match condition:
        case Logic("~", (negated,)):
            return not holds(negated, metadata)
        case Logic(operator, operands):
            return (all if operator == "&" else any)(holds(one, metadata) for one in operands)
        case Membership((value,), choices):
            return _any_pair("==", values_of(value, metadata), tuple(map(_text, choices)))
        case Comparison(operator, (first, second)):
            return _any_pair(operator, values_of(first, metadata), values_of(second, metadata))
    raise AssertionError(condition)


def values_of(value: Value, metadata: Metadata) -> tuple[str, ...]:
    """Arithmetic takes the first value of each attribute, and gives none if one is absent."""
    match value:
        case Constant(constant):
            return (_text(constant),)
        case Attribute(name):
            return lookup(metadata, name)
    if not all(lookup(metadata, name) for name in value.attributes):
        return ()
    result = _number(value, metadata)
    return (NOT_A_NUMBER if result is None else java_text(result),)


def _number(value: Value, metadata: Metadata) -> float | None:
    match value:
        case Constant(constant):
            return float(constant)
        case Attribute(name):
            return as_number(lookup(metadata, name)[0])
        case Arithmetic(operator, operands):
            inputs = [_number(operand, metadata) for operand in operands]
            return None if None in inputs else float(compute(operator, *inputs))
    raise AssertionError(value)


def _text(constant: str | float) -> str:
    return str(constant) if isinstance(constant, str | bool) else java_text(constant)


def _any_pair(operator: str, values: tuple[str, ...], targets: tuple[str, ...]) -> bool:
    return any(_compare(operator, value, target) for value in values for target in targets)


def _compare(operator: str, value: str, target: str) -> bool:
    if (limit := as_number(target)) is not None:
        number = as_number(value)
        return operator == "!=" if number is None else COMPARISONS[operator](number, limit)
    if operator == "==":
        return target == "*" or value.lower() == target.lower()
    return operator == "!=" and value.lower() != target.lower()
