"""What an online fit's templates are given."""

import struct
from functools import partial
from typing import Any

from mcufit.cgen.helpers import Helpers
from mcufit.cgen.integers import body, declaration
from mcufit.fits.online.basis import Variable
from mcufit.fits.online.plan import OnlinePlan
from mcufit.fits.online.saved import ModelLayout
from mcufit.kernel import Options
from mcufit.lowering.online import OnlineSteps


def template_context(plan: OnlinePlan, options: Options) -> dict[str, Any]:
    use = Helpers(plan.spec.name, options)
    basis, layout, steps = plan.basis, ModelLayout(plan), OnlineSteps(plan)
    return {
        "plan": plan,
        "basis": basis,
        "window": plan.window,
        "layout": layout,
        "head": [f"0x{word:08X}u" for word in struct.unpack("<3I", layout.head)],
        "steps": steps,
        "work": steps.elimination,
        "counters": _counters(plan),
        "legend": [_meaning(each) for each in (*basis.inputs, basis.signal)],
        "use": use,
        "statements": partial(body, use=use, unroll=plan.spec.optimize == "speed"),
        "declaration": declaration,
    }


def _counters(plan: OnlinePlan) -> dict[str, str]:
    window, clock = plan.window, plan.basis.clock
    counters = [
        ("held", "rows, good or not", window.capacity),
        ("oldest", "the oldest row's place in the window", window.samples),
        ("origin", "the clock at the newest row", clock),
        ("started", "whether there is such a row", clock and window.forgetting),
        ("newest", "the clock at the newest inputs that wait", clock and window.lead),
        ("elapsed", "ticks since the first row", clock and window.total),
        ("waited", "inputs that wait for their samples", window.lead),
        ("turn", "whose sample comes next", window.lead > 1),
    ]
    return {name: meaning for name, meaning, needed in counters if needed}


def _meaning(variable: Variable) -> str:
    centre = f" {'-' if variable.centre > 0 else '+'} {abs(variable.centre)}" if variable.centre else ""
    return f"{variable.symbol} = {variable.field}{' - origin' if variable.span else centre}"
