"""Everything that calls pyOCD. It runs as a child process, in an empty folder, and speaks JSON.

That way a stuck probe can be given up on, and pyOCD cannot prompt, print, change our working
directory, or run a `pyocd_user.py` that it finds there.
"""

import json
import sys
from contextlib import redirect_stdout
from typing import Any

from pyocd.core.helpers import ConnectHelper
from pyocd.core.session import Session
from pyocd.flash.file_programmer import FileProgrammer
from pyocd.target import TARGET, normalise_target_type_name
from pyocd.target.pack.pack_target import ManagedPacks


def survey(target: str | None) -> dict[str, Any]:
    """The probes that are plugged in, and whether pyOCD has support for the target installed."""
    if target and (target := normalise_target_type_name(target)) not in TARGET:
        ManagedPacks.populate_target(target)
    probes = []
    for probe in ConnectHelper.get_all_connected_probes(blocking=False):
        board = probe.associated_board_info
        probes.append({"id": probe.unique_id, "description": probe.description, "target": board and board.target})
    return {"supported": target in TARGET, "probes": probes}


def program(target: str, probe: str, path: str, unlock: bool) -> dict[str, Any]:
    """Erase only the sectors that the image needs, write it, and start it."""
    found = [p for p in ConnectHelper.get_all_connected_probes(blocking=False) if p.unique_id == probe]
    if not found:
        return {"error": f"the probe {probe} has gone"}
    options = {
        "target_override": target,
        "auto_unlock": unlock,
        "no_config": True,
        "hide_programming_progress": True,
    }
    with Session(found[0], options=options, project_dir=".") as session:
        assert session.target
        session.target.reset_and_halt()
        FileProgrammer(session, chip_erase="sector").program(path)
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
