"""The Cortex-M cores that mcufit knows: their instruction sets, and the timing that the scheduler and the
simulator share."""

from dataclasses import dataclass
from enum import Enum

from mcufit.errors import McufitError, suggest

VECTOR_BITS = 128  # in a Helium register


class Isa(Enum):
    """Instruction sets that are worth different C."""

    BASELINE = "Armv6-M"
    MAINLINE = "Armv7-M"
    DSP = "DSP extension"
    HELIUM = "Helium"


@dataclass(frozen=True)
class Timing:
    """The cycles of what does not take one, from Arm's tables."""

    load_after_load: int = 1
    store: int = 1
    refill: int = 2  # added by any instruction that moves the program counter
    call: int = 1  # BL, without its refill
    multiply_accumulate: int = 1
    long_multiply: int = 1
    long_multiply_accumulate: int = 1
    load: int = 2
    divide: int = 7
    float_multiply_accumulate: int = 3
    float_divide: int = 14


TIMINGS = {
    # Armv6-M has neither multiply, so its figures are those of the instructions that stand in.
    Isa.BASELINE: Timing(2, 2, refill=1, call=2, multiply_accumulate=2, long_multiply_accumulate=22),
    Isa.MAINLINE: Timing(multiply_accumulate=2, long_multiply=4, long_multiply_accumulate=5),
    Isa.DSP: Timing(),
    Isa.HELIUM: Timing(load=1, refill=0),  # Arm publishes none, so this counts instructions
}
MODELLED = ("cortex-m0plus", "cortex-m3", "cortex-m4")
"""The cores that the timings are of. Others get instruction counts only."""


@dataclass(frozen=True)
class Core:
    """One core, with what GCC and `zig cc` call it."""

    name: str
    isa: Isa
    gcc_cpu: str
    zig_cpu: str
    hard_float: bool = False


CORES = {
    core.name: core
    for core in (
        Core("cortex-m0", Isa.BASELINE, "cortex-m0", "cortex_m0"),
        Core("cortex-m0plus", Isa.BASELINE, "cortex-m0plus", "cortex_m0plus"),
        Core("cortex-m23", Isa.BASELINE, "cortex-m23", "cortex_m23"),
        Core("cortex-m3", Isa.MAINLINE, "cortex-m3", "cortex_m3"),
        Core("cortex-m4", Isa.DSP, "cortex-m4", "cortex_m4+vfp4d16sp", hard_float=True),
        Core("cortex-m7", Isa.DSP, "cortex-m7", "cortex_m7+fp_armv8d16sp", hard_float=True),
        Core("cortex-m33", Isa.DSP, "cortex-m33", "cortex_m33+dsp+fp_armv8d16sp", hard_float=True),
        Core("cortex-m55", Isa.HELIUM, "cortex-m55", "cortex_m55+mve_fp", hard_float=True),
    )
}


def core_named(name: str) -> Core:
    """The core called `cortex-m0plus`, or as people also write it: `Cortex-M0+`, `m0plus`."""
    key = "cortex-" + name.lower().removeprefix("cortex-").replace("+", "plus")
    if key not in CORES:
        raise McufitError(f"unknown core '{name}'", suggest(key, CORES))
    return CORES[key]
