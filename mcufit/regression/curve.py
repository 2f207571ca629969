"""The fitted function in floating point, in a form that does not cancel."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

import numpy as np
from flint import fmpq, fmpq_poly
from numpy.polynomial.chebyshev import chebval

from mcufit.exact.real import midpoint, rational
from mcufit.regression.problem import Problem
from mcufit.regression.solution import Solution, to_float
from mcufit.tables.column import Column, Floats

_BLOCK_ROWS = 1 << 15


@dataclass(frozen=True)
class Domain:
    """The interval that an input's data cover."""

    centre: Fraction
    radius: Fraction

    @classmethod
    def of(cls, column: Column) -> Self:
        return cls.between(*column.extremes)

    @classmethod
    def between(cls, low: Fraction, high: Fraction) -> Self:
        return cls((low + high) / 2, (high - low) / 2 or Fraction(1))

    def normalised(self, column: Column) -> Floats:
        """The column with this interval mapped onto [−1, 1]."""
        values = column.floats(self.centre)
        values /= float(self.radius)
        return values


@dataclass(frozen=True)
class ChebyshevCurve:
    """A level, plus a Chebyshev series over each input's span. The change of basis is exact."""

    level: fmpq
    spans: tuple[Domain, ...]
    series: tuple[tuple[float, ...], ...]

    @classmethod
    def of(cls, problem: Problem, solution: Solution) -> Self:
        coefficients = [rational(midpoint(c)) if not isinstance(c, fmpq) else c for c in solution.coefficients]
        level = coefficients.pop(0) if problem.intercept else fmpq(0)
        spans = tuple(map(Domain.of, problem.inputs.values()))
        degree, series = problem.highest_power, []
        for index, span in enumerate(spans):
            polynomial = fmpq_poly([0, *coefficients[index * degree : (index + 1) * degree]])
            constant, *rest = _chebyshev(polynomial(fmpq_poly([rational(span.centre), rational(span.radius)])))
            level += constant
            series.append((0.0, *map(to_float, rest)))
        return cls(level, spans, tuple(series))

    def at(self, inputs: Sequence[Column], origin: Fraction = Fraction(0)) -> Floats:
        """The function less `origin`, in each row."""
        values = np.zeros(len(inputs[0]))
        for start in range(0, len(values), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            for column, span, series in zip(inputs, self.spans, self.series, strict=True):
                place = span.normalised(column[block])
                values[block] += series[1] * place if len(series) == 2 else chebval(place, series)
        values += to_float(self.level - rational(origin))
        return values


def _chebyshev(polynomial: fmpq_poly) -> list[fmpq]:
    basis = [fmpq_poly([1]), fmpq_poly([0, 1])]
    while len(basis) <= polynomial.degree():
        basis.append(2 * basis[1] * basis[-1] - basis[-2])
    series = []
    for order, member in reversed(list(enumerate(basis))):
        series.append(polynomial[order] / member[order])
        polynomial -= series[-1] * member
    return series[::-1]
