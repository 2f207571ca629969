"""An online fit's side of the outputs that are expressions: its quantities, each as fine as they need."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from math import isqrt

from mcufit.errors import McufitError, located
from mcufit.exact.expression import Apply, Node, bare, written
from mcufit.exact.printing import figure
from mcufit.exact.scale import floor_log2, power_of_two, root_above
from mcufit.exact.types import INT32, INT64, IntType, words_for
from mcufit.fits.online.basis import Basis, Target
from mcufit.fits.online.fields import (
    DeterminationField,
    OnlineField,
    RmsField,
    Statistic,
    TimeField,
    TotalField,
    planned_fields,
)
from mcufit.fits.online.precision import LEAST_FREEDOM, Precision
from mcufit.fits.online.requests import (
    RESIDUAL_SHARE,
    DeterminationRequest,
    FieldRequest,
    LinearPart,
    OutputReader,
    TotalRequest,
    VarianceRequest,
    half_count,
    standard_error_weights,
)
from mcufit.kernel import Output
from mcufit.outputs.combination import Atom
from mcufit.outputs.field import floor_note
from mcufit.outputs.grammar import VARIANCE, call_request
from mcufit.outputs.graph.building import Graph
from mcufit.outputs.graph.parts import Leaf, LeafFacts, Supply
from mcufit.outputs.graph.planner import Expressions, Order, plan_expressions
from mcufit.outputs.graph.ranges import ONE, ZERO, Range
from mcufit.spec.document import Spec

MAX_STDERR_TERMS = 8
_R_SQUARED_ERROR = Fraction(1, 4096)

Planned = tuple[Precision, tuple[OnlineField, ...]]


def determination_floor(target: Target) -> Fraction:
    """On the samples' deviation."""
    return half_count(target) / 2


