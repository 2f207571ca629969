"""Each silicon board's flashable image, from reset, against a strict model of its chip."""

import struct
from dataclasses import replace

import pytest
import unicorn

from mcufit.cores import CORES
from mcufit.hardware.board import board_names, load_board
from mcufit.hardware.firmware import build_firmware
from mcufit.hardware.link import Link
from mcufit.hardware.remote import BoardRunner
from mcufit.sim.cpu import new_cpu
from mcufit.sim.cycles import SIZE_BITS, TIMINGS, CycleModel
from tests.boards.chips import CHIPS, FIRST_LOCKING_REVISIONS, Violation, require
from tests.boards.kernels import agrees, mix, pushes, tally


class Silicon:
    """The image on the chip's model, as a serial port. It runs only while the host waits for a reply."""

    def __init__(self, firmware, chip, count=lambda instructions, cycles: cycles):
        core = firmware.board.hardware.core
        self.chip, self._count = chip, count
        self._names = {register.address: name for name, register in chip.registers.items()}
        self._model = CycleModel(core if core.name in TIMINGS else CORES["cortex-m0plus"], firmware.image)
        self._trace, self._totals, self._problem = [], (0, 0), None
        chip.clock = self._clock
        self._cpu = cpu = new_cpu(core)
        for origin, kib in filter(None, (chip.flash, chip.ram)):
            cpu.mem_map(origin, kib << 10)
            cpu.mem_write(origin, b"\xcd" * (kib << 10))
        for page in {address & ~0xFFF for address in self._names}:
            cpu.mmio_map(page, 0x1000, self._access, page, self._access_to_write, page)
        cpu.hook_add(unicorn.UC_HOOK_BLOCK, self._block)
        if chip.flash:
            binary = firmware.as_format("bin")
            cpu.mem_write(chip.flash[0], binary)
            stack, self._pc = struct.unpack_from("<2I", binary)
            require(stack == chip.ram[0] + (chip.ram[1] << 10), "the stack does not start at the top of RAM")
        else:
            self._pc = self._boot_rom(firmware.as_format("uf2"))

    def _boot_rom(self, uf2):
        blocks = list(struct.iter_unpack("<8I476sI", uf2))
        for index, (*magic, flags, address, size, number, count, family, data, end) in enumerate(blocks):
            assert (*magic, end) == (0x0A324655, 0x9E5D5157, 0x0AB16F30)
            assert (flags, family, size, number, count) == (0x2000, 0xE48BFF56, 256, index, len(blocks))
            assert address % 256 == 0 and 0x20000000 <= address < 0x20042000
            self._cpu.mem_write(address, data[:256])
        return min(block[3] for block in blocks)

    def _clock(self):
        self._totals = tuple(map(sum, zip(self._totals, self._model.totals(self._trace), strict=True)))
        self._trace.clear()
        return self._count(*self._totals)

    def _block(self, cpu, address, size, data):
        self._trace.append(address << SIZE_BITS | size)
        if self._problem or self._idle > 8:
            self._pc = address
            cpu.emu_stop()

    def _access(self, cpu, offset, size, page, word=None):
        try:
            require(
                size == 4 and page + offset in self._names, f"no register of {size} bytes at {page + offset:#x}"
            )
            name, sent = self._names[page + offset], len(self.chip.sent)
            self.chip.is_waiting = False
            result = self.chip.read(name) if word is None else self.chip.write(name, word)
            self._idle = self._idle + 1 if self.chip.is_waiting and len(self.chip.sent) == sent else 0
            return result
        except Exception as error:
            self._problem = self._problem or error
            return 0

    def _access_to_write(self, cpu, offset, size, word, page):
        self._access(cpu, offset, size, page, word)

    def write(self, data):
        assert len(data) <= 64
        self.chip.received.extend(data)
        self._idle, self._read = 0, len(self.chip.sent)
        self._cpu.emu_start(self._pc | 1, 0xFFFFFFFE, timeout=20_000_000)
        if self._problem:
            raise self._problem

    def read(self, size):
        data, self._read = bytes(self.chip.sent[self._read :]), len(self.chip.sent)
        return data


