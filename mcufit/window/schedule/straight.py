"""Straight-line code for a short window's network, with the weights in its instructions."""

from collections.abc import Iterator
from contextlib import suppress

from mcufit.cores import Isa
from mcufit.fixed.types import UINT16
from mcufit.window.plan import Plan
from mcufit.window.schedule.builder import UnfitError, Value
from mcufit.window.schedule.constants import with_shared_constants
from mcufit.window.schedule.network import Kind, Network
from mcufit.window.schedule.ops import Program
from mcufit.window.schedule.ordering import Step, steps_of
from mcufit.window.schedule.packing import in_words, twin_weights, with_twins
from mcufit.window.schedule.reader import FORWARD, Reader, has_pairs


def straight_programs(plan: Plan, isa: Isa, network: Network) -> Iterator[Program]:
    networks = {"": network}
    if isa is Isa.BASELINE:
        with suppress(UnfitError):
            networks = {", two weights to a constant": with_twins(network)}
    for method, each in list(networks.items()) if has_pairs(plan) else ():
        low, high = plan.signal.range
        capacity = UINT16.high // max(high, 1) if low >= 0 else 0
        if isa is Isa.BASELINE and low < 0:  # its signed loads take three cycles
            networks[f"{method}, two samples to a load"] = in_words(each, plan.length, folding=False, capacity=0)
        with suppress(UnfitError):
            networks[f"{method}, folded two at a time"] = in_words(
                each, plan.length, folding=True, capacity=capacity
            )
    for method, each in networks.items():
        for steps in dict.fromkeys(tuple(steps_of(each, eager=eager)) for eager in (True, False)):
            with suppress(UnfitError):
                yield with_shared_constants(_Writer(plan, isa, each).write(steps, method), isa)


class _Writer:
    def __init__(self, plan: Plan, isa: Isa, network: Network) -> None:
        self.code, self.plan, self.nodes = Reader(plan, isa), plan, network.nodes
        self.sums = dict(zip(network.rows, plan.sums, strict=True))
        self.values: dict[int, Value] = {}
        self.borrowed: dict[int, tuple[Value, Value]] = {}  # the lanes of words that were subtracted whole

    def write(self, steps: tuple[Step, ...], method: str) -> Program:
        code = self.code
        code.point(FORWARD, 0)
        loads = [step.node for step in steps if self.nodes[step.node].kind in (Kind.SAMPLE, Kind.WORD)]
        read = {
            self.nodes[node].oldest + k for node in loads for k in range(1 + (self.nodes[node].kind is Kind.WORD))
        }
        for index in sorted(set(range(self.plan.length)) - read) if code.guarding else ():
            code.sample(index)
        finished: list[int] = []
        for step in steps:
            self.values[step.node] = self._value(step)
            finished += [step.node] * (step.completes and step.node in self.sums)
            if step.node in loads[-1:]:
                code.refuse_strays()
            # The result may share its memory with the samples.
            while finished and loads[-1] in self.values:
                row = finished.pop(0)
                code.store(self.sums[row], self.values[row])
        folded = any(node.kind in (Kind.FOLD, Kind.WORD_FOLD) for node in self.nodes)
        return code.program(f"{'Folded samples' if folded else 'Samples'} times their weights{method}.")

    def _value(self, step: Step) -> Value:
        code, (kind, terms, oldest) = self.code, self.nodes[step.node]
        name = f"{_STEMS.get(kind, 'fold')}{step.node - self.plan.length}"
        if step.source is not None:
            return self._grown(step.node, name, terms[step.source], self.values[step.source])
        sources = [self.values[source] for source in terms]
        match kind:
            case Kind.SAMPLE:
                return code.sample(oldest)
            case Kind.WORD:
                return code.pair(oldest)
            case Kind.FOLD:
                return code.add(name, sources[0], [*terms.values()][1], sources[1])
            case Kind.WORD_FOLD:
                return self._word_fold(step.node, name, *map(str, sources), subtract=-1 in terms.values())
            case Kind.LOW_LANE | Kind.HIGH_LANE:
                high = kind is Kind.HIGH_LANE
                lanes = self.borrowed.get(next(iter(terms)))
                lane = lanes[high] if lanes else code.lane(str(sources[0]), high=high)
                return lane if high and code.isa is not Isa.BASELINE else code.named(f"lane{step.node}", lane)
            case Kind.LOW_TWIN:
                return code.add(name, sources[0], -(1 << 16), f"{sources[0]}_high")
            case Kind.HIGH_TWIN:
                return f"{sources[0]}_high"
        return code.set(name, self.sums[step.node].start)

    def _grown(self, node: int, name: str, factor: int, source: Value) -> Value:
        code, kind, so_far = self.code, self.nodes[node].kind, self.values.get(node)
        if kind is Kind.WORD_TOTAL:
            return code.packed(name, str(so_far), str(source)) if so_far else source
        if kind is Kind.TWINS:
            return self._twins(name, factor, source)
        start = 0
        if total := self.sums.get(node):
            name, start = f"sum_{total.name}", total.start
        if not (so_far or start) and factor == 1:
            return source
        return code.add(name, so_far or start, factor, source)

    def _word_fold(self, node: int, name: str, left: str, right: str, *, subtract: bool) -> str:
        code = self.code
        if code.isa is Isa.DSP or not subtract:
            return code.packed(name, left, right, subtract=subtract)
        self.borrowed[node] = code.lane_differences(name, left, right)
        return name

    def _twins(self, name: str, factor: int, source: Value) -> str:
        """The constant is positive in its low half, so that the shift gives the high half exactly."""
        code, high_name = self.code, f"{name}_high"
        low, high = twin_weights(factor)
        sign = 1 if low > 0 else -1
        if high:
            weights = code.set("weights", sign * (low + (high << 16)))
            high_weight = code.named("high_weight", code.bits(weights, 16))
            code.multiply_add(high_name, high_weight, source, subtract=sign < 0)
            return code.multiply_add(name, weights, source, subtract=sign < 0)
        return code.add(name, code.so_far(name), low, source)


_STEMS = {Kind.TOTAL: "part", Kind.WORD_TOTAL: "lanes", Kind.TWINS: "twins", Kind.LOW_TWIN: "low_twin"}
