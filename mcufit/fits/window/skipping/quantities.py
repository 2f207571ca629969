"""What leaving samples out does to each quantity of a window. The window's planners ask as they meet them."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from fractions import Fraction

from mcufit.errors import McufitError
from mcufit.exact.types import INT32
from mcufit.fits.window.covariance import Covariance
from mcufit.fits.window.design import Design
from mcufit.fits.window.fields import default_error
from mcufit.fits.window.nonlinear.calls import KeptRoots, NonLinearCall
from mcufit.fits.window.nonlinear.plan import NonLinear
from mcufit.fits.window.nonlinear.quantities import Determination, Energy
from mcufit.fits.window.plan import Linear, WindowPlan
from mcufit.fits.window.skipping.hat import Hat
from mcufit.fits.window.skipping.moments import MomentPlanner
from mcufit.fits.window.skipping.plan import Refitted, Skipping, square_name, total_name
from mcufit.fits.window.skipping.planner import RefitPlanner
from mcufit.fits.window.solve import Kept, Row
from mcufit.kernel import Output
from mcufit.outputs.field import FieldFormat, described
from mcufit.outputs.grammar import SKIPPED
from mcufit.outputs.graph.parts import LeafFacts, Supply
from mcufit.outputs.graph.planner import Expressions
from mcufit.outputs.graph.ranges import Range
from mcufit.spec.channel import Signal
from mcufit.spec.model import OutputRequest

# 32-bit words serve only while a residual's error, in counts, is too small to raise a default error or a floor.
_BESIDE_ROOTS, _BESIDE_FLOORS = Fraction(1, 1 << 7), Fraction(1, 1 << 11)
_MEAN_SQUARES = 0, INT32.high**2


class KeptQuantities:
    """For words of so many bits. With 32, any error may only mean that 64 are needed."""

    def __init__(self, design: Design, signals: Mapping[str, Signal], hat: Hat, bits: int) -> None:
        self._design, self._signals, self._skip = design, signals, design.window.skip
        self._planner = RefitPlanner(design, signals, hat, bits)
        self._moments = MomentPlanner(self._planner, design, signals)
        self._counts: list[str] = []
        self._first: dict[str, list[str]] = {}

    def _require(self, is_fine_enough: bool) -> None:
        if self._planner.words.bits == 32 and not is_fine_enough:
            raise McufitError("32-bit words are too coarse", "Use 64.")

    def row(self, signal: str, row: Row) -> Row:
        """Of a linear output."""
        found = self._planner.kept(signal, row)
        assert found.kept
        self._require(found.kept.error <= default_error(row, self._design) / 2)
        return found

    @staticmethod
    def unneeded(row: Row) -> Row:
        """One whose quantity is zero once samples are out, as a moment then takes over its part."""
        return replace(row, kept=Kept((), Fraction(0), Fraction(0), Fraction(0)))

    def call(self, signal: str, call: NonLinearCall) -> NonLinearCall:
        if call.orders or call.function == "time_to":
            return call
        size, error = self._moments.bounds(
            signal, "residual_rms" if call.function == "r_squared" else call.function
        )
        if call.function == "r_squared":
            total = self._moments.bounds(signal, call.function)
            size, error = max(size, total.size), max(error, total.error)
        return replace(call, kept=KeptRoots(size + error, error, self._moments.spread()))

    def covariance(self, key: str, covariance: Covariance) -> Covariance:
        """Once samples are out, it stands for the whole of power()."""
        (v, v_error), (i, i_error) = (self._moments.bounds(name, "rms") for name in covariance.names)
        error = v * i_error + i * v_error + v_error * i_error + 2 * abs(covariance.step)
        found = replace(covariance, kept=(v * i + error, error))
        self._moments.add(key, f"power({', '.join(found.names)})", found.names, "rms", found.step, found.span)
        return found

    def count(self, key: str) -> tuple[LeafFacts, Supply]:
        """Of skipped() in an expression."""
        self._counts.append(key)
        none = Fraction(0)
        return LeafFacts(Range(none, Fraction(self._skip)), none, Fraction(1)), Supply(
            Fraction(1), (0, self._skip), none
        )

    def error_gain(self, key: str, text: str, signal: str, row: Row) -> tuple[LeafFacts, Supply]:
        return self._moments.add_gain(key, text, signal, row)

    def count_output(self, name: str, request: OutputRequest) -> Output | None:
        """If it is skipped() alone."""
        if request.value.root != SKIPPED or request.range or request.resolution not in (None, 1):
            return None
        self._counts.append(name)
        field = FieldFormat(request.type or INT32, Fraction(1))
        return described(name, request, field, (Fraction(0), Fraction(self._skip)), Fraction(0))

    def first_coordinates(self, signal: str, taken: Collection[str]) -> list[Linear]:
        """The hidden rows that the search for outliers starts from."""
        if not self._planner.refit.outliers:
            return []
        stem = "coordinate"
        while any(name.startswith(stem) for name in taken):
            stem += "x"
        found = self._planner.first_coordinates(signal, stem)
        self._first[signal] = [linear.name for linear in found]
        return found

    def planned(
        self, signals: Mapping[str, tuple[WindowPlan, NonLinear]], computed: Expressions | None
    ) -> Skipping:
        """From each signal's finished plans."""
        planner, moments = self._planner, self._moments
        fields = [(signal, field) for signal, (_, nonlinear) in signals.items() for field in nonlinear.fields]
        floors = [*(field.setting.floor for _, field in fields), *(computed.floors.values() if computed else ())]
        for signal, field in fields:
            if isinstance(energy := field.quantity, Energy):
                name, text, step = field.output.name, field.output.expression, energy.step**2
                function = "residual_rms" if isinstance(energy, Determination) else field.call.function
                moments.add(
                    square_name(name), f"the mean square in {text}", [signal], function, step, _MEAN_SQUARES
                )
                if isinstance(energy, Determination):
                    moments.add(
                        total_name(name), f"the total in {text}", [signal], "r_squared", step, _MEAN_SQUARES
                    )
        error = planner.errors.residual / (1 << min(levels.bits for levels in planner.refit.levels.values()))
        self._require(error <= _BESIDE_FLOORS or not any(floors))
        self._require(error <= _BESIDE_ROOTS or not moments.moments)
        refitted = {
            signal: {linear.name: self._refitted(signal, linear) for linear in plan.linears if linear.row.kept}
            for signal, (plan, _) in signals.items()
        }
        return Skipping(planner.refit, self._first, refitted, moments.moments, moments.tables, self._counts)

    def _refitted(self, signal: str, linear: Linear) -> Refitted:
        kept = linear.row.kept
        assert kept
        if not kept.gains:
            return Refitted(signal, (), 0, 0)
        return self._planner.mixed(
            signal, [gain / linear.scale for gain in kept.gains], kept.centre / linear.scale
        )
