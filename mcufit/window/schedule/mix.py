"""(Σ multiplier · sum + constant) >> shift, exactly, from products that each fit an accumulator.

The multipliers are taken a digit at a time from the low end. Each digit's products are added up, and the
bits that the shift drops anyway are dropped at once. What lies above the shift may wrap.
"""

from typing import NamedTuple

from mcufit.cores import Isa
from mcufit.fixed.types import INT32, INT64, IntType
from mcufit.window.plan import Linear, Span
from mcufit.window.schedule.builder import Builder, UnfitError, Value, fits, plus, times
from mcufit.window.schedule.ops import Fetch, Note, Op, Operand, Store

Terms = list[tuple[int, Value]]


class Mix(NamedTuple):
    """The accumulator, and the most bits of a sum that go into one product."""

    accumulator: IntType
    limb: int = 64


def mix(linear: Linear, isa: Isa | None, choice: Mix) -> tuple[Op, ...]:
    code = Builder(isa)
    if (len(linear.products), linear.products[0][0], linear.constant, linear.shift) != (1, 1, 0, 0):
        code.ops.append(Note(_formula(linear)))
    terms: Terms = []
    for multiplier, total in linear.products:
        if multiplier:
            name = f"sum_{total.name}"
            code.ops.append(Fetch(name, total.name, total.wide))
            code.define(name, total.span, wide=total.wide)
            terms += [(multiplier << place, limb) for place, limb in _limbs(code, name, total.span, choice)]
    wide = choice.accumulator is INT64
    carry: Terms = []
    constant, shift = linear.constant, linear.shift
    name = "mix64" if wide else "mix"
    if wide and (constant, shift) == (1 << 31, 32) and linear.type is INT32 and _fits(code, terms, 0, INT64):
        # Rounding to the high word is adding the low word's top bit.
        product = code.named(name, code.combine(name, terms, wide=True), wide=True)
        top_bit = Operand(code.named("mix", product), 31, signed=False)
        carry, terms, constant, shift = [(1, code.bits(product, 32)), (1, top_bit)], [], 0, 0
    while shift:
        if _fits(code, carry + terms, constant, choice.accumulator):
            width, digits, digit = shift, terms, constant
        else:
            width, digits, digit = _widest_digits(code, carry, terms, constant, min(shift, choice.limb), choice)
        value = code.combine(name, carry + digits, digit, wide=wide)
        dropped = min(width, choice.accumulator.bits - 1)  # past that, only the sign is left
        carry = [(1, code.bits(code.named(name, value, wide=wide), dropped))]
        terms = [(whole - low >> width, limb) for (whole, limb), (low, _) in zip(terms, digits, strict=True)]
        constant, shift = constant - digit >> width, shift - width
    wide = linear.type is INT64
    value = code.combine("field64" if wide else "field", carry + terms, constant, wide=wide)
    code.ops.append(Store(linear.name, code.operand(value, wide), linear.type))
    return tuple(code.ops)


def _formula(linear: Linear) -> str:
    terms = [f"{multiplier} * {total.name}" for multiplier, total in linear.products if multiplier]
    return (
        f"{linear.name} = ({' + '.join(terms + [str(linear.constant)] * bool(linear.constant))}) >> {linear.shift}"
    )


def _limbs(code: Builder, name: str, span: Span, choice: Mix) -> list[tuple[int, Value]]:
    size = max(-span[0] - 1, span[1]).bit_length()
    places = range(0, max(size, 1), choice.limb)
    if len(places) == 1:
        if name in code.wide and choice.accumulator is INT32:
            raise UnfitError
        return [(0, name)]
    return [
        (
            place,
            code.named(
                f"limb{place}_{name}", code.bits(name, place, None if place == places[-1] else choice.limb)
            ),
        )
        for place in places
    ]


def _fits(code: Builder, terms: Terms, constant: int, accumulator: IntType) -> bool:
    span: Span | None = (constant, constant)
    for factor, value in terms:
        span = plus(span, times((factor, factor), code.span(value)))
    return fits(span, accumulator) and all(INT32.holds(factor, factor) for factor, _ in terms)


def _widest_digits(
    code: Builder, carry: Terms, terms: Terms, constant: int, most: int, choice: Mix
) -> tuple[int, Terms, int]:
    for width in range(min(most, 32), 3 if most > 3 else 0, -1):
        digit_type = IntType(width, signed=True)
        # A multiplier that needs just one more bit goes in whole if it can, and leaves nothing for later.
        for whole_below in (1 << width, 0):
            digits = [(f if abs(f) < whole_below else digit_type.wrap(f), value) for f, value in terms]
            if _fits(code, carry + digits, digit_type.wrap(constant), choice.accumulator):
                return width, digits, digit_type.wrap(constant)
    raise UnfitError
