"""The parts that need a routine. A denominator, a logarithm and an angle have a floor where they need one.

There is an answer if the computed operand reaches 3/4 of the floor. Its error is below a quarter of the floor,
so there is always an answer above the floor, and never under half of it.
"""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from math import prod

from mcufit.exact.printing import figure
from mcufit.exact.scale import norm
from mcufit.outputs.field import floor_note
from mcufit.outputs.graph import routines
from mcufit.outputs.graph.fixed import Calculator, Fixed
from mcufit.outputs.graph.parts import Facts, Known, Leaf, Multiplication, Part, WeightedSum, doubt_of
from mcufit.outputs.graph.ranges import ONE, PI, VAST, ZERO, Range, enclosed, image

_THRESHOLD = Fraction(3, 4)
_CLEAR = Fraction(1, 1 << 16)  # of a grain: an operand that keeps this far from zero needs no floor
_ANGLE_GRAINS = 4
_SEAM = Fraction(1, 1000)  # rad


def _unit_of(parts: Sequence[Part], known: Known) -> str:
    """The unit that they all have, where it is certain. Unlike a field, a floor states a product's unit too."""
    units = set()
    for part in parts:
        if isinstance(part, Multiplication):
            left, right = (_unit_of([each], known) for each in part.operands)
            is_plain = left.isalpha() and right.isalpha()
            units.add((f"{left}^2" if left == right else f"{left}*{right}") * is_plain)
        elif isinstance(part, WeightedSum) and all(abs(weight) == 1 for weight in part.weights):
            units.add(known[part].unit or _unit_of(part.operands, known))
        else:
            units.add(known[part].unit)
    return units.pop() if len(units) == 1 else ""


class Floored(Part):
    """Its `guarded` operand must keep away from zero."""

    @property
    def subject(self) -> str:
        return f"|{self.operands[-1].text}|"

    @property
    def guarded_parts(self) -> Sequence[Part]:
        return self.operands[-1:]

    def guarded(self, known: Known) -> Facts:
        return known[self.operands[-1]]

    def clearance(self, known: Known) -> Fraction:
        """How far from zero it keeps by itself."""
        return self.guarded(known).range.least

    def floor(self, known: Known) -> Fraction:
        guarded = self.guarded(known)
        grain = min(guarded.grain, guarded.range.size / 16) or guarded.range.size or ONE
        return ZERO if self.clearance(known) >= grain * _CLEAR else grain

    def least(self, known: Known, floor: Fraction | None = None) -> Fraction:
        """Of its exact size, where there is an answer."""
        return max(self.clearance(known), (known[self].floor if floor is None else floor) / 2)

    def tolerances(self, known: Known, shares: Sequence[Fraction]) -> list[Fraction]:
        *others, last = super().tolerances(known, shares)
        return [*others, min(last, self.least(known) / 8)]

    def threshold(self, calc: Calculator, known: Known, error: Fraction) -> tuple[Fraction, Fraction]:
        """What the computed size must reach, and the least that the exact one then is."""
        if not (floor := known[self].floor):
            return ZERO, self.clearance(known)
        calc.notes.append(floor_note(self.subject, floor, _unit_of(self.guarded_parts, known)))
        return floor * _THRESHOLD, floor * _THRESHOLD - error if error < floor / 4 else ZERO

    def require(self, calc: Calculator, size: Fixed, threshold: Fraction) -> None:
        calc.require(size, Range(threshold, VAST), f"{self.subject} reaches {figure(threshold)}")


