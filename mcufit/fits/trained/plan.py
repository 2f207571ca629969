"""Chooses the cheapest integer evaluation of one output that keeps within its error bound."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from math import floor

from mcufit.errors import McufitError
from mcufit.exact.printing import decimal
from mcufit.exact.real import rational
from mcufit.exact.scale import floor_log2, power_of_two
from mcufit.exact.types import INT32, INT64, IntType
from mcufit.fits.trained.chebyshev import TAYLOR_ORDER, Expander
from mcufit.fits.trained.curve import Curve, centre, reach
from mcufit.fits.trained.horner import (
    HEADROOM,
    ConstantColumn,
    HornerScheme,
    Products,
    WordFormat,
    finest_point,
    quantise,
)
from mcufit.fits.trained.pieces import MAX_PIECES, PieceLayout, Piecewise, approximations
from mcufit.fits.trained.polynomial import MAX_DEGREE, enclosure, expand
from mcufit.outputs.field import format_of, stated_bound
from mcufit.spec.model import OutputRequest

RESIDUAL_SHARE = Fraction(1, 100)
_EXACT_FIT = power_of_two(-36)  # of the output's size: a smaller residual is only the data's last digits
_FLOAT32_STEP = power_of_two(-23)
_APPROXIMATION_SHARE = Fraction(3, 4)
_LAYOUTS_TRIED = 8
_HALF = Fraction(1, 2)

# From the cheapest to the most precise.
_FORMS = {
    INT32: (
        WordFormat(INT32, Products.SHORT, whole_weights=True),
        WordFormat(INT32, Products.SHORT),
        WordFormat(INT32, Products.SPLIT, whole_weights=True),
        WordFormat(INT32, Products.SPLIT),
        WordFormat(INT32, Products.LONG),
    ),
    INT64: (WordFormat(INT64, Products.SPLIT, whole_weights=True), WordFormat(INT64, Products.SPLIT)),
}


@dataclass(frozen=True)
class CurvePlan:
    """How the chip reaches one field of the result."""

    curve: Curve
    layout: PieceLayout | None  # None for a single polynomial in count − centre
    program: HornerScheme
    type: IntType
    scale: Fraction
    low: Fraction
    high: Fraction
    max_error: Fraction

    @property
    def is_linear(self) -> bool:
        return self.layout is None and all(isinstance(step.factor, ConstantColumn) for step in self.program.steps)

    def run(self, counts: Mapping[str, int]) -> int:
        """The field, bit for bit as the C gives it."""
        inputs, variables = self.curve.inputs, self.curve.variables
        if self.layout is None:
            return self.program.run(0, [counts[name] - centre(inputs[name]) for name in variables])
        piece, x = self.layout.locate(counts[variables[0]] - inputs[variables[0]].low)
        return self.program.run(piece, [x])


def plan_output(curve: Curve, request: OutputRequest, residual: Fraction) -> CurvePlan:
    """`residual` is the fit's RMS residual in the output's units, or zero if that is not known."""
    return _Planner(curve, request, residual).plan()


def outline(curve: Curve, residual: Fraction) -> tuple[Fraction, Fraction, Fraction]:
    """The least and the most that a curve can be, and its default `max_error`."""
    return _Planner(curve, OutputRequest.model_construct(value=curve.output), residual).outline


class _Planner:
    def __init__(self, curve: Curve, request: OutputRequest, residual: Fraction) -> None:
        self._curve = curve
        self._request = request
        self._polynomial = expand(curve)
        self._expander = None
        if len(curve.variables) == 1:
            self._expander = Expander(curve, max([TAYLOR_ORDER, *map(len, self._polynomial or ())]))
            self._low, self._high = self._expander.enclosure()
        elif self._polynomial is not None:
            self._low, self._high = enclosure(curve, self._polynomial)
        else:
            raise McufitError(
                f"a curve of several inputs ({', '.join(curve.variables)}) must be a polynomial",
                f"Use sums, products and whole powers up to {MAX_DEGREE}, or a spec for each input.",
            )
        self._size = max(-self._low, self._high) or Fraction(1)
        self._allowed = request.max_error or self._default_error(residual)
        self.outline = self._low, self._high, self._allowed

    def _default_error(self, residual: Fraction) -> Fraction:
        """Far below the fit's residual, and no more than rounding the inputs to whole counts already does."""
        request, size = self._request, self._size
        step = request.resolution
        if request.type and not step and self._step_of(request.type) > size * _FLOAT32_STEP:
            step = self._step_of(request.type)
        limits = [step / 4] if step else []
        if residual > size * _EXACT_FIT:
            limits.append(residual * RESIDUAL_SHARE)
        limits = limits or [size * _FLOAT32_STEP]
        counts = max((2 * reach(self._curve.inputs[name]) for name in self._curve.variables), default=0)
        if counts and self._high - self._low > size * _EXACT_FIT:
            limits.append((self._high - self._low) / (2 * counts))
        # A power of two, so that the last digits of the residual decide nothing.
        error = power_of_two(floor_log2(min(limits)))
        return error + (step or (self._step_of(request.type) if request.type else 0)) / Fraction(2)

    def _step_of(self, c_type: IntType) -> Fraction:
        return power_of_two(-finest_point(self._size, c_type))

    def plan(self) -> CurvePlan:
        request, coarsest = self._request, power_of_two(floor_log2(self._allowed))
        size = self._size * Fraction(1025, 1024) + self._allowed if request.resolution else self._size * HEADROOM
        c_type, scale = field = format_of(request, size, coarsest, (Fraction(0), coarsest / 256))
        field.require_room(self._allowed)
        if not c_type.holds(round(self._low / scale), round(self._high / scale)):
            raise self._too_narrow(c_type, scale)
        too_narrow = False
        for word in (INT32, INT64):
            if self._size > self._allowed * word.high:
                continue
            for candidate in self._candidates(word, self._allowed - scale / 2):
                for form in _FORMS[word]:
                    try:
                        if plan := self._attempt(candidate, form, c_type, scale):
                            return plan
                    except OverflowError:
                        too_narrow = True  # a more precise form may yet stay inside the type
        if too_narrow:
            raise self._too_narrow(c_type, scale)
        raise McufitError(
            f"an error of {decimal(self._allowed, 3)} cannot be proven with 64-bit words and {MAX_PIECES} pieces",
            "Set a larger max_error, or narrow the inputs' ranges.",
        )

    def _candidates(self, word: IntType, budget: Fraction) -> Iterator[Piecewise]:
        if self._polynomial is not None:
            yield Piecewise(None, {monomial: [value] for monomial, value in self._polynomial.items()})
        # Pieces keep a high degree from cancelling its precision away. They do nothing for a line or a parabola.
        if self._expander and (self._polynomial is None or max(map(len, self._polynomial)) > 2):
            found = approximations(self._expander, budget * _APPROXIMATION_SHARE, word.size)
            yield from islice(found, _LAYOUTS_TRIED)

    def _attempt(
        self, candidate: Piecewise, form: WordFormat, c_type: IntType, scale: Fraction
    ) -> CurvePlan | None:
        layout, curve = candidate.layout, self._curve
        reaches = [layout.reach] if layout else [reach(curve.inputs[name]) for name in curve.variables]
        # A scale that was not asked for gives way to a word that cannot reach it.
        coarser = () if self._request.resolution else (2, 4, 8, 16)
        for step in (scale * factor for factor in (1, *coarser)):
            in_steps = {m: [v / rational(step) for v in values] for m, values in candidate.coefficients.items()}
            if program := quantise(in_steps, reaches, (self._size + candidate.error) / step, form):
                break
        else:
            return None
        error = candidate.error + program.error * step
        total = max(error + (step / 2 if program.drop else 0), step / 2)
        if total > self._allowed:
            return None
        ends = (floor(end / step + _HALF) for end in (self._low - error, self._high + error))
        if not c_type.holds(*ends):
            raise OverflowError
        bound = stated_bound(total, self._allowed)
        return CurvePlan(curve, layout, program, c_type, step, self._low, self._high, bound)

    def _too_narrow(self, c_type: IntType, scale: Fraction) -> McufitError:
        return McufitError(
            f"{decimal(self._low, 6)} to {decimal(self._high, 6)} in steps of {decimal(scale, 3)} "
            f"does not fit {c_type.name}",
            "Use a wider or a signed type, or a coarser resolution.",
        )
