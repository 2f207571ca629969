"""The leaves of the outputs' graph that are linear or quadratic in the samples, each with its proven error."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import isqrt

from mcufit.exact import curves
from mcufit.exact.expression import Apply, Node, dotted
from mcufit.exact.interval import total_span
from mcufit.exact.scale import power_of_two, root_above
from mcufit.fits.window.varying.bounds import ZERO, Bound, norm_of
from mcufit.fits.window.varying.routes import ONE, Route, dot
from mcufit.fits.window.varying.scalars import Scalars
from mcufit.fits.window.varying.vectors import Owned, Quadratic
from mcufit.outputs.graph import routines
from mcufit.outputs.graph.parts import LeafFacts, Supply
from mcufit.outputs.graph.program import Routine
from mcufit.outputs.graph.ranges import Range, enclosed
from mcufit.spec.channel import Signal

_GAIN_ERROR = Fraction(1, 1 << 16)  # by default, of the largest
_RMS_FLOOR = 20  # counts, where it divides; more for a signal of over 16 bits


@dataclass(frozen=True)
class Quantity(ABC):
    route: Route
    owner: str

    @property
    def signal(self) -> Signal:
        return self.route.signals[self.owner]

    @property
    def count(self) -> Fraction:
        return abs(self.signal.scale)

    @property
    def floor(self) -> Fraction:
        """In the signal's unit, if it has one of its own."""
        return ZERO

    @property
    @abstractmethod
    def needs(self) -> Sequence[Owned]: ...

    @abstractmethod
    def facts(self, scalars: Scalars) -> LeafFacts: ...

    @abstractmethod
    def supply(self, scalars: Scalars, care: Range) -> Supply: ...


def needs_of(*forms: Quadratic) -> list[Owned]:
    return [side for form in forms for _, each in form for side in each]


@dataclass(frozen=True)
class LinearQuantity(Quantity):
    """A row on the centred samples, and `level` times their centre."""

    entry: Owned
    level: Fraction
    default_error: Fraction
    grain: Fraction
    unit: str

    @property
    def needs(self) -> Sequence[Owned]:
        return [self.entry]

    def facts(self, scalars: Scalars) -> LeafFacts:
        size = scalars.sizer.size(self.entry.entries).at(scalars.deviations[self.owner]) * self.count
        values = total_span([(-size, size), [self.level * end for end in self.signal.ends]])
        return LeafFacts(Range(*values), self.default_error, self.grain, self.unit)

    def supply(self, scalars: Scalars, care: Range) -> Supply:
        value, signal = scalars.entry(self.entry).times(self.signal.scale), self.signal
        if self.level:
            centre = scalars.centre(self.owner).times(signal.scale * self.level, signal.offset * self.level)
            value = scalars.calc.added([value, centre], max(value.error / 4, 16 * abs(value.step)))
        return scalars.supply(value)


@dataclass(frozen=True)
class GainQuantity(Quantity):
    """stderr() of `linear`, over residual_rms(). It depends on the parameter alone."""

    entry: Owned
    linear: Node

    @property
    def needs(self) -> Sequence[Owned]:
        return [Owned(self.owner, self.route.samples), self.entry]

    def facts(self, scalars: Scalars) -> LeafFacts:
        size = scalars.sizer.size(self.entry.entries).constant
        return LeafFacts(Range(ZERO, size), size * _GAIN_ERROR, size * _GAIN_ERROR)

    def supply(self, scalars: Scalars, care: Range) -> Supply:
        return scalars.supply(scalars.entry(self.entry))


def _deviation(route: Route, scalars: Scalars, signal: str, sizes: Mapping[Node, Fraction]) -> Fraction:
    """The most that ρ can be, given the value of the signal's rms() if that is among the sizes."""
    most, size = scalars.deviations[signal], sizes.get(Apply(dotted(signal, "rms"), ()))
    if size is None or not route.has_intercept:
        return most
    return min(most, route.deviation_gain(scalars.sizer.pieces) * size / abs(route.signals[signal].scale) + 1)


