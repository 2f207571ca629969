"""Two ways from the samples to the fit's quantities: by weights for each sample, or through the sums Xᵀy."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import cache, cached_property
from math import isqrt
from typing import Any, NamedTuple

from flint import arb

from mcufit.exact import normal
from mcufit.exact.real import rational
from mcufit.exact.scale import root_above
from mcufit.exact.taylor import TaylorMatrix
from mcufit.fits.window.design import Design
from mcufit.fits.window.varying.expansion import Expansion, Matrix, scaled
from mcufit.fits.window.varying.pieces import Pieces
from mcufit.fits.window.varying.vectors import Dot, One, Owned, Quadratic, Slice, product
from mcufit.spec.channel import Signal
from mcufit.spec.terms import INTERCEPT

ONE = Fraction(1)
Model = Callable[[Expansion], TaylorMatrix]


class Drift(NamedTuple):
    """With u the fundamental's part of `waves`, a Gauss-Newton step is u·gradient / u·(curvature·u)."""

    gradient: Slice
    curvature: Matrix


class Route(ABC):
    """Each `Quadratic` is n times its quantity. Signals share a vector wherever their delays allow it."""

    samples: Slice

    def __init__(self, design: Design, signals: Mapping[str, Signal]) -> None:
        self.design, self.signals, self.length = design, signals, design.window.length
        self.names = [term.name for term in design.terms]
        self.wave_names = [term.name for term in design.terms if term.frequency]
        is_shiftable = {INTERCEPT, *self.wave_names} >= set(self.names)
        self.delays = {name: signal.delay * (not is_shiftable) for name, signal in signals.items()}
        self._one = One("one", "the number 1", 1).whole
        self.turned = cache(self._turned_waves)
        self.curved = cache(lambda matrix, operand: product(matrix, operand))

    @property
    def has_intercept(self) -> bool:
        return INTERCEPT in self.names

    @property
    def amplitude(self) -> arb:
        """At which a wave has a 2-norm of 1, over whole cycles."""
        return arb(rational(Fraction(2, self.length))).sqrt()

    def chosen(self, expansion: Expansion, names: Sequence[str]) -> TaylorMatrix:
        """Picks these terms' rows out of all."""
        return expansion.constant([[int(name == each) for each in self.names] for name in names])

    @abstractmethod
    def linear(self, name: str, meaning: str, signal: str, form: Model) -> Slice:
        """`form` is a row of weights on the coefficients."""

    @abstractmethod
    def waves(self, signal: str) -> Slice:
        """The harmonics' coefficients, over `amplitude`."""

    @abstractmethod
    def power(self, v: str, i: str) -> Quadratic:
        """The harmonics' products, and the covariance of what they leave."""

    @abstractmethod
    def residual(self, signal: str) -> Quadratic:
        """The mean of r²."""

    @abstractmethod
    def mean(self) -> tuple[Fraction, Slice]:
        """A factor, and a number whose square times that is n times the square of the samples' mean."""

    @abstractmethod
    def drift(self, signal: str) -> Drift: ...

    def deviation_gain(self, pieces: Pieces) -> Fraction:
        """The most that the samples' standard deviation is, over rms(). H waves can reach √(2H) of their RMS."""
        return root_above(Fraction(1 + len(self.wave_names)))

    def row(self, expansion: Expansion, delay: Fraction, form: TaylorMatrix) -> TaylorMatrix:
        """From weights on the coefficients to those on the samples."""
        fit = expansion.fit(delay)
        return form @ fit.change.transpose() @ fit.rows

    def error_gain(self, name: str, meaning: str, signal: str, form: Model) -> Slice:
        """What white noise does to a linear quantity, for each unit of the residual's RMS that it leaves."""

        def model(expansion: Expansion) -> TaylorMatrix:
            row = self.row(expansion, self.delays[signal], form(expansion))
            return (row @ row.transpose() * rational(Fraction(self.length, self.length - len(self.names)))).root()

        return product(Matrix(name, meaning, (1, 1), model), self._one)

    def harmonic(self, signal: str, order: int) -> Slice:
        return self.waves(signal).part(self.wave_names.index(f"cos{order}"), 2)

    def square(self, signal: str) -> Quadratic:
        return [(ONE, dot(signal, self.samples))]

    def variance(self, signal: str) -> Quadratic:
        """Without an intercept, the mean square."""
        if not self.has_intercept:
            return self.square(signal)
        factor, mean = self.mean()
        return [*self.square(signal), (-factor, dot(signal, mean))]

    def reactive_power(self, v: str, i: str) -> Quadratic:
        place, own, other = self.wave_names.index("cos1"), self.waves(v), self._beside(v, i)
        return [
            (sign * ONE, Dot(Owned(v, own.part(place + k, 1)), Owned(i, other.part(place + 1 - k, 1))))
            for k, sign in enumerate((1, -1))
        ]

    def _beside(self, v: str, i: str) -> Slice:
        """The waves of i, with their time measured as that of v's is."""
        later = self.signals[i].delay - self.signals[v].delay
        return self.turned(self.waves(i), later, f"{i}_beside_{v}", False) if later else self.waves(i)

    def _turned_waves(self, waves: Slice, later: Fraction, name: str, is_change: bool) -> Slice:
        def model(expansion: Expansion) -> TaylorMatrix:
            rows = [turning(expansion, each, later) for each in self.wave_names]
            turn = expansion.matrix([[row.get(each, []) for each in self.wave_names] for row in rows])
            return turn - expansion.constant(normal.diagonal([rational(is_change)] * waves.length))

        meaning = "the change in " * is_change + "the harmonics, when turned to the other signal's time"
        name, typical = f"{'change' if is_change else 'waves'}_of_{name}", Fraction(1, isqrt(waves.length))
        return product(Matrix(name, meaning, (waves.length, waves.length), model, typical=typical), waves)


