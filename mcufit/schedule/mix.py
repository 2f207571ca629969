"""(Σ multiplier · sum + constant) >> shift, exactly, from products that each fit an accumulator.

The multipliers are taken a digit at a time from the low end. Each digit's products are added up, and the
bits that the shift drops anyway are dropped at once. What lies above the shift may wrap.
"""

from typing import NamedTuple

from mcufit.cores import Isa
from mcufit.exact.interval import Interval, fits, fits_word, plus, times
from mcufit.exact.types import INT16, INT32, INT64, IntType
from mcufit.fits.window.plan import Linear, Sum
from mcufit.ir.builder import Builder, Terms, UnfitError, Value
from mcufit.ir.ops import LEADING, Add, Fetch, Note, Op, Operand, Rounded, Store


class Mix(NamedTuple):
    """The accumulator, and the most bits of a sum that go into one product.

    With `lifted`, both sides of each product move up until the high word is the result.
    """

    accumulator: IntType
    limb: int = 64
    lifted: bool = False
    signed_limbs: bool = False


class _Mixer(Builder):
    def __init__(self, isa: Isa | None) -> None:
        super().__init__(isa)
        self.remarks: list[str] = []  # on where the constants in the code come from


def mix(linear: Linear, isa: Isa | None, choice: Mix) -> tuple[Op, ...]:
    code = _Mixer(isa)
    whole: Terms = []
    fractions: list[tuple[int, str]] = []
    for multiplier, total in linear.products:
        if multiplier:
            name = f"sum_{total.name}"
            code.ops.append(Fetch(name, total.name, total.wide))
            code.define(name, total.span, wide=total.wide)
            if total.dropped:
                name = code.named(f"{LEADING}{total.name}", code.bits(name, total.dropped))
                multiplier <<= total.dropped
            if multiplier % (1 << linear.shift):
                fractions.append((multiplier, name))
            else:
                whole.append((multiplier >> linear.shift, name))
    zeros = min(((multiplier & -multiplier).bit_length() - 1 for multiplier, _ in fractions), default=linear.shift)
    fractions = [(multiplier >> zeros, name) for multiplier, name in fractions]
    constant, shift = linear.constant >> zeros, linear.shift - zeros
    if choice.lifted and linear.type is INT32:
        terms, constant = _high_word(code, whole, fractions, constant, shift)
    elif isa is Isa.BASELINE and choice.accumulator is linear.type is INT32 and constant == (1 << shift) >> 1 > 0:
        terms, constant = _by_digits(code, fractions, 0, shift, choice)
        terms, constant = [(1, _rounded(code, code.operand(terms[0][1]), terms[1:] + whole, constant))], 0
    else:
        terms, constant = _by_digits(code, fractions, constant, shift, choice)
        terms += whole
    wide = linear.type is INT64
    value = code.combine("field64" if wide else "field", terms, constant, wide=wide)
    code.ops.append(Store(linear.name, code.operand(value, wide), linear.type))
    if (len(linear.products), linear.products[0][0], linear.constant, linear.shift) == (1, 1, 0, 0):
        return tuple(code.ops)
    names = tuple(f"sum_{total.name}" for multiplier, total in linear.products if multiplier)
    return (Note(" ".join([_formula(linear), *code.remarks]), names), *code.ops)


def _rounded(code: Builder, shifted: Operand, terms: Terms, constant: int) -> Value:
    """The terms and the constant, plus the shifted value to the nearest."""
    if not any(factor for factor, _ in terms):
        halves = code.add("field", 2 * constant + 1, 1, shifted._replace(shift=shifted.shift - 1))
        return code.bits(halves, 1)
    code.ops.append(Rounded("field", code.named("field", code.combine("field", terms, constant)), shifted))
    return code.define("field", None)


def _high_word(
    code: _Mixer, whole: Terms, fractions: list[tuple[int, str]], constant: int, shift: int
) -> tuple[Terms, int]:
    """The terms and the constant that add up to the field."""
    lift = 32 - shift
    if lift < 0 or not fractions or code.wide.intersection(name for _, name in fractions):
        raise UnfitError
    terms: list[tuple[int, str]] = []
    for multiplier, name in fractions:
        sum_lift = max(0, min(lift, lift - _room((multiplier, multiplier)), _room(code.spans[name])))
        lifted = code.add(f"lifted_{name}", 0, 1 << sum_lift, name) if sum_lift else name
        exact = _ratio(multiplier, shift)
        # What a multiplier has above 32 bits needs no long product.
        multiplier <<= lift - sum_lift
        terms.append((INT32.wrap(multiplier), lifted))
        digits = _added([((multiplier - terms[-1][0]) >> 32, 0), (terms[-1][0], 32)])
        code.remarks.append(f"{exact} = {f'({digits}) * 2^{sum_lift}' if sum_lift else digits}.")
        whole = [*whole, ((multiplier - INT32.wrap(multiplier)) >> 32, lifted)]
    constant, low = divmod(constant << lift, 1 << 32)
    whole = [term for term in whole if term[0]]
    if code.isa is Isa.DSP and len(terms) == 1 and low in (0, 1 << 31):
        base = code.named("mix", code.combine("mix", whole, constant)) if whole or constant else None
        factor = code.set("multiplier", terms[0][0])
        return [(1, code.upper("mix", base, factor, terms[0][1], rounding=bool(low)))], 0
    # Rounding to the high word is adding the low word's top bit.
    rounding = low == 1 << 31
    product = code.named("mix64", code.combine("mix64", terms, 0 if rounding else low, wide=True), wide=True)
    top_bit = [(1, Operand(code.named("mix", product), 31, signed=False))] if rounding else []
    return [(1, code.bits(product, 32)), *top_bit, *whole], constant


