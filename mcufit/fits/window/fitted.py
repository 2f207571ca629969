"""A `[window]` spec through solve and plan: everything that fixes the bits of its results."""

from collections.abc import Collection, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import TYPE_CHECKING

from mcufit.errors import McufitError, located
from mcufit.exact.expression import Expression, Node, parse, unowned, walk, written
from mcufit.exact.normal import Condition
from mcufit.fits.window.design import Design, design_of
from mcufit.fits.window.fields import LinearOutput
from mcufit.fits.window.forms import vocabulary_of
from mcufit.fits.window.frames import WindowFit
from mcufit.fits.window.nonlinear.calls import WAVES, NonLinearCall, call_of, hidden_expressions, is_quantity
from mcufit.fits.window.nonlinear.plan import NonLinear
from mcufit.fits.window.plan import Demand, Linear, WindowPlan, plainly_named
from mcufit.fits.window.planner import plan_linear
from mcufit.fits.window.sharing import Wanted, planned_together
from mcufit.fits.window.solve import Row, SolvedRows, solve
from mcufit.kernel import Output
from mcufit.outputs.combination import AtomKind, Combination
from mcufit.outputs.grammar import SKIPPED, requests_of
from mcufit.spec.channel import Signal
from mcufit.spec.document import Spec
from mcufit.spec.model import OutputRequest

if TYPE_CHECKING:
    from mcufit.fits.window.covariance import Covariance
    from mcufit.fits.window.expressions import SignalQuantities
    from mcufit.fits.window.skipping.plan import Skipping
    from mcufit.fits.window.skipping.quantities import KeptQuantities
    from mcufit.outputs.graph.planner import Expressions

MAX_PRODUCTS = 1 << 19  # signals × samples × terms, where there are several signals
MAX_PRODUCTS_WITH_SKIP = 1 << 17


@dataclass(frozen=True)
class FittedSignal:
    """All that is computed from one signal alone."""

    design: Design  # at its delay
    plan: WindowPlan  # the linear outputs, then the hidden ones
    nonlinear: NonLinear
    expressions: Mapping[str, Expression]  # of the linear outputs, and the linear quantities of `computed`
    linear_outputs: Mapping[str, LinearOutput]
    total: str  # the name in the plan of the counts' exact sum, if it has one
    likes: Mapping[str, Node]  # for the reference: those of the made-up quantities that are in the coefficients

    def inner_rows(self) -> Mapping[str, Row]:
        """The harmonics, the line and the other linear quantities that the non-linear outputs are made from."""
        calls = [field.call for field in self.nonlinear.fields]
        texts = [f"{wave}{h}" for h in sorted({h for call in calls for h in call.orders}) for wave in WAVES]
        if any(call.function == "time_to" for call in calls):
            texts += ["fit(last)", "slope(last)"]
        given = {self.expressions[name].root for name in self.linear_outputs}
        wanted = {text: parse(text) for text in texts if parse(text).root not in given}
        inner = (each for name, each in self.expressions.items() if name not in self.linear_outputs)
        wanted |= {written(each.root, {}): each for each in inner}
        return solve(replace(self.design, parameters={}), self.plan.signal, wanted).rows


@dataclass(frozen=True)
class Fitted(WindowFit):
    """A window whose weights are all known at build time."""

    condition: Condition
    of: Mapping[str, FittedSignal]
    computed: "Expressions | None" = None  # the outputs that are neither linear nor one function alone
    covariances: Mapping[str, "Covariance"] = field(default_factory=dict)  # among its leaves, by key
    skipping: "Skipping | None" = None

    @property
    def is_linear(self) -> bool:
        """Whether the mix gives every output, with nothing to compute after it."""
        return not (any(each.nonlinear.fields for each in self.of.values()) or self.parameters or self.computed)


def resolved_requests(spec: Spec, design: Design) -> dict[str, OutputRequest]:
    vocabulary = vocabulary_of(design, spec.signals)
    requests = requests_of(spec.outputs, vocabulary.names)
    for name, request in requests.items():
        if "period" in request.value.names - {*spec.parameters, *requests} and design.window.step is None:
            cure = "Write the interval as a number."
            raise McufitError("uneven times have no period", cure, where=f"outputs.{name}")
        if SKIPPED in walk(request.value.root) and not design.window.skip:
            cause = "skipped() counts the samples that are left out, and none can be"
            raise McufitError(cause, "Add skip to [window], or remove it.", where=f"outputs.{name}")
    return vocabulary.resolved(requests)


