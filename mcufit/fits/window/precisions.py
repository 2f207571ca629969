"""The steps that a row's weights may be rounded to, from the cheapest to the finest."""

from collections.abc import Iterator
from fractions import Fraction
from math import ceil, floor
from typing import NamedTuple

from mcufit.exact.scale import ceil_log2, floor_log2, power_of_two
from mcufit.exact.types import INT16, INT32, UINT16
from mcufit.fits.window.planner import TWO_PRODUCT_WEIGHT, Words, least_step
from mcufit.fits.window.solve import Row
from mcufit.spec.channel import Channel

_DIGITS = 7  # of a short multiplier
_TRIES = 4  # neighbouring steps, one of which may round the weights more kindly
_FEWEST_STEPS = 1 << _DIGITS


class OutputPrecision(NamedTuple):
    step: Fraction
    largest: int  # weight
    wide: bool
    multiplier_bits: int  # of the step over the unit
    is_lowered: bool = False  # the middle of the weights' range is left to the sum of all samples


def precisions(
    row: Row, unit: Fraction, signal: Channel, *, coarsest: float, beside_ones: bool
) -> Iterator[OutputPrecision]:
    """For each size of words, a power of two times the unit, and then steps that all but fill those words."""
    (low, high), reached = row.ends, Fraction(coarsest)
    peak = max(-low, high)
    for words, is_lowered in _sizes(signal, beside_ones and low < high):
        largest = (high - low) / 2 if is_lowered else peak
        if (
            largest < reached * words.largest
            and (least := least_step(row, signal, words) * largest / peak) < reached
        ):
            for step, bits in _steps(row, unit, least):
                if step < reached:
                    yield OutputPrecision(step, ceil(largest / step), words.wide, bits, is_lowered)
            reached = least


def _sizes(signal: Channel, may_lower: bool) -> Iterator[tuple[Words, bool]]:
    width = signal.high - signal.low
    yield from ((Words(False, limit), False) for limit in (INT16.high, INT32.high))
    yield Words(True, INT16.high), False
    if may_lower and INT16.high < width <= UINT16.high:
        yield Words(True, INT16.high), True
    # A word holds the product of a weight and a folded sample, or several.
    limits = {INT32.high, *(INT32.high // (count * width) for count in (1, 8))}
    limits |= {TWO_PRODUCT_WEIGHT} if width <= UINT16.high else set()
    yield from ((Words(True, limit), False) for limit in sorted(limits) if limit > INT16.high)


def _steps(row: Row, unit: Fraction, least: Fraction) -> Iterator[tuple[Fraction, int]]:
    """Short multiples of the unit; or, for the weights to add up to what they should, short parts of that."""
    yield unit * power_of_two(ceil_log2(least / unit)), 1
    is_level = abs(row.total) > _FEWEST_STEPS * least
    ratio = abs(row.total) / least if is_level else least / unit
    place = power_of_two(floor_log2(ratio) + 1 - _DIGITS)
    for k in range(_TRIES):
        if is_level:
            yield abs(row.total) / ((floor(ratio / place) - k) * place), INT32.bits
        else:
            yield unit * (ceil(ratio / place) + k) * place, _DIGITS
