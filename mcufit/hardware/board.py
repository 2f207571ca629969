"""Boards as data: the schema of a board file, and the boards that ship with mcufit."""

import re
from dataclasses import dataclass
from importlib.resources import as_file, files
from os import PathLike
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, GetPydanticSchema, StrictStr, model_validator

from mcufit.cores import CORES, Core, Isa, core_named
from mcufit.errors import McufitError, located, suggest
from mcufit.files import read_toml
from mcufit.spec.document import validated
from mcufit.spec.values import JSON_TEXT, InvalidError, Table, parsed_by, whole

FIRMWARE = files("mcufit.firmware")
MAX_KIB = 64 << 10

# What each UART driver in firmware/ports needs in [defines].
_STM32 = "GENERATION CLOCK_HZ GPIO_BASE GPIO_CLOCK_REGISTER GPIO_CLOCK_BIT USART_BASE USART_CLOCK_REGISTER"
_DRIVER_DEFINES = {
    "cmsdk": ["UART_BASE", "CLOCK_HZ"],
    "nrf": ["NRF_SERIES", "TX_PIN", "RX_PIN"],
    "rp2040": [],
    "simulator": [],
    "stm32": [*_STM32.split(), "USART_CLOCK_BIT", "TX_PIN", "RX_PIN", "PIN_FUNCTION"],
}
_DEFINE_VALUES = {
    "GENERATION": range(1, 4),
    "NRF_SERIES": range(51, 53),
    "GPIO_CLOCK_BIT": range(32),
    "USART_CLOCK_BIT": range(32),
    "PIN_FUNCTION": range(16),
}


def _text(pattern: str, what: str) -> GetPydanticSchema:
    def validate(value: object) -> str:
        if not isinstance(value, str) or not re.fullmatch(pattern, value, re.ASCII):
            raise InvalidError(f"{value!r} is not {what}", "Correct it.")
        return value

    return parsed_by(validate, JSON_TEXT)


def _to_core(value: object) -> Core:
    try:
        return core_named(str(value))
    except McufitError as error:
        raise InvalidError(error.cause, error.cure) from None


Uint32 = Annotated[int, whole(0, 0xFFFFFFFF)]
UsbId = Annotated[int, whole(0, 0xFFFF)]
PlainName = Annotated[str, _text(r"\w[\w.-]*", "a name of letters, digits, dots and dashes")]
FileName = Annotated[str, _text(r"[^\x00-\x1f{}]+", "a file's path")]


class Region(Table):
    """A memory of the part."""

    origin: Uint32
    kib: Annotated[int, whole(1, MAX_KIB)]

    @property
    def size(self) -> int:
        return self.kib << 10

    @property
    def end(self) -> int:
        return self.origin + self.size

    @model_validator(mode="after")
    def _placed(self) -> Self:
        if self.origin % 256:
            raise InvalidError(f"{self.origin:#x} is not a multiple of 256", "Align it.", "origin")
        if self.end > 0xE0000000:
            raise InvalidError("it runs into the core's own registers at 0xE0000000", "Check origin and kib.")
        return self


class Usb(Table):
    """How the board's serial port shows on USB. An empty list matches anything."""

    vendor: UsbId
    products: tuple[UsbId, ...] = ()
    serial_prefixes: tuple[PlainName, ...] = ()


class Drive(Table):
    """A drag-and-drop drive, known by a file in its root and, if need be, some text in that file."""

    format: Literal["bin", "hex", "uf2"]
    marker: PlainName
    text: StrictStr = ""


class Flashing(Table):
    """What each flashing method needs to know. A method that is left out is not offered."""

    pyocd: PlainName | None = None
    openocd: tuple[FileName, ...] = ()
    drive: Drive | None = None


class Qemu(Table):
    """The machine that runs the board's image, and which of its serial ports the image uses."""

    machine: PlainName
    serial: Annotated[int, whole(0, 15)] = 0


