"""Outputs as linear combinations of the coefficients, and their units."""

from collections.abc import Collection
from fractions import Fraction
from typing import NamedTuple

from flint import fmpq

from mcufit.errors import McufitError
from mcufit.exact.expression import Apply, Node
from mcufit.exact.real import Real
from mcufit.fits.window.design import Design
from mcufit.outputs.combination import Atom, AtomKind, Combination
from mcufit.outputs.grammar import Vocabulary
from mcufit.spec.model import MAX_TERMS


class LinearForm(NamedTuple):
    """Σ coefficients[k] · θ[k] + constant."""

    coefficients: list[Real]
    constant: Real


def vocabulary_of(design: Design, parameters: Collection[str], *, keeps_balls: bool = False) -> Vocabulary:
    names = [term.name for term in design.terms]
    return Vocabulary("window", names, parameters, design.window.landmarks, keeps_balls)


def linear_form(output: Combination, design: Design) -> LinearForm:
    """A linear output without its parameters."""
    coefficients: list[Real] = [fmpq(0)] * len(design.terms)
    for atom, weight in output.weights.items():
        if atom.kind is AtomKind.LINEAR:
            coefficients = [c + weight * part for c, part in zip(coefficients, _parts(atom, design), strict=True)]
    return LinearForm(coefficients, output.constant)


def _parts(atom: Atom, design: Design) -> list[Real]:
    """Its weight on each coefficient."""
    if not atom.arguments:
        return [fmpq(int(term.name == atom.name)) for term in design.terms]
    order = {"fit": fmpq(0), "slope": fmpq(1)}.get(atom.name, atom.arguments[0].constant)
    if not (isinstance(order, fmpq) and order.q == 1 and 0 <= order <= MAX_TERMS):
        raise McufitError("a derivative's order is a whole number", f"Use one from 0 to {MAX_TERMS}.")
    return design.derivatives(int(order.p), atom.arguments[-1].constant)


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
