"""Builds operations on exact integers. Each new value gets the narrowest storage that its interval allows."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import reduce
from math import prod

from mcufit.exact.interval import Interval, plus, times
from mcufit.exact.types import IntType, words_for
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
    stored,
)
from mcufit.ir.ops import Note
from mcufit.kernel import Output, Status
from mcufit.spec.channel import Channel

Value = Integer | str
"""A string is the key of one of a procedure's `values` or `sources`."""
Terms = Sequence[tuple[int, tuple[Value, ...]]]
"""A sum of products, each with a whole coefficient."""


def counts_of(name: str, channel: Channel, owner: str) -> Integer:
    """A count that is known, or promised, to be in its range."""
    return Integer(name, channel.range, channel.c_type, owner)


class Procedure:
    """The body of one function. Each of its `sources` defines a value when that is first used."""

    def __init__(self, values: Mapping[str, Integer] | None = None) -> None:
        self.ops: list[Statement] = []
        self.values = dict(values or {})
        self.sources: dict[str, Callable[[], Integer]] = {}
        self._products: dict[tuple[int, tuple[Value, ...]], Integer] = {}
        self._temporaries = 0

    def __getitem__(self, value: Value) -> Integer:
        if isinstance(value, Integer):
            return value
        if value not in self.values:
            self.values[value] = self.sources[value]()
        return self.values[value]

    def size_of(self, factors: Iterable[Value]) -> int:
        return prod(self[each].size for each in factors)

    def note(self, text: str) -> None:
        self.ops.append(Note(text))

    def remark(self, text: str) -> None:
        self.ops.append(Remark(text))

    def define(
        self,
        name: str,
        terms: Terms | Integer,
        *,
        shift: int = 0,
        span: Interval | None = None,
        c_type: IntType | None = None,
        wraps: bool = False,
    ) -> Integer:
        """A new constant: the sum, shifted down. `span` is a proven interval, which may beat the plain one.

        Without `c_type`, a sum that is just one value gives that value another name.
        """
        products = self._reduced(terms)
        value = lone_value(products)
        if not value or isinstance(value, RoutineCall | Constant) or shift or c_type:
            low, high = (end >> shift for end in _span_of(products))
            if span:
                low, high = span if wraps else (max(low, span[0]), min(high, span[1]))
            value = Integer(name, (low, high), c_type) if c_type else stored(name, (low, high))
            self.ops.append(Assign(value, products, shift, "constant", wraps))
        self.values[name] = value
        return value

    def declare(self, variable: Integer, terms: Terms | Integer, *, shift: int = 0) -> Integer:
        """A new variable, and its first value."""
        self.ops.append(Assign(variable, self._reduced(terms), shift, "variable"))
        return variable

    def assign(self, target: Value, terms: Terms | Integer, *, shift: int = 0, wraps: bool = False) -> None:
        """Store a sum in a variable that is proven to hold it."""
        self._products = {key: each for key, each in self._products.items() if self[target] not in key[1]}
        self.ops.append(Assign(self[target], self._reduced(terms), shift, wraps=wraps))

    def shrink(self, target: Value, fraction: int) -> None:
        """Multiply by fraction / 2 ** (the target's bits). An array may come out one less than the floor."""
        value = self[target]
        self.assign(value, [(fraction, (value,))], shift=value.type.bits)
        op = self.ops.pop()
        assert isinstance(op, Assign)
        self.ops.append(op._replace(is_rough=value.is_array and fraction > 1))

    def add(self, target: Value, terms: Terms) -> None:
        self.assign(target, [(1, (target,)), *terms])

    def divide(
        self, name: str, numerator: Terms, denominator: Terms, words: int, failure: Status | Integer
    ) -> Integer:
        """A quotient by a positive divisor, rounded towards zero. Return `failure` if the words cannot hold it."""
        divisor, most = self.define(f"{name}_divisor", denominator), (1 << (32 * words - 1)) - 1
        self.values[name] = stored(name, (-most, most))
        self.ops.append(Divide(self[name], self._reduced(numerator), divisor, failure))
        return self[name]

    def test(self, left: Value, relation: str, right: Value | int = 0) -> Comparison:
        value, other = self[left], integer(right) if isinstance(right, int) else self[right]
        is_held = value.type.holds(*other.span) if isinstance(right, int) else not other.is_array
        if other != integer(0) and (value.is_array or not is_held):
            less = (-right, ()) if isinstance(right, int) else (-1, (other,))
            value, other = self.define(self._fresh(), [(1, (value,)), less]), integer(0)
        return Comparison(value, relation, other)

    @contextmanager
    def _block(self) -> Iterator[list[Statement]]:
        """What is defined within it is forgotten after it, and so are the products that it may have outdated."""
        ops, values = self.ops, dict(self.values)
        self.ops = []
        yield self.ops
        self.ops, self.values, self._products = ops, values, {}

    @contextmanager
    def when(self, *tests: Comparison) -> Iterator[None]:
        """The operations within run only if all of the tests hold."""
        with self._block() as body:
            yield
        self.ops.append(If(tests, tuple(body)))

    def scope(self) -> AbstractContextManager[None]:
        """The values that are defined within it need no storage after it."""
        return self.when()

    @contextmanager
    def otherwise(self) -> Iterator[None]:
        """It follows a `when` directly."""
        branch = self.ops.pop()
        assert isinstance(branch, If)
        with self._block() as body:
            yield
        self.ops.append(branch._replace(otherwise=tuple(body)))

    def choose(
        self, variable: Integer, cases: Sequence[tuple[Comparison, Terms | Integer]], otherwise: Integer
    ) -> None:
        """A new variable: the value of the first case whose test holds. Only the value chosen need fit it."""
        options = tuple((test, self._reduced(terms)) for test, terms in cases)
        self.ops.append(Choose(variable, options, self._reduced(otherwise)))

    def leave_if(self, tests: Sequence[Comparison], outcome: Status | Integer, *, needs_all: bool = False) -> None:
        if tests:
            self.ops.append(If(tuple(tests), (Return(outcome),), needs_all=needs_all))

    def _outside(self, value: Integer, limits: Interval) -> list[Comparison]:
        """The tests that find a value past the limits, less those that its span rules out."""
        low, high = value.span
        below = [self.test(value, "<", limits[0])] if low < limits[0] else []
        return below + ([self.test(value, ">", limits[1])] if high > limits[1] else [])

    def confine(self, name: str, limits: Interval, failure: Status | Integer) -> Integer:
        """Return `failure` unless the value lies within the limits. From here on it is known to."""
        value = self[name]
        self.leave_if(self._outside(value, limits), failure)
        low, high = (min(max(end, value.span[0]), value.span[1]) for end in limits)
        self.values[name] = value = replace(value, span=(low, high))
        if value.is_array and words_for(value.size) <= 2:
            self.values[name] = self.define(self._fresh(), value, c_type=stored("", value.span).type)
        return self[name]

    def refuse(self, channels: Mapping[Integer, Channel], outcome: Status | Integer) -> None:
        """Return unless each checked count is a reading. Those with only the same upper limit share a test."""
        groups: dict[Integer, list[Comparison]] = {}
        for count, channel in channels.items():
            value = replace(count, span=count.type.span)
            tests = self._outside(value, channel.range) + [self.test(value, "==", mark) for mark in channel.marks]
            key = tests[0].right if [test.relation for test in tests] == [">"] else count
            groups[key] = groups.pop(key, []) + (tests if channel.checked else [])
        for tests in groups.values():
            self.leave_if(tests, outcome)

    def fill_result(self, outputs: Sequence[Output], fields: Sequence[Integer]) -> None:
        self.note("")
        for output, value in zip(outputs, fields, strict=True):
            self.assign(Integer(output.name, output.type.span, output.type, "result->"), value)

    def _fresh(self) -> str:
        self._temporaries += 1
        return f"t{self._temporaries}"

    def _reduced(self, terms: Terms | Integer) -> tuple[Product, ...]:
        """Products of at most two factors: the first value, and all the rest, which other products may share."""
        if isinstance(terms, Integer):
            return (Product(False, (terms,)),)
        constant = sum(c for c, values in terms if not values)
        products = [
            Product(c < 0, self._factors(abs(c), tuple(self[each] for each in values)))
            for c, values in terms
            if c and values
        ]
        if not products:
            return (Product(False, (integer(constant),)),)
        products += [Product(constant < 0, (integer(abs(constant)),))] * bool(constant)
        return tuple(sorted(products, key=lambda product: product.negative))

    def _factors(self, number: int, values: tuple[Integer, ...]) -> tuple[Integer, ...]:
        factors = values if number == 1 else (*values, integer(number))
        if len(factors) <= 2:
            return factors
        if (number, values[1:]) not in self._products:
            self._products[number, values[1:]] = self.define(self._fresh(), [(number, values[1:])])
        return values[0], self._products[number, values[1:]]


def _span_of(products: Iterable[Product]) -> Interval:
    total: Interval | None = 0, 0
    for negative, factors in products:
        sign: Interval | None = (-1, -1) if negative else (1, 1)
        total = plus(total, reduce(times, (factor.span for factor in factors), sign))
    assert total
    return total
