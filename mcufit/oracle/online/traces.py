"""Standard errors and spreads over a recording, as a report draws them. numpy finds them."""

from collections.abc import Mapping
from contextlib import suppress
from math import ceil

import numpy as np

from mcufit.errors import McufitError
from mcufit.exact.expression import dotted
from mcufit.fits.online.plan import OnlinePlan
from mcufit.fits.online.requests import OutputReader
from mcufit.fits.online.trust import Limit, SpreadLimit, stderr_limit
from mcufit.kernel import Counts, Trace
from mcufit.oracle.online.refit import LONG
from mcufit.oracle.online.replay import OnlineReplay
from mcufit.oracle.online.rolling import RollingReference
from mcufit.outputs.grammar import requests_of
from mcufit.spec.model import OutputRequest

_MOST_POINTS = 2000


def traces_of(plan: OnlinePlan, counts: Counts) -> list[Trace]:
    """Of each output that could have a `max_stderr`, or else of each coefficient; and of each `min_spread`."""
    reader, basis = OutputReader(plan.spec, plan.basis), plan.basis

    def of_outputs(requests: Mapping[str, OutputRequest]) -> list[Limit]:
        found: list[Limit] = []
        for name, request in requests.items():
            with suppress(McufitError):  # it has no standard error
                found.append(stderr_limit(plan.spec, basis, reader, name, request))
        return found

    coefficients = [dotted(target.name, term.name) for target in basis.targets for term in basis.terms]
    limits = of_outputs(plan.asked) or of_outputs(requests_of({}, coefficients))
    limits += [each for each in plan.limits if isinstance(each, SpreadLimit)]
    if not limits:
        return []
    replay = OnlineReplay(plan, counts, for_results=True)
    reference, recorded = RollingReference(plan, replay.pushed), replay.groups[-1].rows
    assert recorded is not None
    shown, parts = np.arange(len(recorded))[:: -ceil(len(recorded) / _MOST_POINTS)][::-1], []
    for block in reference.blocks():
        if len(ends := shown[(block.start <= shown) & (shown < block.stop)]):
            for precision in (np.float64, LONG):  # the slower only where doubles cannot tell
                reference.precision = precision
                part = [each.value for each in reference.measures(limits, ends, reference.fits(ends))]
                if not np.isnan(part).any():
                    break
            parts.append(part)
    return [
        Trace(
            f"The {'spread' if isinstance(each, SpreadLimit) else 'standard error'} of {each.name}",
            each.unit,
            (recorded[shown] + 1).tolist(),
            np.where(np.isfinite(values), values, np.nan).astype(float).tolist(),
            float(each.bound) or None,
            isinstance(each, SpreadLimit),
        )
        for each, values in zip(limits, np.hstack(parts), strict=True)
    ]
