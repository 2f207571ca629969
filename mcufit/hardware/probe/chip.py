"""What pyOCD can tell of the chip behind a probe: its core, and RAM that code can run from."""

import logging
from contextlib import closing, suppress
from typing import Any

from pyocd.core.exceptions import Error
from pyocd.coresight.core_ids import CortexMExtension

from mcufit.cores import CORES, Core
from mcufit.errors import McufitError
from mcufit.hardware.pyocd_job import session_on
from mcufit.hardware.schema import MAX_KIB, Region

CONNECT_SECONDS = 60.0
CONNECT_CURE = (
    "Check the wiring and the power, and that no debugger has the probe. Wire up the reset pin if the chip's "
    "program sleeps or takes the debug pins. Some parts, such as the RP2040, answer only if they are named "
    "with --chip. A locked chip cannot be used."
)
_SRAM = 0x2000_0000

# By CPUID's part number. Cores that mcufit has no name for run the code of the nearest that it has.
_CORE_OF_PART = {
    **dict.fromkeys((0xC20, 0xC21), "cortex-m0"),  # and the M1
    0xC60: "cortex-m0plus",
    0xC23: "cortex-m3",
    0xC24: "cortex-m4",
    0xC27: "cortex-m7",
    0xD20: "cortex-m23",
    **dict.fromkeys((0xD21, 0xD31, 0x132), "cortex-m33"),  # and the M35P and Star-MC1
    **dict.fromkeys((0xD22, 0xD23, 0xD24), "cortex-m55"),  # and the M85 and M52
}

logging.getLogger("pyocd").addHandler(logging.NullHandler())  # or Python prints its warnings among our output


def connect(probe: str, target: str) -> Any:
    """An open session, with the core halted. A chip that does not answer is tried again, held in reset."""
    try:
        return _opened(session_on(probe, target))
    except Error:
        return _opened(session_on(probe, target, connect_mode="under-reset"))


def _opened(session: Any) -> Any:
    try:
        session.open()
    except Exception:
        with suppress(Exception):  # the first error says more
            if session.options.get("connect_mode") == "under-reset":
                session.probe.assert_reset(False)
        session.close()
        raise
    return session


def core_of(session: Any) -> Core:
    """The core to build for. Helium and the DSP extension are optional, so a chip may count as a lesser core."""
    core = session.target.selected_core
    if not (name := _CORE_OF_PART.get(core.core_type)):
        raise McufitError(f"the chip's core is a {core.name}, which mcufit cannot build for")
    if name == "cortex-m55" and CortexMExtension.MVE not in core.extensions:
        name = "cortex-m33"
    if name == "cortex-m33" and CortexMExtension.DSP not in core.extensions:
        name = "cortex-m3"
    return CORES[name]


def ram_of(memory_map: Any) -> Region | None:
    """Where pyOCD runs the part's flash algorithm, as that RAM works after a reset; else the largest for code."""
    regions = [region for region in memory_map if region.is_ram and not region.alias and region.length >= 2048]
    flash = memory_map.get_boot_memory()
    algorithm = getattr(flash, "algo", None) or {"load_address": -1}
    proven = [region for region in regions if region.contains_address(algorithm["load_address"])]
    usable = proven or [region for region in regions if region.is_executable]
    if not usable:
        return None
    region = max(usable, key=lambda region: (region.contains_address(_SRAM), region.length))
    # RAM that spans the start of the SRAM region is on two buses, and no access may cross between them.
    origin = _SRAM if region.start < _SRAM < region.end - 1024 else region.start + -region.start % 256
    return Region(origin=origin, kib=min((region.end + 1 - origin) >> 10, MAX_KIB))


def identify(probe: str, target: str) -> tuple[Core, Region | None]:
    """The chip's core, and the RAM that pyOCD knows the part to have. Its program then runs on."""
    with closing(connect(probe, target)) as session:
        return core_of(session), ram_of(session.target.memory_map)
