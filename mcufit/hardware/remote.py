"""Runs a kernel's calls on a board, over a link."""

import struct
from collections.abc import Iterator, Sequence

from mcufit.errors import McufitError
from mcufit.hardware.arena import place
from mcufit.hardware.link import FrameKind, Link, LinkError
from mcufit.kernel import Call, Kernel, Reply
from mcufit.toolchain.marshal import decode

_PROTOCOL = 1
_GREETING = struct.Struct("<3I32s")  # protocol, body bytes, arena bytes, fingerprint
_OUTCOME = struct.Struct("<iI")  # status, cycles
_NO_CYCLES = 0xFFFFFFFF


class BoardRunner:
    """A `Runner` over a link. Making one proves that the board runs this very kernel."""

    def __init__(self, kernel: Kernel, link: Link, *, is_emulated: bool = False, runs_at: str = "") -> None:
        self.link = link
        self.runs_at = runs_at  # the clock and the memory that any cycles are counted at
        self._kernel = kernel
        self._is_emulated = is_emulated
        self._header = b""
        greeting = self._accepted(*link.exchange(FrameKind.HELLO, reply_bytes=_GREETING.size))
        if len(greeting) != _GREETING.size or _GREETING.unpack(greeting)[0] != _PROTOCOL:
            raise self._error("the firmware was built by another version of mcufit", "Flash it again.")
        _, self._body_bytes, self._arena_bytes, fingerprint = _GREETING.unpack(greeting)
        if fingerprint != kernel.fingerprint:
            cause = f"the board runs stale firmware: its kernel is not this {kernel.name}"
            raise self._error(cause, "Build and flash it again, with the same options.")

    def run(self, calls: Sequence[Call]) -> Iterator[Reply]:
        return map(self._call, calls)

    def _call(self, call: Call) -> Reply:
        placed = place(self._kernel, call)
        if placed.arena_bytes > self._arena_bytes:
            raise McufitError(
                f"a call of {self._kernel.name}_{call.function} needs {placed.arena_bytes} bytes of RAM, "
                f"and the firmware has {self._arena_bytes} free",
                "Use a board with more RAM.",
            )
        # Most calls have the header of the one before, which is still in the arena.
        start = len(placed.header) if placed.header == self._header else 0
        self._header = b""
        data = placed.header + placed.inputs
        step = self._body_bytes - 4
        while len(data) - start > step:
            self._accepted(
                *self.link.exchange(FrameKind.WRITE, struct.pack("<I", start) + data[start : start + step])
            )
            start += step
        likely = min(_OUTCOME.size + placed.output_bytes, self._body_bytes)
        kind, body = self.link.exchange(FrameKind.RUN, struct.pack("<I", start) + data[start:], likely)
        if kind == FrameKind.HARD_FAULT:
            return Reply(-1, fault=f"hard fault at address {int.from_bytes(body, 'little'):#010x}")
        if kind == FrameKind.OVERRUN:
            return Reply(-1, fault="wrote past the end of its result, or ran out of stack")
        status, cycles = _OUTCOME.unpack_from(self._accepted(kind, body))
        output = bytearray(body[_OUTCOME.size :])
        while count := min(placed.output_bytes - len(output), self._body_bytes):
            request = struct.pack("<2I", placed.output + len(output), count)
            output += self._accepted(*self.link.exchange(FrameKind.READ, request, count))
        self._header = placed.header
        is_timed = cycles != _NO_CYCLES and not self._is_emulated
        return decode(self._kernel.function(call.function), status, bytes(output), cycles if is_timed else None)

    def _accepted(self, kind: int, body: bytes) -> bytes:
        if kind == FrameKind.NO_SESSION:
            raise self._error("the board was reset in mid-run", "Check its power and any watchdog, and run again.")
        if kind == FrameKind.HARD_FAULT:
            cause = f"hard fault at address {int.from_bytes(body, 'little'):#010x}, outside the kernel"
            raise self._error(cause, "Check the board's memory sizes, UART code and counter.")
        if kind != FrameKind.DONE:
            raise self._error("the firmware refused a request", "Flash it again.")
        return body

    def _error(self, cause: str, cure: str) -> LinkError:
        return LinkError(cause, cure, file=self.link.name)
