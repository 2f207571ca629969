"""Any Cortex-M through its debug probe: the installed pyOCD, over an emulated probe and chip."""

import signal
from pathlib import Path
from random import Random
from threading import Event
from types import SimpleNamespace

import bincopy
import pytest
import unicorn
from pyocd.core import exceptions
from pyocd.core.memory_map import MemoryMap, RamRegion
from pyocd.probe import aggregator
from pyocd.target import TARGET
from typer.testing import CliRunner

import mcufit
from mcufit import McufitError
from mcufit.cli import application
from mcufit.cores import CORES
from mcufit.hardware import pyocd_job
from mcufit.hardware.board import load_board
from mcufit.hardware.connect import board_runner
from mcufit.hardware.flashing import FlashOptions
from mcufit.hardware.probe.boards import described_board
from mcufit.hardware.probe.chip import ram_of
from tests.boards.debug_port import EmulatedProbe
from tests.boards.debugged_chip import (
    CACHES,
    CCR,
    CPUID,
    CYCCNT,
    DHCSR,
    MPU_CTRL,
    MSPLIM_S,
    OWN_PROGRAM,
    SRAM,
    DebuggedChip,
)
from tests.boards.kernels import agrees, on_arm, pushes, tally
from tests.support import ROOT

RAM = "0x20000000:64"


@pytest.fixture(autouse=True)
def plug(monkeypatch):
    """Plugs in a probe. pyOCD finds no others, so that a test never reaches a real one."""
    probes = []
    finder = SimpleNamespace(get_all_connected_probes=lambda unique_id, is_explicit: probes)
    monkeypatch.setattr(aggregator, "PROBE_CLASSES", {"emulated": finder})
    monkeypatch.setattr("pyocd.coresight.cortex_m.sleep", lambda seconds: None)
    monkeypatch.setattr("pyocd.coresight.coresight_target.CoreSightTarget.load_svd", lambda target: None)
    return lambda chip=None, **options: (
        probes.append(EmulatedProbe(chip or DebuggedChip(), **options)) or probes[-1]
    )


def hil(kernel=None, **options):
    return mcufit.hil(kernel or tally(), "probe", **{"ram": RAM, "save": None, **options})


def mine():
    return described_board(CORES["cortex-m4"], RAM, None, None)


def is_as_it_was(probe):
    return probe.chip.has_own_flash and probe.chip.runs_own_program and not probe.is_open


@pytest.mark.sweep
@pytest.mark.parametrize("core", ["m0", "m0plus", "m23", "m3", "m4", "m7", "m33"])
def test_any_core_is_found_tested_and_left_as_it_was(plug, core):
    probe = plug(DebuggedChip(f"cortex-{core}"))
    verdict = hil()
    assert verdict.passed and verdict.calls == 11 and not verdict.retries and not verdict.cycles
    assert is_as_it_was(probe)


def test_a_spec_is_checked_in_8_kib(plug):
    plug(DebuggedChip("cortex-m0plus", ram_kib=8))
    assert hil(ROOT / "hil/specs/ramp.toml", ram="0x20000000:8").passed


def test_the_command_says_what_its_cycles_were_counted_at(plug, monkeypatch):
    monkeypatch.setattr(mcufit, "load", lambda spec, **options: tally())
    chip, cycles = plug(DebuggedChip(ram_kib=8)).chip, [0]

    def count(cpu, address, size, _):  # a cycle for each halfword, and more for the timing loop's push and pop
        cycles[0] += size // 2 + 16 * (b"\xff\xb4" in cpu.mem_read(address, size))
        chip.values[CYCCNT] = cycles[0]

    chip.cpu.hook_add(unicorn.UC_HOOK_BLOCK, count)
    done = CliRunner().invoke(
        application("hil"),
        ["hil", "tally.toml", "--board", "probe", "--core", "cortex-m4", "--ram", "0x20000000:8"],
    )
    assert done.exit_code == 0, done.output
    assert "Counted at the clock that a reset leaves, from RAM at 0x20000000" in done.output
    assert "on probe, bit for bit" in done.output


def test_a_chips_name_gives_its_core_and_its_ram(plug):
    probe = plug(DebuggedChip("cortex-m0", ram_kib=16))
    assert hil(ram=None, chip="nRF51").passed and is_as_it_was(probe)
    with pytest.raises(McufitError, match=r"no support for 'stm32f999'.*pack install"):
        hil(chip="stm32f999")
    with pytest.raises(McufitError, match="knows no RAM of cortex_m"):
        hil(ram=None, chip="cortex_m")


