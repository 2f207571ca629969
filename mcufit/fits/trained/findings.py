"""What `mcufit fit` would say of a trained fit's table, and the equation that it would print."""

from collections.abc import Mapping, Sequence

import numpy as np

from mcufit.errors import McufitError
from mcufit.exact.expression import parse
from mcufit.exact.real import Real
from mcufit.fits.trained import wording
from mcufit.fits.trained.curve import PREDICTION, Curve
from mcufit.fits.trained.fitting import TableFit
from mcufit.regression.equation import digits_needed, equation_of
from mcufit.regression.findings import Findings, Sweep, places_between
from mcufit.spec.document import Spec
from mcufit.spec.terms import Term


def fitted_equation(fit: TableFit, terms: Sequence[Term], coefficients: Mapping[str, Real]) -> str:
    problem, target = fit.problem, fit.rows.target_name
    if problem is None:
        return wording.equation(target, terms, coefficients, digits_needed(fit.solution))
    factors = [wording.factor(term) for term in terms[problem.intercept :]]
    return equation_of(problem, fit.solution, target, factors[: len(problem.inputs)])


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
    return findings.notes


def _between_rows(fit: TableFit, curve: Curve) -> Sweep | None:
    """At counts that the chip can be given."""
    if len(curve.variables) != 1:
        return None
    (name,) = curve.variables
    channel = curve.inputs[name]
    offset, scale = float(channel.offset), float(channel.scale)
    counts = np.unique(np.clip(np.rint(places_between((fit.values[name] - offset) / scale)), *channel.range))
    try:
        values = [float(curve.at({name: int(count)})) for count in counts]
    except McufitError:  # no output follows this curve, or it would have been refused
        return None
    return Sweep(name, offset + scale * counts, np.array(values))
