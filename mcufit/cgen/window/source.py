"""What a window's templates are given."""

from typing import Any, NamedTuple

from mcufit.cgen.helpers import Helpers, placed
from mcufit.cgen.ranges import BitCheck
from mcufit.cgen.window.loops import join
from mcufit.cgen.window.paths import CodePath, helpers_of, without_repeats
from mcufit.exact.printing import figure
from mcufit.fits.window.plan import Sum, WindowPlan
from mcufit.schedule.routines import Scheduler, Task
from mcufit.schedule.source import Layout
from mcufit.schedule.stream import Stream

_ENTRIES = "array", "wrapped", "history", "levels"


class StackCopy(NamedTuple):
    """Of a window that wraps: its samples, how many are copied at a time, and the helper that does it."""

    length: int
    block: int
    join: str
    condition: str  # under which it serves, unless all tuned paths use it


def template_context(
    scheduler: Scheduler, paths: list[CodePath], use: Helpers, *, is_linear: bool
) -> dict[str, Any]:
    """`use` has the helpers of the code that all paths share."""
    plan, optimize, ring, tasks = (
        scheduler.plan,
        scheduler.optimize,
        scheduler.source(Task.WRAPPED),
        ["array", *paths[0].tasks],
    )
    layout = scheduler.stream and scheduler.stream.layout
    tuned_use, copy = helpers_of(plan, use.prefix, use.options), None
    if copying := [path for path in paths if "wrapped" not in path.tasks]:
        block, length = ring.block(plan.length, optimize), ring.copy_length(plan.length, optimize)
        condition = "" if copying == paths[1:] else copying[-1].condition
        copy = StackCopy(
            length, block, join(ring, block, [path.isa for path in copying], tuned_use, "join"), condition
        )
    in_runs = layout in (Layout.SLIDING, Layout.ARRAY) and optimize == "speed" and plan.stride == 1 and is_linear
    entries = [task for task in _ENTRIES if task in tasks]
    prototypes = [f"fit_{task}" for task in entries]
    inner: list[str] = []  # no public function calls these
    if not scheduler.fusing:
        inner += [
            f"sum_{task}" for task in (*entries, "squares") if task in tasks and not (copy and task == "wrapped")
        ]
        inner += ["mix", "finish"]
    if layout:
        prototypes += (
            ["out_of_range"] * plan.signal.is_guarded
            + ["slide"] * ("slide" in tasks)
            + ["store"]
            + ["filter_run"] * in_runs
        )
    return {
        "plan": plan,
        "paths": paths,
        "fusing": scheduler.fusing,
        "guarded": plan.signal.is_guarded,
        "taints": plan.signal.is_guarded,
        "stores_frames": False,
        "spacing": 1,
        "level_types": {},
        "squared": scheduler.dropped is not None,
        "frames": f" * (size_t){use.prefix.upper()}_STRIDE" * (plan.stride > 1),
        "entries": entries,
        "prototypes": prototypes,
        "inner_prototypes": inner,
        # These are large, and have two callers.
        "apart": ["finish"] * (not is_linear) + ["fit_wrapped"] * (scheduler.stream == ring),
        "copy": copy,
        "ring_stands_alone": optimize == "size" and not copy,
        "levels": Stream(plan, None, scheduler.dropped).fields if layout is Layout.SLIDING else {},
        "mirrored": layout is Layout.ARRAY,
        "in_runs": in_runs,
        "use": use,
        "tuned_use": tuned_use,
        "placed": placed,
        "check": BitCheck(plan.signal, use),
        "described": described,
        "without_repeats": without_repeats,
    }


def described(plan: WindowPlan, total: Sum) -> str:
    """Its range and weights, and its worth in each output, which over that field's scale is a multiplier."""
    weights = ", ".join(map(str, total.weights[:3])) + f", ..., {total.weights[-1]}" * bool(total.weights[3:])
    start = f" and a start of {total.start}" * bool(total.start)
    shares = [
        f"{figure(multiplier * linear.scale / (1 << linear.shift))} to {linear.name}"
        for linear in plan.linears
        for multiplier, each in linear.products
        if multiplier and each.name == total.name
    ]
    return f"{total.span[0]} to {total.span[1]}, with weights {weights}{start}; each unit adds {', '.join(shares)}"
