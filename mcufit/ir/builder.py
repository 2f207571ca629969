"""Builds a program one operation at a time, and is the interval checker of all of them.

Each variable has a span: the interval that its true, unwrapped value lies in, or None if that is unknown.
Adding and multiplying are right modulo the word whatever the span. Widening, shifting right and reading a
lane are right only if the span fits, so they raise `UnfitError` otherwise, and the schedule is dropped.

An output's name only ever ends a variable's, after a word for its role, so that no two can come out alike.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Literal

from mcufit.cores import Isa
from mcufit.exact.interval import Interval, fits, plus, times
from mcufit.exact.types import INT16, INT32, INT64, UINT16, UINT32, UINT64, IntType
from mcufit.ir.ops import Add, Dual, Flip, Loop, Op, Operand, PackedAdd, Set, Swap, Upper

Value = str | Operand
Terms = list[tuple[int, Value]]  # each a factor, and what it multiplies


class UnfitError(Exception):
    """This schedule cannot reach the plan's integers."""


def is_power_of_two(value: int) -> bool:
    return abs(value).bit_count() == 1


def _signedness(span: Interval | None, signed: IntType, unsigned: IntType) -> bool:
    if fits(span, signed) or fits(span, unsigned):
        return fits(span, signed)
    raise UnfitError


