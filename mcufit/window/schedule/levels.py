"""The algebra of running sums: level0 += y; level1 += level0; and so on up.

Level k, if it stops at sample `end`, weighs sample i by C(end - 1 - i + k, k). That is zero for the next k
samples, so a level may stop that much early and still be a polynomial. Levels with any ends form a basis.
"""

from collections.abc import Mapping, Sequence
from math import comb
from typing import NamedTuple

from mcufit.window.plan import Span
from mcufit.window.schedule.builder import Builder, Value
from mcufit.window.structure import level_factors

Terms = list[tuple[int, Value]]


class Levels(NamedTuple):
    """The value of each level, and its end."""

    values: Sequence[Value]
    ends: Sequence[int]

    def terms(self, weights: Sequence[int], degree: int) -> Terms:
        """The sum with these weights, which are a polynomial of that degree."""
        return list(zip(factors(weights, self.ends[: degree + 1]), self.values, strict=False))


def weight(level: int, end: int, index: int) -> int:
    return comb(end - 1 - index + level, level) if index < end else (-1) ** level * comb(index - end, level)


def factors(weights: Sequence[int], ends: Sequence[int]) -> list[int]:
    """How much of each level makes the polynomial that starts with these weights."""
    rest, found = list(weights[: len(ends)]), []
    for level, end in reversed(list(enumerate(ends))):
        found.append(level_factors(rest, level)[level])
        rest = [value - found[-1] * weight(level, end, index) for index, value in enumerate(rest[:level])]
    return found[::-1]


def climbed(span: Span, steps: int, level: int) -> Span:
    """A level's span after that many steps, or fewer, of a value in `span`."""
    count = comb(max(0, steps + level), level + 1)
    return min(0, span[0] * count), max(0, span[1] * count)


class Climber:
    """Adds each value to the first level, that to the second, and so on. A new level starts from zero.

    `in_twos`, the two top levels take two steps at once: low += b + a; top += a + 2 · low. Each of those is
    one UMAAL. The top level then holds the one below it too, until it is closed.
    """

    def __init__(
        self, code: Builder, names: Sequence[str], spans: Mapping[str, Span | None], *, in_twos: bool = False
    ) -> None:
        """`spans` hold at every step, for the levels that have them."""
        self.code, self.names, self.spans = code, names, spans
        self.in_twos = in_twos and len(names) > 1 and code.wide.isdisjoint(names[-2:])
        self.waiting: list[str] = []

    def step(self, value: Value, height: int | None = None) -> None:
        """Only the levels below `height` take this step. In twos, the top level goes with the one below."""
        names = self.names[:height]
        for name in names[: len(self.names) - 2 * self.in_twos]:
            value = self._add(name, 1, value)
        if self.in_twos and len(names) >= len(self.names) - 1:
            # UMAAL spends both values, so one that is a level has to wait until that level has moved on.
            if len(self.waiting) == 2:
                self.settle()
            stem = "newer" if self.waiting else "older"
            self.waiting.append(self.code.named(f"{stem}_{self.names[-2]}", value))
            if len(self.waiting) == len(self.names) == 2:
                self.settle()

    def settle(self) -> None:
        """Bring the levels up to date."""
        for value in reversed(self.waiting):
            self._add(self.names[-2], 1, value)
        if self.waiting:
            self._add(self.names[-1], 1, self.waiting[0])
            self._add(self.names[-1], len(self.waiting), self.names[-2])
        self.waiting = []

    def close(self, lag: int = 0) -> None:
        """There are no more steps. The top level is to end `lag` steps before the one below."""
        self.settle()
        started(self.code, self.names)
        if self.in_twos:
            self._add(self.names[-1], -1 - lag, self.names[-2])

    def _add(self, name: str, factor: int, value: Value) -> str:
        code = self.code
        code.add(name, code.so_far(name), factor, value, wide=name in code.wide)
        code.spans[name] = self.spans.get(name, code.spans[name])
        return name


def started(code: Builder, names: Sequence[str]) -> None:
    """Clear those of these sums that nothing has been added to."""
    for name in names:
        if name not in code.spans:
            code.set(name, 0, wide=name in code.wide)
