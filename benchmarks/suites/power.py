"""RMS, power and frequency at a frequency that is fixed at build time."""

from benchmarks.cells import Cell, Spec
from benchmarks.report import Report, Selection, short

_OUTPUTS = {
    "volts": {"value": "v.rms()", "max_error": 0.04},
    "amps": {"value": "i.rms()", "max_error": 0.004},
    "watts": {"value": "power(v, i)", "max_error": 1},
    "power_factor": {"value": "watts / (volts * amps)", "range": [-1, 1]},
    "vars": {"value": "reactive_power(v, i)", "max_error": 1},
    "hz": {"value": "v.frequency()", "range": [44, 56], "max_error": 0.0015},
}
_JOBS = {"RMS of one signal": 1, "Two RMS and power": 3, "With power factor": 4, "With vars and hertz": 6}


def _spec(outputs: int, frequency: float) -> Spec:
    signals = {name: {"range": [-2048, 2047], "scale": scale} for name, scale in (("v", 0.2), ("i", 0.02))}
    return {
        "name": "load",
        "window": {"samples": 96, "rate": 2400},
        "signals": dict(list(signals.items())[:outputs]),
        "model": {"harmonics": {"frequency": frequency, "orders": [1, 3, 5, 7]}},
        "outputs": dict(list(_OUTPUTS.items())[:outputs]),
    }


def run(selection: Selection) -> Report:
    rows = []
    for job, core in selection.pairs(_JOBS):
        whole, part = (Cell(f"{job} at {hz} Hz", _spec(_JOBS[job], hz), core).counts() for hz in (50, 47.3))
        rows.append((job, short(core), whole.time, whole.flash, part.time, part.flash))
    header = ("Outputs", "Core", "Cycles at 50 Hz", "Flash", "Cycles at 47.3 Hz", "Flash")
    return Report("RMS, power and frequency at a fixed frequency, in modelled cycles", header, rows, [])
