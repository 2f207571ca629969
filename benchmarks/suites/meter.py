"""An electricity meter over drifting mains, beside the same method in float32 and beside zero crossings."""

import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.cells import Cell, Counts, kernel_of, named_spec
from benchmarks.mains import Frames, Mains, Meter, Reading, drawn, worst_errors
from benchmarks.peers import BUILDS, fastest, measure_peers, peer_objects
from benchmarks.report import MODELLED_CORES, Report, Selection, Target, short
from mcufit.cores import CORES
from mcufit.kernel import Call, Kernel, Runner
from mcufit.sim.executable import Invocation, Outcome
from mcufit.sim.simulator import load_objects
from mcufit.toolchain.compilers import cross_compiler
from mcufit.toolchain.host import host_runner
from mcufit.toolchain.marshal import Buffer

_PEERS = (Path(__file__).parent.parent / "c" / "meter_peers.c").read_text(encoding="utf-8")
_CMSIS = ("arm_sin_cos_f32", "arm_common_tables", "arm_dot_prod_f32")
_ROUTES = {"The same method in float32, on CMSIS-DSP": "float", "Means between zero crossings": "zero"}
_FUNCTIONS = ("float_dots", "float_fused", "zero_crossings")
_CASES = 400
_CYCLES, _FLASH = {"cortex-m4": 5000, "cortex-m0plus": 30000}, 12 * 1024
ERRORS = {"Frequency, mHz": 3, "RMS, %": 0.05, "Watts, %": 0.05, "Vars, %": 0.05, "Watts, unmodelled, %": 0.5}

SPEC = named_spec("energy96")
RECORDED = [Cell("energy96", SPEC, core) for core in MODELLED_CORES]


def generated(kernel: Kernel, runner: Runner) -> Meter:
    def read(frames: Frames, hz: float) -> Reading:
        (reply,) = runner.run([Call("fit", (frames, (round(hz / kernel.parameters["mains"].scale),)))])
        values = {o.name: float(field * o.scale) for o, field in zip(kernel.outputs, reply.values, strict=True)}
        return Reading(*(values[name] for name in Reading._fields))

    return read


def errors(meter: Meter, seed: int, cases: int = _CASES) -> list[float]:
    """The worst of each that `ERRORS` names."""
    random = np.random.default_rng(seed)
    plain, rich = (worst_errors(meter, [drawn(random, share) for _ in range(cases)]) for share in (0, 0.05))
    return [plain.hz, max(plain.volts, plain.amps), plain.watts, plain.vars, rich.watts]


def _request(function: str, frames: Frames, hz: float) -> Invocation:
    given = Buffer(frames.astype("<i2").tobytes()), Buffer(struct.pack("<f", hz))
    return Invocation(function, (*given, Buffer(bytes(24), is_output=True)))


def _reading(outcome: Outcome) -> Reading:
    return Reading(*struct.unpack("<5f", outcome.outputs[0][:20]))


def _peer(route: str) -> Meter:
    core, function = CORES["cortex-m4"], next(name for name in _FUNCTIONS if name.startswith(route))
    objects = peer_objects(_PEERS, core.name, _CMSIS, BUILDS[0])
    _, machine = load_objects(core, cross_compiler(core, "gcc"), objects, [function])
    return lambda frames, hz: _reading(*machine.run([_request(function, frames, hz)]))


def _peer_counts(route: str, core: str, mains: Mains) -> Counts:
    def is_right(_: Invocation, outcome: Outcome) -> bool:
        return np.allclose(_reading(outcome)[:3], mains.truth[:3], rtol=0.003)

    requests = [_request(function, mains.windows[0], mains.truth.hz) for function in _FUNCTIONS]
    return fastest(measure_peers(_PEERS, requests, core, is_right, _CMSIS), route).counts


def _targets(counts: dict[str, Counts], found: Sequence[float]) -> Iterator[Target]:
    for core in sorted(counts.keys() & _CYCLES.keys()):
        time, flash = counts[core].time, counts[core].flash
        yield Target(f"{short(core)}: at most {_CYCLES[core]} cycles", str(time), time <= _CYCLES[core])
        yield Target(f"{short(core)}: at most {_FLASH} bytes", str(flash), flash <= _FLASH)
    for (name, most), error in zip(ERRORS.items(), found, strict=True):
        yield Target(f"{name}: at most {most}", f"{error:.2g}", error <= most)


def run(selection: Selection) -> Report:
    cores = [core for _, core in selection.pairs(["energy96"])]
    title, header = "An electricity meter", ("Route", *(f"{short(c)}: cycles, bytes" for c in cores), *ERRORS)
    if not cores:
        return Report(title, header, [])
    kernel, mains = kernel_of(SPEC), drawn(np.random.default_rng(0))
    ours = {core: Cell("energy96", SPEC, core).counts() for core in cores}
    with host_runner(kernel) as runner:
        found = errors(generated(kernel, runner), selection.seed)
    rows = [("mcufit", *(f"{c.time}, {c.flash}" for c in ours.values()), *(f"{error:.2g}" for error in found))]
    for label, route in _ROUTES.items():
        counts = [_peer_counts(route, core, mains) for core in cores]
        shown = [f"{error:.2g}" for error in errors(_peer(route), selection.seed)]
        if route == "zero":
            shown[list(ERRORS).index("Vars, %")] = "not given"
        rows.append((label, *(f"{c.time}, {c.flash}" for c in counts), *shown))
    return Report(title, header, rows, list(_targets(ours, found)))
