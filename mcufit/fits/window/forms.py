"""Outputs as linear combinations of the coefficients, and their units."""

from collections.abc import Iterable

from flint import fmpq

from mcufit.errors import McufitError
from mcufit.exact.real import Real
from mcufit.fits.window.design import Design
from mcufit.outputs.combination import Atom, AtomKind, Combination
from mcufit.outputs.grammar import Vocabulary
from mcufit.spec.channel import Channel
from mcufit.spec.model import MAX_TERMS


def vocabulary_of(design: Design, signals: Iterable[str] = (), *, keeps_balls: bool = False) -> Vocabulary:
    names, named = [term.name for term in design.terms], list(filter(None, signals))
    return Vocabulary("window", names, design.parameters, design.window.landmarks, keeps_balls, named)


def linear_form(output: Combination, design: Design) -> list[Real]:
    """A linear output's weight on each coefficient."""
    weights: list[Real] = [fmpq(0)] * len(design.terms)
    for atom, weight in output.weights.items():
        if atom.arguments:
            parts = design.derivatives(derivative_order(atom), atom.arguments[-1].constant)
            weights = [total + weight * part for total, part in zip(weights, parts, strict=True)]
        elif atom.kind is AtomKind.LINEAR:
            weights[[term.name for term in design.terms].index(atom.name)] += weight
    return weights


def derivative_order(atom: Atom) -> int:
    order = {"fit": fmpq(0), "slope": fmpq(1)}.get(atom.name, atom.arguments[0].constant)
    if not (isinstance(order, fmpq) and order.q == 1 and 0 <= order <= MAX_TERMS):
        raise McufitError("a derivative's order is a whole number", f"Use one from 0 to {MAX_TERMS}.")
    return int(order.p)


def unit_of(atom: Atom, design: Design, signal: Channel) -> str | None:
    if atom.kind is AtomKind.PARAMETER:
        return design.parameters[atom.name].unit or None
    powers = {term.name: 0 if term.frequency else term.power for term in design.terms}
    order = derivative_order(atom) if atom.arguments else powers[atom.name]
    if not signal.unit or order is None:
        return ""
    per = f"/{design.window.time_unit or 't'}{f'^{order}' if order > 1 else ''}"
    return signal.unit + (per if order else "")
