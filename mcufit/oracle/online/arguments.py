"""Between a row's counts and the arguments of `push`, whose shape depends on the spec."""

from collections.abc import Sequence
from typing import Any

from mcufit.spec.document import Spec

CountRow = Sequence[int]


def push_arguments(spec: Spec, inputs: Any, samples: Any) -> tuple[Any, ...]:
    """For one call from tuples, or for many from arrays with a row for each."""
    if not spec.measured_signals:
        return (inputs,)
    if spec.signal:
        samples = samples[0] if isinstance(samples, tuple) else samples[:, 0]
    return (inputs, samples) if spec.inputs else (samples,)


def pushed_row(spec: Spec, arguments: Sequence[Any]) -> tuple[CountRow, CountRow]:
    """The inputs' counts, and those of the signals that are not computed."""
    inputs, samples = (arguments[0], arguments[1:]) if spec.inputs else ((), arguments)
    return inputs, samples[0] if samples and spec.signals else samples