def fitted_of(spec: Spec) -> Fitted:
    assert spec.window is not None
    design = design_of(spec.window, spec.model, spec.parameters)
    _require_within_limit(design, len(spec.all_signals))
    requests = resolved_requests(spec, design)
    if not design.window.skip:
        return _fitted(spec, design, requests, None)
    from mcufit.fits.window.skipping.planner import shared_hat
    from mcufit.fits.window.skipping.quantities import KeptQuantities

    hat = shared_hat(design, spec.all_signals)
    with suppress(McufitError):
        return _fitted(spec, design, requests, KeptQuantities(design, spec.all_signals, hat, bits=32))
    return _fitted(spec, design, requests, KeptQuantities(design, spec.all_signals, hat, bits=64))


def _require_within_limit(design: Design, signals: int) -> None:
    """The time to plan and the tables grow with this product, and faster with skip."""
    length, terms, skip = design.window.length, len(design.terms), design.window.skip
    most = MAX_PRODUCTS_WITH_SKIP if skip else MAX_PRODUCTS
    if (skip or signals > 1) and signals * length * terms > most:
        cause = f"{signals} signals × " * (signals > 1) + f"{length} samples × {terms} terms"
        cause += f" are past the limit of {most}" + " with skip" * bool(skip)
        cure = "Use fewer samples or terms" + ", or split the signals among several specs" * (signals > 1)
        raise McufitError(cause, f"{cure}.", where="window")


def _fitted(
    spec: Spec, design: Design, requests: Mapping[str, OutputRequest], kept: "KeptQuantities | None"
) -> Fitted:
    signals = spec.all_signals
    vocabulary = vocabulary_of(design, signals)
    planners = {name: _SignalPlanner(name, design, signal, requests, kept) for name, signal in signals.items()}
    others, outputs = [], {}
    for name, request in requests.items():
        if kept and (count := kept.count_output(name, request)):
            outputs[name] = count
            continue
        combination = vocabulary.combination(request.value.root)
        owner, *more = {signal for atom in combination.weights for signal in atom.signals} or list(signals)[:1]
        if more or request.range or not planners[owner].takes(name, combination):
            others.append(name)
    quantities, used = None, set[str]()
    if others:
        # Most windows have none, and do not wait for this to load.
        from mcufit.fits.window.expressions import WindowQuantities

        quantities = WindowQuantities(requests, others, design, signals, kept)
        used = {leaf.key for leaf in quantities.graph.parameters}
        for name, planner in planners.items():
            planner.leaves = quantities.of[name]
    if idle := sorted(spec.parameters.keys() - used.union(*(each.parameters for each in planners.values()))):
        raise McufitError("no output uses it", "Remove it, or use it in one.", where=f"parameters.{idle[0]}")

    with quantities.graph.blaming() if quantities else nullcontext():
        solutions = {name: planner.solved() for name, planner in planners.items()}
    for name, planner in planners.items():
        planner.plan_linear_outputs(solutions[name].rows)
    computed, covariances, of = None, quantities.covariances if quantities else {}, {}
    if quantities:
        rows, calls = (
            {name: solutions[name].rows for name in signals},
            {name: planners[name].calls for name in signals},
        )
        with quantities.graph.blaming():
            computed, supplied = quantities.planned(rows, calls)
        outputs |= {name: field.output for name, field in computed.calculation.fields.items()}
    for name, planner in planners.items():
        inner, nonlinear = supplied[name] if quantities else ((), planner.nonlinear(solutions[name].rows))
        is_paired = any(name in each.names for each in covariances.values())
        of[name], own = planner.finished(solutions[name], inner, nonlinear, needs_total=is_paired)
        outputs |= own
    ordered, condition = tuple(outputs[name] for name in requests), next(iter(solutions.values())).condition
    skipping = (
        kept.planned({name: (own.plan, own.nonlinear) for name, own in of.items()}, computed) if kept else None
    )
    return Fitted(design, signals, spec.parameters, ordered, condition, of, computed, covariances, skipping)


