"""Joins the levels of blocks, each of which is summed apart in words, into sums of 64 bits.

A short block goes first, where it is the same as a full one that starts with zeros.
"""

from collections.abc import Sequence

from mcufit.exact.interval import Interval
from mcufit.exact.types import INT32, UINT32
from mcufit.fits.window.plan import Sum
from mcufit.ir.builder import Terms, UnfitError
from mcufit.schedule.reader import WEIGHTS, Reader
from mcufit.schedule.running.levels import Climber, Levels, climbed, declared, factors, weight


class Summed:
    """Each of a block's levels enters running sums of its own, over the blocks. That takes no multiplies.

    Blocks end at the `stops`, and each of their levels `lags` samples earlier.
    """

    entries = 0

    def __init__(self, code: Reader, stops: range, lags: Sequence[int]) -> None:
        self.code, self.stops, self.lags = code, stops, lags
        self.names = [[f"blocks{level}_{k}" for k in range(len(lags) - level)] for level in range(len(lags))]
        self.carried: dict[str, Interval | None] = {}
        for level, names in enumerate(self.names):
            span = climbed(code.plan.signal.range, stops.step - lags[level], level)
            self.carried |= declared(code, names, span, [len(stops)] * len(names), level)

    def take(self, levels: Sequence[str], _stop: int) -> None:
        for names, value in zip(self.names, levels, strict=True):
            Climber(self.code, names, self.carried).step(value)

    def terms(self, sums: Sequence[Sum]) -> list[Terms]:
        if self.lags[2:]:
            return [self._terms(total.weights, total.degree or 0) for total in sums]
        # For a line, going by way of the window's levels takes fewer wide multiplies.
        code, ends = self.code, [self.stops[-1] - lag for lag in self.lags]
        spans = declared(code, [f"level{k}" for k in range(len(ends))], code.plan.signal.range, ends)
        for k, (name, span) in enumerate(spans.items()):
            terms, wide = self._terms([weight(k, ends[k], index) for index in range(k + 1)], k), name in code.wide
            code.named(name, code.combine(name, terms, wide=wide), wide=wide, known=span)
        return Levels(list(spans), ends).terms(sums)

    def _terms(self, weights: Sequence[int], degree: int) -> Terms:
        stops = range(self.stops.start, self.stops.start + (degree + 1) * self.stops.step, self.stops.step)
        columns = _columns(weights, stops, self.lags[: degree + 1])
        return [
            term
            for level, (names, column) in enumerate(zip(self.names, columns, strict=False))
            for term in zip(factors(column, [len(self.stops)] * (degree + 1 - level)), names, strict=False)
        ]


class Weighed:
    """Each of a block's levels is multiplied into each sum, by a factor from a table. That takes few registers.

    What a factor has above 32 bits goes to a second sum, which only counts in the high word.
    """

    def __init__(self, code: Reader, stops: range, lags: Sequence[int]) -> None:
        self.code, self.stops = code, stops
        self.columns: list[tuple[str, int, list[int]]] = []
        for total in code.plan.sums:
            if total.wide:
                code.wide.add(f"weighed_{total.name}")
            for level, column in enumerate(_columns(total.weights, stops, lags[: (total.degree or 0) + 1])):
                lows = [INT32.wrap(factor) for factor in column]
                highs = [INT32.wrap((factor - INT32.wrap(factor)) >> 32) * total.wide for factor in column]
                halves = (f"weighed_{total.name}", level, lows), (f"high_{total.name}", level, highs)
                self.columns += [half for half in halves if any(half[2])]
        self.carried: dict[str, Interval | None] = {name: None for name, _, _ in self.columns}
        self.entries = len(self.columns)
        code.point(WEIGHTS, 0)

    def take(self, levels: Sequence[str], stop: int) -> None:
        code, block = self.code, self.stops.index(stop)
        self._fill(block)
        for name, level, column in self.columns:
            if name in code.wide and not code.operand(levels[level], widened=True).signed:
                raise UnfitError
            factor = code.weight((min(column), max(column)))
            code.table.append(column[block])
            code.add(name, code.so_far(name), factor, levels[level], wide=name in code.wide)

    def terms(self, sums: Sequence[Sum]) -> list[Terms]:
        self._fill(len(self.stops))
        for name in self.carried.keys() & {f"high_{total.name}" for total in sums}:
            self.code.define(name, (UINT32.low, UINT32.high))  # it counts only modulo 2**32
        halves = ([(1, f"weighed_{total.name}"), (1 << 32, f"high_{total.name}")] for total in sums)
        return [[(factor, name) for factor, name in terms if name in self.carried] for terms in halves]

    def _fill(self, stop: int) -> None:
        """The table up to that block, for the rounds of a loop that are not written out."""
        blocks = range(len(self.code.table) // self.entries, stop)
        self.code.table += [column[block] for block in blocks for _, _, column in self.columns]


def _columns(weights: Sequence[int], stops: range, lags: Sequence[int]) -> list[tuple[int, ...]]:
    """For each level, how much of it the polynomial takes from each block."""
    return list(zip(*(factors(weights, [stop - lag for lag in lags]) for stop in stops), strict=True))
