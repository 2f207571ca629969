"""Looks for each function's slowest call in and near the oracle's scenarios. It proves nothing of other inputs."""

from collections.abc import Iterator, Mapping, Sequence
from random import Random
from typing import NamedTuple

from mcufit.cores import Isa
from mcufit.kernel import Call, Function, Kernel, Record, Role, Scenario
from mcufit.sim.executable import Cost
from mcufit.sim.simulator import Simulator

_BUDGET = 300_000  # instructions, for one function in one scenario
_CALL_OVERHEAD = 500  # the instructions that take as long to emulate as making a call does
_LEAST_CALLS = 2
_CLIMBING_BUDGET = 8 * _BUDGET
_MOST_CLIMBS = 250
_STARTS = 4
_QEMU_SLOWDOWN = 30  # it logs every instruction


class Slowest(NamedTuple):
    """The slowest call seen, and the scenario that it came from."""

    cycles: int | None
    instructions: int
    scenario: str


class Usual(NamedTuple):
    """A function's call in ordinary use."""

    call: Call
    cost: Cost


class _Found(NamedTuple):
    call: Call
    slowest: Slowest
    slots: Mapping[str, bytes]  # as the call left them
    stack: int  # 0 where the call was only timed


def slowest_seen(
    kernel: Kernel, simulator: Simulator, usual: Mapping[str, Usual], seed: int
) -> dict[str, tuple[Slowest, int]]:
    """Each function's slowest call, and the most stack that its slowest calls take.

    Time is cycles, or instructions on a core with no model. A longer block than the usual one does not count.
    """

    def found(call: Call, cost: Cost, label: str) -> _Found:
        slots = {c_type: bytes(data) for c_type, data in simulator.slots.items()}
        return _Found(call, Slowest(cost.cycles, cost.instructions, label), slots, cost.stack)

    # Each function's slowest call in each scenario.
    worst = {name: {"typical": found(call, cost, "typical")} for name, (call, cost) in usual.items()}
    labelled = [(s.label, call) for s in _scenarios(kernel, simulator, usual, seed) for call in s.calls]
    for (label, call), cost in zip(labelled, simulator.time([call for _, call in labelled]), strict=True):
        if call.function in usual and call.results <= usual[call.function].call.results:
            before = worst[call.function].get(label)
            if before is None or _time(cost) > _time(before.slowest):
                worst[call.function][label] = found(call, cost, label)
    slowest, random = {}, Random(seed)
    for name, by_label in worst.items():
        starts = sorted(by_label.values(), key=lambda each: -_time(each.slowest))[:_STARTS]
        climbed = (_climbed(simulator, kernel.function(name), start, random) for start in starts)
        stacks = [usual[name].cost.stack, *(start.stack or _stack_of(simulator, start) for start in starts)]
        slowest[name] = max(climbed, key=_time), max(stacks)
    return slowest


def _time(cost: Cost | Slowest) -> int:
    return cost.cycles or cost.instructions


def _restore(simulator: Simulator, slots: Mapping[str, bytes]) -> None:
    for c_type, data in slots.items():
        simulator.slots[c_type][:] = data


def _stack_of(simulator: Simulator, found: _Found) -> int:
    """A slow call takes a path that the usual one does not, such as a refit, and that path may be deeper."""
    _restore(simulator, found.slots)
    ((_, cost),) = simulator.measure([found.call])
    return cost.stack


def _climbed(simulator: Simulator, function: Function, start: _Found, random: Random) -> Slowest:
    """Nudge the inputs, and keep each nudge that is no quicker. A division's time depends on every bit of them."""
    call, slowest, slots, _ = start
    roles = {parameter.role for parameter in function.parameters}
    # QEMU would start afresh for each step.
    if Role.IN not in roles or Role.WRITES_SLOT in roles or simulator.core.isa is Isa.HELIUM:
        return slowest
    _restore(simulator, slots)
    for _ in range(min(_MOST_CLIMBS, _CLIMBING_BUDGET // slowest.instructions)):
        nudged = _nudged(function, call, random)
        (cost,) = simulator.time([nudged])
        if _time(cost) > _time(slowest):
            slowest = Slowest(cost.cycles, cost.instructions, slowest.scenario)
        if _time(cost) == _time(slowest):
            call = nudged
    return slowest


def _nudged(function: Function, call: Call, random: Random) -> Call:
    """With one element of one input buffer moved, by an amount of any size, within its type."""
    passed = [parameter for parameter in function.parameters if parameter.role in (Role.VALUE, Role.IN)]
    number = random.choice([number for number, parameter in enumerate(passed) if parameter.role is Role.IN])
    element, values = passed[number].element, list(call.arguments[number])
    assert element is not None
    place = random.randrange(len(values))
    c_type = element.fields[place][1] if isinstance(element, Record) else element
    reach = 1 << random.randrange(c_type.bits * 3 // 4)
    values[place] = min(max(int(values[place]) + random.randint(-reach, reach), c_type.low), c_type.high)
    return call._replace(arguments=(*call.arguments[:number], values, *call.arguments[number + 1 :]))


def _scenarios(kernel: Kernel, simulator: Simulator, usual: Mapping[str, Usual], seed: int) -> Iterator[Scenario]:
    is_on_qemu = simulator.core.isa is Isa.HELIUM
    budget, random = _BUDGET // (_QEMU_SLOWDOWN if is_on_qemu else 1), Random(seed)
    limits = {
        name: max(_LEAST_CALLS, budget // (cost.instructions + _CALL_OVERHEAD))
        for name, (_, cost) in usual.items()
    }
    for scenario in kernel.oracle.scenarios(seed):
        yield Scenario(scenario.label, _thinned(scenario.calls, limits, random))
    for scenario in kernel.oracle.timing_scenarios(seed):
        yield Scenario(scenario.label, _thinned(scenario.calls, limits, random)) if is_on_qemu else scenario


def _thinned(calls: Sequence[Call], limits: Mapping[str, int], random: Random) -> list[Call]:
    """In order, with at most so many of each function. Its first call stays, as it may initialise a slot."""
    kept = set(range(len(calls)))
    for name, limit in limits.items():
        later = [place for place, call in enumerate(calls) if call.function == name][1:]
        kept -= set(random.sample(later, max(0, len(later) + 1 - limit)))
    return [calls[place] for place in sorted(kept)]
