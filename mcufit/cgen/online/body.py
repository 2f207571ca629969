"""Straight-line C for exact sums of products. Each integer gets the narrowest storage that its bound allows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from mcufit.cgen.helpers import Helpers
from mcufit.cgen.online.values import BREAK, Integer, Product, are_native, constant, expression, stored
from mcufit.cgen.ranges import any_of, outside
from mcufit.cgen.text import LINE_WIDTH, comment
from mcufit.exact.types import INT32, INT64, SHORT_WORDS, IntType, words_for
from mcufit.fits.online.forms import SumOfProducts


class FunctionBody:
    """The body of one C function. Values have names; `sources` define theirs when first used."""

    def __init__(self, use: Helpers, values: Mapping[str, Integer], *, unroll: bool) -> None:
        self._unroll = unroll
        self.use, self.prefix = use, use.prefix
        self.values = dict(values)
        self.sources: dict[str, Callable[[], Integer]] = {}
        self._lines: list[str] = []
        self._products: dict[tuple[int, tuple[str, ...]], Integer] = {}
        self._temporaries = 0

    def __str__(self) -> str:
        return "\n".join(f"    {line}".rstrip() for line in self._lines).strip("\n")

    def __getitem__(self, name: str) -> Integer:
        if name not in self.values:
            self.values[name] = self.sources[name]()
        return self.values[name]

    def write(self, text: str) -> None:
        self._lines += text.split("\n")

    def explain(self, text: str) -> None:
        self.write("\n" + comment(text))

    def status(self, name: str) -> str:
        return f"{self.prefix.upper()}_{name}"

    def leave_if(self, condition: str, result: str) -> None:
        self.write(f"if ({condition}) {{\n    return {result};\n}}")

    def sign_test(self, name: str, relation: str) -> str:
        """The condition that a value is `relation` zero."""
        value = self[name]
        return f"{self._on(value, 'sign') if value.is_array else value.text} {relation} 0"

    def define(self, name: str, form: SumOfProducts, *, shift: int = 0, size: int | None = None) -> Integer:
        """A new constant: the form, shifted down. `size` is a proven bound, which may beat the plain one."""
        products = self._reduce(form)
        plain = sum(product.size for product in products)
        if not shift and [(p.negative, len(p.factors)) for p in products] == [(False, 1)]:
            self.values[name] = products[0].factors[0]
        else:
            self.values[name] = self._total(name, products, shift, min(size or plain, -(-plain >> shift)))
        return self.values[name]

    def assign(self, target: Integer, form: SumOfProducts, *, shift: int = 0, add: bool = False) -> None:
        """Store the form in an existing value that is proven to hold it, or add it to that value."""
        products = self._reduce(form)
        if target.is_array and not shift:
            self._accumulate(target, products, add)
            return
        if add:
            products.insert(0, Product(False, (target,)))
        if are_native(products) and not target.is_array:
            text = expression(self.use, products, shift, target.words)
            own = f"{target.text} + "
            if text.startswith(own):
                self._statement(f"{target.text} += {text.removeprefix(own)}")
            else:
                self._statement(f"{target.text} = {text}")
        elif target.is_array:
            whole = self._array(self._fresh(), products, words_for(sum(product.size for product in products)))
            self._statement(self._on(target, "shift", whole.operand, f"{shift}u"))
        else:
            self.write(f"{target.text} = {self._low_words(products, shift, target.words)};")

    def divide(
        self,
        name: str,
        numerator: SumOfProducts,
        denominator: SumOfProducts,
        words: int,
        frac_bits: int,
        failure: str,
    ) -> None:
        """Define a quotient by a positive divisor, rounded towards zero, or return `failure` if too large."""
        below = self.define(self._fresh(), _scaled(denominator, max(-frac_bits, 0)))
        kept = min(max(frac_bits, 0), 31) if words == 1 and not below.is_array else 0
        products = self._reduce(_scaled(numerator, max(frac_bits, 0) - kept))
        size = sum(product.size for product in products)
        quotient = stored(name, (1 << (32 * words - 1)) - 1, words)
        if words == 1 and not below.is_array and are_native(products):
            simple = len(products) == 1 and len(products[0].factors) == 1
            above = (
                expression(self.use, products, 0, 0)
                if simple
                else self._total(self._fresh(), products, 0, size).text
            )
            self.write(f"{quotient.declaration()};")
            self.leave_if(f"{self._helper('quotient', '&' + name, above, f'{kept}u', below.text)} == 0", failure)
        else:
            products = self._reduce(_scaled(numerator, max(frac_bits, 0))) if kept else products
            rest = self._array(self._fresh(), products, words_for(size << kept))
            self._divide_array(quotient, rest, below, failure)
        self.values[name] = quotient

    def _divide_array(self, quotient: Integer, rest: Integer, below: Integer, failure: str) -> None:
        if quotient.words == 2 and not below.is_array and rest.words <= SHORT_WORDS:
            halves = [self._helper("wide_half", rest.operand, at) for at in ("0u", "2u")]
            self.write(f"{quotient.declaration()};")
            call = self._helper("long_quotient", f"&{quotient.text}", halves[0], halves[1], below.text)
            self.leave_if(f"{call} == 0".replace("), ", "),\n        ", 1), failure)
            return
        if not below.is_array:
            below = self._array(self._fresh(), [Product(False, (below,))], below.words)
        array = quotient if quotient.is_array else Integer(self._fresh(), quotient.size, quotient.words, True)
        self.write(f"{array.declaration()};")
        self.leave_if(f"{self._helper('wide_divide', array.operand, rest.operand, below.operand)} == 0", failure)
        if not quotient.is_array:
            self.write(f"const {quotient.declaration()} = {self._native(array)};")

    def confine(self, name: str, low: int, high: int, failure: str) -> None:
        """Return `failure` unless the value lies from `low` to `high`. From here on it is known to."""
        value = self[name]
        if value.is_array:
            tests = []
            for limit, relation in ((low, "<"), (high, ">")):
                self.define(beyond := self._fresh(), ((1, (name,)), (-limit, ())))
                tests.append(self.sign_test(beyond, relation))
        else:
            c_type = INT32 if value.words == 1 else INT64
            limits = min(low, c_type.high), max(high, c_type.low)
            tests = outside(value.text, c_type, (-value.size, value.size), limits)
        if tests:
            self.leave_if(any_of(tests), failure)
        size = max(abs(low), abs(high))
        if words_for(size) < value.words and words_for(size) <= 2:
            self.values[name] = self._total(self._fresh(), [Product(False, (value,))], 0, size)
        else:
            self.values[name] = replace(value, size=size)

    def _native(self, array: Integer) -> str:
        """An array of one or two words as an integer."""
        return f"(int32_t){array.text}[0]" if array.words == 1 else self._helper("wide_int64", array.text)

    def as_type(self, value: Integer, c_type: IntType) -> str:
        """A value that is proven to fit the type."""
        text = self._helper("wide_int64", value.text) if value.is_array else value.text
        is_same = c_type == (INT32 if value.words == 1 else INT64)
        return text if is_same else f"({c_type.c_name}){text}"

    def call(self, helper: str, *arguments: str) -> None:
        self._statement(self._helper(helper, *arguments))

    def _helper(self, name: str, *arguments: str) -> str:
        return f"{self.use(name)}({', '.join(arguments)})"

    def _is_short(self, array: Integer) -> bool:
        return self._unroll and array.words <= SHORT_WORDS

    def _on(self, array: Integer, operation: str, *arguments: str) -> str:
        return self._helper(
            f"{'short' if self._is_short(array) else 'wide'}_{operation}", array.operand, *arguments
        )

    def _fresh(self) -> str:
        self._temporaries += 1
        return f"t{self._temporaries}"

    def _statement(self, text: str) -> None:
        """Long statements break at the places that `expression` marks, or else after a comma."""
        pieces = (text if BREAK in text else text.replace(", ", f",{BREAK}")).split(BREAK)
        lines = [pieces[0]]
        for piece in pieces[1:]:
            if len(lines[-1]) + len(piece) + 6 > LINE_WIDTH:
                lines.append("   ")
            lines[-1] += f" {piece}"
        self.write("\n".join(lines) + ";")

    def _declared(self, value: Integer) -> Integer:
        """The value itself; or for a wide constant, a table that holds it."""
        if value.text:
            return value
        if (value.size, ()) not in self._products:
            table = self._products[value.size, ()] = replace(value, text=self._fresh())
            words = ", ".join(f"0x{value.size >> 32 * i & 0xFFFFFFFF:X}u" for i in range(value.words))
            self._statement(f"static const {table.declaration()} = {{{words}}}")
        return self._products[value.size, ()]

    def _reduce(self, form: SumOfProducts) -> list[Product]:
        """Products of at most two factors: the first name, and all the rest, which other products may share."""
        products = [Product(c < 0, self._factors(abs(c), names)) for c, names in form if c]
        return sorted(products, key=lambda product: product.negative)

    def _factors(self, number: int, names: tuple[str, ...]) -> tuple[Integer, ...]:
        if not names:
            return (constant(number),)
        first, rest = self[names[0]], names[1:]
        if number == 1 and not rest:
            return (first,)
        if len(factors := self._factors(number, rest)) == 1:
            return first, factors[0]
        if (number, rest) not in self._products:
            product = Product(False, factors)
            self._products[number, rest] = self._total(self._fresh(), [product], 0, product.size)
        return first, self._products[number, rest]

    def _total(self, name: str, products: Sequence[Product], shift: int, size: int) -> Integer:
        value = stored(name, size)
        if not value.is_array:
            if are_native(products):
                text = expression(self.use, products, shift, value.words)
            else:
                text = self._low_words(products, shift, value.words)
            self._statement(f"const {value.declaration()} = {text}")
        elif shift:
            whole = self._array(self._fresh(), products, value.words + (shift + 31) // 32)
            self.write(f"{value.declaration()};")
            self._statement(self._on(value, "shift", whole.operand, f"{shift}u"))
        else:
            self._array(name, products, value.words)
        return value

    def _low_words(self, products: Sequence[Product], shift: int, words: int) -> str:
        """A small result of large products. Words above those that reach it are never computed."""
        if len(products) == 1 and not shift and (array := products[0].bare_array):
            return self._native(replace(array, words=words))
        whole = self._array(self._fresh(), products, words + (shift + 31) // 32)
        low = replace(whole, words=words)
        if shift:
            self._statement(self._on(low, "shift", whole.operand, f"{shift}u"))
        return self._native(low)

    def _array(self, name: str, products: Sequence[Product], words: int) -> Integer:
        """The sum modulo 2 ** (32 · words)."""
        array = Integer(name, sum(product.size for product in products), words, True)
        self.write(f"{array.declaration()};")
        self._accumulate(array, products, add=False)
        return array

    def _accumulate(self, array: Integer, products: Sequence[Product], add: bool) -> None:
        rest = list(products)
        if not add:
            small = [product for product in rest if product.is_native]
            start = small if are_native(small) else small[:1]
            if rest and not start and (copied := rest[0].bare_array):
                self._statement(self._on(array, "shift", self._declared(copied).operand, "0u"))
                del rest[0]
            else:
                self._statement(self._on(array, "set", expression(self.use, start, 0, 0)))
                rest = [product for product in rest if not any(product is each for each in start)]
        for product in rest:
            sign = self.status("MINUS" if product.negative else "PLUS")
            operation, *arguments = self._addition(product.factors, self._is_short(array))
            self._statement(self._on(array, operation, sign, *arguments))

    def _addition(self, factors: Sequence[Integer], is_short: bool) -> list[str]:
        """The helper that adds this product to an array, and its last arguments."""
        first, second = *factors, *[constant(1)] * (2 - len(factors))
        if (
            is_short
            and second.is_literal
            and second.size.bit_count() == 1
            and second.size < 1 << (32 * SHORT_WORDS)
        ):
            if not first.is_array:
                return ["add_shifted", first.text, f"{second.size.bit_length() - 1}u"]
            if second.size == 1:
                return ["add", self._declared(first).operand]
        both = sorted(map(self._declared, (first, second)), key=lambda factor: not factor.is_array)
        operation = ("add_pair", "add_scaled", "add_product")[sum(factor.is_array for factor in both)]
        return [operation, *(factor.operand if factor.is_array else factor.text for factor in both)]


def _scaled(form: SumOfProducts, bits: int) -> SumOfProducts:
    return tuple((c << bits, names) for c, names in form)
