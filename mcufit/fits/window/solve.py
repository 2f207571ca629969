"""Solve: each linear output's exact weights, its combination of the rows of (XᵀWX + ridge)⁻¹XᵀW."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from math import isqrt
from typing import Any, NamedTuple, overload

from flint import arb, arb_mat, ctx, fmpq, fmpq_mat

from mcufit.errors import McufitError, located
from mcufit.exact import normal
from mcufit.exact.expression import Expression
from mcufit.exact.real import UndefinedError, midpoint, rational
from mcufit.exact.scale import floor_log2, power_of_two
from mcufit.fits.window.design import Design
from mcufit.fits.window.forms import linear_form, vocabulary_of
from mcufit.spec.channel import Channel
from mcufit.spec.terms import INTERCEPT

WEIGHT_BITS = 192
"""Weights that are not exact are known to at least this many bits of the largest."""

_MAX_EXACT_DENOMINATOR_BITS = 1024


class Kept(NamedTuple):
    """An output once samples are left out: centre + Σ gains[k] · coordinate k, which is within centre ± reach."""

    gains: tuple[Fraction, ...]
    centre: Fraction
    reach: Fraction
    error: Fraction  # of the computed value, before it is rounded to its steps


@dataclass(frozen=True)
class Row(Sequence[Fraction]):
    """An output's real weights per count: its exact value is Σ row[i] · count[i] + constant.

    Where they are not rational, each weight and the constant is known to within its radius.
    """

    numerators: tuple[int, ...]
    denominator: int
    constant: Fraction
    radius: Fraction = Fraction(0)
    constant_radius: Fraction = Fraction(0)
    kept: Kept | None = None

    def __len__(self) -> int:
        return len(self.numerators)

    @overload
    def __getitem__(self, index: int) -> Fraction: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Fraction]: ...
    def __getitem__(self, index: int | slice) -> Fraction | Sequence[Fraction]:
        if isinstance(index, slice):
            return [Fraction(numerator, self.denominator) for numerator in self.numerators[index]]
        return Fraction(self.numerators[index], self.denominator)

    def plus(self, constant: Fraction) -> "Row":
        kept = self.kept and self.kept._replace(centre=self.kept.centre + constant)
        return replace(self, constant=self.constant + constant, kept=kept)

    @cached_property
    def total(self) -> Fraction:
        """Σw, the response to a flat signal; zero if it cannot be told from zero."""
        total = Fraction(sum(self.numerators), self.denominator)
        return total if abs(total) > len(self) * self.radius else Fraction(0)

    @cached_property
    def ends(self) -> tuple[Fraction, Fraction]:
        """The least weight and the greatest."""
        return Fraction(min(self.numerators), self.denominator), Fraction(max(self.numerators), self.denominator)

    @cached_property
    def norm1(self) -> Fraction:
        return Fraction(sum(map(abs, self.numerators)), self.denominator)

    @cached_property
    def norm2(self) -> Fraction:
        """‖w‖₂, rounded down in its 64th bit."""
        return Fraction(isqrt(sum(n * n for n in self.numerators) << 128), self.denominator << 64)


@dataclass(frozen=True)
class SolvedRows:
    """The rows asked for, by name, and how well conditioned the fit is."""

    rows: Mapping[str, Row]
    condition: normal.Condition
    whole_columns: Sequence[Sequence[int]]  # the rational columns of WX, scaled; the rows are in WX's span


def solve(design: Design, signal: Channel, outputs: Mapping[str, Expression]) -> SolvedRows:
    """The rows of these linear outputs, with their parameters at zero."""
    with located("model"):
        try:
            return normal.rigorously(lambda: _solve(design, signal, outputs))
        except normal.SingularError as error:
            # Ridge would hide this, and split one wave between the terms that look alike.
            if aliased := [name for name in error.terms if name in design.aliased]:
                error.cure = (
                    f"{aliased[0]} is at or above half the sampling rate: drop its order, or sample faster."
                )
            raise


def _solve(design: Design, signal: Channel, outputs: Mapping[str, Expression]) -> SolvedRows:
    forms, vocabulary = {}, vocabulary_of(design, keeps_balls=True)
    for name, expression in outputs.items():
        with located(f"outputs.{name}"):
            output = vocabulary.combination(expression.root)
            forms[name] = linear_form(output, design), output.constant
    columns, weights = design.columns(), design.weights()
    plain = _compact(columns)
    weighted = plain
    if weights is not None:
        columns = [[x * w for x, w in zip(column, weights, strict=True)] for column in columns]
        weighted = _compact(columns)
    if type(plain) is not type(weighted):
        plain, weighted = arb_mat(plain), arb_mat(weighted)
    penalties = [rational(0 if term.name == INTERCEPT else design.ridge) for term in design.terms]
    gram = weighted * plain.transpose() + normal.diagonal(penalties)
    inverse = normal.invert(gram, [term.name for term in design.terms])
    rows = {}
    for name, (form, constant) in forms.items():
        product = normal.matrix([form]) * inverse * weighted
        with located(f"outputs.{name}"):
            rows[name] = per_count(product, constant, signal)
    exact = (_compact([column]) for column in columns if all(isinstance(entry, fmpq) for entry in column))
    whole = [list(map(int, each.numer_denom()[0].entries())) for each in exact if isinstance(each, fmpq_mat)]
    return SolvedRows(rows, normal.condition(gram, inverse), whole)


def _compact(columns: Sequence[Sequence[Any]]) -> Any:
    """The columns as a matrix's rows, as balls if exact arithmetic would swell (as it does for 1 / t)."""
    matrix = normal.matrix(columns)
    if isinstance(matrix, fmpq_mat):
        for column in columns:
            common = column[0].q
            for entry in column:
                common = common.lcm(entry.q)
                if common.bit_length() > _MAX_EXACT_DENOMINATOR_BITS:
                    return arb_mat(matrix)
    return matrix


