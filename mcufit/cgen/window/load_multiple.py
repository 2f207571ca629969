"""An LDM and the adds on its words as one short piece of Armv6-M assembly, in fixed registers.

From separate statements GCC moves the sums between low and high registers, which takes a third more cycles.
"""

from typing import NamedTuple

from mcufit.ir.ops import LoadMultiple
from mcufit.schedule.tuning.load_multiple import is_lane

_SUM_REGISTERS = ("r2", "r3", "r1")
_OTHER_REGISTERS = ("r6", "r5", "r4", "r3", "r2", "r1")


class BoundRegister(NamedTuple):
    """A variable of the caller's in a register."""

    register: str
    is_read: bool
    is_written: bool


class LoadMultipleCode(NamedTuple):
    """A helper function. Loads that differ only in the names of their variables share one."""

    words: int
    instructions: tuple[str, ...]
    parameters: tuple[BoundRegister, ...]
    spent: tuple[str, ...]  # the other registers that it overwrites


def load_multiple_code(load: LoadMultiple) -> tuple[LoadMultipleCode, list[str]]:
    """The helper, and the variables that are its parameters."""
    registers = dict(zip(load.sums, _SUM_REGISTERS, strict=False))
    free = [register for register in _OTHER_REGISTERS if register not in registers.values()]
    if len(load.targets) > len(free):  # the sums open in place
        free = list(_OTHER_REGISTERS)
        registers = dict(zip(load.sums, free[len(load.targets) - 2 :], strict=False))
    loaded, lane = sorted(free[: len(load.targets)]), free[len(load.targets) :][:1]
    registers |= dict(zip(load.targets, loaded, strict=True))
    instructions = [f"ldmia r0!, {{{', '.join(loaded)}}}"]
    copies: dict[str, str] = {}  # not yet made, as a three-operand add may serve instead
    read, written = set(), set(load.targets)

    def settle(*sources: str) -> None:
        for name in [name for name, source in copies.items() if source in sources]:
            instructions.append(f"movs {registers[name]}, {copies.pop(name)}")

    for add in load.adds:
        read |= {add.source.name, add.target if add.base else add.source.name} - written
        written.add(add.target)
        target, source = registers[add.target], copies.get(add.source.name, registers[add.source.name])
        if is_lane(add.source):
            settle(*lane)
            signed, high = add.source.signed, add.source.shift
            mnemonic = (("uxth", "sxth"), ("lsrs", "asrs"))[bool(high)][signed]
            instructions.append(f"{mnemonic} {lane[0]}, {source}{', #16' * bool(high)}")
            source = lane[0]
        if add.base or source != target:
            settle(target)
        if add.base:
            instructions.append(f"adds {target}, {copies.pop(add.target, target)}, {source}")
        elif source != target:
            copies[add.target] = source
        else:
            copies.pop(add.target, None)
    settle(*copies.values())
    names = [name for name in load.sums if name in read or name in written] + list(load.kept)
    spent = [register for register in loaded if register not in map(registers.get, names)]
    spent += lane if any(is_lane(add.source) for add in load.adds) else []
    parameters = tuple(BoundRegister(registers[name], name in read, name in written) for name in names)
    return LoadMultipleCode(len(loaded), tuple(instructions), parameters, tuple(sorted(spent))), names
