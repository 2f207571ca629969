"""The test firmware: its sources for a kernel and a board, and the image that they make."""

import struct
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from mcufit.cgen.render import environment
from mcufit.cores import Core, Isa
from mcufit.errors import McufitError
from mcufit.files import reading
from mcufit.hardware.arena import arena_bytes
from mcufit.hardware.board import FIRMWARE, Board
from mcufit.kernel import Kernel
from mcufit.sim.cpu import Image, read_elf
from mcufit.toolchain.compilers import cross_compiler
from mcufit.toolchain.marshal import harness_files

STACK_BYTES = 1024  # the least left for the stack; it also has whatever a call does not use
BODY_BYTES = 52  # makes a frame 64 bytes on the wire, the most that every USB bridge carries safely
_PROBED_BODY_BYTES = 116  # halves the round trips over USB, for 256 more bytes of RAM
_SIMULATED_BODY_BYTES = 4096  # no bridge is in the way
CONFIG = "mcufit_config.h"
_LINKER_SCRIPT = "mcufit.ld"
_FLAGS = ("-std=c99", "-O2", "-g", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections")
_LINK_FLAGS = {"gcc": ("-ffreestanding", "-nostdlib", "-lgcc"), "clang": ("-Wl,--entry=mcufit_reset",)}


@dataclass(frozen=True)
class Firmware:
    """An image that fits its board."""

    board: Board
    compiler: str
    elf: Path
    image: Image
    sources: Mapping[str, str]
    flash_bytes: int
    ram_bytes: int  # with the largest test call and the least stack

    @property
    def formats(self) -> tuple[str, ...]:
        return ("elf", "hex", "bin") + (("uf2",) if self.board.hardware.uf2_family is not None else ())

    def as_format(self, name: str) -> bytes:
        """The image as a file in one of its `formats`."""
        if name == "elf":
            return self.elf.read_bytes()
        import bincopy

        memory = bincopy.BinFile()
        for address, data in self.image.segments:
            memory.add_binary(data, address)
        if name == "hex":
            return str(memory.as_ihex(number_of_data_bytes=16)).encode()
        binary = bytes(memory.as_binary())
        return binary if name == "bin" else _uf2(binary, memory.minimum_address, self.board.hardware.uf2_family)


def _uf2(binary: bytes, origin: int, family: int | None) -> bytes:
    starts = range(0, len(binary), 256)
    return b"".join(
        struct.pack(
            "<8I476sI",
            *(0x0A324655, 0x9E5D5157, 0x2000),  # two magic numbers, and the flag that says a family follows
            *(origin + start, 256, number, len(starts), family),
            binary[start : start + 256],
            0x0AB16F30,
        )
        for number, start in enumerate(starts)
    )


def _packaged(name: str) -> str:
    return FIRMWARE.joinpath(*name.split("/")).read_text(encoding="utf-8")


def _rendered(path: str, **context: object) -> str:
    return environment().from_string(_packaged(path)).render(context)


def _loop_sources(kernel: Kernel, arena: int, body_bytes: int, defines: Mapping[str, int]) -> dict[str, str]:
    """The command loop and its configuration, which any firmware can hold."""
    defines = {"MCUFIT_ARENA_BYTES": arena, "MCUFIT_BODY_BYTES": body_bytes, **defines}
    sources = {name: _packaged(f"loop/{name}") for name in ("mcufit_loop.h", "mcufit_loop.c")}
    return {CONFIG: _rendered("loop/mcufit_config.h.j2", kernel=kernel, defines=defines), **sources}


def _with_kernel(kernel: Kernel, sources: Mapping[str, str]) -> dict[str, str]:
    if shared := sources.keys() & kernel.files.keys():
        raise McufitError(f"the kernel and the firmware both have a {min(shared)}", "Rename the kernel.")
    return {**harness_files(kernel), **sources}


def sketch_name(kernel: Kernel) -> str:
    """Of the sketch's folder and of its main file, which Arduino wants to be the same."""
    return f"{kernel.name}_sketch"


def sketch_sources(kernel: Kernel, board: Board) -> dict[str, str]:
    """An Arduino sketch that runs the loop over `Serial`. It suits any Cortex-M."""
    arena = arena_bytes(kernel, kernel.oracle.scenarios(0))
    sources = _loop_sources(kernel, arena, BODY_BYTES, {"MCUFIT_BAUD": board.hardware.baud})
    counters = {name: _packaged(f"counters/{name}.c") for name in ("dwt", "none")}
    sources["mcufit_counter.c"] = _rendered("arduino/counter.c.j2", counters=counters)
    sources[f"{sketch_name(kernel)}.ino"] = _rendered("arduino/sketch.ino.j2", kernel=kernel)
    return _with_kernel(kernel, sources)


def firmware_sources(kernel: Kernel, board: Board, arena: int) -> dict[str, str]:
    """Every file of the build, by name."""
    hardware = board.hardware
    defines = {"MCUFIT_BAUD": hardware.baud, "MCUFIT_HAS_VTOR": int(hardware.core.name != "cortex-m0")}
    if board.is_probed and hardware.probe and (watchdog := hardware.probe.watchdog):
        defines |= {"MCUFIT_WATCHDOG_REGISTER": watchdog.address, "MCUFIT_WATCHDOG_VALUE": watchdog.value}
    body = _SIMULATED_BODY_BYTES if board.is_simulated else _PROBED_BODY_BYTES if board.is_probed else BODY_BYTES
    sources = _loop_sources(kernel, arena, body, defines | hardware.defines)
    sources[_LINKER_SCRIPT] = _rendered("runtime/mcufit.ld.j2", board=hardware, stack_bytes=STACK_BYTES)
    for name in ("mcufit_startup.c", "mcufit_memory.c"):
        sources[name] = _packaged(f"runtime/{name}")
    if hardware.driver:
        sources["mcufit_port.c"] = _packaged(f"ports/{hardware.driver}.c")
    if hardware.counter != "custom":
        sources["mcufit_counter.c"] = _packaged(f"counters/{hardware.counter}.c")
    for file in board.sources:
        with reading(file):
            sources[file.name] = file.read_text(encoding="utf-8", errors="replace")
    return _with_kernel(kernel, sources)


def _without_fpu(core: Core) -> Core:
    """A probe may be on any part, and many lack the FPU that their core can have. Helium needs its registers."""
    if core.isa is Isa.HELIUM:
        return core
    features = [feature for feature in core.zig_cpu.split("+") if "fp" not in feature]
    return replace(core, hard_float=False, zig_cpu="+".join(features))


def build_firmware(kernel: Kernel, board: Board, folder: Path, compiler: str | None = None) -> Firmware:
    """Compile and link in a scratch folder. An image that does not fit the part is refused."""
    hardware = board.hardware
    cross = cross_compiler(_without_fpu(hardware.core) if board.is_probed else hardware.core, compiler)
    arena = arena_bytes(kernel, kernel.oracle.scenarios(0))
    sources = firmware_sources(kernel, board, arena)
    flags = [*_FLAGS, "-T", _LINKER_SCRIPT, *_LINK_FLAGS[cross.name]]
    elf = cross.build(sources, flags, folder / f"{kernel.name}.elf")
    image = read_elf(elf)

    flash_bytes = 0
    if flash := hardware.flash:
        flash_bytes = max(address + len(data) for address, data in image.segments) - flash.origin
        if flash_bytes > flash.size:
            cause = f"the image needs {flash_bytes} bytes of flash, and {board.name} has {flash.size}"
            raise McufitError(cause, 'Set optimize = "size" in the spec, or use a larger part.')
    fixed = image.symbols["mcufit_arena_start"].address - hardware.ram.origin
    ram_bytes = fixed + arena + STACK_BYTES
    if ram_bytes > hardware.ram.size:
        raise McufitError(
            f"the image needs {ram_bytes} bytes of RAM ({fixed} {'static' if flash else 'of code and data'}, "
            f"{arena} for the largest test call "
            f"and {STACK_BYTES} of stack), and {board.name} has {hardware.ram.size}",
            "Use fewer samples, or a larger part.",
        )
    return Firmware(board, cross.name, elf, image, sources, flash_bytes, ram_bytes)
