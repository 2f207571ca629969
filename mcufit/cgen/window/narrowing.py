"""Emit: the tests that stand between a window's integers and its result."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from mcufit.cgen.text import literal
from mcufit.exact.interval import Interval
from mcufit.exact.types import INT32, INT64, IntType
from mcufit.fits.window.nonlinear.plan import NonLinear
from mcufit.fits.window.plan import WindowPlan
from mcufit.kernel import Output
from mcufit.spec.channel import Channel


class Narrowing(NamedTuple):
    """`result->field = value`, unless `tests` find an overflow. They are empty where there can be none."""

    field: str
    value: str
    tests: str


def narrowings(
    outputs: Sequence[Output], plan: WindowPlan, nonlinear: NonLinear, prefix: str
) -> Iterator[Narrowing]:
    linears = {linear.name: linear for linear in plan.linears}
    numbers = {field.output.name: number for number, field in enumerate(nonlinear.fields)}
    for output in outputs:
        if output.name not in numbers:
            linear = linears[output.name]
            yield _narrowing(output, f"linear.{output.name}", linear.type, linear.span)
            continue
        number = numbers[output.name]
        scaling, raw = nonlinear.fields[number].scaling, f"raw{number}"
        source, c_type = (
            (raw, INT32) if (scaling.multiplier, scaling.shift) == (1, 0) else (f"field{number}", INT64)
        )
        name, value, tests = _narrowing(output, source, c_type, scaling.span)
        if output.none is not None and (tests or value != raw):
            none = f"({output.type.c_name}){prefix.upper()}_{name.upper()}_NONE"
            value, tests = (
                f"({raw} == INT32_MAX) ? {none} : {value}",
                tests and f"({raw} != INT32_MAX) && ({tests})",
            )
        yield Narrowing(name, value, tests)


def _narrowing(output: Output, source: str, c_type: IntType, span: Interval) -> Narrowing:
    value = source if c_type is output.type else f"({output.type.c_name}){source}"
    return Narrowing(output.name, value, _any_of(_outside(source, c_type, span, output.limits)))


def refusals(parameters: Mapping[str, Channel]) -> Iterator[str]:
    """For each parameter that can be wrong, the test that finds it so."""
    for name, channel in parameters.items():
        source, c_type = f"params->{name}", channel.c_type
        tests = _outside(source, c_type, (c_type.low, c_type.high), channel.range)
        tests += [f"{source} == {literal(m, c_type)}" for m in channel.missing if channel.low <= m <= channel.high]
        if tests and channel.checked:
            yield _any_of(tests)


def _outside(source: str, c_type: IntType, span: Interval, limits: Interval) -> list[str]:
    below = [f"{source} < {literal(limits[0], c_type)}"] if span[0] < limits[0] else []
    return below + ([f"{source} > {literal(limits[1], c_type)}"] if span[1] > limits[1] else [])


def _any_of(tests: Sequence[str]) -> str:
    return " || ".join(f"({test})" for test in tests) if len(tests) > 1 else "".join(tests)
