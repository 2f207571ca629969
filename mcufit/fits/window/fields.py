"""From what `[outputs]` asks for to planned, described fields of the result."""

from collections.abc import Mapping
from fractions import Fraction

from mcufit.errors import McufitError
from mcufit.exact.expression import Expression
from mcufit.exact.printing import nearest_float
from mcufit.exact.scale import round_up
from mcufit.exact.types import INT64, IntType
from mcufit.fits.window.design import Design
from mcufit.fits.window.forms import unit_of
from mcufit.fits.window.plan import Demand, Linear
from mcufit.fits.window.planner import default_max_error, degree_of, extremes, finest_scale
from mcufit.fits.window.solve import Row
from mcufit.kernel import Output
from mcufit.spec.channel import Channel
from mcufit.spec.document import Spec
from mcufit.spec.model import OutputRequest


def requests_of(spec: Spec, design: Design) -> Mapping[str, OutputRequest]:
    """The outputs asked for; by default, each coefficient."""
    return spec.outputs or {
        term.name: OutputRequest.model_construct(value=Expression(term.name, term.name)) for term in design.terms
    }


def demand_of(name: str, request: OutputRequest, row: Row, design: Design, signal: Channel) -> Demand:
    """What a linear output must achieve."""
    if request.direction or request.horizon:
        raise McufitError("direction and horizon belong to time_to()", "Remove them.")
    resolution = request.resolution
    if request.type and not resolution and request.type.bits < 64:
        coarsest = finest_scale(row, signal, request.type)
        resolution = coarsest if request.type.bits < 32 or not request.type.signed else None
    window = design.window
    polynomial = (
        all(term.power is not None for term in design.terms) or (degree_of(row) or len(row)) < len(row) - 2
    )
    even = polynomial and window.weights is None and window.step is not None
    max_error = request.max_error or default_max_error(row, even_polynomial=even) + (resolution or 0) / Fraction(2)
    return Demand(name, row, max_error, resolution)


def linear_field(
    linear: Linear, demand: Demand, request: OutputRequest, design: Design, signal: Channel
) -> Output:
    """Describe one planned linear output."""
    name, row, max_error = demand.name, demand.row, demand.max_error
    c_type = _field_type(request, linear)
    low, high = extremes(row, signal)
    overflows = not c_type.holds(*linear.span)
    return Output(
        name,
        request.value.text,
        unit_of(request.value.root, design, signal.unit) if request.unit is None else request.unit,
        c_type,
        linear.scale,
        max(low, c_type.low * linear.scale),
        min(high, c_type.high * linear.scale),
        # The margin covers the rounding of SCALE and MAX_ERROR to doubles.
        max(linear.error, min(round_up(linear.error * (1 + Fraction(1, 1 << 20))), max_error)),
        nearest_float(row.norm2),
        note=f"A value that {c_type.c_name} cannot hold gives OVERFLOW." if overflows else "",
        weights=row,
    )


def _field_type(request: OutputRequest, linear: Linear) -> IntType:
    if request.type and not request.resolution and not request.type.holds(*linear.span) and linear.type is INT64:
        raise McufitError(
            f"{request.type.name} cannot hold its range this accurately", "Raise max_error, or drop type."
        )
    return request.type or linear.type
