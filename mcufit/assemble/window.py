"""A `[window]` spec through solve, plan, schedule and emit, to its `Kernel`."""

from collections.abc import Iterator

from mcufit.cgen.helpers import Helpers
from mcufit.cgen.render import render_kernel
from mcufit.cgen.window.functions import functions_of
from mcufit.cgen.window.paths import helpers_of, paths_for
from mcufit.cgen.window.source import template_context
from mcufit.cores import Isa
from mcufit.errors import McufitError
from mcufit.exact.expression import Expression
from mcufit.exact.normal import Condition
from mcufit.exact.printing import decimal, figure, nearest_float
from mcufit.fits.window.design import TIME, Design
from mcufit.fits.window.fitted import Fitted, fitted_of
from mcufit.kernel import SIGNAL, Counts, Interface, Kernel, Options, Oracle, View
from mcufit.schedule.routines import Scheduler
from mcufit.schedule.source import stream_source
from mcufit.spec.document import SpecFile


def assemble(source: SpecFile, options: Options) -> Kernel:
    spec = source.spec
    assert spec.window
    notes = spec.model.harmonics.notes(spec.window.duration, "the window", TIME) if spec.model.harmonics else ()
    try:
        fitted = fitted_of(spec)
    except McufitError as error:
        error.cure = " ".join((error.cure, *notes))
        raise
    design, plan, outputs = fitted.design, fitted.plan, fitted.outputs
    summary = (*_summary(design, fitted.condition), *source.notes)
    functions = tuple(functions_of(spec.name, plan, outputs, spec.parameters, stream=design.window.stream))
    interface = Interface(spec.name, summary, {SIGNAL: plan.signal}, outputs, functions)
    scheduler = _scheduler(fitted, spec.optimize)
    paths, use = paths_for(scheduler, spec.name, options), helpers_of(plan, spec.name, options)
    finish = "" if scheduler.fusing else _finish(fitted, use, spec.optimize)
    context = template_context(scheduler, paths, use, is_linear=fitted.is_linear)
    floors = {f.output.name: nearest_float(f.setting.floor) for f in fitted.nonlinear.fields if f.setting.floor}
    return Kernel(
        **vars(interface),
        files=render_kernel(source, interface, options, finish=finish, **context),
        has_helium=any(path.isa is Isa.HELIUM for path in paths),
        make_oracle=lambda: _oracle(fitted),
        facts={"condition": vars(fitted.condition), **({"floors": floors} if floors else {})},
        notes=notes,
        sources=source.files,
        times=design.window.instants,
        time_unit=design.window.time_unit,
        inner_weights=fitted.inner_rows,
        views=lambda counts: _views(fitted, counts),
    )


def _scheduler(fitted: Fitted, optimize: str) -> Scheduler:
    plan, variance = fitted.plan, fitted.nonlinear.variance
    fusing = fitted.is_linear and all(
        output.type is linear.type for output, linear in zip(fitted.outputs, plan.linears, strict=True)
    )
    stream = stream_source(plan) if fitted.design.window.stream else None
    return Scheduler(plan, optimize, stream, fusing, variance.dropped if variance else None)


def _finish(fitted: Fitted, use: Helpers, optimize: str) -> str:
    """Most windows have no such step, and do not wait for these to load."""
    from mcufit.cgen.integers import Unrolled, body
    from mcufit.lowering.window import finish

    return body(
        finish(fitted),
        "params" * bool(fitted.parameters),
        use=use,
        unroll=Unrolled.ALL if optimize == "speed" else Unrolled.NONE,
    )


def _summary(design: Design, condition: Condition) -> Iterator[str]:
    window = design.window
    first, last = (f"{decimal(window.landmarks[end], 12)}" for end in ("first", "last"))
    spacing = f"{figure(window.step, window.time_unit)} apart" if window.step else "unevenly spaced"
    if window.grid and not any(TIME in term.expression.names for term in design.terms):
        yield f"Least squares over {window.grid.rows} rows of {window.grid.columns} samples, row by row:"
    else:
        yield f"Least squares over {window.length} samples, {spacing}, from t = {first} to {last}:"
    terms = (
        term.name if term.power == 0 else f"{term.name}*{_bracketed(term.expression)}" for term in design.terms
    )
    yield f"  y = {' + '.join(terms)}"
    if window.weights is not None:
        given = window.weights.text if isinstance(window.weights, Expression) else "a list"
        yield f"Residuals are weighted by {given}."
    if design.aliased:
        yield f"Aliased, at or above half the sampling rate: {', '.join(design.aliased)}."
    if design.ridge:
        yield f"Ridge: {figure(design.ridge)}."
    yield f"Condition number of X'X: {condition.given:.3g} as given, {condition.scaled:.3g} with scaled columns."


def _bracketed(expression: Expression) -> str:
    is_bare = getattr(expression.root, "function", "") not in ("+", "-", "*", "/", "negate")
    return expression.text if is_bare else f"({expression.text})"


def _views(fitted: Fitted, counts: Counts | None) -> list[View]:
    from mcufit.oracle.window.views import views_of

    return views_of(fitted.design, fitted.plan.signal, counts)


def _oracle(fitted: Fitted) -> Oracle:
    from mcufit.oracle.window.oracle import WindowOracle

    return WindowOracle(fitted)
