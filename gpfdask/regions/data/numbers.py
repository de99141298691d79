"""Numbers as GMQL spells them in metadata and in bags, where scripts compare them as text."""

import math
from decimal import Decimal

DECIMALS = 8
LEAST_ROUNDED = 1e-4  # below it, as for most p-values, rounding would leave too few digits


def java_text(number: float) -> str:
    """Spell a number as Java does: 4.0, 0.25, 1.5E7."""
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return repr(number)
    exact = Decimal(repr(number)).normalize()
    first, *rest = exact.as_tuple().digits
    return f"{'-' * (number < 0)}{first}.{''.join(map(str, rest)) or 0}E{exact.adjusted()}"


def short_text(number: float) -> str:
    """Spell a number without an exponent, with its decimals rounded down: 4, 0.25, 15000000."""
    if not math.isfinite(number):
        return java_text(number)
    exact = Decimal(repr(number))
    if not 0 < abs(number) < LEAST_ROUNDED:
        exact = Decimal(math.floor(exact.scaleb(DECIMALS))).scaleb(-DECIMALS)
    return f"{exact.normalize():f}"
