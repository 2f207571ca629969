"""From a quantity's raw value to a field of the result, and what the header says of that field."""

from fractions import Fraction
from math import tau

from mcufit.exact.interval import total_span
from mcufit.exact.printing import figure, nearest_float
from mcufit.exact.scale import Scaling, floor_log2, power_of_two, round_up
from mcufit.fits.window.design import Design
from mcufit.fits.window.nonlinear.calls import NonLinearCall
from mcufit.fits.window.nonlinear.needs import gain_of
from mcufit.fits.window.nonlinear.quantities import MOST_ROOT_ERROR, THD_CEILING, Arrival, Quantity, Setting
from mcufit.kernel import Output
from mcufit.outputs.field import MODULO_A_TURN, described, floor_note, format_of, too_wide
from mcufit.spec.channel import Channel


class Conversion:
    """How the raw value is scaled to the field, and the error which that adds."""

    def __init__(self, call: NonLinearCall, quantity: Quantity, design: Design, signal: Channel) -> None:
        self._call, self._quantity, self._design, self._signal = call, quantity, design, signal
        request, gain = call.request, gain_of(call)
        unit = quantity.unit * abs(gain)
        low, high = self._extremes = total_span([(quantity.low * gain, quantity.high * gain)])
        # Ratios and angles are clamped. A root is never negative, but its error can carry it past its range.
        margin = 0 if quantity.floors else unit * MOST_ROOT_ERROR
        low, high = low - margin * (low < 0), high + margin * (high > 0)
        size, natural = max(-low, high), _natural_scale(unit)
        _, scale = self._field = format_of(request, size, natural, (natural, natural), spare=1)
        ratio = quantity.unit * gain / scale
        shift = 0 if abs(ratio) == 1 else min(62, 30 - floor_log2(abs(ratio)))
        if shift < 0:
            raise too_wide()
        self.scaling = Scaling(int(ratio * (1 << shift)), shift)
        self.span = self.scaling.span(round(end / gain / quantity.unit) for end in (low, high))
        # The gain itself may be a rounded root, to 31 bits.
        self.error = (self.scaling.error(size / unit, ratio) + Fraction(bool(shift), 2)) * scale + size / (1 << 31)
        # A resolution or a narrow type adds this to the default error.
        self.allowance = scale / 2 * bool(request.resolution or scale > natural)

    def described(self, name: str, setting: Setting, bound: Fraction) -> Output:
        call, quantity, design, signal = self._call, self._quantity, self._design, self._signal
        units = {"phase": "rad", "thd": "", "r_squared": "", "time_to": design.window.time_unit}
        return described(
            name,
            call.request,
            self._field,
            self._extremes,
            bound,
            unit=units.get(call.function, signal.unit) if abs(call.factor) == 1 else "",
            notes=[_none_note(call, quantity, setting, design, signal)] if quantity.floors else [],
            has_none=bool(quantity.floors),
            span=self.span,
            modulus=tau * nearest_float(abs(call.factor)) if call.function == "phase" else None,
        )


def _natural_scale(unit: Fraction) -> Fraction:
    """The raw unit if that is a power of two; or else one at which the field is the high word of a product."""
    below = power_of_two(floor_log2(unit))
    return unit if below == unit else 4 * below


def _none_note(call: NonLinearCall, quantity: Quantity, setting: Setting, design: Design, signal: Channel) -> str:
    def floored(what: str) -> str:
        return floor_note(what, setting.floor, signal.unit)

    if isinstance(quantity, Arrival):
        near = figure(round_up(2 * max(1, quantity.tolerance(setting)) * quantity.needs[0].grid, 2), signal.unit)
        return (
            f"0 once the line is past the value, and perhaps within {near} of it. Otherwise NONE unless it gets "
            f"there, {call.request.direction}, within the range. {floored('its travel in that time')}"
        )
    if call.function == "r_squared":
        return floored(f"the samples' {'standard deviation' if design.terms[0].power == 0 else 'RMS'}")
    more = (
        f"NONE too where thd(), as computed, is over {THD_CEILING}."
        if call.function == "thd"
        else f"The angle is that of a cosine at t = 0. {MODULO_A_TURN}"
    )
    return f"{floored(f'rms({call.orders[0]})')} {more}"
