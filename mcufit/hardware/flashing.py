"""Getting an image onto a board, without ever waiting for ever, prompting or guessing between probes."""

import json
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mcufit.errors import McufitError, suggest
from mcufit.files import scratch_folder
from mcufit.hardware.board import Board
from mcufit.hardware.drives import copy_to_drive, find_drive
from mcufit.hardware.firmware import Firmware
from mcufit.hardware.ports import ports_of, usb_ports
from mcufit.hardware.schema import PROBE
from mcufit.toolchain.compilers import run_tool

METHODS = ("pyocd", "openocd", "drive")
TIME_LIMIT_SECONDS = 120.0
_IMAGE = "image.hex"
JLINK_CURE = "install SEGGER's J-Link software, without which pyOCD sees no J-Link"


@dataclass(frozen=True)
class FlashOptions:
    """How to reach the chip. By default: pyOCD if it knows the part, else OpenOCD, and the only probe."""

    method: str | None = None
    probe: str | None = None
    drive: Path | None = None
    unlock: bool = False  # allows the mass erase that opens a locked chip
    time_limit: float = TIME_LIMIT_SECONDS


@dataclass(frozen=True)
class Route:
    """A way to one chip: the method, and the probe's ID or the drive's path."""

    method: str
    through: str
    options: FlashOptions

    @property
    def probe(self) -> str | None:
        return self.options.probe if self.method == "drive" else self.through or None


def find_route(board: Board, options: FlashOptions) -> Route:
    """Choose the method and the probe. This writes nothing to any chip."""
    flashing = board.hardware.flashing
    offered = [method for method in METHODS if getattr(flashing, method)]
    method = options.method or ("drive" if options.drive or offered == ["drive"] else None)
    if method == PROBE:
        raise McufitError("--method probe flashes nothing", "Use it with mcufit hil.")
    if not offered:
        cure = "Use --qemu, or load the image of mcufit build yourself and use hil --no-flash."
        if board.is_arduino:
            cure = "Upload the sketch that mcufit build writes, and use hil --no-flash --port PORT."
        raise McufitError(
            f"{board.name} has no flashing method",
            "Use mcufit hil." if board.is_simulated or board.is_probed else cure,
        )
    if method is not None and method not in offered:
        raise McufitError(f"{board.name} cannot be flashed with '{method}'", suggest(method, offered))
    if options.drive and method != "drive":
        raise McufitError(f"a drive means nothing to {method}", "Leave out --drive or --method.")
    if options.unlock and (method not in (None, "pyocd") or not flashing.pyocd):
        raise McufitError("only pyOCD can unlock a chip", "Leave out --unlock, or use --method pyocd.")
    if flashing.drive and method == "drive":
        if options.probe and not options.drive:
            raise McufitError("a probe's ID cannot choose a drive", "Name the drive with --drive.")
        return Route("drive", str(find_drive(flashing.drive, options.drive)), options)

    cures = []
    if flashing.pyocd and method != "openocd":
        if not find_spec("pyocd"):
            cures.append('install mcufit with its "flash" extra')
        elif not (found := survey(flashing.pyocd, options.time_limit))["supported"]:
            cures.append(f"run `pyocd pack install {flashing.pyocd}`")
        elif not found["sees_jlink"] and _wants_jlink(board, found["probes"], options.probe):
            cures.append(JLINK_CURE)
        else:
            return Route("pyocd", _pyocd_probe(board, found["probes"], options.probe), options)
    if flashing.openocd and method != "pyocd" and not options.unlock:
        if shutil.which("openocd"):
            return Route("openocd", _openocd_probe(board, options.probe), options)
        cures.append("install OpenOCD")
    if flashing.drive:  # never by default: a probe's own firmware may erase the whole chip to do it
        cures.append("use --method drive")
    raise McufitError(f"no tool is ready to flash {board.name}", f"To go on, {', or '.join(cures)}.")


def flash_firmware(firmware: Firmware, route: Route) -> None:
    """Write the image, and start it."""
    flashing, options = firmware.board.hardware.flashing, route.options
    if flashing.drive and route.method == "drive":
        image = firmware.as_format(flashing.drive.format)
        copy_to_drive(image, flashing.drive, Path(route.through), options.time_limit)
        return
    files = {_IMAGE: firmware.as_format("hex")}
    if route.method == "pyocd":
        job = {"target": flashing.pyocd, "probe": route.through, "path": _IMAGE, "unlock": options.unlock}
        cure = "Check the cable and --board. If the chip is locked, --unlock opens it by erasing all of it."
        _pyocd({"program": job}, options.time_limit, cure, files)
        return
    with scratch_folder(files) as folder:
        done = run_tool("OpenOCD", openocd_command(firmware.board, route.through), folder, options.time_limit)
    if done.returncode:
        raise McufitError(f"OpenOCD failed:\n{_last_lines(done.stderr)}", "Check the cable and --board.")


