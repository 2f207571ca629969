"""Requests and replies over a serial port. firmware/loop/mcufit_loop.c is the other end."""

import secrets
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import IntEnum
from time import monotonic, sleep
from typing import Any
from zlib import crc32

import serial
from cobs import cobs

from mcufit.errors import McufitError

TIME_LIMIT_SECONDS = 10.0
_POLL_SECONDS = 0.02
_ASKING_SECONDS = 1.0
_HEAD = struct.Struct("<IB")
_FRAMING_BYTES = 12  # tag, kind, CRC, COBS's first byte and two zeros
_MAX_FRAME_BYTES = 1 << 14


class FrameKind(IntEnum):
    """What a frame is. Replies start at DONE."""

    HELLO = 1
    WRITE = 2
    RUN = 3
    READ = 4
    DONE = 0x80
    NO_SESSION = 0x81
    REFUSED = 0x82
    HARD_FAULT = 0x83
    OVERRUN = 0x84


class LinkError(McufitError):
    """The board cannot be reached, or is not running what it should."""


def frame(tag: int, kind: int, body: bytes = b"") -> bytes:
    """A frame as it goes on the wire. Its first zero ends any noise that came before it."""
    payload = _HEAD.pack(tag, kind) + body
    return b"\0" + bytes(cobs.encode(payload + crc32(payload).to_bytes(4, "little"))) + b"\0"


def unframe(encoded: bytes) -> tuple[int, int, bytes] | None:
    """The tag, kind and body of what lay between two zeros, unless it is damaged."""
    try:
        payload = cobs.decode(encoded)
    except cobs.DecodeError:
        return None
    if len(payload) < _HEAD.size + 4 or crc32(payload[:-4]).to_bytes(4, "little") != payload[-4:]:
        return None
    tag, kind = _HEAD.unpack_from(payload)
    return tag, kind, payload[_HEAD.size : -4]


class Link:
    """One request at a time. A retry repeats the tag, which the firmware answers without acting again."""

    def __init__(self, port: Any, name: str, time_limit: float) -> None:
        self.name = name
        self.retries = 0
        self._port = port
        self._time_limit = time_limit
        self._tag = secrets.randbits(32)  # so that no reply left over from an earlier run can be taken for ours
        self._pending = b""

    def exchange(self, kind: FrameKind, body: bytes = b"", reply_bytes: int = 0) -> tuple[int, bytes]:
        """The kind and body of the reply. `reply_bytes` is the likely size of that body."""
        self._tag = (self._tag + 1) & 0xFFFFFFFF
        request = frame(self._tag, kind, body)
        deadline = monotonic() + self._time_limit
        wait = min(0.25, self._time_limit / 40)
        try:
            while (now := monotonic()) < deadline:
                self._port.write(request)
                if reply := self._receive(reply_bytes + _FRAMING_BYTES, min(now + wait, deadline)):
                    return reply
                self.retries += kind is not FrameKind.HELLO  # a board may still be starting
                wait = min(2 * wait, self._time_limit / 8)
        except OSError as error:
            raise LinkError(f"the port was lost: {error}", "Check the cable.", file=self.name) from None
        if kind is FrameKind.HELLO:
            cause = f"no mcufit firmware answered in {self._time_limit:g} s"
            cure = "Check the port and the wiring, and that the board was flashed; then reset or replug it."
        else:
            cause = f"the board stopped answering for {self._time_limit:g} s"
            cure = "Check its power and cable. If one call can take that long, raise --timeout."
        raise LinkError(cause, cure, file=self.name)

    def _receive(self, likely_bytes: int, deadline: float) -> tuple[int, bytes] | None:
        # A read waits for all that it asks for, and socket:// cannot say how much is waiting.
        while monotonic() < deadline:
            data = self._port.read(max(likely_bytes - len(self._pending) - bool(self._pending), 1))
            *frames, rest = (self._pending + data).split(b"\0")
            self._pending = rest[-_MAX_FRAME_BYTES:]
            for encoded in filter(None, frames):
                if (reply := unframe(encoded)) and reply[0] == self._tag and reply[1] >= FrameKind.DONE:
                    return reply[1:]
        return None


@contextmanager
def open_link(url: str, baud: int, time_limit: float = TIME_LIMIT_SECONDS, name: str = "") -> Iterator[Link]:
    """Open a device or any pyserial URL. Errors call it by `name`, if it has one."""
    write_limit = None if url.lower().startswith("rfc2217://") else time_limit  # that handler refuses one
    try:
        port = serial.serial_for_url(url, baud, timeout=_POLL_SECONDS, write_timeout=write_limit, exclusive=True)
    except (OSError, ValueError) as error:
        cure = "Check its name (mcufit boards lists ports), your permissions, and that nothing else has it open."
        raise LinkError(f"cannot be opened: {error}", cure, file=name or url) from None
    with port:
        yield Link(port, name or url, time_limit)


def answering_port(urls: Sequence[str], baud: int, time_limit: float) -> str:
    """Of one probe's ports, that on which the firmware answers. They are asked in turn, as it may be starting."""
    if len(urls) == 1:
        return urls[0]
    deadline = monotonic() + time_limit
    while monotonic() < deadline:
        for url in urls:
            with suppress(LinkError), open_link(url, baud, min(_ASKING_SECONDS, time_limit / len(urls))) as link:
                link.exchange(FrameKind.HELLO)
                return url
        sleep(_POLL_SECONDS)
    cause = f"no mcufit firmware answered on {' or '.join(urls)} in {time_limit:g} s"
    raise LinkError(cause, "Check that the board was flashed and that nothing else has its port open.")