class Builder:
    """The operations so far, for one instruction set; None stands for portable C."""

    def __init__(self, isa: Isa | None) -> None:
        self.isa = isa
        self.ops: list[Op] = []
        self.spans: dict[str, Interval | None] = {}
        self.lane_spans: dict[str, Interval | None] = {}  # of packed words: one interval covers both lanes
        self.wide: set[str] = set()
        self.borrowers: set[str] = set()  # packed words that are low + 65536 · high, whatever the signs

    def define(
        self, name: str, span: Interval | None, *, wide: bool = False, lanes: Interval | None = None
    ) -> str:
        self.spans[name], self.lane_spans[name] = span, lanes
        self.borrowers.discard(name)
        (self.wide.add if wide else self.wide.discard)(name)
        return name

    def forget(self, *names: str) -> None:
        """These variables start afresh when they are next written."""
        for name in names:
            self.spans.pop(name, None)
            self.lane_spans.pop(name, None)

    def so_far(self, name: str) -> str | Literal[0]:
        """The accumulator, or zero if nothing has been added to it."""
        return name if name in self.spans else 0

    def copied(self, target: str, word: str) -> str:
        self.ops.append(Add(target, 0, 1, Operand(word)))
        return self.define(target, self.spans[word], lanes=self.lane_spans[word])

    def set(
        self, target: str, value: int, *, wide: bool = False, lanes: Interval | None = None, is_pair: bool = False
    ) -> str:
        self.ops.append(Set(target, value, wide, is_pair or lanes is not None))
        return self.define(target, (value, value), wide=wide, lanes=lanes)

    def span(self, value: Value | int) -> Interval | None:
        if isinstance(value, int):
            return value, value
        if isinstance(value, str):
            return self.spans[value]
        if self.lane_spans[value.name] and (value.shift or value.width):
            return self.lane_spans[value.name]
        if value.width:
            return 0, (1 << value.width) - 1
        span = self.spans[value.name]
        return span and (span[0] >> value.shift, span[1] >> value.shift)

    def bits(self, value: Value, shift: int, width: int | None = None) -> Operand:
        """floor(value / 2**shift), or only the low `width` bits of that."""
        operand = self.operand(value)
        size = 64 if operand.wide else 32
        signed = _signedness(self.spans[operand.name], *((INT64, INT64) if operand.wide else (INT32, UINT32)))
        signed &= not (operand.wide and fits(self.spans[operand.name], UINT64))
        shift += operand.shift
        if operand.width or shift + (width or 1) > size:
            raise UnfitError
        return Operand(operand.name, shift, width, signed and not width, operand.wide)

    def lane(self, pair: str, *, high: bool) -> Operand:
        if high and pair in self.borrowers:
            raise UnfitError
        signed = not fits(self.lane_spans[pair], UINT16) and _signedness(self.lane_spans[pair], INT16, UINT16)
        return Operand(pair, 16, None, signed) if high else Operand(pair, 0, 16, signed)

    def add(self, target: str, base: Value | int, factor: int | str, source: Value, *, wide: bool = False) -> str:
        """target = base + factor · source."""
        operand = self.operand(source, wide)
        start = base if isinstance(base, int) else self.operand(base, wide)
        product = times(self.span(factor), self.span(operand))
        span = plus(self.span(start), product)
        is_shift = isinstance(factor, int) and is_power_of_two(factor)
        if wide and not is_shift:
            if not (operand.wide or fits(self.span(factor), INT32)):
                return self.add(target, start, factor, self.add("widened", 0, 1, operand, wide=True), wide=True)
            if self.isa in (Isa.BASELINE, Isa.MAINLINE) and not operand.wide and fits(product, INT32):
                return self.add(target, start, 1, self.add("product", 0, factor, operand), wide=True)
        elif self.isa in (Isa.MAINLINE, Isa.DSP) and not (start or is_shift or wide) and isinstance(factor, int):
            # One shifted add, where a constant and MUL take two.
            if is_power_of_two(factor - 1):
                self.add(target, operand, factor - 1, operand)
                return self.define(target, span)
            if factor > 0 and is_power_of_two(factor + 1) and target != operand.name:
                self.add(target, self.add(target, 0, factor + 1, operand), -1, operand)
                return self.define(target, span)
        elif self.isa is Isa.MAINLINE and start and isinstance(factor, int) and not is_shift:
            # Two shifted adds take two cycles, where a constant and MLA take three.
            low = factor & -factor
            for digit in (low, -low):
                if is_power_of_two(factor - digit) and target != operand.name and not wide:
                    self.add(target, self.add(target, start, digit, operand), factor - digit, operand)
                    return self.define(target, span)
        self.ops.append(
            Add(target, start, factor, operand, wide, span=self.span(operand) if wide and not is_shift else None)
        )
        return self.define(target, span, wide=wide)

    def multiply_add(self, target: str, factor: str, source: Value, *, subtract: bool) -> str:
        """target ± factor · source, in a word."""
        base = Operand(target) if target in self.spans else 0
        self.ops.append(Add(target, base, factor, self.operand(source), subtract=subtract))
        return self.define(target, None)

    def combine(
        self, target: str, terms: Sequence[tuple[int, Value]], constant: int = 0, *, wide: bool = False
    ) -> Value:
        """constant + Σ factor · value, in `target` unless it is one of the values as it stands.

        `target` itself may only be the first term.
        """
        terms = [(factor, value) for factor, value in terms if factor]
        if not terms:
            return self.set(target, constant, wide=wide)
        by_size: dict[int, Terms] = defaultdict(list)
        for factor, value in terms:
            by_size[abs(factor)].append((factor, value))
        if not wide and len(terms) > len(by_size):
            terms = []
            for size, ((factor, value), *others) in by_size.items():
                if size > 1 and others:  # terms of one size share a multiply
                    for other_factor, other in others:
                        value = self.add(f"times{size}", value, other_factor // factor, other)
                    others = []
                terms += [(factor, value), *others]
        if self.operand(terms[0][1]).name != target:
            terms.sort(key=lambda term: (term[0] != 1 or self._is_field(term[1]), term[0] < 0))
        total: Value | int = constant
        if terms[0][0] == 1 and (not constant or self.operand(terms[0][1]).name == target):
            total = terms.pop(0)[1]
            if constant:
                total = self.add(target, constant, 1, total, wide=wide)
        for factor, value in terms:
            total = self.add(target, total, factor, value, wide=wide)
        assert not isinstance(total, int)
        return total

    def named(self, target: str, value: Value, *, wide: bool = False, known: Interval | None = None) -> str:
        """The value in a variable of that name. `known` is its exact span, where intervals would lose it."""
        if value != target:
            self.add(target, 0, 1, value, wide=wide)
        if known:
            self.spans[target] = known
        return target

    def packed(
        self, target: str, left: str, right: str, *, subtract: bool = False, borrowing: bool = False
    ) -> str:
        """left ± right, lane by lane. With `borrowing` the low lane may borrow, until it is `repaid`."""
        sign = -1 if subtract else 1
        lanes = plus(self.lane_spans[left], times(self.lane_spans[right], (sign, sign)))
        if not subtract and all(fits(s, UINT16) for s in (lanes, self.lane_spans[left], self.lane_spans[right])):
            self.ops.append(Add(target, Operand(left), 1, Operand(right)))  # nothing carries between lanes
        elif self.isa is Isa.DSP:
            self.ops.append(PackedAdd(target, left, right, subtract))
        elif borrowing and all(
            name in self.borrowers or fits(self.lane_spans[name], UINT16) for name in (left, right)
        ):
            self.ops.append(Add(target, Operand(left), sign, Operand(right)))
            self.borrowers.add(self.define(target, None, lanes=lanes))
            return target
        else:
            raise UnfitError
        return self.define(target, None, lanes=lanes)

    def repaid(self, target: str, pair: str, low: str) -> str:
        """A pair that was subtracted whole, less its low lane: the high one gets back what that borrowed."""
        self.ops.append(Add(target, Operand(pair), -1, Operand(low)))
        return self.define(target, None, lanes=self.lane_spans[pair])

    def swapped(self, target: str, pair: str) -> str:
        self.ops.append(Swap(target, pair))
        return self.define(target, None, lanes=self.lane_spans[pair])

    def flipped(self, target: str, pair: str) -> str:
        if not fits(self.lane_spans[pair], UINT16):
            raise UnfitError
        self.ops.append(Flip(target, pair))
        return self.define(target, None, lanes=plus(self.lane_spans[pair], (INT16.low, INT16.low)))

    def dual(
        self,
        target: str,
        base: str | None,
        pair: str,
        weights: str,
        *,
        wide: bool = False,
        exchanged: bool = False,
        difference: bool = False,
    ) -> str:
        """target = base + both lanes of the pair times those of the weights."""
        if not (
            self.isa is Isa.DSP and fits(self.lane_spans[pair], INT16) and fits(self.lane_spans[weights], INT16)
        ):
            raise UnfitError
        product = times(self.lane_spans[pair], self.lane_spans[weights])
        span = plus(
            plus(product, times(product, (-1, -1)) if difference else product),
            self.spans[base] if base else (0, 0),
        )
        self.ops.append(Dual(target, base, pair, weights, wide, exchanged, difference))
        return self.define(target, span, wide=wide)

    def upper(self, target: str, base: str | None, factor: str, source: str, *, rounding: bool) -> str:
        """target = base + (factor · source + 2**31 if rounding) >> 32."""
        if not (self.isa is Isa.DSP and fits(self.spans[factor], INT32) and fits(self.spans[source], INT32)):
            raise UnfitError
        product = times(self.spans[factor], self.spans[source])
        high = product and ((product[0] + (rounding << 31)) >> 32, (product[1] + (rounding << 31)) >> 32)
        self.ops.append(Upper(target, base, factor, source, rounding))
        return self.define(target, plus(high, self.span(base or 0)))

    @contextmanager
    def loop(self, times: int, steps: Mapping[str, int], carried: Mapping[str, Interval | None]) -> Iterator[None]:
        """Operations made inside repeat. `carried` has what they change, with spans that cover all rounds."""
        outer, self.ops = self.ops, []
        self.spans |= carried
        self.lane_spans |= dict.fromkeys(carried)
        yield
        self.spans |= carried
        self.ops = [*outer, Loop(times, tuple(self.ops), tuple(steps.items()))]

    def _is_field(self, value: Value) -> bool:
        return isinstance(value, Operand) and bool(value.shift or value.width)

    def operand(self, value: Value, widened: bool = False) -> Operand:
        """The value as an operation reads it."""
        if isinstance(value, Operand):
            return value
        if value in self.wide:
            return Operand(value, wide=True)
        return Operand(value, signed=not widened or _signedness(self.spans[value], INT32, UINT32))
