"""The plan's sums one sample at a time, as a ring and a stream need them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import comb
from typing import NamedTuple

from mcufit.cgen.helpers import Helpers
from mcufit.cgen.text import literal
from mcufit.cores import Core, Isa
from mcufit.exact.interval import Interval, fits_word
from mcufit.exact.types import INT16, INT32, INT64, UINT32, UINT64, IntType, narrowest
from mcufit.fits.window.plan import Sum, WindowPlan
from mcufit.fits.window.structure import level_factors, level_weights
from mcufit.schedule.reader import has_pairs, lanes_word

_WORDS_IN_A_PASS = 4  # of accumulators: more would not stay in registers on Armv6-M
_MOST_MIRRORED = 1024  # samples; a longer window is not worth twice the RAM


class Ranged(NamedTuple):
    """A C expression, and the range of its true value."""

    text: str
    span: Interval
    type: IntType | None = None  # where no cast is needed to get it


def _word(wide: bool) -> IntType:
    return UINT64 if wide else UINT32


def _constant(value: int) -> Ranged:
    return Ranged(literal(value, INT64), (value, value))


def _as(c_type: IntType, value: Ranged) -> str:
    low, high = value.span
    if low == high and value.text == _constant(low).text:
        return literal(c_type.wrap(low), c_type)
    return value.text if value.type is c_type else f"({c_type.c_name}){value.text}"


def product(use: Helpers, left: Ranged, right: Ranged, wide: bool) -> str:
    """The product as an unsigned word, by the cheapest multiply that is exact."""
    if left.span == (1, 1):
        return _as(_word(wide), right)
    if left.span[0] == left.span[1] and left.span[0].bit_count() == 1 and 1 < left.span[0] < 1 << 32:
        return f"({_as(_word(wide), right)} << {left.span[0].bit_length() - 1})"
    if not wide:
        factor = _as(UINT32, left)
        if left.span[0] == left.span[1] and left.span[0].bit_count() > 2 and not use.options.portable:
            factor = f"{use('barrier')}({factor})"  # or it becomes a longer chain of shifts
        return f"({factor} * {_as(UINT32, right)})"
    corners = [a * b for a in left.span for b in right.span]
    c_type = INT32 if INT32.holds(*left.span) and INT32.holds(*right.span) else INT64
    helper = f"multiply_s{c_type.bits}"
    if c_type is INT32 and INT32.holds(min(corners), max(corners)):
        helper = "multiply_small"
    elif c_type is INT32 and INT16.holds(*right.span):
        helper = "multiply_short"
    return f"(uint64_t){use(helper)}({_as(c_type, left)}, {_as(c_type, right)})"


def accumulated(use: Helpers, target: str, operator: str, value: str) -> str:
    """`target operator= value`, held in its place among the other sums."""
    if use.options.portable:
        return f"{target} {operator}= {value};"
    return f"{target} = {use('barrier')}({target} {operator} {value});"


def entering(plan: WindowPlan) -> Interval:
    """What a stream's sums must be exact for. A refused sample enters as zero, and an unchecked one as it is."""
    signal = plan.signal
    low, high = signal.range if signal.checked else (signal.c_type.low, signal.c_type.high)
    return min(low, 0), max(high, 0)


def has_signed_pairs(plan: WindowPlan, core: Core | None) -> bool:
    """Whether the C may use the DSP extension's dual multiplies, and they read two samples rightly."""
    has_dsp = core is None or core.isa in (Isa.DSP, Isa.HELIUM)
    return has_dsp and has_pairs(plan) and INT16.holds(*plan.signal.range)


class DualStep(NamedTuple):
    """A level after four more samples: what the levels carry into it, and its weights on their two pairs."""

    carried: str
    older: int
    newer: int


