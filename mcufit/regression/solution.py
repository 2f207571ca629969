"""From the sums of products to the coefficients, and to how well they fit."""

import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from flint import arb, arb_mat, ctx, fmpq, fmpq_mat, fmpz

from mcufit.errors import McufitError
from mcufit.exact.normal import PRECISIONS, Condition, ImpreciseError, invert, matrix, rigorously, solve
from mcufit.exact.real import Real, rational
from mcufit.spec.terms import INTERCEPT
from mcufit.tables.column import Floats

_MAX_DENOMINATOR_BITS = 4096
_MANY_TERMS = 65  # more than a spec or a polynomial can have
_SURE_BITS = 100
_FLOAT_CONDITION = 1e8  # below it, a float inverse keeps about eight digits


@dataclass(frozen=True, eq=False)
class Solution:
    """A solved fit. Its numbers are exact, or balls where the data are irrational or the terms are many."""

    terms: tuple[str, ...]
    coefficients: tuple[Real, ...]
    rows: int
    gram: Any  # XᵀX, with any weights
    penalised: Any  # and with the ridge added
    moments: Any  # Xᵀy
    residual_squares: Real
    total_squares: Real  # about the mean with an intercept, and about zero without

    @property
    def residual_rms(self) -> float:
        """√(Σr²/n)."""
        return _root(self.residual_squares / self.rows)

    @property
    def residual_deviation(self) -> float | None:
        """The estimate of the noise, √(Σr²/(n − terms)), if any rows are spare."""
        spare = self.rows - len(self.terms)
        return _root(self.residual_squares / spare) if spare > 0 else None

    @property
    def r_squared(self) -> float | None:
        """None where the target never changes."""
        return to_float(1 - self.residual_squares / self.total_squares) if self.total_squares > 0 else None

    @cached_property
    def standard_errors(self) -> tuple[float, ...] | None:
        """From σ² A⁻¹ XᵀX A⁻¹, where A has the ridge added. None with no rows to spare."""
        if (spare := self.rows - len(self.terms)) <= 0:
            return None
        variance = self.residual_squares / spare
        pairs = zip(self._scaled_inverse[1], self._lengths, strict=True)
        return tuple(_root(variance * arb(spread) / length**2) for spread, length in pairs)

    @cached_property
    def condition(self) -> Condition:
        """Of the matrix that was inverted. numpy finds the norms, as there may be hundreds of terms."""
        longest, shortest = max(self._lengths), min(self._lengths)
        grow = np.array([float(length / longest) for length in self._lengths])
        shrink = np.array([float(shortest / length) for length in self._lengths])
        forward, backward = self._scaled, self._scaled_inverse[0]
        given = _norm(forward * np.outer(grow, grow)) * _norm(backward * np.outer(shrink, shrink))
        return Condition(to_float(given * (longest / shortest) ** 2), to_float(_norm(forward) * _norm(backward)))

    @cached_property
    def inflation(self) -> list[float]:
        """For each term, its squared length over that of the part which the other terms cannot give."""
        return [float(entry) for entry in self._scaled_inverse[0].diagonal()]

    @cached_property
    def _lengths(self) -> list[arb]:
        with ctx.workprec(128):
            return [arb(self.penalised[i, i]).sqrt().mid() for i in range(len(self.terms))]

    @cached_property
    def _scaled(self) -> Floats:
        return _rescaled(self.penalised, [1 / length for length in self._lengths])

    @cached_property
    def _scaled_inverse(self) -> tuple[Floats, Sequence[Any]]:
        """With X's columns at unit length: A⁻¹, and the diagonal of A⁻¹ XᵀX A⁻¹."""
        size = len(self.terms)
        if size > _MANY_TERMS and np.linalg.cond(self._scaled) < _FLOAT_CONDITION:
            inverse = np.linalg.inv(self._scaled).astype(np.float64)
            gram = self._scaled
            if self.penalised is not self.gram:
                gram = _rescaled(self.gram, [1 / length for length in self._lengths])
            return inverse, ((inverse @ gram) * inverse).sum(axis=1).tolist()

        def enclose() -> tuple[Floats, Sequence[Any]]:
            inverse = self._enclose_inverse()
            spread = inverse if self.penalised is self.gram else inverse * arb_mat(self.gram) * inverse
            return _rescaled(inverse, self._lengths), [spread[i, i] * self._lengths[i] ** 2 for i in range(size)]

        return rigorously(enclose)

    def inverse(self) -> Floats:
        """A⁻¹, rounded. Balls give it in a small part of the time that fractions take."""
        rows = rigorously(self._enclose_inverse).tolist()
        return np.array([[0.0 if entry.contains(0) else to_float(entry) for entry in row] for row in rows])

    def _enclose_inverse(self) -> Any:
        inverse = invert(arb_mat(self.penalised), self.terms)
        if any(inverse[i, i].rel_accuracy_bits() < 64 for i in range(len(self.terms))):
            raise ImpreciseError
        return inverse