def _room(span: Interval | None) -> int:
    """How far it can move up in a signed word."""
    assert span is not None
    return 31 - max(-span[0] - 1, span[1], 0).bit_length()


def _by_digits(
    code: _Mixer, fractions: list[tuple[int, str]], constant: int, shift: int, choice: Mix
) -> tuple[Terms, int]:
    """The terms and the constant that are left once the shift is done."""
    limbs = [(multiplier, *limb) for multiplier, name in fractions for limb in _limbs(code, name, choice)]
    terms: Terms = [(multiplier << place, limb) for multiplier, place, limb in limbs]
    wide = choice.accumulator is INT64
    name = "mix64" if wide else "mix"
    carry: Terms = []
    exact = [
        f"For the bits from {place} up, {multiplier} * 2^{place} / 2^{shift}"
        if place
        else _ratio(multiplier, shift)
        for multiplier, place, _ in limbs
    ]
    taken: list[list[tuple[int, int]]] = [[] for _ in terms]  # each one's digits, and the shifts that they get
    while shift:
        if _fits(code, carry + terms, constant, choice.accumulator):
            width, digits, digit = shift, terms, constant
        else:
            width, digits, digit = _widest_digits(code, carry, terms, constant, min(shift, choice.limb), choice)
        value = code.combine(name, carry + digits, digit, wide=wide)
        for each, (low, _) in zip(taken, digits, strict=True):
            each.insert(0, (low, shift))
        dropped = min(width, 63)  # past that, only the sign is left
        carry = [(1, code.bits(code.named(name, value, wide=wide), dropped))]
        terms = [((whole - low) >> width, limb) for (whole, limb), (low, _) in zip(terms, digits, strict=True)]
        constant, shift = (constant - digit) >> width, shift - width
    for ratio, (rest, _), lower in zip(exact, terms, taken, strict=True):
        if (parts := _added([(rest, 0), *lower])) != ratio:
            code.remarks.append(f"{ratio} = {parts}.")
    return carry + terms, constant


def _ratio(numerator: int, shift: int) -> str:
    return f"{numerator} / 2^{shift}" if shift else str(numerator)


def _added(parts: list[tuple[int, int]]) -> str:
    return " + ".join(_ratio(*part) for part in parts if part[0]).replace("+ -", "- ") or "0"


def _formula(linear: Linear) -> str:
    """With the power of two that all multipliers share taken out, as it is in the code."""
    products = [(multiplier << total.dropped, total) for multiplier, total in linear.products if multiplier]
    zeros = min(linear.shift, *((each & -each).bit_length() - 1 for each, _ in products))
    terms = [f"{multiplier >> zeros} * {_leading(total)}".removeprefix("1 * ") for multiplier, total in products]
    terms += [str(linear.constant >> zeros)] * bool(linear.constant >> zeros)
    total = " + ".join(terms).replace("+ -", "- ")
    if shift := linear.shift - zeros:
        total = f"floor({f'({total})' if terms[1:] else total} / 2^{shift})"
    return f"{linear.name} = {total}."


def _leading(total: Sum) -> str:
    return f"floor(sum_{total.name} / 2^{total.dropped})" if total.dropped else f"sum_{total.name}"


def _limbs(code: Builder, name: str, choice: Mix) -> list[tuple[int, Value]]:
    size = 31 - _room(code.spans[name])
    places = range(0, max(size, 1), choice.limb)
    if len(places) == 2 and choice.signed_limbs and choice.limb == 16 and name not in code.wide:
        code.ops.append(Add(low := f"limb0_{name}", 0, 1, Operand(name, 0, 16)))
        code.define(low, (INT16.low, INT16.high))
        rest = code.add(f"limb16_{name}", name, -1, low)
        return [(0, low), (16, code.named(rest, code.bits(rest, 16)))]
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


def _span(code: Builder, terms: Terms, constant: int) -> Interval | None:
    span: Interval | None = (constant, constant)
    for factor, value in terms:
        span = plus(span, times((factor, factor), code.span(value)))
    return span


def _fits(code: Builder, terms: Terms, constant: int, accumulator: IntType) -> bool:
    span = _span(code, terms, constant)
    holds = fits_word(span) if accumulator is INT32 else fits(span, accumulator)
    return holds and all(INT32.holds(factor, factor) for factor, _ in terms)


def _widest_digits(
    code: Builder, carry: Terms, terms: Terms, constant: int, most: int, choice: Mix
) -> tuple[int, Terms, int]:
    for width in range(min(most, 32), 3 if most > 3 else 0, -1):
        digit_type = IntType(width, signed=True)
        # A multiplier that needs just one more bit goes in whole if it can, and leaves nothing for later.
        for whole_below in (1 << width, 0):
            digits = [(f if abs(f) < whole_below else digit_type.wrap(f), value) for f, value in terms]
            # The constant's digit can also take the sum down into range, and the next digit give that back.
            centre = (sum(_span(code, carry + digits, 0) or (0, 0)) >> (width + 1)) << width
            for digit in (digit_type.wrap(constant), digit_type.wrap(constant) - centre):
                if _fits(code, carry + digits, digit, choice.accumulator):
                    return width, digits, digit
    raise UnfitError
