"""The plan's M: real factors on exact sums as whole multipliers and a shift, the cheapest first."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

from mcufit.exact.scale import floor_log2, power_of_two
from mcufit.exact.types import INT32
from mcufit.fits.window.plan import Demand, Linear, Sum
from mcufit.fits.window.rounding import prove
from mcufit.spec.channel import Channel

Factors = Sequence[tuple[Fraction, Sum]]
"""A row as Σ factor · sum, with real factors."""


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