def least_squares(
    columns: Mapping[str, Sequence[Real]],
    target: Sequence[Real],
    *,
    ridge: Fraction = Fraction(0),
    spared: Collection[str] = (INTERCEPT,),
) -> Solution:
    """Fit the target to named columns. Balls are computed at FLINT's current precision."""
    require_rows(len(target), len(columns), ridge)
    data = [*columns.values(), target]
    transposed = matrix(data)
    if isinstance(transposed, fmpq_mat) and not all(map(_has_small_denominator, data)):
        transposed = arb_mat(transposed)
    penalties = [fmpq(0) if name in spared else rational(ridge) for name in columns]
    return solve_sums(transposed * transposed.transpose(), tuple(columns), len(target), penalties)


def require_rows(rows: int, terms: int, ridge: Fraction) -> None:
    if rows < (1 if ridge else terms):
        cure = "Add rows, use fewer terms, or set ridge." if rows else "Add rows."
        raise McufitError(f"there are fewer usable rows ({rows}) than terms ({terms})", cure)


def solve_sums(sums: Any, terms: tuple[str, ...], rows: int, penalties: Sequence[fmpq]) -> Solution:
    """Solve from [X y]ᵀ[X y], with `penalties` added to the diagonal of XᵀX."""
    *products, last = sums.tolist()
    kind = type(sums)
    gram = penalised = kind([row[:-1] for row in products])
    moments = kind([row[-1:] for row in products])
    if any(penalties):
        penalised = kind(gram)
        for index, penalty in enumerate(penalties):
            penalised[index, index] += penalty
    total = last[-1]
    if INTERCEPT in terms:
        index = terms.index(INTERCEPT)
        total -= last[index] * last[index] / gram[index, index]

    def solution(theta: Any) -> Solution:
        # Σr² = yᵀy − 2θᵀXᵀy + θᵀXᵀXθ, and (XᵀX + Λ)θ = Xᵀy.
        coefficients = tuple(theta.entries())
        explained = (theta.transpose() * type(theta)(moments))[0, 0]
        shrunk = sum((p * c * c for p, c in zip(penalties, coefficients, strict=True) if p), fmpq(0))
        return Solution(terms, coefficients, rows, gram, penalised, moments, last[-1] - explained - shrunk, total)

    if kind is fmpq_mat and len(terms) > _MANY_TERMS:
        # The fractions would run to tens of thousands of digits. Balls serve unless they blur a figure or a zero.
        with ctx.workprec(PRECISIONS[0]):
            enclosed = solution(arb_mat(penalised).solve(arb_mat(moments), nonstop=True, algorithm="lu"))
        figures: tuple[Any, ...] = (*enclosed.coefficients, enclosed.residual_squares)
        if all(figure.rel_accuracy_bits() >= _SURE_BITS for figure in figures):
            return enclosed
    return solution(solve(penalised, moments, terms))


def to_float(value: Real | float) -> float:
    """The nearest float, or the largest one."""
    with ctx.workprec(128):
        return max(-sys.float_info.max, min(float(arb(value)), sys.float_info.max))


def _root(value: Real) -> float:
    with ctx.workprec(128):
        return to_float(arb(value).mid().sqrt()) if value > 0 else 0.0


def _norm(symmetric: Floats) -> arb:
    return arb(float(np.linalg.eigvalsh(symmetric)[-1]))


def _rescaled(square: Any, factors: Sequence[arb]) -> Floats:
    """D·square·D as floats, where D is the diagonal of `factors`."""
    rows = zip(arb_mat(square).tolist(), factors, strict=True)
    scaled = np.array([[float(entry * a * b) for entry, b in zip(row, factors, strict=True)] for row, a in rows])
    return np.asarray(np.clip(scaled, -1e300, 1e300))


def _has_small_denominator(column: Sequence[Any]) -> bool:
    """Values such as R / (R + 10000) have a new denominator in each row, which exact sums cannot afford."""
    common = fmpz(1)
    for value in column:
        if common % value.q and (common := common.lcm(value.q)).bit_length() > _MAX_DENOMINATOR_BITS:
            return False
    return True
