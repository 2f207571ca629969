"""The cycle model: executed instructions, priced at zero wait states from Arm's timing tables.

It leaves out what silicon adds for unaligned accesses and dependent loads. `waits` adds flash wait states.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

from mcufit.cores import MODELLED, TIMINGS, Core, Timing
from mcufit.sim.cpu import Image, simulator_module
from mcufit.sim.waits import CHIPS, ChipCycles, Executed, cycles_on

Block = tuple[int, int]
"""The address and size of instructions that run one after another."""
FlashReads = Mapping[tuple[int, int], Sequence[range]]
"""The bytes of flash that were loaded, by the block's place in the trace and the instruction's address."""


_CONDITION = "(?:eq|ne|cs|hs|cc|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?"
_KINDS = {
    "load": "ldr(?:s?[bh])?|vldr|tb[bh]",
    "store": "str[bh]?|vstr",
    "pair": "ldrd|strd",
    "multiple": "v?(?:(?:ldm|stm)(?:ia|db)?|push|pop)",
    "call": "bl",
    "jump": "b|bl?x",
    "multiply_accumulate": "ml[as]",
    "long_multiply": "[su]mull",
    "long_multiply_accumulate": "[su]mlal",
    "divide": "[su]div",
    "float_multiply_accumulate": "vn?ml[as]|vfn?m[as]",
    "float_divide": "vdiv|vsqrt",
}
_KIND = re.compile("|".join(rf"(?P<{kind}>(?:{names}){_CONDITION})" for kind, names in _KINDS.items()))


@cache
def _kind_of(mnemonic: str) -> str:
    match = _KIND.fullmatch(mnemonic.partition(".")[0])
    return match.lastgroup or "" if match else ""


class MachineInstruction(NamedTuple):
    address: int
    size: int
    mnemonic: str
    operands: str

    @property
    def kind(self) -> str:
        """Its row in the timing table, or nothing if it takes one cycle."""
        return _kind_of(self.mnemonic)

    @property
    def always_jumps(self) -> bool:
        return self.mnemonic.partition(".")[0] in ("b", "bl", "bx", "blx", "tbb", "tbh")

    def __str__(self) -> str:
        return f"{self.mnemonic} {self.operands}".rstrip()


def price(timing: Timing, instruction: MachineInstruction, previous: MachineInstruction | None = None) -> int:
    """The instruction's cycles, without the refill after a jump. One that an IT block skips is priced in full."""
    kind = instruction.kind
    if kind == "load" and previous is not None and previous.kind == "load":
        return timing.load_after_load
    if kind == "pair":
        return 3
    if kind == "multiple":
        registers = instruction.operands.partition("{")[2].split(", ")
        return 1 + sum(2 if register.startswith("d") else 1 for register in registers)
    return getattr(timing, kind, 1)


class Line(NamedTuple):
    """One instruction's share of a call."""

    instruction: MachineInstruction
    executions: int
    cycles: int | None


class CycleModel:
    """Prices traces of one image. It disassembles the image once, and prices each pair of blocks once."""

    def __init__(self, core: Core, image: Image) -> None:
        self._chip = CHIPS.get(core.name)
        self._timing = TIMINGS[core.isa] if core.name in MODELLED else None
        self._image = image
        self._steps: dict[tuple[Block, Block, int], tuple[int, list[int]]] = {}

    @cached_property
    def instructions(self) -> list[MachineInstruction]:
        """All of the image's instructions, by address."""
        capstone = simulator_module("capstone")
        modes = capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS | capstone.CS_MODE_V8
        disassembler = capstone.Cs(capstone.CS_ARCH_ARM, modes)
        disassembler.skipdata = True
        return sorted(
            MachineInstruction(*fields)
            for span in self._image.code
            if span
            for fields in disassembler.disasm_lite(self._image.read(span.start, len(span)), span.start)
        )

    def within(self, block: Block) -> list[MachineInstruction]:
        first, end = (bisect_left(self.instructions, (address,)) for address in (block[0], block[0] + block[1]))
        return self.instructions[first:end]

    def totals(self, trace: Sequence[Block]) -> tuple[int, int | None]:
        """The instructions and cycles of a call that ran these blocks and returned."""
        instructions = cycles = 0
        for step, count in Counter(self._steps_of(trace)).items():
            total, prices = self._priced(step)
            instructions += count * len(prices)
            cycles += count * total
        return instructions, cycles if self._timing else None

    def profile(self, trace: Sequence[Block]) -> tuple[Line, ...]:
        """The same, for each instruction that ran."""
        executions: Counter[MachineInstruction] = Counter()
        cycles: Counter[MachineInstruction] = Counter()
        for step, count in Counter(self._steps_of(trace)).items():
            for instruction, cost in zip(self.within(step[1]), self._priced(step)[1], strict=True):
                executions[instruction] += count
                cycles[instruction] += count * cost
        return tuple(Line(i, executions[i], cycles[i] if self._timing else None) for i in sorted(executions))

    def on_chip(self, trace: Sequence[Block], reads: FlashReads) -> ChipCycles | None:
        """The call's cycles with flash wait states, if a chip of this core is modelled."""
        if self._chip is None:
            return None
        executed = [
            Executed(range(address, address + size), cycles, reads.get((place, address), ()))
            for place, step in enumerate(self._steps_of(trace))
            for (address, size, _, _), cycles in zip(self.within(step[1]), self._priced(step)[1], strict=True)
        ]
        return cycles_on(self._chip, executed)

    @staticmethod
    def _steps_of(trace: Sequence[Block]) -> Iterator[tuple[Block, Block, int]]:
        """A block's price depends on the block before it, and on where it goes."""
        following = [*(address for address, _ in trace[1:]), -1]
        return zip([(0, 0), *trace], trace, following, strict=False)

    def _priced(self, step: tuple[Block, Block, int]) -> tuple[int, list[int]]:
        if step not in self._steps:
            before, block, destination = step
            instructions = self.within(block)
            prices = [0] * len(instructions)
            if (timing := self._timing) and instructions:  # others' firmware may mark code as data
                previous = next(reversed(self.within(before)), None) if sum(before) == block[0] else None
                prices = [price(timing, instructions[0], previous)]
                prices += [price(timing, second, first) for first, second in pairwise(instructions)]
                if destination != sum(block) or instructions[-1].always_jumps:
                    prices[-1] += timing.refill
            self._steps[step] = sum(prices), prices
        return self._steps[step]
