"""From a `[trained]` spec to its `Kernel`."""

from functools import partial
from typing import Any

from mcufit.cgen.helpers import Helpers
from mcufit.cgen.integers import Unrolled, body
from mcufit.cgen.render import render_kernel
from mcufit.cores import Isa
from mcufit.exact.real import midpoint
from mcufit.fits.trained import wording
from mcufit.fits.trained.solved import SolvedCurves, solved_of
from mcufit.ir.procedure import Procedure, counts_of
from mcufit.kernel import (
    Function,
    Interface,
    Kernel,
    Options,
    Oracle,
    Status,
    View,
    record_parameter,
    result_parameter,
)
from mcufit.lowering.trained import CurveSteps, computed_fields
from mcufit.spec.document import Spec, SpecFile


def assemble(source: SpecFile, options: Options) -> Kernel:
    spec, solved = source.spec, solved_of(source)
    outputs, params = (
        solved.outputs,
        [record_parameter(spec.name, "params", spec.parameters)] * bool(spec.parameters),
    )
    predict = Function(
        "predict",
        (record_parameter(spec.name, "inputs", spec.inputs), *params, result_parameter(spec.name, outputs)),
        f"Evaluates the fitted curve. Returns {spec.name.upper()}_BAD_SAMPLE if a checked input is no reading.",
    )
    interface = Interface(spec.name, _summary(spec, solved), dict(spec.inputs), outputs, (predict,))
    has_dsp_path = not options.portable and (options.core is None or options.core.isa in (Isa.DSP, Isa.HELIUM))
    curves = {name: CurveSteps(plan, spec.optimize == "size", has_dsp_path) for name, plan in solved.plans.items()}
    is_fast = not any(curve.is_loop for curve in curves.values())
    use = Helpers(spec.name, options, folder="trained/helpers", is_fast=is_fast, has_dsp_path=has_dsp_path)
    checks = Procedure()
    for owner, channels in (("inputs->", spec.inputs), ("params->", spec.parameters)):
        checks.refuse({counts_of(name, each, owner): each for name, each in channels.items()}, Status.BAD_SAMPLE)
    files = render_kernel(
        source,
        interface,
        options,
        curves=curves,
        use=use,
        statements=partial(body, use=use, unroll=Unrolled.ALL if spec.optimize == "speed" else Unrolled.NONE),
        checks=checks.ops,
        inner=solved.inner,
        computed=computed_fields(solved, spec.parameters),
        residuals={name: float(f"{f.residual[0]:.4g}") for name, f in solved.fields.items() if f.residual},
    )
    return Kernel(
        **vars(interface),
        files=files,
        make_oracle=lambda: _oracle(spec, solved),
        facts=_facts(solved),
        notes=solved.notes + _slow_harmonics(spec),
        views=lambda counts: _views(spec, solved),
        sources=(source.path, solved.fit.rows.path) if solved.fit else (source.path,),
    )


def _slow_harmonics(spec: Spec) -> tuple[str, ...]:
    if not spec.model.harmonics:
        return ()
    ((name, channel),) = spec.inputs.items()
    return spec.model.harmonics.notes(abs(channel.scale) * (channel.high - channel.low), "the input's range", name)


def _summary(spec: Spec, solved: SolvedCurves) -> tuple[str, ...]:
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


def _facts(solved: SolvedCurves) -> dict[str, Any]:
    facts: dict[str, Any] = {
        "coefficients": {name: float(midpoint(value)) for name, value in solved.coefficients.items()},
        "evaluation": {name: wording.method(plan) for name, plan in solved.plans.items()},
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


def _views(spec: Spec, solved: SolvedCurves) -> list[View]:
    from mcufit.oracle.trained.views import views_of

    fields = [(field.output, field.plan) for field in solved.fields.values()]
    return views_of(spec.inputs, fields, solved.fit)


def _oracle(spec: Spec, solved: SolvedCurves) -> Oracle:
    from mcufit.oracle.trained.expressions import ComputingOracle
    from mcufit.oracle.trained.oracle import TrainedOracle
    from mcufit.oracle.trained.reference import TrainedReference

    plans = list(solved.plans.values())
    reference = TrainedReference(solved.terms)
    if fit := solved.fit:
        any_basis = not any(plan.curve.output.names & solved.coefficients.keys() for plan in plans)
        reference.fit(fit.values, fit.target, float(spec.model.ridge), any_basis=any_basis)
    else:
        reference.with_coefficients([midpoint(value) for value in solved.coefficients.values()])
    return (
        ComputingOracle(spec, solved, reference)
        if solved.computed
        else TrainedOracle(spec.inputs, plans, reference)
    )
