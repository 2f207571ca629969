"""numpy's value of each expression, in intervals. Of the plan it knows only the stated floors and limits."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from mcufit.exact.printing import nearest_float
from mcufit.outputs.graph import functions, parts
from mcufit.outputs.graph.parts import Leaf, Part
from mcufit.outputs.graph.planner import Expressions
from mcufit.spec.channel import Channel

Array = Any
Column = tuple[Array, Array, Array]
"""Values, which are NaN where there must be NONE; how far out they may be; and where NONE is allowed."""
_ROUNDING = 4 * float(np.finfo(float).eps)


class _Bounds(NamedTuple):
    low: Array
    high: Array

    @classmethod
    def of(cls, *values: Array) -> "_Bounds":
        """NaN, as from 0 · ∞, stands for anything."""
        low, high = reduce(np.minimum, values), reduce(np.maximum, values)
        low, high = low - _ROUNDING * np.abs(low), high + _ROUNDING * np.abs(high)
        return cls(np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high))

    @property
    def sizes(self) -> "_Bounds":
        return _Bounds(np.maximum(np.maximum(self.low, -self.high), 0), np.maximum(-self.low, self.high))

    def unless(self, unknown: Array, size: float) -> "_Bounds":
        return _Bounds(np.where(unknown, -size, self.low), np.where(unknown, size, self.high))


class _Outcome(NamedTuple):
    bounds: _Bounds
    may_be_none: Array = False
    must_be_none: Array = False


@np.errstate(all="ignore")
def expected_columns(
    expressions: Expressions,
    quantity: Callable[[Leaf], Column],
    parameters: Mapping[str, Channel],
    counts: Mapping[str, Array],
    defined: Mapping[Part, Column] | None = None,
) -> dict[str, Column]:
    """`counts` are the parameters'. Everything is an array over the same calls, or a scalar.

    A part in `defined` has that value, and takes from what it is computed of only when it is NONE.
    """
    found: dict[Part, _Outcome] = {}
    for part in expressions.graph.parts:
        given = [found[operand] for operand in part.operands]
        if not isinstance(part, Leaf):
            own = _outcome(part, [each.bounds for each in given], expressions)
        elif part.is_parameter:
            channel = parameters[part.key]
            offset, scaled = nearest_float(channel.offset), nearest_float(channel.scale) * counts[part.key]
            own = _Outcome(_total([_Bounds.of(offset), _Bounds.of(scaled)]))
        else:
            values, tolerances, may_be_none = quantity(part)
            own = _Outcome(_Bounds.of(values - tolerances, values + tolerances), may_be_none, np.isnan(values))
        if defined and part in defined:
            values, tolerances, _ = defined[part]
            own = own._replace(bounds=_Bounds.of(values - tolerances, values + tolerances))
        may, must = (reduce(np.logical_or, flags) for flags in list(zip(own, *given, strict=True))[1:])
        found[part] = _Outcome(own.bounds, may, must)
    columns = {}
    for name, root in expressions.graph.roots.items():
        (low, high), may, must = found[root]
        is_known = np.isfinite(high - low)
        values = np.where(must, np.nan, np.where(is_known, low + (high - low) / 2, 0))
        columns[name] = values, np.where(must, 0, np.where(is_known, (high - low) / 2, np.inf)), may | ~is_known
    return columns


def _total(terms: list[_Bounds]) -> _Bounds:
    rounding = _ROUNDING * sum(term.sizes.high for term in terms)
    return _Bounds.of(sum(term.low for term in terms) - rounding, sum(term.high for term in terms) + rounding)


def _floored(bounds: _Bounds, size: _Bounds, floor: float) -> _Outcome:
    return _Outcome(bounds, size.low < floor, size.high < floor / 2) if floor else _Outcome(bounds)


def _outcome(part: Part, given: list[_Bounds], expressions: Expressions) -> _Outcome:
    floor = nearest_float(expressions.floors[part])
    if isinstance(part, parts.WeightedSum):
        pairs = zip(map(nearest_float, part.weights), given, strict=True)
        terms = [_Bounds.of(weight * low, weight * high) for weight, (low, high) in pairs]
        return _Outcome(_total([_Bounds.of(nearest_float(part.constant)), *terms]))
    first, last, leeway = given[0], given[-1], 2.0001 * nearest_float(expressions.errors[part.operands[0]])
    match part:
        case parts.Multiplication():
            return _Outcome(_Bounds.of(*(a * b for a in first for b in last)))
        case parts.Absolute():
            return _Outcome(first.sizes)
        case parts.Extreme():
            return _Outcome(_Bounds(*map(np.maximum if part.is_greatest else np.minimum, first, last)))
        case parts.Within():
            low, high = map(nearest_float, part.limits)
            is_past = (first.high < low - leeway) | (first.low > high + leeway)
            return _Outcome(first, (first.low < low) | (first.high > high), is_past)
        case functions.Quotient():
            bounds = _Bounds.of(*(np.divide(a, b) for a in first for b in last))
            return _floored(bounds.unless(last.sizes.low == 0, np.inf), last.sizes, floor)
        case functions.Factor():
            return _floored(first, first.sizes, floor)
        case functions.QuotientByProduct():
            bounds = _Bounds.of(*(np.divide(a, b * c) for a in first for b in given[1] for c in last))
            return _Outcome(bounds.unless((given[1].sizes.low == 0) | (last.sizes.low == 0), np.inf))
        case functions.Logarithm():
            return _floored(_Bounds.of(*map(np.log, first)), first, floor)
        case functions.Root():
            return _Outcome(
                _Bounds.of(*(np.sqrt(np.maximum(end, 0)) for end in first)), first.low < 0, first.high < -leeway
            )
        case functions.Hypotenuse():
            ends = zip(*(each.sizes for each in given), strict=True)
            return _Outcome(_Bounds.of(*(reduce(np.hypot, sides) for sides in ends)))
        case functions.Exponential():
            return _Outcome(_Bounds.of(*map(np.exp, first)))
        case functions.Sine():
            middle, radius = np.sin((first.low + first.high) / 2), first.high - first.low + _ROUNDING
            return _Outcome(_Bounds.of(middle - radius, middle + radius))
        case functions.Angle():
            size = _Bounds(*map(np.maximum, first.sizes, last.sizes))
            middle = np.arctan2(first.low + first.high, last.low + last.high)
            radius = 2 * (first.high - first.low + last.high - last.low) / size.low + _ROUNDING
            return _floored(_Bounds.of(middle - radius, middle + radius), size, floor)
    assert isinstance(part, functions.Seam)
    return _Outcome(first, np.logical_and(floor, first.sizes.high > np.pi - floor))
