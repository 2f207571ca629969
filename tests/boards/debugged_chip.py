"""A chip on the simulator, with halting debug, vector catch and hard faults as Arm specifies them.

Its core runs a slice of instructions whenever the debugger reads DHCSR, so a test needs no thread and no clock.
"""

import struct

import unicorn
from unicorn import arm_const as arm

from mcufit.cores import CORES, Isa
from mcufit.sim.cpu import new_cpu

ROM_TABLE, SCS = 0xE00F_F000, 0xE000_E000
CPUID, VTOR, AIRCR, CCR, ISAR3, MPU_CTRL = (SCS + offset for offset in (0xD00, 0xD08, 0xD0C, 0xD14, 0xD6C, 0xD94))
PFR1, DHCSR, DCRSR, DCRDR, DEMCR, DSCSR = (SCS + offset for offset in (0xD44, 0xDF0, 0xDF4, 0xDF8, 0xDFC, 0xE08))
DFSR, DFSR_VCATCH = SCS + 0xD30, 1 << 3
CYCCNT = 0xE000_1004
CATCH_RESET, CATCH_HARD_FAULT, CACHES = 1, 1 << 10, 3 << 16
THUMB, PADDED, HARD_FAULT, BREAKPOINT = 1 << 24, 1 << 9, 3, 7
MSPLIM_S = 28
SLICE = 4000
SRAM = 0x2000_0000

# CPUID, and the part number of the system control space.
CORE_IDS = {
    "cortex-m0": (0x410C_C200, 0x008),
    "cortex-m0plus": (0x410C_C601, 0x008),
    "cortex-m23": (0x411C_D200, 0xD20),
    "cortex-m3": (0x412F_C231, 0x000),
    "cortex-m4": (0x410F_C241, 0x00C),
    "cortex-m7": (0x411F_C271, 0x00C),
    "cortex-m33": (0x411F_D210, 0xD21),
}
# By DCRSR's selector.
REGISTERS = {n: arm.UC_ARM_REG_R0 + n for n in range(13)} | {13: arm.UC_ARM_REG_SP, 17: arm.UC_ARM_REG_SP}
REGISTERS |= {14: arm.UC_ARM_REG_LR}
STACKED = [REGISTERS[n] for n in (0, 1, 2, 3, 12, 14)]
# The chip's own program: it counts in the first word of RAM. Its hard fault handler spins.
OWN_PROGRAM = struct.pack("<4I6H", SRAM + 1024, 0x11, 0x1B, 0x1B, 0x2020, 0x0600, 0x3101, 0x6001, 0xE7FC, 0xE7FE)


class BusError(Exception):
    pass


def identity(base, part, component_class, architecture=0):
    """The registers by which a CoreSight component says that it is Arm's, and what it is."""
    words = {0xFD0: 4, 0xFE0: part & 0xFF, 0xFE4: 0xB0 | part >> 8, 0xFE8: 0x0B}
    words |= {0xFF0: 0x0D, 0xFF4: component_class << 4, 0xFF8: 0x05, 0xFFC: 0xB1}
    words |= {0xFBC: 0x4770_0000 | architecture} if architecture else {}
    return {base + offset: word for offset, word in words.items()}


