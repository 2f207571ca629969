"""The route for harmonics on an even grid: Xᵀy by a recurrence, and only (XᵀX)⁻¹ from a table."""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import cache, cached_property, partial
from math import isqrt

from flint import arb

from mcufit.exact import normal
from mcufit.exact.real import rational
from mcufit.exact.scale import floor_log2, power_of_two, root_above
from mcufit.exact.taylor import TaylorMatrix
from mcufit.fits.window.design import Design
from mcufit.fits.window.varying.expansion import Expansion, Matrix
from mcufit.fits.window.varying.grid import is_wave_grid
from mcufit.fits.window.varying.pieces import Pieces
from mcufit.fits.window.varying.routes import CURVED, GRADIENT, ONE, Drift, Model, Route
from mcufit.fits.window.varying.vectors import (
    Dot,
    Folded,
    Owned,
    Quadratic,
    RampSums,
    Slice,
    VectorSum,
    WaveSums,
    product,
)
from mcufit.spec.channel import Signal

MAX_FOLDED_ORDERS = 16
_NO_DELAY = Fraction(0)
_RECURRENCE_BITS = 8  # more than the other tables have, as its errors add up along the window
_SIZE_BITS = 4  # more for a wave's first value and its gain, whose errors count only once
_FUNDAMENTAL_BITS = 2  # more for the frequency, which divides by the fundamental twice


def can_fold(design: Design) -> bool:
    if not (isinstance(design.fundamental, str) and is_wave_grid(design)):
        return False
    is_slow = not design.aliased and min(design.parameters[design.fundamental].ends) > 0
    return is_slow and len(design.orders) <= MAX_FOLDED_ORDERS


def _bend_bits(is_finer: bool, row: int, column: int) -> int:
    return _RECURRENCE_BITS + _FUNDAMENTAL_BITS * is_finer


