"""What other terms, limits of trust, several signals, weights and computed channels add to an `[online]` fit."""

from typing import Any

from benchmarks.cells import Cell
from benchmarks.meters import FORGETTING, WINDOW
from benchmarks.report import Report, Selection, short

_COUNTS, _LONG_COUNTS = {"range": [1, 4095]}, {"range": [1, 65535]}
_FIT: dict[str, Any] = {"online": {}, "inputs": dict.fromkeys("xyz", _COUNTS)}
_TERMS = {name: name for name in "xyz"}
_PLAIN = _FIT | {"signal": _COUNTS, "outputs": {"here": "prediction", "tilt": {"value": "y"}}}
SPECS = {
    "Three inputs of 12 bits": _PLAIN,
    "16 bits": _PLAIN | {"inputs": dict.fromkeys("xyz", _LONG_COUNTS), "signal": _LONG_COUNTS},
    "`lead = 3`": _PLAIN | {"online": {"lead": 3}},
    "A `ridge`": _PLAIN | {"model": {"ridge": "0.1"}},
    "A cubic in one input": _PLAIN | {"inputs": {"y": _COUNTS}, "model": {"degree": 3}, "outputs": {}},
    "One input is a clock": _PLAIN | {"inputs": _FIT["inputs"] | {"x": {"clock": True, "span": 10000}}},
    "`min_spread` on each": _PLAIN | {"inputs": dict.fromkeys("xyz", _COUNTS | {"min_spread": 100})},
    "One `max_stderr`": _PLAIN | {"outputs": _PLAIN["outputs"] | {"tilt": {"value": "y", "max_stderr": 0.1}}},
    "`residual_rms()`": _PLAIN | {"outputs": _PLAIN["outputs"] | {"misfit": "residual_rms()"}},
    "`stderr()` as an output": _PLAIN | {"outputs": _PLAIN["outputs"] | {"doubt": "stderr(y)"}},
    "Two signals": _FIT | {"signals": dict.fromkeys("ab", _COUNTS)},
    "An 8-bit weight": _PLAIN | {"inputs": _FIT["inputs"] | {"n": {"range": [0, 255], "weight": True}}},
    **{
        f"The signal `{value}`": _PLAIN | {"signal": {"value": value}, "model": {"terms": _TERMS}}
        for value in ("x**2 + y**2 + z**2", "log(x)")
    },
}


def run(selection: Selection) -> Report:
    rows = []
    for name, core in selection.pairs(SPECS, ("cortex-m0plus", "cortex-m4")):
        specs = (SPECS[name] | {"online": SPECS[name]["online"] | each} for each in (WINDOW, FORGETTING))
        cycles = (Cell(name, spec, core).counts(each).time for spec in specs for each in ("push", "solve"))
        rows.append((name, short(core), *cycles))
    header = ("Spec", "Core", "Window: push", "Window: solve", "Forgetting: push", "Forgetting: solve")
    return Report("What each feature adds to an online fit", header, rows)
