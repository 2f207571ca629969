"""A `[window]` spec through solve and plan: everything that fixes the bits of its results."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from mcufit.errors import McufitError, located
from mcufit.exact.expression import Expression, parse
from mcufit.exact.normal import Condition
from mcufit.fits.window.design import Design, design_of
from mcufit.fits.window.fields import LinearOutput
from mcufit.fits.window.forms import vocabulary_of
from mcufit.fits.window.nonlinear.calls import WAVES, call_of, hidden_expressions, is_quantity
from mcufit.fits.window.nonlinear.plan import NonLinear
from mcufit.fits.window.plan import Linear, WindowPlan, plainly_named
from mcufit.fits.window.planner import plan_linear
from mcufit.fits.window.sharing import Wanted, planned_together
from mcufit.fits.window.solve import Row, SolvedRows, solve
from mcufit.kernel import Output
from mcufit.outputs.combination import AtomKind
from mcufit.outputs.grammar import requests_of
from mcufit.spec.channel import Channel
from mcufit.spec.document import Spec

if TYPE_CHECKING:
    from mcufit.outputs.graph.planner import Expressions


@dataclass(frozen=True)
class Fitted:
    design: Design
    condition: Condition
    plan: WindowPlan  # the linear outputs, then the hidden ones
    nonlinear: NonLinear
    outputs: tuple[Output, ...]
    expressions: Mapping[str, Expression]  # of the linear outputs, and the linear quantities of `computed`
    linear_outputs: Mapping[str, LinearOutput]
    parameters: Mapping[str, Channel]
    computed: "Expressions | None" = None  # the outputs that are neither linear nor one function alone

    @property
    def is_linear(self) -> bool:
        """Whether the mix gives every output, with nothing to compute after it."""
        return not (self.nonlinear.fields or self.parameters or self.computed)

    def inner_rows(self) -> Mapping[str, Row]:
        """The harmonics, the line and the other linear quantities that the non-linear outputs are made from."""
        calls = [field.call for field in self.nonlinear.fields]
        texts = [f"{wave}{h}" for h in sorted({h for call in calls for h in call.orders}) for wave in WAVES]
        if any(call.function == "time_to" for call in calls):
            texts += ["fit(last)", "slope(last)"]
        given = {self.expressions[name].text for name in self.linear_outputs}
        wanted = {text: parse(text) for text in texts if text not in given}
        wanted |= {each.text: each for name, each in self.expressions.items() if name not in self.linear_outputs}
        return solve(replace(self.design, parameters={}), self.plan.signal, wanted).rows


def fitted_of(spec: Spec) -> Fitted:
    window, signal, parameters = spec.window, spec.signal, spec.parameters
    assert window is not None
    if signal is None:
        raise McufitError("a window cannot fit several signals yet", "Use [signal].", where="signals")
    design = replace(design_of(window, spec.model, parameters), delay=signal.delay)
    vocabulary = vocabulary_of(design)
    requests = requests_of(spec.outputs, [term.name for term in design.terms])
    for name, request in requests.items():
        if "period" in request.value.names - {*parameters, *requests} and window.step is None:
            cure = "Write the interval as a number."
            raise McufitError("uneven times have no period", cure, where=f"outputs.{name}")
    requests, calls, combinations = vocabulary.resolved(requests), {}, {}
    for name, request in requests.items():
        combination = vocabulary.combination(request.value.root)
        if combination.is_linear and not request.range:
            combinations[name] = combination
        elif (found := combination.lone_call()) and is_quantity(found[1]) and not request.range:
            with located(f"outputs.{name}"):
                calls[name] = call_of(request, *found, design, signal)
    used = {atom.name for each in combinations.values() for atom in each.weights_of(AtomKind.PARAMETER)}
    quantities = None
    if others := [name for name in requests if name not in calls and name not in combinations]:
        # Most windows have none, and do not wait for this to load.
        from mcufit.fits.window.expressions import WindowQuantities

        quantities = WindowQuantities(requests, others, design, signal)
        used |= {leaf.key for leaf in quantities.graph.parameters}
    all_calls = calls | (quantities.calls if quantities else {})
    if idle := sorted(parameters.keys() - used - {call.level for call in all_calls.values()}):
        raise McufitError("no output uses it", "Remove it, or use it in one.", where=f"parameters.{idle[0]}")

    expressions = {name: requests[name].value for name in combinations} | (quantities.linear if quantities else {})
    hidden = hidden_expressions(all_calls, design)
    with quantities.graph.blaming() if quantities else nullcontext():
        solution = _solved(design, signal, expressions, hidden)
    planned, wanted = {}, []
    for name, combination in combinations.items():
        with located(f"outputs.{name}"):
            row = solution.rows[name]
            planned[name] = each = LinearOutput(name, requests[name], combination, row, design, signal)
            wanted.append(Wanted(plan_linear(each.demand, signal), each.demand.max_error, requests[name].type))
    nonlinear, computed, inner = NonLinear(), None, tuple[Linear, ...]()
    if quantities:
        with quantities.graph.blaming():
            computed, (inner, nonlinear) = quantities.planned(solution.rows, calls)
    elif calls:
        from mcufit.fits.window.nonlinear.planner import plan_nonlinear

        rows = {key: solution.rows[key] for key in hidden}
        nonlinear = plan_nonlinear(calls, rows, design, signal, list(requests))
    # The other outputs' proofs rest on the errors that their hidden rows have now.
    wanted += [Wanted(linear, linear.error) for linear in (*nonlinear.hidden, *inner)]
    linears = planned_together(wanted, solution.whole_columns, signal, slides=window.stream)
    outputs = {field.output.name: field.output for field in nonlinear.fields}
    outputs |= {name: field.output for name, field in computed.calculation.fields.items()} if computed else {}
    for linear, (name, each) in zip(linears, planned.items(), strict=False):
        with located(f"outputs.{name}"):
            outputs[name] = each.described(linear)
    plan = WindowPlan(signal, window.length, window.stride, plainly_named(linears))
    ordered = tuple(outputs[name] for name in requests)
    return Fitted(design, solution.condition, plan, nonlinear, ordered, expressions, planned, parameters, computed)


def _solved(
    design: Design, signal: Channel, outputs: Mapping[str, Expression], hidden: Mapping[str, Expression]
) -> SolvedRows:
    try:
        return solve(design, signal, {**outputs, **hidden})
    except McufitError as error:
        if (key := error.where.removeprefix("outputs.")) not in hidden:
            raise
        cause = f"{hidden[key].text} does not depend on the samples"
        raise McufitError(cause, "Use other terms or times.", where="model") from None
