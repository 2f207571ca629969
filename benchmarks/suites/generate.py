"""How long `mcufit generate` takes, as a whole process."""

import os
import subprocess
import sys
import time
from tempfile import TemporaryDirectory

from benchmarks.cells import SPECS
from benchmarks.report import Report, Selection, Target

_LIMITS = {
    **dict.fromkeys(("trend24", "quadratic24", "harmonics24", "relay24"), 0.6),
    "energy96": 2.0,
    "dense4096": 5.0,
}
_RUNS = 5


def _seconds(name: str) -> tuple[float, float]:
    """By the clock, and of CPU time. The first is far the larger on a busy machine."""
    with TemporaryDirectory() as folder:
        start, used = time.perf_counter(), _cpu_seconds()
        command = [sys.executable, "-m", "mcufit", "generate", str(SPECS / f"{name}.toml"), "-o", folder]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start, _cpu_seconds() - used


def _cpu_seconds() -> float:
    return os.times().children_user + os.times().children_system


def run(selection: Selection) -> Report:
    names = [name for name, _ in selection.pairs(_LIMITS, ["host"])]
    seconds = {name: min(_seconds(name) for _ in range(_RUNS)) for name in names}
    targets = []
    for limit in sorted({_LIMITS[name] for name in names}):
        group = [name for name in names if _LIMITS[name] == limit]
        worst = max(seconds[name][0] for name in group)
        targets.append(Target(f"{', '.join(group)}: ≤ {limit:g} s", f"worst {worst:.2f} s", worst <= limit))
    return Report(
        f"`mcufit generate`, whole process, best of {_RUNS}",
        ("Spec", "Seconds", "CPU seconds"),
        [(name, f"{clock:.2f}", f"{cpu:.2f}") for name, (clock, cpu) in seconds.items()],
        targets,
    )
