"""Plan: for each output, the cheapest word sizes that meet its `max_error`, with all their bits used."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import chain
from typing import NamedTuple

from mcufit.exact.interval import span_of
from mcufit.exact.scale import ceil_log2, floor_log2, nearest, power_of_two
from mcufit.exact.types import INT16, INT32, INT64, UINT16, IntType
from mcufit.fits.window.multipliers import Factors, with_rounded_mix
from mcufit.fits.window.plan import Demand, Linear, Sum
from mcufit.fits.window.rounding import least_error, prove, rounded_weights
from mcufit.fits.window.solve import Row
from mcufit.fits.window.structure import (
    dot,
    noise_floor,
    orthogonal_polynomial,
    polynomial_degree,
    whole_multiples,
)
from mcufit.outputs.field import finest_scale, too_wide, unmet
from mcufit.spec.channel import Channel

TWO_PRODUCT_WEIGHT = 1 << 21  # weights whose halves, times folded 16-bit samples, still add up in words
_FEWEST_STEPS = 16
HEADROOM = 1 + Fraction(1, 1 << 12)  # in a field, for the error


def degree_of(row: Row) -> int | None:
    """The row's degree as a polynomial, if it has more samples than that alone would explain."""
    degree = polynomial_degree(row.numerators, noise_floor(row))
    return degree if degree is not None and (degree < len(row) - 1 or not row.radius) else None


def extremes(row: Row, signal: Channel) -> tuple[Fraction, Fraction]:
    """The least and the most that the exact output can be."""
    low, high = span_of(row.numerators, signal.low, signal.high)
    ends = [Fraction(low, row.denominator) + row.constant, Fraction(high, row.denominator) + row.constant]
    if kept := row.kept:
        ends += [kept.centre - kept.reach, kept.centre + kept.reach]
    return min(ends), max(ends)


def plan_linear(demand: Demand, signal: Channel) -> Linear:
    """The first candidate, cheapest first, whose proven error is small enough."""
    best: Fraction | None = None
    for c_type in (INT32, INT64):
        for linear in _candidates(demand, signal, c_type):
            if c_type.holds(*linear.span) and _can_be_mixed(linear):
                if linear.error <= demand.max_error:
                    return linear
                best = min(best or linear.error, linear.error)
    if best is None:
        raise too_wide()
    cure = "a finer resolution" if demand.resolution else ""
    raise unmet(demand.max_error + demand.added_error, best + demand.added_error, cure)


def _can_be_mixed(linear: Linear) -> bool:
    """A sum may outgrow 64 bits only if the shift drops none of its product, which can then wrap too."""
    shifted = (total for multiplier, total in linear.products if multiplier % (1 << linear.shift))
    return any(multiplier for multiplier, _ in linear.products) and all(
        INT64.holds(*each.span) for each in shifted
    )


def _candidates(demand: Demand, signal: Channel, c_type: IntType) -> Iterator[Linear]:
    low, high = extremes(demand.row, signal)
    scale = demand.resolution or finest_scale(low * HEADROOM, high * HEADROOM, c_type)
    if not c_type.holds(int(low / scale), int(high / scale)):
        return iter(())
    factors = _exact_factors(demand, signal)
    exact = with_rounded_mix(demand, signal, factors, scale) if factors else ()
    return chain(exact, _with_rounded_weights(demand, signal, scale))


