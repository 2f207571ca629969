"""From the levels of running sums to the plan's sums."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mcufit.cores import Isa
from mcufit.exact.interval import Interval, fits, fits_word, plus, times
from mcufit.exact.types import INT32, UINT32
from mcufit.fits.window.plan import Sum
from mcufit.ir.builder import Terms, Value, is_power_of_two
from mcufit.schedule.reader import Reader
from mcufit.schedule.running.rewriting import OrderedTerms, rewritten

Parts = Mapping[Value, Terms]
"""Levels that a word holds only modulo 2**32, each as a sum of words that are exact."""

_MOST_REWRITTEN_TERMS = 9


class Draft(NamedTuple):
    """One way to the plan's sums: some named `steps`, and then each sum's terms, which may use them."""

    steps: Mapping[str, Terms]
    sums: Sequence[Terms]


def store_sums(code: Reader, terms: Sequence[Terms], parts: Parts, *, thorough: bool) -> None:
    """Each of the plan's sums from its terms."""
    store_drafted(code, [Draft({}, terms)], parts, thorough=thorough)


def store_drafted(code: Reader, drafts: Sequence[Draft], parts: Parts, *, thorough: bool) -> None:
    """It is `thorough` to search all the drafts for work that the sums can share, and not just take the first."""
    sums = code.plan.sums
    rows = [[term for term in row if term[0]] for row in drafts[0].sums]
    plain = not any(total.wide or total.start for total in sums) and all(rows)
    if thorough and code.isa and plain and sum(map(len, rows)) <= _MOST_REWRITTEN_TERMS:
        values = _rewritten_sums(code, code.isa, drafts)
    else:
        steps: dict[Value, Value] = {name: code.combine(name, terms) for name, terms in drafts[0].steps.items()}
        rows = [[(factor, steps.get(value, value)) for factor, value in row] for row in rows]
        wide = _WideSums(code, parts)
        values = [
            wide.sum(total, row) if total.wide else code.combine(f"sum_{total.name}", row, total.start)
            for total, row in zip(sums, rows, strict=True)
        ]
    # Only now, as each store brings its mix with it, which needs the registers that the levels held.
    for total, value in zip(sums, values, strict=True):
        code.store(total, value)


def _rewritten_sums(code: Reader, isa: Isa, drafts: Sequence[Draft]) -> list[Value]:
    sums = tuple(f"sum_{total.name}" for total in code.plan.sums)
    # Words go by number, so that schedules with the same factors share one search.
    numbers: dict[Value, str] = {}

    def numbered(draft: Draft) -> tuple[tuple[str, OrderedTerms], ...]:
        def word(value: Value) -> str:
            return str(value) if value in draft.steps else numbers.setdefault(value, str(len(numbers)))

        rows = (*draft.steps.items(), *zip(sums, draft.sums, strict=True))
        return tuple((name, tuple((factor, word(value)) for factor, value in terms)) for name, terms in rows)

    combinations = rewritten(tuple(map(numbered, drafts)), sums, isa)
    values = {number: value for value, number in numbers.items()}

    def value_of(name: str) -> Value:
        if name not in values:
            so_far: Value | int = 0
            for factor, value in [(factor, value_of(word)) for factor, word in combinations[name]]:
                so_far = code.add(name, so_far, factor, value) if so_far or factor != 1 else value
            assert not isinstance(so_far, int)
            values[name] = so_far
        return values[name]

    return [value_of(name) for name in (*drafts[0].steps, *sums)][-len(sums) :]


class _WideSums:
    """Where long multiplies are slow, a sum is taken twice in words: modulo 2**32, and of levels shifted down."""

    def __init__(self, code: Reader, parts: Parts) -> None:
        self.code, self.parts = code, parts
        reach = max(max(-total.span[0], total.span[1]) for total in code.plan.sums)
        shifts = (factor.bit_length() - 1 for terms in parts.values() for factor, _ in terms)
        self.shift = max(1, (reach + (1 << 31)).bit_length() - 31, *shifts)
        self.coarse: dict[Value, Value] = {}

    def sum(self, total: Sum, row: Terms) -> Value:
        code, name, shift = self.code, f"sum_{total.name}", self.shift
        exact = [(factor * share, part) for factor, value in row for share, part in self._parts(value)]
        dropped: Interval | None = (total.start, total.start)
        for factor, value in row:
            most = len(self._parts(value)) * ((1 << shift) - 1)
            dropped = plus(dropped, times((factor, factor), (0, most)))
        slow = code.isa is Isa.BASELINE or (code.isa is Isa.MAINLINE and self.parts)
        in_words = all(fits_word(code.span(value)) for _, value in exact)
        if not (slow and in_words and shift < INT32.bits and fits(dropped, INT32)):
            return self._by_long_multiplies(name, exact, total.start)
        terms = [(factor, self._coarse(value)) for factor, value in row]
        low = code.named(f"low_{total.name}", code.combine(f"low_{total.name}", row, total.start))
        coarse = code.combine("coarse_sum", terms)
        code.define(code.add("dropped", low, -1 << shift, coarse), dropped)
        code.add("coarse_sum", coarse, 1, code.bits("dropped", shift))
        code.define("coarse_sum", (total.span[0] >> shift, total.span[1] >> shift))
        high = code.named("upper", code.bits("coarse_sum", 32 - shift))
        return code.add(name, code.define(low, (UINT32.low, UINT32.high)), 1 << 32, high, wide=True)

    def _by_long_multiplies(self, name: str, terms: Terms, start: int) -> Value:
        """On the DSP extension they are even quicker than shifts."""
        code = self.code
        words = [term for term in terms[1:] if code.isa is Isa.DSP and fits(code.span(term[1]), INT32)]
        shifts = [term for term in words if is_power_of_two(term[0]) and 1 < abs(term[0]) <= INT32.high]
        total = code.combine(name, [term for term in terms if term not in shifts], start, wide=True)
        for factor, value in shifts:
            total = code.add(name, total, code.set("factor", factor), value, wide=True)
        return total

    def _parts(self, value: Value) -> Terms:
        return self.parts.get(value, [(1, value)])

    def _coarse(self, value: Value) -> Value:
        """The value over 2**shift, each of its parts rounded down. Their factors are powers of two."""
        if value not in self.coarse:
            code, name = self.code, f"coarse{len(self.coarse)}"
            shifts = [(self.shift - factor.bit_length() + 1, part) for factor, part in self._parts(value)]
            terms: Terms = [(1, code.bits(part, shift) if shift else part) for shift, part in shifts]
            self.coarse[value] = code.named(name, code.combine(name, terms))
        return self.coarse[value]
