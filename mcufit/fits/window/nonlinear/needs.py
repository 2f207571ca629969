"""From the functions that a spec calls to quantities: the hidden rows of each, on grids that fit its words."""

from collections.abc import Mapping
from fractions import Fraction
from functools import cached_property

from mcufit.errors import McufitError
from mcufit.exact import curves
from mcufit.exact.scale import ceil_log2, norm, root_above
from mcufit.fits.window.design import Design
from mcufit.fits.window.nonlinear import quantities
from mcufit.fits.window.nonlinear.calls import WAVES, NonLinearCall
from mcufit.fits.window.nonlinear.hidden import Hidden, Need, reach
from mcufit.fits.window.nonlinear.quantities import Quantity
from mcufit.fits.window.nonlinear.squares import (
    Corrected,
    MeanSquare,
    alternating_square,
    corrected_variance,
    residual_square,
)
from mcufit.fits.window.solve import Row
from mcufit.spec.channel import Channel

_STEPS_FOR_WORDS = 4096  # in the error allowed, where the rounding of 32-bit components counts for little
_NEGLECTED_PARTS = 4  # rows that are left out may take one such part of the error allowed
_MOST_DROPPED_BITS = 24  # of the variance's root


class QuantityMaker:
    """Makes the quantity of each call. Those of one family share a grid, and so can share their rows."""

    def __init__(
        self,
        calls: Mapping[str, NonLinearCall],
        rows: Mapping[str, Row],
        design: Design,
        signal: Channel,
        hidden: Hidden,
    ) -> None:
        self._calls, self._rows, self._design = calls, rows, design
        self._signal, self._hidden = signal, hidden
        self._deviation = abs(signal.scale) * Fraction(signal.high - signal.low, 2)  # the most that it can be

    def of(self, name: str) -> Quantity:
        call, zero = self._calls[name], Fraction(0)
        if call.function == "time_to":
            return self._arrival(name, call)
        if not call.orders:
            return self._energy(call)
        needs = tuple(
            Need(f"{term}_rms", self._rows[f"{term} (rms)"], self._phasor_grid)
            for term in (f"{wave}{order}" for order in call.orders for wave in WAVES)
        )
        if call.function == "phase":
            half_turn = Fraction(curves.PI, curves.RADIAN)
            return quantities.Phase(needs, Fraction(1, curves.RADIAN), -half_turn, half_turn)
        if call.function == "thd":
            ceiling = Fraction(quantities.THD_CEILING)
            return quantities.Distortion(needs, ceiling / curves.ONE, zero, ceiling)
        return quantities.Magnitude(needs, self._phasor_grid, zero, norm(self._reach(need.row) for need in needs))

    def _reach(self, row: Row) -> Fraction:
        return reach(row, self._signal)

    @cached_property
    def _phasor_grid(self) -> Fraction:
        return self._hidden.grid(norm(self._reach(row) for key, row in self._rows.items() if "(rms)" in key), 31)

    @cached_property
    def _squares(self) -> dict[str, MeanSquare]:
        used = {call.function for call in self._calls.values() if not call.orders}
        squares = {"rms": alternating_square(self._design, self._signal)} if "rms" in used else {}
        if used & {"residual_rms", "r_squared"}:
            squares |= dict.fromkeys(("residual_rms", "r_squared"), residual_square(self._design, self._signal))
        return squares

    def _largest(self, square: MeanSquare) -> Fraction:
        """A bound on the root of the mean square, and on that of each of its parts."""
        whole = norm([self._deviation, *map(self._reach, (*square.mean, *square.plus))])
        return max([whole, *(call.kept.size for call in self._calls.values() if call.kept)])

    @cached_property
    def step(self) -> Fraction:
        """Mean squares count in the square of this."""
        signal, length = self._signal, self._design.window.length
        step = self._hidden.grid(max(map(self._largest, self._squares.values())), 31)
        if step * length / abs(signal.scale) > 1 << _MOST_DROPPED_BITS:
            raise McufitError("the terms are too nearly dependent for this output", "Remove a term.")
        return step

    @cached_property
    def dropped(self) -> int:
        """The low bits that each squared count loses. Their sum may wrap only if the variance is exact."""
        signal, length = self._signal, self._design.window.length
        excess = (length * max(signal.low**2, signal.high**2)).bit_length() - 64
        return max(0, excess) if self.step * length > abs(signal.scale) else 0

    @cached_property
    def _corrected(self) -> Corrected | None:
        square = self._squares["rms"]
        if not (square.is_plain and square.minus):
            return None
        allowed = min(
            self._allowed(call) for call in self._calls.values() if call.function == "rms" and not call.orders
        )
        negligible = allowed / self._largest(square) / (_NEGLECTED_PARTS * len(square.minus))
        return corrected_variance(self._design, self._signal, min(negligible, Fraction(1, 1 << 12)))

    def _allowed(self, call: NonLinearCall) -> Fraction:
        return call.request.max_error / abs(call.factor) if call.request.max_error else abs(self._signal.scale)

    def _energy(self, call: NonLinearCall) -> Quantity:
        square, step = self._squares[call.function], self.step
        label = "rms_component" if call.function == "rms" else "component"
        largest, corrected = self._largest(square), self._corrected if call.function == "rms" else None
        square = corrected.square if corrected else square
        is_coarse = call.function == "rms" and step * _STEPS_FOR_WORDS <= self._allowed(call)
        grid = step if is_coarse else step / (1 << 32)
        needs = tuple(Need(f"{label}{k}", row, grid) for k, row in enumerate(square.rows))
        lost = ((1 << self.dropped) - 1) * self._signal.scale**2
        shape = step, lost, len(square.mean), len(square.mean) + len(square.plus), call.kept and call.kept.error
        if corrected:
            part = root_above(corrected.share)
            return quantities.RootMeanSquare(
                needs, step, Fraction(0), largest, *shape, part * largest, part, corrected.neglected
            )
        if call.function != "r_squared":
            size = norm([largest, *map(self._reach, square.mean)])
            waves = sum(bool(term.frequency) for term in self._design.terms)
            gain = root_above(Fraction(2 + waves)) if call.function == "rms" else None
            return quantities.RootMeanSquare(needs, step, Fraction(0), largest, *shape, size, gain)
        gains = (row.norm2 / self._signal.scale * Fraction(1025, 1024) for row in square.plus)
        spread = ceil_log2(1 + self._design.window.length * sum((gain**2 for gain in gains), Fraction(0)))
        spread = max(spread, ceil_log2(call.kept.spread) if call.kept else 0)
        if spread > 16:
            raise McufitError("with these weights R² can be below the limit of -65535", "Use residual_rms().")
        unit, low = Fraction(1 << spread, curves.ONE), Fraction(1 - (1 << spread))
        return quantities.Determination(needs, unit, low, Fraction(1), *shape, spread)

    def _arrival(self, name: str, call: NonLinearCall) -> Quantity:
        gap, travel, horizon = self._rows[f"{name} (gap)"], self._rows[f"{name} (travel)"], call.request.horizon
        assert horizon
        parameter, per_count, most = "", Fraction(0), 0
        if isinstance(call.level, str):
            channel = self._design.parameters[parameter := call.level]
            per_count, most = call.direction * channel.scale, max(-channel.low, channel.high)
        grid = self._hidden.grid(max(self._reach(gap) + abs(per_count) * most, self._reach(travel)), 62)
        multiplier = round(per_count / grid)
        needs = Need(f"{name}_gap", gap, grid), Need(f"{name}_travel", travel, grid)
        rounding = abs(multiplier * grid - per_count) * most
        return quantities.Arrival(
            needs, horizon / curves.ONE, Fraction(0), horizon, parameter, multiplier, rounding
        )


def gain_of(call: NonLinearCall) -> Fraction:
    """From the quantity to the output. A harmonic's quantity is its RMS."""
    return call.factor * (root_above(Fraction(2)) if call.function == "amplitude" else 1)
