"""From a quantity's raw value to a field of the result, and what the header says of that field."""

from dataclasses import dataclass
from fractions import Fraction
from math import tau

from mcufit.errors import McufitError
from mcufit.exact.interval import Interval
from mcufit.exact.printing import figure, nearest_float
from mcufit.exact.scale import ceil_log2, floor_log2, power_of_two, round_up
from mcufit.exact.types import INT32, INT64, IntType
from mcufit.fits.window.design import Design
from mcufit.fits.window.nonlinear.calls import NonLinearCall
from mcufit.fits.window.nonlinear.needs import gain_of
from mcufit.fits.window.nonlinear.quantities import MOST_ROOT_ERROR, THD_CEILING, Arrival, Quantity, Setting
from mcufit.kernel import Output
from mcufit.spec.channel import Channel
from mcufit.spec.model import OutputRequest


@dataclass(frozen=True)
class Scaling:
    """field = (raw · multiplier + half) >> shift."""

    multiplier: int
    shift: int
    scale: Fraction
    type: IntType
    span: Interval
    error: Fraction  # that this step adds
    allowance: Fraction  # that the resolution or type asked for adds to the default error

    @property
    def half(self) -> int:
        return (1 << self.shift) >> 1

    def __call__(self, raw: int) -> int:
        return (raw * self.multiplier + self.half) >> self.shift


def scaling_of(request: OutputRequest, quantity: Quantity, gain: Fraction) -> Scaling:
    """`gain` takes the quantity to the output."""
    unit = quantity.unit * abs(gain)
    low, high = sorted((quantity.low * gain, quantity.high * gain))
    # Ratios and angles are clamped. A root is never negative, but its error can carry it past its range.
    margin = 0 if quantity.floors else unit * MOST_ROOT_ERROR
    low, high = low - margin * (low < 0), high + margin * (high > 0)
    size = max(-low, high)
    scale = request.resolution or _natural_scale(unit)
    allowance = (request.resolution or 0) / Fraction(2)
    if request.type and not request.resolution and size / scale >= request.type.high - 1:
        scale = power_of_two(ceil_log2(size / (request.type.high - 1)))
        allowance = scale / 2

    ratio = quantity.unit * gain / scale
    shift = 0 if abs(ratio) == 1 else min(62, 30 - floor_log2(abs(ratio)))
    if shift < 0:
        raise McufitError("its range does not fit 64 bits at this resolution", "Use a coarser resolution.")
    multiplier = int(ratio * (1 << shift))
    # The gain itself may be a rounded root, to 31 bits.
    error = (abs(ratio - Fraction(multiplier, 1 << shift)) * scale / unit + Fraction(1, 1 << 31)) * size
    raw_ends = (round(end / gain / quantity.unit) for end in (low, high))
    least, most = sorted((raw * multiplier + ((1 << shift) >> 1)) >> shift for raw in raw_ends)
    c_type = request.type or (INT32 if INT32.holds(least, most + 1) else INT64)
    return Scaling(multiplier, shift, scale, c_type, (least, most), error + scale / 2 * bool(shift), allowance)


def _natural_scale(unit: Fraction) -> Fraction:
    """The raw unit if that is a power of two; or else one at which the field is the high word of a product."""
    below = power_of_two(floor_log2(unit))
    return unit if below == unit else 4 * below


def described(
    name: str,
    call: NonLinearCall,
    quantity: Quantity,
    setting: Setting,
    scaling: Scaling,
    max_error: Fraction,
    design: Design,
    signal: Channel,
) -> Output:
    request, c_type, scale = call.request, scaling.type, scaling.scale
    units = {"phase": "rad", "thd": "", "r_squared": "", "time_to": design.window.time_unit}
    unit = units.get(call.function, signal.unit) if abs(call.factor) == 1 else ""
    low, high = sorted(end * gain_of(call) for end in (quantity.low, quantity.high))
    top = c_type.high - bool(quantity.floors)
    notes = [_none_note(call, quantity, setting, design, signal)] if quantity.floors else []
    if scaling.span[0] < c_type.low or scaling.span[1] > top:
        notes.append(f"A value that {c_type.c_name} cannot hold gives OVERFLOW.")
    return Output(
        name,
        request.value.text,
        unit if request.unit is None else request.unit,
        c_type,
        scale,
        max(low, c_type.low * scale),
        min(high, top * scale),
        max_error,
        none=c_type.high if quantity.floors else None,
        modulus=tau * nearest_float(abs(call.factor)) if call.function == "phase" else None,
        note=" ".join(notes),
    )


def _none_note(call: NonLinearCall, quantity: Quantity, setting: Setting, design: Design, signal: Channel) -> str:
    def floored(what: str) -> str:
        floor = figure(setting.floor, signal.unit)
        return f"May be NONE where {what} is under the floor of {floor}, and always is under half of that."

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
        else "The angle is that of a cosine at t = 0. Errors are modulo a turn."
    )
    return f"{floored(f'rms({call.orders[0]})')} {more}"
