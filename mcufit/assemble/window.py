"""A `[window]` spec through solve, plan, schedule and emit, to its `Kernel`."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any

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
from mcufit.fits.window.design import TIME, Design, design_of
from mcufit.fits.window.fitted import Fitted, fitted_of, resolved_requests
from mcufit.fits.window.frames import WindowFit
from mcufit.kernel import Counts, Interface, Kernel, Options, Oracle, Scenario, View, signal_channels
from mcufit.schedule.routines import Scheduler
from mcufit.schedule.source import stream_source
from mcufit.spec.document import SpecFile

if TYPE_CHECKING:
    from mcufit.ir.integers import Statement
    from mcufit.oracle.window.answers import Answers


def assemble(source: SpecFile, options: Options) -> Kernel:
    spec = source.spec
    assert spec.window
    if (design := design_of(spec.window, spec.model, spec.parameters)).model_parameters:
        return _with_a_parameter(source, options, design)
    notes = spec.model.harmonics.notes(spec.window.duration, "the window", TIME) if spec.model.harmonics else ()
    try:
        fitted = fitted_of(spec)
    except McufitError as error:
        error.cure = " ".join((error.cure, *notes))
        raise
    use = helpers_of(next(iter(fitted.of.values())).plan, spec.name, options)
    context = (_of_several if fitted.has_frames else _of_one)(fitted, use, spec.optimize)
    summary = list(summary_of(fitted, fitted.condition))
    if fitted.skipping:
        from mcufit.cgen.window.skipping import skipping_summary

        context |= _leaving_out(fitted, use, spec.optimize)
        context["apart"] += ["fit_around_gaps", "reconsider", *["fill_result"] * (not fitted.is_linear)]
        summary += skipping_summary(fitted)
    fields = (field for own in fitted.of.values() for field in own.nonlinear.fields)
    floors = {field.output.name: nearest_float(field.setting.floor) for field in fields if field.setting.floor}
    return window_kernel(
        source,
        options,
        fitted,
        template="window/signals.j2" if fitted.has_frames else "",
        context=context,
        make_answers=lambda: _answers(fitted),
        summary=summary,
        has_array=True,
        has_helium=any(path.isa is Isa.HELIUM for path in context["paths"]),
        facts={"condition": vars(fitted.condition), **({"floors": floors} if floors else {})},
        notes=notes,
        inner_weights=lambda: _inner_weights(fitted),
    )


def _with_a_parameter(source: SpecFile, options: Options, design: Design) -> Kernel:
    """Most windows have none in their terms, and do not wait for these to load."""
    from mcufit.cgen.window.varying.source import varying_context
    from mcufit.fits.window.varying.planner import varying_fit

    def make_answers() -> "Answers":
        from mcufit.oracle.window.varying import VaryingAnswers

        return VaryingAnswers(fit)

    spec = source.spec
    if design.window.skip:
        cause = "a model with a parameter in its terms cannot leave samples out"
        raise McufitError(cause, "Remove skip and outlier, or make the parameter a constant.", where="window.skip")
    fit = varying_fit(design, spec.all_signals, resolved_requests(spec, design))
    pieces, words = len(fit.sizer.pieces.ends), fit.sizer.words
    follows = (
        f"Each call fits at the value of {fit.parameter} that it is given, and each bound holds over its "
        "whole range. "
        f"The {words.bits}-bit tables take {fit.table_bytes} bytes, "
        f"and cover that range in {pieces} piece{'s' * (pieces > 1)}."
    )
    return window_kernel(
        source,
        options,
        fit,
        template="window/varying/fit.j2",
        context=varying_context(fit, spec.name, options, spec.optimize),
        make_answers=make_answers,
        summary=(*summary_of(fit, None), follows),
        facts={"tables": {"pieces": pieces, "bytes": fit.table_bytes, "word_bits": words.bits}},
    )


def window_kernel(
    source: SpecFile,
    options: Options,
    fit: WindowFit,
    *,
    template: str,
    context: Mapping[str, Any],
    make_answers: Callable[[], "Answers"],
    summary: Iterable[str],
    has_array: bool = False,
    **details: Any,
) -> Kernel:
    """The kernel about any solver, whose `template` extends `window/frames.j2`. `details` are `Kernel`'s.

    With no template, the context is all that `window/source.j2` needs.
    """
    name, window, slides = source.spec.name, fit.design.window, bool(context.get("levels"))
    if template:
        from mcufit.cgen.window.frames import frames_context

        context = frames_context(fit, name, options, has_array=has_array, slides=slides) | dict(context)
    functions = tuple(functions_of(name, fit, slides=slides))
    interface = Interface(name, (*summary, *source.notes), signal_channels(fit.signals), fit.outputs, functions)

    def make_oracle() -> Oracle:
        from mcufit.oracle.window.oracle import WindowOracle

        return WindowOracle(make_answers())

    def views(counts: Counts | None) -> list[View]:
        from mcufit.oracle.window.views import views_of

        return views_of(make_answers(), counts)

    def advice(counts: Counts, every: int) -> list[str]:
        from mcufit.oracle.window.spikes import advice_on_spikes

        return advice_on_spikes(make_answers().definitions, counts, every)

    def left_out(counts: Counts, rows: Any) -> Any:
        from mcufit.oracle.window.replay import samples_left_out

        return samples_left_out(make_answers(), counts, rows)

    def rerouted(scenario: Scenario, functions: Container[str]) -> Scenario:
        from mcufit.oracle.window.rerouting import without_fit

        return scenario if "fit" in functions else without_fit(fit, scenario, functions)

    return Kernel(
        **vars(interface),
        files=render_kernel(
            source,
            interface,
            options,
            template,
            fit=fit,
            **{"skipping": None, "counted": (), "fusing": False, **context},
        ),
        make_oracle=make_oracle,
        sources=source.files,
        times=window.instants,
        time_unit=window.time_unit,
        samples_per_row=window.samples_per_row,
        views=views,
        advice=advice,
        left_out=left_out if window.skip else None,
        rerouted=rerouted,
        **details,
    )


def _of_one(fitted: Fitted, use: Helpers, optimize: str) -> dict[str, Any]:
    scheduler = scheduler_of(fitted, optimize)
    paths = paths_for(scheduler, use.prefix, use.options)
    finish = "" if scheduler.fusing and not fitted.skipping else _finish(fitted, use, optimize)
    is_linear = fitted.is_linear and not fitted.design.window.outlier
    return {"finish": finish, **template_context(scheduler, paths, use, is_linear=is_linear)}


def _of_several(fitted: Fitted, use: Helpers, optimize: str) -> dict[str, Any]:
    from mcufit.cgen.window.signals import signals_context

    apart = ["fit_array", "fit_wrapped", *["finish"] * (not fitted.is_linear)]
    return {"finish": _finish(fitted, use, optimize), "apart": apart, **signals_context(fitted, optimize, use)}


def scheduler_of(fitted: Fitted, optimize: str) -> Scheduler:
    """Of a lone signal."""
    plan, variance = fitted.of[""].plan, fitted.of[""].nonlinear.variance
    types = {output.name: output.type for output in fitted.outputs}
    is_direct = fitted.is_linear and not fitted.design.window.outlier
    fusing = is_direct and all(types.get(linear.name) is linear.type for linear in plan.linears)
    stream = stream_source(plan) if fitted.design.window.stream else None
    return Scheduler(plan, optimize, stream, fusing, variance.dropped if variance else None)


def _inner_weights(fitted: Fitted) -> dict[str, Sequence[Fraction]]:
    return {
        f"{text} of {name}" if name else text: [weight / own.plan.signal.scale for weight in row]
        for name, own in fitted.of.items()
        for text, row in own.inner_rows().items()
    }


def _finish(fitted: Fitted, use: Helpers, optimize: str) -> str:
    """Most windows have no such step, and do not wait for its modules to load."""
    from mcufit.lowering.window import finish

    return _printed(finish(fitted), use, optimize, "params" * bool(fitted.parameters))


def _printed(ops: Sequence["Statement"], use: Helpers, optimize: str, *parameters: str) -> str:
    from mcufit.cgen.integers import Unrolled, body

    return body(ops, *parameters, use=use, unroll=Unrolled.ALL if optimize == "speed" else Unrolled.NONE)


def _leaving_out(fitted: Fitted, use: Helpers, optimize: str) -> dict[str, Any]:
    from mcufit.cgen.integers import declaration
    from mcufit.cgen.window.skipping import skipping_context
    from mcufit.lowering.skipping import refit_steps, running_steps
    from mcufit.lowering.window import whole_moments
    from mcufit.lowering.window_values import known_moment

    assert fitted.skipping
    steps = refit_steps(fitted, fitted.skipping)._asdict()
    running = running_steps(fitted, fitted.skipping.refit)._asdict()
    return {
        "running_steps": {part: _printed(ops, use, "size") for part, ops in running.items()},
        "refit_steps": {
            part: _printed(ops, use, optimize if part == "each" else "size") for part, ops in steps.items()
        },
        "whole_moments": _printed(whole_moments(fitted), use, optimize),
        "moments": {
            declaration(known_moment(fitted, name)): each for name, each in fitted.skipping.moments.items()
        },
        **skipping_context(fitted, optimize),
    }


def summary_of(fit: WindowFit, condition: Condition | None) -> Iterator[str]:
    design, window = fit.design, fit.design.window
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
    if len(fit.signals) > 1:
        yield f"Each of the signals {', '.join(fit.signals)} has its own coefficients."
    for name, signal in fit.signals.items():
        if signal.delay:
            yield f"{name or 'The signal'} is sampled at t + {figure(signal.delay, window.time_unit)}."
    if window.weights is not None:
        given = window.weights.text if isinstance(window.weights, Expression) else "a list"
        yield f"Residuals are weighted by {given}."
    if design.aliased:
        yield f"Aliased, at or above half the sampling rate: {', '.join(design.aliased)}."
    if design.ridge:
        yield f"Ridge: {figure(design.ridge)}."
    if condition:
        given, scaled = f"{condition.given:.3g}", f"{condition.scaled:.3g}"
        yield f"Condition number of X'X: {given} as given, {scaled} with scaled columns."


def _bracketed(expression: Expression) -> str:
    is_bare = getattr(expression.root, "function", "") not in ("+", "-", "*", "/", "negate")
    return expression.text if is_bare else f"({expression.text})"


def _answers(fitted: Fitted) -> "Answers":
    from mcufit.oracle.window.precomputed import PrecomputedAnswers
    from mcufit.oracle.window.skipping.answers import SkippingAnswers

    return SkippingAnswers(fitted) if fitted.skipping else PrecomputedAnswers(fitted)
