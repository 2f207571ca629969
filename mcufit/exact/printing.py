"""Exact numbers and fitted equations as text, with more digits or a larger exponent than a float has."""

import sys
from collections.abc import Iterable
from decimal import Context, Decimal
from fractions import Fraction

_LARGEST = Fraction(sys.float_info.max)


def decimal(value: Fraction, digits: int) -> str:
    """As `format(value, "g")` writes a float, to any number of significant digits."""
    context = Context(prec=digits)
    rounded = context.divide(Decimal(value.numerator), value.denominator).normalize(context)
    if -4 <= (exponent := rounded.adjusted()) < digits:
        return f"{rounded:f}"
    return f"{rounded.scaleb(-exponent, context):f}e{exponent:+03}"


def figure(value: Fraction | float, unit: str = "") -> str:
    """A number for people to read."""
    return f"{decimal(Fraction(value), 6)} {unit}".strip()


def nearest_float(value: Fraction) -> float:
    """The largest float stands for all beyond it."""
    return float(max(-_LARGEST, min(value, _LARGEST)))


def equation(target: str, terms: Iterable[tuple[Fraction, str]], digits: int) -> str:
    """Each term is a coefficient and what it multiplies, which is empty for the constant."""
    text = " ".join(
        f"{'-' if value < 0 else '+'} {decimal(abs(value), digits)}{factor and f' * {factor}'}"
        for value, factor in terms
    )
    return f"{target} = {'-' * (text[0] == '-')}{text[2:]}"