class SlidingLevels:
    """Running sums for a polynomial: level k weighs a sample of some age by C(age + k, k)."""

    def __init__(self, plan: WindowPlan, use: Helpers, signed_pairs: bool) -> None:
        assert plan.degree is not None
        self._signed_pairs = signed_pairs
        self._plan, self._use, self._sample = plan, use, entering(plan)
        counts = [comb(plan.length + k, k + 1) for k in range(plan.degree + 1)]
        self._spans = [(self._sample[0] * count, self._sample[1] * count) for count in counts]
        # A narrow sum needs its levels only modulo 2**32. A wide one needs them whole.
        needed = max((total.degree or 0 for total in plan.sums if total.wide), default=-1)
        self.types = [_word(k <= needed and not fits_word(span)) for k, span in enumerate(self._spans)]

    def add(self, sample: str, leaving: str = "") -> Iterator[str]:
        """Statements that take a sample into `levels`, and drop the one that has left the window, if any."""
        below = Ranged(sample, self._sample)
        for k, c_type in enumerate(self.types):
            wide = c_type is UINT64
            change = self._level(k - 1, wide, raw=True) if k else _as(c_type, below)
            if leaving:
                weight = _constant(comb(self._plan.length + k - 1, k))
                change += f" - {product(self._use, weight, Ranged(leaving, self._sample), wide)}"
            level = f"levels->level{k}"
            yield f"{level} += {change};" if leaving or wide else accumulated(self._use, level, "+", change)

    @property
    def lanes(self) -> list[DualStep]:
        """Empty unless dual multiplies can take the levels on, with their weights kept in registers."""
        if not self._signed_pairs or UINT64 in self.types or len(self.types) > 3:
            return []
        found = []
        for k in range(len(self.types)):
            parts = (self._multiple(comb(3 + k - j, k - j), j, wide=False) for j in range(k, -1, -1))
            weights = level_weights(4, k)
            found.append(DualStep(" + ".join(parts), lanes_word(*weights[:2]), lanes_word(*weights[2:])))
        return found

    def sums(self) -> Iterator[str]:
        """Statements that fill `sums` from `levels`."""
        for total in self._plan.sums:
            text = literal(_word(total.wide).wrap(total.start), _word(total.wide)) if total.start else ""
            terms = enumerate(level_factors(total.weights, total.degree or 0))
            for k, factor in sorted(terms, key=lambda term: term[1] < 0):
                if factor:
                    term = self._multiple(abs(factor), k, total.wide)
                    text = f"{text or '0u'} - {term}" if factor < 0 else f"{text} + {term}" if text else term
            yield f"sums.{total.name} = ({total.type.c_name})({text or '0u'});"

    def _multiple(self, factor: int, k: int, wide: bool) -> str:
        if factor == 1:
            return self._level(k, wide, raw=True)
        level = Ranged(
            self._level(k, wide), self._spans[k], self.types[k] if not wide or self._spans[k][0] >= 0 else None
        )
        return product(self._use, _constant(INT64.wrap(factor)), level, wide)

    def _level(self, k: int, wide: bool, *, raw: bool = False) -> str:
        """The level's true value, or with `raw`, that as an unsigned word."""
        text = f"levels->level{k}"
        if wide == (self.types[k] is UINT64):
            return text
        if wide and self._spans[k][0] < 0:
            text = f"(int32_t){text}"
        return f"({_word(wide).c_name}){text}" if raw else text


@dataclass(frozen=True)
class Pass:
    """One walk along the ring, for a few of the sums. Its table has the weights of the `tabled` in turn."""

    sums: Sequence[Sum]
    tabled: Sequence[Sum]  # all but a plain total
    table_type: IntType
    table: list[str]
    paired: bool  # dual multiplies can take it
    terms: list[str]  # each sum's gain from `sample`, with `weight` at that sample's place in the first sum


def passes_for(plan: WindowPlan, use: Helpers, signed_pairs: bool) -> list[Pass]:
    """The walks that take sums of any weights."""
    groups: list[list[Sum]] = [[]]
    for total in sorted(plan.sums, key=_needs_weights):
        group = [*groups[-1], total]
        if sum(1 + each.wide for each in group if _needs_weights(each) or each.wide) > _WORDS_IN_A_PASS:
            groups.append([])
        groups[-1].append(total)
    return [_pass(group, plan, use, signed_pairs) for group in groups]


def _needs_weights(total: Sum) -> bool:
    return set(total.weights) != {1}


def _pass(sums: Sequence[Sum], plan: WindowPlan, use: Helpers, signed_pairs: bool) -> Pass:
    tabled = list(filter(_needs_weights, sums))
    spans = [(min(total.weights), max(total.weights)) for total in tabled]
    table_type = narrowest(min(low for low, _ in spans), max(high for _, high in spans), INT16, INT32) or INT64
    weights = [_constant(1)] * (len(sums) - len(tabled))
    weights += [
        Ranged(f"weight[{k * plan.length}]", (low - (low == high), high)) for k, (low, high) in enumerate(spans)
    ]
    sample = Ranged("sample", plan.signal.range)
    return Pass(
        sums,
        tabled,
        table_type,
        [literal(weight, table_type) for total in tabled for weight in total.weights],
        table_type is INT16 and signed_pairs,
        [product(use, weight, sample, total.wide) for weight, total in zip(weights, sums, strict=True)],
    )


def square(plan: WindowPlan, use: Helpers) -> str:
    """The square of `sample`, as a uint64_t."""
    sample = Ranged("sample", entering(plan))
    if UINT32.holds(0, max(end * end for end in sample.span)) and not INT32.holds(0, sample.span[1] ** 2):
        return "(uint64_t)((uint32_t)sample * (uint32_t)sample)"
    return product(use, sample, sample, wide=True)


def is_mirrored(plan: WindowPlan) -> bool:
    """Whether a stream stores each sample twice, so that its window is always in one piece for `fit`."""
    return plan.degree is None and plan.stride == 1 and plan.length <= _MOST_MIRRORED
