"""Plans all the outputs together, over a cheaper basis, where that clearly pays and keeps their accuracy."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from mcufit.exact.scale import ceil_log2, floor_log2, power_of_two
from mcufit.exact.types import INT32, INT64
from mcufit.fits.window.basis import SharedBasis, Vector, bases_of, narrowed
from mcufit.fits.window.effort import Effort, MixProduct, SumShape, effort, products_of, walk_of
from mcufit.fits.window.multipliers import bends_flat
from mcufit.fits.window.plan import Linear, Sum, distinct_sums, merged
from mcufit.fits.window.planner import Words, exact_sum, full_step, rounded_sum, words_of
from mcufit.fits.window.rounding import prove, rounded_weights
from mcufit.spec.channel import Channel

_MOST_OUTPUTS = 32  # the search, and the mix, grow as the square
_WORTH_FULL_SCALE = 1.03  # of the effort
_AS_TIGHT, _MOST_LOOSENING = Fraction(17, 16), 2  # times the bound of planning each output alone
_ATTEMPTS = 3  # bases
_MIX_SHARE, _MOST_MIX_SHARE = Fraction(1, 16), Fraction(1, 3)  # of an output's error


class Wanted(NamedTuple):
    """An output as planned alone, and the most error that it may have instead."""

    alone: Linear
    limit: Fraction

    @classmethod
    def within(cls, alone: Linear, max_error: Fraction) -> "Wanted":
        """Tables that refine another are a last resort, so any plan that meets `max_error` may replace them."""
        is_refined = sum(total.rounded for _, total in alone.products) > 1
        return cls(alone, max_error if is_refined else min(max_error, _MOST_LOOSENING * alone.error))


class _RoundedVector(NamedTuple):
    """A vector of the basis is about step · Σ count · sum."""

    step: Fraction
    parts: Sequence[tuple[int, Sum]]


def planned_together(wanted: Sequence[Wanted], columns: Sequence[Sequence[int]], signal: Channel) -> list[Linear]:
    """The same outputs at the same scales. `columns` are whole numbers that may be in their span."""
    linears = list(merged(each.alone for each in wanted))
    free = [each for each in wanted if not _is_best_alone(each.alone)]
    if not (0 < len(free) <= _MOST_OUTPUTS and any(total.rounded for total in distinct_sums(linears))):
        return linears
    kept = [each.alone for each in wanted if _is_best_alone(each.alone)]
    rows, alone = [each.alone.row for each in free], _effort_of(linears, signal)
    columns = [*columns, *(total.weights for total in distinct_sums(kept))]
    options = (_Sharing(free, kept, basis, signal) for basis in bases_of(rows, columns))
    promising = [each for each in options if each.cheapest.improves_on(alone)]
    for sharing in sorted(promising, key=lambda each: each.cheapest)[:_ATTEMPTS]:
        for shared in filter(None, sharing.attempts()):
            named = {linear.name: linear for linear in merged([*kept, *shared])}
            if _effort_of(list(named.values()), signal).improves_on(alone):
                return [named[linear.name] for linear in linears]
    return linears


def _is_best_alone(linear: Linear) -> bool:
    """Whether it has no error, or takes one exact sum whose weights fit a word."""
    (_, total), *others = linear.products
    return not linear.error or (not (others or total.rounded) and max(map(abs, total.weights)) <= INT32.high)


def _effort_of(linears: Sequence[Linear], signal: Channel) -> Effort:
    return effort(list(map(walk_of, distinct_sums(linears))), products_of(linears), signal)


class _Sharing:
    """The outputs over one basis.

    A rounded vector gets the word sizes of the outputs that use it. At full scale it fills them. Otherwise its
    step is a power of two for its owner, the output that it matters most to, which then needs no multiply.
    """

    def __init__(
        self, wanted: Sequence[Wanted], kept: Sequence[Linear], basis: SharedBasis, signal: Channel
    ) -> None:
        self._wanted, self._kept, self._basis, self._signal = wanted, kept, basis, signal
        self._owners: dict[Vector, int] = {}
        self._words: dict[Vector, Words] = {}
        for vector in basis.vectors:
            if not vector.whole:
                users = {k: abs(each[vector]) for k, each in enumerate(basis.factors) if vector in each}
                self._owners[vector] = max(users, key=lambda k: users[k] / wanted[k].alone.error)
                self._words[vector] = max(words_of(wanted[k].alone) for k in users)
        self.cheapest = self._estimate(full_scale=False)

    def attempts(self) -> Iterator[list[Linear]]:
        """Its plans, in order of preference. One that is not accurate enough is empty."""
        full = self._estimate(full_scale=True)
        if full.vector <= _WORTH_FULL_SCALE * self.cheapest.vector:
            yield from (self._linears(full_scale=each) for each in (True, False))
            return
        cheap = self._linears(full_scale=False)
        pairs = zip(cheap, self._wanted, strict=False)
        is_as_tight = all(linear.error <= _AS_TIGHT * each.alone.error for linear, each in pairs)
        if is_as_tight or full.whole > _WORTH_FULL_SCALE * self.cheapest.whole:
            yield cheap
        yield self._linears(full_scale=True)
        yield cheap

    def _estimate(self, *, full_scale: bool) -> Effort:
        """The effort, without rounding anything."""
        walks = {total.weights: walk_of(total) for total in distinct_sums(self._kept)}
        products = products_of(self._kept)
        for vector in self._basis.vectors:
            if vector.whole:
                sums = [total for _, total in self._rounded(vector, "", full_scale).parts]
                own = list(map(walk_of, sums))
            else:
                own = [SumShape(vector.outline, self._words[vector].largest, self._words[vector].wide)]
            walks |= {walk.pattern: walk for walk in own}
            for k, factors in enumerate(self._basis.factors):
                is_free = self._owners.get(vector) == k and not full_scale
                products += [MixProduct(int(not is_free), walk.wide) for walk in own if vector in factors]
        return effort(list(walks.values()), products, self._signal)

    def _linears(self, *, full_scale: bool) -> list[Linear]:
        rounded = {v: self._rounded(v, f"{v.kind}{k}_", full_scale) for k, v in enumerate(self._basis.vectors)}
        if not all(INT64.holds(*total.span) for each in rounded.values() for _, total in each.parts):
            return []
        linears = []
        for (alone, limit), factors in zip(self._wanted, self._basis.factors, strict=True):
            terms = [(factor * rounded[v].step / alone.scale, rounded[v].parts) for v, factor in factors.items()]
            linear = _mixed(alone, terms, self._signal)
            if not _serves(linear, alone, limit, self._signal):
                return []
            linears.append(linear)
        return linears

    def _rounded(self, vector: Vector, name: str, full_scale: bool) -> _RoundedVector:
        signal = self._signal
        if vector.whole:
            ones = exact_sum("total_", (1,) * len(vector.whole), signal)
            if vector.whole == ones.weights:
                return _RoundedVector(Fraction(1), [(1, ones)])
            weights, spacing, level = narrowed(vector.whole)
            parts = [(spacing, exact_sum(name, weights, signal)), (level, ones)]
            return _RoundedVector(Fraction(1), parts if level else parts[:1])
        step, owner = full_step(vector.row, signal, self._words[vector]), self._owners[vector]
        unit = self._wanted[owner].alone.scale / abs(self._basis.factors[owner][vector])
        if not full_scale:
            step = unit * power_of_two(ceil_log2(step / unit))
        return _RoundedVector(step, [(1, rounded_sum(name, rounded_weights(vector.row, step), signal))])


def _mixed(alone: Linear, terms: Sequence[tuple[Fraction, Sequence[tuple[int, Sum]]]], signal: Channel) -> Linear:
    """The output from real factors, in its own steps, each rounded to the fewest bits that do no harm."""
    allowed = alone.error / alone.scale / max(1, sum(not _is_whole_power(factor) for factor, _ in terms))
    factors = []
    for factor, parts in terms:
        reach = Fraction(sum(abs(count) * (total.span[1] - total.span[0]) for count, total in parts), 2)
        tolerance = allowed * _MIX_SHARE / (reach or 1)  # every weight can round to zero
        shortest = _shortest(factor, tolerance)
        if flat := abs(sum(count * sum(total.weights) for count, total in parts)):
            # A flat signal must stay within the half step that the shift rounds away.
            shortest = _shortest(factor, min(tolerance, Fraction(1, 4 * flat * max(map(abs, signal.range)))))
        elif not INT32.holds(shortest.numerator, shortest.numerator):
            in_a_word = _shortest(factor, power_of_two(floor_log2(abs(factor)) - 31))
            shortest = in_a_word if abs(in_a_word - factor) * reach <= allowed * _MOST_MIX_SHARE else shortest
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


def _is_whole_power(value: Fraction) -> bool:
    return abs(value) == power_of_two(floor_log2(abs(value)))


def _shortest(value: Fraction, tolerance: Fraction) -> Fraction:
    """The number with the fewest binary digits within that distance."""
    step = power_of_two(floor_log2(tolerance) + 1)
    best = round(value / step) * step
    while best and abs((coarser := round(value / (step := 2 * step)) * step) - value) <= tolerance:
        best = coarser
    return best


def _serves(linear: Linear, alone: Linear, limit: Fraction, signal: Channel) -> bool:
    """Whether it keeps every promise that the output's own plan keeps."""
    cancels = bool(alone.row.total) or not sum(linear.weights)
    stays_flat = bends_flat(alone, signal) or not bends_flat(linear, signal)
    has_its_type = linear.type is alone.type and INT64.holds(*linear.span)
    return linear.error <= limit and has_its_type and cancels and stays_flat
