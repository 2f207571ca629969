"""From a `[trained]` spec to its `Kernel`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from math import hypot
from typing import TYPE_CHECKING, Any

from mcufit.algebra.expression import Apply, Expression, parse, walk
from mcufit.algebra.normal import rigorously
from mcufit.algebra.real import REALS, Real, midpoint, rational
from mcufit.cores import Isa
from mcufit.emit.render import render_kernel
from mcufit.errors import McufitError, located, suggest
from mcufit.kernel import (
    Function,
    Interface,
    Kernel,
    Options,
    Oracle,
    Output,
    View,
    record_parameter,
    result_parameter,
)
from mcufit.spec.document import Spec, SpecFile
from mcufit.spec.model import OutputRequest
from mcufit.spec.terms import INTERCEPT, Term, terms_of
from mcufit.trained import wording
from mcufit.trained.curve import PREDICTION, Curve, centre
from mcufit.trained.inversion import columns_read, in_inputs
from mcufit.trained.listing import Listing, refusals
from mcufit.trained.plan import Plan, plan_output

if TYPE_CHECKING:
    from mcufit.tables.reader import DataTable
    from mcufit.trained.fitting import Fit

_LARGEST = Fraction(10) ** 300


@dataclass(frozen=True)
class _Field:
    plan: Plan
    output: Output
    residual: tuple[float, float] | None  # RMS and largest, in the output's units


@dataclass(frozen=True)
class _Solved:
    fit: "Fit | None"  # None where the spec gives the coefficients
    coefficients: Mapping[str, Real]
    fields: Mapping[str, _Field]
    equation: str
    notes: tuple[str, ...] = ()


def assemble(source: SpecFile, options: Options) -> Kernel:
    spec = source.spec
    assert spec.trained
    _require_meaningful(spec)
    terms = _terms(spec)
    requests = _requests(spec, terms)
    table = None
    if spec.trained.data:
        # The table reader brings numpy and polars with it, which given coefficients do not need.
        from mcufit.tables.reader import read_table

        table = read_table(source.path.parent / spec.trained.data)
    solved = rigorously(lambda: _solve(spec, table, terms, requests))
    outputs = tuple(field.output for field in solved.fields.values())
    predict = Function(
        "predict",
        (record_parameter(spec.name, "inputs", spec.inputs), result_parameter(spec.name, outputs)),
        f"Evaluates the fitted curve. Returns {spec.name.upper()}_BAD_SAMPLE if a checked input is no reading.",
    )
    interface = Interface(spec.name, _summary(spec, solved), dict(spec.inputs), outputs, (predict,))
    listings = [
        Listing(spec.name, name, field.plan, spec.optimize == "size") for name, field in solved.fields.items()
    ]
    files = render_kernel(
        source,
        interface,
        options,
        listings=listings,
        refusals=refusals(spec.inputs),
        has_dsp_path=options.core is None or options.core.isa in (Isa.DSP, Isa.HELIUM),
        residuals={name: float(f"{f.residual[0]:.4g}") for name, f in solved.fields.items() if f.residual},
    )
    return Kernel(
        **vars(interface),
        files=files,
        make_oracle=lambda: _oracle(spec, terms, solved),
        facts=_facts(solved),
        notes=solved.notes + _slow_harmonics(spec),
        views=lambda counts: _views(spec, solved),
        sources=(source.path, table.path) if table else (source.path,),
    )


def _slow_harmonics(spec: Spec) -> tuple[str, ...]:
    if not spec.model.harmonics:
        return ()
    ((name, channel),) = spec.inputs.items()
    return spec.model.harmonics.notes(abs(channel.scale) * (channel.high - channel.low), "the input's range", name)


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
    for name, request in spec.outputs.items():
        if request.direction or request.horizon:
            cause = "direction and horizon belong to time_to, which a trained fit does not have"
            raise McufitError(cause, "Remove them.", where=f"outputs.{name}")


def _terms(spec: Spec) -> list[Term]:
    known = [*spec.inputs, *(name for channel in spec.inputs.values() for name in columns_read(channel))]
    terms = []
    for term in terms_of(spec.model, list(spec.inputs), each_is_a_term=True):
        with located(term.key):
            if term.name == PREDICTION or (term.name == INTERCEPT and term.power is None):
                raise McufitError(f"the name '{term.name}' is already in use", "Rename it.")
            _require_known(term.expression, known)
            terms.append(replace(term, expression=in_inputs(term.expression, spec.inputs)))
    return terms


def _requests(spec: Spec, terms: Sequence[Term]) -> Mapping[str, OutputRequest]:
    for name, request in spec.outputs.items():
        with located(f"outputs.{name}"):
            _require_known(request.value, [PREDICTION, *(term.name for term in terms)])
    return spec.outputs or {PREDICTION: OutputRequest.model_construct(value=parse(PREDICTION))}


def _require_known(expression: Expression, names: Sequence[str]) -> None:
    if unknown := sorted(expression.names - {*names, *REALS.constants}):
        raise McufitError(f"unknown name '{unknown[0]}'", suggest(unknown[0], names))
    for node in walk(expression.root):
        if isinstance(node, Apply) and node.function not in REALS.functions:
            known = sorted(filter(str.isidentifier, REALS.functions))
            raise McufitError(f"unknown function '{node.function}'", suggest(node.function, known))


def _solve(
    spec: Spec, table: "DataTable | None", terms: Sequence[Term], requests: Mapping[str, OutputRequest]
) -> _Solved:
    assert spec.trained
    fit = None
    if table:
        from mcufit.trained.fitting import fit_table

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
        return _Solved(
            fit, coefficients, fields, wording.equation(PREDICTION, terms, coefficients, wording.GIVEN_DIGITS)
        )
    from mcufit.trained.findings import fitted_equation, notes_on

    equation, notes = fitted_equation(fit, terms, coefficients), notes_on(fit, spec, terms, coefficients)
    return _Solved(fit, coefficients, fields, equation, notes)


def _given(coefficients: Mapping[str, Fraction], terms: Sequence[Term]) -> list[Real]:
    names = [term.name for term in terms]
    with located("trained.coefficients"):
        for name in coefficients:
            if name not in names:
                raise McufitError(f"the model has no term '{name}'", suggest(name, names))
        if absent := [name for name in names if name not in coefficients]:
            raise McufitError(f"there is none for {', '.join(absent)}", "Give one for each term of the model.")
    return [rational(coefficients[name]) for name in names]


def _field(name: str, request: OutputRequest, curve: Curve, fit: "Fit | None") -> _Field:
    residual = fit.residual_of(curve.output, curve.coefficients) if fit and curve.uses_prediction else None
    plan = plan_output(curve, request, Fraction(residual[0] if residual else 0))
    unit = request.unit or ""
    notes = ["The noise gain is that at the middle of the range."] * (not plan.is_linear)
    notes += [wording.residual_note(*residual, unit)] if residual else []
    output = Output(
        name,
        request.value.text,
        unit,
        plan.type,
        plan.scale,
        plan.low,
        plan.high,
        plan.max_error,
        _noise_gain(curve),
        note=" ".join(notes),
    )
    return _Field(plan, output, residual)


def _noise_gain(curve: Curve) -> float:
    """What one count in every input does at the middle of the ranges."""
    middle = {name: centre(curve.inputs[name]) for name in curve.variables}
    value = curve.at(middle)
    return hypot(*(float(value - curve.at({**middle, name: count - 1})) for name, count in middle.items()))


def _summary(spec: Spec, solved: _Solved) -> tuple[str, ...]:
    fit = solved.fit
    if fit is None:
        return "A model fitted elsewhere, with these coefficients:", solved.equation, *wording.readings(spec, {})
    rows, r_squared = fit.rows, fit.solution.r_squared
    explained = "" if r_squared is None else f", and R^2 is {r_squared:.8g}"
    ridge = f", with ridge {float(spec.model.ridge):g}" if spec.model.ridge else ""
    return (
        f"Fitted on the host to {fit.solution.rows:,} rows of {rows.path.name}{ridge}:",
        solved.equation,
        f"Its residual is {fit.solution.residual_rms:.4g} RMS{explained}.",
        *rows.notes,
        *wording.readings(spec, rows.covered),
    )


def _facts(solved: _Solved) -> dict[str, Any]:
    facts: dict[str, Any] = {
        "coefficients": {name: float(midpoint(value)) for name, value in solved.coefficients.items()},
        "evaluation": {name: wording.method(field.plan) for name, field in solved.fields.items()},
    }
    if fit := solved.fit:
        facts |= {
            "rows": fit.solution.rows,
            "rows_left_out": dict(fit.rows.left_out),
            "r_squared": fit.solution.r_squared,
            "residuals": {
                name: {"rms": field.residual[0], "largest": field.residual[1]}
                for name, field in solved.fields.items()
                if field.residual
            },
        }
    return facts


def _views(spec: Spec, solved: _Solved) -> list[View]:
    from mcufit.trained.views import views_of

    fields = [(field.output, field.plan) for field in solved.fields.values()]
    return views_of(spec.inputs, fields, solved.fit)


def _oracle(spec: Spec, terms: Sequence[Term], solved: _Solved) -> Oracle:
    from mcufit.trained.oracle import TrainedOracle
    from mcufit.trained.reference import Reference

    plans = [field.plan for field in solved.fields.values()]
    reference = Reference(terms)
    if fit := solved.fit:
        any_basis = not any(plan.curve.output.names & solved.coefficients.keys() for plan in plans)
        reference.fit(fit.values, fit.target, float(spec.model.ridge), any_basis=any_basis)
    else:
        reference.with_coefficients([midpoint(value) for value in solved.coefficients.values()])
    return TrainedOracle(spec.inputs, plans, reference)