class FoldedRoute(Route):
    """About the middle, cosines are even and sines odd, so XᵀX falls into two blocks and the products halve."""

    def __init__(self, design: Design, signals: Mapping[str, Signal], *, has_frequency: bool) -> None:
        super().__init__(design, signals)
        assert design.window.step and isinstance(design.fundamental, str)
        self._period, self._orders = design.window.step, [design.order_of(name) for name in self.wave_names[::2]]
        self._total_factor, size = Fraction(isqrt((1 << 18) // self.length), 1 << 9), len(self.names)
        folded = Folded("folded", "the samples", self.length)
        self.samples = folded.whole
        self._inverse = cache(self._inverse_at)

        ends = sorted(design.parameters[design.fundamental].ends)
        turns = tuple((h * self._period * ends[0], h * self._period * ends[1]) for h in self._orders)
        self._levels = tuple(floor_log2(4 * min(least, Fraction(1, 2) - most)) for least, most in turns)
        column = partial(Matrix, shape=(len(self._orders), 1), extra_bits=lambda row, column: _SIZE_BITS)
        self._sums = WaveSums(
            "sums",
            "X'y: the total, then the sums with each cosine and sine",
            size,
            folded,
            self._total_factor,
            Matrix("gram", "", (size, size), self._gram),
            column("starts", "the first value of each cosine", model=self._starts),
            tuple(
                Matrix(
                    f"bend{h}",
                    f"harmonic {h}'s bend, cos(a) - 1, where it turns by a from one sample to the next",
                    (1, 1),
                    partial(self._bend, h),
                    partial(_bend_bits, has_frequency and h == 1),
                )
                for h in self._orders
            ),
            column("gains", "each harmonic's gain, a power of two over -sin(a)", model=self._gains),
            self._levels,
            turns,
        )
        finer = {self.names.index(name) for name in ("cos1", "sin1") if has_frequency and name in self.names}
        excess = Matrix(
            "excess",
            "the coefficients less the sums, (inverse(X'X) - I) X'y",
            (size, size),
            lambda at: self._inverse(at) - at.constant(normal.diagonal([rational(1)] * size)),
            lambda row, column: _FUNDAMENTAL_BITS * bool({row, column} & finer),
            typical=Fraction(1, isqrt(size)),
        )
        self._excess = product(excess, self._sums.whole)
        parts, inverse = (self._sums.whole, self._excess), Matrix("inverse", "", (size, size), self._inverse)
        self._coefficients = VectorSum("coefficients", "the coefficients", size, parts, inverse).whole

    def _scaling(self, expansion: Expansion, power: int) -> TaylorMatrix:
        """From the terms to those that the sums use, or with a power of −1 back."""
        factors = [arb(rational(self._total_factor)), *[self.amplitude] * len(self.wave_names)]
        return expansion.constant(normal.diagonal([factor**power for factor in factors]))

    def _gram(self, expansion: Expansion) -> TaylorMatrix:
        fit = expansion.fit(_NO_DELAY)
        back = self._scaling(expansion, 1) @ expansion.constant(fit.change.terms[0].inv())
        return back @ fit.gram @ back.transpose()

    def _inverse_at(self, expansion: Expansion) -> TaylorMatrix:
        fit = expansion.fit(_NO_DELAY)
        change = fit.change @ self._scaling(expansion, -1)
        return change.transpose() @ fit.inverse @ change

    def _starts(self, expansion: Expansion) -> TaylorMatrix:
        time = Fraction(0) if self.length % 2 else self._period / 2
        return expansion.matrix([[expansion.turned(h * time)[0]] for h in self._orders]) * self.amplitude

    def _bend(self, order: int, expansion: Expansion) -> TaylorMatrix:
        return expansion.matrix([[expansion.turned(order * self._period)[0]]]) - expansion.constant([[1]])

    def _gains(self, expansion: Expansion) -> TaylorMatrix:
        rows = []
        for order, level in zip(self._orders, self._levels, strict=True):
            sine = expansion.turned(order * self._period)[1]
            guess = (1 / sine[0].mid()).mid()  # an inverse is taken of what is about 1
            gain = (expansion.matrix([[sine]]) * guess).inverse() * (guess * rational(-power_of_two(level)))
            rows.append([[term[0, 0] for term in gain.terms]])
        return expansion.matrix(rows)

    def linear(self, name: str, meaning: str, signal: str, form: Model) -> Slice:
        matrix = Matrix(name, meaning, (1, len(self.names)), lambda at: form(at) @ self._scaling(at, 1))
        return product(matrix, self._coefficients)

    def waves(self, signal: str) -> Slice:
        return self._coefficients.part(1, len(self.wave_names))

    def deviation_gain(self, pieces: Pieces) -> Fraction:
        """With no ridge the residuals are orthogonal to the waves, so their variances add."""
        largest = pieces.norm(self._sums.gram)
        return root_above(1 + largest if self.design.ridge else max(ONE, largest))

    def _pairs(self, v: str, i: str, terms: Iterable[tuple[Fraction, Slice, Slice]]) -> Quadratic:
        """With the samples' products, and what a ridge takes from those of the residuals."""
        shrunk = [(-self.design.ridge * 2 / self.length, self.waves(v), self.waves(i))] * bool(self.design.ridge)
        every = (ONE, self.samples, self.samples), *terms, *shrunk
        return [(weight, Dot(Owned(v, left), Owned(i, right))) for weight, left, right in every]

    def residual(self, signal: str) -> Quadratic:
        return self._pairs(signal, signal, [(-ONE, self._sums.whole, self._coefficients)])

    def power(self, v: str, i: str) -> Quadratic:
        """y·y − sums·coefficients for the residuals, which have no mean, and waves·waves for the harmonics.

        The last two nearly cancel, and so do their errors. They are taken together, through the small `excess`.
        """
        waves = self.waves(v)
        terms = [(ONE, self._excess.part(1, waves.length), waves)]
        terms.append((-ONE, self._sums.whole.part(0, 1), self._coefficients.part(0, 1)))
        if later := self.signals[i].delay - self.signals[v].delay:
            terms.append((ONE, waves, self.turned(waves, later, f"{i}_beside_{v}", True)))
        return self._pairs(v, i, terms)

    def mean(self) -> tuple[Fraction, Slice]:
        return 1 / (self._total_factor**2 * self.length), self._sums.whole.part(0, 1)

    def drift(self, signal: str) -> Drift:
        return self._drift

    @cached_property
    def _drift(self) -> Drift:
        shift = (self.length - 1).bit_length()
        span = self._period * (1 << shift)
        ramps = RampSums(
            "ramps", "the sums with the derivatives of cos1 and sin1", 2, self._sums, self._orders.index(1), shift
        )

        @cache
        def parts(expansion: Expansion) -> tuple[TaylorMatrix, TaylorMatrix]:
            # The derivatives of cos1 and sin1, over π · span, are −sin1 and cos1 times 2t / span.
            turned, size = ("sin1", "cos1"), self.amplitude * rational(2 / span)
            ramped = expansion.constant([[-size, 0], [0, size]]) @ expansion.grid.products(turned, self.names, 1)
            overlaps = ramped @ self._scaling(expansion, 1)
            squares = expansion.grid.products(turned, turned, 2) * size**2
            return overlaps, squares - overlaps @ self._inverse(expansion) @ overlaps.transpose()

        overlaps = Matrix(
            "gradient", GRADIENT, (2, len(self.names)), lambda at: parts(at)[0] * -1, typical=Fraction(1, 32)
        )
        gram = Matrix("unexplained", "", (2, 2), lambda at: parts(at)[1])
        curvature = Matrix(
            "curved", CURVED, (2, 2), lambda at: parts(at)[1] * (arb.pi() * rational(span)), lambda row, column: 2
        )
        return Drift(product(overlaps, self._coefficients, ramps.whole, gram), curvature)
