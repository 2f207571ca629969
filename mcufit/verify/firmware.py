"""Runs a kernel's functions out of the user's own linked firmware, on an emulated core."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mcufit.cores import Core
from mcufit.errors import McufitError, located
from mcufit.kernel import RECORDING, Call, Function, Kernel, Record, Reply, Scenario
from mcufit.sim.cpu import Symbol
from mcufit.sim.executable import SimulationError
from mcufit.sim.linked import LinkedFirmware, read_firmware
from mcufit.sim.machine import UnicornMachine
from mcufit.sim.simulator import ProgramRunner, Simulator
from mcufit.toolchain.marshal import dtype_of
from mcufit.verify.compare import verify
from mcufit.verify.debug_info import DebugFacts, debug_facts
from mcufit.verify.verdict import PathRun, Verdict

_STAND_INS = "stand-ins"
_RELINK = "Generate the C from this spec, and link the firmware again."


class _FirmwareRunner:
    """Functions that the firmware lacks are those of `own`, and work on the same state."""

    def __init__(
        self, kernel: Kernel, firmware: LinkedFirmware, symbols: Mapping[str, Symbol], own: Simulator | None
    ) -> None:
        self.calls: Counter[bool] = Counter()  # by whether the firmware made them
        self._own, self._symbols = own, symbols
        addresses = {name: symbol.address for name, symbol in symbols.items()}
        machine = UnicornMachine(firmware, follows_stack=False)
        self._theirs = ProgramRunner(kernel, firmware, machine, addresses, own.slots if own else {})

    def run(self, calls: Sequence[Call]) -> Iterator[Reply]:
        for call in calls:
            runner = self._own if self._own and call.function not in self._symbols else self._theirs
            self.calls[runner is self._theirs] += 1
            try:
                yield from runner.run_quickly([call])
            except SimulationError as error:
                yield Reply(-1, fault=str(error))


def verify_firmware(
    kernel: Kernel, path: Path, core: Core | None, scenarios: Iterable[Scenario], on_call: Callable[[], object]
) -> Verdict:
    """Each reply must equal the Python model's and be in bounds. A function that cannot be called is an error."""
    firmware = read_firmware(path, core)
    linked = {name.partition(".")[0] for name, symbol in firmware.image.symbols.items() if symbol.is_function}
    facts = debug_facts(path, kernel, linked)
    with located(file=path):
        symbols = _callable_symbols(kernel, firmware, facts)
    own = Simulator(kernel, firmware.core) if kernel.slots else None  # it also knows the size of the state
    with located(file=path):
        _require_same_structs(kernel, facts, own.slots if own else {})

    wanted = {f.name for f in kernel.functions if f.name in symbols or _keeps_state(f)}
    runner = _FirmwareRunner(kernel, firmware, symbols, own)
    verdict = verify(kernel, runner, _narrowed(scenarios, wanted, symbols), on_call=on_call)
    paths = [PathRun(path.name, firmware.core.name, "your build", runner.calls[True])]
    if own and runner.calls[False]:
        paths.append(PathRun(_STAND_INS, firmware.core.name, own.compiler.name, runner.calls[False]))
    notes = [*_coverage_notes(kernel, symbols, facts, bool(runner.calls[False]))]
    notes += [*_altered(kernel, firmware, symbols), *verdict.notes]
    if not verdict.passed:
        typical = _narrowed([kernel.oracle.typical(0)], wanted, symbols)
        notes.append(_diagnosis(symbols, verify(kernel, _FirmwareRunner(kernel, firmware, symbols, own), typical)))
    return replace(verdict, paths=tuple(paths), notes=tuple(notes))


def _keeps_state(function: Function) -> bool:
    return any(parameter.is_slot for parameter in function.parameters)


def _narrowed(
    scenarios: Iterable[Scenario], wanted: set[str], symbols: Mapping[str, Symbol]
) -> Iterator[Scenario]:
    is_replayed: set[bool] = set()
    for scenario in scenarios:
        calls = [call for call in scenario.calls if call.function in wanted]
        if is_used := any(call.function in symbols for call in calls):
            yield Scenario(scenario.label, calls)
        if scenario.label.startswith(RECORDING):
            is_replayed.add(is_used)
    if is_replayed == {False}:
        raise McufitError(
            "the recording is replayed through no function that the firmware has", "Leave out --data."
        )


