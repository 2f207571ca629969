"""From an `[online]` spec to its `Kernel`."""

from dataclasses import replace

from mcufit.cgen.online import online_files
from mcufit.errors import McufitError
from mcufit.exact.printing import figure
from mcufit.exact.scale import floor_log2
from mcufit.exact.types import UINT8, UINT32
from mcufit.fits.online.plan import OnlinePlan, make_plan
from mcufit.fits.online.saved import ModelLayout
from mcufit.kernel import (
    Counts,
    Function,
    Interface,
    Kernel,
    Options,
    Oracle,
    Parameter,
    Role,
    Trace,
    View,
    record_parameter,
    result_parameter,
    signal_channels,
)
from mcufit.spec.document import Spec, SpecFile


def assemble(source: SpecFile, options: Options) -> Kernel:
    _refuse_idle_keys(source.spec)
    source = replace(source, spec=_always_checked(source.spec))
    spec, plan = source.spec, make_plan(source.spec)
    channels = {**signal_channels(spec.measured_signals), **spec.inputs}
    interface = Interface(spec.name, _summary(plan), channels, plan.outputs, _functions(plan))

    def make_oracle() -> Oracle:
        from mcufit.oracle.online.oracle import OnlineOracle

        return OnlineOracle(plan)

    def views(counts: Counts | None) -> list[View]:
        from mcufit.oracle.online.views import views_of

        return views_of(spec, counts)

    def traces(counts: Counts) -> list[Trace]:
        from mcufit.oracle.online.traces import traces_of

        return traces_of(plan, counts)

    return Kernel(
        **vars(interface),
        files=online_files(source, interface, plan, options),
        make_oracle=make_oracle,
        facts={
            "terms": [term.name for term in plan.basis.terms],
            "sums": len(plan.sums.kept),
            "widest_sum_bits": max(plan.sums.bounds.values()).bit_length() + 1,
            "model_bytes": ModelLayout(plan).size,
        },
        sources=source.files,
        views=views,
        traces=traces,
    )


def _refuse_idle_keys(spec: Spec) -> None:
    if spec.online and spec.online.lead and not spec.inputs:
        raise McufitError("there are no inputs to delay", "Remove lead, or add [inputs].", where="online.lead")


def _always_checked(spec: Spec) -> Spec:
    """One wild value would spoil the sums for good, so `checked = false` takes no test away."""
    checked = {"checked": True}
    return spec.model_copy(
        update={
            "signal": spec.signal and spec.signal.model_copy(update=checked),
            "signals": {name: each.model_copy(update=checked) for name, each in spec.signals.items()},
            "inputs": {name: each.model_copy(update=checked) for name, each in spec.inputs.items()},
            "parameters": {name: each.model_copy(update=checked) for name, each in spec.parameters.items()},
        }
    )


def _summary(plan: OnlinePlan) -> tuple[str, ...]:
    window, basis = plan.window, plan.basis
    if window.samples:
        rows = f"the last {window.samples} rows"
    elif window.total:
        rows = f"up to {window.total} rows"
    else:
        rows = f"all rows, each weighted by {float(window.forgetting or 0):.12g}^age"
    terms = (
        term.name
        if term.power == 0 or term.name == term.expression.text
        else f"{term.name} ({term.expression.text})"
        for term in basis.terms
    )
    lines = [f"A least-squares fit on the chip, over {rows}.", f"Terms: {', '.join(terms)}."]
    if plan.spec.signals:
        lines.append(f"Signals, each with coefficients of its own: {', '.join(plan.spec.signals)}.")
    for name, signal in plan.spec.all_signals.items():
        if signal.value:
            lines.append(
                f"The signal {name}{' ' * bool(name)}is computed from the inputs, as {signal.value.text}."
            )
    for each in basis.transforms:
        lines.append(f"{each.text} is rounded to a step of 2^{floor_log2(each.step)}, and that is what is fitted.")
    if basis.weight:
        lines.append(f"The count of {basis.weight.field} is its row's weight. A row of weight 0 is not fitted.")
    if plan.spec.model.ridge:
        lines.append(f"Ridge: {figure(plan.spec.model.ridge)}.")
    if window.lead:
        lines.append(
            f"Each sample is paired with the inputs of {window.lead} push{'es' * (window.lead > 1)} earlier."
        )
    if basis.clock:
        lines.append(f"{basis.clock.field} is a clock that wraps. It is measured from the newest row.")
    return tuple(lines)