class OnlineQuantities:
    def __init__(self, spec: Spec, basis: Basis, reader: OutputReader, names: Iterable[str]) -> None:
        assert spec.online
        self._spec, self._window, self._basis, self._reader = spec, spec.online, basis, reader
        self._graph = Graph(reader.vocabulary, reader.asked, names, _rewritten)

    def planned(self, others: Sequence[FieldRequest]) -> tuple[Expressions, Planned]:
        """`others` are the outputs that are one quantity alone. They share the coefficients."""

        def supplier(orders: Mapping[Leaf, Order]) -> tuple[dict[Leaf, Supply], Planned]:
            requests = [self._request(leaf, order) for leaf, order in orders.items()]
            precision, fields = planned_fields(self._basis, self._spec, [*others, *requests])
            supplies = map(self._supply, orders, fields[len(fields) - len(requests) :])
            return dict(zip(orders, supplies, strict=True)), (precision, fields)

        with self._graph.blaming():
            facts = {}
            for leaf in self._graph.leaves:
                with located(f"outputs.{self._graph.users[leaf]}"):
                    facts[leaf] = self._facts(leaf)
            return plan_expressions(self._graph, facts, self._reader.given, supplier)

    def _linear(self, node: Node) -> LinearPart:
        return self._reader.linear_part(self._reader.vocabulary.combination(node), written(node, {}))

    def _alone(self, leaf: Leaf, max_error: Fraction | None = None) -> FieldRequest:
        """As if it were an output, and as near to that error as it can come."""
        try:
            request = self._reader.field_request(leaf.key, call_request(leaf.node, max_error))
        except McufitError:
            if max_error is None or max_error > self._alone(leaf).output.high:
                raise
            return self._alone(leaf, 2 * max(max_error, self._alone(leaf).output.high / (1 << 64)))
        assert request
        return request

    def _facts(self, leaf: Leaf) -> LeafFacts:
        if leaf.is_linear:
            part = self._linear(leaf.node)
            return LeafFacts(
                Range.around(part.reach), part.tolerance, part.tolerance, part.unit, Range.around(part.usual)
            )
        assert isinstance(leaf.node, Apply)
        if leaf.node.function == "rows":
            return LeafFacts(Range(ONE, Fraction(self._window.capacity or INT32.high)), ZERO, ONE)
        if bare(leaf.node.function) == "r_squared":
            return LeafFacts(Range(ZERO, ONE), _R_SQUARED_ERROR, _R_SQUARED_ERROR)
        if leaf.node.function == VARIANCE:
            # Rounding to counts alone leaves a standard error of about the tolerance over the root of the rows.
            self._require_stderr(part := self._linear(leaf.node.arguments[0]))
            grain = (part.tolerance / isqrt(self._window.memory)) ** 2
            return LeafFacts(Range(ZERO, part.reach**2), grain / 256, grain, usual=Range(ZERO, part.usual**2))
        request = self._alone(leaf)
        output, error = request.output, request.slack + request.output.max_error
        default = error * RESIDUAL_SHARE if bare(leaf.node.function) == "residual_rms" else error
        return LeafFacts(Range(output.low, output.high), default, error, output.unit)

    def _request(self, leaf: Leaf, order: Order) -> FieldRequest:
        (low, high), tolerance = self._facts(leaf).range, order.tolerance
        step = power_of_two(floor_log2(tolerance / 2))
        output = Output(leaf.key, leaf.text, "", INT64, step, low, high, ZERO)
        if leaf.is_linear:
            saturates = low < order.care.low and order.care.high < high
            return TotalRequest(output, tolerance, self._linear(leaf.node).value, saturates)
        assert isinstance(leaf.node, Apply)
        if leaf.node.function == VARIANCE:
            part = self._linear(leaf.node.arguments[0])
            return VarianceRequest(output, tolerance / 2, *standard_error_weights(self._basis, part.value))
        if bare(leaf.node.function) != "r_squared":
            return self._alone(leaf, None if leaf.node.function == "rows" else tolerance)
        target = self._basis.target_of(leaf.signals)
        threshold = determination_floor(target) * Fraction(3, 4)
        slack = threshold * (tolerance / 8 if self._spec.model.ridge else root_above(tolerance / 4))
        output = Output(leaf.key, leaf.text, "", INT64, step, ZERO, target.step * target.size, ZERO)
        return DeterminationRequest(output, min(slack, threshold / 4), target, ONE, threshold)

    def _require_stderr(self, part: LinearPart) -> None:
        if self._spec.model.ridge:
            raise McufitError("a ridge biases the fit, so stderr() would mislead", "Remove one of the two.")
        if (count := len(self._basis.columns)) > MAX_STDERR_TERMS:
            raise McufitError(
                f"{count} terms are past stderr()'s limit of {MAX_STDERR_TERMS}", "Use fewer, or max_stderr."
            )
        standard_error_weights(self._basis, part.value)

    def _supply(self, leaf: Leaf, field: OnlineField) -> Supply:
        """A model that was loaded can hold any bits, so each member's whole type is allowed for."""
        output, error = field.output, field.output.max_error
        match field:
            case TotalField():
                return Supply(output.scale, field.limits, error, field.offset)
            case Statistic():
                stored = IntType(32 * words_for(field.most), True).span
                return Supply(
                    output.scale, (0, field.most), error, stored=stored, none_note=self._none_note(leaf, field)
                )
            case RmsField() | TimeField():
                span = Supply.within(Range(output.low, output.high), output.scale, error, output.type).span
                if isinstance(field, RmsField):
                    return Supply(output.scale, (0, min(span[1], INT32.high)), error, stored=INT32.span)
                span = 0, min(span[1], output.limits[1])
                note = f"As to {output.expression}: {output.note}"
                return Supply(output.scale, span, error, stored=output.type.span, none_note=note)
        return Supply(ONE, (1, self._window.capacity or INT32.high), ZERO, stored=INT32.span)

    def _none_note(self, leaf: Leaf, field: Statistic) -> str:
        if isinstance(field, DeterminationField):
            size = "standard deviation" if self._basis.intercept else "RMS"
            target = self._basis.target_of(leaf.signals)
            return floor_note(f"the samples' {size}", determination_floor(target), target.unit)
        few = "there are no more rows than terms"
        if self._window.forgetting:
            few = f"the weights add up to no more than the terms, and perhaps up to {2 * LEAST_FREEDOM} more"
        return f"NONE where {few}, or the standard error is past {figure(root_above(field.output.high))}."


def _rewritten(atom: Atom) -> Node | None:
    assert isinstance(atom.node, Apply)
    return Apply("sqrt", (Apply(VARIANCE, atom.node.arguments),)) if atom.name == "stderr" else None
