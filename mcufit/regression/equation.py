"""A fit as an equation that gives the stated residual when it is typed in again."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from math import ceil, floor, log10

from flint import arb, ctx, fmpq_poly

from mcufit.exact.printing import decimal, equation
from mcufit.exact.real import midpoint, rational
from mcufit.regression.curve import Domain
from mcufit.regression.problem import Problem
from mcufit.regression.solution import Solution

DOUBLE_DIGITS = 15
_FEWEST_DIGITS = 7
_GUARD_DIGITS = 4  # so many of the residual's own digits are kept
_WORTH_CENTRING = 11


def digits_needed(solution: Solution) -> int:
    """The significant digits at which the rounding of the coefficients is lost in the residual."""
    with ctx.workprec(128):
        lengths = [arb(solution.gram[i, i] / solution.rows).sqrt() for i in range(len(solution.terms))]
        return _digits(
            (abs(arb(c)) * length for c, length in zip(solution.coefficients, lengths, strict=True)), solution
        )


def _digits(sizes: Iterable[arb], solution: Solution) -> int:
    """`sizes` are those of the terms. A fit with no residual keeps a double's digits of the data's spread."""
    total = midpoint(sum(sizes, arb(0)))
    if solution.residual_rms:
        return max(_FEWEST_DIGITS, _GUARD_DIGITS + _decades(total / Fraction(solution.residual_rms)))
    spread = midpoint(solution.total_squares)
    return DOUBLE_DIGITS + (max(0, _decades(total**2 * solution.rows / spread) // 2 - 2) if spread > 0 else 0)


def _decades(ratio: Fraction) -> int:
    return ceil(log10(ratio.numerator) - log10(ratio.denominator)) if ratio else 0


def equation_of(problem: Problem, solution: Solution, target: str, names: Sequence[str]) -> str:
    """`names` stand for the inputs. Those that lie far from zero are centred, where that saves digits."""
    coefficients, digits = list(map(midpoint, solution.coefficients)), digits_needed(solution)
    degree = problem.highest_power
    if problem.intercept and digits >= _WORTH_CENTRING:
        spans = list(map(Domain.of, problem.inputs.values()))
        origins = list(map(_origin, spans))
        centred = _about(origins, coefficients, degree)
        reaches = [abs(span.centre - origin) + span.radius for span, origin in zip(spans, origins, strict=True)]
        lengths = [Fraction(1), *(reach**power for reach in reaches for power in range(1, degree + 1))]
        fewer = _digits(
            (arb(rational(abs(c) * length)) for c, length in zip(centred, lengths, strict=True)), solution
        )
        if fewer <= digits - 3:
            coefficients, digits, names = centred, fewer, list(map(_shifted, names, origins))
    factors = [name + f"**{power}" * (power > 1) for name in names for power in range(1, degree + 1)]
    return equation(target, zip(coefficients, [""] * problem.intercept + factors, strict=True), digits)


def _origin(span: Domain) -> Fraction:
    """A round number near the middle of the data."""
    step = Fraction(10) ** (floor(log10(span.radius.numerator) - log10(span.radius.denominator)) - 1)
    return round(span.centre / step) * step


def _about(origins: Sequence[Fraction], coefficients: Sequence[Fraction], degree: int) -> list[Fraction]:
    """The same function in powers of each input less its origin. The intercept comes first."""
    level, others = coefficients[0], []
    for index, origin in enumerate(origins):
        own = fmpq_poly([0, *map(rational, coefficients[1 + index * degree :][:degree])])
        moved = own(fmpq_poly([rational(origin), 1]))
        level += midpoint(moved[0])
        others += [midpoint(moved[power]) for power in range(1, degree + 1)]
    return [level, *others]


def _shifted(name: str, origin: Fraction) -> str:
    digits = len(str(origin.numerator)) + origin.denominator.bit_length()  # enough for all of it
    return f"({name} {'-' if origin > 0 else '+'} {decimal(abs(origin), digits)})" if origin else name
