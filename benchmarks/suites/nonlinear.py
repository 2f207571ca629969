"""Each non-linear output, from samples to answer, beside the same from CMSIS-DSP."""

from math import tau

import numpy as np

from benchmarks.cells import Cell, Spec, kernel_of
from benchmarks.report import Report, Selection, ratio_targets, short, times
from benchmarks.stream_peers import CALLS, Counts, Floats, Rival, nonlinear_rival
from mcufit.kernel import Call

SAMPLES, LARGEST, ORDERS, LEVEL, HORIZON = 24, 32767, (1, 3, 5, 7), 30000, 240
OUTPUTS = {
    "amplitude": "amplitude(1)",
    "phase": "phase(1)",
    "thd": "thd()",
    "rms": "rms()",
    "residual_rms": "residual_rms()",
    "r_squared": "r_squared()",
    "time_to": f"time_to({LEVEL})",
}


def _spec(job: str) -> Spec:
    is_line = job == "time_to"
    return {
        "name": "mains",
        "window": {"samples": SAMPLES},
        "signal": {"range": [-LARGEST - 1, LARGEST]},
        "model": {"degree": 1} if is_line else {"harmonics": {"frequency": f"1/{SAMPLES}", "orders": ORDERS}},
        "outputs": {
            "answer": {"value": OUTPUTS[job], **({"direction": "rising", "horizon": HORIZON} if is_line else {})}
        },
    }


def _cell(job: str, core: str) -> Cell:
    return Cell(f"{job} of 24 samples", _spec(job), core)


RECORDED = [_cell(job, core) for job, core in Selection().pairs(OUTPUTS)]


def _columns(job: str) -> Floats:
    index = np.arange(SAMPLES)
    if job == "time_to":
        return np.column_stack([index * 0 + 1.0, index - index[-1]])
    waves = [wave(tau * order * index / SAMPLES) for order in ORDERS for wave in (np.cos, np.sin)]
    return np.column_stack([index * 0 + 1.0, *waves])


def _rival(job: str) -> Rival:
    columns = _columns(job)
    rows = {"amplitude": slice(1, 3), "phase": slice(1, 3), "thd": slice(1, None)}.get(job, slice(None))
    return nonlinear_rival(job, np.linalg.pinv(columns)[rows], columns, LARGEST, LEVEL * (job == "time_to"))


def _windows(job: str, seed: int) -> Counts:
    """Distorted, noisy mains from nearly full scale down to 30 counts; or lines that arrive within the horizon."""
    random, columns, count = np.random.default_rng(seed), _columns(job), 48
    sizes = np.geomspace(24000, 30, count)[:, None]
    if job == "time_to":
        slopes = sizes / 100
        mixes = np.hstack([LEVEL - slopes * random.uniform(0.1, 0.8, (count, 1)) * HORIZON, slopes])
    else:
        turn = random.uniform(0, tau, (count, 1))
        mixes = sizes * random.normal(0, 0.02, (count, columns.shape[1]))
        mixes[:, 1:3] = sizes * np.hstack([np.cos(turn), np.sin(turn)])
    return np.rint(mixes @ columns.T + random.normal(0, 0.5, (count, SAMPLES))).astype(np.int64)


def _errors(job: str, windows: Counts) -> tuple[float, ...]:
    """mcufit's worst distance from numpy, and CMSIS-DSP's."""
    kernel, calls = kernel_of(_spec(job)), [Call("fit", (window,)) for window in windows]
    exact = np.array([expectation.values[0].value for expectation in kernel.oracle.expect(calls)], float)
    ours = np.array([reply.values[0] for reply in kernel.oracle.run(calls)]) * float(kernel.outputs[0].scale)
    gaps = (answers - exact for answers in (ours, _rival(job).answers(windows)[:, 0]))
    return tuple(float(np.abs((gap + tau / 2) % tau - tau / 2 if job == "phase" else gap).max()) for gap in gaps)


def run(selection: Selection) -> Report:
    rows, gains, accuracy = [], {}, {}
    for pair in selection.pairs(OUTPUTS):
        job, core = pair
        windows = _windows(job, selection.seed)
        ours, theirs = _cell(job, core).counts().time, _rival(job).time(windows[0], core)
        our_error, their_error = _errors(job, windows)
        gains[pair], accuracy[pair] = theirs / ours, our_error / their_error
        errors = f"{our_error:.2g} beside {their_error:.2g}"
        rows.append((f"`{job}`", short(core), ours, theirs, f"`{CALLS[job][0]}`", times(gains[pair]), errors))
    return Report(
        "Non-linear outputs of 24 samples of 16 bits, from samples to answer",
        ("Output", "Core", "Modelled cycles", "CMSIS-DSP", "By way of", "Gain", "Worst error seen"),
        rows,
        [
            *ratio_targets("Gain over CMSIS-DSP", gains, mean=2, each=2),
            *ratio_targets("Error over CMSIS-DSP's", accuracy, each=1, at_most=True),
        ],
    )
