"""Joins the levels of blocks, each of which is summed apart in words, into sums of 64 bits.

A short block goes first, where it is the same as a full one that starts with zeros.
"""

from collections.abc import Sequence

from mcufit.fixed.types import INT32, UINT32
from mcufit.window.plan import Span, Sum
from mcufit.window.schedule.builder import UnfitError
from mcufit.window.schedule.levels import Climber, Levels, Terms, climbed, factors
from mcufit.window.schedule.reader import WEIGHTS, Reader


class Summed:
    """Each of a block's levels enters running sums of its own, over the blocks. That takes no multiplies."""

    method = ""

    def __init__(self, code: Reader, stops: range, lags: Sequence[int]) -> None:
        """Blocks end at these `stops`, and their levels so many samples earlier."""
        self.code, self.stops, self.lags = code, stops, lags
        self.names = [[f"blocks{level}_{k}" for k in range(len(lags) - level)] for level in range(len(lags))]
        self.carried: dict[str, Span | None] = {}
        whole_degree = max(total.degree or 0 for total in code.plan.sums if total.wide)
        for level, names in enumerate(self.names):
            for k, name in enumerate(names):
                span = climbed(climbed(code.plan.signal.range, stops.step - lags[level], level), len(stops), k)
                self.carried[name] = span
                if level + k <= whole_degree and not (INT32.holds(*span) or UINT32.holds(*span)):
                    code.wide.add(name)
        self.steps: dict[str, int] = {}

    def take(self, levels: Sequence[str]) -> None:
        for names, value in zip(self.names, levels, strict=True):
            Climber(self.code, names, self.carried).step(value)

    def repeated(self, blocks: int) -> None:
        """A loop has taken that many more blocks than were written out."""

    def terms(self, weights: Sequence[int], degree: int) -> Terms:
        stops = range(self.stops.start, self.stops.start + (degree + 1) * self.stops.step, self.stops.step)
        each = [factors(weights, [stop - lag for lag in self.lags[: degree + 1]]) for stop in stops]
        return [
            term
            for level, (names, over_blocks) in enumerate(zip(self.names, zip(*each, strict=True), strict=False))
            for term in Levels(names, [len(self.stops)] * len(names)).terms(over_blocks, degree - level)
        ]


class Weighed:
    """Each of a block's levels is multiplied into each sum, by a factor from a table. That takes few registers.

    What a factor has above 32 bits goes to a second sum, which only counts in the high word.
    """

    method = " that a table weighs"

    def __init__(self, code: Reader, stops: range, lags: Sequence[int]) -> None:
        self.code = code
        self.columns: list[tuple[str, int, list[int]]] = []
        self.carried: dict[str, Span | None] = {}
        for total in code.plan.sums:
            each = [
                factors(total.weights, [stop - lag for lag in lags[: (total.degree or 0) + 1]]) for stop in stops
            ]
            for level, column in enumerate(zip(*each, strict=True)):
                lows = [INT32.wrap(factor) for factor in column]
                highs = [
                    INT32.wrap(factor - low >> 32) * total.wide for factor, low in zip(column, lows, strict=True)
                ]
                for name, entries in ((f"sum_{total.name}", lows), (f"high_{total.name}", highs)):
                    if any(entries):
                        self.columns.append((name, level, entries))
                        self.carried[name] = None
            if total.wide:
                code.wide.add(f"sum_{total.name}")
        self.varying = [entries for _, _, entries in self.columns]
        self.steps = {WEIGHTS: len(self.varying)}
        self.taken = 0
        code.point(WEIGHTS, 0)

    def take(self, levels: Sequence[str]) -> None:
        code = self.code
        for name, level, entries in self.columns:
            if name in code.wide and not code.operand(levels[level], widened=True).signed:
                raise UnfitError
            factor = code.weight((min(entries), max(entries)))
            code.table.append(entries[self.taken])
            code.add(name, code.so_far(name), factor, levels[level], wide=name in code.wide)
        self.taken += 1

    def repeated(self, blocks: int) -> None:
        self.code.table += [entries[self.taken + k] for k in range(blocks) for entries in self.varying]
        self.taken += blocks

    def sum_terms(self, total: Sum) -> Terms:
        terms: Terms = [(1, f"sum_{total.name}")]
        if (high := f"high_{total.name}") in self.carried:
            terms.append((1 << 32, self.code.define(high, (UINT32.low, UINT32.high))))
        return [term for term in terms if term[1] in self.carried]
