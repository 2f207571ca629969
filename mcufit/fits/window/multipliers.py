"""The plan's M: real factors on exact sums as whole multipliers and a shift, the cheapest first."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from mcufit.exact.scale import floor_log2, power_of_two
from mcufit.exact.types import INT32
from mcufit.fits.window.plan import Demand, Linear, Sum
from mcufit.fits.window.rounding import prove
from mcufit.spec.channel import Channel

Factors = Sequence[tuple[Fraction, Sum]]
"""A row as Σ factor · sum, with real factors."""

_MULTIPLIERS_SHARE, _MOST_MULTIPLIERS_SHARE, _DROPPED_SHARE = Fraction(1, 8), Fraction(1, 3), Fraction(1, 32)
_COARSEST = Fraction(1, 1 << 12)  # of an output's span: the most error that those are shares of


class ScaledSum(NamedTuple):
    """factor · Σ count · sum"""

    factor: Fraction
    parts: Sequence[tuple[int, Sum]]


def with_rounded_mix(demand: Demand, signal: Channel, factors: Factors, scale: Fraction) -> Iterator[Linear]:
    def candidate(scale: Fraction, shift: int) -> Linear:
        step = scale / (1 << shift)
        products = [(round(factor / step), total) for factor, total in factors]
        return prove(demand.name, demand.row, signal, products, scale, shift)

    def keeping_flat(linear: Linear) -> Iterator[Linear]:
        """A flat signal comes out exactly where the scale allows it, if need be with fewer fraction bits."""
        while not demand.resolution and bends_flat(linear, signal) and linear.error <= demand.max_error:
            linear = candidate(linear.scale * 2, linear.shift + 1)
        yield linear

    reach = sum(max(-total.span[0], total.span[1]) for _, total in factors)
    largest = max(abs(factor) for factor, _ in factors)
    # With no shift, one multiply a sum. Then two, while the dropped bits' products fit a word.
    for shift in dict.fromkeys((0, max(0, 31 - reach.bit_length()))):
        yield from keeping_flat(candidate(scale, shift))
    if not demand.resolution and reach <= INT32.high:
        # The high word of a long multiply is the result.
        yield from keeping_flat(candidate(power_of_two(floor_log2(largest) + 2), 32))
    for bits in (31, 47, 62, 93):
        yield from keeping_flat(candidate(scale, max(0, bits - 1 - floor_log2(largest / scale))))


def bends_flat(linear: Linear, signal: Channel) -> bool:
    gain, offset = linear.row.total / linear.scale, linear.row.constant / linear.scale
    if gain.denominator != 1 or offset.denominator != 1:
        return False
    total = sum(linear.weights)
    return any((total * y + linear.start) >> linear.shift != gain * y + offset for y in signal.range)


def mixed(alone: Linear, terms: Sequence[ScaledSum], limit: Fraction, signal: Channel) -> Linear:
    """The same output from these terms, each factor rounded to the fewest bits that do no harm."""
    exact = [term.factor / alone.scale for term in terms]
    allowed = _allowance(alone, limit) / max(1, sum(not _is_whole_power(factor) for factor in exact))
    factors = []
    for factor, (_, parts) in zip(exact, terms, strict=True):
        reach = Fraction(sum(abs(count) * (total.span[1] - total.span[0]) for count, total in parts), 2)
        tolerance = allowed * _MULTIPLIERS_SHARE / (reach or 1)  # every weight can round to zero
        shortest = _shortest(factor, tolerance)
        if flat := abs(sum(count * sum(total.weights) for count, total in parts)):
            # A flat signal must stay within the half step that the shift rounds away.
            shortest = _shortest(factor, min(tolerance, Fraction(1, 4 * flat * max(map(abs, signal.range)))))
        elif not INT32.holds(shortest.numerator, shortest.numerator):
            in_a_word = _shortest(factor, power_of_two(floor_log2(abs(factor)) - 31))
            if abs(in_a_word - factor) * reach <= allowed * _MOST_MULTIPLIERS_SHARE:
                shortest = in_a_word
        factors.append(shortest)
    shift = max((factor.denominator for factor in factors), default=1).bit_length() - 1
    multipliers: dict[Sum, int] = {}
    for factor, (_, parts) in zip(factors, terms, strict=True):
        for count, total in parts:
            multipliers[total] = multipliers.get(total, 0) + count * int(factor * (1 << shift))
    products = [(multiplier, total) for total, multiplier in multipliers.items()]
    if not any(multipliers.values()):
        return alone
    return prove(alone.name, alone.row, signal, products, alone.scale, shift, rounding=bool(alone.row.total))


def droppable_bits(total: Sum, factor: Fraction, terms: int, alone: Linear, limit: Fraction) -> int:
    """The low bits of a 64-bit sum that an output of so many terms can do without, if the rest fit a word."""
    factor = abs(factor) / alone.scale
    if not total.wide or (terms == 1 and _is_whole_power(factor)):
        return 0
    bits = floor_log2(_allowance(alone, limit) * _DROPPED_SHARE / (terms * factor))
    if flat := sum(total.weights):
        bits = min(bits, (flat & -flat).bit_length() - 1)  # a flat signal has none of them set
    return bits if 0 < max(map(abs, total.span)).bit_length() - bits < INT32.bits else 0


def _allowance(alone: Linear, limit: Fraction) -> Fraction:
    """In steps of the output."""
    return min(limit / alone.scale, max(1, alone.span[1] - alone.span[0]) * _COARSEST)


def _is_whole_power(value: Fraction) -> bool:
    return abs(value) == power_of_two(floor_log2(abs(value)))


def _shortest(value: Fraction, tolerance: Fraction) -> Fraction:
    """The number with the fewest binary digits within that distance."""
    step = power_of_two(floor_log2(tolerance) + 1)
    best = round(value / step) * step
    while best and abs((coarser := round(value / (step := 2 * step)) * step) - value) <= tolerance:
        best = coarser
    return best
