"""Operations on exact integers as C: in signed types, in unsigned ones that wrap, or by multi-word helpers."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import Enum, auto
from textwrap import indent

from mcufit.cgen.helpers import Helpers
from mcufit.cgen.names import local
from mcufit.cgen.products import exponent_of, wide_product
from mcufit.cgen.text import comment, literal
from mcufit.exact.interval import fits
from mcufit.exact.types import INT32, INT64, SHORT_WORDS, UINT32, UINT64, IntType, words_for
from mcufit.ir.integers import (
    Assign,
    Choose,
    Comparison,
    Constant,
    Divide,
    If,
    Integer,
    Product,
    Remark,
    Return,
    RoutineCall,
    Statement,
    integer,
    lone_value,
    reads,
)
from mcufit.ir.ops import Note
from mcufit.kernel import Status

PRODUCTS = ("add_pair", "add_scaled", "add_product")  # by how many of the two factors are arrays
_SHORT_BITS = 32 * SHORT_WORDS
_FIXED_MULTIPLIES = 24  # past so many, a helper of its own gains a product too little for its flash
_SUM_COLUMNS = 80  # past these, the next term starts a line


class Unrolled(Enum):
    """Which operations on arrays of a few words use helpers with no loops."""

    NONE = auto()
    ALL_BUT_PRODUCTS = auto()
    ALL = auto()
    LONG_TOO = auto()  # and products take the helper that is quickest for their lengths, which costs flash


def statements(ops: Sequence[Statement], use: Helpers, *, unroll: Unrolled = Unrolled.NONE) -> list[str]:
    """The lines of one function's operations."""
    printer = _IntegerPrinter(use, unroll)
    printer.block(ops)
    return [line for text in printer.lines for line in text.split("\n")]


def body(ops: Sequence[Statement], *parameters: str, use: Helpers, unroll: Unrolled = Unrolled.NONE) -> str:
    """The same, indented for a template. Compilers are told which of these parameters go unread."""
    read = {value.owner.removesuffix("->") or value.name for value in reads(ops)}
    lines = [f"(void){name};" for name in parameters if name and name not in read]
    return "\n".join(_indented(lines + statements(ops, use, unroll=unroll)))


def declaration(value: Integer, name: str = "") -> str:
    name = name or value.name
    return f"uint32_t {name}[{value.words}]" if value.is_array else f"{value.type.c_name} {name}"


def _indented(lines: Iterable[str]) -> list[str]:
    return [indent(line, "    ") for line in lines]


def _size(products: Iterable[Product]) -> int:
    return sum(product.size for product in products)


def _are_scalar(products: Iterable[Product]) -> bool:
    return not any(factor.is_array for product in products for factor in product.factors)


def _are_native(products: Sequence[Product]) -> bool:
    """Whether every partial sum fits 64 bits."""
    lone = lone_value(products)
    return _are_scalar(products) and (fits(lone.span, INT64) if lone else _size(products) <= INT64.high)


def _long_and_word(*factors: Integer) -> tuple[Integer, Integer] | None:
    """Two variables, if the second fits one word and the first two."""
    word, other = sorted(factors, key=lambda factor: factor.size)
    are_variables = not any(each.is_array or isinstance(each, Constant) for each in factors)
    return (other, word) if are_variables and fits(word.span, INT32) else None


def _words_of(value: Integer) -> int:
    return value.words if value.is_array else 1 if fits(value.span, INT32) else 2


def _has_fixed_product(one: Integer, other: Integer) -> bool:
    return one.is_array and one.words * _words_of(other) <= _FIXED_MULTIPLIES


def _width(products: Sequence[Product]) -> IntType:
    """The signed type that holds every factor and partial sum, of products that are native."""
    sizes = [_size(products), *(factor.size for product in products for factor in product.factors)]
    return INT32 if max(sizes) <= INT32.high else INT64


