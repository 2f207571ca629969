"""numpy's value of an online fit's statistics, and of the outputs that are expressions in its quantities."""

from collections.abc import Callable, Mapping
from math import inf, isnan, nan

import numpy as np

from mcufit.exact.expression import Expression
from mcufit.fits.online.expressions import determination_floor
from mcufit.fits.online.fields import DeterminationField, Statistic
from mcufit.fits.online.plan import OnlinePlan
from mcufit.fits.online.precision import LEAST_FREEDOM
from mcufit.kernel import Expected
from mcufit.oracle.expressions.reference import Column, expected_columns
from mcufit.oracle.online.refit import EPSILON, Array, Refit
from mcufit.outputs.grammar import call_request
from mcufit.outputs.graph.parts import Leaf
from mcufit.spec.model import OutputRequest


def quantity_requests(plan: OnlinePlan) -> dict[str, OutputRequest]:
    """The outputs, and each quantity of their expressions as if it were one."""
    return dict(plan.asked) | {
        leaf.key: OutputRequest.model_construct(value=Expression(leaf.text, leaf.node))
        if leaf.is_linear
        else call_request(leaf.node)
        for leaf in (plan.computed.graph.leaves if plan.computed else ())
    }


def expected_statistic(
    field: Statistic, plan: OnlinePlan, signal: str, fit: Refit, form: Callable[[], Array]
) -> Expected:
    """`form` gives a standard error's weight on the intercept, and then on each other coefficient."""
    if fit.disturbance == inf:
        return Expected(0.0, inf, may_be_none=True)
    doubt = fit.residual_error
    if isinstance(field, DeterminationField):
        floor = float(determination_floor(plan.basis.target_of([signal])))
        if fit.deviation + doubt < floor / 2:
            return Expected(None)
        size = max(fit.deviation, floor / 2)
        return Expected(
            1 - (fit.residual / size) ** 2, 4 * (doubt / size + EPSILON), fit.deviation - doubt < floor
        )
    freedom, least = fit.aged - len(plan.basis.terms), 2 * float(LEAST_FREEDOM)
    if freedom <= 0:
        return Expected(None)
    gain = fit.leverage(form()) / freedom
    variance = gain * fit.residual**2
    tolerance = gain * doubt * (2 * fit.residual + doubt) + variance * 64 * EPSILON * fit.aged / freedom
    is_vast = variance + tolerance + float(field.output.max_error) >= field.output.high
    return Expected(variance, tolerance, freedom < least or is_vast)


def expected_outputs(plan: OnlinePlan, found: Mapping[str, Expected], counts: Mapping[str, int]) -> list[Expected]:
    """From the quantities, and the counts of the parameters and inputs."""
    assert plan.computed

    def quantity(leaf: Leaf) -> Column:
        value, tolerance, may_be_none = found[leaf.key]
        return np.float64(nan if value is None else value), tolerance, may_be_none

    columns = expected_columns(plan.computed, quantity, plan.given, counts)
    computed = {
        name: Expected(None if isnan(value) else float(value), float(tolerance), bool(may_be_none))
        for name, (value, tolerance, may_be_none) in columns.items()
    }
    return [computed[name] if name in computed else found[name] for name in plan.asked]
