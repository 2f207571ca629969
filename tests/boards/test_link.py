"""The harness through a faulty link: a right result or a clear error, in time."""

import os
import select
import socket
import tty
from contextlib import ExitStack, contextmanager
from random import Random
from threading import Event, Thread
from time import monotonic

import pytest
import serial
from hypothesis import given
from hypothesis import strategies as st

import mcufit
from mcufit.hardware.link import FrameKind, LinkError, frame, open_link, unframe
from mcufit.hardware.remote import BoardRunner
from mcufit.hardware.simboard import simulated_board
from tests.boards.kernels import agrees, all_calls, pushes, tally


class Wire:
    """A pseudo-terminal joined to a simulated board. `down` and `up` may change each block that passes."""

    def __init__(self, firmware, stack, down=None, up=None):
        self._firmware, self._stack = firmware, stack
        self.down, self.up = down or (lambda data: data), up or (lambda data: data)
        self.requests = []
        self.master, self._slave = os.openpty()
        tty.setraw(self._slave)
        self.port = os.ttyname(self._slave)
        self.unplugged = Event()
        self.reset()

    def reset(self):
        url = self._stack.enter_context(simulated_board(self._firmware))
        self._board = self._stack.enter_context(socket.create_connection(("127.0.0.1", int(url.rsplit(":")[-1]))))
        self._board.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def carry(self):
        while not self.unplugged.is_set():
            for end in select.select([self.master, self._board], [], [], 0.02)[0]:
                if end is self.master:
                    self.requests.append(os.read(self.master, 4096))
                    data = self.down(self.requests[-1])
                    self._board.sendall(data)
                else:
                    os.write(self.master, self.up(end.recv(4096)))
        os.close(self.master)
        os.close(self._slave)


@contextmanager
def wired(firmware, **faults):
    with ExitStack() as stack:
        wire = Wire(firmware, stack, **faults)
        thread = Thread(target=wire.carry)
        thread.start()
        try:
            yield wire
        finally:
            wire.unplugged.set()
            thread.join()


def damage(kind, seed):
    """Spoils about one block in five."""
    random, history = Random(seed), []

    def spoil(data):
        history.append(data)
        if random.random() > 0.2:
            return data
        at = random.randrange(1, max(2, len(data) - 1))
        return {
            "dropped byte": data[:at] + data[at + 1 :],
            "dropped frame": b"",
            "flipped bit": data[:at]
            + bytes(b ^ 1 << random.randrange(8) for b in data[at : at + 1])
            + data[at + 1 :],
            "repeated byte": data[: at + 1] + data[at:],
            "repeated frame": data + data,
            "stale frame": random.choice(history[1:] or history) + data,
            "noise": random.randbytes(200) + data,
            "overflow notice": data[:at] + b"<DAPLink:Overflow>\n" + data[at:],
        }[kind]

    return spoil


@pytest.mark.sweep
@pytest.mark.parametrize("direction", ["down", "up"])
@pytest.mark.parametrize(
    "kind",
    [
        *("dropped byte", "dropped frame", "flipped bit", "repeated byte"),
        *("repeated frame", "stale frame", "noise", "overflow notice"),
    ],
)
def test_damage_is_made_good_and_no_push_is_applied_twice(small_frames, kind, direction):
    with wired(small_frames, **{direction: damage(kind, 1)}) as wire, open_link(wire.port, 115200, 2) as link:
        assert agrees(tally(), BoardRunner(tally(), link), [*all_calls(tally()), *pushes(*range(1, 25))])
    assert link.retries or kind in ("repeated frame", "stale frame", "noise")


def test_requests_are_at_most_64_bytes_and_one_at_a_time(small_frames):
    replies = []
    with wired(small_frames, up=lambda data: replies.append(data) or data) as wire:
        assert mcufit.hil(tally(), "nucleo-f411re", port=wire.port, flash=False, timeout=60).passed
    frames = [part for request in wire.requests for part in request.split(b"\0") if part]
    assert max(map(len, frames)) + 2 == 64
    assert max(len(part) for part in b"".join(replies).split(b"\0")) + 2 == 64