def _functions(plan: OnlinePlan) -> tuple[Function, ...]:
    spec, name, macro = plan.spec, plan.spec.name, plan.spec.name.upper()
    state, model = (Parameter(each, Role.READS_SLOT, f"{name}_{each}_t") for each in ("state", "model"))
    new_state, new_model = (replace(each, role=Role.WRITES_SLOT) for each in (state, model))
    inputs = [record_parameter(name, "inputs", spec.inputs)] if spec.inputs else []
    params = [record_parameter(name, "params", spec.parameters)] if spec.parameters else []
    samples = [record_parameter(name, "signals", spec.measured_signals)] if plan.basis.samples else []
    if spec.signal and samples:
        samples = [Parameter("sample", Role.VALUE, f"{name}_sample_t", spec.signal.c_type)]
    result = result_parameter(name, plan.outputs)
    given, length = (
        Parameter("bytes", Role.IN, "uint8_t", UINT8),
        Parameter("length", Role.VALUE, "size_t", UINT32),
    )

    push = "Adds a row. BAD_SAMPLE: a value given here is no reading; its row takes its place, and is not fitted."
    if plan.basis.clock:
        push += " The same goes for a stamp up to a span before the newest."
    if plan.window.total:
        push += f" FULL: {macro}_TOTAL rows are in{', or the span is over' * bool(plan.basis.clock)}."
    elif plan.basis.clock and plan.window.samples:
        push += " Rows leave early once they are older than the span."
    elif plan.basis.clock:
        push += " A pause longer than the span starts the fit afresh."
    unread = [each.field for each in plan.basis.inputs if each not in plan.point]
    ignored = f" It does not read {' or '.join(unread)}." * bool(unread)
    uncertain = ""
    if plan.limits:
        causes = ", or ".join(map(str, plan.limits))
        unknown = ", or there are too few rows to tell" * any(each.max_stderr for each in spec.outputs.values())
        uncertain = f" UNCERTAIN: {causes}{unknown}; within 10 % of a limit it may go either way."
    read = "The outputs, which need no point. The statuses are those of predict."
    return (
        Function("init", (new_state,), "Starts with no rows.", returns_status=False),
        Function("push", (new_state, *inputs, *samples), push),
        Function(
            "solve",
            (state, new_model),
            f"Fits the good rows. NOT_READY: there are fewer than {macro}_MIN_SAMPLES. SINGULAR: they do not "
            f"decide the coefficients.{uncertain} Any of these leaves the model as it was.",
        ),
        Function(
            "predict",
            (model, *inputs, *params, result),
            f"The outputs at a point.{ignored} NOT_READY: the model is empty. BAD_SAMPLE: a value is out of range"
            f"{', or the clock is over a span from the newest row' * bool(plan.basis.clock)}. "
            "OVERFLOW: an output is past its field's range.",
        ),
        *([] if plan.needs_point else [Function("read", (model, *params, result), read)]),
        Function("model_clear", (new_model,), "Empties a model. One in zeroed memory is empty already.", False),
        Function(
            "model_save",
            (model, replace(given, role=Role.OUT)),
            f"Writes {macro}_MODEL_BYTES bytes, the same on every machine. NOT_READY: the model is empty.",
        ),
        Function(
            "model_load",
            (given, length, new_model),
            "Reads what model_save wrote. BAD_MODEL: the bytes are too few, erased, damaged or another spec's; "
            "the model is left as it was.",
        ),
    )
