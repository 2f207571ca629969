"""The fit over one stretch of the parameter's counts, as Taylor models in z, from −1 at one end to 1 at the other.

Here the harmonics' time is measured from the signal's middle sample, where their weights move least.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, cached_property
from math import factorial
from typing import Any, NamedTuple

from flint import arb, arb_mat, arb_series, ctx

from mcufit.exact import normal
from mcufit.exact.expression import Expression, Node, evaluate, symbols_of
from mcufit.exact.real import SERIES, Real, UndefinedError, rational, value_of
from mcufit.exact.taylor import ChebyshevMatrix, DivergenceError, TaylorMatrix, expanded, with_remainder
from mcufit.fits.window.design import Design
from mcufit.fits.window.varying.grid import WaveGrid, is_wave_grid
from mcufit.spec.terms import INTERCEPT

Series = list[Any]
_LOST = arb(2) ** -140  # of a column's square: what is left of one that depends on the others


@dataclass(frozen=True, eq=False)
class Matrix:
    """A function of the parameter. `extra_bits` says how much finer than the others an entry must be."""

    name: str
    meaning: str
    shape: tuple[int, int]
    model: Callable[["Expansion"], TaylorMatrix]
    extra_bits: Callable[[int, int], int] = lambda row, column: 0
    is_dense: bool = False  # it is taken a row at a time, in a loop
    typical: Fraction | None = None  # the size against which errors count, if it is not the entries' own


class Dependence(NamedTuple):
    """How many times the other terms magnify the variance of a coefficient, at most; and the terms at fault."""

    inflation: float
    terms: Sequence[str]


class Expansion:
    def __init__(self, design: Design, parameter: str, first: int, last: int, order: int) -> None:
        self.design, self.first, self.last, self.order = design, first, last, order
        self._parameter, channel = parameter, design.parameters[parameter]
        self.value = channel.offset + channel.scale * Fraction(first + last, 2)
        self._radius = channel.scale * Fraction(last - first, 2)
        self.fit = cache(lambda delay: ExpandedFit(self, replace(design, delay=delay)))
        self.of: Callable[[Matrix], ChebyshevMatrix] = cache(lambda matrix: matrix.model(self).in_chebyshev())
        self._turned = cache(self._wave)

    @cached_property
    def grid(self) -> WaveGrid:
        return WaveGrid(self.design, self.value, self._radius, self.order)

    def matrix(self, rows: Sequence[Sequence[Series]]) -> TaylorMatrix:
        return TaylorMatrix.of(rows, self.order)

    def constant(self, rows: Any) -> TaylorMatrix:
        return TaylorMatrix([arb_mat(rows)], self.order)

    def series(self, node: Node, names: Mapping[str, Real]) -> Series:
        middle, name = rational(self.value), self._parameter
        if not (self._radius and name in symbols_of(node).names):
            try:
                return [value_of(Expression("", node), {**names, name: middle})]
            except UndefinedError:
                raise DivergenceError from None

        def function(z: Any) -> Any:
            value = middle + z * rational(self._radius)
            return evaluate(node, SERIES, {**names, name: value})

        return with_remainder(*expanded(function, arb(0), arb(1), self.order))

    def turned(self, time: Fraction) -> tuple[Series, Series]:
        """The cosine and the sine of 2π · the fundamental's frequency · time."""
        cosine, sine = self._turned(abs(time))
        return cosine, sine if time >= 0 else [-each for each in sine]

    def _wave(self, time: Fraction) -> tuple[Series, Series]:
        frequency = self.design.fundamental
        value, radius = (self.value, self._radius) if isinstance(frequency, str) else (frequency, Fraction(0))
        sine, cosine = arb.sin_cos_pi_fmpq(rational(2 * value * time))
        if not radius * time:
            return [cosine], [sine]
        reach, length = 2 * arb.pi() * rational(radius * time), self.order + 1
        saved, ctx.cap = ctx.cap, length
        try:
            sines, cosines = arb_series([0, reach]).sin_cos()
            both = cosines * cosine - sines * sine, cosines * sine + sines * cosine
        finally:
            ctx.cap = saved
        remainder = abs(reach) ** length / factorial(length)
        first, second = (with_remainder(each.coeffs(), remainder) for each in both)
        return first, second


def scaled(series: Series, factor: Any) -> Series:
    return [each * factor for each in series]


