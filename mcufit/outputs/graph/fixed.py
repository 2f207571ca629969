"""Fixed-point values with proven errors, and the few moves from which every operation on them is made."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import count
from math import ceil, floor
from typing import Any

from mcufit.exact.expression import Node
from mcufit.exact.interval import Interval, total_span
from mcufit.exact.scale import ceil_log2, floor_log2, power_of_two
from mcufit.exact.types import words_for
from mcufit.outputs.graph.program import Clamp, Guard, Instruction, Routine, Signed, Total
from mcufit.outputs.graph.ranges import ONE, ZERO, Range

Term = tuple[int, tuple[Instruction, ...]]
Discount = Callable[[Mapping[Node, Fraction]], Fraction]
"""How much less an error is where some leaves have these sizes. The rest grows no faster than any of them."""


@dataclass(frozen=True)
class Fixed:
    """offset + step · integer, which is within `error` of the exact value wherever the guards so far hold."""

    integer: Instruction
    step: Fraction
    error: Fraction = ZERO
    offset: Fraction = ZERO
    discount: Discount | None = None

    def error_at(self, sizes: Mapping[Node, Fraction]) -> Fraction:
        return self.error - self.discount(sizes) if self.discount else self.error

    @property
    def range(self) -> Range:
        return Range.of(*(self.offset + self.step * end for end in self.integer.span))

    @property
    def bits(self) -> int:
        """Of the integer's size."""
        return size_of(self.integer).bit_length()

    def places(self, values: Range) -> Range:
        """Where these values lie among the integers."""
        return Range.of(*((end - self.offset) / self.step for end in values))

    def times(self, factor: Fraction, plus: Fraction = ZERO) -> "Fixed":
        error, own = self.error * abs(factor), self.discount
        discount: Discount | None = (lambda sizes: own(sizes) * abs(factor)) if own else None
        return Fixed(self.integer, self.step * factor, error, self.offset * factor + plus, discount)

    def worse(self, error: Fraction) -> "Fixed":
        return replace(self, error=self.error + error)


def size_of(integer: Instruction) -> int:
    return max(-integer.span[0], integer.span[1])


def _term_span(multiplier: int, factors: Sequence[Instruction]) -> list[int]:
    if len(factors) == 1:
        return [multiplier * end for end in factors[0].span]
    (low, high), other = factors[0].span, factors[1]
    corners = [a * b for a in (low, high) for b in other.span]
    least = 0 if factors[0] is other and low < 0 < high else min(corners)
    return [multiplier * least, multiplier * max(corners)]


