"""What the operators of expressions do, to numbers and to arrays of them alike."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "sqrt": np.sqrt,
}
COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def compute(symbol: str, *operands: Any) -> Any:
    """Division by zero gives infinity or NaN, without a warning."""
    with np.errstate(all="ignore"):
        return ARITHMETIC[symbol](*operands)
