"""Firmware that someone else has linked, laid out as it is once its start-up code has run."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from elftools.elf.constants import SH_FLAGS

from mcufit.cores import CORES, Core, Isa
from mcufit.errors import McufitError
from mcufit.sim.cpu import image_of, opened_elf
from mcufit.sim.executable import AREA_BITS, Area, Executable

_FPV5 = 7  # as Tag_FP_arch has it; the M4 has only FPv4
# By the ABI's Tag_CPU_arch: the core to run it on, and all that can.
_V8_MAIN = ("cortex-m33", "cortex-m55")
_V7E = ("cortex-m4", "cortex-m7", *_V8_MAIN)
_V6 = ("cortex-m0plus", *CORES)
_CORES_OF_ARCHITECTURE = {
    10: ("cortex-m3", *_V7E),
    11: _V6,
    12: _V6,
    13: _V7E,
    16: ("cortex-m23", *_V8_MAIN),
    17: _V8_MAIN,
    21: ("cortex-m55",),
}


@dataclass(frozen=True)
class LinkedFirmware(Executable):
    """Its `image` has each section at the address that it runs from."""

    memory: tuple[Area, ...] = ()
    is_by_gcc: bool = False  # and by no clang

    @property
    def areas(self) -> tuple[Area, ...]:
        return self.memory

    def holds(self, address: int) -> bool:
        return any(0 <= address - start < len(data) for start, data in self.image.segments)


def read_firmware(path: Path, core: Core | None) -> LinkedFirmware:
    """Sections are read and segments are not, as Keil's linker puts one segment at the address of flash."""
    with opened_elf(path) as elf:
        if (elf["e_machine"], elf.elfclass, elf.little_endian) != ("EM_ARM", 32, True):
            raise McufitError("is not for a little-endian Cortex-M", "Name the firmware's own file.", file=path)
        if elf["e_type"] != "ET_EXEC":
            raise McufitError("is not linked firmware", "Name the linker's output, not an object.", file=path)
        sections = [s for s in elf.iter_sections() if s["sh_flags"] & SH_FLAGS.SHF_ALLOC and s["sh_size"]]
        image = image_of(elf, [(s["sh_addr"], s.data()) for s in sections if s["sh_type"] != "SHT_NOBITS"])
        core = _core_for(_attributes(elf), core, path)
        content = elf.stream.getvalue()
        makers = comment.data() if (comment := elf.get_section_by_name(".comment")) else b""
    functions = [symbol for symbol in image.symbols.values() if symbol.is_function]
    if not functions:
        raise McufitError("has no symbols", "Name the file as it was before it was stripped.", file=path)
    code = image.code or [range(symbol.address, symbol.address + symbol.size) for symbol in functions]
    firmware = LinkedFirmware(core, image, content, _areas(sections), b"GCC:" in makers and b"clang" not in makers)
    return replace(firmware, image=replace(image, code=tuple(span for span in code if firmware.holds(span.start))))


def _areas(sections: list[Any]) -> tuple[Area, ...]:
    """One for each 16 MiB that sections lie in."""
    areas: dict[int, Area] = {}
    for section in sections:
        first, end = section["sh_addr"], min(section["sh_addr"] + section["sh_size"], 1 << 32)
        for number in range(first >> AREA_BITS, (end - 1 >> AREA_BITS) + 1):
            low, high = max(first, number << AREA_BITS), min(end, number + 1 << AREA_BITS)
            old = areas.get(number, Area(low, high, False, ""))
            is_ram = old.writable or bool(section["sh_flags"] & SH_FLAGS.SHF_WRITE)
            name = "the firmware's RAM" if is_ram else "the firmware's flash"
            areas[number] = Area(min(low, old.start), max(high, old.end), is_ram, name)
    return tuple(areas.values())


def _attributes(elf: Any) -> dict[str, Any]:
    """The build attributes, as far as pyelftools knows their tags."""
    found = {}
    with suppress(Exception):
        for section in elf.iter_sections("SHT_ARM_ATTRIBUTES"):
            for vendor in section.iter_subsections("aeabi"):
                for scope in vendor.iter_subsubsections("TAG_FILE"):
                    for attribute in scope.iter_attributes():
                        found[attribute.tag] = attribute.value
    return found


def _core_for(attributes: dict[str, Any], wanted: Core | None, path: Path) -> Core:
    if (profile := attributes.get("TAG_CPU_ARCH_PROFILE")) in (ord("A"), ord("R")):
        raise McufitError(f"is for a Cortex-{profile:c}", "Name firmware for a Cortex-M.", file=path)
    able = _CORES_OF_ARCHITECTURE.get(attributes.get("TAG_CPU_ARCH", 0))
    if able == _V7E and attributes.get("TAG_FP_ARCH", 0) >= _FPV5:
        able = able[1:]
    if not (core := wanted or (able and CORES[able[0]])):
        raise McufitError("does not say which Cortex-M it is for", "Name the core with --core.", file=path)
    if able and core.name not in able:
        cause = f"was built for the instructions of {able[0]}, which {core.name} lacks"
        raise McufitError(cause, "Correct --core, or leave it out.", file=path)
    if core.isa is Isa.HELIUM:
        cure = "Put mcufit's test loop in the firmware, and use hil --no-flash."
        raise McufitError(f"firmware for {core.name} cannot run on the simulator", cure, file=path)
    return core
