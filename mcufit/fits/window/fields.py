"""From what `[outputs]` asks of a linear output to its planned, described field."""

from fractions import Fraction
from itertools import count

from mcufit.errors import McufitError
from mcufit.exact.interval import Interval, total_span
from mcufit.exact.printing import nearest_float
from mcufit.exact.scale import Scaling, floor_log2, power_of_two
from mcufit.exact.types import INT32, INT64
from mcufit.fits.window.design import Design
from mcufit.fits.window.forms import unit_of
from mcufit.fits.window.plan import Demand, Linear
from mcufit.fits.window.planner import HEADROOM, degree_of, extremes
from mcufit.fits.window.solve import Row
from mcufit.kernel import Output
from mcufit.outputs.combination import AtomKind, Combination
from mcufit.outputs.field import (
    DOUBLE_MARGIN,
    FieldFormat,
    described,
    finest_scale,
    format_of,
    stated_bound,
    too_wide,
)
from mcufit.spec.channel import Channel
from mcufit.spec.model import OutputRequest

_ROOT_12_ABOVE = Fraction(34642, 10000)
_MULTIPLIER_ERROR = Fraction(1, 64)  # of a step, for a parameter


class LinearOutput:
    """The field is a row's integer, plus each parameter's count after its scaling. Their errors add up."""

    def __init__(
        self,
        name: str,
        request: OutputRequest,
        combination: Combination,
        row: Row,
        design: Design,
        signal: Channel,
    ) -> None:
        self._request, self._count = request, signal.scale
        self._parameters = parameters = design.parameters
        self._unit = combination.unit(lambda atom: unit_of(atom, design, signal))
        weights = {atom.name: weight for atom, weight in combination.weights_of(AtomKind.PARAMETER).items()}
        row = row.plus(sum((w * parameters[key].offset for key, w in weights.items()), Fraction(0)))
        gains = {key: weight * parameters[key].scale for key, weight in weights.items()}
        parts = [[gain * end for end in parameters[key].range] for key, gain in gains.items()]
        low, high = self._extremes = total_span([extremes(row, signal), *parts])

        scale = request.resolution
        if request.type and not scale and request.type.bits < 64 and request.type != INT32:
            scale = finest_scale(low * HEADROOM, high * HEADROOM, request.type)
        allowed = request.max_error or default_error(row, design) + (scale or 0) / Fraction(2)
        self.scalings: dict[str, Scaling] = {}
        self._error = Fraction(0)  # of the scalings
        if gains and not scale:
            coarsest = power_of_two(floor_log2(allowed / (2 + 2 * len(gains))))
            finest = coarsest / 256
            scale = format_of(request, max(-low, high) * HEADROOM, coarsest, (finest, finest)).scale
        for key, gain in gains.items():
            assert scale
            self.scalings[key], error = _scaling(gain / scale, max(map(abs, parameters[key].range)))
            self._error += error * scale
        self._allowed = request.max_error or allowed + self._error
        self.demand = Demand(name, row, self._allowed - self._error, scale, self._error)

    def span(self, linear: Linear) -> Interval:
        parts = (scaling.span(self._parameters[key].range) for key, scaling in self.scalings.items())
        return total_span([linear.span, *parts])

    def described(self, linear: Linear) -> Output:
        request, row, span = self._request, self.demand.row, self.span(linear)
        if not INT64.holds(*span):
            raise too_wide()
        natural = INT32 if INT32.holds(*span) else INT64
        if request.type and not request.resolution and not request.type.holds(*span) and natural is INT64:
            cause = f"{request.type.name} cannot hold its range this accurately"
            raise McufitError(cause, "Raise max_error, or drop type.")
        field = FieldFormat(request.type or natural, linear.scale)
        bound = stated_bound(linear.error + self._error, self._allowed, DOUBLE_MARGIN)
        noise = nearest_float(row.norm2)
        return described(
            linear.name,
            request,
            field,
            self._extremes,
            bound,
            unit=self._unit,
            span=span,
            noise_gain=noise,
            weights=row,
            count=self._count,
        )


def default_error(row: Row, design: Design) -> Fraction:
    """The converter's own noise for a polynomial on an even grid; otherwise what rounding to counts can do."""
    window, has_only_powers = design.window, all(term.power is not None for term in design.terms)
    is_polynomial = has_only_powers or (degree_of(row) or len(row)) < len(row) - 2
    is_even = window.weights is None and window.step is not None and not window.skip
    return row.norm2 / _ROOT_12_ABOVE if is_polynomial and is_even else row.norm1 / 2


def _scaling(factor: Fraction, size: int) -> tuple[Scaling, Fraction]:
    """The shortest that will do for counts up to ±size, and its error in steps."""
    candidates = (Scaling(round(factor * (1 << shift)), shift) for shift in count())
    best = next(each for each in candidates if each.error(size, factor) <= _MULTIPLIER_ERROR)
    return best, best.error(size, factor) + Fraction(bool(best.shift), 2)
