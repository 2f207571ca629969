"""Plan: for each non-linear output, the cheapest hidden rows that meet its `max_error`, and the lowest floor."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from math import ceil

from mcufit.errors import located
from mcufit.exact.curves import ROOT_ERROR
from mcufit.exact.scale import floor_log2, power_of_two, root_above
from mcufit.fits.window.design import Design
from mcufit.fits.window.nonlinear.calls import NonLinearCall
from mcufit.fits.window.nonlinear.field import Conversion
from mcufit.fits.window.nonlinear.hidden import Hidden, Need, reach
from mcufit.fits.window.nonlinear.needs import QuantityMaker, gain_of
from mcufit.fits.window.nonlinear.plan import NonLinear, NonLinearField, Variance
from mcufit.fits.window.nonlinear.quantities import HOPELESS, MOST_ROOT_ERROR, Energy, Quantity, Setting
from mcufit.fits.window.plan import Demand, Linear
from mcufit.fits.window.solve import Row
from mcufit.outputs.field import DOUBLE_MARGIN, stated_bound, unmet
from mcufit.spec.channel import Channel

_MOST_RAISED_FLOOR = 1 << 18
_FEWEST_STEPS = 16  # of a 32-bit row, in its error


def plan_nonlinear(
    calls: Mapping[str, NonLinearCall],
    rows: Mapping[str, Row],
    design: Design,
    signal: Channel,
    taken: Sequence[str],
    beside: Sequence[Demand] = (),
) -> NonLinear:
    """`rows` has those of `hidden_expressions`. `taken` are the names that hidden rows must avoid.

    The rows `beside` are wanted elsewhere, and are planned with these so that like rows are summed once.
    """
    length = design.window.length
    hidden = Hidden(signal, length, taken)
    quantities = QuantityMaker(calls, rows, design, signal, hidden)
    others = [Need(each.name, each.row, hidden.grid(reach(each.row, signal), 31)) for each in beside]
    others = [
        need for need, each in zip(others, beside, strict=True) if each.max_error >= _FEWEST_STEPS * need.grid
    ]
    limits, drafts = {each.name: each.max_error for each in beside}, []
    for need in others:
        hidden.require(need, limits[need.label])
    for name, call in calls.items():
        with located(f"outputs.{name}"):
            drafts.append(_OutputPlanner(name, call, quantities.of(name), design, signal, hidden))
    # Mean squares ask the most of their rows, and the others can then share them. A row that is planned again
    # for one output changes the error of another, so this goes round until all are content.
    while unsettled := [draft for draft in drafts if not draft.is_met()]:
        draft = min(unsettled, key=lambda draft: not isinstance(draft.quantity, Energy))
        with located(f"outputs.{draft.name}"):
            draft.tighten()
    variance, shared = None, {need.label: replace(hidden.linear(need), name=need.label) for need in others}
    if any(isinstance(draft.quantity, Energy) for draft in drafts):
        count = abs(signal.scale)
        total = Need("total", Row((count.numerator,) * length, count.denominator, Fraction(0)), count)
        variance = Variance(hidden.exact(total), floor_log2(count / length / quantities.step), quantities.dropped)
    return NonLinear(tuple(draft.field() for draft in drafts), variance, shared)


def _default_error(call: NonLinearCall, quantity: Quantity, design: Design, count: Fraction) -> Fraction:
    """In the function's own units."""
    if call.function == "phase":
        return Fraction(5, 1000)
    if call.function in ("thd", "r_squared"):
        return Fraction(2, 1000)
    if call.function == "time_to":
        times = design.window.instants
        spacing = (times[-1] - times[0]) / max(1, len(times) - 1)
        return max(min(spacing / 2, quantity.high / 1024), quantity.high / (1 << 16))
    # Only the widest samples leave 32-bit words too few bits for one count.
    return max(count, quantity.unit * 32, 2 * root_above(quantity.lost) if isinstance(quantity, Energy) else count)


