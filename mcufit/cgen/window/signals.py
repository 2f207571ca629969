"""What the template of several signals is given. A path holds the routines of all of them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from mcufit.cgen.helpers import Helpers, placed
from mcufit.cgen.window.frames import suffix_of
from mcufit.cgen.window.loops import indented, join, ring_opening
from mcufit.cgen.window.paths import (
    CodePath,
    TaskFunction,
    helpers_of,
    instruction_sets,
    task_functions,
    without_repeats,
)
from mcufit.cgen.window.source import StackCopy, described
from mcufit.cgen.window.statements import Printer
from mcufit.cores import Isa
from mcufit.fits.window.fitted import Fitted
from mcufit.fits.window.plan import WindowPlan
from mcufit.ir.ops import Program
from mcufit.schedule.mix_choices import best_mixes
from mcufit.schedule.products import products_program
from mcufit.schedule.routines import Schedule, Scheduler, Task, scalar
from mcufit.schedule.signals import (
    ProductGroup,
    SignalGroup,
    frames_copy,
    group_schedules,
    neighbours_of,
    product_groups,
    signal_groups,
)
from mcufit.schedule.source import array_source, ring_source
from mcufit.schedule.stream import Stream


class SignalCode(NamedTuple):
    """One signal. `shared` is the suffix of the routines and types that it has in common with its like."""

    name: str
    place: int  # in a frame
    shared: str
    plan: WindowPlan
    is_squared: bool
    partner: str = ""  # the next signal, if the two can be summed at once


def signals_context(fitted: Fitted, optimize: str, use: Helpers) -> dict[str, Any]:
    """`use` has the helpers of the code that all paths share."""
    groups, products = signal_groups(fitted, optimize), product_groups(fitted)
    first, places = groups[0].scheduler, list(fitted.signals)
    schedules = group_schedules(groups, places, instruction_sets(first.plan, use.options))
    paired = [group for k, group in enumerate(groups) if any(each[k].neighbours for each in schedules.values())]
    ring, paths = frames_copy(fitted, optimize), []
    for isa, own in schedules.items():
        helpers, routines = helpers_of(first.plan, use.prefix, use.options), list[TaskFunction]()
        for group, schedule in zip(groups, own, strict=True):
            printer = Printer(isa, group.scheduler.plan.signal, helpers, _shared(group))
            routines += _of_group(group, schedule.own, printer)
            if group.gathered and schedule.gathered:
                routines.append(_gathering(group.gathered, schedule.gathered, printer))
            if any(group is each for each in paired):
                routines.append(_of_neighbours(schedule.neighbours, printer))
        routines += _of_products(products, isa, optimize, helpers, wraps=not (isa and ring))
        paths.append(CodePath(isa, routines, helpers))
    elements, copy = fitted.length * fitted.stride, None
    tuned_use = helpers_of(first.plan, use.prefix, use.options, samples=elements)
    if paths[1:] and ring:
        block, length = ring.block(elements, optimize), ring.copy_length(elements, optimize)
        copy = StackCopy(length, block, join(ring, block, list(schedules)[1:], tuned_use, "join"), "")
    partners = {name: partner for group in paired for name, partner in neighbours_of(group, places).items()}
    signals = [
        SignalCode(
            name,
            places.index(name),
            _shared(group),
            plan,
            group.scheduler.dropped is not None,
            partners.get(name, ""),
        )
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
        "without_repeats": without_repeats,
    }


def _shared(group: SignalGroup) -> str:
    return suffix_of(next(iter(group.plans)))


def _of_group(group: SignalGroup, schedule: Schedule, printer: Printer) -> Iterator[TaskFunction]:
    """The sums are shared, but each signal has its own mix."""
    scheduler, isa = group.scheduler, printer.isa
    is_gathered = Task.ARRAY not in schedule
    left_out = {Task.MIX, Task.SQUARES} if is_gathered else {Task.MIX}
    yield from task_functions(
        scheduler, {task: each for task, each in schedule.items() if task not in left_out}, printer
    )
    if is_gathered and Task.SQUARES in schedule:
        lines = ["(void)samples;", "(void)sums;"]
        yield TaskFunction("squares", "Here they come with the other sums.", lines, None, False, _shared(group))
    for name, plan in group.plans.items():
        for mix in task_functions(scheduler, {Task.MIX: Program("", sum(best_mixes(plan, isa), ()))}, printer):
            yield mix._replace(suffix=suffix_of(name))


def _gathering(scheduler: Scheduler, schedule: Schedule, strided: Printer) -> TaskFunction:
    """A window that wraps is copied without its stride, and summed there."""
    use, signal, length = strided.use, scheduler.plan.signal, scheduler.plan.length
    printer = Printer(strided.isa, signal, use, f"_gathered{strided.check.suffix}")
    sums, *squares = task_functions(
        scheduler, {task: schedule[task] for task in (Task.ARRAY, Task.SQUARES) if task in schedule}, printer
    )
    gather = use("gather")
    lines = [
        f"{use.prefix}_sample_t samples[{length}] __attribute__((aligned(4)));",
        f"{gather}(samples, &ring[oldest * (size_t){use.prefix.upper()}_STRIDE], before_end);",
        f"{gather}(&samples[before_end], ring, {length}u - before_end);",
    ]
    for part in (sums, *squares):
        lines += ["{", *indented(part.lines), "}"] if squares else part.lines
    return sums._replace(
        task="wrapped",
        method=f"They are first copied to the stack. {sums.method}",
        lines=lines,
        suffix=strided.check.suffix,
    )


def _of_neighbours(program: Program | None, printer: Printer) -> TaskFunction:
    """It has no lines where two calls are as good."""
    lines = printer.statements(program, "", "sums") if program else []
    return TaskFunction("neighbours", program.method if program else "", lines, None, False, printer.check.suffix)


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
