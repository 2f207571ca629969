"""A trained fit's side of the outputs that are expressions: its prediction, as fine as they need."""

from collections.abc import Iterable, Mapping
from fractions import Fraction

from mcufit.errors import McufitError, located
from mcufit.exact.real import midpoint
from mcufit.fits.trained.curve import PREDICTION, Curve, reach
from mcufit.fits.trained.plan import CurvePlan, outline, plan_output
from mcufit.outputs.grammar import Vocabulary
from mcufit.outputs.graph.building import Graph
from mcufit.outputs.graph.parts import Leaf, LeafFacts, Supply
from mcufit.outputs.graph.planner import Expressions, Order, plan_expressions
from mcufit.outputs.graph.ranges import Range
from mcufit.spec.channel import Channel
from mcufit.spec.model import OutputRequest


def planned_expressions(
    requests: Mapping[str, OutputRequest],
    names: Iterable[str],
    prediction: Curve,
    residual: Fraction,
    parameters: Mapping[str, Channel],
) -> tuple[Expressions, dict[str, CurvePlan]]:
    """The coefficients are constants here, which leaves the prediction as the one quantity."""
    constants = {name: midpoint(value) for name, value in prediction.coefficients.items()}
    graph = Graph(Vocabulary("trained", [PREDICTION], parameters, constants), requests, names)
    plans: dict[Fraction, CurvePlan] = {}

    def planned(tolerance: Fraction) -> CurvePlan:
        if tolerance not in plans:
            request = OutputRequest.model_construct(value=prediction.output, max_error=tolerance)
            try:
                plans[tolerance] = plan_output(prediction, request, residual)
            except McufitError:
                if tolerance >= default:
                    raise
                plans[tolerance] = planned(max(16 * tolerance, values.size / (1 << 60)))
        return plans[tolerance]

    def supplier(orders: Mapping[Leaf, Order]) -> tuple[dict[Leaf, Supply], dict[str, CurvePlan]]:
        ((leaf, order),) = orders.items()
        plan = planned(order.tolerance)
        supply = Supply.within(values, plan.scale, plan.max_error, plan.type)
        is_checked = all(channel.checked for channel in prediction.inputs.values())
        return {leaf: supply if is_checked else supply._replace(stored=plan.type.span)}, {leaf.key: plan}

    with located(f"outputs.{next(iter(graph.roots))}"):
        low, high, default = outline(prediction, residual)
        values = Range(low, high)
        counts = max((2 * reach(prediction.inputs[name]) for name in prediction.variables), default=1)
        facts = LeafFacts(values, default, values.width / (2 * counts) or default)
        return plan_expressions(graph, dict.fromkeys(graph.leaves, facts), parameters, supplier)