class _OutputPlanner:
    """One output while its rows are being planned. Errors are in the quantity's units."""

    def __init__(
        self, name: str, call: NonLinearCall, quantity: Quantity, design: Design, signal: Channel, hidden: Hidden
    ) -> None:
        self.name, self.quantity = name, quantity
        self._call, self._hidden = call, hidden
        self._count, self._gain = abs(signal.scale), abs(gain_of(call))
        default = _default_error(call, quantity, design, self._count) * abs(call.factor)
        self._conversion = Conversion(call, quantity, design, signal)
        self._allowed = call.request.max_error or default + self._conversion.allowance
        self._relative = ROOT_ERROR * quantity.high * call.is_divisor
        self._allowed += self._relative * self._gain
        self._budget = (self._allowed - self._conversion.error) / self._gain
        if not quantity.floors:
            self._budget = min(self._budget, MOST_ROOT_ERROR * quantity.unit)
        self._setting = self._choose()
        self._target = self._uniform_error()
        self._is_started = False

    def _errors_of(self, error: Fraction) -> list[Fraction]:
        return [max(error, 2 * need.grid) for need in self.quantity.needs]

    def _choose(self) -> Setting:
        """The default floor, or the lowest above it that words of this size allow; and tables if they will do."""
        floors, finest = self.quantity.floors, self._errors_of(Fraction(0))
        first = floor = floors[0] * self._count if floors else Fraction(0)
        while True:
            quick, exact = (self.quantity.error(finest, Setting(floor, each)) for each in (False, True))
            if quick - self._relative <= (self._budget - self._relative) * Fraction(7, 8):
                return Setting(floor, exact=False)
            self._budget, self._relative = self._budget - self._relative, Fraction(0)
            if exact <= self._budget:
                return Setting(floor, exact=True)
            if floor >= first * _MOST_RAISED_FLOOR:
                break
            floor *= 2
        request, best = self._call.request, exact * self._gain + self._conversion.error
        cure = "a finer resolution" if request.resolution else "a wider type" if request.type else ""
        raise unmet(self._allowed, best if exact < HOPELESS else None, cure)

    def _uniform_error(self) -> Fraction:
        """The largest error that every row may have at once."""

        def tried(halvings: int) -> Fraction:
            return self._count * power_of_two(16 - halvings)

        def will_do(halvings: int) -> bool:
            return self.quantity.error(self._errors_of(tried(halvings)), self._setting) <= self._budget

        return tried(bisect_left(range(160), True, key=will_do))

    def _inputs(self) -> tuple[Linear, ...]:
        return tuple(map(self._hidden.linear, self.quantity.needs))

    def is_met(self) -> bool:
        if not self._is_started:
            return False
        return self.quantity.error([linear.error for linear in self._inputs()], self._setting) <= self._budget

    def tighten(self) -> None:
        """Few rows use all the error that they are given. So give them too much, and then mend the worst."""
        needs, limits = self.quantity.needs, self._errors_of(self._target)
        errors = [self._hidden.require(need, 4 * limit) for need, limit in zip(needs, limits, strict=True)]
        self._is_started = True
        for k in sorted(range(len(needs)), key=lambda k: -errors[k]):
            if self.quantity.error(errors, self._setting) <= self._budget:
                break
            errors[k] = self._hidden.require(needs[k], limits[k])

    def field(self) -> NonLinearField:
        """With the floor lowered as far as the rows, as they came out, allow."""
        quantity, inputs = self.quantity, self._inputs()
        errors = [linear.error for linear in inputs]
        setting = self._setting._replace(slack=ceil(errors[0] / inputs[0].scale) if inputs else 0)
        while quantity.floors and setting.floor > quantity.floors[1] * self._count:
            lower = setting._replace(floor=setting.floor / 2)
            if quantity.error(errors, lower) > self._budget:
                break
            setting = lower
        error = quantity.error(errors, setting) * self._gain + self._conversion.error
        bound, conversion = stated_bound(error, self._allowed, DOUBLE_MARGIN), self._conversion
        output = conversion.described(self.name, setting, bound)
        return NonLinearField(self._call, quantity, inputs, setting, conversion.scaling, conversion.span, output)
