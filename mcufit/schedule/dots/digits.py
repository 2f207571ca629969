"""A sum with wide weights as a few sums with narrow ones, each of which suits the multiplier at hand."""

from collections.abc import Sequence
from math import comb, gcd
from typing import NamedTuple

from mcufit.cores import Isa
from mcufit.exact.interval import Interval, fits_word, span_of
from mcufit.exact.scale import nearest
from mcufit.exact.types import INT16, INT32, IntType
from mcufit.fits.window.plan import Sum, WindowPlan
from mcufit.fits.window.structure import centred_binomial, level_factors, level_weights
from mcufit.ir.builder import Terms
from mcufit.schedule.reader import Reader
from mcufit.schedule.running.finish import store_sums

_SHORT = 64  # samples, up to which a few cycles are worth a search


class Accumulator(NamedTuple):
    """One accumulator: start + Σ weights[i] · y[i]."""

    name: str
    weights: tuple[int, ...]
    start: int
    span: Interval
    wide: bool
    below: str = ""  # the level that this one is the running sum of, so that it needs no weights


class Digits(NamedTuple):
    """Each of the plan's sums as Σ factor · accumulator; or as half of that, if it is among the `doubled`."""

    sums: tuple[tuple[Sum, tuple[tuple[int, Accumulator], ...]], ...]
    doubled: frozenset[str] = frozenset()

    @property
    def accumulators(self) -> list[Accumulator]:
        return list({accumulator.name: accumulator for _, parts in self.sums for _, accumulator in parts}.values())


def split(plan: WindowPlan, bits: int) -> Digits:
    """Weights as signed digits of that many bits."""
    return Digits(tuple((total, _parts(plan, total, bits)) for total in plan.sums))


def as_levels(plan: WindowPlan, weight_type: IntType) -> Digits | None:
    """Polynomial sums over the levels of running sums, the first of which needs no weights."""
    if plan.degree is None or comb(plan.length - 1 + plan.degree, plan.degree) > weight_type.high:
        return None
    wide = any(total.wide for total in plan.sums)
    levels = []
    for level in range(plan.degree + 1):
        weights = tuple(level_weights(plan.length, level))
        span = span_of(weights, *plan.signal.range)
        levels.append(Accumulator(f"level{level}", weights, 0, span, wide and not INT32.holds(*span)))
    return Digits(
        tuple(
            (total, tuple(zip(level_factors(total.weights, total.degree or 0), levels, strict=False)))
            for total in plan.sums
        )
    )


def with_running_line(plan: WindowPlan) -> Digits | None:
    """A line beside rows of other weights, as two levels of running sums."""
    lines = [total for total in plan.sums if total.degree == 1]
    spans = [span_of(level_weights(plan.length, level), *plan.signal.range) for level in (0, 1)]
    wide = any(total.wide for total in lines)
    if plan.degree is not None or not lines or (wide and not fits_word(spans[0])):
        return None
    low = Accumulator("level0", (1,) * plan.length, 0, spans[0], False)
    top = Accumulator("level1", tuple(level_weights(plan.length, 1)), 0, spans[1], wide, low.name)
    levels = low, top._replace(wide=wide and not fits_word(top.span))
    parts = [
        (total, tuple(zip(level_factors(total.weights, total.degree), levels, strict=False)))
        for total in plan.sums
        if total.degree is not None and total.degree < 2 and (fits_word(low.span) or not total.wide)
    ]
    others = [(total, _parts(plan, total, 32)) for total in plan.sums if total not in dict(parts)]
    return Digits((*parts, *others))


