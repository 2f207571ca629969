"""Runs a kernel's functions out of the user's own linked firmware, on an emulated core."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mcufit.cores import Core
from mcufit.errors import McufitError, located
from mcufit.kernel import RECORDING, Call, Function, Kernel, Record, Reply, Scenario
from mcufit.sim.cpu import Symbol
from mcufit.sim.executable import SimulationError, StrayAccessError
from mcufit.sim.linked import LinkedFirmware, read_firmware
from mcufit.sim.machine import UnicornMachine
from mcufit.sim.simulator import ProgramRunner, Simulator
from mcufit.toolchain.marshal import dtype_of
from mcufit.verify.compare import verify
from mcufit.verify.debug_info import DebugFacts, debug_facts
from mcufit.verify.linkage import Linkage, full_names, linkage_of
from mcufit.verify.verdict import PathRun, Verdict

_STAND_INS = "stand-ins"
_RELINK = "Generate the C from this spec, and link the firmware again."


class _FirmwareRunner:
    """Functions that the firmware lacks are those of `own`, and work on the same state."""

    def __init__(
        self, kernel: Kernel, firmware: LinkedFirmware, symbols: Mapping[str, Symbol], own: Simulator | None
    ) -> None:
        self.calls: Counter[str] = Counter()
        self.has_strayed = False
        self._own, self._symbols = own, symbols
        addresses = {name: symbol.address for name, symbol in symbols.items()}
        machine = UnicornMachine(firmware)
        self._theirs = ProgramRunner(kernel, firmware, machine, addresses, own.slots if own else {})

    def run(self, calls: Sequence[Call]) -> Iterator[Reply]:
        for call in calls:
            runner = self._own if self._own and call.function not in self._symbols else self._theirs
            self.calls[call.function] += 1
            try:
                yield from runner.run_quickly([call])
            except SimulationError as error:
                self.has_strayed |= isinstance(error, StrayAccessError)
                yield Reply(-1, fault=str(error))


def verify_firmware(
    kernel: Kernel, path: Path, core: Core | None, scenarios: Iterable[Scenario], on_call: Callable[[], object]
) -> Verdict:
    """Each reply must equal the Python model's and be in bounds. A function that cannot be called is an error."""
    firmware = read_firmware(path, core)
    facts = debug_facts(path, kernel, firmware.image.symbols)
    with located(file=path):
        linkage = linkage_of(kernel, firmware, facts)
    own = Simulator(kernel, firmware.core) if kernel.slots else None  # it also knows the size of the state
    with located(file=path):
        _require_same_structs(kernel, facts, own.slots if own else {})

    symbols = linkage.symbols
    wanted = {f.name for f in kernel.functions if f.name in symbols or _keeps_state(f)}
    runner = _FirmwareRunner(kernel, firmware, symbols, own)
    scenarios = (kernel.rerouted(scenario, symbols) for scenario in scenarios)
    verdict = verify(kernel, runner, _narrowed(scenarios, wanted, symbols), on_call=on_call)
    theirs = sum(runner.calls[name] for name in symbols)
    paths = [PathRun(path.name, firmware.core.name, "your build", theirs)]
    if own and (stood_in := runner.calls.total() - theirs):
        paths.append(PathRun(_STAND_INS, firmware.core.name, own.compiler.name, stood_in))
    notes = (*_coverage_notes(kernel, linkage, runner.calls), *verdict.notes)
    verdict = replace(verdict, paths=tuple(paths), notes=notes)
    if verdict.passed:
        if uncalled := [name for name in symbols if not runner.calls[name]]:
            raise McufitError(f"no test input reached {full_names(kernel, uncalled)}", file=path)
        return verdict
    runner = _FirmwareRunner(kernel, firmware, symbols, own)
    ordinary = kernel.oracle.typical(0)
    is_usually_right: bool | None = verify(kernel, runner, _narrowed([ordinary], wanted, symbols)).passed
    if is_usually_right and not _shows_every_output(kernel, ordinary):
        is_usually_right = None
    return replace(verdict, diagnosis=_diagnosis(symbols, is_usually_right, runner.has_strayed))


def _shows_every_output(kernel: Kernel, scenario: Scenario) -> bool:
    """An output that is NONE would be so under another spec too."""
    results = (
        reply.values
        for call, reply in zip(scenario.calls, kernel.oracle.run(scenario.calls), strict=True)
        if any(parameter.name == "result" for parameter in kernel.function(call.function).parameters)
    )
    shown = {
        output.name
        for fields in results
        for output, field in zip(kernel.outputs, fields, strict=False)
        if field != output.none
    }
    return len(shown) == len(kernel.outputs)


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


def _coverage_notes(kernel: Kernel, linkage: Linkage, calls: Counter[str]) -> Iterator[str]:
    yield f"checked out of the firmware: {full_names(kernel, (name for name in linkage.symbols if calls[name]))}"
    if linkage.unused:
        yield f"not checked, as the firmware does not use them: {full_names(kernel, linkage.unused)}"
    if stood_in := [name for name in linkage.unused if calls[name]]:
        yield f"mcufit's own build stood in for {full_names(kernel, stood_in)}, on the same state"
    if not linkage.is_only_copy:
        yield "any inlined copies of them are not checked; debug information would tell whether there are any"


def _diagnosis(symbols: Mapping[str, Symbol], is_usually_right: bool | None, has_strayed: bool) -> str:
    """Code has no mark of the spec that it came from, so only its behaviour on ordinary input can tell."""
    if is_usually_right is None:
        found = "is from another spec or release of mcufit, or was miscompiled"
    elif is_usually_right:
        found = "is right on ordinary input, so it is from a spec with other ranges or limits, or was miscompiled"
    elif has_strayed:
        found = "belongs to another spec, it seems: even on ordinary input it reaches outside its arguments"
    else:
        found = "belongs to another spec or release of mcufit, it seems: it is wrong even on ordinary input"
    if any(symbol.is_local for symbol in symbols.values()):
        suspect = "the compiler may have changed the arguments of its functions, which are static"
    else:
        suspect = "suspect the compiler or its flags"
    return f"The firmware's kernel {found}. {_RELINK} If it still fails, {suspect}."