def openocd_command(board: Board, probe: str) -> list[str]:
    """It opens no network port, and resets at the end, as some scripts change the clock for programming."""
    command = ["openocd"]
    for script in board.hardware.flashing.openocd:
        is_own = board.folder is not None and (board.folder / script).is_file()
        command += ["-f", str(Path(board.folder or "", script)) if is_own else script]
    steps = [f"{server}_port disabled" for server in ("gdb", "tcl", "telnet")]
    if probe:
        # Tcl's escapes keep any character of an ID from being read as part of the script.
        steps.append("adapter serial " + "".join(c if c.isalnum() else f"\\u{ord(c):04x}" for c in probe))
    for step in (*steps, f"program {_IMAGE} verify reset exit"):
        command += ["-c", step]
    return command


def survey(target: str | None = None, time_limit: float = TIME_LIMIT_SECONDS) -> dict[str, Any]:
    """pyOCD's list of probes, and whether it supports the target."""
    return _pyocd({"survey": {"target": target}}, time_limit, "Replug the probe, and check your USB permissions.")


def _wants_jlink(board: Board, probes: Sequence[Mapping[str, Any]], wanted: str | None) -> bool:
    """Whether the board's probe is a J-Link that shows on USB, and the user has not named another."""
    if wanted and any(wanted.lower() in probe["id"].lower() for probe in probes):
        return False
    return any(port.is_jlink for port in (ports_of(board) if board.hardware.usb else usb_ports()))


def _pyocd_probe(board: Board, probes: Sequence[Mapping[str, Any]], wanted: str | None) -> str:
    chosen = only_probe(
        board.name, {probe["id"]: probe["description"] for probe in probes}, wanted, _plug_cure(board)
    )
    target = next(probe["target"] for probe in probes if probe["id"] == chosen)
    if not wanted and target and not is_same_part(target, board.hardware.flashing.pyocd or ""):
        cure = f"Check --board, or insist with --probe {chosen}."
        raise McufitError(f"the only probe is on a board with an {target}, so is not a {board.name}", cure)
    return chosen


def is_same_part(target: str, other: str) -> bool:
    """pyOCD's own `stm32h743xx` stands for any package, such as the `stm32h743zitx` that a Nucleo announces."""
    return target == other or (other.endswith("xx") and target.startswith(other.removesuffix("xx")))


def _openocd_probe(board: Board, wanted: str | None) -> str:
    # OpenOCD cannot list probes, and takes the first that it finds.
    if board.hardware.usb is None:
        if not wanted:
            raise McufitError(f"{board.name} has no [usb] table to find its probe by", "Give its ID with --probe.")
        return wanted
    probes = {port.serial_number: port.description for port in ports_of(board)}
    return only_probe(board.name, probes, wanted, _plug_cure(board))


def _plug_cure(board: Board) -> str:
    return f"Plug it in and check your USB permissions{', or use --qemu' * bool(board.hardware.qemu)}."


def only_probe(name: str, probes: Mapping[str, str], wanted: str | None, cure_for_none: str) -> str:
    """The ID of the one probe that could be on the board of that name. `probes` has their descriptions by ID."""
    matching = [wanted] if wanted in probes else [key for key in probes if (wanted or "").lower() in key.lower()]
    if len(matching) == 1:
        return str(matching[0])
    if not probes:
        raise McufitError(f"no debug probe for {name} was found", cure_for_none)
    listed = "".join(f"\n  {key}  {description}" for key, description in probes.items())
    cause = "several probes are plugged in" if matching else f"no probe has the ID {wanted}; there is only"
    raise McufitError(f"{cause}:{listed}", "Choose with --probe ID.")


def _pyocd(
    request: Mapping[str, Any], time_limit: float, cure: str, files: Mapping[str, bytes] | None = None
) -> dict[str, Any]:
    script = Path(__file__).with_name("pyocd_job.py")
    with scratch_folder(files) as folder:
        done = run_tool("pyOCD", [sys.executable, "-P", str(script), json.dumps(request)], folder, time_limit)
    answer: dict[str, Any] = {"error": ""} if done.returncode else json.loads(done.stdout.splitlines()[-1])
    if "error" in answer:
        raise McufitError(f"pyOCD failed: {answer['error']}\n{_last_lines(done.stderr)}".strip(), cure)
    return answer


def _last_lines(text: str) -> str:
    return "\n".join(text.strip().splitlines()[-8:])
