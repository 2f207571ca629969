"""A window's side of the outputs that are expressions: its quantities, each planned as finely as they need."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from math import factorial
from typing import NamedTuple

from mcufit.errors import McufitError, located
from mcufit.exact.calculus import derived
from mcufit.exact.expression import Apply, Expression, Node, substituted
from mcufit.exact.interval import total_span
from mcufit.fits.window.design import TIME, Design
from mcufit.fits.window.fields import default_error
from mcufit.fits.window.forms import derivative_order, unit_of, vocabulary_of
from mcufit.fits.window.nonlinear.calls import WAVES, NonLinearCall, call_of, harmonic_orders, hidden_expressions
from mcufit.fits.window.nonlinear.plan import NonLinear, NonLinearField
from mcufit.fits.window.nonlinear.planner import plan_nonlinear
from mcufit.fits.window.plan import Demand, Linear
from mcufit.fits.window.planner import extremes, plan_linear
from mcufit.fits.window.solve import Row, solve
from mcufit.outputs.combination import Atom
from mcufit.outputs.field import MODULO_A_TURN
from mcufit.outputs.grammar import call_request
from mcufit.outputs.graph.building import Graph
from mcufit.outputs.graph.parts import Leaf, LeafFacts, Supply
from mcufit.outputs.graph.planner import Expressions, Order, plan_expressions
from mcufit.outputs.graph.ranges import Range
from mcufit.spec.channel import Channel
from mcufit.spec.model import OutputRequest

_RESIDUAL_SHARE = Fraction(1, 32)  # of a count: a tenth of the residual that rounding to counts leaves
_MOST_RAISED_FLOOR = 16


class Supplied(NamedTuple):
    """The plans of the quantities. `nonlinear` has those of the outputs that are one function alone too."""

    linears: tuple[Linear, ...]
    nonlinear: NonLinear


class WindowQuantities:
    def __init__(
        self, requests: Mapping[str, OutputRequest], names: Iterable[str], design: Design, signal: Channel
    ) -> None:
        self._design, self._signal, self._vocabulary = design, signal, vocabulary_of(design)
        self.graph = graph = Graph(self._vocabulary, requests, names, self._rewritten)
        self._taken = [*requests, *(leaf.key for leaf in graph.leaves)]
        self.calls: dict[str, NonLinearCall] = {}
        for leaf in graph.leaves:
            if not leaf.is_linear:
                with located(f"outputs.{graph.users[leaf]}"):
                    request = call_request(leaf.node)
                    (atom,) = self._vocabulary.combination(request.value.root).weights
                    self.calls[leaf.key] = call_of(request, Fraction(1), atom, design, signal)
        self.linear = {leaf.key: Expression(leaf.text, leaf.node) for leaf in graph.leaves if leaf.is_linear}
        self._linears: dict[tuple[str, Fraction], Linear] = {}
        self._too_fine = dict.fromkeys(self.calls, Fraction(0))  # the largest error of each that was not met

    # ---- Functions that are made of others ----

    def _rewritten(self, atom: Atom) -> Node | None:
        assert isinstance(atom.node, Apply)
        match atom.name, atom.node.arguments:
            case "stderr", [expression]:
                return Apply("*", (self._error_gain(expression), Apply("residual_rms", ())))
            case "phase", [_, time]:
                return self._phase_at(harmonic_orders(atom, self._design)[0], time)
            case "fit" | "slope" | "derivative", [*_, time]:
                return self._derivative_at(derivative_order(atom), time)
        return None

    def _error_gain(self, expression: Node) -> Node:
        """What white noise does to the expression, for each unit of the residual's RMS that it leaves."""
        rows, terms = self._design.window.length, len(self._design.terms)
        if rows <= terms:
            cause = f"stderr() needs more samples than terms, and {rows} samples fit {terms} terms exactly"
            raise McufitError(cause, "Use more samples or fewer terms.")
        try:
            (row,) = solve(self._design, self._signal, {"": Expression("", expression)}).rows.values()
        except McufitError as error:
            error.where = "" if error.where == "outputs." else error.where
            raise
        squares = Fraction(sum(each * each for each in row.numerators), row.denominator**2)
        return Apply("sqrt", (squares / self._signal.scale**2 * Fraction(rows, rows - terms),))

    def _phase_at(self, order: int, time: Node) -> Node:
        cosine, sine = (next(t for t in self._design.terms if t.name == f"{wave}{order}") for wave in WAVES)
        along, across = (substituted(term.expression.root, {TIME: time}) for term in (cosine, sine))

        def mixed(sign: str, first: Node, second: Node) -> Node:
            return Apply(sign, (Apply("*", (cosine.name, first)), Apply("*", (sine.name, second))))

        return Apply("atan2", (mixed("-", across, along), mixed("+", along, across)))

    def _derivative_at(self, order: int, time: Node) -> Node:
        """A polynomial goes by Horner's rule about the window's middle, where its terms cancel least."""
        terms, middle = self._design.terms, self._design.window.landmarks["middle"]
        self._design.require_functions_of_time()
        degree = max((term.power for term in terms if term.power is not None), default=-1)
        others = [term for term in terms if term.power is None]
        addends: list[Node] = []
        for power in range(degree, order - 1, -1):
            coefficient: Node = Apply("derivative", (Fraction(power), middle))
            for term in others:
                share = substituted(derived(term.expression.root, TIME, power), {TIME: middle})
                coefficient = Apply("-", (coefficient, Apply("*", (term.name, share))))
            if power - order > 1:
                coefficient = Apply("/", (coefficient, Fraction(factorial(power - order))))
            inner = [Apply("*", (each, Apply("-", (time, middle)))) for each in addends]
            addends = [reduce(lambda a, b: Apply("+", (a, b)), inner, coefficient)]
        for term in others:
            addends.append(
                Apply("*", (term.name, substituted(derived(term.expression.root, TIME, order), {TIME: time})))
            )
        if not addends:
            raise McufitError("this derivative is always zero", "Give the model a higher degree, or remove it.")
        return reduce(lambda a, b: Apply("+", (a, b)), addends)

    # ---- Planning ----

    def planned(self, rows: Mapping[str, Row], calls: Mapping[str, NonLinearCall]) -> tuple[Expressions, Supplied]:
        """`calls` are the outputs that are one non-linear function alone. They share rows with the quantities."""
        usual = {field.output.name: field for field in self._nonlinear(rows, calls, {}).fields}
        facts = {
            leaf: self._linear_facts(leaf, rows[leaf.key]) if leaf.is_linear else self._call_facts(usual[leaf.key])
            for leaf in self.graph.leaves
        }

        def supplier(orders: Mapping[Leaf, Order]) -> tuple[dict[Leaf, Supply], Supplied]:
            errors = {leaf.key: order.tolerance for leaf, order in orders.items()}
            linears = {key: self._linear(key, rows[key], errors[key]) for key in self.linear}
            nonlinear = self._nonlinear(rows, calls, errors)
            supplies = {key: self._linear_supply(each) for key, each in linears.items()}
            supplies |= {field.output.name: _supply(field) for field in nonlinear.fields}
            if not self._signal.checked:  # any bits can reach the sums
                types = {key: each.type for key, each in linears.items()}
                types |= {field.output.name: field.output.type for field in nonlinear.fields}
                supplies = {key: each._replace(stored=types[key].span) for key, each in supplies.items()}
            return {leaf: supplies[leaf.key] for leaf in orders}, Supplied(tuple(linears.values()), nonlinear)

        return plan_expressions(self.graph, facts, self._design.parameters, supplier)

    def _linear_facts(self, leaf: Leaf, row: Row) -> LeafFacts:
        slack = row.constant_radius + row.radius * len(row) * max(map(abs, self._signal.range))
        values = Range(*total_span([extremes(row, self._signal), (-slack, slack)]))
        unit = self._vocabulary.combination(leaf.node).unit(lambda atom: unit_of(atom, self._design, self._signal))
        return LeafFacts(values, default_error(row, self._design), row.norm1 / 2, unit)

    def _linear_supply(self, linear: Linear) -> Supply:
        """Its span is that of any plan with this error, as it may yet move to sums that it shares."""
        return Supply.within(Range(*extremes(linear.row, self._signal)), linear.scale, linear.error, linear.type)

    def _call_facts(self, field: NonLinearField) -> LeafFacts:
        output, count = field.output, abs(self._signal.scale)
        is_size = field.call.function in ("amplitude", "rms", "residual_rms")
        grain = count if is_size else (output.high - output.low) / 4096
        error = count * _RESIDUAL_SHARE if field.call.function == "residual_rms" else grain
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
        self, rows: Mapping[str, Row], outputs: Mapping[str, NonLinearCall], errors: Mapping[str, Fraction]
    ) -> NonLinear:
        """A quantity whose error cannot be met, or only with a high floor, is allowed more."""
        if not (outputs or self.calls):
            return NonLinear()
        hidden = {key: rows[key] for key in hidden_expressions({**outputs, **self.calls}, self._design)}
        allowed = {key: errors.get(key) for key in self.calls}
        while True:
            for key, limit in self._too_fine.items():
                while (wanted := allowed[key]) and wanted <= limit:
                    allowed[key] = 4 * wanted
            calls = {
                key: replace(call, request=call.request.model_copy(update={"max_error": allowed[key]}))
                for key, call in self.calls.items()
            }
            try:
                plan = plan_nonlinear({**outputs, **calls}, hidden, self._design, self._signal, self._taken)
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
