"""Calls a program's functions on Unicorn, and is stricter about memory than the emulator is."""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

from mcufit.cores import Isa
from mcufit.interrupts import uninterrupted
from mcufit.sim.cpu import faults_if_unaligned, load_image, new_cpu, simulator_module
from mcufit.sim.cycles import SIZE_BITS, Block, CycleModel, span_of
from mcufit.sim.executable import (
    AREA_BITS,
    FLASH_START,
    Area,
    Cost,
    Executable,
    Invocation,
    Outcome,
    SimulationError,
    Slot,
    StrayAccessError,
)
from mcufit.sim.waits import CHIPS

MAX_BLOCKS = 10_000_000
"""A call that runs this many basic blocks is taken to hang."""
_MAX_INSTRUCTIONS = 50 * MAX_BLOCKS  # the same, where blocks are not counted

_PAGE = 0x1000
_STACK_BYTES = 0x4_0000
_STACK_AREAS = range(0x30, 0x40)  # of each, the first that the program leaves free is taken
_ARGUMENT_AREAS = range(0x60, 0xA0)
_IT_STATE = 0x0600_FC00
_SAVED = [0xCA11_0000 + number for number in range(4, 12)]
_DATA_ABORT = 4


class QuickMachine:
    """A `Machine` for every core without Helium. It measures nothing, and sees only Unicorn's own faults."""

    _instruction_limit = _MAX_INSTRUCTIONS

    def __init__(self, program: Executable) -> None:
        unicorn = self._unicorn = simulator_module("unicorn")
        names = unicorn.arm_const
        self._program = program
        self._sp, self._pc, self._xpsr = names.UC_ARM_REG_SP, names.UC_ARM_REG_PC, names.UC_ARM_REG_XPSR
        self._passed = [*(names.UC_ARM_REG_R0 + number for number in range(4)), names.UC_ARM_REG_LR]
        self._kept = [*(names.UC_ARM_REG_R0 + number for number in range(4, 12)), self._sp]
        self._are_kept = False  # whether those are known to hold what a call starts with
        self._mapped: dict[int, int] = {}
        taken = {area.start >> AREA_BITS for area in program.areas}
        stack = next(number << AREA_BITS for number in _STACK_AREAS if number not in taken)
        self._argument_bases = [number << AREA_BITS for number in _ARGUMENT_AREAS if number not in taken]
        self._return = stack + _STACK_BYTES
        self._stack_top = self._return - 64  # arguments after the fourth lie above it
        areas = (*program.areas, Area(stack, self._return, True, "the stack"))
        self._fixed_areas = self._areas = {area.start >> AREA_BITS: area for area in areas}

        cpu = self._cpu = new_cpu(program.core)
        for number, area in self._areas.items():  # with a page to spare, so that a stray access is named
            start = area.start & -_PAGE
            cpu.mem_map(start, min(_whole_pages(area.end) + _PAGE, number + 1 << AREA_BITS) - start)
        # At each store to memory that could hold code, Unicorn looks for translations to discard.
        self._data_only = unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE
        cpu.mem_protect(stack, _STACK_BYTES, self._data_only)
        load_image(cpu, program.image)
        cpu.hook_add(unicorn.UC_HOOK_INTR, self._on_exception)

    @cached_property
    def _model(self) -> CycleModel:
        return CycleModel(self._program.core, self._program.image)

    def run(self, requests: Iterable[Invocation], *, measure: bool = True) -> Iterator[Outcome]:
        return map(self._call, requests)

    def _call(self, request: Invocation) -> Outcome:
        cpu, function = self._cpu, request.function
        self._areas = dict(self._fixed_areas)
        words, written = [], []
        for number, argument in enumerate(request.arguments):
            if isinstance(argument, int):
                words.append(argument & 0xFFFF_FFFF)
                continue
            words.append(self._place(number, bytes(argument.data), argument.skew, argument.writable))
            if argument.writable:
                written.append((words[-1], argument))
        if stacked := words[4:]:
            cpu.mem_write(self._stack_top, struct.pack(f"<{len(stacked)}I", *stacked))
        kept = [*_SAVED, self._stack_top]
        if not self._are_kept:
            cpu.reg_write_batch(list(zip(self._kept, kept, strict=True)))
        self._are_kept = False
        for register, word in zip(self._passed, [*[*words, 0, 0, 0, 0][:4], self._return | 1], strict=True):
            cpu.reg_write(register, word)
        entry = self._program.address(function) if isinstance(function, str) else function
        try:
            with uninterrupted():  # ctypes would print a KeyboardInterrupt that met a hook, and go on
                cpu.emu_start(entry | 1, self._return, count=self._instruction_limit)
        except self._unicorn.UcError as error:
            raise self._fault(str(error)) from None
        place, value, *saved = cpu.reg_read_batch([self._pc, self._passed[0], *self._kept])
        if place != self._return:
            raise self._fault("the call does not return")
        if saved != kept:
            raise SimulationError("the call did not restore r4 to r11 and the stack pointer")
        self._are_kept, outputs = True, []
        for address, argument in written:
            data = cpu.mem_read(address, len(argument.data))
            if isinstance(argument, Slot):
                argument.data[:] = data
            else:
                outputs.append(bytes(data))
        return Outcome(value, tuple(outputs), None)

    def _place(self, number: int, data: bytes, skew: int, writable: bool) -> int:
        """Put an argument in its own area, with a mapped page on each side so that a stray access is named."""
        base = self._argument_bases[number]
        size, mapped = _whole_pages(len(data) + skew) + 2 * _PAGE, self._mapped.get(base, 0)
        if size > mapped:
            if mapped:
                self._cpu.mem_unmap(base, mapped)
            self._cpu.mem_map(base, size, self._data_only)
            self._mapped[base] = size
        start = base + _PAGE + skew
        self._cpu.mem_write(start, data)
        self._areas[base >> AREA_BITS] = Area(start, start + len(data), writable, f"argument {number + 1}")
        return start

    def _on_exception(self, cpu: Any, number: int, _: None) -> None:
        raise self._fault("unaligned access" if number == _DATA_ABORT else f"exception {number}")

    def _fault(self, what: str, kind: type[SimulationError] = SimulationError) -> SimulationError:
        address = self._cpu.reg_read(self._pc)
        name, offset = self._program.locate(address)
        text = "".join(f" ({instruction})" for instruction in self._model.within(address, 2))
        return kind(f"{what}, at {name}+{offset:#x}{text} on {self._program.core.name}")


