"""From a kernel and a board to a `Runner`: build, then simulate, emulate, flash or load, then shake hands."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from mcufit.errors import McufitError
from mcufit.files import scratch_folder
from mcufit.hardware.board import Board, BoardLike, load_board
from mcufit.hardware.firmware import build_firmware
from mcufit.hardware.flashing import FlashOptions, find_route, flash_firmware
from mcufit.hardware.link import TIME_LIMIT_SECONDS, answering_port, open_link
from mcufit.hardware.ports import find_ports, usb_ports
from mcufit.hardware.probe.boards import find_probe, mailbox_url, settings_of, through_probe
from mcufit.hardware.qemu import qemu_board, qemu_for
from mcufit.hardware.remote import BoardRunner
from mcufit.hardware.schema import PROBE
from mcufit.hardware.simboard import simulated_board
from mcufit.kernel import Kernel

_REAPPEAR_SECONDS = 5


@contextmanager
def board_runner(
    kernel: Kernel,
    board: BoardLike,
    *,
    qemu: bool = False,
    compiler: str | None = None,
    port: str | None = None,
    flash: bool = True,
    flashing: FlashOptions | None = None,
    timeout: float = TIME_LIMIT_SECONDS,
) -> Iterator[BoardRunner]:
    """A runner for the kernel on that board. Whatever it starts is stopped when the block ends."""
    board, flashing = load_board(board), flashing or FlashOptions()
    is_emulated = qemu or board.is_simulated
    if not 0 < timeout <= 3600:
        raise McufitError(f"a timeout of {timeout:g} s is past the limit", "Use more than 0, and at most 3600.")
    if qemu:
        qemu_for(board)
    elif _goes_by_probe(board, port, flash, flashing):
        with _probe_runner(kernel, board, compiler, port, flashing, timeout) as runner:
            yield runner
        return
    if not flash and board.is_simulated and not port:
        raise McufitError(f"{board.name} keeps no firmware between runs", "Leave out --no-flash.")
    if (qemu and not flash) or (is_emulated and flash and (port or flashing != FlashOptions())):
        cure = "Name a real board without --qemu, or leave out the options about ports and flashing."
        raise McufitError(f"{board.name} is emulated here, so has no port to name and nothing to flash", cure)
    if not flash and (flashing.method or flashing.drive or flashing.unlock):
        raise McufitError("nothing is flashed with --no-flash", "Leave out --method, --drive and --unlock.")

    hardware = board.hardware
    with ExitStack() as stack:
        if not flash:
            ports = [port] if port else find_ports(board, flashing.probe)
        else:
            folder = stack.enter_context(scratch_folder())
            if is_emulated:
                firmware = build_firmware(kernel, board, folder, compiler)
                ports = [stack.enter_context((qemu_board if qemu else simulated_board)(firmware))]
            else:
                ports = _flash(kernel, board, folder, compiler, port, flashing)
        link = stack.enter_context(
            open_link(answering_port(ports, hardware.baud, timeout), hardware.baud, timeout)
        )
        usual = f"the clock that the board starts with, from {'flash' if hardware.flash else 'RAM'}"
        runs_at = (
            hardware.runs_at or usual if flash else "the clock and memory that the board's firmware has set up"
        )
        yield BoardRunner(kernel, link, is_emulated=is_emulated, runs_at=runs_at)


def _goes_by_probe(board: Board, port: str | None, flash: bool, options: FlashOptions) -> bool:
    """It does if told to, or if it has a [probe] table and no serial port of its own, and none is named."""
    if not flash:
        return False
    is_default = board.hardware.probe and not (board.hardware.usb or port or options.method or options.drive)
    return board.is_probed or options.method == PROBE or bool(is_default)


@contextmanager
def _probe_runner(
    kernel: Kernel, board: Board, compiler: str | None, port: str | None, options: FlashOptions, timeout: float
) -> Iterator[BoardRunner]:
    if port or options.drive or options.unlock or options.method not in (None, PROBE):
        cure = "Leave out --port, --method, --drive and --unlock."
        sketch = " For its sketch, give --no-flash and --port." * board.hardware.sketch
        raise McufitError(
            f"through a probe, {board.name} uses no serial port and nothing is flashed", cure + sketch
        )
    by_uart = "Or name a serial adapter with --port." * (not board.is_probed and not options.method)
    board = through_probe(board)
    probe = find_probe(
        "the board" if board.name == PROBE else board.name, settings_of(board).pyocd, options.probe, by_uart
    )
    usual = (
        f"the clock that a reset leaves, from RAM at {board.hardware.ram.origin:#010x} with the core's caches off"
    )
    with scratch_folder() as folder:
        url = mailbox_url(build_firmware(kernel, board, folder, compiler), probe)
        with open_link(url, board.hardware.baud, timeout, name=f"probe {probe}") as link:
            yield BoardRunner(kernel, link, runs_at=board.hardware.runs_at or usual)


def _flash(
    kernel: Kernel, board: Board, folder: Path, compiler: str | None, port: str | None, options: FlashOptions
) -> list[str]:
    """Returns the probe's ports. They are tried first, so that no chip is overwritten in vain."""
    route = find_route(board, options)
    found = [port] if port else find_ports(board, route.probe)
    known = next((p for p in usb_ports() if p.device == port and p.could_be(board)), None)
    if known and route.probe and not known.belongs_to(route.probe):
        raise McufitError(f"{port} is not a port of the probe {route.probe}", "Check --port and --probe.")
    for device in found:
        with open_link(device, board.hardware.baud):
            pass
    flash_firmware(build_firmware(kernel, board, folder, compiler), route)
    return [port] if port else find_ports(board, route.probe, _REAPPEAR_SECONDS)
