"""From a kernel and a board to a `Runner`: build, then simulate, emulate or flash, then shake hands."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from mcufit.errors import McufitError
from mcufit.files import scratch_folder
from mcufit.hardware.board import Board, BoardLike, load_board
from mcufit.hardware.firmware import build_firmware
from mcufit.hardware.flashing import FlashOptions, find_route, flash_firmware
from mcufit.hardware.link import TIME_LIMIT_SECONDS, open_link
from mcufit.hardware.ports import find_port, usb_ports
from mcufit.hardware.qemu import qemu_board, qemu_for
from mcufit.hardware.remote import BoardRunner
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
    if not flash and board.is_simulated and not port:
        raise McufitError(f"{board.name} keeps no firmware between runs", "Leave out --no-flash.")
    if (qemu and not flash) or (is_emulated and flash and (port or flashing != FlashOptions())):
        cure = "Name a real board without --qemu, or leave out the options about ports and flashing."
        raise McufitError(f"{board.name} is emulated here, so has no port to name and nothing to flash", cure)
    if not flash and (flashing.method or flashing.drive or flashing.unlock):
        raise McufitError("nothing is flashed with --no-flash", "Leave out --method, --drive and --unlock.")

    with ExitStack() as stack:
        if not flash:
            port = port or find_port(board, flashing.probe).device
        else:
            folder = stack.enter_context(scratch_folder())
            if is_emulated:
                firmware = build_firmware(kernel, board, folder, compiler)
                port = stack.enter_context((qemu_board if qemu else simulated_board)(firmware))
            else:
                port = _flash(kernel, board, folder, compiler, port, flashing)
        link = stack.enter_context(open_link(port, board.hardware.baud, timeout))
        yield BoardRunner(kernel, link, is_emulated=is_emulated)


def _flash(
    kernel: Kernel, board: Board, folder: Path, compiler: str | None, port: str | None, options: FlashOptions
) -> str:
    """Returns the port. It is tried first, so that no chip is overwritten for a run that cannot go on."""
    route = find_route(board, options)
    found = port or find_port(board, route.probe).device
    known = next((p for p in usb_ports() if p.device == found and p.could_be(board)), None)
    if known and route.probe and not known.belongs_to(route.probe):
        raise McufitError(f"{found} is not a port of the probe {route.probe}", "Check --port and --probe.")
    with open_link(found, board.hardware.baud):
        pass
    flash_firmware(build_firmware(kernel, board, folder, compiler), route)
    return port or find_port(board, route.probe, _REAPPEAR_SECONDS).device
