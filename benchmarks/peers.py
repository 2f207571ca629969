"""Measures what an engineer would write instead, in whichever build makes it fastest."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from hashlib import sha256
from typing import NamedTuple

from benchmarks.cache import cached
from benchmarks.cells import Counts
from benchmarks.cmsis import VERSION, cmsis_flags, cmsis_source, newlib_headers
from mcufit.cores import CORES, Core
from mcufit.errors import McufitError
from mcufit.sim.executable import Cost, Invocation, Outcome, compile_objects, link
from mcufit.sim.simulator import load_objects
from mcufit.toolchain.compilers import cross_compiler

Build = tuple[str, ...]
BUILDS: tuple[Build, ...] = (
    ("gcc", "-O2"),
    ("gcc", "-O3", "-ffast-math"),
    ("clang", "-O2", "-ffast-math"),
    ("clang", "-O3", "-ffast-math"),
)


class Peer(NamedTuple):
    """One function in one build."""

    function: str
    build: str
    counts: Counts


def measure_peers(
    source: str,
    requests: Sequence[Invocation],
    core: str,
    is_right: Callable[[Invocation, Outcome], bool],
    cmsis: Sequence[str] = (),
    builds: Sequence[Build] = BUILDS,
) -> list[Peer]:
    """The last request for each function of the C, in each build. `cmsis` names the CMSIS-DSP functions it calls.

    A peer whose answer is wrong is an error: its speed would mean nothing.
    """

    def measure(build: Build) -> list[Peer]:
        objects = peer_objects(source, core, cmsis, build)
        # libgcc's helpers are hand-written assembly, and faster than those that come with clang.
        linker = cross_compiler(CORES[core], "gcc")
        names = list(dict.fromkeys(str(request.function) for request in requests))
        _, machine = load_objects(CORES[core], linker, objects, names)
        costs = {}
        for request, outcome in zip(requests, machine.run(requests), strict=True):
            if outcome.cost is None or not is_right(request, outcome):
                raise McufitError(f"the peer {request.function} is wrong on {core}, built by {' '.join(build)}")
            costs[str(request.function)] = outcome.cost
        flash = {name: link(CORES[core], linker, objects, [name]).flash for name in names}
        return [Peer(name, " ".join(build), _counts(cost, flash[name])) for name, cost in costs.items()]

    key = VERSION, sha256(f"{source}{requests}".encode()).hexdigest(), core, cmsis
    return [peer for build in builds for peer in cached([key, build], partial(measure, build))]


def peer_objects(source: str, core: str, cmsis: Sequence[str], build: Build) -> list[bytes]:
    objects = _compiled({"peer.c": source}, CORES[core], build, bool(cmsis))
    for name in cmsis:
        compile_it = partial(_compiled, {"cmsis.c": cmsis_source(name)}, CORES[core], build, True)
        objects += cached([VERSION, name, core, build], compile_it)
    return objects


def fastest(peers: Sequence[Peer], prefix: str = "") -> Peer:
    """The best of the functions whose names start so."""
    return min((p for p in peers if p.function.startswith(prefix)), key=lambda p: (p.counts.time, p.counts.flash))


def _counts(cost: Cost, flash: int) -> Counts:
    return Counts(cost.cycles, cost.instructions, flash, cost.stack, *(cost.on_chip() or ()))


def _compiled(files: Mapping[str, str], core: Core, build: Build, with_cmsis: bool) -> list[bytes]:
    compiler, *flags = build
    if compiler == "clang":
        # Without -fhosted, zig leaves each memcpy a call. GCC's libraries have short enums.
        flags += ["-fhosted", f"-isystem{newlib_headers()}", "-fshort-enums"]
    else:
        flags.append("-flax-vector-conversions")  # for CMSIS-DSP's Helium code
    return compile_objects(cross_compiler(core, compiler), files, [*flags, *(cmsis_flags() if with_cmsis else ())])
