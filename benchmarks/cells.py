"""mcufit's side of a comparison: one spec, built one way for one core."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import mcufit
from benchmarks.cache import cached
from mcufit.files import read_toml
from mcufit.sim.waits import ChipCycles

SPECS = Path(__file__).parent / "specs"
WINDOWS = ("trend24", "quadratic24", "harmonics24", "relay24", "uneven16", "savgol25", "trend256", "loadcell100")

Spec = Mapping[str, Any]
_kernels: dict[str, mcufit.Kernel] = {}


class Counts(NamedTuple):
    """One call's cost. `cycles` are modelled, and None on a core that has no model."""

    cycles: int | None
    instructions: int
    flash: int
    stack: int
    cold: int | None = None  # cycles with flash wait states, where a chip is modelled
    warm: int | None = None

    @property
    def on_chip(self) -> ChipCycles:
        assert self.cold
        assert self.warm
        return ChipCycles(self.cold, self.warm)

    @property
    def time(self) -> int:
        """Cycles where they are modelled, and instructions elsewhere."""
        return self.instructions if self.cycles is None else self.cycles


def named_spec(name: str) -> Spec:
    """The tables of specs/NAME.toml."""
    return {"name": name, **read_toml(SPECS / f"{name}.toml")}


def sample_count(spec: Spec) -> int:
    return int(spec["window"].get("samples") or len(spec["window"]["times"]))


def unchecked(spec: Spec) -> Spec:
    """The spec without its range check, as no peer has one."""
    return {**spec, "signal": {**spec["signal"], "checked": False}}


def with_window(spec: Spec, **keys: object) -> Spec:
    return {**spec, "window": {**spec["window"], **keys}}


def kernel_of(spec: Spec | Path, portable: bool = False) -> mcufit.Kernel:
    key = repr((spec, portable))
    if key not in _kernels:
        _kernels[key] = mcufit.load(spec, portable=portable)
    return _kernels[key]


@dataclass(frozen=True)
class Cell:
    """`label` and `core` name it in recorded.json."""

    label: str
    spec: Spec | Path
    core: str
    compiler: str = "gcc"
    level: str = "2"
    portable: bool = False

    @property
    def key(self) -> str:
        return f"{self.label} on {self.core}"

    def measure(self) -> dict[str, Counts]:
        """Each function's counts, measured now."""
        kernel = kernel_of(self.spec, self.portable)
        result = mcufit.bench(kernel, self.core, compiler=self.compiler, level=self.level, slowest=False)
        return {
            name: Counts(f.cycles, f.instructions, f.flash, f.stack, *(f.on_chip or ()))
            for name, f in result.functions.items()
        }

    def counts(self, function: str = "fit") -> Counts:
        """One function's counts, from the cache while the generated C is the same."""
        kernel = kernel_of(self.spec, self.portable)
        key = kernel.fingerprint, kernel.oracle.typical(0), self.core, self.compiler, self.level
        return cached(key, self.measure)[function]


def beside_peers(name: str, core: str, compiler: str = "gcc", level: str = "2") -> Cell:
    return Cell(f"{name}, unchecked", unchecked(named_spec(name)), core, compiler, level)
