"""The parts of an expression: what each can come to, what it needs of its operands, and how it is computed.

Only `range`, `cares` and `computed` carry the proof. Floors and tolerances are choices, which `computed` checks.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from math import ceil, floor
from typing import ClassVar, NamedTuple

from mcufit.exact.expression import Node, owners_of, walk
from mcufit.exact.interval import Interval, total_span
from mcufit.exact.printing import figure
from mcufit.exact.scale import round_up
from mcufit.exact.types import IntType
from mcufit.outputs.graph.fixed import Calculator, Discount, Fixed
from mcufit.outputs.graph.program import Caption, Greatest, Guard, Instruction, Least
from mcufit.outputs.graph.ranges import ONE, VAST, ZERO, Range, enclosed


class Extent(NamedTuple):
    """A quantity's size is at most `base`, plus `gain` times that of the leaf `node`."""

    node: Node
    gain: Fraction
    base: Fraction


@dataclass
class Facts:
    """What is known of one part."""

    range: Range  # of its exact value, where it has an answer
    care: Range  # clamping it to this changes no output
    grain: Fraction  # near zero, the least change that means anything
    floor: Fraction = ZERO  # on its operand, if it has one
    unit: str = ""
    extent: Extent | None = None


Known = Mapping["Part", Facts]


@dataclass(frozen=True, eq=False)
class Part(ABC):
    text: str
    operands: tuple["Part", ...]

    is_affine: ClassVar[bool] = False  # its operands may have any offset and step
    keeps_unit: ClassVar[bool] = False

    def ranges(self, known: Known) -> list[Range]:
        return [known[each].range for each in self.operands]

    def floor(self, known: Known) -> Fraction:
        return ZERO

    @abstractmethod
    def range(self, known: Known, floor: Fraction) -> Range: ...

    def grain(self, known: Known) -> Fraction:
        return min((known[each].grain for each in self.operands if known[each].grain), default=ZERO)

    def unit(self, known: Known) -> str:
        units = {known[each].unit for each in self.operands if known[each].grain}
        return units.pop() if self.keeps_unit and len(units) == 1 else ""

    def cares(self, known: Known) -> Sequence[Range]:
        """For each operand, limits to which it can be clamped without moving this part within its own."""
        return self.ranges(known)

    def gains(self, known: Known) -> Sequence[Fraction]:
        """How much each operand's error can grow on its way through."""
        return [ONE] * len(self.operands)

    def carried(self, known: Known, errors: Sequence[Fraction]) -> Fraction:
        return sum((gain * error for gain, error in zip(self.gains(known), errors, strict=True)), ZERO)

    def tolerances(self, known: Known, shares: Sequence[Fraction]) -> list[Fraction]:
        """The error of each operand that costs this part that share."""
        return [share / gain if gain else VAST for share, gain in zip(shares, self.gains(known), strict=True)]

    @abstractmethod
    def computed(self, calc: Calculator, known: Known, values: Sequence[Fixed], tolerance: Fraction) -> Fixed:
        """From its operands' values, adding about `tolerance` at most to the error that they bring."""


class LeafFacts(NamedTuple):
    """What a kind of fit says of one of its quantities before anything is planned."""

    range: Range
    error: Fraction  # the default, for an output that is this alone
    grain: Fraction
    unit: str = ""
    usual: Range | None = None  # where the range is far wider than any ordinary value
    extent: Extent | None = None


class Derivation(NamedTuple):
    """A quantity that the fit gives as steps on integers of its own, in place of one that is read."""

    integer: Instruction
    guards: Sequence[Guard]
    captions: Mapping[Instruction, Caption]
    methods: Mapping[Instruction, str]


class Supply(NamedTuple):
    """A quantity as planned: offset + step · integer. Outside `span` it is NONE, or else has no meaning."""

    step: Fraction
    span: Interval
    error: Fraction
    offset: Fraction = ZERO
    stored: Interval | None = None  # what the integer can hold, if that is more than `span`
    none_note: str = ""  # says when it is NONE, if it can be
    derivation: Derivation | None = None
    discount: Discount | None = None

    @classmethod
    def within(cls, values: Range, step: Fraction, error: Fraction, c_type: IntType) -> "Supply":
        low, high = floor((values.low - error) / step) - 1, ceil((values.high + error) / step) + 1
        return cls(step, (max(low, c_type.low), min(high, c_type.high)), error)


