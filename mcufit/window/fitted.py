"""A `[window]` spec through solve and plan: everything that fixes the bits of its results."""

from collections.abc import Mapping
from dataclasses import dataclass

from mcufit.algebra.expression import Expression
from mcufit.algebra.normal import Condition
from mcufit.errors import McufitError, located
from mcufit.kernel import Output
from mcufit.spec.channel import Channel
from mcufit.spec.document import Spec
from mcufit.window.design import Design, design_of
from mcufit.window.fields import linear_field, requests_of
from mcufit.window.nonlinear.calls import call_of, hidden_expressions
from mcufit.window.nonlinear.plan import NonLinear
from mcufit.window.plan import Plan
from mcufit.window.solve import solve


@dataclass(frozen=True)
class Fitted:
    design: Design
    condition: Condition
    plan: Plan  # the linear outputs, then the hidden ones
    nonlinear: NonLinear
    outputs: tuple[Output, ...]
    expressions: Mapping[str, Expression]  # of the linear outputs
    parameters: Mapping[str, Channel]


def fitted_of(spec: Spec) -> Fitted:
    window, signal, parameters = spec.window, spec.signal, spec.parameters
    assert window is not None and signal is not None
    design = design_of(window, spec.model)
    requests = requests_of(spec, design)
    calls, expressions = {}, {}
    for name, request in requests.items():
        with located(f"outputs.{name}"):
            if call := call_of(request, design, parameters):
                calls[name] = call
            else:
                expressions[name] = request.value
    for name in parameters:
        if all(call.level != name for call in calls.values()):
            raise McufitError(
                "no output uses it", "Remove it, or give it to time_to().", where=f"parameters.{name}"
            )

    hidden = hidden_expressions(calls, parameters)
    solution = solve(design, signal, expressions | hidden)
    linears, outputs = [], {}
    for name in expressions:
        with located(f"outputs.{name}"):
            linear, outputs[name] = linear_field(name, requests[name], solution.rows[name], design, signal)
        linears.append(linear)
    nonlinear = NonLinear()
    if calls:
        from mcufit.window.nonlinear.planner import plan_nonlinear

        rows = {key: solution.rows[key] for key in hidden}
        nonlinear = plan_nonlinear(calls, rows, design, signal, parameters, list(requests))
    outputs |= {field.output.name: field.output for field in nonlinear.fields}
    plan = Plan(signal, window.length, window.stride, (*linears, *nonlinear.hidden))
    ordered = tuple(outputs[name] for name in requests)
    return Fitted(design, solution.condition, plan, nonlinear, ordered, expressions, parameters)