class Calculator:
    """Makes instructions, each only once, and collects the guards and notes of the operation in hand."""

    def __init__(self) -> None:
        self._made: dict[tuple[Any, ...], Instruction] = {}
        self.guards: list[Guard] = []
        self.notes: list[str] = []
        self.methods: dict[Instruction, str] = {}

    def make(self, kind: type[Instruction], name: str, *members: Any) -> Instruction:
        return self._made.setdefault((kind, *members), kind(name, *members))

    def explained(self, instruction: Instruction, method: str) -> Instruction:
        self.methods.setdefault(instruction, method)
        return instruction

    def total(
        self, name: str, terms: Sequence[Term], constant: int = 0, shift: int = 0, span: Interval | None = None
    ) -> Instruction:
        """`span` is one that always holds, and that plain intervals cannot show."""
        kept = []
        for multiplier, factors in terms:
            for each in factors:
                multiplier *= 1 if each.operands or not isinstance(each, Total) else each.span[0]
            if not (factors := tuple(each for each in factors if each.operands or not isinstance(each, Total))):
                constant += multiplier
            elif multiplier:
                kept.append((multiplier, factors))
        if len(kept) == 1 and kept[0][0] == 1 and len(kept[0][1]) == 1 and not (constant or shift):
            return kept[0][1][0]
        low, high = total_span([(constant, constant), *(_term_span(*term) for term in kept)])
        operands = tuple(dict.fromkeys(each for _, factors in kept for each in factors))
        placed = tuple((multiplier, tuple(map(operands.index, factors))) for multiplier, factors in kept)
        return self.make(Total, name, span or (low >> shift, high >> shift), operands, placed, constant, shift)

    def number(self, value: int) -> Instruction:
        return self.total("", (), value)

    def routine(self, name: str, routine: str, span: Interval, *operands: Instruction) -> Instruction:
        return self.make(Routine, name, span, operands, routine)

    def signed(self, value: Instruction, by: Instruction) -> Instruction:
        if by.span[0] >= 0:
            return value
        if by.span[1] < 0:
            return self.total("negated", [(-1, (value,))])
        size = size_of(value)
        return self.make(
            Signed, "size" if value is by else "signed", (-size * (value is not by), size), (value, by)
        )

    def magnitude(self, value: Fixed) -> Fixed:
        return replace(value, integer=self.signed(value.integer, value.integer))

    def clamp(self, value: Instruction, low: int, high: int) -> Instruction:
        """The limits are first moved into the value's span."""
        least, most = (min(max(end, value.span[0]), value.span[1]) for end in (low, high))
        return value if (least, most) == value.span else self.make(Clamp, "limited", (least, most), (value,))

    def saturated(self, value: Fixed, limits: Range) -> Fixed:
        """It then stands for the exact value clamped alike, which is no further from it."""
        low, high = value.places(limits)
        return replace(value, integer=self.clamp(value.integer, floor(low), ceil(high)))

    def require(self, value: Fixed, limits: Range, condition: str) -> None:
        """There is no answer unless the computed value lies within the limits."""
        places, (least, most) = value.places(limits), value.integer.span
        low, high = min(max(ceil(places.low), least), most + 1), max(min(floor(places.high), most), least - 1)
        if (low, high) != (least, most):
            self.guards.append(Guard(value.integer, (low, high), condition))

    def shifted(self, value: Fixed, down: int) -> Fixed:
        """Low bits are dropped, or added if `down` is negative."""
        integer = self.total("scaled", [(1 << max(-down, 0), (value.integer,))], shift=max(down, 0))
        step = value.step * power_of_two(down)
        return Fixed(integer, step, value.error + max(abs(step) - abs(value.step), ZERO), value.offset)

    def narrowed(self, value: Fixed, tolerance: Fraction) -> Fixed:
        return self.rounded("narrow", [(1, (value.integer,))], 0, value, tolerance)

    def rounded(self, name: str, terms: Sequence[Term], constant: int, like: Fixed, tolerance: Fraction) -> Fixed:
        """A sum in `like`'s steps, in the fewest words that the tolerance allows and with all their bits used."""
        bits = size_of(self.total(name, terms, constant)).bit_length()
        spare = max(floor_log2(tolerance / abs(like.step)), 0)
        shift = max(bits - (32 * words_for((1 << max(bits - spare, 0)) - 1) - 1), 0)
        step = like.step * (1 << shift)
        error = like.error + abs(step) - abs(like.step)
        return Fixed(self.total(name, terms, constant, shift), step, error, like.offset, like.discount)

    def added(
        self, values: Sequence[Fixed], tolerance: Fraction, step: Fraction | None = None, name: str = "sum"
    ) -> Fixed:
        """Their sum, with no offset and a positive step. One that is given costs up to half of itself more."""
        offset = sum((value.offset for value in values), ZERO)
        base = step or abs(max(values, key=lambda value: value.bits).step)
        for shift in count(max(0, ceil_log2(base / max(abs(value.step) for value in values)))):
            unit = base / (1 << shift)
            terms = [(round(value.step / unit), (value.integer,)) for value in values]
            constant = round(offset / unit)
            misses = (abs(m * unit - v.step) * size_of(v.integer) for (m, _), v in zip(terms, values, strict=True))
            if (missed := sum(misses, abs(constant * unit - offset))) <= tolerance / 2:
                break
        error = sum((value.error for value in values), missed)
        if step is None:
            return self.rounded(name, terms, constant, Fixed(self.number(0), unit, error), tolerance / 2)
        integer = self.total(name, terms, constant + (1 << shift >> 1), shift)
        return Fixed(integer, step, error + step / 2 * bool(shift))

    def plain(self, value: Fixed, tolerance: Fraction) -> Fixed:
        """With no offset and a positive step, as most operations need."""
        if value.offset or value.step < 0:
            return replace(self.added([value], tolerance), discount=value.discount)
        return value

    def constant(self, value: Fraction) -> Fixed:
        return Fixed(self.number((value > 0) - (value < 0)), abs(value) or ONE)

    def aligned(self, values: Sequence[Fixed], tolerance: Fraction, room: int) -> list[Fixed]:
        """On one step, at which they have `room` bits, or 32 more at a time if the tolerance needs them."""
        base = max(values, key=lambda value: value.bits).step
        size = max(value.range.size for value in values) + tolerance
        step = base * power_of_two(ceil_log2(size / base) - room)
        while step > tolerance:
            step /= 1 << 32
        if step < base and (base <= tolerance or all((value.step / base).denominator == 1 for value in values)):
            step = base
        return [self.added([value], tolerance, step, "aligned") for value in values]
