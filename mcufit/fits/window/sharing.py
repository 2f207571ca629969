"""Plans all the outputs together, over the cheapest basis and word sizes that their `max_error` allows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from math import inf, sqrt
from typing import NamedTuple

from mcufit.exact.types import INT16, INT32, INT64, IntType
from mcufit.fits.window.basis import SharedBasis, Vector, bases_of, narrowed
from mcufit.fits.window.effort import MixProduct, SumShape, effort, products_of, shape_of
from mcufit.fits.window.multipliers import ScaledSum, bends_flat, droppable_bits, mixed
from mcufit.fits.window.plan import Linear, Sum, distinct_sums, merged
from mcufit.fits.window.planner import exact_sum, rounded_sum
from mcufit.fits.window.precisions import OutputPrecision, precisions
from mcufit.fits.window.rounding import rounded_weights
from mcufit.spec.channel import Channel

_MOST_OUTPUTS = 32  # the search, and the mix, grow as the square
# Of the effort of planning each output alone, on each of three cores. Exact sums are given up less lightly.
_WORTHWHILE, _WORTH_ROUNDING = 0.96**3, 0.85**3
_ATTEMPTS = 3  # bases
_LUCK = 1.5  # over the root of the samples: how far under its expected error a rounding may well come
_MIX_BITS = 6  # that the mix carries beyond the error


class Wanted(NamedTuple):
    """An output as planned alone, and the most error that it may have instead."""

    alone: Linear
    limit: Fraction
    type: IntType | None = None  # that its field was asked to have
    is_pinned: bool = False  # a proof rests on its very weights


def planned_together(
    wanted: Sequence[Wanted], columns: Sequence[Sequence[int]], signal: Channel, *, slides: bool
) -> list[Linear]:
    """The same outputs at the same scales. `columns` are whole numbers that may be in their span.

    If the window `slides` and its sums are all polynomials, they stay so: a stream then keeps running sums.
    """
    linears = list(merged(each.alone for each in wanted))
    sums = distinct_sums(linears)
    is_exact = not any(total.rounded for total in sums)
    is_dear = len(sums) > len(linears) or any(total.wide and (total.degree or 0) > 1 for total in sums)
    if is_exact and (slides or not is_dear):
        return linears
    free = [each for each in wanted if not (each.is_pinned or _is_best_alone(each.alone))]
    if not 0 < len(free) <= _MOST_OUTPUTS:
        return linears
    kept = [each.alone for each in wanted if each.is_pinned or _is_best_alone(each.alone)]
    columns = [*columns, *(total.weights for total in distinct_sums(kept))]
    bases = bases_of([each.alone.row for each in free], columns)
    options = [_Sharing(free, kept, basis, signal) for basis in bases]
    best, least = linears, (_WORTH_ROUNDING if is_exact else _WORTHWHILE) * _effort_of(linears, signal)
    for sharing in sorted(options, key=lambda each: each.expected_effort)[:_ATTEMPTS]:
        if sharing.expected_effort < least and (shared := sharing.linears()):
            named = {linear.name: linear for linear in merged([*kept, *shared])}
            if (work := _effort_of(list(named.values()), signal)) < least:
                best, least = [named[linear.name] for linear in linears], work
    return best


def _is_best_alone(linear: Linear) -> bool:
    """Whether it has no error, or takes one exact sum with short weights."""
    (_, total), *others = linear.products
    return not linear.error or (not (others or total.rounded) and max(map(abs, total.weights)) <= INT16.high)


def _effort_of(linears: Sequence[Linear], signal: Channel) -> float:
    return effort(list(map(shape_of, distinct_sums(linears))), products_of(linears), signal)


class _Sharing:
    """The outputs over one basis.

    Each rounded vector starts at its cheapest precision. While an output has too much error, the vector that
    brings it the most moves on to its next: first by the error to be expected, and then by the proof.
    """

    def __init__(
        self, wanted: Sequence[Wanted], kept: Sequence[Linear], basis: SharedBasis, signal: Channel
    ) -> None:
        self._wanted, self._kept, self._basis, self._signal = wanted, kept, basis, signal
        self._length = len(wanted[0].alone.row)
        self._users = {v: [k for k, each in enumerate(basis.factors) if v in each] for v in basis.vectors}
        # A weight is out by a quarter of a step on average, and a sample by half its range.
        gain = self._length * (signal.high - signal.low) / 8 / (1 + _LUCK / sqrt(self._length))
        self._harms = [  # the share of each output's limit that a step of 1 in each vector would take
            {v: gain * float(abs(factor) / each.limit) for v, factor in factors.items() if not v.whole}
            for factors, each in zip(basis.factors, wanted, strict=True)
        ]
        self._ones = exact_sum("total_", (1,) * self._length, signal)
        self._kept_weights = {tuple(s * w for w in each.weights) for each in distinct_sums(kept) for s in (1, -1)}
        self._ladders = {vector: self._ladder(vector) for vector in basis.vectors if not vector.whole}
        self._precisions = {v: first for v, ladder in self._ladders.items() if (first := next(ladder, None))}
        self._terms: dict[Vector, ScaledSum] = {}
        is_promising = self._precisions.keys() == self._ladders.keys() and all(
            map(self._refined, range(len(wanted)))
        )
        self.expected_effort = self._expected_effort() if is_promising else inf

    def linears(self) -> list[Linear]:
        """Empty if they cannot be made accurate enough."""
        found: dict[int, Linear] = {}
        while waiting := [k for k in range(len(self._wanted)) if k not in found]:
            (alone, limit, *_), factors = self._wanted[k := waiting[0]], self._basis.factors[k]
            terms = [self._term(vector, factor) for vector, factor in factors.items()]
            if not all(INT64.holds(*total.span) for term in terms for _, total in term.parts):
                return []
            linear = mixed(alone, terms, limit, self._signal)
            if linear.error <= limit:
                if not _serves(linear, self._wanted[k], self._signal):
                    return []
                found[k] = linear
            elif refined := self._refine(k):
                found = {j: each for j, each in found.items() if j not in self._users[refined]}
            else:
                return []
        return [found[k] for k in range(len(found))]

    def _owner(self, vector: Vector) -> int:
        """The output that it matters most to."""
        return max(self._users[vector], key=lambda k: self._harms[k].get(vector, 0))

    def _ladder(self, vector: Vector) -> Iterator[OutputPrecision]:
        owner = self._owner(vector)
        unit = self._wanted[owner].alone.scale / abs(self._basis.factors[owner][vector])  # needs no multiplier
        beside_ones = self._ones.weights in (*(each.whole for each in self._basis.vectors), *self._kept_weights)
        coarsest = 1 / self._harms[owner][vector]
        return precisions(vector.row, unit, self._signal, coarsest=coarsest, beside_ones=beside_ones)

    def _shares(self, k: int) -> dict[Vector, float]:
        return {vector: harm * float(self._precisions[vector].step) for vector, harm in self._harms[k].items()}

    def _refined(self, k: int) -> bool:
        """Refine until that output may well meet its limit, if it ever may. Roundings are independent."""
        while sum(share * share for share in self._shares(k).values()) > 1:
            if not self._refine(k):
                return False
        return True

    def _refine(self, k: int) -> Vector | None:
        shares = self._shares(k)
        for vector in sorted(shares, key=shares.__getitem__, reverse=True):
            if finer := next(self._ladders[vector], None):
                self._precisions[vector] = finer
                self._terms.pop(vector, None)
                return vector
        return None

    def _expected_effort(self) -> float:
        """Without rounding anything."""
        shapes = {total.weights: shape_of(total) for total in distinct_sums(self._kept)}
        products = products_of(self._kept)
        for vector, users in self._users.items():
            if precision := self._precisions.get(vector):
                own = [SumShape(vector.outline, precision.largest, precision.wide)]
            else:
                own = [shape_of(total) for _, total in self._exact_parts(vector)]
            shapes |= {shape.pattern: shape for shape in own}
            for k in users:
                alone, limit, *_ = self._wanted[k]
                bits = int((alone.span[1] - alone.span[0]) * alone.scale / limit).bit_length() + _MIX_BITS
                bits = multiplier = min(bits, INT32.bits - 1)
                if precision and precision.is_lowered:
                    products += [MixProduct(bits, bits), MixProduct(bits, INT64.bits - 2)]
                    continue
                if precision and k == self._owner(vector):
                    multiplier = precision.multiplier_bits
                products += [MixProduct(multiplier, bits)] * len(own)
        return effort(list(shapes.values()), products, self._signal)

    def _term(self, vector: Vector, factor: Fraction) -> ScaledSum:
        if vector not in self._terms:
            step = Fraction(1) if vector.whole else self._precisions[vector].step
            (count, total), *others = self._exact_parts(vector) if vector.whole else self._rounded_parts(vector)
            # A sum that may serve elsewhere too keeps all its bits.
            if not others and total is not self._ones and total.weights not in self._kept_weights:
                total = replace(total, dropped=min(self._droppable(vector, total, step * count)))
            self._terms[vector] = ScaledSum(step, [(count, total), *others])
        return ScaledSum(factor * self._terms[vector].factor, self._terms[vector].parts)

    def _droppable(self, vector: Vector, total: Sum, step: Fraction) -> Iterator[int]:
        for k in self._users[vector]:
            (alone, limit, *_), factors = self._wanted[k], self._basis.factors[k]
            yield droppable_bits(total, factors[vector] * step, len(factors), alone, limit)

    def _exact_parts(self, vector: Vector) -> list[tuple[int, Sum]]:
        if vector.whole == self._ones.weights:
            return [(1, self._ones)]
        weights, spacing, level = narrowed(vector.whole)
        return [
            (spacing, exact_sum(self._name(vector), weights, self._signal)),
            *[(level, self._ones)] * bool(level),
        ]

    def _rounded_parts(self, vector: Vector) -> list[tuple[int, Sum]]:
        precision = self._precisions[vector]
        weights = rounded_weights(vector.row, precision.step)
        level = (min(weights) + max(weights)) // 2 * precision.is_lowered
        total = rounded_sum(self._name(vector), [weight - level for weight in weights], self._signal)
        return [(1, total), *[(level, self._ones)] * bool(level)]

    def _name(self, vector: Vector) -> str:
        """That of an output, if it is all that one has; or else it says what part it is of its owner."""
        for k in self._users[vector]:
            if len(self._basis.factors[k]) == 1:
                return self._wanted[k].alone.name
        owner = self._owner(vector)
        alike = [each for each in self._basis.vectors if each.kind == vector.kind and self._owner(each) == owner]
        return f"{self._wanted[owner].alone.name}_{vector.kind}{alike.index(vector) + 1 if alike[1:] else ''}_"


def _serves(linear: Linear, wanted: Wanted, signal: Channel) -> bool:
    """Whether it keeps every promise that the output's own plan keeps."""
    alone = wanted.alone
    cancels = bool(alone.row.total) or not sum(linear.weights)
    stays_flat = bends_flat(alone, signal) or not bends_flat(linear, signal)
    has_its_type = linear.type is alone.type and (wanted.type or linear.type).holds(*linear.span)
    return has_its_type and cancels and stays_flat
