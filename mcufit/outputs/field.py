"""A field of the result: the choice of its type and scale, and what the header says of it."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from mcufit.errors import McufitError
from mcufit.exact.interval import Interval
from mcufit.exact.printing import decimal, figure
from mcufit.exact.scale import ceil_log2, power_of_two, round_up
from mcufit.exact.types import INT32, INT64, IntType
from mcufit.kernel import Output
from mcufit.spec.model import OutputRequest

DOUBLE_MARGIN = Fraction(1, 1 << 20)
"""The part of a bound that covers the rounding of SCALE and MAX_ERROR to doubles."""
MODULO_A_TURN = "Errors are modulo a turn."


class FieldFormat(NamedTuple):
    type: IntType
    scale: Fraction

    def require_room(self, allowed: Fraction) -> None:
        """Rounding to a step must leave the arithmetic some of the allowed error."""
        if allowed <= self.scale / 2:
            cause = f"max_error is no more than half the field's step of {decimal(self.scale, 3)}"
            raise McufitError(cause, "Raise max_error, or use a finer resolution or a wider type.")


def finest_scale(low: Fraction, high: Fraction, c_type: IntType, spare: int = 0) -> Fraction:
    """The least power of two at which the type holds the range, with so many of its greatest values to spare."""
    top = c_type.high - spare
    return power_of_two(ceil_log2(max(high / top, low / c_type.low if c_type.signed else -low / top)))


def format_of(
    request: OutputRequest, reach: Fraction, coarsest: Fraction, finest: tuple[Fraction, Fraction], spare: int = 0
) -> FieldFormat:
    """For values up to ±`reach`. By default, 32 bits if `coarsest` steps reach, and every bit is used.

    Steps under `finest` would say nothing. It has a limit for types of up to 32 bits, and one for those of 64.
    """
    c_type = request.type or (INT32 if reach <= (INT32.high - spare) * (request.resolution or coarsest) else INT64)
    fitting = finest_scale(-reach, reach, c_type, spare)
    return FieldFormat(c_type, request.resolution or max(fitting, finest[c_type.bits == 64]))


def width_notes(outputs: Sequence[Output], requests: Mapping[str, OutputRequest]) -> list[str]:
    """Advice on each field that has 64 bits though nobody asked for them."""
    asked = [(output, requests.get(output.name)) for output in outputs if output.type == INT64]
    return [
        f"{output.name} is an int64, which is slower. "
        f"{'A narrower range' if request and request.range else 'A range = [low, high]'} can keep it to 32 bits."
        for output, request in asked
        if not (request and request.type)
    ]


def too_wide() -> McufitError:
    return McufitError("its range does not fit 64 bits at this resolution", "Use a coarser resolution.")


def unmet(allowed: Fraction, best: Fraction | None, other_cure: str) -> McufitError:
    reached = f"; the best is {decimal(round_up(best), 4)}" if best else ""
    cause = f"a max_error of {decimal(allowed, 4)} cannot be met{reached}"
    return McufitError(cause, f"Raise max_error{other_cure and f' or use {other_cure}'}.")


def stated_bound(error: Fraction, allowed: Fraction, margin: Fraction = Fraction(0)) -> Fraction:
    """The proven error as a short decimal, where that is still allowed."""
    return max(error, min(round_up(error * (1 + margin)), allowed))


def described(
    name: str,
    request: OutputRequest,
    field: FieldFormat,
    extremes: tuple[Fraction, Fraction],
    bound: Fraction,
    *,
    unit: str = "",
    notes: Sequence[str] = (),
    has_none: bool = False,
    span: Interval | None = None,
    **details: Any,
) -> Output:
    """`span` is that of the integer, where it is tested against the type at run time. `details` are `Output`'s."""
    (c_type, scale), (low, high) = field, extremes
    if span:
        top = c_type.high - has_none
        low, high = max(low, c_type.low * scale), min(high, top * scale)
        if span[0] < c_type.low or span[1] > top:
            notes = [*notes, f"A value that {c_type.c_name} cannot hold gives OVERFLOW."]
    unit, none = unit if request.unit is None else request.unit, c_type.high if has_none else None
    text, note = request.value.text, " ".join(notes)
    return Output(name, text, unit, c_type, scale, low, high, bound, none=none, note=note, **details)


def floor_note(subject: str, floor: Fraction, unit: str = "") -> str:
    """What the header says of a field that has no answer where `subject` is too small."""
    shown = figure(floor, unit)
    return f"May be NONE where {subject} is under the floor of {shown}, and always is under half of that."
