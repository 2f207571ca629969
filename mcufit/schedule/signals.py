"""Which of several signals share their routines: those with the same sums and the same range check."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from mcufit.exact.interval import Interval
from mcufit.fits.window.fitted import Fitted
from mcufit.fits.window.plan import WindowPlan
from mcufit.schedule.routines import Scheduler
from mcufit.schedule.source import Layout, Source


class SignalGroup(NamedTuple):
    """One scheduler, and the plans that it serves. Their sums have the same names."""

    scheduler: Scheduler
    plans: Mapping[str, WindowPlan]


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
    groups = []
    for names in alike.values():
        plans = _named_alike({name: fitted.of[name].plan for name in names})
        groups.append(
            SignalGroup(Scheduler(plans[names[0]], optimize, stream, False, dropped.get(names[0]), copies), plans)
        )
    return groups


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