class _SignalPlanner:
    """One signal's outputs that are linear or one function alone, and then all its sums."""

    def __init__(
        self,
        name: str,
        design: Design,
        signal: Signal,
        requests: Mapping[str, OutputRequest],
        kept: "KeptQuantities | None",
    ) -> None:
        self._name, self._kept = name, kept
        self._design, self._signal, self._requests = replace(design, delay=signal.delay), signal, requests
        self._combinations: dict[str, Combination] = {}
        self._planned: dict[str, LinearOutput] = {}
        self._wanted: list[Wanted] = []
        self.calls: dict[str, NonLinearCall] = {}
        self.leaves: SignalQuantities | None = None

    def takes(self, name: str, combination: Combination) -> bool:
        if combination.is_linear:
            self._combinations[name] = combination
        elif (found := combination.lone_call()) and is_quantity(found[1]):
            with located(f"outputs.{name}"):
                call = call_of(self._requests[name], *found, self._design, self._signal)
                self.calls[name] = self._kept.call(self._name, call) if self._kept else call
        return name in self._combinations or name in self.calls

    @property
    def _all_calls(self) -> dict[str, NonLinearCall]:
        return self.calls | (self.leaves.calls if self.leaves else {})

    @property
    def _expressions(self) -> dict[str, Expression]:
        values = {name: self._requests[name].value for name in self._combinations}
        own = {name: Expression(value.text, unowned(value.root)) for name, value in values.items()}
        return own | (self.leaves.linear if self.leaves else {})

    @property
    def parameters(self) -> set[str]:
        used = {atom.name for each in self._combinations.values() for atom in each.weights_of(AtomKind.PARAMETER)}
        return used | {call.level for call in self._all_calls.values() if isinstance(call.level, str)}

    def solved(self) -> SolvedRows:
        hidden = hidden_expressions(self._all_calls, self._design)
        solution = _solved(self._design, self._signal, self._expressions, hidden)
        if kept := self._kept:
            return replace(solution, rows={key: kept.row(self._name, row) for key, row in solution.rows.items()})
        return solution

    def plan_linear_outputs(self, rows: Mapping[str, Row]) -> None:
        for name, combination in self._combinations.items():
            with located(f"outputs.{name}"):
                request, signal = self._requests[name], self._signal
                self._planned[name] = each = LinearOutput(
                    name, request, combination, rows[name], self._design, signal
                )
                self._wanted.append(Wanted(plan_linear(each.demand, signal), each.demand.max_error, request.type))

    def nonlinear(self, rows: Mapping[str, Row]) -> NonLinear:
        """Where no expression shares its rows."""
        if not self.calls:
            return NonLinear()
        from mcufit.fits.window.nonlinear.planner import plan_nonlinear

        hidden = {key: rows[key] for key in hidden_expressions(self.calls, self._design)}
        return plan_nonlinear(self.calls, hidden, self._design, self._signal, list(self._requests))

    def finished(
        self, solution: SolvedRows, inner: tuple[Linear, ...], nonlinear: NonLinear, *, needs_total: bool
    ) -> tuple[FittedSignal, dict[str, Output]]:
        signal, window = self._signal, self._design.window
        hidden, total = [*nonlinear.hidden, *inner], nonlinear.variance.total if nonlinear.variance else None
        hidden += self._kept.first_coordinates(self._name, self._requests) if self._kept else []
        if not total and (needs_total or not (hidden or self._wanted)):  # an idle signal is still checked
            total = self._total([*self._requests, *(linear.name for linear in hidden)])
            hidden.append(total)
        pinned = self.leaves.pinned if self.leaves else ()
        # The other outputs' proofs rest on the errors that their hidden rows have now.
        wanted = self._wanted + [
            Wanted(linear, linear.error, is_pinned=linear.name in pinned) for linear in hidden
        ]
        linears = planned_together(wanted, solution.whole_columns, signal, slides=window.stream)
        outputs = {field.output.name: field.output for field in nonlinear.fields}
        for linear, (name, each) in zip(linears, self._planned.items(), strict=False):
            with located(f"outputs.{name}"):
                outputs[name] = each.described(linear)
        plan = WindowPlan(signal, window.length, window.stride, plainly_named(linears))
        likes = {key: each.like for key, each in self.leaves.made.items() if each.like} if self.leaves else {}
        fitted = FittedSignal(
            self._design, plan, nonlinear, self._expressions, self._planned, total.name if total else "", likes
        )
        return fitted, outputs

    def _total(self, taken: Collection[str]) -> Linear:
        name, count = "total", abs(self._signal.scale)
        while name in taken:
            name += "x"
        row = Row((count.numerator,) * self._design.window.length, count.denominator, Fraction(0))
        return plan_linear(Demand(name, row, Fraction(0), count), self._signal)


def _solved(
    design: Design, signal: Signal, outputs: Mapping[str, Expression], hidden: Mapping[str, Expression]
) -> SolvedRows:
    try:
        return solve(design, signal, {**outputs, **hidden})
    except McufitError as error:
        if (key := error.where.removeprefix("outputs.")) not in hidden:
            raise
        cause = f"{hidden[key].text} does not depend on the samples"
        raise McufitError(cause, "Use other terms or times.", where="model") from None
