"""A `[window]` spec through solve and plan: everything that fixes the bits of its results."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from mcufit.errors import McufitError, located
from mcufit.exact.expression import Expression, parse
from mcufit.exact.normal import Condition
from mcufit.fits.window.design import Design, design_of
from mcufit.fits.window.fields import LinearOutput
from mcufit.fits.window.forms import vocabulary_of
from mcufit.fits.window.nonlinear.calls import WAVES, call_of, hidden_expressions
from mcufit.fits.window.nonlinear.plan import NonLinear
from mcufit.fits.window.plan import WindowPlan, plainly_named
from mcufit.fits.window.planner import plan_linear
from mcufit.fits.window.sharing import Wanted, planned_together
from mcufit.fits.window.solve import Row, solve
from mcufit.kernel import Output
from mcufit.outputs.combination import AtomKind
from mcufit.outputs.grammar import requests_of
from mcufit.spec.channel import Channel
from mcufit.spec.document import Spec


@dataclass(frozen=True)
class Fitted:
    design: Design
    condition: Condition
    plan: WindowPlan  # the linear outputs, then the hidden ones
    nonlinear: NonLinear
    outputs: tuple[Output, ...]
    expressions: Mapping[str, Expression]  # of the linear outputs
    linear_outputs: Mapping[str, LinearOutput]
    parameters: Mapping[str, Channel]

    def inner_rows(self) -> Mapping[str, Row]:
        """The harmonics, or the line, that the non-linear outputs are made from, unless they are outputs too."""
        calls = [field.call for field in self.nonlinear.fields]
        texts = [f"{wave}{h}" for h in sorted({h for call in calls for h in call.orders}) for wave in WAVES]
        if any(call.function == "time_to" for call in calls):
            texts += ["fit(last)", "slope(last)"]
        given = {expression.text for expression in self.expressions.values()}
        wanted = {text: parse(text) for text in texts if text not in given}
        return solve(replace(self.design, parameters={}), self.plan.signal, wanted).rows


def fitted_of(spec: Spec) -> Fitted:
    window, signal, parameters = spec.window, spec.signal, spec.parameters
    assert window is not None and signal is not None
    design = design_of(window, spec.model, parameters)
    vocabulary = vocabulary_of(design)
    requests = requests_of(spec.outputs, [term.name for term in design.terms])
    calls, combinations = {}, {}
    for name, request in requests.items():
        with located(f"outputs.{name}"):
            if "period" in request.value.names - parameters.keys() and window.step is None:
                raise McufitError("uneven times have no period", "Write the interval as a number.")
            combination = vocabulary.read(request)
            if found := combination.nonlinear_call():
                calls[name] = call_of(request, *found, design, signal)
            else:
                combinations[name] = combination
    used = {atom.name for each in combinations.values() for atom in each.weights_of(AtomKind.PARAMETER)}
    if idle := sorted(parameters.keys() - used - {call.level for call in calls.values()}):
        raise McufitError("no output uses it", "Remove it, or use it in one.", where=f"parameters.{idle[0]}")

    expressions = {name: requests[name].value for name in combinations}
    hidden = hidden_expressions(calls, design)
    try:
        solution = solve(design, signal, expressions | hidden)
    except McufitError as error:
        if (key := error.where.removeprefix("outputs.")) not in hidden:
            raise
        cause = f"{hidden[key].text} does not depend on the samples"
        raise McufitError(cause, "Use other terms or times.", where="model") from None
    planned, wanted = {}, []
    for name, combination in combinations.items():
        with located(f"outputs.{name}"):
            row = solution.rows[name]
            planned[name] = each = LinearOutput(name, requests[name], combination, row, design, signal)
            wanted.append(Wanted.within(plan_linear(each.demand, signal), each.demand.max_error))
    nonlinear = NonLinear()
    if calls:
        from mcufit.fits.window.nonlinear.planner import plan_nonlinear

        rows = {key: solution.rows[key] for key in hidden}
        nonlinear = plan_nonlinear(calls, rows, design, signal, list(requests))
    # The non-linear outputs' proofs rest on the errors that their hidden rows have now.
    wanted += [Wanted(linear, linear.error) for linear in nonlinear.hidden]
    linears = planned_together(wanted, solution.whole_columns, signal)
    outputs = {field.output.name: field.output for field in nonlinear.fields}
    for linear, (name, each) in zip(linears, planned.items(), strict=False):
        with located(f"outputs.{name}"):
            outputs[name] = each.described(linear)
    plan = WindowPlan(signal, window.length, window.stride, plainly_named(linears))
    ordered = tuple(outputs[name] for name in requests)
    return Fitted(design, solution.condition, plan, nonlinear, ordered, expressions, planned, parameters)
