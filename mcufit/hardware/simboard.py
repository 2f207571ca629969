"""A simulated board: the firmware on Unicorn, with its UART on a loopback socket."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from select import select
from threading import Event, Thread
from typing import Any

from mcufit.hardware.firmware import Firmware
from mcufit.sim.cpu import load_image, new_cpu, simulator_module

_UART = 0x40000000  # its registers are in firmware/ports/simulator.c
_BUFFER = 0
_BLOCK_BYTES = 8192
_SYSTEM_CONTROL = 0xE000E000
_NOWHERE = 0xFFFFFFFE
_POLL_SECONDS = 0.05


class _SimulatedChip:
    def __init__(self, firmware: Firmware, server: socket.socket) -> None:
        hardware = firmware.board.hardware
        self._image = firmware.image
        self._server = server
        self._client: socket.socket | None = None
        self._buffer = 0
        self._stopping = Event()
        self._unicorn = simulator_module("unicorn")
        self._cpu = cpu = new_cpu(hardware.core)
        read, write, execute = self._unicorn.UC_PROT_READ, self._unicorn.UC_PROT_WRITE, self._unicorn.UC_PROT_EXEC
        if hardware.flash:
            cpu.mem_map(hardware.flash.origin, hardware.flash.size, read | execute)
        cpu.mem_map(hardware.ram.origin, hardware.ram.size, read | write | (0 if hardware.flash else execute))
        cpu.mem_map(_SYSTEM_CONTROL, 0x1000, read | write)
        cpu.mmio_map(_UART, 0x1000, self._receive, None, self._write, None)
        load_image(cpu, firmware.image)

    def run(self) -> None:
        registers = self._unicorn.arm_const
        entry = self._image.entry
        while not self._stopping.is_set():
            with suppress(self._unicorn.UcError):
                self._cpu.emu_start(entry | 1, _NOWHERE)
            # Unicorn takes no exceptions, so do what the firmware's fault handler would.
            self._cpu.reg_write(registers.UC_ARM_REG_R0, self._cpu.reg_read(registers.UC_ARM_REG_PC))
            entry = self._image.symbols["mcufit_recover"].address
        self._hang_up()

    def stop(self) -> None:
        self._stopping.set()
        self._cpu.emu_stop()

    def _write(self, cpu: Any, offset: int, size: int, value: int, data: None) -> None:
        if offset == _BUFFER:
            self._buffer = value
        elif value and self._client:
            with suppress(OSError):  # the next read finds that the host has gone
                self._client.sendall(cpu.mem_read(self._buffer, value))

    def _receive(self, cpu: Any, offset: int, size: int, data: None) -> int:
        if not select([self._client or self._server], [], [], _POLL_SECONDS)[0]:
            return 0
        block = b""
        with suppress(OSError):
            if self._client is None:
                self._client = self._server.accept()[0]
                self._client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._client.settimeout(1)
                return 0
            block = self._client.recv(_BLOCK_BYTES)
        if block:
            cpu.mem_write(self._buffer, block)
        else:
            self._hang_up()
        return len(block)

    def _hang_up(self) -> None:
        if self._client:
            self._client.close()
        self._client = None


@contextmanager
def simulated_board(firmware: Firmware) -> Iterator[str]:
    """Run the firmware until the block ends. Yields the pyserial URL of its port."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        machine = _SimulatedChip(firmware, server)
        thread = Thread(target=machine.run, name="simulated board", daemon=True)
        thread.start()
        try:
            yield f"socket://127.0.0.1:{server.getsockname()[1]}"
        finally:
            while thread.is_alive():  # a stop that comes just before a start is lost
                machine.stop()
                thread.join(0.01)
