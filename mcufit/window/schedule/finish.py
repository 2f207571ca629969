"""From the levels of running sums to the plan's sums."""

from collections.abc import Mapping, Sequence

from mcufit.cores import Isa
from mcufit.fixed.types import INT32, UINT32
from mcufit.window.plan import Span, Sum
from mcufit.window.schedule.builder import Value, fits, is_power_of_two, plus, times
from mcufit.window.schedule.levels import Terms
from mcufit.window.schedule.reader import Reader
from mcufit.window.schedule.rewriting import Combination, rewritten

Parts = Mapping[Value, Terms]
"""Levels that a word holds only modulo 2**32, each as a sum of words that are exact."""

_MOST_REWRITTEN_TERMS = 9


def store_sums(code: Reader, terms: Sequence[Terms], parts: Parts, *, thorough: bool) -> None:
    """Each of the plan's sums from its terms. It is `thorough` to search for work that they can share."""
    rows = {total: [term for term in row if term[0]] for total, row in zip(code.plan.sums, terms, strict=True)}
    narrow = {total: row for total, row in rows.items() if not (total.wide or total.start)}
    words = {value for row in narrow.values() for _, value in row}
    few = sum(map(len, narrow.values())) <= _MOST_REWRITTEN_TERMS and code.wide.isdisjoint(words)
    values = (
        _rewritten_sums(code, code.isa, narrow) if thorough and code.isa and few and all(narrow.values()) else {}
    )
    wide = _WideSums(code, {total: row for total, row in rows.items() if total.wide}, parts)
    for total, row in rows.items():
        if total not in values:
            values[total] = wide.sum(total) if total.wide else code.combine(f"sum_{total.name}", row, total.start)
    # Only now, as each store brings its mix with it, which needs the registers that the levels held.
    for total in rows:
        code.store(total, values[total])


def _rewritten_sums(code: Reader, isa: Isa, rows: Mapping[Sum, Terms]) -> dict[Sum, Value]:
    # Words go by number, so that schedules with the same factors share one search.
    numbers = {value: None for row in rows.values() for _, value in row}
    values: dict[str, Value] = {str(number): value for number, value in enumerate(numbers)}
    names = {value: name for name, value in values.items()}
    sums = {f"sum_{total.name}": total for total in rows}
    given = tuple((name, tuple((f, names[value]) for f, value in rows[total])) for name, total in sums.items())
    combinations: dict[str, Combination] = rewritten(given, isa)

    def value_of(name: str) -> Value:
        if name not in values:
            so_far: Value | int = 0
            for factor, value in [(factor, value_of(word)) for factor, word in combinations[name]]:
                so_far = code.add(name, so_far, factor, value) if so_far or factor != 1 else value
            assert not isinstance(so_far, int)
            values[name] = so_far
        return values[name]

    return {total: value_of(name) for name, total in sums.items()}


class _WideSums:
    """Where long multiplies are slow, a sum is taken twice in words: modulo 2**32, and of levels shifted down."""

    def __init__(self, code: Reader, rows: Mapping[Sum, Terms], parts: Parts) -> None:
        self.code, self.rows, self.parts = code, rows, parts
        reach = max((max(-total.span[0], total.span[1]) for total in rows), default=0)
        shifts = (factor.bit_length() - 1 for terms in parts.values() for factor, _ in terms)
        self.shift = max(1, (reach + (1 << 31)).bit_length() - 31, *shifts)
        self.coarse: dict[Value, Value] = {}

    def sum(self, total: Sum) -> Value:
        code, name, row, shift = self.code, f"sum_{total.name}", self.rows[total], self.shift
        exact = [(factor * share, part) for factor, value in row for share, part in self._parts(value)]
        dropped: Span | None = (total.start, total.start)
        for factor, value in row:
            dropped = plus(
                dropped,
                times(
                    (factor, factor), (0, (1 << shift) - 1) if value not in self.parts else (0, (2 << shift) - 2)
                ),
            )
        slow = code.isa is Isa.BASELINE or (code.isa is Isa.MAINLINE and self.parts)
        in_words = all(fits(code.span(value), INT32) or fits(code.span(value), UINT32) for _, value in exact)
        if not (slow and in_words and shift < 32 and dropped and fits(dropped, INT32)):
            return self._by_long_multiplies(name, exact, total.start)
        terms = [(factor, self._coarse(value)) for factor, value in row]
        low = code.named(f"low_{total.name}", code.combine(f"low_{total.name}", row, total.start))
        coarse = code.combine("coarse_sum", terms)
        code.define(code.add("dropped", low, -1 << shift, coarse), dropped)
        code.add("coarse_sum", coarse, 1, code.bits("dropped", shift))
        code.define("coarse_sum", (total.span[0] >> shift, total.span[1] >> shift))
        high = code.named("high_word", code.bits("coarse_sum", 32 - shift))
        return code.add(name, code.define(low, (UINT32.low, UINT32.high)), 1 << 32, high, wide=True)

    def _by_long_multiplies(self, name: str, terms: Terms, start: int) -> Value:
        """On the DSP extension they are even quicker than shifts."""
        code = self.code
        shifts = [
            (factor, value)
            for factor, value in terms[1:]
            if code.isa is Isa.DSP
            and is_power_of_two(factor)
            and 1 < abs(factor) < 1 << 31
            and fits(code.span(value), INT32)
            and value not in code.wide
        ]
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
