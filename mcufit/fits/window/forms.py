"""Outputs as linear combinations of the coefficients, and their units."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from flint import fmpq

from mcufit.errors import McufitError, suggest
from mcufit.exact.expression import OPERATORS, Apply, Arithmetic, Expression, Node, walk
from mcufit.exact.real import REALS, Real, UndefinedError
from mcufit.fits.window.design import Design
from mcufit.spec.model import MAX_TERMS

NONLINEAR_SIGNATURES = {
    "amplitude": ("amplitude(h)", (1,)),
    "rms": ("rms(h) or rms()", (0, 1)),
    "phase": ("phase(h)", (1,)),
    "thd": ("thd()", (0,)),
    "residual_rms": ("residual_rms()", (0,)),
    "r_squared": ("r_squared()", (0,)),
    "time_to": ("time_to(value)", (1,)),
}
"""The functions that are outputs by themselves: how each is written, and its numbers of arguments."""


@dataclass(frozen=True)
class LinearForm:
    """Σ coefficients[k] · θ[k] + constant."""

    coefficients: tuple[Real, ...]
    constant: Real

    def times(self, factor: Real) -> "LinearForm":
        return LinearForm(tuple(coefficient * factor for coefficient in self.coefficients), self.constant * factor)

    def plus(self, other: "LinearForm | Real") -> "LinearForm":
        if not isinstance(other, LinearForm):
            return LinearForm(self.coefficients, self.constant + other)
        pairs = zip(self.coefficients, other.coefficients, strict=True)
        return LinearForm(tuple(a + b for a, b in pairs), self.constant + other.constant)


def linear_form(expression: Expression, design: Design) -> LinearForm:
    """The output as a form, or an error if it is not linear."""
    zero = fmpq(0)

    def derivative(order: Any, time: Any) -> LinearForm:
        if not (isinstance(order, fmpq) and order.q == 1 and 0 <= order <= MAX_TERMS):
            raise McufitError("a derivative's order is a whole number", f"Use one from 0 to {MAX_TERMS}.")
        if isinstance(time, LinearForm):
            raise _not_linear()
        return LinearForm(tuple(design.derivatives(int(order.p), time)), zero)

    functions = {name: _lifted(name, function) for name, function in REALS.functions.items()} | {
        "fit": _taking("fit(t)", lambda time: derivative(zero, time)),
        "slope": _taking("slope(t)", lambda time: derivative(fmpq(1), time)),
        "derivative": _taking("derivative(order, t)", derivative),
    }
    for node in walk(expression.root):
        if isinstance(node, Apply) and node.function not in functions:
            known = [name for name in (*functions, *NONLINEAR_SIGNATURES) if name not in OPERATORS]
            raise McufitError(f"unknown function '{node.function}'", suggest(node.function, known))
    count = len(design.terms)
    names = {
        term.name: LinearForm(tuple(fmpq(int(k == index)) for k in range(count)), zero)
        for index, term in enumerate(design.terms)
    }
    if "period" in expression.names and design.window.step is None:
        raise McufitError("uneven times have no period", "Write the interval as a number.")
    try:
        form = expression.evaluate(
            Arithmetic(REALS.number, functions, REALS.constants), {**design.landmarks, **names}
        )
    except ZeroDivisionError:
        raise UndefinedError from None
    return form if isinstance(form, LinearForm) else LinearForm((zero,) * count, form)


def _not_linear() -> McufitError:
    return McufitError(
        "the output is not linear in the coefficients", "Only add them, and multiply or divide them by constants."
    )


def _taking(signature: str, function: Callable[..., LinearForm]) -> Callable[..., LinearForm]:
    def checked(*arguments: Any) -> LinearForm:
        if len(arguments) != signature.count(",") + 1:
            raise McufitError("wrong number of arguments", f"Write it as {signature}.")
        return function(*arguments)

    return checked


def _lifted(name: str, on_reals: Callable[..., Any]) -> Callable[..., Any]:
    def function(*arguments: Any) -> Any:
        match name, arguments:
            case _ if not any(isinstance(argument, LinearForm) for argument in arguments):
                return on_reals(*arguments)
            case "negate", [LinearForm() as form]:
                return form.times(fmpq(-1))
            case ("+", [LinearForm() as form, other]) | ("+", [other, LinearForm() as form]):
                return form.plus(other)
            case "-", [left, right]:
                negated = right.times(fmpq(-1)) if isinstance(right, LinearForm) else -right
                return left.plus(negated) if isinstance(left, LinearForm) else negated.plus(left)
            case ("*", [LinearForm() as form, other]) | ("*", [other, LinearForm() as form]) if not isinstance(
                other, LinearForm
            ):
                return form.times(other)
            case "/", [LinearForm() as form, other] if not isinstance(other, LinearForm):
                if not (other > 0 or other < 0):
                    raise UndefinedError
                return form.times(1 / other)
        raise _not_linear()

    return function


def unit_of(node: Node, design: Design, signal_unit: str) -> str:
    """The unit where it is certain. A constant factor may be a change of unit, so it leaves none."""
    order: Node | None = None
    match node:
        case Apply("+" | "-" | "negate", arguments):
            units = {unit_of(a, design, signal_unit) for a in arguments if not isinstance(a, Fraction)}
            return units.pop() if len(units) == 1 else ""
        case Apply("fit" | "slope" as function):
            order = Fraction(function == "slope")
        case Apply("derivative", (given, _)):
            order = given
        case str():
            for term in design.terms:
                if term.name == node and (term.frequency or term.power is not None):
                    order = Fraction(term.power or 0)
    if not (signal_unit and isinstance(order, Fraction)):
        return ""
    per = f"/{design.window.time_unit or 't'}{f'^{order}' if order > 1 else ''}"
    return signal_unit + (per if order else "")
