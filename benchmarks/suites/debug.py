"""A debug build must still fit a small part. Vendors' IDEs start every project at -O0."""

from benchmarks.cells import Cell, named_spec
from benchmarks.report import Report, Selection, Target

_CORE = "cortex-m0plus"
_STACK_BYTES = 1024  # all that many parts have
_FUNCTIONS = {"trend24": "fit", "trend256": "fit", "mains24": "fit", "peak24": "solve", "thermocouple": "predict"}


def _cell(name: str) -> Cell:
    return Cell(f"{name} at -O0", named_spec(name), _CORE, level="0")


RECORDED = list(map(_cell, _FUNCTIONS))


def run(selection: Selection) -> Report:
    counts = {
        name: _cell(name).counts(_FUNCTIONS[name]) for name, core in selection.pairs(_FUNCTIONS) if core == _CORE
    }
    stack = max((each.stack for each in counts.values()), default=0)
    return Report(
        "Debug builds: GCC `-O0` on M0+",
        ("Spec", "Function", "Modelled cycles", "Flash", "Stack bytes"),
        [(name, _FUNCTIONS[name], each.time, each.flash, each.stack) for name, each in counts.items()],
        [Target(f"Stack < {_STACK_BYTES:,} bytes", f"{stack:,} at most", stack < _STACK_BYTES)],
    )
