"""What limits of trust, several signals, weights and computed channels add to an `[online]` fit."""

from typing import Any

from benchmarks.cells import Cell
from benchmarks.report import Report, Selection, short

_COUNTS = {"range": [1, 4095]}
_FIT: dict[str, Any] = {"online": {"total": 64}, "inputs": dict.fromkeys("xyz", _COUNTS)}
_TERMS = {"terms": {name: name for name in "xyz"}}
_PLAIN = _FIT | {"signal": _COUNTS, "outputs": {"here": "prediction", "tilt": {"value": "y"}}}
SPECS = {
    "Three inputs of 12 bits": _PLAIN,
    "`min_spread` on each": _PLAIN | {"inputs": dict.fromkeys("xyz", _COUNTS | {"min_spread": 100})},
    "One `max_stderr`": _PLAIN | {"outputs": _PLAIN["outputs"] | {"tilt": {"value": "y", "max_stderr": 0.1}}},
    "Two signals": _FIT | {"signals": dict.fromkeys("ab", _COUNTS)},
    "An 8-bit weight": _PLAIN | {"inputs": _FIT["inputs"] | {"n": {"range": [0, 255], "weight": True}}},
    **{
        f"The signal `{value}`": _PLAIN | {"signal": {"value": value}, "model": _TERMS}
        for value in ("x**2 + y**2 + z**2", "log(x)")
    },
}


def run(selection: Selection) -> Report:
    rows = [
        (name, short(core), *(Cell(name, SPECS[name], core).counts(each).time for each in ("push", "solve")))
        for name, core in selection.pairs(SPECS, ("cortex-m0plus", "cortex-m4"))
    ]
    return Report(
        "What trust, signals and computed channels add to an online fit", ("Spec", "Core", "Push", "Solve"), rows
    )
