"""Calls a program's functions on QEMU's Cortex-M55, as Unicorn has no Helium.

A driver in the image works through a script of calls, then writes the memory of their arguments to a file.
Costs come from QEMU's log of every instruction. The MPU opens only the arguments of the call in hand, to the
32 bytes that it can resolve, so each script runs twice: with buffers against the lower limit, then the upper.
"""

import re
import shutil
import struct
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property, partial
from itertools import islice
from pathlib import Path

from mcufit.cgen.render import render
from mcufit.cores import Core
from mcufit.errors import McufitError, MissingToolError
from mcufit.files import scratch_folder
from mcufit.sim.cycles import Line, MachineInstruction
from mcufit.sim.executable import (
    FLASH_START,
    STATIC_START,
    Cost,
    Executable,
    Invocation,
    Outcome,
    SimulationError,
    Slot,
    compile_objects,
    link,
)
from mcufit.toolchain.compilers import Compiler, TimeLimitError, run_tool
from mcufit.toolchain.marshal import Buffer

_SCRIPT = 0x6000_0000  # in the board's DDR
_CODE_BYTES = 512 << 10
_MAX_ARGUMENTS = 8
_GRANULE = 32
_BATCH = 2048
_TIME_LIMIT_SECONDS = 120
_ENTRY = struct.Struct(f"<{2 + 3 * _MAX_ARGUMENTS}I")  # `call_t` in the driver
_STEP = re.compile(rb"R13=(\w{8}) R14=\w{8} R15=(\w{8})")
_DISASSEMBLED = re.compile(r"^ *(\w+):\t(\w{4}(?: \w{4})?) *\t(\S+)\t?([^;@\n]*)", re.MULTILINE)
_UNALIGNED = 1 << 24  # in the fault status register


@cache
def _driver(compiler: Compiler) -> bytes:
    source = render("helium_driver.c.j2", script=_SCRIPT, arguments=_MAX_ARGUMENTS, static=STATIC_START)
    return compile_objects(compiler, {"driver.c": source}, ["-O1", "-ffreestanding"])[0]


def link_with_driver(core: Core, compiler: Compiler, objects: Sequence[bytes], roots: Sequence[str]) -> Executable:
    return link(core, compiler, [_driver(compiler), *objects], [*roots, "mcufit_vectors"])


