"""The outputs of many fits at once. An output that is not known here is left to `OnlineReference`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mcufit.batch import Flags, Floats, Integers
from mcufit.exact.expression import Apply, Node, bare, dotted, evaluate, symbols_of, walk
from mcufit.fits.online.plan import OnlinePlan
from mcufit.kernel import Output
from mcufit.oracle.expressions.reference import expected_columns
from mcufit.oracle.online.columns import LONGS, physical
from mcufit.oracle.online.expressions import quantity_requests
from mcufit.oracle.online.outputs import signal_of
from mcufit.oracle.online.refit import EPSILON, LONG, LONG_EPSILON
from mcufit.oracle.online.rolling import Estimate, RollingFits, RollingReference

# How much of an output's bound the error here may be: in doubles, and once there is nothing finer to try.
_SHARE, _LAST_SHARE = 1 / 256, 1 / 4


@np.errstate(all="ignore")
def outputs_of(
    plan: OnlinePlan,
    reference: RollingReference,
    fits: Mapping[str, RollingFits],
    points: Integers,
    parameters: Integers,
) -> tuple[Floats, Floats, Flags] | None:
    """Each fit's outputs at its point, with NaN for NONE; their errors; and where all are known well enough."""
    given = dict(zip(plan.spec.inputs, points.T, strict=True)) | dict(
        zip(plan.spec.parameters, parameters.T, strict=True)
    )
    known: dict[str, Estimate] = {name: (physical(each, given[name]), 0.0) for name, each in plan.given.items()}
    for name, each in fits.items():
        known |= {dotted(name, key): value for key, value in _quantities(plan, reference, each, points).items()}
        known["rows()"] = each.rows, None
    is_known = np.all([np.isfinite(each.doubt) for each in fits.values()], axis=0)
    requests, found = quantity_requests(plan), {}
    for call in reference.single.outputs.fit_calls if not plan.basis.clock else ():
        point = _estimated(call.arguments[0], known)
        assert point
        terms = [np.ones(len(points))] * plan.basis.intercept + reference.single.columns.terms_at(point[0])
        known[str(call)] = fits[signal_of(call)].at(np.vstack(np.broadcast_arrays(*terms)))
    for field in plan.fields:
        output, request = field.output, requests[field.output.name]
        if estimate := _estimated(root := request.value.root, known):
            value = estimate[0].astype(float)
            error = estimate[1] + np.abs(estimate[0] - value).astype(float)
            is_known &= (float(output.low) <= value) & (value <= float(output.high))
        elif estimate := _time_to(root, -1 if request.direction == "falling" else 1, output, known):
            value, error = estimate
        else:
            return None
        found[output.name] = value, error, np.False_
    if plan.computed:
        is_known &= np.isfinite([error for _, error, _ in found.values()]).all(axis=0)
        found |= expected_columns(plan.computed, lambda leaf: found[leaf.key], plan.given, given)
    for output in plan.outputs:
        value, error, may_be_none = found[output.name]
        is_known &= error <= float(output.max_error) * (_LAST_SHARE if reference.precision is LONG else _SHARE)
        is_known &= np.isnan(value) | ~may_be_none
    values, errors = (np.column_stack([found[name][k] for name in plan.asked]).astype(float) for k in (0, 1))
    return values, errors, is_known


def _quantities(
    plan: OnlinePlan, reference: RollingReference, fits: RollingFits, points: Integers
) -> dict[str, Estimate]:
    spec, terms = plan.spec, plan.basis.terms
    known = {"prediction": fits.at(reference.columns(points)), "residual_rms()": fits.residual}
    if not spec.outputs:
        return known
    for term, unit in zip(terms, np.eye(len(terms))[:, :, None], strict=True):
        known[term.name] = fits.at(unit) if spec.model.intercept and unit[0] else fits.along(unit)
    if plan.basis.axis:
        rates = [np.zeros(len(points))] * spec.model.intercept + reference.single.columns.rates(points)
        known["slope()"] = fits.along(np.vstack(rates))
    return known


def _named(node: Node) -> Node:
    """With each call that takes no argument as a name, and each of fit() too."""
    if not isinstance(node, Apply) or bare(node.function) == "fit":
        return str(node) if isinstance(node, Apply) else node
    return Apply(node.function, tuple(map(_named, node.arguments))) if node.arguments else f"{node.function}()"


def _estimated(root: Node, known: dict[str, Estimate]) -> Estimate | None:
    """An expression's values, and what the errors of its parts can do to them. None if a part is not known."""
    used, rows = symbols_of(root := _named(root)), len(known["rows()"][0])
    names = used.names - LONGS.constants.keys()
    if names - known.keys() or used.functions - LONGS.functions.keys():
        return None
    parts: dict[str, Any] = {name: known[name][0].astype(LONG) for name in names}
    value, error = evaluate(root, LONGS, parts) + np.zeros(rows, LONG), np.zeros(rows)
    for name in names:
        if (doubt := known[name][1]) is not None:  # or it is a whole number
            step = doubt + 16 * LONG_EPSILON * np.abs(parts[name])
            moved = (evaluate(root, LONGS, parts | {name: parts[name] + side}) for side in (step, -step))
            error += sum(np.abs(each - value).astype(float) for each in moved)
    return value, error


def _time_to(root: Node, sign: int, output: Output, known: dict[str, Estimate]) -> Estimate | None:
    """For a constant times `time_to(level)`. The error is infinite where the answer is near a change of case."""
    calls = [node for node in walk(root) if isinstance(node, Apply) and bare(node.function) == "time_to"]
    prediction, slope = (dotted(signal_of(root), name) for name in ("prediction", "slope()"))
    if len(calls) != 1 or slope not in known or (factor := _factor(root, calls[0])) is None:
        return None
    if not (distance := _estimated(Apply("-", (calls[0].arguments[0], prediction)), known)):
        return None
    gap, gap_error = sign * distance[0].astype(float), distance[1]
    rate, rate_error = sign * known[slope][0] / factor, known[slope][1] / factor
    time, horizon = gap / rate, float(output.high)
    error = 2 * (gap_error + time * rate_error) / rate + 4 * EPSILON * time
    margin = float(output.max_error)
    passed = gap < -gap_error
    never = gap - gap_error > np.maximum(rate + rate_error, 0) * (horizon + margin)
    arrives = (gap > gap_error) & (rate > 2 * rate_error) & (time + error < horizon - margin)
    return np.select([passed, never], [0, np.nan], time), np.select([passed | never, arrives], [0, error], np.inf)


def _factor(root: Node, call: Apply) -> float | None:
    """The positive constant that the call is multiplied by, if that is all the expression does."""
    if root == call:
        return 1.0
    if not isinstance(root, Apply) or root.function not in ("*", "/"):
        return None
    inner, other = (
        root.arguments if root.function == "/" or call in walk(root.arguments[0]) else root.arguments[::-1]
    )
    used = symbols_of(other)
    if used.names - LONGS.constants.keys() or used.functions - LONGS.functions.keys():
        return None
    factor, constant = _factor(inner, call), float(evaluate(other, LONGS, {}))
    return None if factor is None or constant <= 0 else factor * constant ** (1 if root.function == "*" else -1)
