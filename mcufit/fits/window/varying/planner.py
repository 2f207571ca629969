"""A `[window]` spec with a parameter in its terms, through to the plan that fixes every bit of its results."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from flint import ctx

from mcufit.errors import McufitError, located
from mcufit.exact.types import INT16
from mcufit.fits.window.design import Design
from mcufit.fits.window.forms import vocabulary_of
from mcufit.fits.window.frames import WindowFit
from mcufit.fits.window.varying.bounds import TooCoarseError
from mcufit.fits.window.varying.folding import FoldedRoute, can_fold
from mcufit.fits.window.varying.leaves import VaryingRewriter, quantity_of
from mcufit.fits.window.varying.pieces import MAX_TABLE_BYTES, Cutter, TooLargeError, too_many_bytes
from mcufit.fits.window.varying.quantities import Quantity
from mcufit.fits.window.varying.routes import Route, WeightsRoute
from mcufit.fits.window.varying.scalars import Reading, Scalars
from mcufit.fits.window.varying.sizing import Centring, Sizer
from mcufit.fits.window.varying.vectors import Dot, Folded, Samples, Vector, VectorSum, stored_matrices, upstream
from mcufit.fits.window.varying.words import LADDER, Words
from mcufit.outputs.graph.building import Graph
from mcufit.outputs.graph.parts import Leaf, Supply
from mcufit.outputs.graph.planner import Expressions, Order, plan_as_supplied, plan_expressions
from mcufit.outputs.graph.program import Read, in_order
from mcufit.outputs.graph.ranges import Range
from mcufit.spec.channel import Signal
from mcufit.spec.model import OutputRequest

MAX_VARYING_SAMPLES = 1024
MAX_STACKED_SAMPLES = 2048  # of all signals together
MAX_SAMPLE_BITS = 26
MAX_WEIGHTS = 4096  # that depend on the parameter
_PRECISION = 192


@dataclass(frozen=True)
class VaryingFit(WindowFit):
    parameter: str  # the one in the terms
    centring: Centring
    sizer: Sizer
    vectors: Mapping[Vector, Sequence[str]]  # each after its operands, with the signals that need it
    reads: Mapping[Read, Reading]
    quantities: Mapping[Leaf, Quantity]
    computed: Expressions

    @property
    def is_folded(self) -> bool:
        return isinstance(next(iter(self.vectors)), Folded)

    @property
    def centred(self) -> Sequence[str]:
        """The signals whose mean is needed."""
        return next(iter(self.vectors.values())) if self.centring.is_mean else ()

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """Of signals whose samples' products are summed as they are read."""
        dots = (each for each in self.reads.values() if isinstance(each, Dot))
        return list(
            dict.fromkeys(self.pair_of(each) for each in dots if isinstance(each.left.entries.vector, Folded))
        )

    def pair_of(self, dot: Dot) -> tuple[str, str]:
        first, second = sorted((dot.left.signal, dot.right.signal), key=list(self.signals).index)
        return first, second

    @property
    def table_bytes(self) -> int:
        return _table_bytes(self.sizer)


def _table_bytes(sizer: Sizer) -> int:
    in_a_piece = sum(each.length for table in sizer.tables for each in table.stored)
    return in_a_piece * len(sizer.pieces.ends) * sizer.words.bits // 8


def varying_fit(
    design: Design, signals: Mapping[str, Signal], requests: Mapping[str, OutputRequest]
) -> VaryingFit:
    """The cheapest words and tables that meet every output's `max_error`."""
    with ctx.workprec(_PRECISION):
        planner, last = _Planner(design, signals, requests), None
        with planner.graph.blaming():
            for words in planner.ladder:
                try:
                    sizer = planner.sized(words)
                    if found := planner.planned(sizer, is_last=False):
                        return found
                    last = sizer
                except TooCoarseError:
                    continue
                except TooLargeError:
                    # A default gives way to the limit on the tables, as it does to that on the words.
                    with suppress(McufitError):
                        if last and (found := planner.planned(last, is_last=True)):
                            return found
                    raise
            if not (last and (found := planner.planned(last, is_last=True))):
                cause = f"no words of up to 64 bits can follow {planner.parameter} over its range"
                raise McufitError(cause, "Narrow its range, or use more samples or fewer terms.", where="model")
    return found


