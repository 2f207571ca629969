"""The cycles of an online solve beside float32's, by the number of terms."""

from statistics import median

import numpy as np

from benchmarks.cache import cached
from benchmarks.cells import Cell, Spec, kernel_of
from benchmarks.meters import FORGETTING, TERMS, WINDOW, lagged_rows, peers_source, plane
from benchmarks.peers import fastest, measure_peers
from benchmarks.report import Report, Selection, Target, short
from mcufit.kernel import Call
from mcufit.sim.executable import Invocation, Outcome, Slot
from mcufit.sim.simulator import Simulator
from mcufit.toolchain.marshal import Buffer

_GOALS = {
    ("window", "cortex-m4"): (1097, 1350, 1900, 4700, 7200),
    ("window", "cortex-m3"): (None, 1700, 2500, 6400, 10000),
    ("window", "cortex-m0plus"): (None, 5600, 8800, 25000, 42000),
    ("forgetting", "cortex-m4"): (1300, 1950, 2700, 6800, 10200),
    ("forgetting", "cortex-m3"): (1700, 2550, 3700, 9200, 13600),
    ("forgetting", "cortex-m0plus"): (5500, 9000, 13400, 35000, 56000),
}
_MOST_STACK = 2048
_FITS = {"window": (WINDOW, ("solve",)), "forgetting": (FORGETTING, ("push", "solve"))}
_PEERS = {"window": ("sliding_solve", "float32 LDLᵀ"), "forgetting": ("rls_step", "float32 RLS")}
_ROWS = 100


def _cycles(spec: Spec, core: str, functions: tuple[str, ...]) -> int:
    return sum(Cell("", spec, core).counts(function).time for function in functions)


def _on_the_meter(spec: Spec, core: str, functions: tuple[str, ...]) -> int:
    """The median over 15 stretches of the hourly file."""
    kernel, rows = kernel_of(spec), lagged_rows("hourly", len(spec["inputs"]) + 1).tolist()

    def measure() -> int:
        simulator, found = Simulator(kernel, core, "gcc"), []
        for start in range(0, 7500, 500):
            *pushes, last = (Call("push", (tuple(row[:-1]), row[-1])) for row in rows[start : start + _ROWS])
            list(simulator.run_quickly([Call("init"), *pushes]))
            costs = zip(("push", "solve"), simulator.time([last, Call("solve")]), strict=True)
            found.append(sum(cost.cycles or 0 for name, cost in costs if name in functions))
        return int(median(found))

    return cached([kernel.fingerprint, core, functions], measure)


def _peer(terms: int, core: str, function: str) -> int:
    """On random rows, where float32 is accurate enough to be checked."""
    random, state = np.random.default_rng(0), Slot(bytearray(4096))
    rows = random.integers(400, 3700, (64, terms)).astype("<u2")
    theta, counts = Buffer(bytes(4 * terms), is_output=True), [Buffer(row.tobytes()) for row in rows]
    if function == "rls_step":
        requests = [Invocation("rls_init", (state,)), *(Invocation(function, (state, c, theta)) for c in counts)]
    else:
        requests = [
            *(Invocation("sliding_push", (state, c)) for c in counts),
            Invocation(function, (state, theta)),
        ]
    roots = np.sqrt(0.99 if function == "rls_step" else 1.0) ** np.arange(63, -1, -1)
    table = np.insert(rows / 2048 - 1, terms - 1, 1, axis=1) * roots[:, None]
    exact = np.linalg.lstsq(table[:, :-1], table[:, -1])[0]

    def is_right(request: Invocation, outcome: Outcome) -> bool:
        if request is requests[-1]:
            state.data[:] = bytes(len(state.data))  # for the next build
            return bool(np.abs(np.frombuffer(outcome.outputs[0], "<f4") - exact).max() < 0.01)
        return True

    return fastest(measure_peers(peers_source(terms), requests, core, is_right), function).counts.time


def run(selection: Selection) -> Report:
    rows: list[tuple[object, ...]] = []
    targets = []
    for fit, core in selection.pairs(_FITS):
        (online, functions), (peer, peer_name) = _FITS[fit], _PEERS[fit]
        specs, what = [plane(terms, online) for terms in TERMS], f"{fit.capitalize()}, {' and '.join(functions)}"
        own = [_cycles(spec, core, functions) for spec in specs]
        lines = {
            "mcufit": own,
            "mcufit, meter data": [_on_the_meter(spec, core, functions) for spec in specs],
            peer_name: [_peer(terms, core, peer) for terms in TERMS],
        }
        if core == "cortex-m4":
            lines["mcufit, 16 bits"] = [_cycles(plane(n, online, 65535), core, functions) for n in TERMS]
            lines["mcufit, for size"] = [_cycles({**spec, "optimize": "size"}, core, functions) for spec in specs]
        rows += [(what, short(core), by, *cycles) for by, cycles in lines.items()]
        for terms, cycles, goal in zip(TERMS, own, _GOALS[fit, core], strict=True):
            if goal:
                name = f"{what}, {terms} terms, {short(core)}: ≤ {goal:,} cycles"
                targets.append(Target(name, f"{cycles:,}", cycles <= goal))
        stack = Cell("", specs[-1], core).counts("solve").stack
        goal_text = f"{fit.capitalize()}, {TERMS[-1]} terms, {short(core)}"
        summary = f"{goal_text}: `solve` takes {stack:,} bytes of stack."
        met = stack <= _MOST_STACK
        targets.append(Target(f"{goal_text}: ≤ {_MOST_STACK:,} bytes of stack", f"{stack:,}", met, summary))
    header = ("Fit", "Core", "By", *(f"{terms} terms" for terms in TERMS))
    return Report("Online solves beside float32", header, rows, targets)