class DebuggedChip:
    """It starts in its own program. Its RAM is at 0x20000000, with 64 KiB for data alone at 0x10000000."""

    def __init__(self, core="cortex-m4", ram_kib=64, has_dsp=True):
        self.core = CORES[core]
        cpuid, scs_part = CORE_IDS[core]
        is_v8 = scs_part > 0xD00
        self._constants = {ROM_TABLE: (SCS - ROM_TABLE) & 0xFFFF_F000 | 3, **identity(ROM_TABLE, 0x4C4, 1)}
        self._constants |= identity(SCS, scs_part, *((9, 0x2A04) if is_v8 else (0xE,)))
        self._constants |= {CPUID: cpuid, ISAR3: 0x30 * (has_dsp and self.core.isa is Isa.DSP)}
        self._constants |= {PFR1: 0x10, DSCSR: 1 << 16} if is_v8 else {}
        self._constants |= {VTOR: 0} if core == "cortex-m0" else {}

        self.cpu = cpu = new_cpu(self.core)
        self.ram = range(SRAM, SRAM + (ram_kib << 10))
        cpu.mem_map(0, 0x4_0000, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        cpu.mem_write(0, OWN_PROGRAM.ljust(0x4_0000, b"\xff"))
        cpu.mem_map(SRAM, len(self.ram))
        cpu.mem_write(SRAM, b"\xcd" * len(self.ram))
        cpu.mem_map(0x1000_0000, 0x1_0000, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
        for base in (0x4000_0000, 0xE000_0000):
            cpu.mmio_map(
                base,
                0x10_0000,
                lambda cpu, offset, size, base: self._read_register(base + offset),
                base,
                lambda cpu, offset, size, word, base: self._write_register(base + offset, word),
                base,
            )
        cpu.hook_add(unicorn.UC_HOOK_INTR, self._on_exception)

        self.left_by_boot_rom = {}  # registers that hold these values after each reset
        self.on_write = {}  # by address, what a write to a peripheral does
        self.has_debug_pins, self.is_in_reset, self._is_debugged = True, False, False
        self.takes_debug_pins = False  # as soon as a reset lets its own program run
        self.resets = -1
        self.values = {}
        self.reset()
        self.run()

    @property
    def runs_own_program(self):
        before = self.read(SRAM, 4)
        self.run()
        is_left_alone = not self._is_debugged and not self.values.get(DEMCR)
        return is_left_alone and self.read(SRAM, 4) != before and self.pc < len(OWN_PROGRAM)

    @property
    def has_own_flash(self):
        return self.cpu.mem_read(0, 0x4_0000) == OWN_PROGRAM.ljust(0x4_0000, b"\xff")

    def reset(self):
        """A system reset, which leaves the debug logic as it is."""
        self.resets += 1
        self.values = {DEMCR: self.values.get(DEMCR, 0), **self.left_by_boot_rom}
        stack, self.pc = struct.unpack("<2I", self.cpu.mem_read(0, 8))
        self.pc &= ~1
        self.cpu.reg_write(arm.UC_ARM_REG_SP, stack)
        self.cpu.reg_write(arm.UC_ARM_REG_XPSR, THUMB)
        self._exception, self._is_locked_up, self._was_reset = 0, False, True
        self.is_halted = self._catches(CATCH_RESET)
        self.has_debug_pins &= self.is_halted or self.is_in_reset or not self.takes_debug_pins

    def hold_in_reset(self, is_held):
        """Reset gives the debug pins back, if the program had taken them."""
        self.is_in_reset, self.has_debug_pins = is_held, True
        self.reset()

    def _catches(self, event):
        is_caught = bool(self._is_debugged and self.values[DEMCR] & event)
        self.values[DFSR] = DFSR_VCATCH * is_caught
        return is_caught

    def run(self):
        if self.is_halted or self._is_locked_up or self.is_in_reset:
            return
        if self.pc in self.ram:
            assert not self.values.get(CCR, 0) & CACHES, "the core would not see what the debugger writes"
            if self.values.get(MPU_CTRL, 0) & 1 or self.values.get(MSPLIM_S):
                self._take_hard_fault()
                return
        self._raised = None
        try:
            self.cpu.emu_start(self.pc | 1, 0xEFFF_FFFE, count=SLICE)
        except unicorn.UcError:
            self._raised = HARD_FAULT
        self.pc = self.cpu.reg_read(arm.UC_ARM_REG_PC)
        if self._raised == BREAKPOINT and self._is_debugged:
            self.is_halted = True
        elif self._exception and self.pc >= 0xFFFF_FFF0:
            self._return_from_exception()
        elif self._raised is not None:
            self._take_hard_fault()

    def _on_exception(self, cpu, number, _):
        self._raised = number
        cpu.emu_stop()

    def _take_hard_fault(self):
        cpu = self.cpu
        stack = cpu.reg_read(arm.UC_ARM_REG_SP)
        frame = (stack - 32) & ~7
        if self._exception or not (frame in self.ram or frame >> 16 == 0x1000):
            self._is_locked_up = True
            return
        xpsr = cpu.reg_read(arm.UC_ARM_REG_XPSR) | PADDED * (stack % 8 != 0)
        cpu.mem_write(frame, struct.pack("<8I", *map(cpu.reg_read, STACKED), self.pc, xpsr))
        cpu.reg_write(arm.UC_ARM_REG_SP, frame)
        cpu.reg_write(arm.UC_ARM_REG_LR, 0xFFFF_FFF9)
        cpu.reg_write(arm.UC_ARM_REG_XPSR, THUMB)
        self._exception, self.pc = HARD_FAULT, self.read(self._read_register(VTOR) + 4 * HARD_FAULT, 4) & ~1
        self.is_halted = self._catches(CATCH_HARD_FAULT)

    def _return_from_exception(self):
        cpu = self.cpu
        frame = cpu.reg_read(arm.UC_ARM_REG_SP)
        *values, self.pc, xpsr = struct.unpack("<8I", cpu.mem_read(frame, 32))
        cpu.reg_write_batch(list(zip(STACKED, values, strict=True)))
        cpu.reg_write(arm.UC_ARM_REG_SP, frame + 32 + 4 * bool(xpsr & PADDED))
        cpu.reg_write(arm.UC_ARM_REG_XPSR, xpsr & ~PADDED)
        self._exception = 0

    def read(self, address, size):
        """The debugger's read."""
        if address == DHCSR:
            self.run()
        if address >= 0xE000_0000 or address >> 20 == 0x400:
            return self._read_register(address)
        try:
            return int.from_bytes(self.cpu.mem_read(address, size), "little")
        except unicorn.UcError:
            raise BusError from None

    def write(self, address, size, value):
        """The debugger's write, which flash ignores."""
        if address >= 0xE000_0000 or address >> 20 == 0x400:
            self._write_register(address, value)
        elif address >= 0x4_0000:
            self.read(address, size)
            self.cpu.mem_write(address, value.to_bytes(size, "little"))

    def _read_register(self, address):
        if address != DHCSR:
            return self._constants.get(address, self.values.get(address, 0))
        was_reset, self._was_reset = self._was_reset, self.is_in_reset
        flags = {0: self._is_debugged, 1: self.is_halted, 16: True, 17: self.is_halted, 19: self._is_locked_up}
        flags |= {24: not self.is_halted, 25: was_reset}
        return sum(is_set << bit for bit, is_set in flags.items())

    def _write_register(self, address, word):
        if address == DHCSR and word >> 16 == 0xA05F:
            self._is_debugged = bool(word & 1)
            self.is_halted = word & 3 == 3
            self._is_locked_up &= not self.is_halted
            self.cpu.ctl_remove_cache(self.ram.start, self.ram.stop)  # Unicorn's translations of older code
        elif address == AIRCR and word == 0x05FA_0004:
            self.reset()
        elif address == DFSR:
            self.values[DFSR] &= ~word
        elif address == DCRSR:
            assert self.is_halted, "a core register is used while the core runs"
            self._transfer_register(word & 0x7F, self.values.get(DCRDR, 0) if word >> 16 else None)
        else:
            self.values[address] = word
            self.on_write.get(address, lambda word: None)(word)

    def _transfer_register(self, selector, word):
        if word is None:
            xpsr = self.cpu.reg_read(arm.UC_ARM_REG_XPSR) | self._exception
            others = {15: self.pc, 16: xpsr}.get(selector, self.values.get(selector, 0))
            self.values[DCRDR] = self.cpu.reg_read(REGISTERS[selector]) if selector in REGISTERS else others
        elif selector in REGISTERS:
            self.cpu.reg_write(REGISTERS[selector], word)
        elif selector == 15:
            self.pc = word & ~1
        elif selector == 16:
            assert word & THUMB, "the core would fault"
            self._exception = word & 0x1FF
        else:
            self.values[selector] = word
