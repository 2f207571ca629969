"""Rounding a row of weights to integers, and the proof of what that costs."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from math import ceil, floor

from mcufit.exact.interval import span_of
from mcufit.exact.scale import nearest
from mcufit.fits.window.plan import Linear, Sum, combined
from mcufit.fits.window.solve import Row
from mcufit.spec.channel import Channel

_GUARD_BITS = 48  # weights that agree to this many bits below a step round alike


def rounded_weights(row: Row, step: Fraction) -> list[int]:
    """The weights in whole steps. Equal and opposite weights stay so, and a sum that is whole stays exact."""
    over, under = step.denominator << _GUARD_BITS, step.numerator * row.denominator
    fine = [nearest(numerator * over, under) for numerator in row.numerators]
    rounded = {size: (size + (1 << (_GUARD_BITS - 1))) >> _GUARD_BITS for size in map(abs, fine)}

    def signed() -> list[int]:
        return [rounded[value] if value >= 0 else -rounded[-value] for value in fine]

    target = row.total / step
    if abs(target - round(target)) > Fraction(1, 1 << _GUARD_BITS):
        return signed()

    counts, missing = Counter(fine), round(target) - sum(signed())
    net = {size: counts.get(size, 0) - counts.get(-size, 0) for size in rounded}
    excess = {size: (whole << _GUARD_BITS) - size for size, whole in rounded.items()}
    # Re-round whole classes of equal magnitude, those that were nearest to a tie first.
    for size in sorted(rounded, key=lambda size: -abs(excess[size])):
        change = 1 if excess[size] < 0 else -1
        if not missing:
            break
        if abs(missing - change * net[size]) < abs(missing):
            rounded[size] += change
            missing -= change * net[size]
    # A middle weight may have to go the long way round, which is better than losing the symmetry.
    if missing and (makeweights := [size for size in rounded if abs(net[size]) == abs(missing)]):
        size = min(
            makeweights, key=lambda size: abs(size - ((rounded[size] + missing // net[size]) << _GUARD_BITS))
        )
        rounded[size], missing = rounded[size] + missing // net[size], 0
    weights = signed()
    if missing:
        change = 1 if missing > 0 else -1
        order = sorted(range(len(fine)), key=lambda i: change * ((weights[i] << _GUARD_BITS) - fine[i]))
        for index in order[: abs(missing)]:
            weights[index] += change
    return weights


def least_error(row: Row, signal: Channel, step: Fraction) -> Fraction:
    """No rounding of the weights to this step has a smaller bound."""
    over, under = step.denominator, step.numerator * row.denominator
    half = under // 2
    distance = sum(abs((numerator * over + half) % under - half) for numerator in row.numerators)
    return Fraction(distance * (signal.high - signal.low), 2 * under) * step


def residues(row: Row, weights: Sequence[int], step: Fraction) -> tuple[list[int], int]:
    """How far each integer weight is from the real one, in steps: numerators and their denominator."""
    over, under = step.denominator, step.numerator * row.denominator
    return [w * under - n * over for w, n in zip(weights, row.numerators, strict=True)], under


def prove(
    name: str,
    row: Row,
    signal: Channel,
    products: Sequence[tuple[int, Sum]],
    scale: Fraction,
    shift: int,
    *,
    rounding: bool = False,
) -> Linear:
    """Choose the constant that centres the error, and bound that error over every valid window.

    Before the shift the error is linear in the samples, so its extremes lie at corners of their range.
    Each sum's dropped bits are between none and all ones, and the shift drops between 0 and 2**shift - 1 steps.
    `rounding` insists on a constant that makes up for the shift.
    """
    step = scale / (1 << shift)
    products = [product for product in products if product[0]] or products[:1]
    weights = combined(products)
    numerators, denominator = residues(row, weights, step)
    least, most = (
        Fraction(end, denominator) - row.constant / step for end in span_of(numerators, signal.low, signal.high)
    )
    less, more = span_of([-m * ((1 << total.dropped) - 1) for m, total in products], 0, 1)
    least, most = least + less - ((1 << shift) - 1), most + more
    start = round(-(least + most) / 2)
    if 2 * abs(start) < most - least and most - least > 16 << shift and not (row.constant or rounding):
        start = 0  # the cheapest constant is none, and it leaves zero in, zero out
    elif less or more:
        start = round(row.constant / step) + (1 << shift) // 2  # a flat signal has no bits to drop
    elif shift and 16 * abs(start - (1 << (shift - 1))) < most - least:
        start = 1 << (shift - 1)  # as good as plain rounding to nearest
    uncertainty = row.radius * len(row) * max(abs(signal.low), abs(signal.high)) + row.constant_radius
    error = max(abs(least + start), abs(most + start)) * step + uncertainty
    low, high = span_of(weights, signal.low, signal.high, start)
    low, high = low + less, high + more
    constant = start - sum(multiplier * total.start for multiplier, total in products)
    low, high = low >> shift, high >> shift
    if kept := row.kept:  # a refit gives the same integer another way
        error, reach = max(error, kept.error + scale / 2), kept.reach + kept.error
        low, high = min(low, floor((kept.centre - reach) / scale)), max(high, ceil((kept.centre + reach) / scale))
    return Linear(name, row, tuple(products), constant, shift, scale, (low, high), error)
