"""What `mcufit fit` would say of a trained fit's table, and the equation that it would print."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction

import numpy as np

from mcufit.errors import McufitError
from mcufit.exact.expression import Apply, Node, parse
from mcufit.exact.real import Real
from mcufit.fits.trained import wording
from mcufit.fits.trained.cells import extremes
from mcufit.fits.trained.curve import PREDICTION, Curve
from mcufit.fits.trained.fitting import TableFit
from mcufit.regression.curve import Domain
from mcufit.regression.equation import Multiplicand, equation_of
from mcufit.regression.findings import Findings, Sweep, places_between
from mcufit.spec.document import Spec
from mcufit.spec.model import MAX_TERMS
from mcufit.spec.terms import Term


def fitted_equation(fit: TableFit, terms: Sequence[Term]) -> str:
    domains = {name: Domain.between(*extremes(cells)) for name, cells in fit.rows.values.items()}
    factors = []
    for term in terms:
        base, power = _as_power(term.expression.root)
        # A term in a table's column is written in that, and its input is something else.
        is_power = base in domains and term.expression.names == parse(term.expression.text).names
        factors.append(
            Multiplicand(wording.factor(term), base, power) if is_power else Multiplicand(wording.factor(term))
        )
    return equation_of(fit.solution, fit.rows.target_name, factors, domains)


def _as_power(node: Node) -> tuple[str, int]:
    """The name and its exponent, if the node is a whole power of one."""
    match node:
        case str():
            return node, 1
        case Apply("**", (str() as name, Fraction(numerator=power, denominator=1))) if 0 < power <= MAX_TERMS:
            return name, power
        case Apply("*", (left, right)) if (a := _as_power(left))[0] == (b := _as_power(right))[0]:
            return a[0], a[1] + b[1]
    return "", 0


def notes_on(
    fit: TableFit, spec: Spec, terms: Sequence[Term], coefficients: Mapping[str, Real]
) -> tuple[str, ...]:
    curve = Curve(spec.inputs, {term.name: term.expression for term in terms}, coefficients, parse(PREDICTION))
    is_plain = all(term.power == 0 or isinstance(term.expression.root, str) for term in terms)
    findings = Findings(
        fit.solution,
        fit.rows.lines,
        fit.rows.columns,
        fit.target,
        fit.residuals,
        fit.basis,
        terms_are_inputs=is_plain and len(curve.variables) > 1,
        between=lambda: None if is_plain else _between_rows(fit, curve),
        in_spec=True,
    )
    return (*_on_constant_target(fit, spec), *findings.notes)


def _on_constant_target(fit: TableFit, spec: Spec) -> Iterator[str]:
    """The two slips that give a perfect fit of no use."""
    assert spec.trained
    name = fit.rows.target_name
    is_input = any(name == key or each.column in (1, name) for key, each in spec.inputs.items())
    if str(spec.trained.target) == "1" and is_input:
        yield f"target = 1 is the first column, '{name}', which is an input too. The constant is 1.0."
    if spec.model.intercept and fit.target.min() == fit.target.max():
        yield "The target is constant, so the intercept alone fits it. Set intercept = false in [model]."


def _between_rows(fit: TableFit, curve: Curve) -> Sweep | None:
    """Along each input in turn, with the others on the way from row to row, at whole counts."""
    channels = {name: curve.inputs[name] for name in curve.variables}
    columns = fit.values
    rows = {name: (columns[name] - float(c.offset)) / float(c.scale) for name, c in channels.items()}
    points = []
    for along in rows.values():
        order, places = np.argsort(along), places_between(along)
        points.append([np.interp(places, along[order], other[order]) for other in rows.values()])
    if not points:
        return None
    limits = np.array([channel.range for channel in channels.values()]).T
    counts = np.unique(np.clip(np.rint(np.hstack(points).T), *limits), axis=0)
    try:
        values = [float(curve.at(dict(zip(channels, map(int, point), strict=True)))) for point in counts]
    except McufitError:  # no output follows this curve, or it would have been refused
        return None
    pairs = zip(channels.items(), counts.T, strict=True)
    return Sweep(
        {name: float(c.offset) + float(c.scale) * column for (name, c), column in pairs}, np.array(values)
    )
