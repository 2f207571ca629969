"""How long `mcufit generate` takes, as a whole process."""

import subprocess
import sys
import time
from tempfile import TemporaryDirectory

from benchmarks.cells import SPECS
from benchmarks.report import Report, Selection, Target

_LIMITS = {"trend24": 0.6, "harmonics24": 0.6, "relay24": 0.6, "dense4096": 5.0}
_RUNS = 5


def _seconds(name: str) -> float:
    with TemporaryDirectory() as folder:
        start = time.perf_counter()
        command = [sys.executable, "-m", "mcufit", "generate", str(SPECS / f"{name}.toml"), "-o", folder]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start


def run(selection: Selection) -> Report:
    names = [name for name, _ in selection.pairs(_LIMITS, ["host"])]
    seconds = {name: min(_seconds(name) for _ in range(_RUNS)) for name in names}
    targets = []
    for limit in sorted({_LIMITS[name] for name in names}):
        group = [name for name in names if _LIMITS[name] == limit]
        worst = max(seconds[name] for name in group)
        targets.append(Target(f"{', '.join(group)}: ≤ {limit:g} s", f"worst {worst:.2f} s", worst <= limit))
    return Report(
        f"`mcufit generate`, whole process, best of {_RUNS}",
        ("Spec", "Seconds"),
        [(name, f"{value:.2f}") for name, value in seconds.items()],
        targets,
    )
