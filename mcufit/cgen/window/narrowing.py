"""The tests that stand between a window's integers and its result."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mcufit.cgen.names import local
from mcufit.cgen.ranges import any_of, outside
from mcufit.exact.interval import Interval
from mcufit.exact.types import INT32, INT64, IntType
from mcufit.fits.window.nonlinear.plan import NonLinear
from mcufit.fits.window.plan import WindowPlan
from mcufit.kernel import Output


class Narrowing(NamedTuple):
    """`result->field = value`, unless `tests` find an overflow. They are empty where there can be none."""

    field: str
    value: str
    tests: str


def narrowings(
    outputs: Sequence[Output], plan: WindowPlan, nonlinear: NonLinear, prefix: str
) -> Iterator[Narrowing]:
    linears = {linear.name: linear for linear in plan.linears}
    scalings = {field.output.name: (field.scaling, field.span) for field in nonlinear.fields}
    for output in outputs:
        if output.name not in scalings:
            linear = linears[output.name]
            yield _narrowing(output, f"linear.{output.name}", linear.type, linear.span)
            continue
        scaling, span = scalings[output.name]
        raw, scaled = (local(f"{stem}_{output.name}", prefix) for stem in ("raw", "scaled"))
        source, c_type = (raw, INT32) if (scaling.multiplier, scaling.shift) == (1, 0) else (scaled, INT64)
        name, value, tests = _narrowing(output, source, c_type, span)
        if output.none is not None and (tests or value != raw):
            none = f"({output.type.c_name}){prefix.upper()}_{name.upper()}_NONE"
            value, tests = (
                f"({raw} == INT32_MAX) ? {none} : {value}",
                tests and f"({raw} != INT32_MAX) && ({tests})",
            )
        yield Narrowing(name, value, tests)


def _narrowing(output: Output, source: str, c_type: IntType, span: Interval) -> Narrowing:
    value = source if c_type is output.type else f"({output.type.c_name}){source}"
    return Narrowing(output.name, value, any_of(outside(source, c_type, span, output.limits)))
