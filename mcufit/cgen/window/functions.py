"""The C functions of a window, with what the header says of each."""

from collections.abc import Iterator

from mcufit.exact.types import UINT32
from mcufit.fits.window.frames import WindowFit
from mcufit.kernel import Function, Parameter, Role, record_parameter, result_parameter


def functions_of(name: str, fit: WindowFit, *, slides: bool) -> Iterator[Function]:
    """A stream that `slides` keeps running sums."""
    upper, sample_type, c_type = name.upper(), f"{name}_sample_t", fit.sample_type
    guarded, parameters, outputs = fit.is_guarded, fit.parameters, fit.outputs
    noun = "frame" if fit.has_frames else "sample"
    spacing = f", {upper}_STRIDE elements apart" * (fit.stride > 1)
    samples = Parameter("samples", Role.IN, sample_type, c_type)
    params = (record_parameter(name, "params", parameters),) if parameters else ()
    result = result_parameter(name, outputs)

    def size(label: str) -> Parameter:
        return Parameter(label, Role.VALUE, "size_t", UINT32)

    comment = f"Fits {upper}_SAMPLES {noun}s, oldest first{spacing}. They must not change during the call."
    comment += " Tuned code may make unaligned loads, unless it is built with -mno-unaligned-access."
    window = fit.design.window
    bad = (
        f"more than {upper}_SKIP {noun}s are bad"
        if window.skip
        else f"any{' sample' * fit.has_frames} is not a reading"
    )
    comment += f" Returns {upper}_BAD_SAMPLE if {bad}." * guarded
    if any(channel.is_guarded for channel in parameters.values()):
        comment += f" A parameter that is out of its range gives {upper}_BAD_SAMPLE."
    yield Function("fit", (samples, *params, result), comment)

    frames = f"frames of {upper}_STRIDE elements" if fit.stride > 1 else f"{noun}s"
    copies = "It may copy up to 256 bytes of the ring to the stack, with a few samples from beside the window."
    if fit.design.model_parameters:
        copies = "Both keep a copy of the whole window on the stack."
    yield Function(
        "fit_ring",
        (Parameter("ring", Role.IN, sample_type, c_type), size("length"), size("oldest"), *params, result),
        f"The same, in a circular buffer of `length` {frames}, from the one at index `oldest`. {copies} "
        f"Returns {upper}_NOT_READY if the ring is shorter than the window, "
        f"and {upper}_BAD_SAMPLE if `oldest` is not in it.",
    )
    if not window.stream:
        return

    changed, seen = (Parameter("state", role, f"{name}_state_t") for role in (Role.WRITES_SLOT, Role.READS_SLOT))
    yield Function("init", (changed,), "Empties the window. A state of all zero bytes is empty too.", False)
    refused = "with a sample that is" if fit.has_frames else "that is"
    refusal = f" One {refused} not a reading gives {upper}_BAD_SAMPLE, and still takes its place in the window."
    pushed = Parameter(noun, Role.IN if fit.has_frames else Role.VALUE, sample_type, c_type)
    yield Function(
        "push", (changed, pushed), f"Adds a {noun} and drops the oldest, in constant time.{refusal * guarded}"
    )
    cost = "in constant time" if slides else "for the cost of one fit"
    if slides and window.skip:
        cost = "after a search for outliers" if window.outlier else "in constant time unless one was bad"
    yield Function(
        "read",
        (seen, *params, result),
        f"What {name}_fit gives for the last {upper}_SAMPLES pushes, {cost}; {upper}_NOT_READY until there have "
        "been that many. No push may interrupt it: mask that interrupt around the call, or read a copy made so.",
    )
    yield Function(
        "filter",
        (changed, samples, size("count"), *params, Parameter("results", Role.OUT, result.c_type, result.element)),
        f"For each of `count` {noun}s{spacing}: pushes it, and reads into results[i]. Every {noun} is pushed. A "
        "result whose read fails is left untouched, and the first such status is returned.",
    )