class _Planner:
    def __init__(
        self, design: Design, signals: Mapping[str, Signal], requests: Mapping[str, OutputRequest]
    ) -> None:
        self._design, self._signals, self._requests = design, signals, requests
        self.parameter = _only_parameter(design)
        _require_limits(design, signals)
        rewriter = VaryingRewriter(design, signals)
        self.graph = graph = Graph(vocabulary_of(design, signals), requests, requests, rewriter, rewriter.labels)
        if idle := sorted(design.parameters.keys() - {self.parameter, *(leaf.key for leaf in graph.parameters)}):
            raise McufitError("no output uses it", "Remove it, or use it in one.", where=f"parameters.{idle[0]}")
        route = self._route()
        self._quantities, needed = {}, dict[Vector, set[str]]()
        operands = {each for part in graph.parts for each in part.operands if not part.is_affine}
        for leaf in graph.leaves:
            with graph.blaming(), located(f"outputs.{graph.users[leaf]}"):
                self._quantities[leaf] = quantity_of(leaf, route, self.parameter, is_operand=leaf in operands)
            for signal, entries in self._quantities[leaf].needs:
                for vector in upstream(entries.vector):
                    needed.setdefault(vector, set()).add(signal)
        for vector in needed:
            if isinstance(vector, VectorSum):  # it is found along with its product
                needed[vector] = needed[vector.parts[1].vector]
        self._vectors = {vector: [name for name in signals if name in names] for vector, names in needed.items()}
        self._matrices = list(dict.fromkeys(each for vector in needed for each in stored_matrices(vector)))
        if (
            count := sum(rows * columns for rows, columns in (each.shape for each in self._matrices))
        ) > MAX_WEIGHTS:
            raise TooLargeError(self.parameter, f"{count} weights, past the limit of {MAX_WEIGHTS}")
        self._centring = Centring(signals, design.window.length, has_intercept=route.has_intercept)
        can_be_short = isinstance(route, FoldedRoute) and all(
            2 * (s.high - s.low) <= INT16.high for s in signals.values()
        )
        self.ladder = [words for words in LADDER if can_be_short or not words.is_short]
        self._cutter = Cutter(design, self.parameter, list(dict.fromkeys(route.delays.values())))

    def _route(self) -> Route:
        design = self._design
        if can_fold(design):
            has_frequency = any(
                getattr(leaf.node, "function", "").endswith("frequency") for leaf in self.graph.leaves
            )
            return FoldedRoute(design, self._signals, has_frequency=has_frequency)
        return WeightsRoute(design, self._signals, Samples("samples", "the samples", design.window.length).whole)

    def sized(self, words: Words) -> Sizer:
        sizer = Sizer(self._vectors, self._centring, self._cutter.pieces(self._matrices, words), words)
        if _table_bytes(sizer) > MAX_TABLE_BYTES:
            raise too_many_bytes(self.parameter)
        return sizer

    def planned(self, sizer: Sizer, *, is_last: bool) -> VaryingFit | None:
        """The last try may raise floors and default errors, and otherwise says what cannot be met."""
        design, scalars = self._design, Scalars(sizer, self._centring, self._signals)
        facts = {leaf: quantity.facts(scalars) for leaf, quantity in self._quantities.items()}
        known: dict[tuple[Leaf, Range], Supply] = {}

        def supplier(orders: Mapping[Leaf, Order]) -> tuple[dict[Leaf, Supply], None]:
            for leaf, (_, care) in orders.items():
                if (leaf, care) not in known:
                    known[leaf, care] = self._quantities[leaf].supply(scalars, care)
            return {leaf: known[leaf, order.care] for leaf, order in orders.items()}, None

        plan = plan_expressions if is_last else plan_as_supplied
        if not (found := plan(self.graph, facts, design.parameters, supplier)):
            return None
        fields = found[0].calculation.fields
        used = {each for field in fields.values() for each in in_order(field)}
        return VaryingFit(
            design,
            self._signals,
            design.parameters,
            tuple(fields[name].output for name in self._requests),
            self.parameter,
            self._centring,
            sizer,
            self._vectors,
            {read: reading for reading, read in scalars.reads.items() if read in used},
            self._quantities,
            found[0],
        )


def _only_parameter(design: Design) -> str:
    first, *others = design.model_parameters
    if others:
        cause = f"both {first} and {others[0]} stand in the terms"
        raise McufitError(cause, "Keep one parameter there, and write a number for the other.", where="model")
    return first


def _require_limits(design: Design, signals: Mapping[str, Signal]) -> None:
    length, subject = design.window.length, "with a parameter in the model"
    if length > (most := min(MAX_VARYING_SAMPLES, MAX_STACKED_SAMPLES // len(signals))):
        cause = f"{length} samples are past the limit of {most} {subject}"
        cause += f" and {len(signals)} signals" * (most < MAX_VARYING_SAMPLES)
        raise McufitError(cause, "Use fewer samples.", where="window")
    for name, signal in signals.items():
        if (signal.high - signal.low).bit_length() > MAX_SAMPLE_BITS:
            cause = f"its range is past the limit of {MAX_SAMPLE_BITS} bits {subject}"
            raise McufitError(cause, "Narrow the range.", where=f"signals.{name}" if name else "signal")
