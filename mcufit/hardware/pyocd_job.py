"""Finding probes and flashing with pyOCD. As a script, it runs in a child process and speaks JSON.

That way a stuck flash algorithm can be given up on, and pyOCD cannot prompt or print.
"""

import json
import sys
from contextlib import closing, redirect_stdout
from typing import Any

import bincopy
import pylink
from pyocd.core.exceptions import ProbeError, TransferFaultError
from pyocd.core.helpers import ConnectHelper
from pyocd.core.session import Session
from pyocd.flash.file_programmer import FileProgrammer
from pyocd.target import TARGET, normalise_target_type_name
from pyocd.target.pack.pack_target import ManagedPacks, PackTargets


class PlainSession(Session):  # type: ignore[misc, unused-ignore]
    """It reads no `pyocd.yaml`, runs no `pyocd_user.py`, stays in the working directory, and unlocks nothing."""

    def __init__(self, probe: Any, **options: Any) -> None:
        super().__init__(probe, options={"no_config": True, "auto_unlock": False, "project_dir": ".", **options})

    def find_user_file(self, option_name: str | None, filename_list: list[str]) -> None:
        return None


def _connected() -> list[Any]:
    with closing(PlainSession(None)):  # without a session, pyOCD makes one that reads the user's files
        return list(ConnectHelper.get_all_connected_probes(blocking=False))


def session_on(probe: str, target: str, **options: Any) -> Any:
    """A session, not yet open, on the probe with exactly that ID."""
    for found in _connected():
        if found.unique_id == probe:
            return PlainSession(found, target_override=target, **options)
    raise ProbeError(f"the probe {probe} has gone")


def survey(target: str | None) -> dict[str, Any]:
    """The probes that are plugged in, whether pyOCD supports the target, and whether it can see a J-Link."""
    if target and (target := normalise_target_type_name(target)) not in TARGET:
        ManagedPacks.populate_target(target)
        if target not in TARGET and hasattr(PackTargets, "populate_target_from_index"):  # in later releases
            PackTargets.populate_target_from_index(target)
    probes = []
    for probe in _connected():
        board = probe.associated_board_info
        probes.append({"id": probe.unique_id, "description": probe.description, "target": board and board.target})
    return {"supported": target in TARGET, "probes": probes, "sees_jlink": pylink.Library().dll() is not None}


def first_difference(target: Any, address: int, data: bytes) -> int | None:
    """The first address from there on at which the chip does not hold the data."""
    try:
        held = target.read_memory_block8(address, len(data))
    except TransferFaultError:
        return address
    return next((address + at for at, byte in enumerate(data) if held[at] != byte), None)


def program(target: str, probe: str, path: str, unlock: bool) -> dict[str, Any]:
    """Erase only the sectors that the image needs, write it, read it back, and start it."""
    with session_on(probe, target, auto_unlock=unlock, hide_programming_progress=True) as session:
        session.target.reset_and_halt()
        FileProgrammer(session, chip_erase="sector").program(path)
        # pyOCD verifies nothing, and only logs data that lies outside its map of the part.
        for segment in bincopy.BinFile(path).segments:
            if (address := first_difference(session.target, segment.address, bytes(segment.data))) is not None:
                return {"error": f"the image was not written: the chip does not hold it at {address:#010x}"}
        session.target.reset()
    return {}


def main() -> None:
    request = json.loads(sys.argv[1])
    with redirect_stdout(sys.stderr):
        try:
            answer = survey(**request["survey"]) if "survey" in request else program(**request["program"])
        except Exception as error:  # pyOCD lets through those of libusb, HID and J-Link's library too
            answer = {"error": str(error) or type(error).__name__}
    print(json.dumps(answer))


if __name__ == "__main__":
    main()
