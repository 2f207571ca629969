"""Any C, linked with no start-up code so that its functions can be called one by one, and what such a call is."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, Protocol

from mcufit.cores import Core
from mcufit.errors import McufitError, suggest
from mcufit.files import scratch_folder
from mcufit.sim.cpu import Image, read_elf
from mcufit.sim.cycles import Line
from mcufit.sim.waits import ChipCycles
from mcufit.toolchain.compilers import Compiler
from mcufit.toolchain.marshal import Buffer

LEVELS = ("0", "1", "2", "3", "s", "z", "g")
FLASH_START = 0x1000_0000
STATIC_START = 0x2000_0000
AREA_BITS = 24
"""Each kind of memory, and each argument, has the addresses that share the bits above these."""

_SECTIONS = ("-ffunction-sections", "-fdata-sections", "-fno-unwind-tables")
_REMEMBERED = 32  # builds: a report checks and then measures the same ones

# What only the measuring needs goes in `.probe`, and is not counted as the program's flash.
_LINKER_SCRIPT = """ENTRY({entry})
EXTERN({roots})
SECTIONS {{
    . = {flash:#x};
    .probe : {{ *(.vectors) *(.*.mcufit_probe_*) . = ALIGN(8); }}
    mcufit_flash_start = .;
    .text : {{ *(.text .text.*) *(.rodata .rodata.*) }}
    mcufit_flash_end = .;
    . = {static:#x};
    .data : {{ mcufit_data_start = .; *(.data .data.*) mcufit_data_end = .; }}
    .bss : {{ *(.bss .bss.* COMMON) mcufit_static_end = .; }}
    /DISCARD/ : {{ *(.ARM.exidx* .ARM.extab*) }}
}}
"""


class SimulationError(McufitError):
    """The code did what would fault or corrupt memory on a chip."""


class StrayAccessError(SimulationError):
    """The code read or wrote past the end of an argument, or before its start."""


class Area(NamedTuple):
    """Memory that a call may use."""

    start: int
    end: int
    writable: bool
    name: str


@dataclass(frozen=True)
class Executable:
    """Linked code for a core."""

    core: Core
    image: Image
    elf: bytes = field(repr=False)

    def address(self, symbol: str) -> int:
        return self.image.symbols[symbol].address

    def word(self, symbol: str) -> int:
        """The value of a 32-bit constant."""
        return int.from_bytes(self.image.read(self.address(symbol), 4), "little")

    @property
    def areas(self) -> tuple[Area, ...]:
        """The program's own memory."""
        return (
            Area(FLASH_START, self.address("mcufit_flash_end"), False, "flash"),
            Area(STATIC_START, self.address("mcufit_static_end"), True, "static data"),
        )

    @property
    def flash(self) -> int:
        """Bytes of code, tables, initial values and library helpers."""
        ends = (self.address(f"mcufit_{p}_end") - self.address(f"mcufit_{p}_start") for p in ("flash", "data"))
        return sum(ends)

    def locate(self, address: int) -> tuple[str, int]:
        """The function that an address lies in, and how far in."""
        starts = [(s.address, name) for name, s in self.image.symbols.items() if s.is_function]
        start, name = max((entry for entry in starts if entry[0] <= address), default=(0, "?"))
        return name, address - start


def level_flag(level: str) -> str:
    """`-O2`, from `2` or `O2`."""
    bare = level.removeprefix("-").removeprefix("O")
    if bare not in LEVELS:
        raise McufitError(f"unknown optimisation level '{level}'", suggest(bare, LEVELS))
    return f"-O{bare}"


def compile_objects(compiler: Compiler, files: Mapping[str, str], flags: Sequence[str]) -> list[bytes]:
    """An object for each C file, with a section for each function and table so that linking drops unused ones."""
    if compiler.name == "clang":
        # zig cc would turn -O1 and -O3 into -O2.
        flags = [*flags, *(word for flag in flags if flag.startswith("-O") for word in ("-Xclang", flag))]
    return list(_compiled(compiler, tuple(files.items()), (*_SECTIONS, *flags)))


@lru_cache(_REMEMBERED)
def _compiled(compiler: Compiler, files: tuple[tuple[str, str], ...], flags: tuple[str, ...]) -> tuple[bytes, ...]:
    with scratch_folder(dict(files)) as folder:
        objects = []
        for source in (name for name, _ in files if name.endswith(".c")):
            compiler.run(["-c", f"./{source}", *flags, "-o", "o.o"], folder)
            objects.append((folder / "o.o").read_bytes())
        return tuple(objects)


def link(core: Core, compiler: Compiler, objects: Sequence[bytes], roots: Sequence[str]) -> Executable:
    """The symbols in `roots`, and all that they need from the objects and the compiler's libraries."""
    script = _LINKER_SCRIPT.format(entry=roots[0], roots=" ".join(roots), flash=FLASH_START, static=STATIC_START)
    inputs = {f"{number}.o": data for number, data in enumerate(objects)}
    # zig builds its run-time library for the level that it is given here.
    libraries = ["-nostartfiles", "-lm"] if compiler.name == "gcc" else ["-O2", f"-Wl,-e,{roots[0]}"]
    with scratch_folder({"program.ld": script, **inputs}) as folder:
        compiler.run([*inputs, "-Wl,-T,program.ld", "-Wl,--gc-sections", *libraries, "-o", "program.elf"], folder)
        program = Executable(core, read_elf(folder / "program.elf"), (folder / "program.elf").read_bytes())
    if missing := [root for root in roots if root not in program.image.symbols]:
        raise McufitError(f"the C defines no '{missing[0]}'", "Name a function that is not static.")
    return program


class Slot(NamedTuple):
    """An argument that lives from call to call. The machine keeps `data` up to date."""

    data: bytearray
    writable: bool = True
    skew: int = 0


class Invocation(NamedTuple):
    """A call of the function with that name or address. An int is passed as a 32-bit word."""

    function: str | int
    arguments: Sequence[int | Buffer | Slot] = ()


@dataclass(frozen=True)
class Cost:
    """What a call took, from entry to return. `cycles` are modelled, and None on a core that has no model."""

    instructions: int
    cycles: int | None
    stack: int
    profile: Callable[[], tuple[Line, ...]] = field(repr=False, compare=False)
    on_chip: Callable[[], ChipCycles | None] = field(default=lambda: None, repr=False, compare=False)


class Outcome(NamedTuple):
    """What a call returned in r0, and what it left in its output buffers."""

    value: int
    outputs: tuple[bytes, ...]
    cost: Cost | None


class Machine(Protocol):
    """An emulated core that holds a program."""

    def run(self, requests: Iterable[Invocation], *, measure: bool = True) -> Iterator[Outcome]:
        """Make the calls in order. Without `measure`, a machine may save time by leaving out the cost."""