def _callable_symbols(kernel: Kernel, firmware: LinkedFirmware, facts: DebugFacts) -> dict[str, Symbol]:
    """By the function's short name. One that the linker dropped as unused is left out."""
    known = {name: symbol for name, symbol in firmware.image.symbols.items() if symbol.is_function}
    cure = f"Compile {kernel.name}.c on its own, without link-time optimisation or --header-only."
    symbols = {}
    for function in kernel.functions:
        name = f"{kernel.name}_{function.name}"
        # GCC renames a private function in link-time optimisation.
        if whole := [each for each in (name, f"{name}.lto_priv.0") if each in known]:
            symbols[function.name] = known[whole[0]]
            if not firmware.holds(known[whole[0]].address):
                cause = f"{name} is unpacked into RAM at start-up, so its code cannot be read from the file"
                raise McufitError(cause, "For the check, link it to run from flash.")
        elif callers := facts.callers.get(function.name):
            raise McufitError(
                f"{name} was inlined into {', '.join(sorted(callers))}, so it cannot be called", cure
            )
    if symbols:
        return symbols
    if altered := next(_altered(kernel, firmware, symbols), None):
        raise McufitError(altered, cure)
    endings = tuple(f"_{function.name}" for function in kernel.functions if function.returns_status)
    alike = sorted(name for name in known if name.endswith(endings))
    cause = f"has no function of the kernel '{kernel.name}'" + f", but it has {', '.join(alike[:4])}" * bool(alike)
    raise McufitError(cause, f"Check the spec's name, and that the firmware calls it. If it was inlined: {cure}")


def _altered(kernel: Kernel, firmware: LinkedFirmware, symbols: Mapping[str, Symbol]) -> Iterator[str]:
    """GCC marks a copy whose arguments it has changed. The kernel's other functions may be its only callers."""
    for name in (f"{kernel.name}_{f.name}" for f in kernel.functions if f.name not in symbols):
        for copy in firmware.image.symbols:
            if copy.startswith((f"{name}.constprop", f"{name}.isra")):
                yield f"{name} is there only as {copy}, with other arguments, so it cannot be called"


def _require_same_structs(kernel: Kernel, facts: DebugFacts, slots: Mapping[str, bytearray]) -> None:
    for parameter in (parameter for function in kernel.functions for parameter in function.parameters):
        if not (found := facts.structs.get(parameter.c_type)):
            continue
        record = parameter.element if isinstance(parameter.element, Record) else None
        members = tuple(name for name, _ in record.fields) if record else found.members
        size = dtype_of(record).itemsize if record else len(slots[parameter.c_type])
        if found.members != members:
            difference = f"has {', '.join(found.members)}, and this spec's has {', '.join(members)}"
        elif found.size != size:
            difference = f"takes {found.size} bytes, and this spec's takes {size}"
        else:
            continue
        raise McufitError(f"was built from another spec: its {parameter.c_type} {difference}", _RELINK)


def _coverage_notes(
    kernel: Kernel, symbols: Mapping[str, Symbol], facts: DebugFacts, stood_in: bool
) -> Iterator[str]:
    def listed(names: Iterable[str]) -> str:
        return ", ".join(f"{kernel.name}_{name}" for name in names)

    yield f"checked out of the firmware: {listed(symbols)}"
    if absent := [function.name for function in kernel.functions if function.name not in symbols]:
        why = "unused" if facts.is_present else "unused or inlined (debug information would tell which)"
        helped = "; mcufit's own build stood in for those that share state with the others" * stood_in
        yield f"not checked, as they are {why}: {listed(absent)}{helped}"
    for name, callers in facts.callers.items():
        yield f"{listed([name])} was also inlined into {', '.join(sorted(callers))}, and that copy is not checked"


def _diagnosis(symbols: Mapping[str, Symbol], on_ordinary_input: Verdict) -> str:
    """Code has no mark of the spec that it came from, so only its answers can tell."""
    if on_ordinary_input.passed:
        said = "it is right on ordinary input, so its spec has other ranges or limits, or it was miscompiled"
    else:
        said = "it is wrong even on ordinary input, so it most likely comes from another spec or release of mcufit"
    private = " Its functions are static, so the compiler may also have changed their arguments."
    return f"the firmware failed: {said}.{private * any(symbol.is_local for symbol in symbols.values())} {_RELINK}"
