"""The test firmware: its sources for a kernel and a board, and the image that they make."""

import struct
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from mcufit.cgen.render import environment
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


def firmware_sources(kernel: Kernel, board: Board, arena: int) -> dict[str, str]:
    """Every file of the build, by name."""
    hardware = board.hardware
    defines = {
        "MCUFIT_ARENA_BYTES": arena,
        "MCUFIT_BODY_BYTES": _SIMULATED_BODY_BYTES if board.is_simulated else BODY_BYTES,
        "MCUFIT_BAUD": hardware.baud,
        "MCUFIT_HAS_VTOR": int(hardware.core.name != "cortex-m0"),
        "MCUFIT_DWT_IS_LOCKED": int(hardware.core.name == "cortex-m7"),
        **hardware.defines,
    }
    context = {"kernel": kernel, "board": hardware, "defines": defines, "stack_bytes": STACK_BYTES}
    templates = {CONFIG: "loop/mcufit_config.h.j2", _LINKER_SCRIPT: "runtime/mcufit.ld.j2"}
    sources = {
        name: environment().from_string(_packaged(path)).render(context) for name, path in templates.items()
    }
    for path in (
        "loop/mcufit_loop.h",
        "loop/mcufit_loop.c",
        "runtime/mcufit_startup.c",
        "runtime/mcufit_memory.c",
    ):
        sources[Path(path).name] = _packaged(path)
    if hardware.driver:
        sources["mcufit_port.c"] = _packaged(f"ports/{hardware.driver}.c")
    if hardware.counter != "custom":
        sources["mcufit_counter.c"] = _packaged(f"counters/{hardware.counter}.c")
    for file in board.sources:
        with reading(file):
            sources[file.name] = file.read_text(encoding="utf-8", errors="replace")
    if shared := sources.keys() & kernel.files.keys():
        raise McufitError(f"the kernel and the firmware both have a {min(shared)}", "Rename the kernel.")
    return {**harness_files(kernel), **sources}


def build_firmware(kernel: Kernel, board: Board, folder: Path, compiler: str | None = None) -> Firmware:
    """Compile and link in a scratch folder. An image that does not fit the part is refused."""
    hardware = board.hardware
    cross = cross_compiler(hardware.core, compiler)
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
            f"the image needs {ram_bytes} bytes of RAM ({fixed} static, {arena} for the largest test call "
            f"and {STACK_BYTES} of stack), and {board.name} has {hardware.ram.size}",
            "Use fewer samples, or a larger part.",
        )
    return Firmware(board, cross.name, elf, image, sources, flash_bytes, ram_bytes)
