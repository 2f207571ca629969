"""An online fit's C, and what its templates are given."""

import struct
from functools import partial
from typing import Any

from mcufit.cgen.helpers import Helpers
from mcufit.cgen.integers import PRODUCTS, Unrolled, body, declaration
from mcufit.cgen.render import render_kernel
from mcufit.exact.scale import floor_log2
from mcufit.fits.online.basis import Variable
from mcufit.fits.online.plan import OnlinePlan
from mcufit.fits.online.saved import ModelLayout
from mcufit.kernel import Interface, Options
from mcufit.lowering.online import OnlineSteps
from mcufit.spec.document import SpecFile

MAX_UNROLLED = {"all": 5, "mainline": 12}
"""For these cores, up to so many terms, the certified solve is written out. It grows with the terms' cube."""


def online_files(source: SpecFile, interface: Interface, plan: OnlinePlan, options: Options) -> dict[str, str]:
    unroll = Unrolled.LONG_TOO
    if plan.spec.optimize == "size":
        trial = _context(plan, options, Unrolled.ALL)
        render_kernel(source, interface, options, **trial)
        unroll = _smallest(trial["use"])
    return render_kernel(source, interface, options, **_context(plan, options, unroll))


def _smallest(use: Helpers) -> Unrolled:
    """Loops, if enough products are unrolled to pay for them, and for the arrays that they keep in memory.

    The numbers come from the flash of random kernels on Cortex-M4, where an unrolled product is smallest.
    """
    unrolled, looped = (sum(use.calls[f"{family}_{each}"] for each in PRODUCTS) for family in ("short", "wide"))
    if unrolled >= (6 + looped // 6 if looped else 16):
        return Unrolled.ALL_BUT_PRODUCTS
    return Unrolled.ALL if looped else Unrolled.LONG_TOO


def _context(plan: OnlinePlan, options: Options, unroll: Unrolled) -> dict[str, Any]:
    may_unroll = plan.spec.optimize == "speed" and not options.portable
    unrolls = (
        next((cores for cores, most in MAX_UNROLLED.items() if len(plan.basis.columns) <= most), "") * may_unroll
    )
    # Cramer's rule on exact sums has many narrow factors, which compilers make more of than assembly could.
    has_assembly = not options.portable and bool(plan.window.forgetting or not plan.is_closed_form)
    is_small = plan.spec.optimize == "size" and not options.portable
    use = Helpers(plan.spec.name, options, has_assembly=has_assembly, unrolls=unrolls, is_small=is_small)
    basis, layout, steps = plan.basis, ModelLayout(plan), OnlineSteps(plan)
    return {
        "plan": plan,
        "basis": basis,
        "window": plan.window,
        "layout": layout,
        "limits": plan.limits,
        "head": [f"0x{word:08X}u" for word in struct.unpack("<3I", layout.head)],
        "steps": steps,
        "solver": steps.solver,
        "work": steps.solver.work,
        "normal": plan.normal,
        "unrolls": unrolls,
        "is_small": is_small,
        "is_long": len(basis.columns) > MAX_UNROLLED["all"],
        "counters": _counters(plan),
        "legend": [_meaning(each) for each in basis.variables],
        "measured": plan.spec.measured_signals,
        "step_of": step_of,
        "use": use,
        "statements": partial(body, use=use, unroll=unroll),
        "Unrolled": Unrolled,
        "declaration": declaration,
    }


def _counters(plan: OnlinePlan) -> dict[str, str]:
    window, clock = plan.window, plan.basis.clock
    counters = [
        ("held", "rows, good or not", window.capacity),
        ("oldest", "the oldest row's place in the window", window.samples),
        ("pushes", "how often the sums were aged, up to their memory", plan.normal and plan.normal.lifts_young),
        ("origin", "the clock at the newest row", clock),
        ("started", "whether there is such a row", clock and window.forgetting),
        ("newest", "the clock at the newest inputs that wait", clock and window.lead),
        ("elapsed", "ticks since the first row", clock and window.total),
        ("waited", "inputs that wait for their samples", window.lead),
        ("turn", "whose sample comes next", window.lead > 1),
    ]
    return {name: meaning for name, meaning, needed in counters if needed}


def step_of(variable: Variable) -> str:
    """Of a transform."""
    return f"2^{floor_log2(variable.channel.scale)}"


def _meaning(variable: Variable) -> str:
    centre = f" {'-' if variable.centre > 0 else '+'} {abs(variable.centre)}" if variable.centre else ""
    name = f"the steps of {variable.transform.text}" if variable.transform else variable.field
    return f"{variable.symbol} = {name}{' - origin' if variable.span else centre}"