class HeliumMachine:
    """A `Machine` for a program from `link_with_driver`. Static data starts afresh in each batch of calls."""

    def __init__(self, program: Executable) -> None:
        if program.address("mcufit_flash_end") - FLASH_START > _CODE_BYTES:
            cause = f"{program.flash} bytes of code and tables exceed the emulated M55's {_CODE_BYTES >> 10} KiB"
            raise McufitError(cause, "Choose another core.")
        self._program = program
        self._qemu = find_qemu()

    def run(self, requests: Iterable[Invocation], *, measure: bool = True) -> Iterator[Outcome]:
        remaining = iter(requests)
        while batch := list(islice(remaining, _BATCH)):
            self._execute(batch, against_end=True, measure=False)
            memory, places, costs = self._execute(batch, against_end=False, measure=measure)
            for number, (request, offsets) in enumerate(zip(batch, places, strict=True)):
                outputs = []
                for argument, offset in zip(request.arguments, offsets, strict=True):
                    if isinstance(argument, Slot):
                        argument.data[:] = memory[offset : offset + len(argument.data)]
                    elif isinstance(argument, Buffer) and argument.is_output:
                        outputs.append(memory[offset : offset + len(argument.data)])
                value = _ENTRY.unpack_from(memory, 16 + number * _ENTRY.size)[1]
                yield Outcome(value, tuple(outputs), costs[number] if measure else None)

    def _script(self, batch: Sequence[Invocation], against_end: bool) -> tuple[bytearray, list[list[int]]]:
        """The driver's memory, and where each argument lies in it."""
        memory = bytearray(16 + len(batch) * _ENTRY.size)
        placed: dict[int, int] = {}
        places = []
        for number, (function, arguments) in enumerate(batch):
            words, regions, offsets = [], [], []
            for argument in arguments:
                if isinstance(argument, int):
                    words.append(argument & 0xFFFF_FFFF)
                    offsets.append(0)
                    continue
                skew, size = argument.skew, len(argument.data)
                if not isinstance(argument, Slot) or id(argument.data) not in placed:
                    slack = (-(skew + size) % _GRANULE) // 8 * 8 if against_end else 0
                    memory += bytes(-len(memory) % _GRANULE + _GRANULE + slack + skew)
                    placed[id(argument.data)] = len(memory)
                    memory += argument.data
                offsets.append(placed[id(argument.data)])
                words.append(start := _SCRIPT + offsets[-1])
                # MPU_RBAR: never executed, and read-only unless writable. MPU_RLAR: enabled.
                access = 1 if argument.writable else 5
                regions += [start & -_GRANULE | access, (start + size - 1) & -_GRANULE | 1]
            address = self._program.address(function) if isinstance(function, str) else function
            words += [0] * (_MAX_ARGUMENTS - len(words))
            regions += [0] * (2 * _MAX_ARGUMENTS - len(regions))
            _ENTRY.pack_into(memory, 16 + number * _ENTRY.size, address | 1, 0, *words, *regions)
            places.append(offsets)
        struct.pack_into("<2I", memory, 0, len(batch), len(memory))
        return memory, places

    def _execute(
        self, batch: Sequence[Invocation], *, against_end: bool, measure: bool
    ) -> tuple[bytes, list[list[int]], list[Cost]]:
        script, places = self._script(batch, against_end)
        command = [self._qemu, "-M", "mps3-an547", "-display", "none", "-monitor", "none", "-serial", "null"]
        command += ["-semihosting", "-kernel", "program.elf"]
        command += ["-device", f"loader,file=script.bin,addr={_SCRIPT:#x},force-raw=on"]
        if measure:
            command += [*self._one_instruction_at_a_time, "-d", "cpu,nochain", "-D", "log"]
            command += ["-dfilter", self._logged]
        with scratch_folder({"program.elf": self._program.elf, "script.bin": bytes(script)}) as folder:
            _run(command, folder)
            memory = (folder / "memory.bin").read_bytes()
            costs = list(self._costs((folder / "log").read_bytes())) if measure else []
        status, address = struct.unpack_from("<2I", memory, 8)
        if address:
            what = (
                "unaligned access"
                if status & _UNALIGNED
                else f"access outside its arguments, or fault {status:#x}"
            )
            function, offset = self._program.locate(address)
            raise SimulationError(f"{what}, at {function}+{offset:#x} on {self._program.core.name}")
        return memory, places, costs

    @cached_property
    def _one_instruction_at_a_time(self) -> list[str]:
        """QEMU 8.1 renamed the option."""
        has_old_name = "\n-singlestep" in _run([self._qemu, "-help"], Path())
        return ["-singlestep"] if has_old_name else ["-accel", "tcg,one-insn-per-tb=on"]

    @property
    def _logged(self) -> str:
        """The program, and the one instruction of the driver that every call returns to."""
        start, end, mark = map(
            self._program.address, ("mcufit_flash_start", "mcufit_flash_end", "mcufit_returned")
        )
        return f"{start:#x}..{end:#x},{mark:#x}+2"

    def _costs(self, log: bytes) -> Iterator[Cost]:
        mark = b"%08x" % self._program.address("mcufit_returned")
        executed: Counter[bytes] = Counter()
        pointers = set()
        for match in _STEP.finditer(log):
            pointer, address = match.groups()
            pointers.add(pointer)
            if address != mark:
                executed[address] += 1
                continue
            stack = int(pointer, 16) - int(min(pointers), 16)
            yield Cost(executed.total(), None, stack, partial(self._profile, executed))
            executed, pointers = Counter(), set()

    def _profile(self, executed: Counter[bytes]) -> tuple[Line, ...]:
        return tuple(Line(self._instructions[int(a, 16)], count, None) for a, count in sorted(executed.items()))

    @cached_property
    def _instructions(self) -> dict[int, MachineInstruction]:
        """Capstone 5 cannot read Helium."""
        objdump = _tool("arm-none-eabi-objdump", "disassembles Helium")
        command = [objdump, "-d", "-marmv8.1-m.main", f"--start-address={FLASH_START}", "program.elf"]
        with scratch_folder({"program.elf": self._program.elf}) as folder:
            text = _run(command, folder)
        return {
            int(address, 16): MachineInstruction(
                int(address, 16), 2 * len(code.split()), mnemonic, operands.strip()
            )
            for address, code, mnemonic, operands in _DISASSEMBLED.findall(text)
        }


def find_qemu() -> str:
    return _tool("qemu-system-arm", "runs Helium")


def _tool(name: str, purpose: str) -> str:
    if path := shutil.which(name):
        return path
    raise MissingToolError(f"{name}, which {purpose}, was not found", "Install it, and put it on PATH.")


def _run(command: Sequence[str], folder: Path) -> str:
    name = Path(command[0]).name
    try:
        done = run_tool(name, command, folder, _TIME_LIMIT_SECONDS)
    except TimeLimitError:
        raise SimulationError(f"the calls did not return within {_TIME_LIMIT_SECONDS} s") from None
    if done.returncode:
        raise McufitError(f"{name} failed:\n{done.stderr.strip()[:2000]}")
    return done.stdout
