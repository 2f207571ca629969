"""A fit as an equation that gives the stated residual when it is typed in again."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from math import ceil, floor, log10
from typing import NamedTuple

from flint import arb, arb_mat, ctx, fmpq, fmpq_poly

from mcufit.exact.normal import PRECISIONS
from mcufit.exact.printing import decimal, equation, nearest_float
from mcufit.exact.real import midpoint, rational
from mcufit.regression.curve import Domain
from mcufit.regression.solution import Solution

DOUBLE_DIGITS = 15
_FEWEST_DIGITS = 7
_GUARD_DIGITS = 4  # so many of the residual's own digits are kept
_WORTH_CENTRING = 11


def digits_needed(solution: Solution) -> int:
    """The significant digits at which the rounding of the coefficients is lost in the residual."""
    sizes = (
        abs(midpoint(c)) * midpoint(length)
        for c, length in zip(solution.coefficients, _lengths(solution), strict=True)
    )
    return _digits(sum(sizes, Fraction(0)), solution)


def _lengths(solution: Solution) -> list[arb]:
    """Each term's RMS over the rows."""
    return [arb(solution.gram[i, i] / solution.rows).sqrt() for i in range(len(solution.terms))]


def _digits(total: Fraction, solution: Solution) -> int:
    """`total` is the terms' size. A fit with no residual keeps a double's digits of the data's spread."""
    if solution.residual_rms:
        return max(_FEWEST_DIGITS, _GUARD_DIGITS + _decades(total / Fraction(solution.residual_rms)))
    spread = midpoint(solution.total_squares)
    return DOUBLE_DIGITS + (max(0, _decades(total**2 * solution.rows / spread) // 2 - 2) if spread > 0 else 0)


def _decades(ratio: Fraction) -> int:
    return ceil(log10(ratio.numerator) - log10(ratio.denominator)) if ratio else 0


class Multiplicand(NamedTuple):
    """What a coefficient multiplies. The constant's has no text, and only a power of an input has a `base`."""

    text: str
    base: str = ""
    power: int = 0


def equation_of(
    solution: Solution, target: str, factors: Sequence[Multiplicand], domains: Mapping[str, Domain]
) -> str:
    """Inputs that lie far from zero are centred, where that saves digits."""
    terms = list(zip(map(midpoint, solution.coefficients), factors, strict=True))
    printed, digits = [(value, factor.text) for value, factor in terms], digits_needed(solution)
    if digits >= _WORTH_CENTRING:
        level = sum((value for value, factor in terms if not factor.text), Fraction(0))
        centred: list[tuple[Fraction, str, Fraction]] = []  # each with the size of its factor
        for base, domain in domains.items():
            origin = _origin(domain)
            powers = [
                rational(value) * fmpq_poly([rational(origin), 1]) ** f.power
                for value, f in terms
                if f.base == base
            ]
            constant, *others = map(midpoint, sum(powers, fmpq_poly()).coeffs() or [fmpq(0)])
            level += constant
            name, reach = _shifted(base, origin), abs(domain.centre - origin) + domain.radius
            centred += [(c, name + f"**{k}" * (k > 1), reach**k) for k, c in enumerate(others, 1)]
        lengths = map(midpoint, _lengths(solution))
        centred += [
            (c, f.text, size) for (c, f), size in zip(terms, lengths, strict=True) if f.text and not f.base
        ]
        centred.insert(0, (level, "", Fraction(1)))
        if (fewer := _digits(sum((abs(c) * size for c, _, size in centred), Fraction(0)), solution)) <= digits - 3:
            printed, digits = [(value, text) for value, text, _ in centred], fewer
    return equation(target, printed, digits)


def doubles_suffice(solution: Solution) -> bool:
    """Whether the coefficients still give the residual, to a part in a thousand, once each is a double."""
    if digits_needed(solution) <= DOUBLE_DIGITS:
        return True
    exact = map(midpoint, solution.coefficients)
    lost = arb_mat([[rational(Fraction(nearest_float(value)) - value) for value in exact]])
    with ctx.workprec(PRECISIONS[0]):
        added = (lost * arb_mat(solution.gram) * lost.transpose())[0, 0]
        return not added > arb(solution.residual_squares) / 500


def _origin(span: Domain) -> Fraction:
    """A round number near the middle of the data."""
    step = Fraction(10) ** (floor(log10(span.radius.numerator) - log10(span.radius.denominator)) - 1)
    return round(span.centre / step) * step


def _shifted(name: str, origin: Fraction) -> str:
    digits = len(str(origin.numerator)) + origin.denominator.bit_length()  # enough for all of it
    return f"({name} {'-' if origin > 0 else '+'} {decimal(abs(origin), digits)})" if origin else name
