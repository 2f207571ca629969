"""An image that runs in a chip's RAM, and the mailbox in it. firmware/ports/probe.c is the other end."""

import struct
from collections.abc import Iterable
from contextlib import suppress
from enum import IntEnum
from time import monotonic
from typing import Any

from pyocd.core.exceptions import TransferFaultError
from pyocd.core.target import Target

from mcufit.hardware.link import LinkError
from mcufit.hardware.pyocd_job import first_difference
from mcufit.sim.cpu import Image

_SYST_CSR = 0xE000_E010
_CCR, _CCR_CACHES = 0xE000_ED14, 0b11 << 16
_MPU_CTRL = 0xE000_ED94
_DHCSR, _S_HALT, _S_LOCKUP, _S_RESET_ST = 0xE000_EDF0, 1 << 17, 1 << 19, 1 << 25
_XPSR_THUMB, _XPSR_EXCEPTION, _HARD_FAULT = 1 << 24, 0x1FF, 3
_HEAD_BYTES = 8
_START_SECONDS = 2
_RAM_CURE = "Check the RAM's origin and size."
_OTHER_RAM = "Name RAM that code can run from, which an STM32F4's CCM is not."


class _Turn(IntEnum):
    STARTING = 0
    HOSTS = 1
    CHIPS = 2


class Mailbox:
    """Every method calls pyOCD. None of them writes to flash."""

    def __init__(self, session: Any, image: Image) -> None:
        self._session, self._core, self._image = session, session.target.selected_core, image
        symbol = image.symbols["mcufit_mailbox"]
        self._address, self._room = symbol.address, (symbol.size - _HEAD_BYTES) // 2
        self._has_started = self._is_reply_due = False
        self._received = b""

    def start(self, writes: Iterable[tuple[int, int]]) -> None:
        """Reset the chip, to stop the interrupts, DMA and watchdog of its own program, and run the image."""
        core = self._core
        self._session.target.reset_and_halt()
        if not core.is_halted():
            raise LinkError("the core did not halt after its reset", "Name the part with --chip.")
        self._undo_boot_rom()
        for address, value in writes:
            core.write32(address, value)
        core.flush()
        self._load()
        # Halting on a reset keeps the chip's own program from running while we still write to its RAM.
        core.set_vector_catch(Target.VectorCatch.HARD_FAULT | Target.VectorCatch.CORE_RESET)
        stack = self._image.symbols["mcufit_stack_top"].address
        registers = {"cfbp": 1, "msp": stack, "pc": self._image.entry & ~1, "xpsr": _XPSR_THUMB}  # PRIMASK is set
        if "msplim_s" in core.core_registers.by_name:
            registers = {"msplim_s": 0, **registers}
        core.write_core_registers_raw(list(registers), list(registers.values()))
        core.resume()
        deadline = monotonic() + _START_SECONDS
        while not self._poll():
            if monotonic() > deadline:
                raise LinkError(f"the image did not start at {self._image.entry & ~1:#010x}", _OTHER_RAM)
        self._has_started = True

    def stop(self) -> None:
        """Reset the chip into its own program. That may take the debug pins, so only closing lets it run."""
        try:
            self._core.set_vector_catch(Target.VectorCatch.NONE)
            self._session.target.reset_and_halt()
        finally:
            self._session.close()

    def send(self, data: bytes) -> None:
        """As on a UART, what comes while the chip is busy is lost, and so is what there is no room for."""
        if self._poll():
            data = data[: self._room]
            words = struct.unpack(f"<{-(-len(data) // 4)}I", data + bytes(-len(data) % 4))
            self._core.write_memory_block32(self._address + _HEAD_BYTES, words)
            self._core.write32(self._address + 4, len(data))
            self._core.write32(self._address, _Turn.CHIPS)
            self._core.flush()
            self._is_reply_due = True

    def receive(self, most: int, seconds: float) -> bytes:
        """Up to that many bytes of a reply, as soon as there is one."""
        deadline = monotonic() + seconds
        while not self._received and monotonic() < deadline:
            self._poll()
        data, self._received = self._received[:most], self._received[most:]
        return data

    def _undo_boot_rom(self) -> None:
        """Some chips halt only after their boot ROM has run. A cache would hide our writes from the core."""
        core = self._core
        if (control := core.read32(_CCR)) & _CCR_CACHES:
            core.write32(_CCR, control & ~_CCR_CACHES)
        for register in (_MPU_CTRL, _SYST_CSR):
            if core.read32(register) & 1:
                core.write32(register, 0)

    def _load(self) -> None:
        """The last word shows whether the RAM is as large as was said."""
        last_word = self._image.symbols["mcufit_stack_top"].address - 4
        parts = [*self._image.segments, (self._address, bytes(_HEAD_BYTES)), (last_word, b"\x5a\xc3\x96\x0f")]
        for address, data in parts:
            with suppress(TransferFaultError):  # reading it back tells
                self._core.write_memory_block8(address, data)
                self._core.flush()
            if (wrong := first_difference(self._core, address, data)) is not None:
                place = f"at {wrong:#010x}" if len(data) < 256 else f"for {len(data)} bytes at {address:#010x}"
                raise LinkError(f"the chip has no RAM {place}", _RAM_CURE)

    def _poll(self) -> bool:
        """Take any reply, and say whether it is the host's turn."""
        turn, count = self._core.read_memory_block32(self._address, 2)
        if (status := self._core.read32(_DHCSR)) & (_S_HALT | _S_LOCKUP | _S_RESET_ST):
            self._on_stop(status)
            return False
        if turn == _Turn.HOSTS and self._is_reply_due:
            count, self._is_reply_due = min(count, self._room), False
            words = self._core.read_memory_block32(self._address + _HEAD_BYTES + self._room, -(-count // 4))
            self._received += struct.pack(f"<{len(words)}I", *words)[:count]
        return bool(turn == _Turn.HOSTS)

    def _on_stop(self, status: int) -> None:
        """A hard fault goes to the image's own handler, which reports it. Anything else ends the run."""
        core = self._core
        xpsr = core.read_core_register_raw("xpsr") if status & _S_HALT else 0
        is_fault = xpsr & _XPSR_EXCEPTION == _HARD_FAULT
        # Any read of DHCSR clears its flag for a reset, and some probes make reads of their own.
        is_caught = status & _S_HALT and core.get_halt_reason() is Target.HaltReason.VECTOR_CATCH
        if status & _S_RESET_ST or (is_caught and not is_fault):
            cure = "Check its power. If it has a watchdog that a reset does not stop, name that in a board file."
            raise LinkError("the chip was reset in mid-run", cure)
        if not self._has_started and (is_fault or status & _S_LOCKUP):
            raise LinkError(f"the chip cannot run code at {self._image.entry & ~1:#010x}", _OTHER_RAM)
        if status & _S_LOCKUP:
            raise LinkError("the core locked up, as it does on a fault with no stack left", _RAM_CURE)
        if not is_fault:
            cause = f"the core halted at {core.read_core_register_raw('pc'):#010x}"
            raise LinkError(cause, "Check that no debugger is using the chip.")
        handler = self._image.symbols["mcufit_fault"].address
        core.write_core_registers_raw(["pc", "xpsr"], [handler, xpsr | _XPSR_THUMB])
        core.resume()
