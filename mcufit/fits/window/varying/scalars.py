"""From the vectors to fixed-point values: the integers that are read off them, and sums of those."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from math import ceil
from typing import NamedTuple

from mcufit.exact.expression import dotted
from mcufit.exact.interval import Interval
from mcufit.exact.scale import floor_log2
from mcufit.fits.window.varying.bounds import ZERO, Bound, PairBound
from mcufit.fits.window.varying.sizing import Centring, Sizer
from mcufit.fits.window.varying.vectors import Dot, Owned, Quadratic, Slice
from mcufit.outputs.graph.fixed import Calculator, Discount, Fixed
from mcufit.outputs.graph.parts import Derivation, Supply
from mcufit.outputs.graph.program import Caption, Guard, Instruction, Read
from mcufit.spec.channel import Signal


class Centre(NamedTuple):
    signal: str


Reading = Dot | Owned | Centre
"""An `Owned` is of one entry."""


class Scalars:
    def __init__(self, sizer: Sizer, centring: Centring, signals: Mapping[str, Signal]) -> None:
        self.sizer, self.deviations, self._signals = sizer, centring.deviations, signals
        self.calc = Calculator()
        self.reads: dict[Reading, Read] = {}
        self._captions: dict[Instruction, Caption] = {}

    def _read(self, reading: Reading, text: str, span: Interval, step: Fraction) -> Fixed:
        if reading not in self.reads:
            stem = {Dot: "dot", Owned: "entry", Centre: "centre"}[type(reading)]
            self.reads[reading] = read = Read(f"{stem}{len(self.reads) + 1}", span, (), False)
            self._captions[read] = Caption(text, step, ZERO)
        return Fixed(self.reads[reading], step)

    def _reach(self, owned: Owned) -> Fraction:
        """Of the computed entries' 2-norm."""
        return (self.sizer.size(owned.entries) + self.sizer.error(owned.entries)).at(self.deviations[owned.signal])

    def centre(self, signal: str) -> Fixed:
        return self._read(Centre(signal), dotted(signal, "centre"), self._signals[signal].range, Fraction(1))

    def entry(self, owned: Owned) -> Fixed:
        step = self.sizer.of[owned.entries.vector].step
        most, error = ceil(self._reach(owned) / step), self.sizer.error(owned.entries)
        return self._read(owned, _text(owned), (-most, most), step).worse(error.at(self.deviations[owned.signal]))

    def _dot(self, dot: Dot) -> Fixed:
        step = self.sizer.dot_step(dot)
        most = ceil((self._reach(dot.left) * self._reach(dot.right) + self.sizer.dot_rounding(dot)) / step)
        span = 0 if dot.left == dot.right else -most, most
        return self._read(dot, f"{_text(dot.left)} . {_text(dot.right)}", span, step)

    def total(self, form: Quadratic) -> Fixed:
        """Its error is only that of adding up the dots. Those with weights of ±1 go on one step first."""
        values = [self._dot(dot).times(weight) for weight, dot in form]
        size = sum((value.range.size for value in values), ZERO)
        step = max(size / (1 << 61), *(abs(each.step) for each in values if each.bits > 48), ZERO)
        values = [self.calc.shifted(each, max(0, floor_log2(step / abs(each.step)))) for each in values]
        finest = min(abs(each.step) for each in values)
        if all((each.step / finest).denominator == 1 for each in values):
            integer = self.calc.total("sum", [(int(each.step / finest), (each.integer,)) for each in values])
            return Fixed(integer, finest, sum((each.error for each in values), ZERO))
        return self.calc.added(values, 4 * step)

    def error(self, form: Quadratic, sizes: Mapping[Slice, Bound] | None = None) -> PairBound:
        """That which the vectors and their dots bring to the total."""
        error = PairBound()
        for weight, dot in form:
            error = error.plus(self.sizer.dot_error(dot, sizes or {}), abs(weight))
        return error

    def largest(self, form: Quadratic) -> Fraction:
        sizes = ((w, [self.sizer.size(entries).at(self.deviations[s]) for s, entries in dot]) for w, dot in form)
        return sum((abs(weight) * left * right for weight, (left, right) in sizes), ZERO)

    def supply(
        self, value: Fixed, guards: Sequence[Guard] = (), note: str = "", discount: Discount | None = None
    ) -> Supply:
        derivation = Derivation(value.integer, tuple(guards), self._captions, self.calc.methods)
        return Supply(value.step, value.integer.span, value.error, value.offset, None, note, derivation, discount)


def _text(owned: Owned) -> str:
    vector, start, length = owned.entries
    places = f"[{start}]" if length == 1 else f"[{start}..{start + length - 1}]"
    return dotted(owned.signal, vector.name) + places * (length < vector.length)