@dataclass(frozen=True, eq=False)
class Leaf(Part):
    """A quantity of the fit, or a parameter. The kind of fit has its facts, and the planner reads it."""

    node: Node
    key: str  # names its integer
    is_linear: bool = False
    is_parameter: bool = False

    @property
    def signals(self) -> tuple[str, ...]:
        """Whose quantity it is: two for `power(v, i)`, and the empty name for a lone `[signal]`."""
        return next(filter(None, map(owners_of, walk(self.node))), ("",))

    def range(self, known: Known, floor: Fraction) -> Range:
        return known[self].range

    def computed(self, calc: Calculator, known: Known, values: Sequence[Fixed], tolerance: Fraction) -> Fixed:
        return values[0]


@dataclass(frozen=True, eq=False)
class WeightedSum(Part):
    weights: tuple[Fraction, ...]
    constant: Fraction

    is_affine = keeps_unit = True

    def _terms(self, known: Known) -> list[Range]:
        return [each.times(Range(w, w)) for each, w in zip(self.ranges(known), self.weights, strict=True)]

    def range(self, known: Known, floor: Fraction) -> Range:
        return Range(*total_span([(self.constant, self.constant), *self._terms(known)]))

    def grain(self, known: Known) -> Fraction:
        grains = (known[each].grain * abs(w) for each, w in zip(self.operands, self.weights, strict=True))
        return min(filter(None, grains), default=ZERO)

    def unit(self, known: Known) -> str:
        return super().unit(known) if all(abs(weight) == 1 for weight in self.weights) else ""

    def cares(self, known: Known) -> Sequence[Range]:
        whole, care = self.range(known, ZERO), known[self].care
        return [
            Range.of((care.low - (whole.high - term.high)) / weight, (care.high - (whole.low - term.low)) / weight)
            for term, weight in zip(self._terms(known), self.weights, strict=True)
        ]

    def gains(self, known: Known) -> Sequence[Fraction]:
        return list(map(abs, self.weights))

    def computed(self, calc: Calculator, known: Known, values: Sequence[Fixed], tolerance: Fraction) -> Fixed:
        if not values:
            return calc.constant(self.constant)
        first, *others = (value.times(weight) for value, weight in zip(values, self.weights, strict=True))
        first = first.times(ONE, self.constant)
        if not others:
            return first
        discounts = [each.discount for each in (first, *others) if each.discount]
        total = calc.added([first, *others], tolerance)
        return (
            replace(total, discount=lambda sizes: sum((each(sizes) for each in discounts), ZERO))
            if discounts
            else total
        )


class Multiplication(Part):
    @property
    def is_square(self) -> bool:
        return self.operands[0] is self.operands[1]

    def range(self, known: Known, floor: Fraction) -> Range:
        left, right = self.ranges(known)
        return Range(left.least**2, left.size**2) if self.is_square else left.times(right)

    def grain(self, known: Known) -> Fraction:
        left, right = (known[each] for each in self.operands)
        grains = (a.grain * max(b.grain, b.range.least) for a, b in ((left, right), (right, left)))
        return max(grains)

    def cares(self, known: Known) -> Sequence[Range]:
        size, ranges = known[self].care.size, self.ranges(known)
        if self.is_square:
            return [Range.around(enclosed("sqrt", size).high)] * 2
        pairs = zip(ranges, reversed(ranges), strict=True)
        return [Range.around(size / other.least) if other.least else own for own, other in pairs]

    def gains(self, known: Known) -> Sequence[Fraction]:
        return [known[each].care.size for each in reversed(self.operands)]

    def computed(self, calc: Calculator, known: Known, values: Sequence[Fixed], tolerance: Fraction) -> Fixed:
        left, right = values
        error = left.range.size * right.error + (right.range.size + right.error) * left.error
        like = Fixed(
            left.integer, left.step * right.step, error, discount=self._discount(known, left, right, error)
        )
        return calc.rounded("product", [(1, (left.integer, right.integer))], 0, like, tolerance)

    def _discount(self, known: Known, left: Fixed, right: Fixed, error: Fraction) -> Discount | None:
        """Where each factor shrinks with a leaf of its own, so that the error grows no faster than either leaf."""
        first, second = (None if known[each].care.least else known[each].extent for each in self.operands)
        if not (first and second) or first.node == second.node:
            return None

        def size(value: Fixed, extent: Extent, sizes: Mapping[Node, Fraction]) -> Fraction:
            most = value.range.size + value.error
            return min(most, extent.base + extent.gain * sizes[extent.node]) if extent.node in sizes else most

        def discount(sizes: Mapping[Node, Fraction]) -> Fraction:
            a, b = left.error_at(sizes), right.error_at(sizes)
            return max(error - size(left, first, sizes) * b - size(right, second, sizes) * a - a * b, ZERO)

        return discount