def as_centred(plan: WindowPlan) -> Digits | None:
    """Polynomial sums over even and odd polynomials with small whole values, if those suit a lane."""
    if plan.degree is None or not len(plan.sums) > 1 or plan.degree >= plan.length:
        return None
    basis = [centred_binomial(plan.length, degree) for degree in range(plan.degree + 1)]
    if not all(map(_suits_a_lane, basis)):
        return None
    rows = [_factors([2 * weight for weight in total.weights[: len(basis)]], basis) for total in plan.sums]
    doubled = {total.name for total, row in zip(plan.sums, rows, strict=True) if gcd(*row) % 2}
    rows = [row if gcd(*row) % 2 else [factor // 2 for factor in row] for row in rows]
    for degree in range(1, len(basis)):
        basis[degree] = _absorbing(basis[degree], rows, degree)
    wide = any(total.wide for total in plan.sums)
    spans = [span_of(weights, *plan.signal.range) for weights in basis]
    accumulators = [
        Accumulator(f"moment{k}", basis[k], 0, span, wide and not INT32.holds(*span))
        for k, span in enumerate(spans)
    ]
    parts = (tuple(part for part in zip(row, accumulators, strict=True) if part[0]) for row in rows)
    return Digits(tuple(zip(plan.sums, parts, strict=True)), frozenset(doubled))


def _suits_a_lane(weights: Sequence[int]) -> bool:
    return max(map(abs, weights)) <= INT16.high


def _factors(weights: Sequence[int], basis: Sequence[Sequence[int]]) -> list[int]:
    """How much of each polynomial, one of each degree, makes the one that starts with these weights."""
    factors = [0] * len(basis)
    for degree, each in reversed(list(enumerate(basis))):
        factors[degree] = level_factors(weights, degree)[degree] // level_factors(each, degree)[degree]
        weights = [value - factors[degree] * weight for value, weight in zip(weights, each, strict=False)]
    return factors


def _absorbing(weights: tuple[int, ...], rows: Sequence[list[int]], degree: int) -> tuple[int, ...]:
    """A table holds any weights at one price. So these take on what they can of the factors in `rows`."""
    common = gcd(*(row[degree] for row in rows)) or 1
    shares = [(row[0], row[degree] // common) for row in rows]
    level = next((ones // own for ones, own in shares if own and degree % 2 == 0 and ones % own == 0), 0)
    changed = tuple(common * weight + level for weight in weights)
    if not _suits_a_lane(changed):
        return weights
    for row, (ones, own) in zip(rows, shares, strict=True):
        row[0], row[degree] = ones - level * own, own
    return changed


def gathered(code: Reader, digits: Digits) -> None:
    """From finished accumulators to the plan's sums."""
    for accumulator in digits.accumulators:
        code.define(accumulator.name, accumulator.span, wide=accumulator.wide)
    is_plain = not (
        digits.doubled or any(accumulator.start or accumulator.wide for accumulator in digits.accumulators)
    )
    if code.isa is Isa.DSP and is_plain and any(len(parts) > 2 for _, parts in digits.sums):
        found = dict(digits.sums)
        rows: list[Terms] = [[(factor, each.name) for factor, each in found[total]] for total in code.plan.sums]
        store_sums(code, rows, {}, thorough=code.plan.length <= _SHORT)
        return
    for total, parts in digits.sums:
        terms = [(factor, accumulator.name) for factor, accumulator in parts]
        name, shift = f"whole_{total.name}", int(total.name in digits.doubled)
        start = (total.start << shift) - sum(factor * accumulator.start for factor, accumulator in parts)
        value = code.combine(name, terms, start, wide=total.wide)
        if shift:
            twice = 2 * total.span[0], 2 * total.span[1]
            value = code.bits(code.named(name, value, wide=total.wide, known=twice), 1)
        code.store(total, value)


def _parts(plan: WindowPlan, total: Sum, bits: int) -> tuple[tuple[int, Accumulator], ...]:
    limit = (1 << (bits - 1)) - 1
    if max(map(abs, total.weights)) <= limit:
        return ((1, Accumulator(f"sum_{total.name}", total.weights, total.start, total.span, total.wide)),)
    parts: list[tuple[int, Accumulator]] = []
    rest, place = total.weights, 0
    while any(rest):
        # Symmetric digits, so that opposite weights stay opposite and still fold.
        higher = tuple(nearest(weight, limit + 1) for weight in rest)
        if max(map(abs, rest)) <= limit:
            higher = (0,) * len(rest)
        digits = tuple(weight - (high << (bits - 1)) for weight, high in zip(rest, higher, strict=True))
        span = span_of(digits, *plan.signal.range)
        accumulator = Accumulator(
            f"digit{len(parts)}_{total.name}", digits, 0, span, total.wide and not INT32.holds(*span)
        )
        parts.append((1 << place, accumulator))
        rest, place = higher, place + bits - 1
    return tuple(parts)
