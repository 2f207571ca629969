"""A `[trained]` spec through its fit and its plans: everything that fixes the bits of its results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from math import hypot
from typing import TYPE_CHECKING

from mcufit.errors import McufitError, located, suggest
from mcufit.exact.expression import parse, require_known, symbols_of
from mcufit.exact.normal import rigorously
from mcufit.exact.real import REALS, Real, midpoint, rational
from mcufit.fits.trained import wording
from mcufit.fits.trained.curve import PREDICTION, Curve, centre
from mcufit.fits.trained.inversion import columns_read, in_inputs
from mcufit.fits.trained.plan import CurvePlan, plan_output
from mcufit.kernel import Output
from mcufit.outputs.field import FieldFormat, described
from mcufit.outputs.grammar import OF_SEVERAL, WITHIN, Vocabulary, requests_of
from mcufit.spec.document import Spec, SpecFile
from mcufit.spec.model import OutputRequest
from mcufit.spec.terms import INTERCEPT, Term, terms_of

if TYPE_CHECKING:
    from mcufit.fits.trained.fitting import TableFit
    from mcufit.outputs.graph.planner import Expressions
    from mcufit.tables.table import DataTable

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
    fields: Mapping[str, PlannedOutput]  # the outputs that are one curve each
    outputs: tuple[Output, ...]
    computed: "Expressions | None"  # the others
    inner: Mapping[str, CurvePlan]  # the prediction that those are made from
    equation: str
    notes: tuple[str, ...] = ()

    @property
    def plans(self) -> dict[str, CurvePlan]:
        return {name: field.plan for name, field in self.fields.items()} | dict(self.inner)


def solved_of(source: SpecFile) -> SolvedCurves:
    spec = source.spec
    assert spec.trained
    _require_meaningful(spec)
    terms = _terms(spec)
    quantities = [PREDICTION, *(term.name for term in terms)]
    if repeated := sorted(spec.parameters.keys() & {*quantities, *REALS.constants}):
        raise McufitError(f"the name '{repeated[0]}' is already in use", "Rename it.", where="parameters")
    requests = Vocabulary("trained", quantities, spec.parameters).resolved(requests_of(spec.outputs, [PREDICTION]))
    if idle := sorted(spec.parameters.keys() - {name for each in requests.values() for name in each.value.names}):
        raise McufitError("no output uses it", "Remove it, or use it in one.", where=f"parameters.{idle[0]}")
    table = None
    if spec.trained.data:
        # The table reader brings numpy and polars with it, which given coefficients do not need.
        from mcufit.tables.reader import read_table

        table = read_table(source.path.parent / spec.trained.data, spec.trained.missing)
        table = replace(table, marker_option="missing in [trained]")
    return rigorously(lambda: _solve(spec, table, terms, requests))


def _require_meaningful(spec: Spec) -> None:
    assert spec.trained
    if spec.signal:
        cure = "Remove it: the target comes from the table, and [outputs] sets its unit and resolution."
        raise McufitError("a trained fit has no signal", cure, where="signal")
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
    fields, computed, inner = {}, None, dict[str, CurvePlan]()
    for name, request in requests.items():
        curve = Curve(spec.inputs, expressions, coefficients, request.value)
        with located(f"outputs.{name}" if spec.outputs else "model"):
            if field := _as_curve(name, request, curve, fit, spec):
                fields[name] = field
    if others := [name for name in requests if name not in fields]:
        # Most fits have none, and do not wait for this to load.
        from mcufit.fits.trained.expressions import planned_expressions

        curve = Curve(spec.inputs, expressions, coefficients, parse(PREDICTION))
        residual = Fraction(fit.residual_of(curve.output, coefficients)[0] if fit else 0)
        computed, inner = planned_expressions(requests, others, curve, residual, spec.parameters)
    found = {name: field.output for name, field in fields.items()}
    found |= {name: field.output for name, field in computed.calculation.fields.items()} if computed else {}
    planned = fields, tuple(found[name] for name in requests), computed, inner
    if fit is None:
        equation = wording.equation(PREDICTION, terms, coefficients, wording.GIVEN_DIGITS)
        return SolvedCurves(terms, fit, coefficients, *planned, equation)
    from mcufit.fits.trained.findings import fitted_equation, notes_on

    equation, notes = fitted_equation(fit, terms), notes_on(fit, spec, terms, coefficients)
    return SolvedCurves(terms, fit, coefficients, *planned, equation, notes)


def _given(coefficients: Mapping[str, Fraction], terms: Sequence[Term]) -> list[Real]:
    names = [term.name for term in terms]
    with located("trained.coefficients"):
        for name in coefficients:
            if name not in names:
                raise McufitError(f"the model has no term '{name}'", suggest(name, names))
        if absent := [name for name in names if name not in coefficients]:
            raise McufitError(f"there is none for {', '.join(absent)}", "Give one for each term of the model.")
    return [rational(coefficients[name]) for name in names]


def _as_curve(
    name: str, request: OutputRequest, curve: Curve, fit: "TableFit | None", spec: Spec
) -> PlannedOutput | None:
    """To approximate an output as a whole is cheaper than to compute it from the prediction, where that works."""
    names, functions = symbols_of(request.value.root)
    if request.range or names & spec.parameters.keys() or functions & {*OF_SEVERAL, WITHIN}:
        return None
    try:
        return _field(name, request, curve, fit)
    except McufitError:
        constants = {key: midpoint(value) for key, value in curve.coefficients.items()}
        if Vocabulary("trained", [PREDICTION], (), constants).combination(request.value.root).is_linear:
            raise
        return None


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
