"""Runs a kernel, or any C, on an emulated core: calls go straight to its functions, with no firmware between."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import cached_property

from mcufit.cores import Core, Isa, core_named
from mcufit.kernel import FILL, Call, Kernel, Reply, Role
from mcufit.sim.cpu import simulator_module
from mcufit.sim.executable import Cost, Executable, Invocation, Machine, Slot, compile_objects, level_flag, link
from mcufit.sim.helium import HeliumMachine, find_qemu, link_with_driver
from mcufit.sim.machine import QuickMachine, TimedMachine, UnicornMachine
from mcufit.toolchain.compilers import Compiler, cross_compiler
from mcufit.toolchain.marshal import decode, encode

_WATCHED_INSTRUCTIONS = 5000


def require_emulator(core: Core) -> None:
    """Refuse, with the cure, if this machine cannot run the core."""
    if core.isa is Isa.HELIUM:
        find_qemu()
    else:
        simulator_module("unicorn")
        simulator_module("capstone")


def load_objects(
    core: Core, linker: Compiler, objects: Sequence[bytes], roots: Sequence[str]
) -> tuple[Executable, Machine]:
    """Link what `roots` need, and put it on the emulator that can run the core."""
    if core.isa is Isa.HELIUM:
        program = link_with_driver(core, linker, objects, roots)
        return program, HeliumMachine(program)
    program = link(core, linker, objects, roots)
    return program, UnicornMachine(program)


def simulate_c(
    files: Mapping[str, str],
    functions: Sequence[str],
    core: str,
    compiler: str | None = None,
    flags: Sequence[str] = ("-O2",),
) -> tuple[Executable, Machine]:
    """Any C, ready for calls of the functions named."""
    target = core_named(core)
    tool = cross_compiler(target, compiler)
    return load_objects(target, tool, compile_objects(tool, files, flags), functions)


class ProgramRunner:
    """A `Runner` on an emulated core. It raises `SimulationError` where a chip would fault or corrupt memory."""

    def __init__(
        self,
        kernel: Kernel,
        program: Executable,
        machine: Machine,
        addresses: Mapping[str, int],
        slots: Mapping[str, bytearray],
    ) -> None:
        self.core, self.program, self.slots = program.core, program, slots
        self._kernel, self._machine, self._addresses = kernel, machine, addresses
        self._watched: Counter[tuple[str, int]] = Counter()

    def run(self, calls: Sequence[Call]) -> Iterator[Reply]:
        return (reply for reply, _ in self._run(calls, self._machine, measure=False))

    def run_quickly(self, calls: Sequence[Call]) -> Iterator[Reply]:
        """As `run`, but memory is watched only in the first calls of each function at each alignment."""
        if self.core.isa is Isa.HELIUM:
            yield from self.run(calls)
            return
        quick, watched = self._quick_machine, self._watched
        for call in calls:
            machine = self._machine if watched[call.function, call.skew] < _WATCHED_INSTRUCTIONS else quick
            ((reply, cost),) = self._run([call], machine, measure=False)
            watched[call.function, call.skew] += cost.instructions if cost else 0
            yield reply

    @cached_property
    def _quick_machine(self) -> Machine:
        return QuickMachine(self.program)

    def _run(
        self, calls: Sequence[Call], machine: Machine, *, measure: bool
    ) -> Iterator[tuple[Reply, Cost | None]]:
        outcomes = machine.run(map(self._request, calls), measure=measure)
        for call, (value, outputs, cost) in zip(calls, outcomes, strict=True):
            function = self._kernel.function(call.function)
            status = value if function.returns_status else 0
            yield decode(function, status, b"".join(outputs), cost.cycles if cost else None), cost

    def _request(self, call: Call) -> Invocation:
        function = self._kernel.function(call.function)
        words = iter(encode(function, call))
        arguments = [
            Slot(self.slots[p.c_type], p.role is Role.WRITES_SLOT) if p.is_slot else next(words)
            for p in function.parameters
        ]
        return Invocation(self._addresses[call.function], arguments)


class Simulator(ProgramRunner):
    """The same for the kernel's C, compiled here. It can also say what each call costs."""

    def __init__(
        self,
        kernel: Kernel,
        core: Core | str,
        compiler: str | None = None,
        level: str = "2",
        flags: Sequence[str] = (),
    ) -> None:
        core = core_named(core) if isinstance(core, str) else core
        self.compiler = cross_compiler(core, compiler)
        files = {**kernel.files, "mcufit-probes.c": _probes(kernel)}
        self._objects = compile_objects(self.compiler, files, [level_flag(level), *flags])
        entries = {function.name: f"mcufit_probe_{function.name}" for function in kernel.functions}
        sizes = {slot: f"mcufit_probe_{number}" for number, slot in enumerate(kernel.slots)}
        roots = [*entries.values(), *sizes.values()]
        program, machine = load_objects(core, self.compiler, self._objects, roots)
        addresses = {name: program.word(symbol) for name, symbol in entries.items()}
        slots = {slot: bytearray(FILL * program.word(symbol)) for slot, symbol in sizes.items()}
        super().__init__(kernel, program, machine, addresses, slots)

    def measure(self, calls: Sequence[Call]) -> Iterator[tuple[Reply, Cost]]:
        """Make the calls in order, and yield each one's reply and cost."""
        for reply, cost in self._run(calls, self._machine, measure=True):
            assert cost is not None
            yield reply, cost

    def measure_some(self, calls: Sequence[Call], places: Container[int]) -> Iterator[tuple[Reply, Cost | None]]:
        """The same, but only the calls at these places are sure to have a cost. The others go quickly."""
        if self.core.isa is Isa.HELIUM:  # QEMU is slow to start
            yield from self.measure(calls)
            return
        for place, call in enumerate(calls):
            yield next(self.measure([call])) if place in places else (next(self.run_quickly([call])), None)

    def time(self, calls: Sequence[Call]) -> Iterator[Cost]:
        """Only each call's instructions and cycles, which is far quicker."""
        for outcome in self._timed_machine.run(map(self._request, calls)):
            assert outcome.cost is not None
            yield outcome.cost

    @cached_property
    def _timed_machine(self) -> Machine:
        return self._machine if self.core.isa is Isa.HELIUM else TimedMachine(self.program)

    def flash(self, *functions: str) -> int:
        """The bytes that firmware gains by calling these functions; by default, all of them."""
        if not functions:
            return self.program.flash
        return link(self.core, self.compiler, self._objects, [f"mcufit_probe_{name}" for name in functions]).flash


def _probes(kernel: Kernel) -> str:
    """C that tells each function's address, even a static one's in a header, and each slot's size."""
    lines = [f'#include "{kernel.name}.h"']
    for name in (function.name for function in kernel.functions):
        lines.append(f"void (*const mcufit_probe_{name})(void) = (void (*)(void)){kernel.name}_{name};")
    lines += [
        f"const uint32_t mcufit_probe_{number} = sizeof({slot});" for number, slot in enumerate(kernel.slots)
    ]
    return "\n".join(lines) + "\n"