@pytest.mark.parametrize(
    ("part", "origin", "kib"),
    [("nrf52840", SRAM, 256), ("stm32h743xx", SRAM, 128), ("k64f", SRAM, 192), ("lpc1768", 0x1000_0000, 32)],
)
def test_the_ram_of_a_part_is_that_of_its_flash_algorithm(part, origin, kib):
    ram = ram_of(TARGET[part].MEMORY_MAP)
    assert (ram.origin, ram.kib) == (origin, kib)


def test_ram_that_cannot_execute_is_not_chosen():
    data, code = RamRegion(start=SRAM, length=1 << 17, access="rw"), RamRegion(start=0x2400_0000, length=1 << 16)
    assert ram_of(MemoryMap(data, code)).origin == 0x2400_0000
    assert ram_of(MemoryMap(data)) is None


# From pico-sdk's addressmap.h and regs/. A register's aliases at +0x2000 and +0x3000 set and clear bits.
@pytest.mark.parametrize(
    ("board", "kib", "port", "watchdog", "psm", "proc1", "resets"),
    [
        ("pico", 264, {"targetsel": 0x0100_2927}, 0x4005_8000, 0x4001_0000, 16, 0x4000_C000),
        ("pico2", 520, {"version": 6}, 0x400D_8000, 0x4001_8000, 24, 0x4002_0000),
    ],
)
def test_a_pico_needs_only_its_probe_and_has_its_second_core_stopped(
    plug, board, kib, port, watchdog, psm, proc1, resets
):
    probe = plug(DebuggedChip(load_board(board).hardware.core.name, kib), **port)
    written = []
    probe.mishap = lambda address, word: (
        address >> 28 == 4 and word is not None and written.append((address, word))
    )
    assert mcufit.hil(tally(), board).passed and is_as_it_was(probe)
    pulses = [(at + alias, 1 << bit) for at, bit in ((psm + 4, proc1), (resets, 2)) for alias in (0x2000, 0x3000)]
    assert written == [(watchdog + 0x3000, 1 << 30), *pulses]


@pytest.mark.parametrize(
    ("core", "kib", "register", "key", "options"),
    [
        ("m4", 128, 0x4000_3000, 0xAAAA, {"board": "blackpill-f411"}),
        ("m3", 20, 0x4000_3000, 0xAAAA, {"board": "bluepill-f103"}),
        ("m4", 256, 0x4001_0600, 0x6E52_4635, {"board": "nrf52840-dk", "method": "probe"}),
        ("m0", 16, 0x4001_0600, 0x6E52_4635, {"board": "probe", "chip": "nRF51"}),
    ],
)
def test_a_watchdog_that_no_reset_stops_is_fed(plug, core, kib, register, key, options):
    probe, polls = plug(DebuggedChip(f"cortex-{core}", kib)), [0]
    probe.chip.on_write[register] = lambda word: word == key and polls.__setitem__(0, 0)

    def tick(address, word):
        polls[0] += address == DHCSR and probe.chip.pc in probe.chip.ram and not probe.chip.is_halted
        if polls[0] == 60:
            polls[0] = 0
            probe.chip.reset()

    probe.mishap = tick
    assert mcufit.hil(tally(), **options).passed
    with pytest.raises(McufitError, match=r"reset in mid-run.*watchdog"):
        hil(ram=f"0x20000000:{kib}")
    assert is_as_it_was(probe)


def test_a_part_named_with_chip_gets_the_settings_of_its_known_board():
    for chip, board in (("RP2040", "pico"), ("rp2350", "pico2")):
        named = described_board(CORES["cortex-m0plus"], RAM, chip, None)
        assert named.hardware.probe.writes == load_board(board).hardware.probe.writes != ()
    assert described_board(CORES["cortex-m4"], RAM, "cortex_m", None).hardware.probe.watchdog is None


def test_a_board_with_a_uart_can_go_by_probe_and_keep_its_flash(plug):
    probe = plug(DebuggedChip(ram_kib=128))
    with board_runner(tally(), "nucleo-f411re", flashing=FlashOptions("probe")) as runner:
        assert agrees(tally(), runner)
    assert is_as_it_was(probe)
    with pytest.raises(McufitError, match="runs code for cortex-m4, not cortex-m3"):
        mcufit.hil(tally(), "bluepill-f103")
    assert is_as_it_was(probe)


