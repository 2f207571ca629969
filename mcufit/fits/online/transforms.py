"""A logarithm, a square root or a reciprocal of one input, which the chip rounds to a step before it is fitted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import floor, gcd, lcm
from typing import Literal, NamedTuple

from flint import fmpq_poly

from mcufit.errors import McufitError
from mcufit.exact import logarithm
from mcufit.exact.expression import OPERATORS, Apply, Expression, Node, symbols_of, walk, written
from mcufit.exact.interval import Interval
from mcufit.exact.real import constant, midpoint, rational
from mcufit.exact.scale import floor_log2, power_of_two, root_above
from mcufit.exact.types import INT64
from mcufit.fits.online.forms import MAX_DEGREE
from mcufit.spec.channel import Input

MAX_BITS = 60
_STEPS_IN_A_COUNT = 8  # at the least, where the function is flattest
_FINEST_LOG_STEP = power_of_two(-36)
_ONE = Fraction(1)

Function = Literal["log", "sqrt", "reciprocal"]


class Line(NamedTuple):
    """slope · count + start."""

    slope: int
    start: int

    def at(self, count: int) -> int:
        return self.slope * count + self.start


@dataclass(frozen=True)
class Transform:
    """Of q = factor · above / below: log(q), sqrt(q), or for a reciprocal q itself. `below` is positive."""

    name: str  # what stands for it in a rewritten expression; no input can have it
    node: Apply
    function: Function
    input: str
    counts: Interval
    factor: Fraction
    above: Line
    below: Line

    @property
    def text(self) -> str:
        return written(self.node, {})

    @cached_property
    def step(self) -> Fraction:
        """A power of two, so fine that rounding to it loses much less than the input's own counts have."""
        above, below = (max(abs(line.at(end)) for end in self.counts) for line in (self.above, self.below))
        rate = abs(Fraction(self.above.slope * self.below.start - self.above.start * self.below.slope))
        flattest = {
            "log": rate / (above * below),
            "sqrt": rate / root_above(4 * above * below**3 / self.factor),
            "reciprocal": rate * self.factor / below**2,
        }
        return power_of_two(floor_log2(flattest[self.function] / _STEPS_IN_A_COUNT))

    @cached_property
    def span(self) -> Interval:
        """Of its steps. It is monotonic, and a logarithm that is all but on a tie may be rounded either way."""
        quotients = [self.factor * self.above.at(end) / self.below.at(end) for end in self.counts]
        if self.function != "reciprocal":
            quotients = [_constant(Apply(self.function, (each,))) for each in quotients]
        low, high = sorted(floor(each / self.step) for each in quotients)
        return low, high + 1

    @cached_property
    def log_addend(self) -> int:
        """log(factor), and half a step to round with."""
        return logarithm.rounded_log(self.factor) + (1 << (self.log_shift - 1))

    @cached_property
    def log_shift(self) -> int:
        return logarithm.FRACTION_BITS + floor_log2(self.step)


