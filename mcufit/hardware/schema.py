"""What a board file may say."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, GetPydanticSchema, StrictBool, StrictStr, model_validator

from mcufit.cores import Core, Isa, core_named
from mcufit.errors import McufitError, suggest
from mcufit.spec.values import JSON_TEXT, InvalidError, Table, parsed_by, whole

MAX_KIB = 64 << 10
PROBE = "probe"  # as a board, a driver and a method: the image runs in RAM, and talks through the debug port
ARDUINO = "arduino"

# What each UART driver in firmware/ports needs in [defines].
_STM32 = "GENERATION CLOCK_HZ GPIO_BASE GPIO_CLOCK_REGISTER GPIO_CLOCK_BIT USART_BASE USART_CLOCK_REGISTER"
_DRIVER_DEFINES = {
    ARDUINO: [],
    "cmsdk": ["UART_BASE", "CLOCK_HZ"],
    "nrf": ["NRF_SERIES", "TX_PIN", "RX_PIN"],
    PROBE: [],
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


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value or [""]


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
    """A drag-and-drop drive, known by a file in its root and, if need be, any one of some texts in that file."""

    format: Literal["bin", "hex", "uf2"]
    marker: PlainName
    text: Annotated[tuple[StrictStr, ...], BeforeValidator(_listed)] = ("",)


class Flashing(Table):
    """What each flashing method needs to know. A method that is left out is not offered."""

    pyocd: PlainName | None = None
    openocd: tuple[FileName, ...] = ()
    drive: Drive | None = None


class RegisterWrite(Table):
    """A word for a register of the chip."""

    address: Uint32
    value: Uint32

    @model_validator(mode="after")
    def _aligned(self) -> Self:
        if self.address % 4:
            raise InvalidError(f"{self.address:#x} is not a multiple of 4", "Correct it.", "address")
        return self


class Probe(Table):
    """What the chip needs when its image runs in RAM under a debug probe. Most need nothing."""

    pyocd: PlainName = "cortex_m"
    writes: tuple[RegisterWrite, ...] = ()  # made after the reset, before the image is loaded
    watchdog: RegisterWrite | None = None  # made again and again by the firmware, between calls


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
    runs_at: StrictStr = ""  # the clock and the memory, to be said beside measured cycles
    sketch: StrictBool = False
    baud: Annotated[int, whole(1200, 12_000_000)] = 115200
    uf2_family: Uint32 | None = None
    defines: dict[str, Uint32] = {}
    usb: Usb | None = None
    flashing: Flashing = Field(default_factory=Flashing)
    probe: Probe | None = None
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
        if self.driver == PROBE and (self.flash or self.flashing != Flashing() or self.qemu):
            raise InvalidError(
                "the probe driver runs in RAM alone", "Leave out flash, [flashing] and [qemu].", "driver"
            )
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
