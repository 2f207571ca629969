"""Makes the quantity of each leaf of the outputs' graph."""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from functools import partial, reduce
from typing import Any

from mcufit.errors import McufitError
from mcufit.exact.calculus import derived
from mcufit.exact.expression import Apply, Expression, Node, bare, dotted, unowned, written
from mcufit.exact.real import derivative_of, midpoint, rational
from mcufit.exact.taylor import TaylorMatrix
from mcufit.fits.window.design import TIME, Design
from mcufit.fits.window.electrical import require_frequency, require_fundamental
from mcufit.fits.window.fields import default_error
from mcufit.fits.window.forms import derivative_order, unit_of, vocabulary_of
from mcufit.fits.window.nonlinear.calls import harmonic_orders
from mcufit.fits.window.nonlinear.quantities import THD_CEILING
from mcufit.fits.window.rewriting import Rewriter, require_freedom
from mcufit.fits.window.solve import Row, solve
from mcufit.fits.window.varying.expansion import Expansion
from mcufit.fits.window.varying.quantities import (
    GainQuantity,
    LinearQuantity,
    PowerQuantity,
    Quantity,
    RootQuantity,
    root_of,
)
from mcufit.fits.window.varying.ratios import DeterminationQuantity, FrequencyQuantity
from mcufit.fits.window.varying.routes import ONE, Route, turning
from mcufit.fits.window.varying.vectors import Owned
from mcufit.outputs.combination import Atom, AtomKind, Combination
from mcufit.outputs.grammar import WITHIN
from mcufit.outputs.graph.parts import Leaf
from mcufit.spec.channel import Signal
from mcufit.spec.terms import INTERCEPT, Term

_GAIN = "the noise gain"  # a function that no user can write
_RESIDUAL_SHARE = Fraction(1, 32)  # of a count: a tenth of the residual that rounding to counts leaves


class VaryingRewriter(Rewriter):
    """Power and frequency stay whole, so that their bounds can be relative. Phase and THD become expressions."""

    def _rewritten(self, atom: Atom) -> Node | None:
        signal, *_ = atom.signals or [""]
        match atom.name, len(atom.arguments):
            case "power" | "reactive_power" | "frequency", _:
                return None
            case "time_to", _:
                raise McufitError("time_to() needs a straight line", "Use degree = 1 and no other terms.")
            case "phase", 1:
                (order,) = harmonic_orders(atom, self._design)
                return Apply(
                    "atan2", (Apply("negate", (dotted(signal, f"sin{order}"),)), dotted(signal, f"cos{order}"))
                )
            case "thd", _:
                first, *others = (
                    Apply(dotted(signal, "rms"), (Fraction(h),)) for h in harmonic_orders(atom, self._design)
                )
                ratio = Apply("/", (Apply("hypot", tuple(others)) if others[1:] else others[0], first))
                return Apply(WITHIN, (ratio, Fraction(0), Fraction(THD_CEILING)))
        return super()._rewritten(atom)

    def _error_gain(self, expression: Node, signal: str) -> Node:
        require_freedom(self._design)
        node = Apply(dotted(signal, _GAIN), (expression,))
        self.labels[node] = f"(the noise gain of {written(self._vocabulary.of_signal(signal, expression), {})})"
        return node


def quantity_of(leaf: Leaf, route: Route, parameter: str, *, is_operand: bool) -> Quantity:
    """An operand is computed on with, and is not just an output."""
    design, signal = route.design, leaf.signals[0]
    if leaf.is_linear:
        return _linear(leaf, route, parameter)
    if isinstance(leaf.node, Apply) and bare(leaf.node.function) == _GAIN:
        return _gain(leaf, unowned(leaf.node.arguments[0]), route, parameter)
    (atom,) = vocabulary_of(design, route.signals).combination(leaf.node).weights
    match atom.name, harmonic_orders(atom, design):
        case "amplitude" | "rms", [order]:
            return root_of(route, signal, order, Fraction(1 + (atom.name == "amplitude")))
        case "rms", _:
            return RootQuantity(route, signal, route.power(signal, signal), is_whole=True)
        case "residual_rms", _:
            return RootQuantity(
                route, signal, route.residual(signal), default_error=_RESIDUAL_SHARE if is_operand else ONE
            )
        case "r_squared", _:
            return DeterminationQuantity(route, signal)
        case "power", _:
            return PowerQuantity(route, signal, leaf.signals[1], route.power(*leaf.signals))
        case "reactive_power", _:
            require_fundamental(design, atom.name)
            return PowerQuantity(route, signal, leaf.signals[1], route.reactive_power(*leaf.signals))
    assert atom.name == "frequency"
    require_frequency(design)
    return FrequencyQuantity(route, signal)