class _IntegerPrinter:
    def __init__(self, use: Helpers, unroll: Unrolled) -> None:
        self.lines: list[str] = []
        self._use, self._unroll = use, unroll
        self._tables: dict[tuple[int, IntType], str] = {}  # the wide constants that are in scope
        self._temporaries = 0

    def block(self, ops: Iterable[Statement]) -> None:
        for op in ops:
            match op:
                case Note() | Remark():
                    self.lines += [""] * bool(self.lines and isinstance(op, Note))
                    self.lines += [comment(op.text)] if op.text else []
                case Assign():
                    self._assign_array(op) if op.target.is_array else self._assign(op)
                case Divide():
                    self._divide(op)
                case If():
                    self._branch(self._condition(op) if op.tests else "", op.body, op.otherwise)
                case Choose():
                    self._choose(op)
                case Return(value=Status() as status):
                    self.lines.append(f"return {self._macro(status.name)};")
                case Return(value=Integer() as value):
                    self.lines.append(f"return {self._as(value, op.type)};")

    def _branch(self, condition: str, body: Sequence[Statement], otherwise: Sequence[Statement] = ()) -> None:
        lines, tables = self.lines, self._tables
        for head, ops in [
            (f"if ({condition}) {{" if condition else "{", body),
            *[("} else {", otherwise)] * bool(otherwise),
        ]:
            self.lines, self._tables = [], dict(tables)
            self.block(ops)
            lines += [head, *_indented(self.lines)]
        self.lines, self._tables = [*lines, "}"], tables

    def _choose(self, op: Choose) -> None:
        """One conditional expression, where each sum is a value or the negative of one that fits the type."""
        c_type, declared = op.target.type, declaration(op.target, self._text(op.target))
        sums = [*(products for _, products in op.cases), op.otherwise]
        if op.target.is_array or any(each[1:] or each[0].factors[1:] for each in sums):
            self.lines.append(f"{declared};")
            self.block([op.as_branches()])
            return
        *texts, text = ("-" * sign + self._as(value, c_type, exactly=True) for ((sign, (value,)),) in sums)
        for (test, _), chosen in zip(reversed(op.cases), reversed(texts), strict=True):
            text = f"({self._test(test)}) ? {chosen} : {f'({text})' if '?' in text else text}"
        self.lines.append(f"const {declared} = {text};")

    def _condition(self, op: If) -> str:
        tests, mask = op.tests, op.tests[0].right
        is_mask = isinstance(mask, Constant) and exponent_of((mask.span[0] + 1,) * 2) is not None
        are_alike = all(test[1:] == (">", mask) and not test.left.type.signed for test in tests)
        if tests[1:] and is_mask and are_alike and not op.needs_all:  # one test finds a high bit in any
            return f"({' | '.join(self._text(test.left) for test in tests)}) > {self._as(mask, UINT64)}"
        texts = [f"({self._test(test)})" if tests[1:] else self._test(test) for test in tests]
        return (" && " if op.needs_all else " || ").join(texts)

    def _test(self, test: Comparison) -> str:
        left, relation, right = test
        if left.is_array:
            return f"{self._on(left, 'sign')} {relation} 0"
        if isinstance(right, Constant):
            return f"{self._text(left)} {relation} {self._as(right, left.type)}"
        c_type = IntType(64, left.type.signed or right.type.signed)
        return f"{self._as(left, c_type)} {relation} {self._as(right, c_type)}"

    def _macro(self, name: str) -> str:
        return f"{self._use.prefix}_{name}".upper()

    def _helper(self, name: str, *arguments: str) -> str:
        return f"{self._use(name)}({', '.join(arguments)})"

    def _text(self, value: Integer) -> str:
        if isinstance(value, RoutineCall):
            return self._helper(value.name, *map(self._as, value.arguments, value.parameter_types))
        return value.owner + value.name if value.owner else local(value.name, self._use.prefix)

    def _as(self, value: Integer, c_type: IntType, *, exactly: bool = False) -> str:
        """The value modulo the type. Unless `exactly`, widening is left to C."""
        if isinstance(value, Constant):
            if value.name:
                return f"({c_type.c_name})" * (c_type.bits < 32) + self._macro(value.name)
            return literal(c_type.wrap(value.span[0]), c_type)
        text, own = self._text(value), value.type
        if value.is_array and c_type.bits > 32:
            text, own = self._helper("wide_int64", text), INT64
        elif value.is_array:
            text, own = f"{text}[0]", UINT32
        widens = own.signed == c_type.signed and own.bits < c_type.bits and not exactly
        return text if own == c_type or widens else f"({c_type.c_name}){text}"

    # ---- Sums in C's own types ----

    def _assign(self, op: Assign) -> None:
        target, products, shift = op.target, op.products, op.shift
        c_type, name = target.type, self._text(target)
        word = IntType(max(32, c_type.bits), c_type.signed)
        lone, width = lone_value(products), max(_width(products), word, key=lambda each: each.bits)
        is_native = _are_native(products) and not op.wraps and (shift or width == word)
        if isinstance(lone, Constant) and shift:
            text, own = self._as(integer(lone.span[0] >> shift), c_type), c_type
        elif lone and not shift:
            text, own = self._as(lone, c_type), c_type
        elif lone and not lone.is_array and word.bits <= lone.type.bits > shift:
            text, own = f"{self._text(lone)} >> {shift}", lone.type
        elif is_native and not shift and c_type == width and lone_value(products[:1]) == target:
            subtracts = len(products) == 2 and products[1].negative
            text = (
                self._product(products[1], width, is_alone=True) if subtracts else self._sum(products[1:], width)
            )
            self.lines.append(f"{name} {'-' if subtracts else '+'}= {text};")
            return
        elif is_native or (_are_scalar(products) and shift + word.bits <= 64):
            own = width if is_native else UINT32 if shift + word.bits <= 32 else UINT64
            text = self._sum(products, own)
            text = f"({text}) >> {min(shift, own.bits - 1)}" if shift else text
        else:
            whole = self._shifted(products, shift, target.words)
            low = replace(whole, type=IntType(32 * target.words, True))
            if shift:
                self._run(low, "shift", self._operand(whole), f"{shift}u")
            text, own = self._as(low, c_type), c_type
        head = "const " * (op.declares == "constant") + declaration(target, name) if op.declares else name
        self.lines.append(f"{head} = {text if own == c_type else f'({c_type.c_name})({text})'};")

    def _sum(self, products: Sequence[Product], c_type: IntType) -> str:
        """In a signed type that holds every partial sum, or an unsigned one in which they wrap."""
        text = "" if products and (c_type.signed or not products[0].negative) else literal(0, c_type)
        for product in products:
            term = self._product(product, c_type, is_alone=len(products) == 1 and not product.negative)
            space = "\n    " if len(text.rpartition("\n")[2] + term) > _SUM_COLUMNS else " "
            text += f"{space}{'-' if product.negative else '+'} {term}" if text else "-" * product.negative + term
        return text

    def _product(self, product: Product, c_type: IntType, is_alone: bool) -> str:
        """Without its sign."""
        negative, factors = product
        first, last = self._as(factors[0], c_type, exactly=True), factors[-1]
        if len(factors) == 1:
            return first
        bits = exponent_of(last.span) if isinstance(last, Constant) else None
        if bits is not None and bits < c_type.bits and not c_type.signed:
            text = f"{first} << {bits}"
        elif c_type.bits == 32 or (bits is not None and c_type.signed and not negative):
            # GCC -Os would fold a minus into the power of two, and then call a library to multiply by that.
            text = f"{first} * {self._as(last, c_type, exactly=True)}"
        else:
            left, right = (self._as(each, INT32 if fits(each.span, INT32) else INT64) for each in factors)
            return "(uint64_t)" * (not c_type.signed) + wide_product(
                self._use, left, factors[0].span, right, last.span
            )
        return text if is_alone else f"({text})"

    def _divide(self, op: Divide) -> None:
        target, products, divisor, failure = op
        quotient, (negative, factors) = target, products[0]
        bits = exponent_of(factors[-1].span) if len(products) == 1 and len(factors) == 2 else None
        kept = min(bits or 0, 31)  # of a shift that the helper makes
        if bits:
            products = (Product(negative, (factors[0], *[integer(1 << (bits - kept))] * (bits > kept))),)
        if target.words == 1 and not divisor.is_array and _are_native(products):
            if not (dividend := lone_value(products)):
                dividend = Integer(f"{target.name}_dividend", INT64.span, INT64)
                self._assign(Assign(dividend, products, declares="constant"))
            helper, arguments = "quotient", [self._operand(dividend), f"{kept}u"]
        else:
            rest = self._array(op.products, words_for(_size(op.products)))
            if target.words == 2 and not divisor.is_array and rest.words <= SHORT_WORDS:
                helper = "long_quotient"
                arguments = [self._helper("wide_half", self._operand(rest), at) for at in ("0u", "2u")]
            else:
                helper, arguments = "wide_divide", [self._operand(rest)]
                if not divisor.is_array:
                    divisor = self._array([Product(False, (divisor,))], words_for(divisor.size))
                if not target.is_array:
                    quotient = replace(target, name=self._fresh(), is_array=True)
        self.lines.append(f"{declaration(quotient, self._text(quotient))};")
        into = self._operand(quotient) if quotient.is_array else f"&{self._text(quotient)}"
        self._branch(f"{self._helper(helper, into, *arguments, self._operand(divisor))} == 0", [Return(failure)])
        if quotient != target:
            self._assign(Assign(target, (Product(False, (quotient,)),), declares="constant"))

    # ---- Sums in arrays of words ----

    def _assign_array(self, op: Assign) -> None:
        target, products, shift = op.target, op.products, op.shift
        if op.declares:
            self.lines.append(f"{declaration(target, self._text(target))};")
        adds = lone_value(products[:1]) == target
        match products:
            case [Product(False, (_, Constant() as factor))] if op.is_rough:
                helper = self._use(
                    f"times_fraction{target.words}", "high_words", length=target.words, is_signed=False
                )
                table = self._table(factor, UINT32, target.words)
                self.lines.append(f"{helper}({self._text(target)}, {self._text(target)}, {table});")
            case _ if shift or any(target in product.factors for product in products[adds:]):
                self._run(
                    target, "shift", self._operand(self._shifted(products, shift, target.words)), f"{shift}u"
                )
            case _:
                self._accumulate(target, products[1:] if adds else self._start(target, products))

    def _fresh(self) -> str:
        self._temporaries += 1
        return f"wide{self._temporaries}"

    def _shifted(self, products: Sequence[Product], shift: int, words: int) -> Integer:
        """A sum that will be shifted into so many words. Words above those that reach them are never computed."""
        return self._array(products, max(words, min(words_for(_size(products)), words + (shift + 31) // 32)))

    def _array(self, products: Sequence[Product], words: int) -> Integer:
        """The sum modulo 2 ** (32 · words), in a new array."""
        c_type = IntType(32 * words, True)
        array = Integer(self._fresh(), c_type.span, c_type, is_array=True)
        self._assign_array(Assign(array, tuple(products), declares="variable"))
        return array

    def _start(self, array: Integer, products: Sequence[Product]) -> Sequence[Product]:
        """Set the array to as much of the sum as one step can, and return the rest."""
        small = [place for place, product in enumerate(products) if _are_native([product])]
        if not small and (copied := lone_value(products[:1])):
            self._run(array, "shift", self._operand(copied), "0u")
            return products[1:]
        taken = small if _are_native([products[place] for place in small]) else small[:1]
        start = [products[place] for place in taken]
        value = self._sum(start, _width(start))
        if self._unroll is Unrolled.LONG_TOO and not self._is_short(array):
            self.lines.append(f"{self._helper('long_set', self._operand(array), value)};")
        else:
            self._run(array, "set", value)
        return [product for place, product in enumerate(products) if place not in taken]

    def _accumulate(self, array: Integer, products: Sequence[Product]) -> None:
        for negative, factors in products:
            self._use("wide")
            part, (first, second) = array, (*factors, integer(1))[:2]
            if isinstance(last := factors[-1], Constant) and (last.is_array or not self._is_short(array)):
                # A constant's low words that are zero leave those of the sum as they are.
                skipped = min(((last.size & -last.size).bit_length() - 1) // 32, array.words - 1)
                if skipped > 0:
                    part, rest = self._upper_words(array, skipped), integer(last.span[0] >> 32 * skipped)
                    first, second = (*factors[:-1], rest, integer(1))[:2]
            self._add_product(part, self._macro("MINUS" if negative else "PLUS"), first, second)

    def _upper_words(self, array: Integer, skipped: int) -> Integer:
        c_type = IntType(32 * (array.words - skipped), True)
        text = self._text(array)
        is_part = text.startswith("&")  # of a longer array
        name = f"{text[1:-1]} + {skipped}]" if is_part else f"{text}[{skipped}]"
        return Integer(name, c_type.span, c_type, "&", is_array=True)

    def _add_product(self, array: Integer, sign: str, first: Integer, second: Integer) -> None:
        is_short, is_fast = self._is_short(array), self._unroll in (Unrolled.ALL, Unrolled.LONG_TOO)
        bits = exponent_of(second.span) if is_short and isinstance(second, Constant) else None
        one, other = sorted((first, second), key=lambda factor: not factor.is_array)
        if bits is not None and bits < _SHORT_BITS and not first.is_array:
            self._run(array, "add_shifted", sign, self._operand(first), f"{bits}u")
        elif bits == 0:
            self._run(array, "add", sign, self._operand(first))
        elif is_fast and bits is not None and bits < 64:
            self._run(array, "add_moved", sign, self._operand(first), f"{bits}u")
        elif self._unroll is Unrolled.LONG_TOO and is_short and max(first.size, second.size) <= 1 << 62:
            self._add_split_product(array, sign, *sorted((first, second), key=lambda factor: -factor.size))
        elif is_fast and is_short and (pair := _long_and_word(first, second)):
            self._run(array, "add_word", sign, self._operand(pair[0]), self._as(pair[1], INT32))
        elif self._unroll is Unrolled.LONG_TOO and one.is_array and other == integer(1):
            self.lines.append(f"{self._helper('long_add', self._operand(array), sign, self._operand(one))};")
        elif self._unroll is Unrolled.LONG_TOO and not is_short and _has_fixed_product(one, other):
            self._add_fixed_product(array, sign, one, other)
        else:
            self._run(array, PRODUCTS[one.is_array + other.is_array], sign, *map(self._operand, (one, other)))

    def _add_split_product(self, array: Integer, sign: str, one: Integer, other: Integer) -> None:
        is_word = fits(other.span, INT32)
        helper = self._use("short_add_64_32" if is_word else "short_add_64_64", "short_add_split", is_word=is_word)
        a, b = self._as(one, INT64), self._as(other, INT32 if is_word else INT64)
        self.lines.append(f"{helper}({self._operand(array)}, {sign}, {a}, {b});")

    def _add_fixed_product(self, array: Integer, sign: str, one: Integer, other: Integer) -> None:
        lengths = {"length": array.words, "a_length": one.words, "b_length": _words_of(other)}
        name = "add_product_{length}_{a_length}_{b_length}".format(**lengths)
        helper = self._use(name, "fixed_product", **lengths, is_array=other.is_array)
        b = self._words(other) if other.is_array else self._as(other, IntType(32 * _words_of(other), True))
        self.lines.append(f"{helper}({self._text(array)}, {sign}, {self._words(one)}, {b});")

    def _words(self, array: Integer) -> str:
        return self._table(array, UINT32, array.words) if isinstance(array, Constant) else self._text(array)

    def _operand(self, value: Integer) -> str:
        """As a helper takes it: an int64_t, or an array and its length."""
        if not value.is_array:
            assert fits(value.span, INT64)
            return self._as(value, INT64)
        return f"{self._words(value)}, {value.words}u"

    def _table(self, constant: Integer, word: IntType, length: int) -> str:
        if (key := (constant.span[0], word)) not in self._tables:
            name = self._tables[key] = self._fresh()
            words = ", ".join(f"0x{word.wrap(key[0] >> (word.bits * i)):X}u" for i in range(length))
            self.lines.append(f"static const {word.c_name} {name}[{length}] = {{{words}}};")
        return self._tables[key]

    def _is_short(self, array: Integer) -> bool:
        return self._unroll is not Unrolled.NONE and array.words <= SHORT_WORDS

    def _on(self, array: Integer, operation: str, *arguments: str) -> str:
        is_looped = self._unroll is Unrolled.ALL_BUT_PRODUCTS and operation in PRODUCTS
        family = "short" if self._is_short(array) and not is_looped else "wide"
        return self._helper(f"{family}_{operation}", self._operand(array), *arguments)

    def _run(self, array: Integer, operation: str, *arguments: str) -> None:
        self.lines.append(f"{self._on(array, operation, *arguments)};")