def exact_sum(name: str, weights: Sequence[int], signal: Channel) -> Sum:
    """The sum, centred if that is what lets it fit a word."""
    low, high = span_of(weights, signal.low, signal.high)
    start = 0
    if high - low < 1 << 32 and not INT32.holds(low, high):
        start = -((low + high + 1) // 2)
    return Sum(name, tuple(weights), start, (low + start, high + start))


def rounded_sum(name: str, weights: Sequence[int], signal: Channel) -> Sum:
    return replace(exact_sum(name, weights, signal), rounded=True)


def _exact_factors(demand: Demand, signal: Channel) -> Factors:
    """The row as real multiples of exact integer sums, where it has such a structure."""
    row, degree = demand.row, degree_of(demand.row)
    options = []
    if multiples := whole_multiples(row, INT16.high if degree is None else INT64.high):
        options.append([exact_sum(demand.name, multiples, signal)])
    if degree is not None:
        polynomials = (orthogonal_polynomial(len(row), k) for k in range(degree + 1))
        options.append([exact_sum(f"order{k}_", weights, signal) for k, weights in enumerate(polynomials)])
    usable = []
    for sums in options:
        overlaps = [(dot(row.numerators, total.weights), total) for total in sums]
        factors = [
            (Fraction(overlap, row.denominator * dot(total.weights, total.weights)), total)
            for overlap, total in overlaps
            if abs(overlap) > noise_floor(row) * sum(map(abs, total.weights))
        ]
        if all(INT64.holds(*total.span) for _, total in factors):
            usable.append(factors)
    return min(usable, key=lambda factors: any(total.wide for _, total in factors), default=())


class Words(NamedTuple):
    """The word sizes of a sum with rounded weights."""

    wide: bool
    largest: int  # weight


def least_step(row: Row, signal: Channel, words: Words) -> Fraction:
    """The step at which the row's weights, or else its sum, just fit these words."""
    of_weights = max(map(abs, row.ends)) / words.largest
    if words.wide:
        centre, reach = Fraction(signal.low + signal.high, 2), Fraction(signal.high - signal.low, 2)
        of_sum = (abs(row.total * centre) + row.norm1 * reach) / (1 << 63)
    else:
        of_sum = row.norm1 * (signal.high - signal.low) / (1 << 32)
    return max(of_weights, of_sum) * (1 + Fraction(1, 1 << 10))


def _full_step(row: Row, signal: Channel, words: Words) -> Fraction:
    """The least step, or a little more so that the weights can add up to exactly what they should."""
    step = least_step(row, signal, words)
    steps = abs(row.total) // step
    return abs(row.total) / steps if steps > _FEWEST_STEPS else step


def _with_rounded_weights(demand: Demand, signal: Channel, scale: Fraction) -> Iterator[Linear]:
    base = demand.resolution or Fraction(1)
    sizes = [Words(wide, largest) for wide in (False, True) for largest in (INT16.high, INT32.high)]
    if signal.high - signal.low <= UINT16.high:
        sizes.insert(0, Words(True, TWO_PRODUCT_WEIGHT))
    tiers = [base * power_of_two(ceil_log2(least_step(demand.row, signal, words) / base)) for words in sizes]
    for step in sorted(set(tiers), reverse=True):
        if step == tiers[-1] or least_error(demand.row, signal, step) <= demand.max_error:
            yield _from_weights(demand, signal, scale, step, (0,))
    # A step that is no power of two gains up to a bit, for one multiply.
    step = _full_step(demand.row, signal, sizes[-1])
    total = rounded_sum(demand.name, rounded_weights(demand.row, step), signal)
    yield from with_rounded_mix(demand, signal, [(step, total)], scale)
    # Past 32-bit weights, a second and a third table refine the first.
    refinements = [(15, 0), (24, 0), (48, 24, 0)]
    # Over many wide samples, digits of 24 bits add up to more than 64.
    if (room := 63 - (len(demand.row) * max(-signal.low, signal.high)).bit_length()) < 24:
        refinements += [tuple(range(tables * room, -1, -room)) for tables in (1, 2, 3)]
    for places in refinements:
        yield _from_weights(demand, signal, scale, tiers[-1] / (1 << places[0]), places)


def _from_weights(
    demand: Demand, signal: Channel, scale: Fraction, step: Fraction, places: Sequence[int]
) -> Linear:
    """Weights rounded to `step`, in a table for the bits from each of these places up."""
    if not demand.resolution:
        scale = max(scale, step)
    exponent = floor_log2(step / scale)
    weights = rounded_weights(demand.row, step)
    products = []
    for part, place in enumerate(places):
        digits = [nearest(weight, 1 << place) for weight in weights]
        weights = [weight - (digit << place) for weight, digit in zip(weights, digits, strict=True)]
        name = f"{demand.name}_low{part if part > 1 else ''}_" if part else demand.name
        if any(digits) or not part:
            products.append((1 << (place + max(0, exponent)), rounded_sum(name, digits, signal)))
    linear = prove(demand.name, demand.row, signal, products, scale, max(0, -exponent))
    (multiplier, total), *others = products
    moved = (total.span[0] + linear.constant, total.span[1] + linear.constant)
    if multiplier == 1 and not others and total.type.holds(*moved):
        # The accumulator can start at the constant.
        total = replace(total, start=total.start + linear.constant, span=moved)
        return replace(linear, products=((1, total),), constant=0)
    return linear