def test_an_m33_without_the_dsp_extension_gets_code_without_it(plug):
    plug(DebuggedChip("cortex-m33", has_dsp=False))
    assert hil().passed
    with pytest.raises(McufitError, match="runs code for cortex-m3, not cortex-m33"):
        hil(core="cortex-m33")


@pytest.mark.parametrize(
    ("core", "left"), [("m7", {CCR: CACHES}), ("m7", {MPU_CTRL: 1}), ("m33", {MSPLIM_S: SRAM + (63 << 10)})]
)
def test_caches_an_mpu_or_a_stack_limit_left_by_a_boot_rom_are_turned_off(plug, core, left):
    plug(DebuggedChip(f"cortex-{core}")).chip.left_by_boot_rom = left
    assert hil().passed


def test_a_program_that_has_taken_the_debug_pins_is_held_in_reset(plug):
    probe = plug()
    probe.chip.has_debug_pins, probe.chip.takes_debug_pins = False, True
    assert hil(core="m4").passed and is_as_it_was(probe)
    probe.targetsel = 1  # now nothing answers
    with pytest.raises(McufitError, match=r"while connecting.*Check the wiring"):
        hil()
    assert not probe.is_open and not probe.chip.is_in_reset


@pytest.mark.parametrize(
    ("ram", "message"),
    [
        ("0x10000000:64", "cannot run code at 0x10000000"),
        ("0x20000000:128", "no RAM at 0x2001fffc"),
        ("0x30000000:64", "no RAM for .* bytes at 0x30000000"),
        ("0:64", "no RAM for .* bytes at 0x00000000"),
        ("0x20000000:2", r"needs \d+ bytes of RAM \(\d+ of code and data"),
    ],
)
def test_the_wrong_ram_is_explained(plug, ram, message):
    probe = plug()
    with pytest.raises(McufitError, match=message):
        hil(ram=ram)
    assert is_as_it_was(probe)


@pytest.mark.parametrize("core", ["m0", "m4"])
def test_a_hard_fault_is_reported_even_where_the_vectors_cannot_move(plug, core, tmp_path):
    plug(DebuggedChip(f"cortex-{core}"))
    board = tmp_path / "mine.toml"
    board.write_text(f'core = "{core}"\nram = {{ origin = 0x20000000, kib = 64 }}\ndriver = "probe"')
    kernel = tally('__asm__ volatile("udf #0");')
    with board_runner(kernel, board) as runner:
        for _ in range(2):
            assert list(runner.run(pushes(7)))[-1].fault.startswith("hard fault at address 0x20000")
        assert agrees(kernel, runner, pushes(1, 2))


@pytest.mark.parametrize(
    ("sabotage", "message"),
    [
        ("for (;;) { }", "stopped answering for 1 s"),
        ('__asm__ volatile("bkpt #0");', "the core halted at 0x20000"),
        ('__asm__ volatile("mov sp, %0\\n udf #0" : : "r"(0x70000000));', "locked up"),
    ],
)
def test_a_kernel_that_stops_the_core_is_an_error_and_the_chip_is_reset(plug, sabotage, message):
    probe = plug()
    kernel = tally(sabotage)
    with pytest.raises(McufitError, match=message), board_runner(kernel, mine(), timeout=1) as runner:
        list(runner.run(pushes(7)))
    assert is_as_it_was(probe)


def test_a_wrong_result_fails(plug):
    plug()
    (failure,) = hil(on_arm("state->total++;")).failures
    assert "where the host gives" in failure.message


def test_bits_that_flip_in_the_mailbox_are_made_good_and_in_the_image_are_found(plug):
    probe, random = plug(), Random(1)
    with board_runner(tally(), mine(), timeout=2) as runner:
        start = runner.link._port._mailbox._address + 8
        probe.mishap = lambda at, word: (0 <= at - start < 256 and random.random() < 0.02) << random.randrange(32)
        assert agrees(tally(), runner, pushes(*range(30))) and runner.link.retries
    probe.mishap = lambda address, word: address == SRAM + 512 and word is not None
    with pytest.raises(McufitError, match="no RAM"):
        hil()


def test_a_probe_that_is_unplugged_or_stuck_is_an_error_in_time(plug):
    def unplugged(address, word):
        raise exceptions.ProbeDisconnected("no such device")

    probe, released = plug(), Event()
    with (
        pytest.raises(McufitError, match="while sending: no such device"),
        board_runner(tally(), mine()) as runner,
    ):
        probe.mishap = unplugged
        list(runner.run(pushes(1)))
    probe.mishap = lambda address, word: 0
    with (
        pytest.raises(McufitError, match="probe did not answer"),
        board_runner(tally(), mine(), timeout=1) as runner,
    ):
        probe.mishap = lambda address, word: released.wait(30) and unplugged(address, word)
        list(runner.run(pushes(1)))
    released.set()


