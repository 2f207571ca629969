"""`[online]` fits: `peak24` beside float32, for cycles and for error, and what larger fits cost."""

import struct
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from cffi import FFI
from numpy.typing import NDArray

from benchmarks.cells import Cell, kernel_of, named_spec
from benchmarks.peers import Peer, fastest, measure_peers
from benchmarks.report import Report, Selection, Target, short, times
from mcufit.sim.executable import Invocation, Outcome, Slot
from mcufit.toolchain.compilers import host_compiler
from mcufit.toolchain.marshal import Buffer

_PEERS = (Path(__file__).parent.parent / "c" / "online_peers.c").read_text(encoding="utf-8")
_CMSIS = [
    f"arm_mat_{name}_f32"
    for name in ("trans", "mult", "cholesky", "solve_lower_triangular", "solve_upper_triangular")
]
_GAINS = {"cortex-m4": 5, "cortex-m0plus": 15}
_STEPS = ("push", "solve", "predict")
_KILOWATTS = 0.0025  # in a count
_STREAM = """
#include "peak24.h"
void stream(const reading_t *readings, size_t count, double *ours, float *theirs)
{
    static floats_t floats;
    static peak24_state_t state;
    static peak24_model_t model;
    peak24_result_t result = {0};
    peak24_init(&state);
    for (size_t i = 0; i < count; i++) {
        const peak24_inputs_t inputs = {readings[i].current, readings[i].voltage};
        peak24_push(&state, &inputs, readings[i].peak);
        peak24_solve(&state, &model);
        peak24_predict(&model, &inputs, &result);
        ours[i] = result.prediction * PEAK24_PREDICTION_SCALE;
        running_sums(&floats, &readings[i], &theirs[i]);
    }
}
"""

_PEAK = named_spec("peak24")
_TWELVE_BITS = {"range": [0, 4095]}
SPECS = {
    "peak24": _PEAK,
    "peak24 with forgetting = 0.99": _PEAK | {"online": {"forgetting": "0.99", "lead": 1}},
    "a line against a clock, 24 bits": {
        "online": {"samples": 100},
        "inputs": {"now": {"clock": True, "span": 10000}},
        "signal": {"range": [-(2**23), 2**23 - 1]},
    },
    **{
        f"{count} inputs of 12 bits, 64 rows": {
            "online": {"samples": 64},
            "inputs": dict.fromkeys("abcdefg"[:count], _TWELVE_BITS),
            "signal": _TWELVE_BITS,
        }
        for count in (3, 4, 7)
    },
}
RECORDED = [Cell(name, SPECS[name], core) for name, core in Selection().pairs(SPECS)]


def _readings(count: int) -> NDArray[np.uint16]:
    """Made-up hours of a house, in counts: a few amperes, and 240 V ± 2 V that sags under load."""
    random = np.random.default_rng(0)
    amperes = np.clip(random.lognormal(1.2, 0.8, count), 0, 40)
    volts = 241 - 0.25 * amperes + random.normal(0, 2, count)
    peak = np.clip(0.24 * np.roll(amperes, 1) * random.uniform(1, 2, count), 0, 10)
    return np.round(np.column_stack([amperes * 100, volts * 10, peak / _KILOWATTS])).astype("<u2")


def _exact(readings: NDArray[np.uint16], hour: int) -> float:
    """numpy's forecast after that hour's push, in kW."""
    x = np.column_stack([np.ones(25), readings[hour - 24 : hour + 1, :2] - np.array([0.0, 2400.0])])
    return float(x[-1] @ np.linalg.lstsq(x[:-1], readings[hour - 23 : hour + 1, 2] * _KILOWATTS)[0])


def _peers(core: str) -> list[Peer]:
    readings, requests = _readings(26), []
    for function in ("running_sums", "cmsis_cholesky"):
        state = Slot(bytearray(512))
        requests += [
            Invocation(function, (state, Buffer(row.tobytes()), Buffer(bytes(4), is_output=True)))
            for row in readings
        ]

    def is_right(request: Invocation, outcome: Outcome) -> bool:
        is_last = request.arguments[1] == requests[-1].arguments[1]
        return not is_last or abs(struct.unpack("<f", outcome.outputs[0])[0] - _exact(readings, 25)) < 0.05

    return measure_peers(f"#define WITH_CMSIS\n{_PEERS}", requests, core, is_right, cmsis=_CMSIS)


def _errors(pushes: int = 1_000_000, scored: int = 1000) -> list[Target]:
    """The worst error over some hours at the start of a long stream, and at its end. Both run on the host."""
    kernel, readings, ffi = kernel_of(_PEAK), _readings(pushes), FFI()
    ours, theirs = np.zeros(pushes), np.zeros(pushes, np.float32)
    ffi.cdef("void stream(void *readings, size_t count, void *ours, void *theirs);")
    with TemporaryDirectory(prefix="mcufit-") as folder:
        files = {**kernel.files, "stream.c": _PEERS + _STREAM}
        library = host_compiler().build(files, ["-O2", "-shared", "-fPIC"], Path(folder, "stream.so"))
        ffi.dlopen(str(library)).stream(ffi.from_buffer(readings), pushes, *map(ffi.from_buffer, (ours, theirs)))
    bound, targets = float(kernel.outputs[0].max_error) / _KILOWATTS, []
    for label, start in (("first", 24), ("last", pushes - scored)):
        hours = range(start, start + scored)
        exact = np.array([_exact(readings, hour) for hour in hours])
        own, other = (np.abs(each[hours] - exact).max() / _KILOWATTS for each in (ours, theirs))
        goal = f"Worst error in the {label} {scored:,} of {pushes:,} pushes ≤ the bound, {bound:.2f} counts"
        targets.append(Target(goal, f"{own:.2f}; float32 running sums {other:,.1f}", bool(own <= bound)))
    return targets


def run(selection: Selection) -> Report:
    rows: list[tuple[object, ...]] = []
    targets = []
    pairs = selection.pairs(SPECS)
    for name, core in pairs:
        counts = [Cell(name, SPECS[name], core).counts(function) for function in _STEPS]
        total = sum(each.time for each in counts)
        rows.append((name, short(core), *(each.time for each in counts), total, counts[1].stack))
        if name == "peak24":
            peers = _peers(core)
            cmsis, sums = (fastest(peers, prefix).counts for prefix in ("cmsis", "running"))
            for label, peer in (("CMSIS-DSP f32 Cholesky", cmsis), ("float32 running sums", sums)):
                rows.append((f"peak24 by {label}", short(core), "", "", "", peer.time, peer.stack))
            if gain := _GAINS.get(core):
                goal = f"peak24 on {short(core)}: ≥ {gain}× CMSIS-DSP's f32 route"
                targets.append(Target(goal, times(cmsis.time / total), cmsis.time >= gain * total))
    if any(name == "peak24" for name, _ in pairs):
        targets += _errors()
    return Report(
        "`[online]`: modelled cycles for one push, a solve and a prediction on a full window",
        ("Spec", "Core", "Push", "Solve", "Predict", "In all", "Stack bytes"),
        rows,
        targets,
    )
