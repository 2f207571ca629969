"""From what `[outputs]` asks for to planned, described fields of the result."""

from fractions import Fraction

from mcufit.errors import McufitError
from mcufit.exact.printing import nearest_float
from mcufit.exact.types import INT64
from mcufit.fits.window.design import Design
from mcufit.fits.window.forms import unit_of
from mcufit.fits.window.plan import Demand, Linear
from mcufit.fits.window.planner import HEADROOM, default_max_error, degree_of, extremes
from mcufit.fits.window.solve import Row
from mcufit.kernel import Output
from mcufit.outputs.field import DOUBLE_MARGIN, FieldFormat, described, finest_scale, stated_bound
from mcufit.spec.channel import Channel
from mcufit.spec.model import OutputRequest


def demand_of(name: str, request: OutputRequest, row: Row, design: Design, signal: Channel) -> Demand:
    """What a linear output must achieve."""
    resolution = request.resolution
    if request.type and not resolution and request.type.bits < 64:
        low, high = extremes(row, signal)
        coarsest = finest_scale(low * HEADROOM, high * HEADROOM, request.type)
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
    if request.type and not request.resolution and not request.type.holds(*linear.span) and linear.type is INT64:
        cause = f"{request.type.name} cannot hold its range this accurately"
        raise McufitError(cause, "Raise max_error, or drop type.")
    return described(
        demand.name,
        request,
        FieldFormat(request.type or linear.type, linear.scale),
        extremes(demand.row, signal),
        stated_bound(linear.error, demand.max_error, DOUBLE_MARGIN),
        unit=unit_of(request.value.root, design, signal.unit),
        span=linear.span,
        noise_gain=nearest_float(demand.row.norm2),
        weights=demand.row,
    )
