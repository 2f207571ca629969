"""Measures each function of a kernel on the simulator."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from mcufit.cores import Core
from mcufit.kernel import Kernel, Status
from mcufit.measure.listing import listing
from mcufit.sim.executable import SimulationError, level_flag
from mcufit.sim.simulator import Simulator


@dataclass(frozen=True)
class Figures:
    """One call, from entry to return. `flash` has all that the function needs: tables and library helpers too."""

    cycles: int | None  # modelled; None on a core that has no model
    instructions: int
    flash: int
    stack: int
    listing: Callable[[], str] = field(repr=False, compare=False)

    def as_json(self) -> dict[str, Any]:
        return {"cycles": self.cycles, "instructions": self.instructions, "flash": self.flash, "stack": self.stack}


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

    def as_json(self) -> dict[str, Any]:
        functions = {name: figures.as_json() for name, figures in self.functions.items()}
        return {**vars(self), "functions": functions, "objects": dict(self.objects)}


def measure(
    kernel: Kernel, core: Core, compiler: str | None = None, level: str = "2", *, skew: int = 0, seed: int = 0
) -> Benchmark:
    """The last call of each function in the kernel's typical use. Code that gives wrong bits gets no figures."""
    simulator = Simulator(kernel, core, compiler, level)
    calls = [call._replace(skew=skew) for call in kernel.oracle.typical(seed).calls]
    costs = {}
    for call, expected, (reply, cost) in zip(
        calls, kernel.oracle.run(calls), simulator.measure(calls), strict=True
    ):
        if reply != expected:
            name = f"{kernel.name}_{call.function}"
            cause = f"{name} gave {reply.values} with status {reply.status} on {core.name}"
            raise SimulationError(f"{cause}, not {expected.values} with {Status(expected.status).name}")
        costs[call.function] = cost
    functions = {}
    for name in (function.name for function in kernel.functions if function.name in costs):
        cost = costs[name]
        show = partial(listing, simulator.program, cost)
        functions[name] = Figures(cost.cycles, cost.instructions, simulator.flash(name), cost.stack, show)
    objects = {c_type: len(data) for c_type, data in simulator.slots.items()}
    return Benchmark(
        kernel.name, core.name, simulator.compiler.name, level_flag(level), functions, simulator.flash(), objects
    )
