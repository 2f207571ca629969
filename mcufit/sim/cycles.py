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

SIZE_BITS = 16
Block = int
"""Instructions that run one after another: their address above `SIZE_BITS`, and their size below."""
_OUTSIDE: Block = 0  # what comes before a call, and after it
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
        self._steps: dict[tuple[Block, Block], tuple[int, int]] = {}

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

    def within(self, address: int, size: int) -> list[MachineInstruction]:
        first, end = (bisect_left(self.instructions, (place,)) for place in (address, address + size))
        return self.instructions[first:end]

    def totals(self, trace: Sequence[Block]) -> tuple[int, int | None]:
        """The instructions and cycles of a call that ran these blocks and returned."""
        instructions = cycles = 0
        for step, count in Counter(pairwise([_OUTSIDE, *trace, _OUTSIDE])).items():
            if step not in self._steps:
                prices = self._priced(*step)
                self._steps[step] = len(prices), self._refill(*step) + sum(prices)
            length, total = self._steps[step]
            instructions += count * length
            cycles += count * total
        return instructions, cycles if self._timing else None

    def profile(self, trace: Sequence[Block]) -> tuple[Line, ...]:
        """The same, for each instruction that ran."""
        executions: Counter[MachineInstruction] = Counter()
        cycles: Counter[MachineInstruction] = Counter()
        for visit, count in Counter(_visits(trace)).items():
            for instruction, cost in self._visited(*visit):
                executions[instruction] += count
                cycles[instruction] += count * cost
        return tuple(Line(i, executions[i], cycles[i] if self._timing else None) for i in sorted(executions))

    def on_chip(self, trace: Sequence[Block], reads: FlashReads) -> ChipCycles | None:
        """The call's cycles with flash wait states, if a chip of this core is modelled."""
        if self._chip is None:
            return None

        @cache
        def without_reads(visit: tuple[Block, Block, Block]) -> list[Executed]:
            return [Executed(range(i.address, i.address + i.size), cost) for i, cost in self._visited(*visit)]

        readers, executed = {place for place, _ in reads}, []
        for place, run in enumerate(map(without_reads, _visits(trace))):
            if place in readers:
                run = [Executed(code, cycles, reads.get((place, code.start), ())) for code, cycles, _ in run]
            executed += run
        return cycles_on(self._chip, executed)

    def _visited(self, before: Block, block: Block, after: Block) -> Iterator[tuple[MachineInstruction, int]]:
        """A block's price depends on the block before it, and on where it goes."""
        prices = self._priced(before, block)
        prices = [*prices[:-1], *(last + self._refill(block, after) for last in prices[-1:])]
        return zip(self.within(*span_of(block)), prices, strict=True)

    def _priced(self, before: Block, block: Block) -> list[int]:
        """Each instruction's cycles, without the refill."""
        instructions = self.within(*span_of(block))
        if not (timing := self._timing) or not instructions:  # others' firmware may mark code as data
            return [0] * len(instructions)
        previous = next(reversed(self.within(*span_of(before))), None) if _runs_on(before, block) else None
        first = price(timing, instructions[0], previous)
        return [first, *(price(timing, later, earlier) for earlier, later in pairwise(instructions))]

    def _refill(self, block: Block, after: Block) -> int:
        if not self._timing or not (instructions := self.within(*span_of(block))):
            return 0
        return self._timing.refill * (instructions[-1].always_jumps or not _runs_on(block, after))


def span_of(block: Block) -> tuple[int, int]:
    """Its address and size."""
    return divmod(block, 1 << SIZE_BITS)


def _runs_on(block: Block, after: Block) -> bool:
    return sum(span_of(block)) == after >> SIZE_BITS


def _visits(trace: Sequence[Block]) -> Iterator[tuple[Block, Block, Block]]:
    return zip([_OUTSIDE, *trace], trace, [*trace[1:], _OUTSIDE], strict=False)