class Quotient(Floored):
    def range(self, known: Known, floor: Fraction) -> Range:
        (above, below), least = self.ranges(known), self.least(known, floor)
        ends = [max(below.low, least), max(below.high, least)] * (below.high > 0)
        ends += [min(below.low, -least), min(below.high, -least)] * (below.low < 0)
        return above.times(Range.of(*(1 / end for end in ends or [least])))

    def grain(self, known: Known) -> Fraction:
        above, below = (known[each] for each in self.operands)
        size = max(below.range.size, below.grain) or ONE
        return (above.grain or above.range.size * below.grain / size) / size

    def cares(self, known: Known) -> Sequence[Range]:
        below = self.ranges(known)[1]
        return [Range.around(known[self].care.size * below.size), below]

    def gains(self, known: Known) -> Sequence[Fraction]:
        most = 2 * known[self].care.size or ONE
        least = max(self.least(known), self.ranges(known)[0].least / most)
        return [1 / least, most / least]

    def computed(self, calc: Calculator, known: Known, values: Sequence[Fixed], tolerance: Fraction) -> Fixed:
        above, below = values
        threshold, least = self.threshold(calc, known, below.error)
        self.require(calc, calc.magnitude(below), threshold)
        return routines.quotient(calc, above, below, least, max(known[self].care.size, tolerance), tolerance)


class Factor(Floored):
    """One of the two factors of a denominator. It is its operand, with a floor."""

    def range(self, known: Known, floor: Fraction) -> Range:
        return self.ranges(known)[0]

    def computed(self, calc: Calculator, known: Known, values: Sequence[Fixed], tolerance: Fraction) -> Fixed:
        threshold, least = self.threshold(calc, known, values[0].error)
        self.require(calc, calc.magnitude(values[0]), threshold)
        return values[0] if least else replace(values[0], error=VAST)


class QuotientByProduct(Part):
    """a / (b · c). Each factor's error counts as a part of itself, so the other's size cannot magnify it."""

    def _leasts(self, known: Known) -> list[Fraction]:
        return [each.least(known) for each in self.operands[1:] if isinstance(each, Factor)]

    def range(self, known: Known, floor: Fraction) -> Range:
        (above, left, right), least = self.ranges(known), prod(self._leasts(known), start=ONE)
        is_positive = self.operands[1] is self.operands[2] or min(left.low, right.low) >= 0
        return above.times(Range(1 / max(left.size * right.size, least) if is_positive else -1 / least, 1 / least))

    def grain(self, known: Known) -> Fraction:
        _, left, right = self.ranges(known)
        return super().grain(known) / (left.size * right.size or ONE)

    def cares(self, known: Known) -> Sequence[Range]:
        _, left, right = self.ranges(known)
        return [Range.around(known[self].care.size * left.size * right.size), left, right]

    def gains(self, known: Known) -> Sequence[Fraction]:
        leasts, most = self._leasts(known), 2 * known[self].care.size or ONE
        return [1 / prod(leasts, start=ONE), *(most / least for least in leasts)]

    def computed(self, calc: Calculator, known: Known, values: Sequence[Fixed], tolerance: Fraction) -> Fixed:
        (above, left, right), most = values, max(known[self].care.size, tolerance)
        # An error that grows no faster than the factors does the most harm where they are least.
        pairs = list(zip((each.operands[0] for each in self.operands[1:]), self._leasts(known), strict=True))
        sizes = {part.node: least for part, least in pairs if isinstance(part, Leaf)}
        errors = [
            value.error_at({part.node: least} if isinstance(part, Leaf) else {})
            for value, (part, least) in zip((left, right), pairs, strict=True)
        ]
        leasts = [least - error for (_, least), error in zip(pairs, errors, strict=True)]
        if min(leasts) <= 0:
            return replace(above, error=VAST)
        least, unit = prod(leasts, start=ONE), Fixed(left.integer, left.step * right.step)
        below = calc.rounded(
            "product", [(1, (left.integer, right.integer))], 0, unit, least * tolerance / most / 8
        )
        value = routines.quotient(calc, replace(above, error=ZERO), below, least, most, tolerance / 2)
        relative = errors[0] / leasts[0] + errors[1] / leasts[1]
        return value.worse(above.error_at(sizes) / least + value.range.size * relative)


