"""A Cortex-M core on Unicorn, and the ELF images that it runs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from io import BytesIO
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from mcufit.cores import Core, Isa
from mcufit.errors import McufitError, install_extra
from mcufit.files import reading

# Unicorn has no M0+ or M23. The M0 runs the same instructions as the first, and the M33 all of the second's.
_MODELS = {"cortex-m0": "M0", "cortex-m0plus": "M0", "cortex-m3": "M3", "cortex-m4": "M4", "cortex-m7": "M7"}


class Symbol(NamedTuple):
    """A function or object. A function's address has no Thumb bit."""

    address: int
    size: int
    is_function: bool
    is_local: bool = False


@dataclass(frozen=True)
class Image:
    """A linked program."""

    entry: int
    segments: tuple[tuple[int, bytes], ...]  # load address and contents: what flashing would write
    symbols: Mapping[str, Symbol]
    code: tuple[range, ...]  # the addresses of instructions, without the literal pools between them
    sources: frozenset[str] = frozenset()  # the names of the files that it was compiled from

    def read(self, address: int, size: int) -> bytes:
        start, data = next((start, data) for start, data in self.segments if 0 <= address - start < len(data))
        return data[address - start : address - start + size]


@contextmanager
def opened_elf(path: Path) -> Iterator[Any]:
    """pyelftools reads lazily, so a damaged file can fail anywhere in the block."""
    cure = "Name the file that the linker wrote, such as an .elf, .axf or .out."
    with reading(path):
        content = path.read_bytes()
    if not content.startswith(b"\x7fELF"):
        raise McufitError("is not an ELF file", f"{cure} A .hex or .bin has no symbols.", file=path)
    try:
        yield ELFFile(BytesIO(content))
    except (ELFError, OverflowError) as error:
        raise McufitError(f"is damaged or cut short: {error}", cure, file=path) from None


def read_elf(path: Path) -> Image:
    """The loadable contents and the symbols of a linked ELF file."""
    with opened_elf(path) as elf:
        return image_of(elf, [(s["p_paddr"], s.data()) for s in elf.iter_segments("PT_LOAD") if s["p_filesz"]])


def image_of(elf: Any, segments: Sequence[tuple[int, bytes]]) -> Image:
    """Those contents, with the file's symbols. Of several with one name, a global one wins, as it comes last."""
    entries = [symbol for table in elf.iter_sections("SHT_SYMTAB") for symbol in table.iter_symbols()]
    symbols: dict[str, Symbol] = {}
    marks: dict[int, dict[int, bool]] = {}
    for entry in entries:
        address, kind = entry["st_value"], entry["st_info"]["type"]
        if entry.name.startswith(("$t", "$d")):  # Arm's mapping symbols: Thumb code or data starts here
            if isinstance(entry["st_shndx"], int):
                marks.setdefault(entry["st_shndx"], {})[address] = entry.name[1] == "t"
        elif entry.name and kind not in ("STT_FILE", "STT_SECTION") and entry["st_shndx"] != "SHN_UNDEF":
            is_function = kind == "STT_FUNC"
            is_local = entry["st_info"]["bind"] == "STB_LOCAL"
            symbols[entry.name] = Symbol(
                address & ~1 if is_function else address, entry["st_size"], is_function, is_local
            )
    code = []
    for number, is_code in marks.items():
        section, starts = elf.get_section(number), sorted(is_code)
        ends = [*starts[1:], section["sh_addr"] + section["sh_size"]]
        code += [range(start, end) for start, end in zip(starts, ends, strict=True) if is_code[start]]
    sources = frozenset(
        PureWindowsPath(each.name).name for each in entries if each["st_info"]["type"] == "STT_FILE"
    )
    return Image(elf["e_entry"], tuple(segments), symbols, tuple(code), sources)


def simulator_module(name: str) -> Any:
    """`unicorn` or `capstone`. They are an extra, as Unicorn's licence is the GPL, so they are imported late."""
    try:
        return import_module(name)
    except ImportError:
        raise McufitError(f"the simulator needs the package '{name}'", install_extra("sim")) from None


def new_cpu(core: Core) -> Any:
    """A `unicorn.Uc` for the core, with no memory yet. Its FPU, if it has one, is on from the start."""
    if core.isa is Isa.HELIUM:
        raise McufitError(f"Unicorn cannot run {core.name}'s Helium instructions", "Use QEMU for this core.")
    unicorn = simulator_module("unicorn")
    # UC_MODE_MCLASS would turn every model into an M33, which accepts instructions that the others lack.
    cpu = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
    cpu.ctl_set_cpu_model(getattr(unicorn.arm_const, f"UC_CPU_ARM_CORTEX_{_MODELS.get(core.name, 'M33')}"))
    return cpu


def faults_if_unaligned(core: Core) -> bool:
    """Whether Unicorn itself refuses every unaligned access on this core."""
    return _MODELS.get(core.name) == "M0"


def load_image(cpu: Any, image: Image) -> None:
    """Write the image into memory that is already mapped."""
    for address, data in image.segments:
        cpu.mem_write(address, data)
