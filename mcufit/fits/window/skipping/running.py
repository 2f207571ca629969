"""Plan: a polynomial's coordinates from running sums, so that gaps need no multiply for each sample.

Sum 0 adds up the counts less their centre, with zero for a bad one. Each later sum adds up the one before it.
"""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import count
from math import comb

from flint import arb_mat, ctx

from mcufit.exact.real import above, midpoint
from mcufit.exact.types import INT64
from mcufit.fits.window.design import Design
from mcufit.fits.window.skipping.bounds import Errors
from mcufit.fits.window.skipping.plan import Levels, Refitted

_MOST_TERMS = 4


def sum_sizes(levels: Levels, length: int, sums: int) -> list[int]:
    """The most that each running sum can be, whatever bits an unchecked count has."""
    channel = levels.channel
    size = max(
        abs(end - int(levels.centre)) for end in (channel.range if channel.checked else channel.c_type.span)
    )
    return [size * comb(length + order, order + 1) for order in range(sums)]


def plan_running(design: Design, levels: Mapping[str, Levels], errors: Errors) -> dict[str, Sequence[Refitted]]:
    """Empty unless the model is a polynomial with an intercept, on an even grid with no weights."""
    hat, window = errors.sizes.hat, design.window
    is_polynomial = [term.power for term in design.terms] == list(range(hat.terms))
    if not (
        is_polynomial and window.step and window.weights is None and hat.terms <= min(_MOST_TERMS, hat.length)
    ):
        return {}
    if not any(each.channel.is_guarded for each in levels.values()):
        return {}
    sizes = {name: sum_sizes(each, hat.length, hat.terms) for name, each in levels.items()}
    if any(own[-1] > INT64.high for own in sizes.values()):
        return {}
    # A sample's weights in the sums are binomial coefficients of its age.
    with ctx.workprec(hat.precision):
        weights = arb_mat([[comb(age + order, order) for order in range(hat.terms)] for age in range(hat.terms)])
        factors = weights.solve(arb_mat(hat.basis.tolist()[::-1][: hat.terms])).transpose().tolist()

    def mixes(name: str) -> Iterator[Refitted]:
        unit = 1 << levels[name].bits
        for row in factors:
            for shift in count():
                multipliers = tuple(round(midpoint(each) * (unit << shift)) for each in row)
                misses = (
                    abs(Fraction(multiplier, 1 << shift) - midpoint(each) * unit) + above(each.rad()) * unit
                    for multiplier, each in zip(multipliers, row, strict=True)
                )
                if (
                    sum(miss * size for miss, size in zip(misses, sizes[name], strict=True)) + 1
                    <= errors.first_coordinate
                ):
                    yield Refitted(name, multipliers, (1 << shift) // 2, shift)
                    break

    return {name: list(mixes(name)) for name in levels}
