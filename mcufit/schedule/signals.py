"""Which of several signals share their routines: those with the same sums and the same range check."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from mcufit.cores import Isa
from mcufit.exact.interval import Interval
from mcufit.fits.window.fitted import Fitted
from mcufit.fits.window.plan import WindowPlan
from mcufit.ir.ops import Program
from mcufit.schedule.choose import Tuner, score
from mcufit.schedule.routines import Schedule, Scheduler, Task, tuned_together
from mcufit.schedule.running.neighbours import neighbours_programs
from mcufit.schedule.source import Layout, Source
from mcufit.schedule.tuning.cost import Price, price

_WORTH_PAIRING = 0.92  # of the score of two calls
_CALL = 12  # cycles
_COPY_CYCLES_A_SAMPLE = 3, 5  # on other cores, and on Armv6-M


class SignalGroup(NamedTuple):
    """One scheduler, and the plans that it serves. Their sums have the same names."""

    scheduler: Scheduler
    plans: Mapping[str, WindowPlan]
    gathered: Scheduler | None  # for one signal's samples side by side, if a window that wraps is copied so


class GroupSchedule(NamedTuple):
    """A group's programs on one instruction set. `own` has no `Task.ARRAY` where the gathered one serves."""

    own: Schedule
    gathered: Schedule | None = None
    neighbours: Program | None = None  # for two signals at once


class ProductGroup(NamedTuple):
    """Pairs that one routine multiplies: the plan of the earlier signal, and where and what the later one is."""

    plan: WindowPlan
    other: Interval
    distance: int
    places: Mapping[str, int]  # of the earlier signal in a frame, by the key of each covariance


def frames_copy(fitted: Fitted, optimize: str) -> Source | None:
    """A ring as plain samples, if a whole window of its frames is short enough to be copied to the stack."""
    ring = Source(Layout.RING, fitted.sample_type)
    is_short = ring.copy_length(fitted.length * fitted.stride, optimize) <= ring.room
    return ring if is_short and fitted.stride == len(fitted.signals) else None


def signal_groups(fitted: Fitted, optimize: str) -> list[SignalGroup]:
    alike: dict[object, list[str]] = {}
    dropped = {name: own.nonlinear.variance.dropped for name, own in fitted.of.items() if own.nonlinear.variance}
    for name, own in fitted.of.items():
        signal, sums = own.plan.signal, tuple(replace(total, name="") for total in own.plan.sums)
        alike.setdefault((signal.range, signal.missing, signal.checked, dropped.get(name), sums), []).append(name)
    are_polynomials = all(own.plan.degree is not None for own in fitted.of.values())
    slides = fitted.design.window.stream and are_polynomials and not fitted.covariances
    stream, copies = (
        Source(Layout.SLIDING, fitted.sample_type) if slides else None,
        bool(frames_copy(fitted, optimize)),
    )
    room = Source(Layout.ARRAY, fitted.sample_type).room
    gathers = optimize == "speed" and not copies and fitted.stride > 1 and fitted.length <= room
    groups = []
    for names in alike.values():
        plans = _named_alike({name: fitted.of[name].plan for name in names})
        plan = plans[names[0]]
        scheduler = Scheduler(plan, optimize, stream, False, dropped.get(names[0]), copies or gathers)
        gathered = replace(scheduler, plan=replace(plan, stride=1), stream=None) if gathers else None
        groups.append(SignalGroup(scheduler, plans, gathered))
    return groups


def group_schedules(
    groups: Sequence[SignalGroup], order: Sequence[str], isas: Sequence[Isa]
) -> dict[Isa | None, list[GroupSchedule]]:
    """The portable path's and then the tuned ones'. `order` is that of the signals in a frame."""
    found: dict[Isa | None, list[GroupSchedule]] = {
        None: [GroupSchedule(each.scheduler.portable()) for each in groups]
    }
    tuned = iter(
        tuned_together([each for group in groups for each in (group.scheduler, group.gathered) if each], isas)
    )
    for group in groups:
        own, gathered = next(tuned), next(tuned) if group.gathered else {}
        for isa, schedule in own.items():
            single = schedule[Task.ARRAY]
            neighbours = _for_neighbours(group.scheduler, isa, single) if neighbours_of(group, order) else None
            if gathered and _gathering_serves(group.scheduler.plan, isa, schedule, gathered[isa]):
                del schedule[Task.ARRAY]
            found.setdefault(isa, []).append(GroupSchedule(schedule, gathered.get(isa), neighbours))
    return found


def _gathering_serves(plan: WindowPlan, isa: Isa, strided: Schedule, gathered: Schedule) -> bool:
    """Whether an array too is best copied without its stride, so that one routine serves it and a ring."""

    def cycles(schedule: Schedule) -> float:
        tasks = schedule.keys() & {Task.ARRAY, Task.SQUARES}
        return sum(price(schedule[task], isa, plan.signal).cycles for task in tasks)

    copying = plan.length * _COPY_CYCLES_A_SAMPLE[isa is Isa.BASELINE] + 2 * _CALL
    return copying + cycles(gathered) <= cycles(strided)


def neighbours_of(group: SignalGroup, order: Sequence[str]) -> dict[str, str]:
    """Its signals that lie side by side in a frame, from an even place, each with the next."""
    pairs = zip(order[::2], order[1::2], strict=False)
    return {first: second for first, second in pairs if first in group.plans and second in group.plans}


def _for_neighbours(scheduler: Scheduler, isa: Isa, single: Program) -> Program | None:
    """A program for two signals at once, if one is better than two calls of `single`."""
    plan, optimize = scheduler.plan, scheduler.optimize
    tuner, alone = Tuner(plan, isa, fusing=False), price(single, isa, plan.signal)
    if not (programs := list(neighbours_programs(plan, isa, optimize))):
        return None
    program = min(programs, key=lambda each: score(tuner.tuned(each, tuner.loadings[:1])[0].cost, optimize))
    cost, best = min(tuner.tuned(program, tuner.loadings), key=lambda each: score(each.cost, optimize))
    paired = Price(cost.cycles, cost.size + alone.size)  # the other program may be needed as well
    twice = Price(2 * alone.cycles + _CALL, alone.size)
    return best if score(paired, optimize) < _WORTH_PAIRING * score(twice, optimize) else None


def _named_alike(plans: Mapping[str, WindowPlan]) -> Mapping[str, WindowPlan]:
    """A sum is named after its output, so those that serve several outputs are numbered."""
    names = [[total.name for total in plan.sums] for plan in plans.values()]
    if all(each == names[0] for each in names):
        return plans

    def numbered(plan: WindowPlan) -> WindowPlan:
        sums = {total.name: replace(total, name=f"row{number}") for number, total in enumerate(plan.sums, 1)}
        linears = (
            replace(each, products=tuple((factor, sums[total.name]) for factor, total in each.products))
            for each in plan.linears
        )
        return replace(plan, linears=tuple(linears))

    return {name: numbered(plan) for name, plan in plans.items()}


def product_groups(fitted: Fitted) -> list[ProductGroup]:
    names, groups = list(fitted.signals), dict[object, tuple[WindowPlan, Interval, int, dict[str, int]]]()
    for key, covariance in fitted.covariances.items():
        first, second = sorted(map(names.index, covariance.names))
        plan, other = fitted.of[names[first]].plan, fitted.signals[names[second]].range
        *_, places = groups.setdefault(
            (plan.signal.range, other, second - first), (plan, other, second - first, {})
        )
        places[key] = first
    return [ProductGroup(*each) for each in groups.values()]