def _rows_at_a_few_values(leaf: Leaf, node: Node, design: Design, signal: Signal, parameter: str) -> list[Row]:
    """It refuses what is wrong with the quantity itself. A value with no fit is named when the range is cut."""
    channel, rows, failures = design.parameters[parameter], list[Row](), []
    for count in (channel.low, (channel.low + channel.high) // 2, channel.high):
        try:
            rows += solve(
                design.at({parameter: count}), signal, {leaf.key: Expression(leaf.text, node)}
            ).rows.values()
        except McufitError as error:
            failures.append(error)
    if not rows and failures[0].where.startswith("outputs"):
        raise failures[0]
    return rows


def _gain(leaf: Leaf, node: Node, route: Route, parameter: str) -> GainQuantity:
    name = leaf.signals[0]
    design = replace(route.design, delay=route.signals[name].delay)
    _rows_at_a_few_values(leaf, node, design, route.signals[name], parameter)
    form = partial(_form, combination=vocabulary_of(design).combination(node), design=design, parameter=parameter)
    return GainQuantity(route, name, Owned(name, route.error_gain(leaf.key, leaf.text, name, form)), node)


def _linear(leaf: Leaf, route: Route, parameter: str) -> LinearQuantity:
    """Its default error is the least of those that it would have with the parameter fixed at a few values."""
    name, node = leaf.signals[0], unowned(leaf.node)
    signal = route.signals[name]
    design = replace(route.design, delay=signal.delay)
    combination, rows = (
        vocabulary_of(design).combination(node),
        _rows_at_a_few_values(leaf, node, design, signal, parameter),
    )
    level = sum(
        (midpoint(weight) for atom, weight in combination.weights.items() if _holds_intercept(atom)), Fraction(0)
    )
    entry = route.linear(
        leaf.key, leaf.text, name, lambda expansion: _form(expansion, combination, design, parameter)
    )
    return LinearQuantity(
        route,
        name,
        Owned(name, entry),
        level * route.has_intercept,
        min((default_error(row, design) for row in rows), default=abs(signal.scale)),
        min((row.norm1 / 2 for row in rows), default=abs(signal.scale)),
        combination.unit(lambda atom: unit_of(atom, design, signal)),
    )


def _holds_intercept(atom: Atom) -> bool:
    return derivative_order(atom) == 0 if atom.arguments else atom.name == INTERCEPT


def _form(expansion: Expansion, combination: Combination, design: Design, parameter: str) -> TaylorMatrix:
    """The weight on each coefficient, with the harmonics' time measured from the signal's middle sample."""
    middle, rows = design.window.landmarks["middle"] + design.delay, []
    for atom, weight in combination.weights.items():
        parts: Mapping[str, list[Any]] = {atom.name: [1]} if atom.kind is AtomKind.LINEAR else {}
        if atom.arguments:
            order, time = derivative_order(atom), midpoint(atom.arguments[-1].constant)
            parts = {
                term.name: _derivative(expansion, term, order, time - middle * bool(term.frequency), parameter)
                for term in design.terms
            }
        elif design.order_of(atom.name):
            parts = turning(expansion, atom.name, middle)
        rows.append(expansion.matrix([[parts.get(term.name, []) for term in design.terms]]) * weight)
    return reduce(TaylorMatrix.__add__, rows)


def _derivative(expansion: Expansion, term: Term, order: int, time: Fraction, parameter: str) -> list[Any]:
    names = {**expansion.design.landmarks, TIME: rational(time)}
    if parameter not in term.expression.names:
        return [derivative_of(term.expression, TIME, order, names)]
    return expansion.series(derived(term.expression.root, TIME, order), names)
