"""Integers in C with proven bounds, and the sums of their products that fit a C expression."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

from mcufit.cgen.helpers import Helpers
from mcufit.cgen.text import LINE_WIDTH, literal
from mcufit.exact.types import INT32, INT64, words_for

BREAK = "\0"
"""Marks a space at which a long line may be broken."""


@dataclass(frozen=True)
class Integer:
    """An integer in C. Its size is at most `size`."""

    text: str
    size: int
    words: int
    is_array: bool = False  # uint32_t[words], lowest first; otherwise int32_t or int64_t
    is_literal: bool = False

    @property
    def operand(self) -> str:
        """An array as two arguments."""
        return f"{self.text}, {self.words}u"

    def declaration(self) -> str:
        return f"uint32_t {self.text}[{self.words}]" if self.is_array else f"int{32 * self.words}_t {self.text}"


def stored(text: str, size: int, words: int = 0) -> Integer:
    """A value in its usual storage: an array only past 64 bits."""
    words = words or words_for(size)
    return Integer(text, size, words, words > 2)


@dataclass(frozen=True)
class Product:
    negative: bool
    factors: tuple[Integer, ...]  # one or two

    @property
    def size(self) -> int:
        return prod(factor.size for factor in self.factors)

    @property
    def is_native(self) -> bool:
        return self.size <= INT64.high and not any(factor.is_array for factor in self.factors)

    @property
    def bare_array(self) -> Integer | None:
        """The array, if the product is nothing more."""
        return self.factors[0] if self.factors[0].is_array and not (self.factors[1:] or self.negative) else None


def constant(number: int) -> Integer:
    """A number that is not negative. One past 64 bits has no text until a table is declared for it."""
    return replace(stored(literal(number, INT64) if number <= INT64.high else "", number), is_literal=True)


def are_native(products: Sequence[Product]) -> bool:
    """Whether every partial sum fits 64 bits."""
    return all(product.is_native for product in products) and sum(each.size for each in products) <= INT64.high


def expression(use: Helpers, products: Sequence[Product], shift: int, words: int) -> str:
    """A native sum, shifted down, as an integer of `words` words; with 0, of its own width."""
    operands = [factor.words for product in products for factor in product.factors]
    own = max([words_for(sum(product.size for product in products)), *operands])
    text = ""
    for product in products:
        term = _term(use, product, own)
        if " * " in term and not term.endswith(")") and (products[1:] or product.negative):
            term = f"({term})"
        space = BREAK if len(text) > LINE_WIDTH // 4 else " "
        text += f"{space}{'-' if product.negative else '+'} {term}" if text else "-" * product.negative + term
    if not text:
        return "0"
    if shift:
        text = f"({text}) >> {min(shift, 32 * own - 1)}"
    return f"(int32_t)({text})" if words == 1 < own else text


def _term(use: Helpers, product: Product, words: int) -> str:
    first, *others = product.factors
    widened = "(int64_t)" * (words > first.words) + first.text
    if not others:
        return widened
    (second,) = others
    is_shift = second.is_literal and second.size.bit_count() == 1
    if is_shift and words == 2 and product.negative:
        # GCC -Os would fold the sign into the constant, and then call a library to multiply by that.
        return f"(int64_t)((uint64_t){first.text} << {second.size.bit_length() - 1})"
    if words == 1 or is_shift:
        return f"{widened} * {second.text}"
    if first.words == second.words == 1 and product.size <= INT32.high:
        return f"(int64_t)({first.text} * {second.text})"
    multiply = use(f"multiply_s{32 * max(first.words, second.words)}")
    return f"{multiply}({first.text}, {second.text})"
