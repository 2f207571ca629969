"""Calls into a probe's USB library, made on a thread that can be left behind if one of them never returns."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import cache
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

from mcufit.errors import McufitError
from mcufit.hardware.link import LinkError
from mcufit.interrupts import uninterrupted

Result = TypeVar("Result")
_Jobs = SimpleQueue[tuple[Callable[[], Any], Future[Any]]]


class StuckProbeError(LinkError):
    """The probe may still be in the call, so nothing more can be asked of it."""


class ProbeCallError(LinkError):
    """pyOCD, or a library under it, raised an error."""


@cache
def _jobs() -> _Jobs:
    """One thread serves the whole process, as some USB libraries stay tied to the thread that first used them."""
    jobs: _Jobs = SimpleQueue()
    Thread(target=_serve, args=(jobs,), name="debug probe", daemon=True).start()
    return jobs


def _serve(jobs: _Jobs) -> None:
    while True:
        job, outcome = jobs.get()
        try:
            outcome.set_result(job())
        except BaseException as error:
            outcome.set_exception(error)


def on_worker(job: Callable[[], Result], time_limit: float, doing: str, cure: str) -> Result:
    """What the job returns. `doing` and `cure` word any error that is not yet one of ours."""
    outcome: Future[Result] = Future()
    with uninterrupted():  # or the process could end with the chip halted
        _jobs().put((job, outcome))
        wait([outcome], time_limit)
    if not outcome.done():
        _jobs.cache_clear()
        raise StuckProbeError(f"the probe did not answer for {time_limit:g} s while {doing}", "Replug it.")
    try:
        return outcome.result()
    except McufitError:
        raise
    except Exception as error:  # pyOCD lets through those of libusb, HID and J-Link's library too
        said = str(error).rstrip(".") or type(error).__name__
        raise ProbeCallError(f"pyOCD failed while {doing}: {said}", cure) from error
