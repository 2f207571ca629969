"""The C functions of a window, with what the header says of each."""

from collections.abc import Iterator, Mapping

from mcufit.exact.types import UINT32
from mcufit.fits.window.plan import WindowPlan
from mcufit.kernel import Function, Output, Parameter, Role, record_parameter, result_parameter
from mcufit.spec.channel import Channel


def functions_of(
    name: str, plan: WindowPlan, outputs: tuple[Output, ...], parameters: Mapping[str, Channel], *, stream: bool
) -> Iterator[Function]:
    upper, sample_type, c_type = name.upper(), f"{name}_sample_t", plan.signal.c_type
    guarded = plan.signal.is_guarded
    spacing = f", {upper}_STRIDE elements apart" * (plan.stride > 1)
    samples = Parameter("samples", Role.IN, sample_type, c_type)
    params = (record_parameter(name, "params", parameters),) if parameters else ()
    result = result_parameter(name, outputs)

    def size(label: str) -> Parameter:
        return Parameter(label, Role.VALUE, "size_t", UINT32)

    comment = f"Fits {upper}_SAMPLES samples, oldest first{spacing}. They must not change during the call."
    comment += " Tuned code may make unaligned loads, unless it is built with -mno-unaligned-access."
    comment += f" Returns {upper}_BAD_SAMPLE if any is not a reading." * guarded
    if any(channel.is_guarded for channel in parameters.values()):
        comment += f" A parameter that is out of its range gives {upper}_BAD_SAMPLE."
    yield Function("fit", (samples, *params, result), comment)

    frames = f"frames of {upper}_STRIDE elements" if plan.stride > 1 else "samples"
    yield Function(
        "fit_ring",
        (Parameter("ring", Role.IN, sample_type, c_type), size("length"), size("oldest"), *params, result),
        f"The same, in a circular buffer of `length` {frames}, from the one at index `oldest`. It may copy up to "
        "256 bytes of the ring to the stack, with a few samples from beside the window. Returns "
        f"{upper}_NOT_READY if the ring is shorter than the window, "
        f"and {upper}_BAD_SAMPLE if `oldest` is not in it.",
    )
    if not stream:
        return

    changed, seen = (Parameter("state", role, f"{name}_state_t") for role in (Role.WRITES_SLOT, Role.READS_SLOT))
    yield Function("init", (changed,), "Empties the window. A state of all zero bytes is empty too.", False)
    refusal = f" One that is not a reading gives {upper}_BAD_SAMPLE, and still takes its place in the window."
    yield Function(
        "push",
        (changed, Parameter("sample", Role.VALUE, sample_type, c_type)),
        f"Adds a sample and drops the oldest, in constant time.{refusal * guarded}",
    )
    cost = "for the cost of one fit" if plan.degree is None else "in constant time"
    yield Function(
        "read",
        (seen, *params, result),
        f"What {name}_fit gives for the last {upper}_SAMPLES pushes, {cost}; {upper}_NOT_READY until there have "
        "been that many. No push may interrupt it: mask that interrupt around the call, or read a copy made so.",
    )
    yield Function(
        "filter",
        (changed, samples, size("count"), *params, Parameter("results", Role.OUT, result.c_type, result.element)),
        f"For each of `count` samples{spacing}: pushes it, and reads into results[i]. Every sample is pushed. A "
        "result whose read fails is left untouched, and the first such status is returned.",
    )
