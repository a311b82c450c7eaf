"""The errors that the PTX ISA allows approximate instructions. Each function is a form.Bound."""

import math

from probe.corners import Float
from probe.form import Bound


def ulps(count: int) -> Bound:
    return lambda kind, result, operands: count * kind.ulp(result)


def relative(power: float) -> Bound:
    return lambda kind, result, operands: abs(result) * 2**power


def absolute(power: float) -> Bound:
    return lambda kind, result, operands: 2**power


def quotient(kind: Float, result: float, operands: list[float]) -> float | None:
    """Past the upper end of the divisor's range the result is 0, and below the lower it is open."""
    return None if 0 < abs(operands[1]) < 2**-126 else 2 * kind.ulp(result)


def sine(kind: Float, result: float, operands: list[float]) -> float | None:
    if abs(operands[0]) <= 2 * math.pi:
        return math.pow(2, -20.5)
    return None if 100 * math.pi < abs(operands[0]) < math.inf else math.pow(2, -14.7)


def logarithm(kind: Float, result: float, operands: list[float]) -> float | None:
    return 2**-22 * (1 if 0.5 < operands[0] < 2 else abs(result))


# The ISA gives the forms for f64 no bound. Those with .ftz see and give 20 bits of fraction.
UPPER_WORD = relative(-19)
