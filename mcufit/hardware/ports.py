"""The USB serial ports that are plugged in, and which of them is a board's."""

from collections.abc import Sequence
from dataclasses import dataclass
from time import monotonic, sleep

from serial.tools import list_ports

from mcufit.errors import McufitError
from mcufit.hardware.board import Board

_SEGGER = 0x1366


@dataclass(frozen=True)
class Port:
    """A USB serial port. On a debug probe, `serial_number` is also the probe's ID."""

    device: str
    description: str
    vendor: int
    product: int
    serial_number: str

    @property
    def is_jlink(self) -> bool:
        return self.vendor == _SEGGER

    def could_be(self, board: Board) -> bool:
        """USB names the probe, not the board behind it, so several boards may match."""
        usb = board.hardware.usb
        return (
            usb is not None
            and self.vendor == usb.vendor
            and self.product in (usb.products or (self.product,))
            and self.serial_number.startswith(usb.serial_prefixes or "")
        )

    def belongs_to(self, probe: str) -> bool:
        # J-Link pads its number with zeros on USB, and not in its own tools.
        return probe.lower().lstrip("0") in self.serial_number.lower()


def usb_ports() -> list[Port]:
    return [
        Port(port.device, port.description, port.vid, port.pid or 0, port.serial_number or "")
        for port in sorted(list_ports.comports())
        if port.vid is not None
    ]


def ports_of(board: Board, probe: str | None = None) -> list[Port]:
    """The ports that could be the board's, on the probe with that ID if one is given."""
    return [port for port in usb_ports() if port.could_be(board) and port.belongs_to(probe or "")]


def find_ports(board: Board, probe: str | None = None, patience: float = 0) -> list[str]:
    """The devices of the board's one probe, which may have several.

    They may be gone for a moment after flashing, hence `patience`, in seconds.
    """
    if board.hardware.usb is None:
        raise McufitError(
            f"the serial port of {board.name} cannot be found by itself", "Name the port with --port."
        )
    deadline = monotonic() + patience
    while not (found := ports_of(board, probe)) and monotonic() < deadline:
        sleep(0.1)
    if not found:
        others = f"; there is only:{_listed(usb_ports())}" if usb_ports() else ""
        cause = f"no serial port of a {board.name}{f' with the ID {probe}' if probe else ''} was found{others}"
        raise McufitError(cause, "Plug it in, or name its port with --port.")
    if len({port.serial_number or port.device for port in found}) > 1:
        raise McufitError(f"several ports could be {board.name}'s:{_listed(found)}", "Choose with --port.")
    return [port.device for port in found]


def _listed(ports: Sequence[Port]) -> str:
    return "".join(f"\n  {port.device}  {port.description}  {port.serial_number}" for port in ports)
