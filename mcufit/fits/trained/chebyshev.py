"""A curve of one input over a stretch of counts, as a Chebyshev series with a proven remainder.

Taylor's theorem gives a polynomial of high order and a bound on what it leaves out. In Chebyshev's basis no
term exceeds its coefficient, so cutting the series short at any degree adds a known error, and is near minimax.
"""

import heapq
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property
from itertools import accumulate
from typing import Any

from flint import arb, arb_mat, arb_poly, ctx, fmpq

from mcufit.errors import McufitError
from mcufit.exact.real import SERIES, above, midpoint
from mcufit.exact.taylor import DivergenceError, chebyshev, expanded, to_chebyshev
from mcufit.fits.trained.curve import Curve

TAYLOR_ORDER = 32
MAX_EXPANSIONS = 8000

# The range is tightened to the first share of the curve's span. A curve with many equal peaks makes that slow,
# and after so many halvings the second will do.
_TIGHT, _LOOSE = Fraction(1, 1 << 24), Fraction(1, 64)
_HALVINGS = 200


@dataclass(frozen=True)
class Series:
    """Σ coefficients[k]·Tₖ(z), where z runs from −1 at the count `first` to 1 at `last`."""

    first: int
    last: int
    coefficients: tuple[Any, ...]
    remainder: Any  # bounds the distance from the curve at every whole count

    @cached_property
    def _tails(self) -> list[Any]:
        return list(accumulate(map(abs, self.coefficients[:0:-1]), initial=self.remainder))[::-1]

    def error(self, degree: int) -> Fraction:
        """A bound on the curve's distance from the series cut short at this degree."""
        return above(self._tails[min(degree, len(self._tails) - 1)])

    def in_powers(self, degree: int, origin: fmpq, step: fmpq) -> list[arb]:
        """The series cut short, as coefficients of 1, x, x², … where count = origin + step·x."""
        width = max(self.last - self.first, 1)
        z = arb_poly([(2 * origin - self.first - self.last) / width, 2 * step / width])
        total = arb_poly()
        for order, value in enumerate(self.coefficients[: degree + 1]):
            total += arb_poly(chebyshev(order)) * value
        powers = total(z)
        return [powers[power] for power in range(degree + 1)]


class Expander:
    """Expands one curve over any stretch, and remembers."""

    def __init__(self, curve: Curve, order: int = TAYLOR_ORDER) -> None:
        (self._name,) = curve.variables
        self.channel = curve.inputs[self._name]
        self._curve = curve
        self._order = order
        self._known: dict[tuple[int, int], Series | None] = {}

    def series(self, first: int, last: int) -> Series | None:
        """None where the stretch may hold a pole or a corner. Two counts always have a series."""
        if (first, last) not in self._known:
            if len(self._known) == MAX_EXPANSIONS:
                raise McufitError(
                    f"the curve is too rough to be bounded in the limit of {MAX_EXPANSIONS} stretches",
                    "Narrow the input's range, or use smoother terms.",
                )
            self._known[first, last] = self._line(first, last) if last - first < 2 else self._expand(first, last)
        return self._known[first, last]

    def enclosure(self) -> tuple[Fraction, Fraction]:
        """Bounds on the curve over the whole range, tightened by halving the stretch that sets each."""
        low, high = self.channel.range
        seen = [midpoint(self._at(low + (high - low) * step // 8)) for step in range(9)]
        return -self._greatest(-1, [-value for value in seen]), self._greatest(1, seen)

    def _greatest(self, sign: int, seen: list[Fraction]) -> Fraction:
        heap: list[tuple[Fraction, int, int]] = []
        pending = [self.channel.range]
        least, reached = min(seen), max(seen)
        halvings = 0
        while True:
            while pending:
                first, last = pending.pop()
                if series := self.series(first, last):
                    heapq.heappush(heap, (-above(series.coefficients[0] * sign) - series.error(0), first, last))
                else:
                    pending += _halves(first, last)
            bound, first, last = heapq.heappop(heap)
            value = midpoint(self._at((first + last) // 2)) * sign
            least, reached = min(least, value), max(reached, value)
            span = max(reached - least, abs(reached) * _TIGHT)
            if -bound - reached <= span * (_TIGHT if halvings < _HALVINGS else _LOOSE) or last - first < 2:
                return -bound
            halvings += 1
            pending += _halves(first, last)

    def _at(self, count: int) -> arb:
        return self._curve.at({self._name: count})

    def _line(self, first: int, last: int) -> Series:
        left, right = self._at(first), self._at(last)
        slope = (right - left) / 2 if last > first else arb(0)
        return Series(first, last, ((left + right) / 2, slope), arb(0))

    def _expand(self, first: int, last: int) -> Series | None:
        middle, radius = arb(first + last) / 2, arb(last - first) / 2
        try:
            centred, remainder = expanded(self._function, middle, radius, self._order)
        except DivergenceError:
            return None
        return Series(
            first, last, tuple((arb_mat([centred]) * _to_chebyshev(self._order, ctx.prec)).entries()), remainder
        )

    def _function(self, count: Any) -> Any:
        return self._curve.evaluate(SERIES, {self._name: count})


def _halves(first: int, last: int) -> list[tuple[int, int]]:
    middle = (first + last) // 2
    return [(first, middle), (middle + 1, last)]


@cache
def _to_chebyshev(order: int, precision: int) -> arb_mat:
    with ctx.workprec(precision):
        return arb_mat(to_chebyshev(order))
