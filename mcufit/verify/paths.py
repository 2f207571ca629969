"""Runs every path through a kernel's C: the portable one on the host, and each tuned one on an emulated core."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain
from math import ceil
from pathlib import Path

from mcufit.cores import CORES, Core, Isa
from mcufit.errors import McufitError
from mcufit.kernel import RECORDING, Call, Kernel, Reply, Scenario
from mcufit.sim.executable import SimulationError
from mcufit.sim.simulator import Simulator, require_emulator, simulate_c
from mcufit.toolchain.compilers import CompileError, available_compilers, host_compiler
from mcufit.verify.compare import failure_at, mismatch
from mcufit.verify.verdict import Failure, PathRun, Verdict

MOST_CALLS = 2048
"""A core makes about this many calls of a longer scenario, and of a recording. The host makes them all."""

_STAND_INS = ("cortex-m0plus", "cortex-m3", "cortex-m4")  # one core for each instruction set
_EMPTY = {"empty.c": "#include <stdint.h>\nvoid empty(void) {}\n"}


def portable_path(on_host: Verdict) -> PathRun:
    return PathRun("portable", "host", Path(host_compiler().name).name, on_host.calls)


def with_tuned_paths(
    kernel: Kernel,
    scenarios: Iterable[Scenario],
    on_host: Callable[[Iterator[Scenario]], Verdict],
    on_call: Callable[[], object],
    compiler: str | None = None,
) -> Verdict:
    """The verdict of `on_host`, and then of each tuned path, whose replies must equal the Python model's.

    A path whose tools are missing is named in the verdict.
    """
    cores = [kernel.options.core] if kernel.options.core else [CORES[name] for name in _STAND_INS]
    cores += [CORES["cortex-m55"]] * (kernel.has_helium and not kernel.options.core)
    chosen: list[Scenario] = []
    with ThreadPoolExecutor(len(cores)) as pool:  # the compilers work while the host does
        builds = [pool.submit(_build, kernel, core, compiler) for core in cores]
        verdict = on_host(_noting(kernel, scenarios, chosen))
    wanted = [reply for scenario in chosen for reply in kernel.oracle.run(scenario.calls)]
    for core, build in zip(cores, builds, strict=True):
        path, failures = _try_path(kernel, core, build, partial(_compare, kernel, chosen, wanted, on_call))
        verdict = replace(verdict, paths=(*verdict.paths, path), failures=verdict.failures + failures)
    return verdict


def _noting(kernel: Kernel, scenarios: Iterable[Scenario], chosen: list[Scenario]) -> Iterator[Scenario]:
    """The scenarios. What the cores are to make of each joins `chosen`."""
    labels: set[str] = set()
    for scenario in scenarios:
        calls = scenario.calls
        if scenario.label.startswith(RECORDING):
            calls = () if scenario.label in labels else list(calls[:MOST_CALLS])
        elif not kernel.slots:
            calls = calls[:: ceil(len(calls) / MOST_CALLS) or 1]
        labels.add(scenario.label)
        chosen.append(Scenario(scenario.label, calls))
        yield scenario


def _build(kernel: Kernel, core: Core, compiler: str | None) -> Simulator | Failure:
    """By the first compiler that works for the core. An old GCC knows no Helium, and a bare one has no headers."""
    require_emulator(core)
    broken = ""
    for name in available_compilers(compiler):
        try:
            return Simulator(kernel, core, name)
        except CompileError as refusal:
            try:
                simulate_c(_EMPTY, ["empty"], core.name, name)
            except CompileError as error:
                broken = next(chain((line for line in str(error).splitlines() if "error" in line), [name]))
            else:
                return Failure(core.name, str(refusal))
    cure = 'Install a newer arm-none-eabi-gcc with its C library, or mcufit\'s "clang" extra.'
    raise McufitError(f"no compiler here can build for {core.name} ({broken})", cure)


def _try_path(
    kernel: Kernel,
    core: Core,
    build: Future[Simulator | Failure],
    compare: Callable[[Simulator], tuple[int, tuple[Failure, ...]]],
) -> tuple[PathRun, tuple[Failure, ...]]:
    name = (Isa.DSP if core.isa is Isa.HELIUM and not kernel.has_helium else core.isa).value
    name = "portable" if kernel.options.portable else name
    try:
        simulator = build.result()
        calls, failures = (0, (simulator,)) if isinstance(simulator, Failure) else compare(simulator)
    except McufitError as error:
        return PathRun(name, core.name, obstacle=str(error)), ()
    failures = tuple(replace(each, scenario=f"{name} path, {each.scenario}") for each in failures)
    return PathRun(
        name, core.name, "" if isinstance(simulator, Failure) else simulator.compiler.name, calls
    ), failures


def _compare(
    kernel: Kernel,
    scenarios: Sequence[Scenario],
    wanted: Sequence[Reply],
    on_call: Callable[[], object],
    simulator: Simulator,
) -> tuple[int, tuple[Failure, ...]]:
    """How many calls were made, and the first that failed. They go as one run, as QEMU is slow to start."""
    places = [(scenario, index) for scenario in scenarios for index in range(len(scenario.calls))]
    calls: list[Call] = [scenario.calls[index] for scenario, index in places]
    made = 0
    try:
        for reply, expected in zip(simulator.run_quickly(calls), wanted, strict=True):
            on_call()
            if problem := mismatch(reply, expected, "model"):
                return made + 1, (failure_at(kernel, *places[made], problem),)
            made += 1
    except SimulationError as error:
        return made, (Failure(simulator.core.name, str(error)),)
    return made, ()