class Absolute(Part):
    keeps_unit = True

    def range(self, known: Known, floor: Fraction) -> Range:
        (given,) = self.ranges(known)
        return Range(given.least, given.size)

    def cares(self, known: Known) -> Sequence[Range]:
        return [Range.around(known[self].care.high)]

    def computed(self, calc: Calculator, known: Known, values: Sequence[Fixed], tolerance: Fraction) -> Fixed:
        return calc.magnitude(values[0])


@dataclass(frozen=True, eq=False)
class Extreme(Part):
    """min or max, of two."""

    is_greatest: bool

    keeps_unit = True

    def range(self, known: Known, floor: Fraction) -> Range:
        return Range(*map(max if self.is_greatest else min, *self.ranges(known)))

    def cares(self, known: Known) -> Sequence[Range]:
        return [known[self].care] * 2

    def computed(self, calc: Calculator, known: Known, values: Sequence[Fixed], tolerance: Fraction) -> Fixed:
        left, right = calc.aligned(values, tolerance, 30)
        kind, name, pick = (Greatest, "greater", max) if self.is_greatest else (Least, "lesser", min)
        span = tuple(map(pick, left.integer.span, right.integer.span))
        integer = calc.make(kind, name, span, (left.integer, right.integer))
        return Fixed(integer, left.step, max(left.error, right.error))


@dataclass(frozen=True, eq=False)
class Within(Part):
    """An output's `range`. It has an answer inside, and none further out than twice its operand's error."""

    limits: Range

    is_affine = keeps_unit = True

    @property
    def margin(self) -> Fraction:
        """How far past the range its operand is followed. A range that keeps clear of zero still does."""
        width = self.limits.width
        return max(min(width / 16, self.limits.least / 4 or width), width / 1024)

    def _widened(self, by: Fraction) -> Range:
        return Range(self.limits.low - by, self.limits.high + by)

    def range(self, known: Known, floor: Fraction) -> Range:
        return self._widened(self.margin).clamped(*self.ranges(known))

    def cares(self, known: Known) -> Sequence[Range]:
        return [self._widened(2 * self.margin)]

    def tolerances(self, known: Known, shares: Sequence[Fraction]) -> list[Fraction]:
        return [min(shares[0], self.margin / 2)]

    def computed(self, calc: Calculator, known: Known, values: Sequence[Fixed], tolerance: Fraction) -> Fixed:
        (value,), (given,) = values, self.ranges(known)
        if self.limits.low <= given.low and given.high <= self.limits.high:
            return value
        ends = " to ".join(map(figure, self.limits))
        calc.require(value, self._widened(value.error), f"{self.text} is from {ends}, give or take its error")
        calc.notes.append(f"NONE where {self.text} is outside {ends} by more than {figure(doubt_of(value))}.")
        return value if 2 * value.error <= self.margin else replace(value, error=VAST)


def doubt_of(value: Fixed) -> Fraction:
    """How far past a limit the exact value may be, if the computed one is given the benefit of its error."""
    return round_up(2 * value.error, 2)