@pytest.mark.parametrize(("core", "address"), [(None, CPUID), ("m4", CPUID), ("m4", SRAM)])
def test_ctrl_c_while_connecting_or_loading_leaves_the_chips_program_running(plug, core, address):
    probe = plug()

    def press(at, word):
        if at == address:
            probe.mishap = lambda at, word: 0
            signal.raise_signal(signal.SIGINT)

    probe.mishap = press
    with pytest.raises(KeyboardInterrupt):
        hil(core=core)
    assert is_as_it_was(probe)


def test_a_reset_is_seen_even_if_the_probe_has_cleared_its_flag(plug):
    chip = plug().chip
    with pytest.raises(McufitError, match="reset in mid-run"), board_runner(tally(), mine()) as runner:
        chip.reset()
        chip.read(DHCSR, 4)
        list(runner.run(pushes(1)))


def test_the_probe_is_never_guessed_and_no_file_of_pyocds_is_read(plug, tmp_path, monkeypatch):
    with pytest.raises(McufitError, match=r"no debug probe for pico was found.*serial adapter with --port"):
        mcufit.hil(tally(), "pico")
    other, _ = plug(name="A"), plug(name="B/:?")
    with pytest.raises(McufitError, match="several probes"):
        hil()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYOCD_PROJECT_DIR", "/")
    Path("pyocd.yaml").write_text("not: [valid")
    Path("pyocd_user.py").write_text("raise ValueError('a stray script ran')")
    assert hil(probe="b").passed and other.chip.resets == 0 and Path.cwd() == tmp_path


@pytest.mark.parametrize(
    ("board", "options", "message"),
    [
        ("probe", {}, "Give --ram ORIGIN:KIB, or --chip"),
        ("probe", {"ram": "20000000:64"}, "--ram: cannot read"),
        ("probe", {"ram": "0x20000004:64"}, "--ram: 0x20000004 is not a multiple of 256"),
        ("probe", {"chip": "a b"}, "--chip: 'a b' is not a name"),
        ("probe", {"ram": RAM, "flash": False}, "Leave out --qemu, --port and --no-flash"),
        ("probe", {"ram": RAM, "core": "m4", "unlock": True}, "nothing is flashed"),
        ("pico", {"ram": RAM}, "Add --board probe"),
        ("pico2", {"port": "loop://"}, "For its sketch, give --no-flash"),
        ("sim-m4", {"method": "probe"}, "has no debug probe"),
    ],
)
def test_options_that_cannot_work_are_refused(board, options, message):
    with pytest.raises(McufitError, match=message):
        mcufit.hil(tally(), board, **options)


@pytest.mark.parametrize("fault", [None, "protected", "outside the map"])
def test_flashing_reads_the_image_back(plug, fault, tmp_path):
    """pyOCD's flash algorithm for the nRF51 runs on the emulated core, against a model of the NVMC."""
    chip = plug(DebuggedChip("cortex-m0", ram_kib=16)).chip
    chip.left_by_boot_rom = {0x4001_E400: 1}  # READY
    chip.cpu.mem_write(0x1000_0010, (1024).to_bytes(4, "little") + (256).to_bytes(4, "little"))  # FICR: the pages
    chip.cpu.mem_protect(0, 0x4_0000)
    chip.on_write[0x4001_E508] = lambda page: chip.cpu.mem_write(page, b"\xff" * 1024)
    if fault == "protected":  # the second page stays blank, as seen whenever the algorithm sets CONFIG
        chip.on_write[0x4001_E504] = lambda word: chip.cpu.mem_write(1024, b"\xff" * 1024)
    image = OWN_PROGRAM + Random(0).randbytes(1500)
    hex_file = bincopy.BinFile()
    hex_file.add_binary(image, 0x0800_0000 if fault == "outside the map" else 0)
    (tmp_path / "image.hex").write_text(hex_file.as_ihex())
    answer = pyocd_job.program("nrf51", "E1", str(tmp_path / "image.hex"), unlock=False)
    if fault:
        assert answer["error"].endswith("0x00000400" if fault == "protected" else "0x08000000")
    else:
        assert answer == {} and chip.cpu.mem_read(0, len(image)) == image and chip.resets == 2
