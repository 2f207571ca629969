"""Boards as a debug probe sees them, and the way to their mailbox. pyOCD is an extra, so it is imported late."""

import re
from dataclasses import replace
from importlib.util import find_spec
from typing import TypeVar
from urllib.parse import quote, urlencode

import serial

from mcufit.cores import Core, Isa
from mcufit.errors import McufitError, MissingToolError, install_extra
from mcufit.hardware.board import Board, board_names, load_board
from mcufit.hardware.firmware import Firmware
from mcufit.hardware.flashing import JLINK_CURE, only_probe
from mcufit.hardware.probe.worker import on_worker
from mcufit.hardware.schema import PROBE, Flashing, Hardware, Probe, Region
from mcufit.spec.document import validated

_SURVEY_SECONDS = 30.0
Setting = TypeVar("Setting", Probe, Region)

serial.protocol_handler_packages.append(__package__)


def described_board(core: Core | None, ram: str | None, chip: str | None, wanted: str | None) -> Board:
    """The board of `--board probe`. What is not given is asked of the chip, and of pyOCD's description of it."""
    if not ram and not chip:
        raise McufitError("the board 'probe' needs RAM to run in", "Give --ram ORIGIN:KIB, or --chip PART.")
    region = _region(ram) if ram else None
    settings = _settings_for(chip) if chip else Probe()
    if core is None or region is None:
        probe = find_probe("the board", settings.pyocd, wanted)
        from mcufit.hardware.probe.chip import CONNECT_CURE, CONNECT_SECONDS, identify

        found = on_worker(lambda: identify(probe, settings.pyocd), CONNECT_SECONDS, "connecting", CONNECT_CURE)
        core, region = core or found[0], region or found[1]
        if region is None or (not ram and settings.pyocd == Probe().pyocd):
            raise McufitError(f"pyOCD knows no RAM of {chip} that code can run from", "Give --ram ORIGIN:KIB.")
    tables = {"core": core.name, "ram": region, "driver": PROBE, "counter": _counter(core), "probe": settings}
    return Board(PROBE, validated(Hardware, tables))


def _settings_for(chip: str) -> Probe:
    """A known board with that part says how to stop its second core, or to feed its watchdog."""
    named = _option("--chip", Probe, {"pyocd": chip})
    for hardware in (load_board(name).hardware for name in board_names()):
        if hardware.probe and chip.lower() == (hardware.flashing.pyocd or hardware.probe.pyocd) != Probe().pyocd:
            return hardware.probe.model_copy(update={"pyocd": chip})
    return named


def _region(ram: str) -> Region:
    if not (match := re.fullmatch(r"(0x[0-9a-f]+|0):(\d+)(?:k|kb|kib)?", ram.strip().lower().replace("_", ""))):
        cure = "Write the address and the size in KiB, as in 0x20000000:64."
        raise McufitError(f"cannot read '{ram}'", cure, where="--ram")
    return _option("--ram", Region, {"origin": int(match[1], 16), "kib": int(match[2])})


def _option(name: str, table: type[Setting], values: dict[str, object]) -> Setting:
    try:
        setting: Setting = validated(table, values)
    except McufitError as error:
        raise McufitError(error.cause, error.cure, where=name) from None
    return setting


def _counter(core: Core) -> str:
    return "systick" if core.isa is Isa.BASELINE else "dwt"


def through_probe(board: Board) -> Board:
    """The same chip with no UART and no flash, and so with none of the C that drives them."""
    hardware = board.hardware
    if board.is_probed:
        return board
    if board.is_simulated or board.is_arduino:
        raise McufitError(f"{board.name} has no debug probe", "Leave out --method, or use --board probe.")
    counter = _counter(hardware.core) if hardware.counter in ("custom", "none") else hardware.counter
    changes: dict[str, object] = {"driver": PROBE, "counter": counter, "sources": (), "defines": {}, "runs_at": ""}
    changes |= {"flash": None, "flashing": Flashing(), "qemu": None}
    return replace(board, hardware=hardware.model_copy(update=changes))


def settings_of(board: Board) -> Probe:
    return board.hardware.probe or Probe()


def find_probe(name: str, target: str, wanted: str | None, other_way: str = "") -> str:
    """The ID of the one probe that is meant. This touches no chip."""
    if not find_spec("pyocd"):
        raise MissingToolError("a debug probe is driven by pyOCD", f"{install_extra('flash')} {other_way}".strip())
    from mcufit.hardware.pyocd_job import survey

    found = on_worker(lambda: survey(target), _SURVEY_SECONDS, "listing probes", "Check your USB permissions.")
    if not found["supported"]:
        cure = f"Check the name with `pyocd list --targets`, or run `pyocd pack install {target}`."
        raise McufitError(
            f"pyOCD has no support for '{target}'", f"{cure} Most chips need none, given --ram alone."
        )
    jlink = "" if found["sees_jlink"] else f" For a J-Link, {JLINK_CURE}."
    cure = f"Plug one in and check your USB permissions.{jlink} {other_way}".strip()
    return only_probe(name, {probe["id"]: probe["description"] for probe in found["probes"]}, wanted, cure)


def mailbox_url(firmware: Firmware, probe: str) -> str:
    """What pyserial opens to run the firmware on the chip behind that probe."""
    settings = settings_of(firmware.board)
    query = {
        "image": firmware.elf,
        "core": firmware.board.hardware.core.name,
        "target": settings.pyocd,
        "write": [f"{write.address:#x}:{write.value:#x}" for write in settings.writes],
    }
    return f"probe://{quote(probe, safe='')}?{urlencode(query, doseq=True)}"
