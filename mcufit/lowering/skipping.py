"""From the coordinates of a window's kept samples to the quantities that its outputs are made from."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from mcufit.exact.interval import Interval
from mcufit.exact.printing import figure
from mcufit.exact.types import UINT64, IntType
from mcufit.fits.window.fitted import Fitted
from mcufit.fits.window.skipping.plan import Moment, Refit, Refitted, Remainder, Skipping
from mcufit.fits.window.skipping.running import sum_sizes
from mcufit.ir.integers import Integer, Statement, call, integer, stored
from mcufit.ir.procedure import Procedure, Terms
from mcufit.lowering.window_values import KNOWN, known_count, known_moment, linear_of


class RefitSteps(NamedTuple):
    """The last three are about a pass over the kept samples, in which the C gives each remainder by its name."""

    linears: Sequence[Statement]
    before: Sequence[Statement]
    each: Sequence[Statement]
    after: Sequence[Statement]


class RunningSteps(NamedTuple):
    """About the pass that finds the bad samples. Each has its counts in `frame`."""

    before: Sequence[Statement]
    if_good: Sequence[Statement]
    each: Sequence[Statement]
    after: Sequence[Statement]


def running_steps(fitted: Fitted, refit: Refit) -> RunningSteps:
    before, if_good, each, after = parts = [Procedure() for _ in RunningSteps._fields]
    word = IntType(refit.words.bits, True)
    before.remark(
        "Running sums of the counts less their centre, with zero for a bad one. Each adds up the one before."
    )
    for place, (signal, mixes) in enumerate(refit.running.items()):
        levels, suffix = refit.levels[signal], f"_{signal}" * bool(signal)
        sizes, channel = sum_sizes(levels, fitted.length, len(mixes)), levels.channel
        sums = [before.declare(stored(f"sum{k}{suffix}", (-size, size)), ()) for k, size in enumerate(sizes)]
        count = Integer(
            f"frame[{place}]", channel.range if channel.checked else channel.c_type.span, channel.c_type
        )
        if_good.assign(sums[0], [(1, (sums[0],)), (1, (count,)), (-int(levels.centre), ())])
        for earlier, later in pairwise(sums):
            each.add(later, [(1, (earlier,))])
        after.remark("Each coordinate is a combination of those sums.")
        for k, mix in enumerate(mixes):
            first = Integer(f"first[{k}]", word.span, word, _series(fitted, signal))
            after.assign(first, _mixed(mix, sums), shift=mix.shift, wraps=True)
    return RunningSteps(*(part.ops for part in parts))


def _series(fitted: Fitted, signal: str) -> str:
    return (
        f"refit->signals[{list(fitted.signals).index(signal)}]." if len(fitted.signals) > 1 else "refit->signal."
    )


def _mixed(mix: Refitted, values: Sequence[Integer]) -> Terms:
    return [
        *((factor, (each,)) for factor, each in zip(mix.multipliers, values, strict=False)),
        (mix.constant, ()),
    ]


def refit_steps(fitted: Fitted, plan: Skipping) -> RefitSteps:
    """Counts that are not checked can put any bits in a word, so only a word's type is then trusted."""
    code, word = Procedure(), IntType(plan.refit.words.bits, True)
    is_checked = all(signal.checked for signal in fitted.signals.values())

    def within(size: int) -> Interval:
        return (-size, size) if is_checked else word.span

    def mixed(mix: Refitted) -> Terms:
        span, owner = within(plan.refit.largest), _series(fitted, mix.signal)
        return _mixed(mix, [Integer(f"kept[{k}]", span, word, owner) for k in range(len(mix.multipliers))])

    for signal, own in fitted.of.items():
        for linear in own.plan.linears:
            if mix := plan.linears[signal].get(linear.name):
                if mix.multipliers:
                    code.remark(f"In steps of {figure(linear.scale)}.")
                code.assign(linear_of(fitted, signal, linear), mixed(mix), shift=mix.shift, wraps=True)
    linears, code.ops = code.ops, []

    values = {each: Integer(each.name, within(each.size), word) for each in plan.remainders}
    wanted = {moment.pair: None for moment in plan.moments.values()}
    summed = [*wanted, *dict.fromkeys((r,) for m in plan.moments.values() if m.is_centred for r in m.pair)]
    sums: dict[tuple[Remainder, ...], Integer] = {}
    for factors in summed:
        size = fitted.length * values[factors[0]].size * (values[factors[1]].size if factors[1:] else 1)
        sums[factors] = code.declare(
            stored("_".join(["sum", *(each.name for each in factors)]), (-size, size)), ()
        )
    before, code.ops = code.ops, []
    for factors, total in sums.items():
        code.add(total, [(1, tuple(values[each] for each in factors))])
    each, code.ops = code.ops, []

    if plan.moments:
        count = replace(known_count(plan), span=(1, plan.refit.skip))
        code.define("kept", [(fitted.length, ()), (-1, (count,))])
        parts: dict[Refitted, Integer] = {}
        for name, moment in plan.moments.items():
            code.note(f"{KNOWN}{name} is {moment.meaning}.")
            for mix in (mix for pair in moment.parts for mix in pair if mix not in parts):
                code.remark("A harmonic's coefficient over the root of 2, in its remainder's steps.")
                parts[mix] = code.define(f"harmonic{len(parts)}", mixed(mix), shift=mix.shift)
            _moment(code, name, moment, count, sums, parts, known_moment(fitted, name))
    return RefitSteps(linears, before, each, code.ops)


def _moment(
    code: Procedure,
    name: str,
    moment: Moment,
    count: Integer,
    sums: Mapping[tuple[Remainder, ...], Integer],
    parts: Mapping[Refitted, Integer],
    target: Integer,
) -> None:
    products: Terms = [(1, (sums[moment.pair],))]
    if moment.parts:
        waves = code.define(f"waves_{name}", [(1, (parts[left], parts[right])) for left, right in moment.parts])
        products = [*products, (1, (waves, "kept"))]
    terms: Terms = [(1, (code.define(f"products_{name}", products), "kept"))]
    if moment.is_centred:
        terms = [*terms, (-1, tuple(sums[each,] for each in moment.pair))]
    scaled = code.define(f"scaled_{name}", terms)
    factor = stored(f"factor_{name}", (min(moment.factors), max(moment.factors)))
    code.remark("This divides by what depends on the number of kept samples, and converts the steps.")
    *others, last = map(integer, moment.factors)
    if others:
        code.choose(factor, [(code.test(count, "==", k), each) for k, each in enumerate(others, 1)], last)
    terms = [(1, (scaled, factor if others else last))]
    if moment.whole_root is None:
        code.assign(target, terms, shift=moment.shift, wraps=True)
    else:
        square = code.define(
            f"square_{name}", terms, shift=moment.shift, span=moment.span, c_type=UINT64, wraps=True
        )
        code.assign(target, call("square_root", square, span=target.span))
