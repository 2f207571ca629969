"""What the header and `mcufit generate` say of a trained fit."""

from collections.abc import Mapping, Sequence
from typing import Any

from mcufit.exact import printing
from mcufit.exact.real import Real, midpoint
from mcufit.fits.trained.plan import CurvePlan
from mcufit.spec.document import Spec
from mcufit.spec.terms import Term

GIVEN_DIGITS = 25
"""Coefficients from elsewhere are printed whole, unless they go on for longer than this."""


def equation(target: str, terms: Sequence[Term], coefficients: Mapping[str, Real], digits: int) -> str:
    return printing.equation(target, ((midpoint(coefficients[term.name]), factor(term)) for term in terms), digits)


def factor(term: Term) -> str:
    """What the term's coefficient multiplies."""
    text = term.expression.text
    if any(sign in text for sign in "+-") and not _is_one_call(text):
        return f"({text})"
    return "" if text == "1" else text


def _is_one_call(text: str) -> bool:
    return text.count("(") == 1 and text.endswith(")") and text.partition("(")[0].isidentifier()


def readings(spec: Spec, covered: Mapping[str, tuple[int, int]]) -> list[str]:
    """How each input comes from the table, and where its range goes beyond the data."""
    lines = []
    for name, channel in spec.inputs.items():
        if channel.counts:
            lines.append(f"The chip reads {name} as {channel.counts.text} counts.")
        least, greatest = covered.get(name, channel.range)
        if channel.low < least - 1 or channel.high > greatest + 1:
            lines.append(f"The data cover {name} from {least} to {greatest} counts; beyond, it is extrapolated.")
    return lines


def residual_note(rms: float, largest: float, unit: str) -> str:
    unit = f" {unit}" if unit else ""
    return (
        "The error is the arithmetic's alone. Apart from it, the fit's own residual against its data is "
        f"{rms:.4g}{unit} RMS, and {largest:.4g}{unit} at worst."
    )


def method(plan: CurvePlan) -> dict[str, Any]:
    """How the chip evaluates an output, as JSON data."""
    program = plan.program
    return {
        "pieces": len(program.constants),
        "multiplies": len(program.steps),
        "word_bits": program.form.word.bits,
        "products": program.form.products.name.lower(),
    }
