"""Rows that lie on a spec's own model, as those must that are to pass its limits of trust."""

from collections.abc import Sequence

import numpy as np

from mcufit.exact.types import INT32
from mcufit.fits.online.plan import OnlinePlan
from mcufit.oracle.online.columns import Columns
from mcufit.oracle.online.refit import Array

_NEWTON_STEPS = 12


@np.errstate(all="ignore")
def on_the_model(plan: OnlinePlan, rows: Sequence[Sequence[int]]) -> list[list[int]]:
    """The rows, each moved onto the fit of them all: by its samples, or by the inputs of a computed signal.

    A row that cannot get there within the ranges is left out, unless a `lead` ties it to another.
    """
    basis, columns, table, width = plan.basis, Columns(plan), np.array(rows, float), len(plan.basis.inputs)
    if basis.clock:
        clock = basis.inputs.index(basis.clock)
        table[:, clock] = [INT32.wrap(row[clock] - rows[-1][clock]) for row in rows]
    channels = [each.channel for each in (*basis.inputs, *basis.samples)]
    computed = basis.inputs_in(*(each.value for each in basis.targets))
    moved = [basis.inputs.index(each) for each in computed if each not in basis.regressors]
    moved = [*(moved or map(basis.inputs.index, computed)), *range(width, len(channels))]
    low, high = np.array([channels[k].range for k in moved]).T

    def sides(counts: Array) -> tuple[Array, Array]:
        terms = np.roll(columns.terms(counts[:, :width]), plan.window.lead, axis=0)
        signals = np.column_stack(list(columns.signals(counts[:, :width], counts[:, width:]).values()))
        return np.hstack([np.ones((len(counts), int(basis.intercept))), terms]).astype(float), signals.astype(
            float
        )

    x, y = sides(table)
    lengths = np.linalg.norm(x, axis=0) + 1e-300
    if not np.isfinite([*lengths, y.sum()]).all():
        return list(map(list, rows))
    coefficients = np.linalg.lstsq(x / lengths, y)[0] / lengths[:, None]

    def misses(counts: Array) -> Array:
        x, y = sides(counts)
        return y - x @ coefficients

    for _ in range(_NEWTON_STEPS):
        miss, slopes = misses(table), []
        for k in moved:
            inwards = np.where(table[:, k] + 1 > channels[k].high, -1, 1)[:, None]
            slopes.append((misses(table + inwards * np.eye(len(channels))[k]) - miss) * inwards)
        steps = (np.linalg.pinv(np.nan_to_num(np.stack(slopes, axis=2))) @ np.nan_to_num(miss)[:, :, None])[
            :, :, 0
        ]
        table[:, moved] = np.clip(np.rint(table[:, moved] - steps), low, high)
    is_kept = (np.abs(steps) <= 1).all(axis=1) | bool(plan.window.lead)
    return [
        [channels[k].reading_near(int(new[k])) if k in moved else count for k, count in enumerate(row)]
        for row, new, kept in zip(rows, table, is_kept, strict=True)
        if kept
    ]