@dataclass(frozen=True)
class RootQuantity(Quantity):
    """The root of a mean square. `is_whole` marks rms() itself, whose error shrinks with it."""

    form: Quadratic
    is_whole: bool = False
    default_error: Fraction = ONE  # in counts

    @property
    def needs(self) -> Sequence[Owned]:
        return needs_of(self.form)

    def _largest(self, scalars: Scalars) -> Fraction:
        return root_above(scalars.largest(self.form) / self.route.length) * self.count

    def facts(self, scalars: Scalars) -> LeafFacts:
        grain = self.count * _RMS_FLOOR * max(1, (self.signal.high - self.signal.low) >> 16)
        return LeafFacts(
            Range(ZERO, self._largest(scalars)), self.count * self.default_error, grain, self.signal.unit
        )

    def supply(self, scalars: Scalars, care: Range) -> Supply:
        calc, largest, most = scalars.calc, self._largest(scalars), scalars.deviations[self.owner]
        unit, total = self.count**2 / self.route.length, scalars.total(self.form)
        square = calc.saturated(total.times(unit), Range(ZERO, largest**2))
        root = routines.root(calc, square, largest * power_of_two(2 - max(scalars.sizer.words.table_bits, 20)))
        is_quick = isinstance(root.integer, Routine) and root.integer.routine == "quick_root"
        pair, top = scalars.error(self.form), enclosed("sqrt", square.range.high).low

        def in_square(deviation: Fraction) -> Fraction:
            return pair.at(deviation, deviation) * unit + square.error

        def moved(size: Fraction) -> Fraction:
            """How far the root is moved, where rms() is this."""
            deviation = _deviation(self.route, scalars, self.owner, {node: size})
            return norm.at(deviation) if norm else in_square(deviation) / size

        node, norm = Apply(dotted(self.owner, "rms"), ()), self._norm_error(scalars, unit, square.error)
        error = norm.at(most) if norm else root_above(in_square(most))
        if not self.is_whole:
            return scalars.supply(root.worse(error))
        if not norm:
            # `moved` is convex until ρ reaches its limit, and falls after that.
            knee = (most - 1) * self.count / self.route.deviation_gain(scalars.sizer.pieces)
            # Below any size, the root is moved by no more than the root of the square's error at that size.
            low = root_above(moved(self.count) * self.count) or self.count
            error = min(error, max(root_above(moved(low) * low), moved(low), moved(max(knee, low))))

        def discount(sizes: Mapping[Node, Fraction]) -> Fraction:
            if (size := sizes.get(node)) is None:
                return ZERO
            # The square's error is divided by the sum of both roots. The computed one is at least size − moved.
            here = moved(size) if norm else moved(size) / max(ONE, 2 - moved(size) / size)
            return error - here + is_quick * curves.ROOT_ERROR * max(ZERO, top - size - error)

        return scalars.supply(root.worse(error), discount=discount)

    def _norm_error(self, scalars: Scalars, unit: Fraction, rounding: Fraction) -> Bound | None:
        """The root of a sum of squares moves no further than its entries do."""
        if not all(weight > 0 and each.left == each.right for weight, each in self.form):
            return None
        sizer = scalars.sizer
        rounding += sum(weight * unit * sizer.dot_rounding(each) for weight, each in self.form)
        errors = (sizer.error(each.left.entries) * root_above(weight * unit) for weight, each in self.form)
        return norm_of(errors) + Bound(constant=root_above(rounding))


@dataclass(frozen=True)
class PowerQuantity(Quantity):
    """Active or reactive. Its error shrinks with each signal's rms()."""

    other: str
    form: Quadratic

    @property
    def needs(self) -> Sequence[Owned]:
        return needs_of(self.form)

    @property
    def _unit(self) -> Fraction:
        return self.signal.scale * self.route.signals[self.other].scale / self.route.length

    def facts(self, scalars: Scalars) -> LeafFacts:
        """The default error is the noise from rounding one signal to counts, with the other at its largest."""
        length, widest = self.route.length, max(scalars.deviations[name] for name in (self.owner, self.other))
        grain = abs(self._unit) * length
        values = Range.around(scalars.largest(self.form) * abs(self._unit))
        return LeafFacts(values, grain * widest / (isqrt(12 * length) + 1), grain)

    def supply(self, scalars: Scalars, care: Range) -> Supply:
        pair = scalars.error(self.form)

        def error(sizes: Mapping[Node, Fraction]) -> Fraction:
            # A size may count only once, so that the error over that size falls as it grows.
            second = _deviation(self.route, scalars, self.other, sizes if self.other != self.owner else {})
            return pair.at(_deviation(self.route, scalars, self.owner, sizes), second) * abs(self._unit)

        value = scalars.total(self.form).times(self._unit)
        return scalars.supply(value.worse(error({})), discount=lambda sizes: error({}) - error(sizes))


def root_of(route: Route, signal: str, order: int, weight: Fraction = ONE) -> RootQuantity:
    """The RMS of one harmonic, or with a weight of 2 its amplitude."""
    return RootQuantity(route, signal, [(weight, dot(signal, route.harmonic(signal, order)))])
