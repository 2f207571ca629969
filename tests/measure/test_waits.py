"""Flash wait states, on traces that are counted by hand."""

import pytest

import mcufit
from mcufit.sim.waits import CHIPS, Executed, cycles_on
from tests.measure.test_machine import M0PLUS, M3, M4, call
from tests.support import tool

F103, L476 = CHIPS[M3], CHIPS[M4]
TABLE = 0x8000


def straight(count, size, start=0):
    return [Executed(range(start + size * k, start + size * (k + 1)), 1) for k in range(count)]


def loading(*addresses):
    """One instruction of one cycle that loads these words."""
    return [Executed(range(2), 1, [range(address, address + 4) for address in addresses])]


@pytest.mark.parametrize(
    ("chip", "executed", "cold", "warm"),
    [
        # Four short instructions outlast the next read of three cycles, so only the first read shows.
        (F103, straight(40, 2), 2 + 40, 2 + 40),
        # Two long ones do not: each of the nine words after the first comes three cycles after the one before.
        (F103, straight(20, 4), 2 + 9 * 3 + 2, 2 + 9 * 3 + 2),
        (L476, straight(40, 2), 4 + 9 * 5 + 4, 40),
        (L476, straight(20, 4), 4 + 9 * 5 + 2, 20),
        # An instruction that lies across two words waits for both.
        (F103, straight(1, 4, start=6), 2 + 3 + 1, 2 + 3 + 1),
        # A loop of two words. With no cache, every pass waits for its first word.
        (F103, straight(8, 2) * 3, 3 * (2 + 8), 3 * (2 + 8)),
        (L476, straight(8, 2) * 3, 4 + 5 + 4 + 2 * 8, 3 * 8),
        # A jump straight after a prefetch began waits for that read, which ends at cycle 6, and then for its own.
        (F103, straight(1, 2) + straight(1, 2, start=64), 6 + 2 + 1, 6 + 2 + 1),
        # 1 KiB just fits the cache. With a line more, each line is replaced just before it is needed.
        (L476, straight(256, 4), 4 + 127 * 5 + 2, 256),
        (L476, straight(264, 4), 4 + 131 * 5 + 2, 4 + 131 * 5 + 2),
        # With no data cache, every load is a read, even of the same word.
        (F103, loading(TABLE, TABLE + 4), 2 + 3 + 3 + 1, 2 + 3 + 3 + 1),
        (L476, loading(TABLE, TABLE + 4), 4 + 5 + 1, 1),
        (L476, loading(*range(TABLE, TABLE + 8 * 32, 32)), 4 + 8 * 5 + 1, 1),
        (L476, loading(*range(TABLE, TABLE + 9 * 32, 32)), 4 + 9 * 5 + 1, 4 + 8 * 5 + 1),
    ],
)
def test_cycles_are_those_counted_by_hand(chip, executed, cold, warm):
    assert cycles_on(chip, executed) == (cold, warm)


def test_the_emulator_reports_each_load_from_flash_and_none_from_ram():
    # All three instructions lie in one word, and take 2 + 1 + 3 cycles. The two literals share the next.
    literals = "ldr r1, 1f; ldr r2, 2f; bx lr; .balign 8; 1: .word 1; 2: .word 2"
    # The code is there at cycle 2 and the first literal at 5. After the prefetch, the second is there at 11.
    assert call(literals, M3).cost.on_chip() == (11 + 1 + 3, 11 + 1 + 3)
    assert call(literals, M4).cost.on_chip() == (4 + 5 + 6, 6)
    assert call("ldr r1, [sp]; ldr r2, [sp]; bx lr", M3).cost.on_chip() == (2 + 6, 2 + 6)
    assert call(literals, M0PLUS).cost.on_chip() is None


def test_a_long_window_takes_a_loop_on_the_m4():
    tool("arm-none-eabi-gcc")
    spec = {
        "name": "smooth",
        "window": {"samples": 359},
        "signal": {"range": [-32768, 32767], "checked": False},
        "model": {"degree": 1},
        "outputs": {"level": "fit(last)"},
    }
    fit = mcufit.bench(spec, M4, compiler="gcc", slowest=False).functions["fit"]
    assert fit.on_chip.warm < 2 * fit.cycles  # straight code takes three times
