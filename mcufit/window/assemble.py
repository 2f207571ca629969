"""A `[window]` spec through solve, plan, schedule and emit, to its `Kernel`."""

from collections.abc import Iterator, Mapping

from mcufit.algebra.expression import Expression
from mcufit.algebra.normal import Condition
from mcufit.emit.render import render_kernel
from mcufit.emit.text import figure
from mcufit.errors import McufitError, located
from mcufit.kernel import (
    SIGNAL,
    Function,
    Interface,
    Kernel,
    Options,
    Oracle,
    Output,
    Parameter,
    Role,
    result_parameter,
)
from mcufit.spec.document import SpecFile
from mcufit.window.design import Design, design_of
from mcufit.window.fields import linear_field, requests_of
from mcufit.window.paths import paths_for
from mcufit.window.plan import Plan
from mcufit.window.schedule.reader import is_guarded
from mcufit.window.solve import solve


def assemble(source: SpecFile, options: Options) -> Kernel:
    spec = source.spec
    assert spec.window is not None and spec.signal is not None
    if spec.parameters:
        raise McufitError("no output uses them", "Remove them.", where="parameters")
    design = design_of(spec.window, spec.model)
    requests = requests_of(spec, design)
    expressions = {name: request.value for name, request in requests.items()}
    solution = solve(design, spec.signal, expressions)
    fields = []
    for name, request in requests.items():
        with located(f"outputs.{name}"):
            fields.append(linear_field(name, request, solution.rows[name], design, spec.signal))
    plan = Plan(spec.signal, spec.window.length, spec.window.stride, tuple(linear for linear, _ in fields))
    outputs = tuple(output for _, output in fields)
    summary = (*_summary(design, solution.condition), *source.notes)
    interface = Interface(spec.name, summary, {SIGNAL: spec.signal}, outputs, _functions(spec.name, plan, outputs))
    return Kernel(
        **vars(interface),
        files=_emit(source, interface, options, plan),
        make_oracle=lambda: _oracle(design, plan, outputs, expressions),
        facts={"condition": vars(solution.condition)},
        sources=source.files,
    )


def _emit(source: SpecFile, interface: Interface, options: Options, plan: Plan) -> dict[str, str]:
    narrowed = [
        (output, linear)
        for output, linear in zip(interface.outputs, plan.linears, strict=True)
        if output.type is not linear.type
    ]
    into = "linear" if narrowed else "result"
    paths = paths_for(plan, options.core, source.spec.optimize, interface.name, into)
    context = {"plan": plan, "paths": paths, "into": into, "guarded": is_guarded(plan.signal)}
    return render_kernel(source, interface, options, **context)


def _functions(name: str, plan: Plan, outputs: tuple[Output, ...]) -> tuple[Function, ...]:
    samples = Parameter("samples", Role.IN, f"{name}_sample_t", plan.signal.c_type)
    spacing = f", {name.upper()}_STRIDE elements apart" if plan.stride > 1 else ""
    comment = f"Fits {name.upper()}_SAMPLES samples, oldest first{spacing}."
    if is_guarded(plan.signal):
        comment += f" Returns {name.upper()}_BAD_SAMPLE if any is not a reading."
    return (Function("fit", (samples, result_parameter(name, outputs)), comment),)


def _summary(design: Design, condition: Condition) -> Iterator[str]:
    window = design.window
    first, last = (f"{float(window.landmarks[end]):.12g}" for end in ("first", "last"))
    spacing = f"{figure(window.step, window.time_unit)} apart" if window.step else "unevenly spaced"
    yield f"Least squares over {window.length} samples, {spacing}, from t = {first} to {last}:"
    terms = (
        term.name if term.power == 0 else f"{term.name}*{_bracketed(term.expression)}" for term in design.terms
    )
    yield f"  y = {' + '.join(terms)}"
    if window.weights is not None:
        yield f"Residuals are weighted by {window.weights.text if isinstance(window.weights, Expression) else 'a list'}."
    if design.ridge:
        yield f"Ridge: {figure(design.ridge)}."
    yield f"Condition number of X'X: {condition.given:.3g} as given, {condition.scaled:.3g} with scaled columns."


def _bracketed(expression: Expression) -> str:
    is_sum = getattr(expression.root, "function", "") in ("+", "-", "negate")
    return f"({expression.text})" if is_sum else expression.text


def _oracle(
    design: Design, plan: Plan, outputs: tuple[Output, ...], expressions: Mapping[str, Expression]
) -> Oracle:
    from mcufit.window.oracle import Answers, WindowOracle

    return WindowOracle(plan, Answers(design, plan, outputs, expressions))
