"""A real board's image in QEMU, with its UART on a loopback socket."""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Timer

from mcufit.errors import McufitError
from mcufit.hardware.board import Board
from mcufit.hardware.firmware import Firmware
from mcufit.hardware.schema import Qemu

_START_SECONDS = 30

# QEMU's parent. It kills QEMU when its own input closes, which happens however mcufit ends, even by SIGKILL.
# It also nudges QEMU's monitor: until something wakes it, QEMU does not see that a UART has been enabled.
_KEEPER = """
import os, signal, subprocess, sys, threading, time
qemu = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0)
signal.signal(signal.SIGINT, signal.SIG_IGN)
threading.Thread(target=lambda: (os.read(0, 1), qemu.kill()), daemon=True).start()
while qemu.poll() is None:
    try:
        qemu.stdin.write(b"\\n")
    except OSError:
        pass
    time.sleep(0.03)
"""


def qemu_for(board: Board) -> tuple[str, Qemu]:
    """QEMU's path and the board's machine, or why there is none."""
    if board.hardware.qemu is None:
        raise McufitError(f"QEMU has no machine for {board.name}", "mcufit boards lists the boards that have one.")
    if not (program := shutil.which("qemu-system-arm")):
        raise McufitError("qemu-system-arm was not found", "Install it, or use a simulated board such as sim-m4.")
    return program, board.hardware.qemu


@contextmanager
def qemu_board(firmware: Firmware) -> Iterator[str]:
    """Run the firmware until the block ends. Yields the pyserial URL of its port."""
    program, qemu = qemu_for(firmware.board)
    command = [
        *(sys.executable, "-I", "-S", "-c", _KEEPER),
        *(program, "-machine", qemu.machine, "-kernel", str(firmware.elf)),
        *("-nodefaults", "-display", "none", "-monitor", "stdio"),
        *("-chardev", "socket,id=uart,host=127.0.0.1,port=0,server=on,wait=on,nodelay=on"),
        *("-serial", "null") * qemu.serial,
        *("-serial", "chardev:uart"),
    ]
    pipes = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipes, stdout=pipes, stderr=subprocess.STDOUT, text=True, errors="replace"
    ) as keeper:
        assert keeper.stdin and keeper.stdout
        watchdog = Timer(_START_SECONDS, keeper.stdin.close)
        watchdog.start()
        try:
            said = ""
            # QEMU picks a free port, and names it as it starts to wait.
            while not (port := re.search(r"tcp:127\.0\.0\.1:(\d+)", said)):
                if not (line := keeper.stdout.readline()):
                    raise McufitError(f"QEMU did not start: {said.strip()}", "Check the board's [qemu] table.")
                said += line
            watchdog.cancel()
            yield f"socket://127.0.0.1:{port[1]}"
        finally:
            watchdog.cancel()
            keeper.stdin.close()
            keeper.wait()
