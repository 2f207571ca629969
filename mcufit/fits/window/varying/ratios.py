"""The leaves that are quotients of quadratic forms.

Both forms' errors grow no faster than the denominator does, so each bound is worked out at its floor.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

from mcufit.exact.expression import dotted
from mcufit.exact.real import above
from mcufit.exact.scale import power_of_two, root_above
from mcufit.fits.window.varying.bounds import ZERO, Bound, TooCoarseError
from mcufit.fits.window.varying.quantities import Quantity, needs_of
from mcufit.fits.window.varying.routes import ONE, dot
from mcufit.fits.window.varying.scalars import Scalars
from mcufit.fits.window.varying.vectors import Dot, Owned, Quadratic, Slice
from mcufit.outputs.field import floor_note
from mcufit.outputs.graph import routines
from mcufit.outputs.graph.fixed import Fixed
from mcufit.outputs.graph.parts import LeafFacts, Supply
from mcufit.outputs.graph.program import Read
from mcufit.outputs.graph.ranges import VAST, Range

FUNDAMENTAL_SHARE = Fraction(1, 2)
"""frequency() has an answer where the fundamental's RMS is at least this much of the samples' deviation."""
_FREQUENCY_FLOOR = 36  # counts RMS
_DEVIATION_FLOOR = 4  # counts
_THRESHOLD = Fraction(15, 16)  # of a floor's square
_DOUBT = Fraction(1, 64)  # the most error in that test, likewise
_LEAST = Fraction(23, 24)  # of a floor: its square is below the threshold less the doubt
_SLICES = 16  # of each piece, for a lower bound


def _quotient(scalars: Scalars, above: Fixed, below: Fixed, least: Fraction, most: Fraction) -> Fixed:
    """The exact denominator is at least `least`. Past ±`most`, any quotient stands for any other."""
    calc, tolerance = scalars.calc, most * power_of_two(-max(scalars.sizer.words.table_bits - 4, 16))
    above, below = (calc.plain(each, abs(each.step)) for each in (above, below))
    if (computed := least - below.error) <= least / 2:
        raise TooCoarseError
    value = routines.quotient(
        calc, replace(above, error=ZERO), replace(below, error=ZERO), computed, most, tolerance
    )
    return value.worse((above.error + most * below.error) / computed)


@dataclass(frozen=True)
class Floored(Quantity):
    def _counts(self, floor: int) -> Fraction:
        return Fraction(floor * max(1, (self.signal.high - self.signal.low) >> 16))

    @property
    def _spread(self) -> str:
        return f"the samples' {'standard deviation' if self.route.has_intercept else 'RMS'}"

    def _require(self, scalars: Scalars, value: Fixed, least: Fraction, condition: str) -> None:
        """Its error must be small beside the square of the floor."""
        if value.error > _DOUBT * self.route.length * (self.floor / self.count) ** 2:
            raise TooCoarseError
        scalars.calc.require(value, Range(least, VAST), condition)


@dataclass(frozen=True)
class FrequencyQuantity(Floored):
    @property
    def floor(self) -> Fraction:
        return self._counts(_FREQUENCY_FLOOR) * self.count

    @cached_property
    def _vectors(self) -> tuple[Slice, Slice, Slice]:
        """The fundamental, the gradient, and the curvature times the fundamental."""
        fundamental, drift = self.route.harmonic(self.owner, 1), self.route.drift(self.owner)
        return fundamental, drift.gradient, self.route.curved(drift.curvature, fundamental)

    @property
    def needs(self) -> Sequence[Owned]:
        return [Owned(self.owner, each) for each in (*self._vectors, self.route.samples)]

    def _least_curvature(self, scalars: Scalars) -> Fraction:
        """The smaller eigenvalue, over the whole range."""
        matrix, least = self.route.drift(self.owner).curvature, VAST
        for expansion in scalars.sizer.pieces.expansions:
            for a, b, _, d in expansion.of(matrix).enclosures(_SLICES):
                first, second, other = a.lower(), d.lower(), abs(b).upper()
                half = (first - second) / 2
                least = min(least, -above((half * half + other * other).abs_upper().sqrt() - (first + second) / 2))
        if least <= 0:
            raise TooCoarseError
        return least

    def _corner(self, scalars: Scalars) -> tuple[Fraction, Fraction, Fraction, Fraction]:
        """At the floor: the most ρ, the least fundamental and denominator, and the longest step."""
        floor = self.floor / self.count
        deviation = min(floor / FUNDAMENTAL_SHARE, scalars.deviations[self.owner])
        size = _LEAST * floor * self.route.length / root_above(Fraction(self.route.length))
        least = self._least_curvature(scalars) * size * size
        return deviation, size, least, size * scalars.sizer.size(self._vectors[1]).at(deviation) / least

    @property
    def _ends(self) -> Range:
        given = self.route.design.fundamental
        return Range.of(*(self.route.design.parameters[given].ends if isinstance(given, str) else [given]))

    def facts(self, scalars: Scalars) -> LeafFacts:
        longest, grain = self._corner(scalars)[-1], 1 / self.route.design.window.duration / 4096
        values = Range(self._ends.low - longest, self._ends.high + longest)
        return LeafFacts(values, grain, grain)

    def supply(self, scalars: Scalars, care: Range) -> Supply:
        route, calc, sizer = self.route, scalars.calc, scalars.sizer
        (fundamental, gradient, curved), (deviation, size, least, longest) = self._vectors, self._corner(scalars)
        bent = size * sizer.pieces.norm(route.drift(self.owner).curvature)

        def at_the_floor(form: Quadratic, size: Fraction) -> Fixed:
            sizes = {fundamental: Bound(constant=size), curved: Bound(constant=bent)}
            return scalars.total(form).worse(scalars.error(form, sizes).at(deviation, deviation))

        calc.guards = []
        square, floor = [(ONE, dot(self.owner, fundamental))], self.floor / self.count
        reach, note = (
            floor * root_above(Fraction(route.length)),
            floor_note(self._subject, self.floor, self.signal.unit),
        )
        self._require(
            scalars,
            at_the_floor(square, reach),
            _THRESHOLD * route.length * floor**2,
            f"{self._subject} is near its floor or above",
        )
        if deviation < scalars.deviations[self.owner]:
            share = [(-_THRESHOLD * FUNDAMENTAL_SHARE**2, each) for _, each in route.square(self.owner)]
            self._require(
                scalars,
                at_the_floor([*square, *share], reach),
                ZERO,
                f"it is about {FUNDAMENTAL_SHARE} of {self._spread} or more",
            )
            note += f" It may be NONE too where that is under {FUNDAMENTAL_SHARE} of {self._spread}."
        above, below = (
            at_the_floor([(ONE, Dot(Owned(self.owner, fundamental), Owned(self.owner, each)))], size)
            for each in (gradient, curved)
        )
        longest = min(longest, max(care.high - self._ends.low, self._ends.high - care.low, longest / 4096))
        step = _quotient(scalars, above, below, least, longest)
        if isinstance(name := route.design.fundamental, str):
            channel = route.design.parameters[name]
            given = Fixed(Read(name, channel.range, (), True), channel.scale, ZERO, channel.offset)
            return scalars.supply(
                calc.added([step, given], max(step.error / 16, 16 * step.step)), calc.guards, note
            )
        return scalars.supply(step.times(ONE, name), calc.guards, note)

    @property
    def _subject(self) -> str:
        return dotted(self.owner, "rms(1)")


@dataclass(frozen=True)
class DeterminationQuantity(Floored):
    """R², which is 1 − the residuals' mean square over the samples'."""

    @property
    def floor(self) -> Fraction:
        return self._counts(_DEVIATION_FLOOR) * self.count

    @property
    def needs(self) -> Sequence[Owned]:
        return needs_of(self.route.residual(self.owner), self.route.variance(self.owner))

    def _most(self, scalars: Scalars) -> Fraction:
        """Of the quotient. Only weights can leave more than the mean alone does."""
        if self.route.design.window.weights is None:
            return ONE
        # ρ² passes the variance by less than 1, which is under an eighth of it wherever there is an answer.
        gain = (
            scalars.largest(self.route.residual(self.owner))
            / self.route.length
            / scalars.deviations[self.owner] ** 2
        )
        return gain * Fraction(9, 8)

    def facts(self, scalars: Scalars) -> LeafFacts:
        return LeafFacts(Range(1 - self._most(scalars), ONE), Fraction(1, 4096), Fraction(1, 4096))

    def supply(self, scalars: Scalars, care: Range) -> Supply:
        route, calc, floor = self.route, scalars.calc, self.floor / self.count
        left, total = (
            scalars.total(form).worse(scalars.error(form).at(floor + 1, floor + 1))
            for form in (route.residual(self.owner), route.variance(self.owner))
        )
        calc.guards, square, most = [], route.length * floor**2, self._most(scalars)
        self._require(scalars, total, _THRESHOLD * square, f"{self._spread} is near its floor or above")
        ratio = calc.saturated(_quotient(scalars, left, total, _LEAST**2 * square, most), Range(ZERO, most))
        return scalars.supply(
            ratio.times(-ONE, ONE), calc.guards, floor_note(self._spread, self.floor, self.signal.unit)
        )
