"""Counts are deterministic, so each is kept on disk under a hash of all that it depends on."""

import json
import pickle
import subprocess
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

from mcufit.cores import CORES
from mcufit.files import write_files
from mcufit.toolchain.compilers import cross_compiler

T = TypeVar("T")
ROOT = Path(__file__).parent.parent
CACHE = ROOT / ".cache"
_MEASURING = ("cpu", "cycles", "helium", "machine", "executable", "simulator", "waits")


@cache
def gcc_version() -> str:
    gcc = cross_compiler(CORES["cortex-m4"], "gcc").command[0]
    return subprocess.run([gcc, "-dumpversion"], capture_output=True, text=True, check=True).stdout.strip()


@cache
def _tools() -> str:
    sources = [ROOT / "mcufit" / "sim" / f"{name}.py" for name in _MEASURING]
    sources += [ROOT / "mcufit" / "measure" / "figures.py"]
    sources += [ROOT / "benchmarks" / name for name in ("peers.py", "cmsis.py", "c/cmsis_compiler.h")]
    return f"{gcc_version()} {version('ziglang')} {sha256(b''.join(map(Path.read_bytes, sources))).hexdigest()}"


def cached(key: object, compute: Callable[[], T]) -> T:
    """`compute()`, or what it gave last time for the same key and tools."""
    path = CACHE / "benchmarks" / sha256(json.dumps([_tools(), key], default=repr).encode()).hexdigest()
    if not path.exists():
        write_files({path: pickle.dumps(compute())})
    result: T = pickle.loads(path.read_bytes())
    return result
