"""Measures each function of a kernel on the simulator."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

from mcufit.cores import Core
from mcufit.kernel import Kernel, Status
from mcufit.measure.listing import listing
from mcufit.measure.slowest import Slowest, Usual, slowest_seen
from mcufit.sim.executable import SimulationError, level_flag
from mcufit.sim.simulator import Simulator
from mcufit.sim.waits import CHIPS, Chip, ChipCycles


@dataclass(frozen=True)
class Figures:
    """One call, from entry to return. `flash` has all that the function needs: tables and library helpers too."""

    cycles: int | None  # modelled; None on a core that has no model
    instructions: int
    flash: int
    stack: int
    listing: Callable[[], str] = field(repr=False, compare=False)
    slowest: Slowest | None = None  # seen, not proven; None if it was not looked for
    on_chip: ChipCycles | None = None  # with the wait states of the benchmark's chip

    def as_json(self) -> dict[str, Any]:
        return {
            "cycles": self.cycles,
            "instructions": self.instructions,
            "flash": self.flash,
            "stack": self.stack,
            "slowest": self.slowest and self.slowest._asdict(),
            "on_chip": self.on_chip and self.on_chip._asdict(),
        }


@dataclass(frozen=True)
class Benchmark:
    """A kernel's cost on one core, as one compiler builds it. Sizes are in bytes."""

    kernel: str
    core: str
    compiler: str
    level: str
    functions: Mapping[str, Figures]
    flash: int  # of all the functions together, which may share code and tables
    objects: Mapping[str, int]  # the size of each C type that callers keep from call to call

    @property
    def chip(self) -> Chip | None:
        """The chip of this core whose flash wait states are modelled."""
        return CHIPS.get(self.core)

    def as_json(self) -> dict[str, Any]:
        functions = {name: figures.as_json() for name, figures in self.functions.items()}
        chip = self.chip and asdict(self.chip)
        return {**vars(self), "functions": functions, "objects": dict(self.objects), "chip": chip}


def measure(
    kernel: Kernel,
    core: Core,
    compiler: str | None = None,
    level: str = "2",
    *,
    skew: int = 0,
    seed: int = 0,
    slowest: bool = True,
) -> Benchmark:
    """The last call of each function in the kernel's typical use. Code that gives wrong bits gets no figures."""
    simulator = Simulator(kernel, core, compiler, level)
    calls = [call._replace(skew=skew) for call in kernel.oracle.typical(seed).calls]
    usual, measured = {}, {call.function: place for place, call in enumerate(calls)}.values()
    for call, expected, (reply, cost) in zip(
        calls, kernel.oracle.run(calls), simulator.measure_some(calls, measured), strict=True
    ):
        if reply != expected:
            name = f"{kernel.name}_{call.function}"
            cause = f"{name} gave {reply.values} with status {reply.status} on {core.name}"
            raise SimulationError(f"{cause}, not {expected.values} with {Status(expected.status).name}")
        if cost:
            usual[call.function] = Usual(call, cost)
    seen = slowest_seen(kernel, simulator, usual, seed) if slowest else {}
    functions = {}
    for name in (function.name for function in kernel.functions if function.name in usual):
        cost = usual[name].cost
        show = partial(listing, simulator.program, cost)
        longest, stack = seen.get(name, (None, cost.stack))
        functions[name] = Figures(
            cost.cycles, cost.instructions, simulator.flash(name), stack, show, longest, cost.on_chip()
        )
    objects = {c_type: len(data) for c_type, data in simulator.slots.items()}
    return Benchmark(
        kernel.name, core.name, simulator.compiler.name, level_flag(level), functions, simulator.flash(), objects
    )