def per_count(product: Any, constant: fmpq | arb, signal: Channel) -> Row:
    if isinstance(product, fmpq_mat):
        integers, common = product.numer_denom()
        numerators, denominator, radius = [int(n) for n in integers.entries()], int(common), Fraction(0)
    else:
        numerators, denominator, radius = _from_balls(product.entries())
    if not any(numerators):
        raise McufitError(
            "it does not depend on the samples",
            "Give the model a term for it (a slope needs degree = 1), or remove it.",
        )
    offset_gain = Fraction(sum(numerators), denominator) * signal.offset
    constant_radius = midpoint(constant.rad()) if isinstance(constant, arb) else 0
    return Row(
        tuple(numerator * signal.scale.numerator for numerator in numerators),
        denominator * signal.scale.denominator,
        midpoint(constant) + offset_gain,
        radius * abs(signal.scale),
        constant_radius + radius * len(numerators) * abs(signal.offset),
    )


def _from_balls(balls: Sequence[arb]) -> tuple[list[int], int, Fraction]:
    """Integers over one power of two, and a radius that covers both the balls and that rounding."""
    if not all(ball.is_finite() for ball in balls):
        raise normal.ImpreciseError
    if all(ball.contains(0) for ball in balls):
        if ctx.prec == normal.PRECISIONS[0]:
            raise normal.ImpreciseError
        return [0], 1, Fraction(0)
    largest = midpoint(max(abs(ball.mid()) for ball in balls))
    if not largest:
        raise UndefinedError
    bits = max(0, WEIGHT_BITS + 4 - floor_log2(largest))
    radius = midpoint(max(ball.rad() for ball in balls)) + power_of_two(1 - bits)
    if radius > largest * power_of_two(-WEIGHT_BITS):
        raise normal.ImpreciseError
    parts = (ball.mid().man_exp() for ball in balls)
    return [_shifted(int(mantissa), int(exponent) + bits) for mantissa, exponent in parts], 1 << bits, radius


def _shifted(value: int, bits: int) -> int:
    return value << bits if bits >= 0 else value >> -bits