def test_replies_of_an_earlier_run_cannot_stand_in_for_a_board(small_frames):
    heard = []
    with wired(small_frames, up=lambda data: heard.append(data) or data) as wire:
        assert mcufit.hil(tally(), port=wire.port, flash=False).passed
        recording = b"".join(heard)
        wire.up = lambda data: recording
        with pytest.raises(LinkError, match="no mcufit firmware answered"):
            mcufit.hil(tally(), port=wire.port, flash=False, timeout=0.3)


@pytest.mark.parametrize(
    ("mishap", "message"),
    [
        (Wire.reset, "reset in mid-run"),
        (lambda wire: setattr(wire, "up", lambda data: b""), "stopped answering for 1 s"),
        (lambda wire: setattr(wire, "up", lambda data: b"\x55" * 2000), "stopped answering for 1 s"),
        (lambda wire: wire.unplugged.set(), "the port was lost"),
    ],
    ids=["reset", "silence", "babble", "unplugged"],
)
def test_a_mishap_in_mid_run_is_a_clear_error_in_time(small_frames, mishap, message):
    with wired(small_frames) as wire:
        wire.down = lambda data: (len(wire.requests) == 5 and mishap(wire)) or data
        with open_link(wire.port, 115200, 1) as link:
            started = monotonic()
            with pytest.raises(LinkError, match=message):
                list(BoardRunner(tally(), link).run(pushes(*range(20))))
            assert monotonic() - started < 10
    assert len(wire.requests) < 25


def test_stale_firmware_cannot_pass(small_frames):
    with simulated_board(small_frames) as url, pytest.raises(LinkError, match="stale firmware"):
        mcufit.hil(tally("/* the same results */"), port=url, flash=False)


def test_requests_outside_the_arena_are_refused(small_frames):
    wild = (0xFFFFFFFE).to_bytes(4, "little")
    with simulated_board(small_frames) as url, open_link(url, 115200) as link:
        runner = BoardRunner(tally(), link)
        for kind, body in [
            (FrameKind.WRITE, wild + b"abcd"),
            (FrameKind.READ, wild + wild),
            (FrameKind.RUN, bytes(4) + wild * 4),
        ]:
            assert link.exchange(kind, body) == (FrameKind.REFUSED, b"")
        assert agrees(tally(), runner)


def test_an_echo_is_not_a_board():
    with pytest.raises(LinkError, match="no mcufit firmware answered"):
        mcufit.hil(tally(), port="loop://", flash=False, timeout=0.2)


@pytest.mark.parametrize("name", ["{}/absent", "{}", "nonsense://x"])
def test_a_port_that_cannot_be_opened(name, tmp_path):
    with pytest.raises(LinkError, match="cannot be opened"), open_link(name.format(tmp_path), 115200):
        pass


def test_rfc2217_is_opened_without_the_write_timeout_that_it_refuses(monkeypatch):
    opened, real = [], serial.serial_for_url

    def unopened(*arguments, **options):
        opened.append(real(*arguments, do_not_open=True, **options))
        return real("loop://")

    monkeypatch.setattr(serial, "serial_for_url", unopened)
    with open_link("rfc2217://127.0.0.1:1", 115200):
        assert opened[0].write_timeout is None


@given(st.integers(0, 2**32 - 1), st.binary(max_size=52), st.data())
def test_no_flipped_bit_gets_through(tag, body, data):
    encoded = bytearray(frame(tag, FrameKind.DONE, body)[1:-1])
    assert unframe(bytes(encoded)) == (tag, FrameKind.DONE, body)
    encoded[data.draw(st.integers(0, len(encoded) - 1))] ^= 1 << data.draw(st.integers(0, 7))
    assert unframe(bytes(encoded)) is None
