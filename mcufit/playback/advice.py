"""What a recording's results say of the spec."""

from collections.abc import Iterator
from math import isfinite

from mcufit.batch import Flags
from mcufit.exact.printing import figure
from mcufit.kernel import Counts, Kernel

_CHECK = "Check the recording's length, its columns and their units."


def on_having_no_result(kernel: Kernel, counts: Counts) -> str:
    """The limits of trust that no fit met, if there are any."""
    unmet = []
    for trace in kernel.traces(counts):
        if trace.limit and (values := list(filter(isfinite, trace.values))):
            best = max(values) if trace.is_floor else min(values)
            if (best < trace.limit) == trace.is_floor:
                key = "min_spread" if trace.is_floor else "max_stderr"
                shown = figure(float(f"{best:.3g}"), trace.unit)
                unmet.append(
                    f"{trace.title} is {shown} at best, and its {key} is {figure(trace.limit, trace.unit)}."
                )
    return f"No result is OK. {' '.join(unmet) or _CHECK}"


def on_leaving_out(is_taken: Flags) -> Iterator[str]:
    """`is_taken` says of each result which of the places that `skip` gives hold a sample."""
    if 2 * (full := int(is_taken.all(axis=1).sum())) > len(is_taken):
        yield (
            f"In {full:,} of {len(is_taken):,} results, as many samples are left out as skip allows. Unless "
            "they are lost readings, outlier is too small for the noise. It is in the signal's unit, and not in "
            "an output's."
        )
