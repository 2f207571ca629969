"""A trained curve beside its table, as a report draws it."""

from collections.abc import Mapping, Sequence

import numpy as np

from mcufit.fits.trained.curve import PREDICTION, centre
from mcufit.fits.trained.fitting import TableFit
from mcufit.fits.trained.plan import CurvePlan
from mcufit.kernel import Axis, Output, View
from mcufit.spec.channel import Input

_CURVE_POINTS = 400


def views_of(
    inputs: Mapping[str, Input], fields: Sequence[tuple[Output, CurvePlan]], fit: TableFit | None
) -> list[View]:
    """Each output that follows the prediction: against the input if there is one, and otherwise row by row."""
    views = []
    for output, plan in fields:
        if not plan.curve.uses_prediction:
            continue
        if fit is None:
            held = ", with the other inputs at the middle of their ranges" * (len(inputs) > 1)
            views += [
                View(
                    f"{output.name} over the range of {name}{held}",
                    Axis(name, inputs[name].unit),
                    Axis(output.name, output.unit),
                    curve=_sweep(inputs, name, plan),
                )
                for name in plan.curve.variables
            ]
            continue
        in_rows = fit.output_in_rows(plan.curve.output, plan.curve.coefficients)
        measured, fitted = (values.tolist() for values in in_rows)
        label = fit.rows.target_name if output.name == output.expression == PREDICTION else output.name
        title = f"{label} in the {len(measured):,} rows fitted from {fit.rows.path.name}"
        up = Axis(label, output.unit, measured)
        if len(inputs) == 1:
            ((name, values),) = fit.values.items()
            across = Axis(name, inputs[name].unit, values.tolist())
            views.append(View(title, across, up, fitted, _sweep(inputs, name, plan)))
        else:
            views.append(View(title, Axis(f"fitted {label}", output.unit, fitted), up, fitted))
    return views


def _sweep(inputs: Mapping[str, Input], name: str, plan: CurvePlan) -> list[tuple[float, float]]:
    """What the C gives across one input's range."""
    channel, middle = inputs[name], {key: centre(each) for key, each in inputs.items()}
    counts = dict.fromkeys(np.rint(np.linspace(*channel.range, _CURVE_POINTS)).astype(np.int64).tolist())
    return [
        (float(channel.offset + channel.scale * count), float(plan.run({**middle, name: count}) * plan.scale))
        for count in counts
    ]
