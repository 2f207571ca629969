"""What the template of several signals is given. A path holds the routines of all of them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from mcufit.cgen.helpers import Helpers, placed
from mcufit.cgen.window.frames import suffix_of
from mcufit.cgen.window.loops import join, ring_opening
from mcufit.cgen.window.paths import CodePath, TaskFunction, helpers_of, instruction_sets, task_functions
from mcufit.cgen.window.source import StackCopy, described
from mcufit.cgen.window.statements import Printer
from mcufit.cores import Isa
from mcufit.fits.window.fitted import Fitted
from mcufit.fits.window.plan import WindowPlan
from mcufit.ir.ops import Program
from mcufit.schedule.mix_choices import best_mixes
from mcufit.schedule.products import products_program
from mcufit.schedule.routines import Schedule, Task, scalar, tuned_together
from mcufit.schedule.signals import ProductGroup, SignalGroup, frames_copy, product_groups, signal_groups
from mcufit.schedule.source import array_source, ring_source
from mcufit.schedule.stream import Stream


class SignalCode(NamedTuple):
    """One signal. `shared` is the suffix of the routines and types that it has in common with its like."""

    name: str
    place: int  # in a frame
    shared: str
    plan: WindowPlan
    is_squared: bool


def signals_context(fitted: Fitted, optimize: str, use: Helpers) -> dict[str, Any]:
    """`use` has the helpers of the code that all paths share."""
    groups, products = signal_groups(fitted, optimize), product_groups(fitted)
    schedulers, first = [group.scheduler for group in groups], groups[0].scheduler
    tuned = tuned_together(schedulers, instruction_sets(first.plan, use.options))
    schedules: dict[Isa | None, list[Schedule]] = {None: [scheduler.portable() for scheduler in schedulers]}
    schedules |= {isa: [each[isa] for each in tuned] for isa in tuned[0]}
    paths = []
    for isa, own in schedules.items():
        helpers = helpers_of(first.plan, use.prefix, use.options)
        routines = [each for pair in zip(groups, own, strict=True) for each in _of_group(*pair, isa, helpers)]
        routines += _of_products(products, isa, optimize, helpers, wraps=Task.WRAPPED in own[0])
        paths.append(CodePath(isa, routines, helpers))
    elements, copy = fitted.length * fitted.stride, None
    tuned_use = helpers_of(first.plan, use.prefix, use.options, samples=elements)
    if paths[1:] and (ring := frames_copy(fitted, optimize)):
        block = ring.block(elements, optimize)
        copy = StackCopy(
            ring.copy_length(elements, optimize), block, join(ring, block, tuned[0], tuned_use, "join"), ""
        )
    places = list(fitted.signals)
    signals = [
        SignalCode(name, places.index(name), _shared(group), plan, group.scheduler.dropped is not None)
        for group in groups
        for name, plan in group.plans.items()
    ]
    level_types = {
        _shared(group): Stream(group.scheduler.plan, None, group.scheduler.dropped).fields
        for group in groups
        if first.stream
    }
    signals.sort(key=lambda signal: signal.place)
    return {
        "signals": signals,
        "groups": {_shared(group): group for group in groups},
        "products": products,
        "paths": paths,
        "copy": copy,
        "level_types": level_types,
        "levels": {
            f"of_{each.name}.{name}": None for each in signals for name in level_types.get(each.shared, ())
        },
        "use": use,
        "tuned_use": tuned_use,
        "placed": placed,
        "described": described,
    }


def _shared(group: SignalGroup) -> str:
    return suffix_of(next(iter(group.plans)))


def _of_group(group: SignalGroup, schedule: Schedule, isa: Isa | None, use: Helpers) -> Iterator[TaskFunction]:
    """The sums are shared, but each signal has its own mix."""
    scheduler = group.scheduler
    printer = Printer(isa, scheduler.plan.signal, use, _shared(group))
    yield from task_functions(
        scheduler, {task: each for task, each in schedule.items() if task is not Task.MIX}, printer
    )
    for name, plan in group.plans.items():
        for mix in task_functions(scheduler, {Task.MIX: Program("", sum(best_mixes(plan, isa), ()))}, printer):
            yield mix._replace(suffix=suffix_of(name))


def _of_products(
    products: Sequence[ProductGroup], isa: Isa | None, optimize: str, use: Helpers, *, wraps: bool
) -> Iterator[TaskFunction]:
    for number, (plan, other, distance, _) in enumerate(products, 1):
        printer = Printer(scalar(isa), plan.signal, use, f"_for_products{number}")
        for task, source in {
            "array": array_source(plan),
            **({"wrapped": ring_source(plan)} if wraps else {}),
        }.items():
            program = products_program(plan, other, distance, scalar(isa), optimize, source)
            lines = ring_opening(program, source, 1, isa, use)
            lines += printer.statements(program, "", "sums", stride=source.stride)
            yield TaskFunction(f"products_{task}", "", lines, None, False, str(number))