class TimedMachine(QuickMachine):
    """The same, with every call's instructions and cycles counted. It reports no stack."""

    _instruction_limit = 0  # none

    def __init__(self, program: Executable) -> None:
        super().__init__(program)
        self._trace: list[Block] = []
        self._cpu.hook_add(self._unicorn.UC_HOOK_BLOCK, self._on_block)

    def _call(self, request: Invocation) -> Outcome:
        self._trace = []
        return super()._call(request)._replace(cost=self._cost())

    def _cost(self) -> Cost:
        return Cost(*self._model.totals(self._trace), 0, partial(self._model.profile, self._trace))

    def _on_block(self, cpu: Any, address: int, size: int, _: None) -> None:
        self._trace.append(address << SIZE_BITS | size)
        if len(self._trace) > MAX_BLOCKS:
            raise self._fault("the call does not return")


class UnicornMachine(TimedMachine):
    """The same, with every access checked, and the stack and reads of flash followed. That takes far longer."""

    def __init__(self, program: Executable) -> None:
        super().__init__(program)
        self._lowest = self._stack_top
        self._flash_reads: dict[tuple[int, int], list[range]] = {}
        self._follows_flash = self._follows_stack = False
        self._has_conditional_access = cache(self._may_access_conditionally)
        watched = [(0, 0xFFFF_FFFF)]
        if faults_if_unaligned(program.core):  # then nothing else can be wrong with an access within the stack
            watched = [(0, self._return - _STACK_BYTES - 1), (self._return, 0xFFFF_FFFF)]
        for first, last in watched:
            self._cpu.hook_add(self._unicorn.UC_HOOK_MEM_READ, self._on_access, False, first, last)
            self._cpu.hook_add(self._unicorn.UC_HOOK_MEM_WRITE, self._on_access, True, first, last)

    def run(self, requests: Iterable[Invocation], *, measure: bool = True) -> Iterator[Outcome]:
        if measure and not self._follows_stack:
            self._follow_stack()
        for request in requests:
            self._lowest, self._flash_reads = self._stack_top, {}
            self._follows_flash = measure and self._program.core.name in CHIPS
            yield self._call(request)

    def _follow_stack(self) -> None:
        self._follows_stack = True
        for instruction in self._model.instructions:
            operands = instruction.operands
            if "push" in instruction.mnemonic or operands.startswith("sp") or "[sp, #-" in operands:
                after = instruction.address + instruction.size
                self._cpu.hook_add(self._unicorn.UC_HOOK_CODE, self._on_stack_move, begin=after, end=after)
        for span in filter(None, self._program.image.code):  # what is already translated lacks those hooks
            self._cpu.ctl_remove_cache(span.start, span.stop)

    def _may_access_conditionally(self, block: Block) -> bool:
        address, size = span_of(block)
        # A block may start inside an IT block, up to four instructions after its IT.
        nearby = self._model.within(address - 16, size + 16)
        return any(
            mark in each.operands
            for place, instruction in enumerate(nearby)
            if instruction.mnemonic.startswith("it")
            for each in nearby[place + 1 : place + len(instruction.mnemonic)]
            for mark in ("[", "{", "sp")
        )

    def _cost(self) -> Cost:
        cost = replace(super()._cost(), stack=self._stack_top - self._lowest)
        if self._follows_flash:
            return replace(cost, on_chip=partial(self._model.on_chip, self._trace, self._flash_reads))
        return cost

    def _on_stack_move(self, cpu: Any, address: int, size: int, _: None) -> None:
        self._lowest = min(self._lowest, cpu.reg_read(self._sp))

    def _on_access(self, cpu: Any, access: int, address: int, size: int, value: int, is_write: bool) -> None:
        if self._has_conditional_access(self._trace[-1]):
            # Unicorn 2.1 stores the IT state to call this hook, and leaves it there to skip later instructions.
            cpu.reg_write(self._xpsr, cpu.reg_read(self._xpsr) & ~_IT_STATE)
        area = self._areas.get(address >> AREA_BITS)
        if area is None:
            raise self._fault(f"access to {address:#x}, where there is nothing")
        start, end, writable, name = area
        if address < start or address + size > end:
            what = f"{'write' if is_write else 'read'} of {size} bytes at offset {address - start}"
            kind = SimulationError if address >> AREA_BITS in self._fixed_areas else StrayAccessError
            raise self._fault(f"{what}, outside the {end - start} bytes of {name}", kind)
        if is_write and not writable:
            raise self._fault(f"write to {name}, which is constant")
        if address & 3 and address & (size - 1) and not self._may_be_unaligned():
            raise self._fault("unaligned access")
        if start == FLASH_START and self._follows_flash:
            reader = len(self._trace) - 1, cpu.reg_read(self._pc)
            self._flash_reads.setdefault(reader, []).append(range(address, address + size))

    def _may_be_unaligned(self) -> bool:
        here = self._model.within(self._cpu.reg_read(self._pc), 2)
        is_single = all(each.kind in ("load", "store") and not each.mnemonic.startswith("v") for each in here)
        return is_single and self._program.core.isa is not Isa.BASELINE


def _whole_pages(size: int) -> int:
    return -(-size // _PAGE) * _PAGE
