"""Flashing by copying the image to a board's drag-and-drop drive."""

import os
import string
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread
from time import monotonic, sleep

from mcufit.errors import McufitError
from mcufit.hardware.schema import Drive

_MOUNTS = ("Volumes/*", "media/*", "media/*/*", "run/media/*/*", "mnt/*")
_LEAVE_SECONDS = 10  # how long a drive may take to start acting on a file


def mount_points() -> list[Path]:
    """Where removable drives appear."""
    if os.name == "nt":
        return [Path(f"{letter}:/") for letter in string.ascii_uppercase[3:]]
    return [path for pattern in _MOUNTS for path in sorted(Path("/").glob(pattern))]


def is_drive(folder: Path, drive: Drive) -> bool:
    try:
        content = (folder / drive.marker).read_bytes()
    except OSError:
        return False
    return any(text.encode() in content for text in drive.text)


def find_drive(drive: Drive, chosen: Path | None) -> Path:
    """The one drive of that kind, or the one chosen if it is of that kind."""
    if chosen and not is_drive(chosen, drive):
        says = f" that says {' or '.join(drive.text)}" * any(drive.text)
        cause = f"is not this board's drive: it has no {drive.marker}{says}"
        raise McufitError(cause, "Check the path.", file=chosen)
    found = [chosen] if chosen else [folder for folder in mount_points() if is_drive(folder, drive)]
    if not found:
        plug = "Plug the board in with BOOTSEL held down" if drive.format == "uf2" else "Plug the board in"
        raise McufitError(
            f"no drive that holds {drive.marker} was found", f"{plug}, or name its drive with --drive."
        )
    if len(found) > 1:
        listed = "".join(f"\n  {folder}" for folder in found)
        raise McufitError(f"several drives could be the board's:{listed}", "Choose with --drive.")
    return found[0]


def copy_to_drive(image: bytes, drive: Drive, folder: Path, time_limit: float) -> None:
    """Copy the image, and wait for the drive's verdict."""
    outcome: SimpleQueue[McufitError | None] = SimpleQueue()

    def work() -> None:
        try:
            _copy(image, drive, folder, time_limit)
            outcome.put(None)
        except McufitError as error:
            outcome.put(error)

    # On a thread that can be left behind, as a write to a stalled drive cannot be interrupted.
    Thread(target=work, daemon=True).start()
    try:
        if error := outcome.get(timeout=time_limit):
            raise error
    except Empty:
        raise McufitError(f"did not finish in {time_limit:g} s", "Replug the board.", file=folder) from None


def _copy(image: bytes, drive: Drive, folder: Path, time_limit: float) -> None:
    path = folder / f"mcufit.{drive.format}"
    is_written = False
    try:
        with path.open("wb") as file:
            file.write(image)
            file.flush()
            is_written = True
            os.fsync(file.fileno())
    except OSError as error:
        if not is_written or is_drive(folder, drive):  # else it took the last block and left at once
            raise McufitError(f"cannot be written: {error.strerror}", "Replug the board.", file=path) from None

    # A drive that has dealt with a file drops it: a boot ROM by leaving, and a probe by mounting afresh.
    if not _comes_true(lambda: not path.exists(), min(_LEAVE_SECONDS, time_limit / 2)):
        raise McufitError("the drive did not take the image", "Replug the board, and try again.", file=folder)
    if drive.format != "uf2":
        if not _comes_true(lambda: is_drive(folder, drive), time_limit / 2):
            cause = "the drive was not mounted again, so its verdict cannot be read"
            raise McufitError(cause, "Mount it and look for FAIL.TXT; with none, use hil --no-flash.", file=folder)
        with suppress(OSError):
            reason = (folder / "FAIL.TXT").read_text(errors="replace").strip()
            raise McufitError(f"the board refused the image: {reason}", "Check --board.", file=folder)


def _comes_true(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = monotonic() + seconds
    while monotonic() < deadline:
        with suppress(OSError):  # the drive is coming or going
            if condition():
                return True
        sleep(0.05)
    return False