def runner_on(board, folder, chip=None, compiler=None, **options):
    firmware = build_firmware(tally(), load_board(board), folder, compiler)
    silicon = Silicon(firmware, chip or CHIPS[firmware.board.name](), **options)
    return BoardRunner(tally(), Link(silicon, "model", 30))


def test_every_board_with_a_chip_has_a_model():
    drivers = {name: load_board(name).hardware.driver for name in board_names()}
    assert {name for name, driver in drivers.items() if driver in ("nrf", "rp2040", "stm32")} == set(CHIPS)


def test_every_nrf52_that_would_lock_is_kept_open_and_no_other_is_touched(tmp_path):
    firmware = build_firmware(tally(), load_board("nrf52840-dk"), tmp_path)
    for part, first in FIRST_LOCKING_REVISIONS.items():
        for revision in (first - 1, first):
            chip = CHIPS["nrf52840-dk"]()
            chip.value |= {"PART": part, "REVISION": revision}
            Silicon(firmware, chip).write(b"\0")
            assert chip.value["APPROTECT.DISABLE"] == 0x5A * (revision == first)


@pytest.mark.parametrize(
    ("board", "compiler"), [*((board, None) for board in CHIPS), ("pico", "clang"), ("nucleo-l476rg", "clang")]
)
def test_the_image_starts_talks_and_counts_cycles(board, compiler, tmp_path):
    chip, hardware = CHIPS[board](), load_board(board).hardware
    assert (hardware.flash and (hardware.flash.origin, hardware.flash.kib)) == chip.flash
    runner = runner_on(board, tmp_path, chip, compiler)
    assert agrees(tally(), runner)
    if hardware.core.hard_float:
        assert chip.value["CPACR"] == 0xF << 20

    # Clearing one word is a handful of cycles once the overhead is off, and a loop grows in step with its count.
    init, short, middle, long = (r.cycles for r in runner.run([*pushes(), mix(12), mix(24), mix(36)]))
    assert 0 < init < 30
    assert 50 < middle - short == long - middle < 300


@pytest.mark.parametrize(
    ("board", "ticks"), [("nucleo-f411re", 0), ("microbit", 0.016), ("microbit", 1), ("pico", 3)]
)
def test_a_timer_that_follows_instructions_is_not_taken_for_cycles(board, ticks, tmp_path):
    runner = runner_on(board, tmp_path, count=lambda instructions, cycles: int(instructions * ticks))
    assert [reply.cycles for reply in runner.run(pushes(1))] == [None, None]


def test_a_call_that_outlasts_systick_is_not_timed(tmp_path):
    slowdown = [1]
    runner = runner_on("pico", tmp_path, count=lambda instructions, cycles: cycles * slowdown[0])
    assert next(runner.run([mix(40)])).cycles
    slowdown[0] = 1 << 16
    assert next(runner.run([mix(40)])).cycles is None


@pytest.mark.parametrize(
    ("board", "defines", "complaint"),
    [
        ("nucleo-f411re", {"USART_CLOCK_BIT": 18}, "other bits changed"),
        ("nucleo-f411re", {"GPIO_CLOCK_REGISTER": 0x40023840, "GPIO_CLOCK_BIT": 17}, "clock off"),
        ("nucleo-f411re", {"TX_PIN": 13}, "debug port"),
        ("nucleo-f411re", {"GENERATION": 3}, "no register|8N1|baud"),
        ("nucleo-g071rb", {"PIN_FUNCTION": 7}, "wrong function"),
        ("nucleo-l476rg", {"CLOCK_HZ": 4_200_000}, "baud rate"),
        ("microbit-v2", {"RX_PIN": 8}, "wrong pins"),
        ("nrf52840-dk", {"NRF_SERIES": 51}, "would lock"),
    ],
)
def test_the_models_catch_mistakes(board, defines, complaint, tmp_path):
    right = load_board(board)
    wrong = replace(
        right, hardware=right.hardware.model_copy(update={"defines": right.hardware.defines | defines})
    )
    with pytest.raises(Violation, match=complaint):
        runner_on(wrong, tmp_path)