class Logarithm(Floored):
    @property
    def subject(self) -> str:
        return self.operands[0].text

    def clearance(self, known: Known) -> Fraction:
        return max(self.guarded(known).range.low, ZERO)

    def range(self, known: Known, floor: Fraction) -> Range:
        least = self.least(known, floor)
        return image("log", Range(least, max(least, self.guarded(known).range.high)))

    def grain(self, known: Known) -> Fraction:
        return self.guarded(known).grain / max(self.clearance(known), ONE)

    def cares(self, known: Known) -> Sequence[Range]:
        high = max(enclosed("exp", known[self].care.high).high, known[self].floor)
        return [Range(-high, high)]

    def gains(self, known: Known) -> Sequence[Fraction]:
        return [1 / self.least(known)]

    def computed(self, calc: Calculator, known: Known, values: Sequence[Fixed], tolerance: Fraction) -> Fixed:
        threshold, least = self.threshold(calc, known, values[0].error)
        if threshold:
            self.require(calc, values[0], threshold)
        return routines.logarithm(calc, values[0], least, tolerance)


class Angle(Floored):
    """atan2(y, x). Its error is modulo a turn, if its range has both ends of one."""

    @property
    def subject(self) -> str:
        if self.text.startswith("phase("):
            return "the larger part of its phasor"
        return "the larger of |{}| and |{}|".format(*(each.text for each in self.operands))

    @property
    def guarded_parts(self) -> Sequence[Part]:
        return self.operands

    def guarded(self, known: Known) -> Facts:
        y, x = (known[each] for each in self.operands)
        sizes = Range(max(y.range.least, x.range.least), max(y.range.size, x.range.size))
        return Facts(sizes, sizes, _ANGLE_GRAINS * Part.grain(self, known))

    def range(self, known: Known, floor: Fraction) -> Range:
        y, x = self.ranges(known)
        most = PI / 2 if x.low >= 0 else PI
        return Range(ZERO if y.low >= 0 else -most, ZERO if y.high < 0 else most)

    def grain(self, known: Known) -> Fraction:
        return super().grain(known) / (self.guarded(known).range.size or ONE)

    def unit(self, known: Known) -> str:
        return "rad"

    def gains(self, known: Known) -> Sequence[Fraction]:
        return [1 / self.least(known)] * 2

    def tolerances(self, known: Known, shares: Sequence[Fraction]) -> list[Fraction]:
        return [min(share, ONE / 16) * self.least(known) for share in shares]

    def computed(self, calc: Calculator, known: Known, values: Sequence[Fixed], tolerance: Fraction) -> Fixed:
        y, x = calc.aligned(values, min(tolerance, ONE / 8) * self.least(known) / 4, 30)
        turned = routines.angle(calc, y, x, *self.threshold(calc, known, max(y.error, x.error)))
        # Where the exact angle keeps to one side of a half turn, so must this.
        low, high = known[self].range
        return turned if low < 0 < high else calc.magnitude(turned).times(ONE if high else -ONE)


class Seam(Part):
    """An angle in further arithmetic. Near a half turn it could come out with either sign, so it is NONE there."""

    keeps_unit = True

    def floor(self, known: Known) -> Fraction:
        return _SEAM if wraps(*self.ranges(known)) else ZERO

    def range(self, known: Known, floor: Fraction) -> Range:
        return self.ranges(known)[0]

    def tolerances(self, known: Known, shares: Sequence[Fraction]) -> list[Fraction]:
        return [min(shares[0], _SEAM / 8)]

    def computed(self, calc: Calculator, known: Known, values: Sequence[Fixed], tolerance: Fraction) -> Fixed:
        if not known[self].floor:
            return values[0]
        calc.require(values[0], Range.around(PI - _SEAM * _THRESHOLD), f"{self.text} is clear of a half turn")
        calc.notes.append(f"May be NONE where {self.text} is within {figure(_SEAM)} rad of a half turn.")
        return values[0] if values[0].error < _SEAM / 4 else replace(values[0], error=VAST)


def wraps(angles: Range) -> bool:
    return angles.low < -3 and angles.high > 3