class Transforms:
    """Takes them out of expressions, which leaves polynomials in the inputs and in their names."""

    def __init__(self, inputs: Mapping[str, Input]) -> None:
        self._inputs = inputs
        self.found: dict[Node, Transform] = {}

    def rewritten(self, node: Node) -> Node:
        if not isinstance(node, Apply) or not self._used(node):
            return node
        match node.function, node.arguments:
            case "log" | "sqrt", _:
                return self._named(node)
            case "/", (above, below) if self._used(below):
                return Apply("*", (self.rewritten(above), self._reciprocal(below)))
            case "**", (base, exponent) if not self._used(exponent):
                return self._power(base, _constant(exponent))
        return Apply(node.function, tuple(map(self.rewritten, node.arguments)))

    def _used(self, node: Node) -> list[str]:
        return sorted(symbols_of(node).names & self._inputs.keys())

    def _power(self, base: Node, power: Fraction) -> Node:
        if power.denominator == 2:
            root = Apply("sqrt", (base if power > 0 else Apply("/", (_ONE, base)),))
            return Apply("**", (self._named(root), 2 * abs(power)))
        return Apply("**", (self._reciprocal(base) if power < 0 else self.rewritten(base), abs(power)))

    def _reciprocal(self, node: Node) -> Node:
        match node:
            case _ if not self._used(node):
                return Apply("/", (_ONE, node))
            case Apply("*", factors):
                return Apply("*", tuple(map(self._reciprocal, factors)))
            case Apply("**", (base, exponent)) if not self._used(exponent):
                return self._power(base, -_constant(exponent))
            case Apply("sqrt", (base,)):
                return self._power(base, -_ONE / 2)
        return self._named(Apply("/", (_ONE, node)))

    def _named(self, node: Apply) -> str:
        if node not in self.found:
            self.found[node] = self._transform(node)
            _require_room(self.found[node])
        return self.found[node].name

    def _transform(self, node: Apply) -> Transform:
        text, (name, *others) = written(node, {}), self._used(node)
        channel = self._inputs[name]
        if others:
            raise McufitError(f"{text} is of more than one input", "Take it of each input alone.")
        if channel.clock:
            raise McufitError(f"{text} is of a clock, which has no fixed zero", "Use an input with a range.")
        function: Function = (
            "log" if node.function == "log" else "sqrt" if node.function == "sqrt" else "reciprocal"
        )
        physical = fmpq_poly([rational(channel.offset), rational(channel.scale)])
        lines = self._ratio(node if function == "reciprocal" else node.arguments[0], physical)
        if not lines or max(line.degree() for line in lines) != 1:
            cause = f"{text} is not of {name} itself, a straight line in it, or a quotient of two such lines"
            raise McufitError(cause, "Write log(x**2) as 2 * log(x), for example, or measure it as an input.")
        (upper, above), (lower, below) = (_whole(line, channel.range) for line in lines)
        if function == "reciprocal" and upper / lower < 0:
            upper, above = -upper, Line(-above.slope, -above.start)
        transform = Transform(
            f"#{len(self.found)}", node, function, name, channel.range, upper / lower, above, below
        )
        divisors = [each.arguments[1] for each in walk(node) if isinstance(each, Apply) and each.function == "/"]
        zeros = [
            root for each in divisors if (ratio := self._ratio(each, physical)) for root, _ in ratio[0].roots()
        ]
        _require_defined(transform, [int(each.p) for each in zeros if each.q == 1])
        return transform

    def _ratio(self, node: Node, value: fmpq_poly) -> tuple[fmpq_poly, fmpq_poly] | None:
        """As polynomials in the count, in lowest terms. None if it is no rational function."""
        one = fmpq_poly([1])
        if not isinstance(node, Apply) or not self._used(node):
            return value if self._used(node) else one * rational(_constant(node)), one
        parts = [self._ratio(each, value) for each in node.arguments]
        match node.function, parts:
            case "negate", [(a, b)]:
                return -a, b
            case "+" | "-", [(a, b), (c, d)]:
                above, below = OPERATORS[node.function](a * d, c * b), b * d
            case "*", [(a, b), (c, d)]:
                above, below = a * c, b * d
            case "/", [(a, b), (c, d)] if c:
                above, below = a * d, b * c
            case _:
                return None
        common = above.gcd(below)
        return (above // common, below // common) if max(above.degree(), below.degree()) <= MAX_DEGREE else None


def _constant(node: Node) -> Fraction:
    return constant(Expression("the constant", node))


def _whole(line: fmpq_poly, counts: Interval) -> tuple[Fraction, Line]:
    """As a factor times the smallest whole line that is positive in the middle of the counts."""
    slope, start = midpoint(line[1]), midpoint(line[0])
    factor = Fraction(gcd(slope.numerator, start.numerator), lcm(slope.denominator, start.denominator))
    factor *= -1 if slope * sum(counts) + 2 * start < 0 else 1
    return factor, Line(int(slope / factor), int(start / factor))


def _require_defined(transform: Transform, poles: Sequence[int]) -> None:
    """Lines are positive all over the range if they are at both of its ends. `poles` are where it divides by 0."""
    least = {transform.below: 1} | {
        "log": {transform.above: 1},
        "sqrt": {transform.above: 0},
        "reciprocal": {},
    }[transform.function]
    low, high = transform.counts
    for line, smallest in least.items():
        if line.slope > 0:
            low = max(low, -((line.start - smallest) // line.slope))
        elif line.slope < 0:
            high = min(high, (line.start - smallest) // -line.slope)
    low, high = low + (low in poles), high - (high in poles)
    has_pole = any(low <= each <= high for each in poles)
    if (low, high) != transform.counts or has_pole or transform.factor < 0:
        cause = f"{transform.text} is infinite or undefined for some of {transform.input}'s range"
        cure = "Check the signs in it, and the range."
        if low < high and transform.factor > 0 and not has_pole:
            cure = f"Give {transform.input} range = [{low}, {high}]; other counts then give BAD_SAMPLE."
        raise McufitError(cause, cure)


def _require_room(transform: Transform) -> None:
    sizes = [abs(line.at(end)) for line in (transform.above, transform.below) for end in (0, *transform.counts)]
    is_too_fine = transform.function == "log" and transform.step < _FINEST_LOG_STEP
    if max(sizes) > INT64.high // 4 or is_too_fine or max(map(abs, transform.span)).bit_length() > MAX_BITS:
        cause = f"{transform.text} needs more bits than the chip has for it"
        raise McufitError(cause, f"Narrow the range of {transform.input}, or round its offset and the constants.")
