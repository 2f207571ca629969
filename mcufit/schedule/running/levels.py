"""The algebra of running sums: level0 += y; level1 += level0; and so on up.

Level k, if it stops at sample `end`, weighs sample i by C(end - 1 - i + k, k). That is zero for the next k
samples, so a level may stop that much early and still be a polynomial. Levels with any ends form a basis.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import comb
from typing import NamedTuple

from mcufit.exact.interval import Interval, fits_word
from mcufit.fits.window.plan import Sum
from mcufit.fits.window.structure import level_factors
from mcufit.ir.builder import Builder, Terms, Value
from mcufit.schedule.reader import FORWARD, WEIGHTS, Reader


class Levels(NamedTuple):
    """The value of each level, and its end."""

    values: Sequence[Value]
    ends: Sequence[int]

    def terms(self, sums: Sequence[Sum]) -> list[Terms]:
        """Each of these sums as multiples of the levels."""
        each = (factors(total.weights, self.ends[: (total.degree or 0) + 1]) for total in sums)
        return [list(zip(found, self.values, strict=False)) for found in each]


def weight(level: int, end: int, index: int) -> int:
    return comb(end - 1 - index + level, level) if index < end else (-1) ** level * comb(index - end, level)


def described(top: int, end: int) -> str:
    """The weights of levels that all stop at `end`, by which a reader can check a sum's multiples of them."""
    return "; ".join(
        f"level{k} has {weight(k, end, 0)}, {weight(k, end, 1)}, ..., {weight(k, end, end - 1)}"
        for k in range(top + 1)
    )


def factors(weights: Sequence[int], ends: Sequence[int]) -> list[int]:
    """How much of each level makes the polynomial that starts with these weights."""
    rest, found = list(weights[: len(ends)]), []
    for level, end in reversed(list(enumerate(ends))):
        found.append(level_factors(rest, level)[level])
        rest = [value - found[-1] * weight(level, end, index) for index, value in enumerate(rest[:level])]
    return found[::-1]


def climbed(span: Interval, steps: int, level: int) -> Interval:
    """A level's span after that many steps, or fewer, of a value in `span`."""
    count = comb(max(0, steps + level), level + 1)
    return min(0, span[0] * count), max(0, span[1] * count)


def declared(
    code: Reader, names: Sequence[str], span: Interval, ends: Sequence[int], lowest: int = 0
) -> dict[str, Interval | None]:
    """The spans of levels over values in `span`, the first of which has weights of degree `lowest`.

    A narrow sum needs its levels only modulo 2**32. A wide one needs them whole, and they may take 64 bits.
    """
    whole_degree = max((total.degree or 0 for total in code.plan.sums if total.wide), default=-1)
    spans = {name: climbed(span, end, k) for k, (name, end) in enumerate(zip(names, ends, strict=True))}
    code.wide.update(name for name in names[: max(0, whole_degree + 1 - lowest)] if not fits_word(spans[name]))
    return dict(spans)


class Climber:
    """Adds each value to the first level, that to the second, and so on. A new level starts from zero.

    `in_twos`, the two top levels take two steps at once: low += b + a; top += a + 2 · low. Each of those is
    one UMAAL. The top level then holds the one below it too, until it is closed.
    """

    def __init__(
        self, code: Builder, names: Sequence[str], spans: Mapping[str, Interval | None], *, in_twos: bool = False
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

    def close(self, ends: Sequence[int] = ()) -> None:
        """There are no more steps. The levels are to have these ends, or else all the same."""
        self.settle()
        started(self.code, self.names)
        if self.in_twos:
            self._add(self.names[-1], -1 - (ends[-2] - ends[-1] if ends else 0), self.names[-2])

    def _add(self, name: str, factor: int, value: Value) -> str:
        code = self.code
        code.add(name, code.so_far(name), factor, value, wide=name in code.wide)
        code.spans[name] = self.spans.get(name, code.spans[name])
        return name


def started(code: Builder, names: Iterable[str]) -> None:
    """Clear those of these sums that nothing has been added to."""
    for name in names:
        if name not in code.spans:
            code.set(name, 0, wide=name in code.wide)


def rounds_in(code: Reader, indices: range, step: int) -> int:
    """The rounds, of that many samples, of a loop over these. There is no loop of one round."""
    # With a stride, a last round would move the cursor beyond the buffer.
    rounds = (len(indices) * indices.step - (code.plan.stride > 1)) // step
    return rounds if rounds > 1 else 0


def in_rounds(
    code: Reader,
    indices: range,
    step: int,
    run: Callable[[range], None],
    carried: Mapping[str, Interval | None],
    entries: int = 0,
) -> None:
    """Run over these samples in a loop, and then over what is left. A round reads `entries` of the table."""
    rounds, each = rounds_in(code, indices, step), step // indices.step
    if rounds:
        started(code, carried)
        with code.repeating(rounds, {FORWARD: step} | ({WEIGHTS: entries} if entries else {}), carried):
            run(indices[:each])
    run(indices[rounds * each :])
