"""A `[trained]` spec through its fit and its plans: everything that fixes the bits of its results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from math import hypot
from typing import TYPE_CHECKING

from mcufit.errors import McufitError, located, suggest
from mcufit.exact.expression import require_known
from mcufit.exact.normal import rigorously
from mcufit.exact.real import REALS, Real, midpoint, rational
from mcufit.fits.trained import wording
from mcufit.fits.trained.curve import PREDICTION, Curve, centre
from mcufit.fits.trained.inversion import columns_read, in_inputs
from mcufit.fits.trained.plan import CurvePlan, plan_output
from mcufit.kernel import Output
from mcufit.outputs.field import FieldFormat, described
from mcufit.outputs.grammar import Vocabulary, requests_of
from mcufit.spec.document import Spec, SpecFile
from mcufit.spec.model import OutputRequest
from mcufit.spec.terms import INTERCEPT, Term, terms_of

if TYPE_CHECKING:
    from mcufit.fits.trained.fitting import TableFit
    from mcufit.tables.reader import DataTable

_LARGEST = Fraction(10) ** 300


@dataclass(frozen=True)
class PlannedOutput:
    plan: CurvePlan
    output: Output
    residual: tuple[float, float] | None  # RMS and largest, in the output's units


@dataclass(frozen=True)
class SolvedCurves:
    terms: Sequence[Term]
    fit: "TableFit | None"  # None where the spec gives the coefficients
    coefficients: Mapping[str, Real]
    fields: Mapping[str, PlannedOutput]
    equation: str
    notes: tuple[str, ...] = ()


def solved_of(source: SpecFile) -> SolvedCurves:
    spec = source.spec
    assert spec.trained
    _require_meaningful(spec)
    terms = _terms(spec)
    requests = requests_of(spec.outputs, [PREDICTION])
    vocabulary = Vocabulary("trained", [PREDICTION, *(term.name for term in terms)])
    for name, request in requests.items():
        with located(f"outputs.{name}"):
            vocabulary.read(request)  # any combination will do: a curve is planned as a whole
    table = None
    if spec.trained.data:
        # The table reader brings numpy and polars with it, which given coefficients do not need.
        from mcufit.tables.reader import read_table

        table = read_table(source.path.parent / spec.trained.data)
    return rigorously(lambda: _solve(spec, table, terms, requests))


def _require_meaningful(spec: Spec) -> None:
    assert spec.trained
    if spec.signal:
        cure = "Remove it: the target comes from the table, and [outputs] sets its unit and resolution."
        raise McufitError("a trained fit has no signal", cure, where="signal")
    if spec.parameters:
        raise McufitError("a trained fit has no parameters", "Remove them.", where="parameters")
    if not spec.inputs:
        raise McufitError("[inputs] is missing", "Add it, with each input's range = [low, high] in counts.")
    if spec.trained.coefficients is not None and spec.model.ridge:
        raise McufitError("with coefficients, nothing is fitted", "Remove it.", where="model.ridge")
    for name, channel in spec.inputs.items():
        if name in REALS.constants:
            raise McufitError(f"'{name}' is a constant in expressions", "Rename the input.", where="inputs")
        if channel.clock:
            raise McufitError("only [online] has a clock", "Give the input a range.", where=f"inputs.{name}.clock")


def _terms(spec: Spec) -> list[Term]:
    known = [*spec.inputs, *(name for channel in spec.inputs.values() for name in columns_read(channel))]
    terms = []
    for term in terms_of(spec.model, list(spec.inputs), each_is_a_term=True):
        with located(term.key):
            if term.name == PREDICTION or (term.name == INTERCEPT and term.power is None):
                raise McufitError(f"the name '{term.name}' is already in use", "Rename it.")
            require_known(term.expression.root, known)
            terms.append(replace(term, expression=in_inputs(term.expression, spec.inputs)))
    return terms


def _solve(
    spec: Spec, table: "DataTable | None", terms: Sequence[Term], requests: Mapping[str, OutputRequest]
) -> SolvedCurves:
    assert spec.trained
    fit = None
    if table:
        from mcufit.fits.trained.fitting import fit_table

        fit = fit_table(table, spec, terms)
    values = fit.solution.coefficients if fit else _given(spec.trained.coefficients or {}, terms)
    coefficients = {term.name: value for term, value in zip(terms, values, strict=True)}
    if any(abs(midpoint(value)) > _LARGEST for value in values):
        raise McufitError("a coefficient is past the limit of 1e300", "Use other units.", where="model")
    expressions = {term.name: term.expression for term in terms}
    fields = {}
    for name, request in requests.items():
        with located(f"outputs.{name}" if spec.outputs else "model"):
            fields[name] = _field(name, request, Curve(spec.inputs, expressions, coefficients, request.value), fit)
    if fit is None:
        equation = wording.equation(PREDICTION, terms, coefficients, wording.GIVEN_DIGITS)
        return SolvedCurves(terms, fit, coefficients, fields, equation)
    from mcufit.fits.trained.findings import fitted_equation, notes_on

    equation, notes = fitted_equation(fit, terms), notes_on(fit, spec, terms, coefficients)
    return SolvedCurves(terms, fit, coefficients, fields, equation, notes)


def _given(coefficients: Mapping[str, Fraction], terms: Sequence[Term]) -> list[Real]:
    names = [term.name for term in terms]
    with located("trained.coefficients"):
        for name in coefficients:
            if name not in names:
                raise McufitError(f"the model has no term '{name}'", suggest(name, names))
        if absent := [name for name in names if name not in coefficients]:
            raise McufitError(f"there is none for {', '.join(absent)}", "Give one for each term of the model.")
    return [rational(coefficients[name]) for name in names]


def _field(name: str, request: OutputRequest, curve: Curve, fit: "TableFit | None") -> PlannedOutput:
    residual = fit.residual_of(curve.output, curve.coefficients) if fit and curve.uses_prediction else None
    plan = plan_output(curve, request, Fraction(residual[0] if residual else 0))
    notes = ["The noise gain is that at the middle of the range."] * (not plan.is_linear)
    notes += [wording.residual_note(*residual, request.unit or "")] if residual else []
    field, extremes = FieldFormat(plan.type, plan.scale), (plan.low, plan.high)
    output = described(name, request, field, extremes, plan.max_error, notes=notes, noise_gain=_noise_gain(curve))
    return PlannedOutput(plan, output, residual)


def _noise_gain(curve: Curve) -> float:
    """What one count in every input does at the middle of the ranges."""
    middle = {name: centre(curve.inputs[name]) for name in curve.variables}
    value = curve.at(middle)
    return hypot(*(float(value - curve.at({**middle, name: count - 1})) for name, count in middle.items()))
