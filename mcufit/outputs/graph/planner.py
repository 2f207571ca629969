"""Plan: the words and routines that keep each expression within its `max_error`, and the proof that they do."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import count
from math import ceil, floor, tau
from typing import Generic, NamedTuple, TypeVar

from mcufit.errors import McufitError, located
from mcufit.exact.expression import symbols_of
from mcufit.exact.printing import decimal, nearest_float
from mcufit.exact.scale import floor_log2, power_of_two, round_up
from mcufit.exact.types import words_for
from mcufit.outputs.field import DOUBLE_MARGIN, MODULO_A_TURN, FieldFormat, described, format_of, stated_bound
from mcufit.outputs.graph import refusals
from mcufit.outputs.graph.analysis import analysed, default_errors, own_tolerances, raised_floors
from mcufit.outputs.graph.building import Graph, below
from mcufit.outputs.graph.fixed import Calculator, Fixed
from mcufit.outputs.graph.functions import wraps
from mcufit.outputs.graph.parts import Known, Leaf, LeafFacts, Part, Supply, Within
from mcufit.outputs.graph.program import Calculation, Caption, ComputedField, Guard, Instruction, Read
from mcufit.outputs.graph.ranges import ONE, VAST, ZERO, Range, short_above
from mcufit.spec.channel import Channel

MAX_BITS = 512
_OF_THE_WIDTH = Fraction(1, 1 << 12)
_TIGHTENINGS = 3
_LOOSEST = Fraction(16)  # where the supplies are settled already, and the shares that they leave go to the rest
_RISE = Fraction(16)
_EVEN_RISES = 5
_RELAXATIONS = 24
_LEAF_SHARE = Fraction(3, 4)  # of a leaf's tolerance; the rest is for narrowing it
T = TypeVar("T")


class Order(NamedTuple):
    """What the expressions need of one quantity. Past `care` it may be clamped."""

    tolerance: Fraction
    care: Range


Supplier = Callable[[Mapping[Leaf, Order]], tuple[Mapping[Leaf, Supply], T]]
"""Plans the quantities, as well as it can where it cannot meet an order. It returns its own plan too."""


@dataclass(frozen=True)
class Expressions:
    """The outputs that are expressions, as planned."""

    graph: Graph
    calculation: Calculation
    floors: Mapping[Part, Fraction]
    errors: Mapping[Part, Fraction]


def plan_expressions(
    graph: Graph, leaves: Mapping[Leaf, LeafFacts], parameters: Mapping[str, Channel], supplier: Supplier[T]
) -> tuple[Expressions, T]:
    return _Planner(graph, leaves, parameters, supplier).plan()


def plan_as_supplied(
    graph: Graph, leaves: Mapping[Leaf, LeafFacts], parameters: Mapping[str, Channel], supplier: Supplier[T]
) -> tuple[Expressions, T] | None:
    """None at once, if the supplies do not meet every output with its first floors and its own error."""
    attempt = _Planner(graph, leaves, parameters, supplier).first_attempt()
    return None if attempt.faults else (attempt.expressions, attempt.supplied)


class _Target(NamedTuple):
    extremes: Range
    field: FieldFormat
    allowed: Fraction


class _Attempt(NamedTuple, Generic[T]):
    expressions: Expressions
    supplied: T
    faults: Mapping[str, Part]  # of each output that has too much error, the first part that has


def _count_facts(channel: Channel) -> LeafFacts:
    return LeafFacts(Range.of(*channel.ends), ZERO, abs(channel.scale), channel.unit)


def _count_supply(channel: Channel) -> Supply:
    return Supply(
        channel.scale, channel.range, ZERO, channel.offset, None if channel.checked else channel.c_type.span
    )


class _Planner(Generic[T]):
    def __init__(
        self,
        graph: Graph,
        leaves: Mapping[Leaf, LeafFacts],
        parameters: Mapping[str, Channel],
        supplier: Supplier[T],
    ) -> None:
        self._graph, self._supplier = graph, supplier
        self._leaves = {**leaves, **{leaf: _count_facts(parameters[leaf.key]) for leaf in graph.parameters}}
        self._counts = {leaf: _count_supply(parameters[leaf.key]) for leaf in graph.parameters}
        usual = {leaf: facts._replace(range=facts.usual or facts.range) for leaf, facts in self._leaves.items()}
        roots = list(graph.roots.values())
        self._usual = analysed(graph.parts, usual, roots, {})
        # A grain can depend on sizes, and the usual ones give the floors that mean something.
        self._known = self._analysed({part: facts.floor for part, facts in self._usual.items() if facts.floor})
        self._defaults = default_errors(graph.parts, usual, self._usual)

    def _analysed(self, floors: Mapping[Part, Fraction]) -> Known:
        return analysed(self._graph.parts, self._leaves, list(self._graph.roots.values()), floors)

    def _asked_errors(self) -> dict[str, Fraction | None]:
        for name in self._graph.requests:
            with located(f"outputs.{name}"):
                self._require_meaningful(name)
        return {name: request.max_error for name, request in self._graph.requests.items()}

    def first_attempt(self) -> _Attempt[T]:
        targets = {name: self._target(name, error) for name, error in self._asked_errors().items()}
        return self._tightened(self._known, targets, _LOOSEST, _TIGHTENINGS + 2)

    def plan(self) -> tuple[Expressions, T]:
        errors = self._asked_errors()
        while (attempt := self._best_attempt(errors)).faults:
            # An output that asks too much of a part also spoils those above it that share the part.
            name = list(attempt.faults)[-1]
            allowed, best = self._target(name, errors[name]).allowed, self._least_error(name, errors, attempt)
            if errors[name] or not best or self._has_floor(name):
                with located(f"outputs.{name}"):
                    raise self._unmet(name, attempt, allowed, best)
            errors[name] = best
        return attempt.expressions, attempt.supplied

    def _has_floor(self, name: str) -> bool:
        return bool(refusals.floored_parts(below(self._graph.roots[name]), self._known))

    def _require_meaningful(self, name: str) -> None:
        known, root = self._known, self._graph.roots[name]
        parts = below(root)
        if not any(part in self._graph.leaves for part in parts):
            raise McufitError("it does not depend on the fit", "Remove it.")
        refusals.require_an_answer(parts, known)
        if not isinstance(root, Within):
            sunk = self._analysed({part: facts.floor / (1 << 32) for part, facts in known.items()})
            refusals.require_a_bound(parts, known, sunk)

    def _target(self, name: str, max_error: Fraction | None) -> _Target:
        request, root = self._graph.requests[name], self._graph.roots[name]
        extremes, width = self._known[root].range, self._usual[root].range.width
        if request.range:
            extremes, width = Range(*request.range).clamped(extremes), Range(*request.range).width
        default = (width or extremes.size or ONE) * _OF_THE_WIDTH
        if not self._has_floor(name):
            default = min(default, self._defaults[root] or default)
        coarsest = power_of_two(floor_log2((max_error or default) / 2))
        reach = extremes.size * (1 + _OF_THE_WIDTH) or coarsest
        c_type, scale = field = format_of(request, reach, coarsest, (coarsest / 256, coarsest / 256), spare=1)
        if not c_type.holds(floor(extremes.low / scale), ceil(extremes.high / scale) + 1):
            ends = " to ".join(decimal(end, 6) for end in extremes)
            cause = f"{ends} in steps of {decimal(scale, 3)} does not fit {c_type.name}"
            if c_type.holds(floor(extremes.low / scale), ceil(extremes.high / scale)):
                cause += ", whose top value is kept for NONE"
            cures = [f"Give it a {'narrower ' * bool(request.range)}range"]
            cures += ["a coarser resolution"] * bool(request.resolution) + ["another type"] * bool(request.type)
            raise McufitError(cause, f"{', or '.join(cures)}.", where=f"outputs.{name}")
        allowed = max_error or default + scale / 2 * bool(request.resolution or scale > coarsest)
        with located(f"outputs.{name}"):
            if request.resolution or request.type:
                field.require_room(allowed)
        return _Target(extremes, field, allowed)

    def _best_attempt(self, errors: Mapping[str, Fraction | None]) -> _Attempt[T]:
        """Words widen first. Floors rise only where that is not enough, and never far."""
        targets, known = {name: self._target(name, error) for name, error in errors.items()}, self._known
        for rises in count():
            if not (attempt := self._tightened(known, targets)).faults:
                break
            parts = below(*map(self._graph.roots.__getitem__, attempt.faults))
            # The floors of nested quotients start very low, and even steps would take minutes.
            factor = _RISE ** (min(1 << 2 * max(rises - _EVEN_RISES, 0), 1024))
            if (floors := raised_floors(known, self._usual, parts, factor)) == attempt.expressions.floors:
                break
            known = self._analysed(floors)
        return attempt

    def _tightened(
        self, known: Known, targets: Mapping[str, _Target], first: Fraction = ONE, tries: int = _TIGHTENINGS
    ) -> _Attempt[T]:
        margins = dict.fromkeys(targets, first)
        for _ in range(tries):
            if not (attempt := self._attempt(known, targets, margins)).faults:
                break
            margins |= {name: margins[name] / 4 for name in attempt.faults}
        return attempt

    def _least_error(
        self, name: str, errors: Mapping[str, Fraction | None], failed: _Attempt[T]
    ) -> Fraction | None:
        """A `max_error` that has been tried and can be met, near the least."""
        target, reached = self._target(name, errors[name]), failed.expressions.calculation.fields[name].output
        error, factor = target.allowed, 16
        if reached.max_error < target.extremes.width:
            error, factor = reached.max_error / 2 * Fraction(33, 32), 2
        elif name in self._best_attempt({**errors, name: target.extremes.width or error}).faults:
            return None  # and the long way up to this loosest one is spared
        for _ in range(_RELAXATIONS):
            if (error := round_up(error * factor, 2)) > target.extremes.width:
                break
            if name not in self._best_attempt({**errors, name: error}).faults:
                return error
        return None

    def _unmet(self, name: str, failed: _Attempt[T], allowed: Fraction, best: Fraction | None) -> McufitError:
        request, part, parts = self._graph.requests[name], failed.faults[name], below(self._graph.roots[name])
        part = part.operands[0] if part is parts[-1] and isinstance(part, Within) else part
        cause = f"{'a' if request.max_error else 'the default'} max_error of {decimal(allowed, 4)} cannot be met"
        cause += f", as {part.text} cannot be computed finely enough"
        if best:
            cure = refusals.cure_with_best(parts, self._known)
            return McufitError(f"{cause}; the best is {decimal(best, 2)}", cure)
        cure = refusals.cure_without_best(parts, self._known, failed.expressions.errors)
        return McufitError(f"{cause}; nor can any other", cure)

    def _attempt(
        self, known: Known, targets: Mapping[str, _Target], margins: Mapping[str, Fraction]
    ) -> _Attempt[T]:
        graph, budgets = self._graph, {}
        allowed: dict[Part, Fraction] = {}
        for name, root in graph.roots.items():
            spare = max(targets[name].allowed - targets[name].field.scale / 2, targets[name].allowed / 1024)
            budgets[name] = spare * margins[name] / (2 if isinstance(root, Within) else 1)
            allowed[root] = min(allowed.get(root, VAST), budgets[name] * Fraction(7, 8))
        own, total = own_tolerances(graph.parts, known, allowed)
        orders = {leaf: Order(own[leaf] * _LEAF_SHARE, known[leaf].care) for leaf in graph.leaves}
        supplies, supplied = self._supplier(orders)
        evaluation = _Evaluation(known, own, {**supplies, **self._counts})
        for part in graph.parts:
            evaluation.add(part)
        fields, faults = {}, {}
        for name, root in graph.roots.items():
            fields[name] = evaluation.field(graph, name, targets[name], budgets[name] / 8)
            if fields[name].output.max_error > targets[name].allowed:
                faults[name] = next((p for p in below(root) if evaluation.values[p].error > 2 * total[p]), root)
        floors = {part: facts.floor for part, facts in known.items()}
        errors = {part: value.error for part, value in evaluation.values.items()}
        return _Attempt(Expressions(graph, evaluation.calculation(fields), floors, errors), supplied, faults)


class _Evaluation:
    """Each part in fixed point, with its proven error."""

    def __init__(self, known: Known, tolerances: Mapping[Part, Fraction], supplies: Mapping[Leaf, Supply]) -> None:
        self._known, self._tolerances, self._supplies = known, tolerances, supplies
        self._calc = Calculator()
        self._guards: dict[Part, list[Guard]] = {}
        self._notes: dict[Part, list[str]] = {}
        self.values: dict[Part, Fixed] = {}
        self._captions: dict[Instruction, Caption] = {}

    def add(self, part: Part) -> None:
        calc, tolerance = self._calc, self._tolerances[part]
        calc.guards, calc.notes = self._guards[part], self._notes[part] = [], []
        if isinstance(part, Leaf):
            operands = [self._read(part)]
        else:
            operands = [self.values[each] if part.is_affine else self._plain(each) for each in part.operands]
        if any(operand.error >= VAST for operand in operands):
            self.values[part] = Fixed(calc.number(0), ONE, VAST)
            return
        value = self._captioned(part, part.computed(calc, self._known, operands, tolerance * Fraction(3, 4)))
        if value.bits > 63:
            value = calc.narrowed(value, tolerance / 16)
        # Clamping pays where it saves a word, or keeps later errors from growing with a size that is never used.
        limited = calc.saturated(value, self._known[part].care)
        if limited.bits < value.bits - 1 or words_for(1 << limited.bits >> 1) < words_for(1 << value.bits >> 1):
            value = limited
        value = self._captioned(part, calc.narrowed(value, tolerance / 8))
        self.values[part] = replace(value, error=short_above(value.error) if value.bits <= MAX_BITS else VAST)

    def calculation(self, fields: Mapping[str, ComputedField]) -> Calculation:
        return Calculation(fields, self._captions, self._calc.methods)

    def _plain(self, part: Part) -> Fixed:
        return self._captioned(part, self._calc.plain(self.values[part], self._tolerances[part] / 16))

    def _captioned(self, part: Part, value: Fixed) -> Fixed:
        self._captions.setdefault(value.integer, Caption(part.text, value.step, value.offset))
        return value

    def _read(self, leaf: Leaf) -> Fixed:
        calc, supply = self._calc, self._supplies[leaf]
        stored: Instruction = Read(leaf.key, supply.stored or supply.span, (), leaf.is_parameter)
        if supply.derivation:
            stored, guards, captions, methods = supply.derivation
            calc.methods |= methods
            calc.guards += guards
            self._captions = {**captions, **self._captions}
        self._captions[stored] = Caption(leaf.text, supply.step, supply.offset)
        if supply.none_note:
            calc.require(Fixed(stored, ONE), Range(*map(Fraction, supply.span)), f"{leaf.text} has one")
            calc.notes.append(supply.none_note)
        return Fixed(calc.clamp(stored, *supply.span), supply.step, supply.error, supply.offset, supply.discount)

    def field(self, graph: Graph, name: str, target: _Target, tolerance: Fraction) -> ComputedField:
        request, root, (c_type, scale) = graph.requests[name], graph.roots[name], target.field
        parts = below(root)
        guards = tuple({guard[:2]: guard for part in parts for guard in self._guards[part]}.values())
        notes = list(dict.fromkeys(note for part in parts for note in self._notes[part]))
        value = self._calc.added([self.values[root]], tolerance, scale, "steps")
        # The exact value may be past its range by twice the error that the range's guard allows for.
        doubt = self.values[root.operands[0]].error if isinstance(root, Within) else ZERO
        error, (low, high) = value.error + doubt, target.extremes
        has_none = bool(guards or request.range)
        span = ceil((low - error - doubt) / scale), floor((high + error + doubt) / scale)
        integer, top = value.integer, c_type.high - has_none
        if span[0] < c_type.low or span[1] > top:
            integer, span = (
                self._calc.clamp(integer, c_type.low, top),
                (max(span[0], c_type.low), min(span[1], top)),
            )
        modulus = None
        if name in graph.turning and wraps(self._known[graph.turning[name][0]].range):
            modulus = tau * nearest_float(abs(graph.turning[name][1]))
            notes.append(MODULO_A_TURN)
        output = described(
            name,
            request,
            target.field,
            target.extremes,
            stated_bound(error, target.allowed, DOUBLE_MARGIN),
            unit=self._known[root].unit,
            notes=notes,
            has_none=has_none,
            modulus=modulus,
            relative_error=ZERO if "stderr" in symbols_of(request.value.root).functions else None,
        )
        return ComputedField(output, integer, guards, span)
