"""A window's side of the outputs that are expressions: its quantities, each planned as finely as they need."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from mcufit.errors import McufitError, located
from mcufit.exact.expression import Apply, Expression, Node, bare, dotted, unowned
from mcufit.exact.interval import total_span
from mcufit.fits.window.covariance import Covariance
from mcufit.fits.window.design import Design
from mcufit.fits.window.fields import default_error
from mcufit.fits.window.forms import unit_of, vocabulary_of
from mcufit.fits.window.nonlinear.calls import NonLinearCall, call_of, hidden_expressions
from mcufit.fits.window.nonlinear.plan import NonLinear, NonLinearField
from mcufit.fits.window.nonlinear.planner import plan_nonlinear
from mcufit.fits.window.plan import Demand, Linear
from mcufit.fits.window.planner import extremes, plan_linear
from mcufit.fits.window.relative import RelativeBounds
from mcufit.fits.window.rewriting import COVARIANCE, MadeRow, Rewriter
from mcufit.fits.window.solve import Row
from mcufit.outputs.field import MODULO_A_TURN
from mcufit.outputs.grammar import SKIPPED, call_request
from mcufit.outputs.graph.building import Graph, below
from mcufit.outputs.graph.functions import QuotientByProduct
from mcufit.outputs.graph.parts import Leaf, LeafFacts, Supply
from mcufit.outputs.graph.planner import Expressions, Order, plan_as_supplied, plan_expressions
from mcufit.outputs.graph.ranges import Range
from mcufit.spec.channel import Channel, Signal
from mcufit.spec.model import OutputRequest

if TYPE_CHECKING:
    from mcufit.fits.window.skipping.quantities import KeptQuantities

_RESIDUAL_SHARE = Fraction(1, 32)  # of a count: a tenth of the residual that rounding to counts leaves
_MOST_RAISED_FLOOR = 16
_RELIEFS = (2048, 512, 64, 1)  # see `WindowQuantities.planned`
_SIZES = ("amplitude", "rms")
_METERED_GRAIN = 8  # counts RMS. A power factor is an angle's cosine, so it has the floor of phase().


class Supplied(NamedTuple):
    """The plans of the quantities. `nonlinear` has those of the outputs that are one function alone too."""

    linears: tuple[Linear, ...]
    nonlinear: NonLinear


class WindowQuantities:
    """The graph of these outputs, and its leaves by signal."""

    def __init__(
        self,
        requests: Mapping[str, OutputRequest],
        names: Iterable[str],
        design: Design,
        signals: Mapping[str, Signal],
        kept: "KeptQuantities | None",
    ) -> None:
        self._design, rewriter = design, Rewriter(design, signals)
        self.graph = graph = Graph(
            vocabulary_of(design, signals), requests, names, rewriter, rewriter.labels, own_names=True
        )
        taken = [*requests, *(leaf.key for leaf in graph.leaves)]
        self.of = {
            name: SignalQuantities(
                name, replace(design, delay=each.delay), each, taken, is_metered=name in rewriter.metered
            )
            for name, each in signals.items()
        }
        self.covariances: dict[str, Covariance] = {}
        self._of_kept: dict[str, tuple[LeafFacts, Supply]] = {}  # those that only the kept samples' places decide
        for leaf in graph.leaves:
            name, made = leaf.signals[0], rewriter.rows.get(leaf.node)
            with located(f"outputs.{graph.users[leaf]}"):
                if isinstance(leaf.node, Apply) and bare(leaf.node.function) == COVARIANCE:
                    pair = tuple(signals[name] for name in leaf.signals)
                    covariance = Covariance(leaf.signals, pair, design.window.length)
                    self.covariances[leaf.key] = kept.covariance(leaf.key, covariance) if kept else covariance
                elif kept and leaf.node == SKIPPED:
                    self._of_kept[leaf.key] = kept.count(leaf.key)
                elif kept and leaf.node in rewriter.gains:
                    self._of_kept[leaf.key] = kept.error_gain(leaf.key, leaf.text, name, rewriter.gains[leaf.node])
                else:
                    made = made._replace(row=kept.unneeded(made.row)) if made and kept else made
                    self.of[name].add(leaf, made)
        for quotient in graph.parts if not kept else ():
            if isinstance(quotient, QuotientByProduct):
                self._relate(quotient)
        if kept:
            for name, own in self.of.items():
                own.calls = {key: kept.call(name, call) for key, call in own.calls.items()}

    def _relate(self, quotient: QuotientByProduct) -> None:
        """Mark the leaves of a power factor, or of any quotient by the sizes of two metered signals."""
        above, *factors = quotient.operands
        divisors = [each.operands[0] for each in factors]
        if all(isinstance(each, Leaf) and each.key in self.of[each.signals[0]].sizes for each in divisors):
            for leaf in below(above, *divisors):
                if isinstance(leaf, Leaf) and not leaf.is_parameter:
                    self.of[leaf.signals[0]].relate(leaf, is_divisor=leaf in divisors)

    def planned(
        self, rows: Mapping[str, Mapping[str, Row]], calls: Mapping[str, Mapping[str, NonLinearCall]]
    ) -> tuple[Expressions, dict[str, Supplied]]:
        """Both are by signal. `calls` are the outputs that are one function alone: they share the leaves' rows.

        A power factor orders its leaves for its floors, where their errors are far below the worst. So they are
        first planned with some relief from those orders, and that stands if the proof then holds.
        """
        facts = {key: each.facts for key, each in self.covariances.items()}
        facts |= {key: own for key, (own, _) in self._of_kept.items()}
        for name, signal in self.of.items():
            facts |= signal.facts(rows[name], calls[name])

        def supplier(relief: int, orders: Mapping[Leaf, Order]) -> tuple[dict[Leaf, Supply], dict[str, Supplied]]:
            errors = {leaf.key: order.tolerance for leaf, order in orders.items()}
            supplies, plans = {key: each.supply for key, each in self.covariances.items()}, {}
            supplies |= {key: own for key, (_, own) in self._of_kept.items()}
            for name, signal in self.of.items():
                own, plans[name] = signal.supplied(rows[name], calls[name], errors, relief)
                supplies |= own
            return {leaf: supplies[leaf.key] for leaf in orders}, plans

        leaves = {leaf: facts[leaf.key] for leaf in self.graph.leaves}
        for relief in _RELIEFS if any(signal.divisors for signal in self.of.values()) else ():
            if found := plan_as_supplied(self.graph, leaves, self._design.parameters, partial(supplier, relief)):
                return found
        return plan_expressions(self.graph, leaves, self._design.parameters, partial(supplier, 0))


class SignalQuantities:
    """One signal's leaves, each under its key."""

    def __init__(self, name: str, design: Design, signal: Channel, taken: list[str], *, is_metered: bool) -> None:
        self._is_metered, self._relative = (
            is_metered,
            RelativeBounds(design, signal, Apply(dotted(name, "rms"), ())),
        )
        self._design, self._signal, self._vocabulary, self._taken = design, signal, vocabulary_of(design), taken
        self.calls: dict[str, NonLinearCall] = {}
        self.linear: dict[str, Expression] = {}
        self.made: dict[str, MadeRow] = {}
        self._keys: list[str] = []  # of all that are linear in the samples
        self._linears: dict[tuple[str, Fraction], Linear] = {}
        self.divisors: dict[str, Node] = {}  # of a power factor
        self._related: set[str] = set()  # the linear leaves above its line
        self.pinned: set[str] = set()  # the rows on whose weights the latest plan's relative bounds rest
        self._too_fine: dict[str, Fraction] = {}  # the largest error of each call that was not met

    def add(self, leaf: Leaf, made: MadeRow | None) -> None:
        self._keys += [leaf.key] * bool(made or leaf.is_linear)
        if made:
            self.made[leaf.key] = made
        elif leaf.is_linear:
            self.linear[leaf.key] = Expression(leaf.text, unowned(leaf.node))
        else:
            request = call_request(leaf.node)
            (atom,) = self._vocabulary.combination(unowned(request.value.root)).weights
            self.calls[leaf.key] = call_of(request, Fraction(1), atom, self._design, self._signal)
            self._too_fine[leaf.key] = Fraction(0)

    @property
    def sizes(self) -> list[str]:
        """Its amplitudes and RMS values, if its power is taken."""
        return [key for key, call in self.calls.items() if self._is_metered and call.function in _SIZES]

    def relate(self, leaf: Leaf, *, is_divisor: bool) -> None:
        if is_divisor:
            self.divisors[leaf.key] = leaf.node
        elif leaf.key in self._keys:
            self._related.add(leaf.key)

    def _row(self, key: str, rows: Mapping[str, Row]) -> Row:
        return self.made[key].row if key in self.made else rows[key]

    def facts(self, rows: Mapping[str, Row], calls: Mapping[str, NonLinearCall]) -> dict[str, LeafFacts]:
        usual = {field.output.name: field for field in self._nonlinear(rows, calls, {}).fields}
        facts = {key: self._linear_facts(key, self._row(key, rows)) for key in self._keys}
        facts |= {
            key: facts[key]._replace(extent=self._relative.extent(self._row(key, rows))) for key in self._related
        }
        return facts | {key: self._call_facts(usual[key]) for key in self.calls}

    def supplied(
        self,
        rows: Mapping[str, Row],
        calls: Mapping[str, NonLinearCall],
        errors: Mapping[str, Fraction],
        relief: int,
    ) -> tuple[dict[str, Supply], Supplied]:
        """With no `relief`, every bound is absolute."""
        divisors, related = (self.divisors, self._related) if relief else ({}, set())
        errors = {**errors, **{key: errors[key] * relief for key in divisors}}
        errors |= {key: errors[key] * relief**2 for key in related}
        nonlinear = self._nonlinear(rows, calls, errors, divisors)
        linears = {
            key: nonlinear.shared.get(key) or self._linear(key, self._row(key, rows), errors[key])
            for key in self._keys
        }
        supplies = {key: self._linear_supply(each) for key, each in linears.items()}
        supplies |= {field.output.name: _supply(field) for field in nonlinear.fields}
        roots = {field.output.name: field for field in nonlinear.fields if field.output.name in divisors}
        discounts = {key: self._relative.of_linear(linears[key]) for key in related}
        discounts |= {key: self._relative.of_root(field, divisors[key]) for key, field in roots.items()}
        supplies |= {key: supplies[key]._replace(discount=discount) for key, discount in discounts.items()}
        self.pinned = related | {each.name for field in roots.values() for each in field.inputs}
        if not self._signal.checked:  # any bits can reach the sums
            types = {key: each.type for key, each in linears.items()}
            types |= {field.output.name: field.output.type for field in nonlinear.fields}
            supplies = {key: each._replace(stored=types[key].span) for key, each in supplies.items()}
        return supplies, Supplied(tuple(linears.values()), nonlinear)

    def _linear_facts(self, key: str, row: Row) -> LeafFacts:
        slack = row.constant_radius + row.radius * len(row) * max(map(abs, self._signal.range))
        values, error = (
            Range(*total_span([extremes(row, self._signal), (-slack, slack)])),
            default_error(row, self._design),
        )
        if key in self.made:
            return LeafFacts(values, error, self.made[key].grain or row.norm1 / 2)
        combination = self._vocabulary.combination(self.linear[key].root)
        unit = combination.unit(lambda atom: unit_of(atom, self._design, self._signal))
        return LeafFacts(values, error, row.norm1 / 2, unit)

    def _linear_supply(self, linear: Linear) -> Supply:
        """Its span is that of any plan with this error, as it may yet move to sums that it shares."""
        return Supply.within(Range(*extremes(linear.row, self._signal)), linear.scale, linear.error, linear.type)

    def _call_facts(self, field: NonLinearField) -> LeafFacts:
        output, count = field.output, abs(self._signal.scale)
        is_size = field.call.function in ("amplitude", "rms", "residual_rms")
        grain = count if is_size else (output.high - output.low) / 4096
        error = count * _RESIDUAL_SHARE if field.call.function == "residual_rms" else grain
        grain *= _METERED_GRAIN if self._is_metered and field.call.function in _SIZES else 1
        # Its ends were rounded to its steps.
        low, high = output.low - output.scale * bool(output.low), output.high + output.scale
        return LeafFacts(Range(low, high), error, grain, output.unit)

    def _linear(self, key: str, row: Row, tolerance: Fraction) -> Linear:
        if (key, tolerance) not in self._linears:
            try:
                self._linears[key, tolerance] = plan_linear(Demand(key, row, tolerance), self._signal)
            except McufitError:
                if tolerance > max(map(abs, extremes(row, self._signal))):
                    raise
                finest = max(map(abs, extremes(row, self._signal))) / (1 << 63)
                self._linears[key, tolerance] = self._linear(key, row, max(4 * tolerance, finest))
        return self._linears[key, tolerance]

    def _nonlinear(
        self,
        rows: Mapping[str, Row],
        outputs: Mapping[str, NonLinearCall],
        errors: Mapping[str, Fraction],
        divisors: Collection[str] = (),
    ) -> NonLinear:
        """A quantity whose error cannot be met, or only with a high floor, is allowed more."""
        if not (outputs or self.calls):
            return NonLinear()
        hidden = {key: rows[key] for key in hidden_expressions({**outputs, **self.calls}, self._design)}
        allowed = {key: errors.get(key) for key in self.calls}
        beside = [
            Demand(key, made.row, errors[key]) for key, made in self.made.items() if made.is_of_rms and errors
        ]
        while True:
            for key, limit in self._too_fine.items():
                while (wanted := allowed[key]) and wanted <= limit:
                    allowed[key] = 4 * wanted
            calls = {
                key: replace(
                    call,
                    request=call.request.model_copy(update={"max_error": allowed[key]}),
                    is_divisor=key in divisors,
                )
                for key, call in self.calls.items()
            }
            try:
                plan = plan_nonlinear(
                    {**outputs, **calls}, hidden, self._design, self._signal, self._taken, beside
                )
                unmet = [field.output.name for field in plan.fields if self._has_high_floor(field)]
            except McufitError as error:
                if not allowed.get(key := error.where.removeprefix("outputs.")):
                    raise
                unmet = [key]
            if not (unmet := [key for key in unmet if allowed.get(key)]):
                return plan
            self._too_fine |= {key: error for key, error in allowed.items() if error and key in unmet}

    def _has_high_floor(self, field: NonLinearField) -> bool:
        floors = field.quantity.floors
        return bool(floors and field.setting.floor > floors[0] * abs(self._signal.scale) * _MOST_RAISED_FLOOR)


def _supply(field: NonLinearField) -> Supply:
    output = field.output
    if output.none is None:
        return Supply(output.scale, field.span, output.max_error)
    note = f"As to {output.expression}: {output.note.removesuffix(MODULO_A_TURN).strip()}"
    return Supply(output.scale, field.span, output.max_error, stored=(field.span[0], output.none), none_note=note)
