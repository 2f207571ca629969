"""Straight-line code for a short window's network."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import product

from mcufit.cores import Isa
from mcufit.exact.types import UINT32
from mcufit.fits.window.plan import WindowPlan
from mcufit.ir.builder import UnfitError, Value
from mcufit.ir.ops import Program
from mcufit.schedule.networks.choices import networks
from mcufit.schedule.networks.network import Network, NodeKind, both_weights
from mcufit.schedule.networks.ordering import NodeStep, orders_of
from mcufit.schedule.reader import FORWARD, WEIGHTS, Reader, is_worth_scanning, lanes_word
from mcufit.schedule.tuning.constants import with_shared_constants
from mcufit.schedule.tuning.triples import with_triples

_LANES = {NodeKind.LOW_LANE: "low", NodeKind.HIGH_LANE: "high"}
_STEMS = {
    NodeKind.TOTAL: "subtotal",
    NodeKind.WORD_TOTAL: "lanes",
    NodeKind.TWINS: "twins",
    NodeKind.LOW_TWIN: "low_twin",
}


def straight_programs(plan: WindowPlan, isa: Isa) -> Iterator[Program]:
    scans = (False, True) if is_worth_scanning(plan, isa) else (False,)
    for method, network in networks(plan, isa):
        for steps, scanned in product(orders_of(network), scans):
            with suppress(UnfitError):
                program = with_shared_constants(
                    _NetworkBuilder(plan, isa, network).write(steps, method, scanned=scanned), isa
                )
                yield with_triples(program) if isa is Isa.DSP else program


class _NetworkBuilder:
    def __init__(self, plan: WindowPlan, isa: Isa, network: Network) -> None:
        self.code, self.plan, self.network = Reader(plan, isa), plan, network
        self.sums = dict(zip(network.rows, plan.sums, strict=True))
        self.values: dict[int, Value] = {}
        self.negated: set[int] = set()  # totals whose one term so far is still to be subtracted
        self.numbers: dict[str, dict[int, int]] = defaultdict(dict)

    def write(self, steps: tuple[NodeStep, ...], method: str, *, scanned: bool) -> Program:
        code, nodes = self.code, self.network.nodes
        if scanned:
            code.scan()
        code.point(FORWARD, 0)
        loads = [step.node for step in steps if nodes[step.node].kind in (NodeKind.SAMPLE, NodeKind.WORD)]
        for node, (kind, _, _) in enumerate(nodes) if code.guarding else ():
            if kind in (NodeKind.SAMPLE, NodeKind.WORD) and node not in loads:  # only its range matters
                self._value(NodeStep(node))
        finished: list[int] = []
        for step in steps:
            self.values[step.node] = self._value(step)
            finished += [step.node] * (step.completes and step.node in self.sums)
            if step.node == loads[-1]:
                code.refuse_bad_samples()
            # The result may share its memory with the samples.
            while finished and loads[-1] in self.values:
                row = finished.pop(0)
                code.store(self.sums[row], self.values[row])
        return code.program(method, UINT32)

    def _name(self, node: int) -> str:
        """Numbered in the order in which they appear; a lane is named after its word."""
        kind, terms, _ = self.network.nodes[node]
        if node in self.sums:
            return f"sum_{self.sums[node].name}"
        if kind in _LANES:
            return f"{self.values[next(iter(terms))]}_{_LANES[kind]}"
        numbers = self.numbers[_STEMS.get(kind, "fold")]
        return f"{_STEMS.get(kind, 'fold')}{numbers.setdefault(node, len(numbers))}"

    def _value(self, step: NodeStep) -> Value:
        code, (kind, terms, oldest) = self.code, self.network.nodes[step.node]
        name = "" if kind in (NodeKind.SAMPLE, NodeKind.WORD) else self._name(step.node)
        if step.source is not None:
            return self._grown(step.node, name, step.source)
        sources = [self.values[source] for source in terms]
        match kind:
            case NodeKind.SAMPLE:
                return code.sample(oldest)
            case NodeKind.WORD:
                return code.pair(oldest)
            case NodeKind.FOLD:
                return code.add(name, sources[0], [*terms.values()][1], sources[1])
            case NodeKind.WORD_FOLD:
                return code.packed(name, *map(str, sources), subtract=-1 in terms.values(), borrowing=True)
            case NodeKind.LOW_LANE:
                return code.named(name, code.lane(str(sources[0]), high=False))
            case NodeKind.HIGH_LANE:
                lane = code.lane(
                    code.repaid(name, *map(str, sources)) if sources[1:] else str(sources[0]), high=True
                )
                return code.named(name, lane) if code.isa is Isa.BASELINE else lane
            case NodeKind.LOW_TWIN:
                return code.add(name, sources[0], -(1 << 16), f"{sources[0]}_high")
            case NodeKind.HIGH_TWIN:
                return f"{sources[0]}_high"
        return code.set(name, self.sums[step.node].start)

    def _grown(self, node: int, name: str, source: int) -> Value:
        code, (kind, terms, _) = self.code, self.network.nodes[node]
        factor, value, so_far = terms[source], self.values[source], self.values.get(node)
        if kind is NodeKind.WORD_TOTAL:
            return code.packed(name, str(so_far), str(value)) if so_far else value
        if kind is NodeKind.TWINS:
            return self._twins(name, *both_weights(factor), value)
        start = self.sums[node].start if node in self.sums else 0
        if so_far and node in self.negated:
            self.negated.remove(node)
            return code.add(name, value if factor == 1 else code.add(name, 0, factor, value), -1, so_far)
        if self.network.is_word(source):
            base = code.named(name, so_far) if so_far else code.set(name, start) if start else None
            return code.dual(name, base, str(value), self._lane_weights(*both_weights(factor)))
        if not (so_far or start) and factor == 1:
            return value
        if (
            not (so_far or start)
            and factor == -1
            and terms.keys() - {source}
            and not any(map(self.network.is_word, terms))
        ):
            self.negated.add(node)
            return value
        return code.add(name, so_far or start, factor, value)

    def _lane_weights(self, low: int, high: int) -> str:
        code = self.code
        if low == high == 1:
            return code.ones()
        if not code.table:
            code.point(WEIGHTS, 0)
        name = code.weight((min(low, high), max(low, high)), pair=True)
        code.table.append(lanes_word(low, high))
        return name

    def _twins(self, name: str, low: int, high: int, value: Value) -> str:
        """The low twin also gathers 65536 times the high one. Its weight is kept positive, or it would borrow."""
        code, sign = self.code, 1 if low > 0 else -1
        if not high:
            return code.add(name, code.so_far(name), low, value)
        weights = code.set("weights", sign * (low + (high << 16)), is_pair=True)
        high_weight = code.named("high_weight", code.bits(weights, 16))
        code.multiply_add(f"{name}_high", high_weight, value, subtract=sign < 0)
        return code.multiply_add(name, weights, value, subtract=sign < 0)