class Hardware(Table):
    """The contents of a board file."""

    description: StrictStr = ""
    core: Annotated[Core, parsed_by(_to_core, JSON_TEXT)]
    flash: Region | None = None  # with none, the image is loaded into RAM
    ram: Region
    driver: PlainName | None = None
    sources: tuple[FileName, ...] = ()
    counter: Literal["dwt", "systick", "nrf51_timer", "custom", "none"] = "none"
    baud: Annotated[int, whole(1200, 12_000_000)] = 115200
    uf2_family: Uint32 | None = None
    defines: dict[str, Uint32] = {}
    usb: Usb | None = None
    flashing: Flashing = Field(default_factory=Flashing)
    qemu: Qemu | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.flash and self.flash.origin < self.ram.end and self.ram.origin < self.flash.end:
            raise InvalidError("flash and ram overlap", "Check each origin and kib.")
        if self.counter == "dwt" and self.core.isa is Isa.BASELINE:
            raise InvalidError(f"{self.core.name} has no DWT cycle counter", 'Use "systick".', "counter")
        if self.counter == "custom" and not self.sources:
            raise InvalidError("a custom counter needs C", "List its file in sources.", "counter")
        if self.flashing.drive and self.flashing.drive.format == "uf2" and self.uf2_family is None:
            raise InvalidError("is missing, and the drive takes UF2", "Add the part's family ID.", "uf2_family")
        if not self.flash and (self.flashing.pyocd or self.flashing.openocd or self.qemu):
            raise InvalidError("is missing, and only a drive can load an image into RAM", "Add it.", "flash")
        self._check_sources()
        self._check_driver()
        return self

    def _check_sources(self) -> None:
        names = [Path(source).name for source in self.sources]
        for name in names:
            if not re.fullmatch(r"\w[\w.-]*\.[ch]", name, re.ASCII):
                raise InvalidError(f"'{name}' is not a plainly named .c or .h file", "Rename it.", "sources")
            if names.count(name) > 1 or name.startswith("mcufit_"):
                raise InvalidError(f"'{name}' collides with another file of the build", "Rename it.", "sources")
        for name in self.defines:
            if not re.fullmatch(r"(?!MCUFIT_)[A-Z][A-Z0-9_]*", name):
                cure = "Use capitals, digits and underscores, and do not start with MCUFIT_."
                raise InvalidError(f"'{name}' cannot be defined", cure, "defines")

    def _check_driver(self) -> None:
        if self.driver is None:
            if not self.sources:
                raise InvalidError("the board has no UART code", "Name a driver, or list C files in sources.")
            return
        if self.driver not in _DRIVER_DEFINES:
            raise InvalidError(f"unknown driver '{self.driver}'", suggest(self.driver, _DRIVER_DEFINES), "driver")
        known = _DRIVER_DEFINES[self.driver]
        pins = range(16 if self.driver == "stm32" else 64)
        allowed = _DEFINE_VALUES | {"TX_PIN": pins, "RX_PIN": pins}
        for name, value in self.defines.items():
            if name not in known and not self.sources:
                raise InvalidError(f"the {self.driver} driver has no '{name}'", suggest(name, known), "defines")
            if name in known and name in allowed and value not in allowed[name]:
                cure = f"Use a value from {allowed[name][0]} to {allowed[name][-1]}."
                raise InvalidError(f"{value} is past the limit", cure, f"defines.{name}")
        for name in known:
            if name not in self.defines and (name, self.defines.get("GENERATION")) != ("PIN_FUNCTION", 1):
                raise InvalidError(
                    f"is missing, and the {self.driver} driver needs it", "Add it.", f"defines.{name}"
                )
        if "CLOCK_HZ" in known:
            clock = self.defines["CLOCK_HZ"]
            divisor = (clock + self.baud // 2) // self.baud
            if not 16 <= divisor <= 0xFFFF or abs(clock / divisor / self.baud - 1) >= 0.02:
                cause = f"{self.baud} cannot be made within 2 % from a clock of {clock} Hz"
                raise InvalidError(cause, "Choose another rate.", "baud")


@dataclass(frozen=True)
class Board:
    """A board, and the folder that its file's paths start from."""

    name: str
    hardware: Hardware
    folder: Path | None = None

    @property
    def sources(self) -> list[Path]:
        """The user's own C for it."""
        return [Path(self.folder or "", source) for source in self.hardware.sources]

    @property
    def is_simulated(self) -> bool:
        return self.hardware.driver == "simulator"


BoardLike = str | PathLike[str] | Board
"""A known board's name, the path of a board file, or a board already loaded."""

_SIMULATED = {name.replace("cortex", "sim"): core for name, core in CORES.items() if core.isa is not Isa.HELIUM}


def board_names() -> list[str]:
    """The simulated boards, then the real ones."""
    return [*_SIMULATED, *sorted(file.name.removesuffix(".toml") for file in (FIRMWARE / "boards").iterdir())]


def load_board(board: BoardLike) -> Board:
    """The board of that name, or the one that a `.toml` file describes."""
    if isinstance(board, Board):
        return board
    if not isinstance(board, str) or board.endswith(".toml"):
        path = Path(board)
        return Board(path.stem, _read(path), path.resolve().parent)
    if board in _SIMULATED:
        tables = {
            "description": f"A simulated {_SIMULATED[board].name}",
            "core": _SIMULATED[board].name,
            "flash": {"origin": 0, "kib": MAX_KIB},
            "ram": {"origin": 0x20000000, "kib": MAX_KIB},
            "driver": "simulator",
        }
        return Board(board, validated(Hardware, tables))
    if board == "sim-m55":
        raise McufitError("the simulator cannot run Helium instructions", "Use --board mps3-an547 --qemu.")
    if board not in board_names():
        raise McufitError(
            f"unknown board '{board}'", f"{suggest(board, board_names())} Or give a .toml board file."
        )
    with as_file(FIRMWARE / "boards" / f"{board}.toml") as path:
        return Board(board, _read(path))


def _read(path: Path) -> Hardware:
    with located(file=path):
        hardware: Hardware = validated(Hardware, read_toml(path))
        if hardware.driver == "simulator":
            raise McufitError("that driver is the simulated boards' own", "Use one of those.", where="driver")
        for source in hardware.sources:
            if not (path.parent / source).is_file():
                raise McufitError(f"'{source}' is not a file", "Paths start at the board file.", where="sources")
    return hardware
