"""A sum with wide weights as a few sums with narrow ones, each of which suits the multiplier at hand."""

from math import comb
from typing import NamedTuple

from mcufit.fixed.scale import nearest
from mcufit.fixed.types import INT16, INT32, IntType
from mcufit.window.plan import Plan, Span, Sum, span_of
from mcufit.window.schedule.reader import Reader
from mcufit.window.structure import centred_binomial, level_factors, level_weights


class Track(NamedTuple):
    """One accumulator: start + Σ weights[i] · y[i]."""

    name: str
    weights: tuple[int, ...]
    start: int
    span: Span
    wide: bool


class Digits(NamedTuple):
    """Each of the plan's sums as Σ factor · track; or as half of that, if it is among the `doubled`."""

    sums: tuple[tuple[Sum, tuple[tuple[int, Track], ...]], ...]
    doubled: frozenset[str] = frozenset()

    @property
    def tracks(self) -> list[Track]:
        return list({track.name: track for _, parts in self.sums for _, track in parts}.values())


def split(plan: Plan, bits: int) -> Digits:
    """Weights as signed digits of that many bits."""
    return Digits(tuple((total, _parts(plan, total, bits)) for total in plan.sums))


def as_levels(plan: Plan, weight_type: IntType) -> Digits | None:
    """Polynomial sums over the levels of running sums, the first of which needs no weights."""
    if plan.degree is None or comb(plan.length - 1 + plan.degree, plan.degree) > weight_type.high:
        return None
    wide = any(total.wide for total in plan.sums)
    levels = []
    for level in range(plan.degree + 1):
        weights = tuple(level_weights(plan.length, level))
        span = span_of(weights, *plan.signal.range)
        levels.append(Track(f"level{level}", weights, 0, span, wide and not INT32.holds(*span)))
    return Digits(
        tuple(
            (total, tuple(zip(level_factors(total.weights, total.degree or 0), levels, strict=False)))
            for total in plan.sums
        )
    )


def as_centred(plan: Plan) -> Digits | None:
    """Polynomial sums over the smallest even and odd polynomials with whole values, if they suit a lane."""
    if plan.degree is None or not len(plan.sums) > 1 or plan.degree >= plan.length:
        return None
    wide = any(total.wide for total in plan.sums)
    tracks = []
    for degree in range(plan.degree + 1):
        weights = centred_binomial(plan.length, degree)
        if max(map(abs, weights)) > INT16.high:
            return None
        span = span_of(weights, *plan.signal.range)
        tracks.append(Track(f"moment{degree}", weights, 0, span, wide and not INT32.holds(*span)))
    sums, doubled = [], set()
    for total in plan.sums:
        rest, factors = [2 * weight for weight in total.weights[: len(tracks)]], [0] * len(tracks)
        for degree, track in reversed(list(enumerate(tracks))):
            factors[degree] = level_factors(rest, degree)[degree] // level_factors(track.weights, degree)[degree]
            rest = [value - factors[degree] * weight for value, weight in zip(rest, track.weights, strict=False)]
        if any(factor % 2 for factor in factors):
            doubled.add(total.name)
        else:
            factors = [factor // 2 for factor in factors]
        sums.append((total, tuple(part for part in zip(factors, tracks, strict=True) if part[0])))
    return Digits(tuple(sums), frozenset(doubled))


def gathered(code: Reader, digits: Digits) -> None:
    """From finished tracks to the plan's sums."""
    for track in digits.tracks:
        code.define(track.name, track.span, wide=track.wide)
    for total, parts in digits.sums:
        terms = [(factor, track.name) for factor, track in parts]
        name, shift = f"whole_{total.name}", int(total.name in digits.doubled)
        start = (total.start << shift) - sum(factor * track.start for factor, track in parts)
        value = code.combine(name, terms, start, wide=total.wide)
        if shift:
            twice = 2 * total.span[0], 2 * total.span[1]
            value = code.bits(code.named(name, value, wide=total.wide, known=twice), 1)
        code.store(total, value)


def _parts(plan: Plan, total: Sum, bits: int) -> tuple[tuple[int, Track], ...]:
    limit = (1 << bits - 1) - 1
    if max(map(abs, total.weights)) <= limit:
        return ((1, Track(f"sum_{total.name}", total.weights, total.start, total.span, total.wide)),)
    parts: list[tuple[int, Track]] = []
    rest, place = total.weights, 0
    while any(rest):
        # Symmetric digits, so that opposite weights stay opposite and still fold.
        higher = tuple(nearest(weight, limit + 1) for weight in rest)
        if max(map(abs, rest)) <= limit:
            higher = (0,) * len(rest)
        digits = tuple(weight - (high << bits - 1) for weight, high in zip(rest, higher, strict=True))
        span = span_of(digits, *plan.signal.range)
        track = Track(f"digit{len(parts)}_{total.name}", digits, 0, span, total.wide and not INT32.holds(*span))
        parts.append((1 << place, track))
        rest, place = higher, place + bits - 1
    return tuple(parts)