class ExpandedFit:
    """A constant matrix P first makes the terms orthonormal at z = 0, so that the balls stay small.

    `columns`, `inverse` and `rows` are in that basis, and Pᵀ takes its coefficients to those of the terms.
    """

    def __init__(self, expansion: Expansion, design: Design) -> None:
        self._expansion, self._design, self._weights = expansion, design, design.weights()
        names = [term.name for term in design.terms]
        self._products = expansion.grid.products(names, names) if is_wave_grid(design) else None
        self._ridge = normal.diagonal([rational(0 if t.name == INTERCEPT else design.ridge) for t in design.terms])
        if self._products:
            gram = self._products.terms[0]
        else:
            gram = self.weighted.terms[0].mid() * self.plain.terms[0].mid().transpose()
        factor, self.dependence = _orthonormalising((gram + self._ridge).mid().tolist(), names)
        self.change = expansion.constant(factor)

    @cached_property
    def _entries(self) -> dict[str, list[Series]]:
        return {term.name: self._column(term.name, term.expression) for term in self._design.terms}

    @cached_property
    def plain(self) -> TaylorMatrix:
        """Xᵀ, in the terms themselves."""
        return self._expansion.matrix(list(self._entries.values()))

    @cached_property
    def weighted(self) -> TaylorMatrix:
        return self.plain if self._weights is None else self._weighed(list(self._entries.values()))

    @cached_property
    def _offsets(self) -> list[Fraction]:
        window = self._design.window
        return [time - window.landmarks["middle"] for time in window.instants]

    def _column(self, name: str, expression: Expression) -> list[Series]:
        if order := self._design.order_of(name):
            return [self._expansion.turned(order * time)[name.startswith("sin")] for time in self._offsets]
        return [self._expansion.series(expression.root, names) for names in self._design.samples]

    def _weighed(self, rows: Sequence[Sequence[Series]]) -> TaylorMatrix:
        weights = self._weights
        return self._expansion.matrix(rows if weights is None else [list(map(scaled, r, weights)) for r in rows])

    @cached_property
    def columns(self) -> TaylorMatrix:
        """Xᵀ."""
        return self.change @ self.plain

    @cached_property
    def _weighted_columns(self) -> TaylorMatrix:
        return self.columns if self._weights is None else self.change @ self.weighted

    @cached_property
    def gram(self) -> TaylorMatrix:
        """XᵀWX + ridge."""
        ridge = self.change @ self.change.constant(self._ridge) @ self.change.transpose()
        if self._products:
            return self.change @ self._products @ self.change.transpose() + ridge
        return self._weighted_columns @ self.columns.transpose() + ridge

    @cached_property
    def inverse(self) -> TaylorMatrix:
        return self.gram.inverse()

    @cached_property
    def rows(self) -> TaylorMatrix:
        """Each coefficient's weight on each sample."""
        return self.inverse @ self._weighted_columns

    def slopes(self, span: Fraction) -> tuple[TaylorMatrix, TaylorMatrix]:
        """The derivatives of cos1 and sin1 by the frequency, over π · span: without and with the weights."""
        ramp = [rational(2 * time / span) for time in self._offsets]
        falling = [-each for each in ramp]
        cosines, sines = self._entries["cos1"], self._entries["sin1"]
        rows = [list(map(scaled, sines, falling)), list(map(scaled, cosines, ramp))]
        return self._expansion.matrix(rows), self._weighed(rows)


def _orthonormalising(gram: Sequence[Sequence[arb]], names: Sequence[str]) -> tuple[Any, Dependence]:
    """About the inverse of the Cholesky factor. No proof depends on how near it is."""
    rows: list[list[arb]] = []
    worst = Dependence(0.0, ())
    for k, overlaps in enumerate(gram):
        parts = [sum((a * b for a, b in zip(row, overlaps, strict=True)), arb(0)) for row in rows]
        pivot = (overlaps[k] - sum((part * part for part in parts), arb(0))).mid()
        row = [
            arb(j == k) - sum((p * r[j] for p, r in zip(parts, rows, strict=True)), arb(0))
            for j in range(len(gram))
        ]
        shares = [(entry * entry * gram[j][j]).mid() for j, entry in enumerate(row)]
        terms = [name for j, name in enumerate(names) if j == k or 256 * shares[j] > max(shares)]
        if not pivot > overlaps[k] * _LOST:
            return gram, Dependence(float("inf"), terms)
        worst = max(worst, Dependence(float(max(shares) / pivot), terms))
        rows.append([(entry / pivot.sqrt()).mid() for entry in row])
    return rows, worst