def dot(signal: str, entries: Slice) -> Dot:
    return Dot(Owned(signal, entries), Owned(signal, entries))


def turning(expansion: Expansion, name: str, later: Fraction) -> dict[str, list[Any]]:
    """A harmonic's coefficient, from those of the same wave with its time measured from so much later."""
    order = expansion.design.order_of(name)
    cosine, sine = expansion.turned(order * later)
    if name.startswith("cos"):
        return {name: cosine, f"sin{order}": scaled(sine, -1)}
    return {f"cos{order}": sine, name: cosine}


class WeightsRoute(Route):
    """Any terms: each row has a polynomial for each sample. Residuals are found one by one, so nothing cancels."""

    def __init__(self, design: Design, signals: Mapping[str, Signal], samples: Slice) -> None:
        super().__init__(design, signals)
        self.samples = samples
        self._made: dict[tuple[str, Fraction], Slice] = {}
        self._drift = cache(self._drift_at)

    def _suffix(self, delay: Fraction) -> str:
        """Signals of different delays need different tables."""
        distinct = list(dict.fromkeys(self.delays.values()))
        return f"_{distinct.index(delay) + 1}" if distinct[1:] and delay in distinct else ""

    def _rows(self, name: str, meaning: str, delay: Fraction, count: int, model: Model) -> Slice:
        if (name, delay) not in self._made:
            matrix = Matrix(name + self._suffix(delay), meaning, (count, self.length), model, is_dense=True)
            self._made[name, delay] = product(matrix, self.samples)
        return self._made[name, delay]

    def _less(
        self, name: str, meaning: str, delay: Fraction, parts: Slice, columns: Model, addend: Slice
    ) -> Slice:
        """The addend less these columns, each times its part."""
        if (name, delay) not in self._made:
            shape = self.length, parts.length
            matrix = Matrix(
                name + self._suffix(delay), meaning, shape, lambda at: columns(at).transpose() * -1, is_dense=True
            )
            is_projection = name == "residuals" and self.design.window.weights is None
            self._made[name, delay] = product(matrix, parts, addend, _IDENTITY if is_projection else None)
        return self._made[name, delay]

    def linear(self, name: str, meaning: str, signal: str, form: Model) -> Slice:
        delay = self.delays[signal]
        return self._rows(name, meaning, delay, 1, lambda at: self.row(at, delay, form(at)))

    def waves(self, signal: str) -> Slice:
        delay = self.delays[signal]

        def model(expansion: Expansion) -> TaylorMatrix:
            return self.row(expansion, delay, self.chosen(expansion, self.wave_names)) * (1 / self.amplitude)

        return self._rows("waves", "the harmonics' coefficients", delay, len(self.wave_names), model)

    @cached_property
    def _level(self) -> Slice:
        matrix = Matrix("level", "the samples' mean", (1, self.length), self._flat, is_dense=True)
        return product(matrix, self.samples)

    def _flat(self, expansion: Expansion) -> TaylorMatrix:
        return expansion.constant([[arb(self.length).rsqrt()] * self.length])

    def mean(self) -> tuple[Fraction, Slice]:
        return ONE, self._level

    def _rest(self, signal: str) -> Slice:
        delay = self.delays[signal] * bool(self.wave_names)
        deviations = self._less(
            "deviations", "the samples less their mean", Fraction(0), self._level, self._flat, self.samples
        )
        if not self.wave_names:
            return deviations

        def columns(expansion: Expansion) -> TaylorMatrix:
            waves, flat = (
                self.chosen(expansion, self.wave_names) @ expansion.fit(delay).plain,
                self._flat(expansion),
            )
            return (waves - waves @ flat.transpose() @ flat) * self.amplitude

        return self._less("rest", "what the harmonics leave", delay, self.waves(signal), columns, deviations)

    def power(self, v: str, i: str) -> Quadratic:
        pairs = [(self._rest(v), self._rest(i))]
        pairs += [(self.waves(v), self._beside(v, i))] if self.wave_names else []
        return [(ONE, Dot(Owned(v, left), Owned(i, right))) for left, right in pairs]

    def residual(self, signal: str) -> Quadratic:
        delay, meaning = self.delays[signal], "the fit, in terms that are nearly orthonormal"
        parts = self._rows("components", meaning, delay, len(self.names), lambda at: at.fit(delay).rows)
        left = self._less(
            "residuals", "the residuals", delay, parts, lambda at: at.fit(delay).columns, self.samples
        )
        return [(ONE, dot(signal, left))]

    def drift(self, signal: str) -> Drift:
        return self._drift(self.delays[signal])

    def _drift_at(self, delay: Fraction) -> Drift:
        span = 2 * self.design.window.duration

        @cache
        def unexplained(expansion: Expansion) -> tuple[TaylorMatrix, TaylorMatrix]:
            fit = expansion.fit(delay)
            plain, weighted = (each * self.amplitude for each in fit.slopes(span))
            explained = plain @ fit.rows.transpose() @ fit.change
            return plain - explained @ fit.plain, weighted - explained @ fit.weighted

        def curvature(expansion: Expansion) -> TaylorMatrix:
            plain, weighted = unexplained(expansion)
            return weighted @ plain.transpose() * (arb.pi() * rational(span))

        gradient = self._rows("gradient", GRADIENT, delay, 2, lambda at: unexplained(at)[1])
        return Drift(gradient, Matrix(f"curved{self._suffix(delay)}", CURVED, (2, 2), curvature))


GRADIENT = "the residuals times the derivatives of cos1 and sin1 by the frequency"
CURVED = "the fundamental times the curvature of the squared residuals in the frequency"
_IDENTITY = Matrix("one", "", (1, 1), lambda expansion: expansion.constant(normal.diagonal([rational(1)])))
