"""pyserial's handler for `probe://ID?image=ELF&core=CORE&target=PART&write=ADDRESS:VALUE`.

Opening the port runs the image in the chip's RAM, and closing it resets the chip into its own program.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from serial import PortNotOpenError, SerialBase

from mcufit.errors import McufitError
from mcufit.hardware.link import TIME_LIMIT_SECONDS
from mcufit.hardware.probe.chip import CONNECT_CURE, CONNECT_SECONDS, connect, core_of
from mcufit.hardware.probe.mailbox import Mailbox
from mcufit.hardware.probe.worker import ProbeCallError, Result, StuckProbeError, on_worker
from mcufit.sim.cpu import read_elf

_CABLE_CURE = "Check the cable and the wiring."


class Serial(SerialBase):
    """The mailbox as a serial port."""

    _mailbox: Mailbox | None = None
    _has_failed = False

    def open(self) -> None:
        url = urlsplit(self.port or "")
        query = parse_qs(url.query)
        if not {"image", "core", "target"} <= query.keys():
            raise ValueError("a probe's URL needs an image, a core and a target")
        image = read_elf(Path(query["image"][0]))
        writes = [
            (int(write.partition(":")[0], 0), int(write.partition(":")[2], 0)) for write in query.get("write", ())
        ]

        def attach() -> None:
            session = connect(unquote(url.netloc), query["target"][0])
            try:
                if (found := core_of(session).name) != query["core"][0]:
                    cause = f"the chip on the probe runs code for {found}, not {query['core'][0]}"
                    raise McufitError(cause, "Check --board and --core.")
            except Exception:
                session.close()
                raise
            self._mailbox = Mailbox(session, image)

        try:
            on_worker(attach, CONNECT_SECONDS, "connecting", CONNECT_CURE)
            self._ask(lambda mailbox: mailbox.start(writes), "loading the image", CONNECT_SECONDS)
        except BaseException:
            self._has_failed = True
            self.close()
            raise
        self.is_open = True

    def close(self) -> None:
        self.is_open, mailbox, self._mailbox = False, self._mailbox, None
        if mailbox:
            try:
                on_worker(mailbox.stop, CONNECT_SECONDS, "resetting the chip", "Reset it by hand.")
            except (ProbeCallError, StuckProbeError):
                if not self._has_failed:  # else the first error says more
                    raise

    def write(self, data: Any) -> int:
        self._ask(lambda mailbox: mailbox.send(bytes(data)), "sending")
        return len(data)

    def read(self, size: int = 1, /) -> bytes:
        return self._ask(lambda mailbox: mailbox.receive(size, self.timeout or 0), "receiving")

    def _reconfigure_port(self) -> None:
        """A mailbox has no baud rate or the like."""

    def _ask(self, job: Callable[[Mailbox], Result], doing: str, time_limit: float | None = None) -> Result:
        if not (mailbox := self._mailbox):
            raise PortNotOpenError
        time_limit = time_limit or (self.write_timeout or TIME_LIMIT_SECONDS) + 1
        try:
            return on_worker(lambda: job(mailbox), time_limit, doing, _CABLE_CURE)
        except McufitError as error:
            self._has_failed = True
            if isinstance(error, StuckProbeError):
                self._mailbox = None
            raise