class Root(Part):
    def range(self, known: Known, floor: Fraction) -> Range:
        return image("sqrt", self.ranges(known)[0].clamped(Range(ZERO, VAST)))

    def grain(self, known: Known) -> Fraction:
        return enclosed("sqrt", super().grain(known)).high

    def cares(self, known: Known) -> Sequence[Range]:
        """A negative operand must stay as it is, to give NONE."""
        (given,), care = self.ranges(known), known[self].care
        return [Range(given.low if given.low < 0 else care.low**2, care.high**2)]

    def carried(self, known: Known, errors: Sequence[Fraction]) -> Fraction:
        return _moved_root(errors[0], known[self].care.low)

    def tolerances(self, known: Known, shares: Sequence[Fraction]) -> list[Fraction]:
        return [shares[0] * max(shares[0], known[self].care.low)]

    def computed(self, calc: Calculator, known: Known, values: Sequence[Fixed], tolerance: Fraction) -> Fixed:
        (value,), care = values, known[self].care
        if self.ranges(known)[0].low < 0:
            calc.require(value, Range(-value.error, VAST), f"{self.operands[0].text} is not negative")
            leeway = f", but down to {figure(-doubt_of(value))} it may count as 0" * bool(value.error)
            calc.notes.append(f"NONE where {self.operands[0].text} is negative{leeway}.")
        if value.range.high <= 0:
            return Fixed(calc.number(0), ONE, _moved_root(value.error, ZERO))
        value = calc.saturated(value, Range(care.low**2, max(care.high**2, value.step)))
        error = _moved_root(value.error, enclosed("sqrt", value.range.low).low)
        return routines.root(calc, value, tolerance).worse(error)


def _moved_root(error: Fraction, least: Fraction) -> Fraction:
    """How far a root of at least `least` is from that of a value which differs by the error."""
    return min(enclosed("sqrt", error).high, error / least if least else VAST)


class Hypotenuse(Part):
    """The root of a sum of squares, which moves no further than its operands do, however small they are."""

    keeps_unit = True

    def range(self, known: Known, floor: Fraction) -> Range:
        ranges = self.ranges(known)
        return image(
            "sqrt", Range(sum((r.least**2 for r in ranges), ZERO), sum((r.size**2 for r in ranges), ZERO))
        )

    def cares(self, known: Known) -> Sequence[Range]:
        return [Range.around(known[self].care.high)] * len(self.operands)

    def computed(self, calc: Calculator, known: Known, values: Sequence[Fixed], tolerance: Fraction) -> Fixed:
        sides = calc.aligned(values, tolerance / 2 / len(values), 31 - (len(values).bit_length() + 1) // 2)
        square = calc.total("squares", [(1, (side.integer, side.integer)) for side in sides])
        root = routines.root(calc, Fixed(square, sides[0].step ** 2), tolerance / 2)
        return root.worse(norm(side.error for side in sides))


class Exponential(Part):
    is_affine = True

    def range(self, known: Known, floor: Fraction) -> Range:
        return image("exp", *self.ranges(known))

    def grain(self, known: Known) -> Fraction:
        return min(super().grain(known), ONE) * min(self.range(known, ZERO).high, ONE)

    def cares(self, known: Known) -> Sequence[Range]:
        (given,), care = self.ranges(known), known[self].care
        low = enclosed("log", care.low).low if care.low else given.low
        high = enclosed("log", max(care.high, 1 / VAST)).high if care.high < VAST else given.high
        return [Range(min(low, high), high)]

    def gains(self, known: Known) -> Sequence[Fraction]:
        return [4 * known[self].care.high]

    def tolerances(self, known: Known, shares: Sequence[Fraction]) -> list[Fraction]:
        return [min(*super().tolerances(known, shares), ONE / 8)]

    def computed(self, calc: Calculator, known: Known, values: Sequence[Fixed], tolerance: Fraction) -> Fixed:
        value, (care,) = values[0], self.cares(known)
        if value.range.high > care.high + ONE / 4:
            value = calc.saturated(value, Range(-VAST, care.high))
        return routines.exponential(calc, value, tolerance)


class Sine(Part):
    is_affine = True

    def range(self, known: Known, floor: Fraction) -> Range:
        return Range.around(ONE)

    def computed(self, calc: Calculator, known: Known, values: Sequence[Fixed], tolerance: Fraction) -> Fixed:
        return routines.sine(calc, values[0], tolerance)
