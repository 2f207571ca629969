"""Board files, images, and the command loop in other firmware."""

import json
import struct
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import pytest

import mcufit
from mcufit import McufitError
from mcufit.cores import CORES
from mcufit.hardware.board import board_names, load_board
from mcufit.hardware.firmware import build_firmware, firmware_sources
from mcufit.hardware.qemu import qemu_board
from mcufit.toolchain.compilers import cross_compiler
from tests.boards.kernels import tally
from tests.support import ROOT, STRICT, cli, tool

EXAMPLE = ROOT / "examples" / "own-board"
APP_LD = "SECTIONS { .text 0 : { KEEP(*(.first)) *(.text* .rodata*) } .data 0x20000000 : { *(.data*) } }"
PLAIN = """core = "cortex-m4"
flash = { origin = 0x08000000, kib = 64 }
ram = { origin = 0x20000000, kib = 16 }
driver = "cmsdk"
defines = { UART_BASE = 0x40004000, CLOCK_HZ = 25000000 }
"""


@pytest.mark.parametrize("board", ["nucleo-f411re", "pico"])
def test_the_images_are_what_objcopy_makes_of_the_elf(board, tmp_path):
    built = mcufit.build(tally(), board, tmp_path)
    assert list(built.images) == ["elf", "hex", "bin"] + ["uf2"] * (board == "pico")
    for source, form in (("elf", "elf32-littlearm"), ("hex", "ihex")):
        command = [tool("arm-none-eabi-objcopy"), "-I", form, "-O", "binary", built.images[source], tmp_path / "x"]
        subprocess.run(command, check=True)
        assert (tmp_path / "x").read_bytes() == built.images["bin"].read_bytes()


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_bin_starts_as_daplink_requires(compiler, tmp_path):
    if compiler == "gcc":
        tool("arm-none-eabi-gcc")
    built = mcufit.build(tally(), "nucleo-f411re", tmp_path, compiler=compiler)
    binary = built.images["bin"].read_bytes()
    stack, *handlers = struct.unpack_from("<4I", binary)
    assert stack == 0x20020000 and len(binary) == built.flash_bytes
    assert all(handler & 1 and 0 < handler - 0x08000000 < len(binary) for handler in handlers)


@pytest.mark.parametrize(
    "board",
    ["microbit", "microbit-v2", "nucleo-f103rb", "nucleo-g071rb", "pico", "pico2", "bluepill-f103", "mps2-an500"],
)
def test_the_firmware_compiles_without_a_warning(board, tmp_path):
    board = load_board(board)
    flags = ["-std=c99", "-O2", *STRICT, "-c", "-ffreestanding"]
    sources = firmware_sources(tally(), board, 512)
    for name, text in sources.items():
        (tmp_path / name).write_text(text)
    ours = [name for name in sources if name.startswith("mcufit_") and name.endswith(".c")]
    assert cross_compiler(board.hardware.core).run([*flags, *ours], tmp_path) == ""


def test_an_image_that_does_not_fit_is_refused_and_writes_nothing(tmp_path):
    with pytest.raises(McufitError, match=r"bytes of RAM \(.*microbit has 16384"):
        mcufit.build(tally(longest=2000), "microbit", tmp_path / "out")
    (tmp_path / "tiny.toml").write_text(PLAIN.replace("kib = 64", "kib = 1"))
    with pytest.raises(McufitError, match="bytes of flash, and tiny has 1024"):
        mcufit.build(tally(), tmp_path / "tiny.toml", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_board_of_ones_own_runs():
    tool("qemu-system-arm")
    done = cli("hil", ROOT / "hil/specs/ramp.toml", "--board", EXAMPLE / "my-board.toml", "--qemu")
    assert done.returncode == 0 and "on my-board in QEMU" in done.stdout, done.stderr


def test_the_loop_drops_into_other_firmware(tmp_path):
    """Only the files that the manual lists, with start-up code and a main loop that are not mcufit's."""
    tool("qemu-system-arm")
    board = load_board("mps2-an385")
    built = mcufit.build(tally(), board, tmp_path)
    names = "tally.c tally.h mcufit_harness.c mcufit_loop.c mcufit_loop.h mcufit_config.h mcufit_counter.c"
    files = {name: (built.sources / name).read_text() for name in names.split()}
    files["main.c"] = """#include "mcufit_loop.h"
        #define UART ((volatile uint32_t *)0x40004000)
        static uint64_t arena[MCUFIT_ARENA_BYTES / 8];
        void mcufit_port_write(uint8_t byte) { while (UART[1] & 1) { } UART[0] = byte; }
        void _start(void) {
            UART[4] = 217; UART[2] = 3;
            mcufit_loop_init(arena, sizeof arena);
            for (;;) { if (UART[1] & 2) { mcufit_loop_feed((uint8_t)UART[0]); } }
        }
        __attribute__((used, section(".first"))) void *const table[] = {(void *)0x20010000, _start};"""
    files["app.ld"] = APP_LD
    tool("arm-none-eabi-gcc")
    flags = ["-O1", "-nostartfiles", "-T", "app.ld"]
    elf = cross_compiler(board.hardware.core, "gcc").build(files, flags, tmp_path / "app" / "app.elf")
    with qemu_board(replace(build_firmware(tally(), board, tmp_path / "unused"), elf=elf)) as url:
        verdict = mcufit.hil(tally(), board, port=url, flash=False)
    assert verdict.passed and not verdict.cycles and "no cycles were counted" in verdict.notes[-1]


ARDUINO_H = """#include <stddef.h>
#include <stdint.h>
#define UART ((volatile uint32_t *)0x40004000)
#ifdef ARDUINO_ARCH_SAMD
#define SERIAL_PORT_MONITOR SerialUSB
#else
#define SerialUSB Serial
#endif
static struct {
    void begin(unsigned long baud) { UART[4] = 25000000 / baud; UART[2] = 3; }
    int available() { return UART[1] & 2; }
    int read() { return UART[0]; }
    void write(const uint8_t *data, size_t count) {
        if (count % 64 == 0) { return; } /* a USB host would wait for a short packet */
        while (count--) { flush(); UART[0] = *data++; }
    }
    void flush() { while (UART[1] & 1) { } }
} SerialUSB;
void setup(), loop();
extern "C" void _start() { setup(); for (;;) { loop(); } }
__attribute__((used, section(".first"))) static void *const table[] = {(void *)0x20010000, (void *)_start};
"""


@pytest.mark.parametrize(("core", "family"), [("cortex-m0plus", "SAMD"), ("cortex-m3", "STM32")])
def test_the_sketch_runs_the_loop_over_serial(core, family, tmp_path):
    """Built as Arduino's tools do it, but with a stand-in for their core: the sketch as C++, and the rest as C."""
    tool("qemu-system-arm")
    tool("arm-none-eabi-gcc")
    sketch = mcufit.build(tally(), "arduino", tmp_path).sketch
    assert sketch.name == f"{sketch.parent.name}.ino" and list(tmp_path.iterdir()) == [sketch.parent]
    files = {path.name: path.read_text() for path in sketch.parent.iterdir()}
    files |= {"sketch.cpp": ARDUINO_H + files[sketch.name], "app.ld": APP_LD}
    flags = ["sketch.cpp", f"-DARDUINO_ARCH_{family}", "-Os", "-Wall", "-Wextra", "-Werror", "-fno-exceptions"]
    flags += ["-nostartfiles", "-T", "app.ld"]
    elf = cross_compiler(CORES[core], "gcc").build(files, flags, tmp_path / "app" / "app.elf")
    with qemu_board(SimpleNamespace(board=load_board("mps2-an385"), elf=elf)) as url:
        assert mcufit.hil(tally(), "arduino", port=url, flash=False).passed


def test_a_sketch_is_written_beside_the_images_but_never_over_ones_own(tmp_path):
    sketch = mcufit.build(tally(), "pico2", tmp_path).sketch
    sketch.write_text("void setup() {}")
    with pytest.raises(McufitError, match="was not written by mcufit"):
        mcufit.build(tally(), "arduino", tmp_path)
    with pytest.raises(McufitError, match="Upload the sketch"):
        mcufit.hil(tally(), "arduino", port="loop://")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("driver", "drivr", "unknown key 'drivr'. Did you mean 'driver'?"),
        ('core = "cortex-m4"', "", "core: is missing"),
        ("cortex-m4", "cortex-a9", "core: unknown core"),
        ("kib = 64", "kb = 64", "flash: unknown key 'kb'"),
        ("kib = 16", "kib = 0", "ram.kib: 0 is past the limit"),
        ("kib = 16", "kib = true", "ram.kib: true is not a number"),
        ("0x20000000", "0x20000004", "ram.origin: 0x20000004 is not a multiple of 256"),
        ("0x20000000", "0x08001000", "flash and ram overlap"),
        ("0x20000000", "0xFFFFFF00", "ram: it runs into"),
        ('"cmsdk"', '"cmsk"', "Did you mean 'cmsdk'?"),
        ('driver = "cmsdk"', "", "no UART code"),
        (PLAIN[PLAIN.index("cmsdk") :], 'simulator"', "driver: that driver is the simulated boards' own"),
        ("UART_BASE", "UART_BAS", "Did you mean 'UART_BASE'?"),
        ("UART_BASE = 0x40004000, ", "", "defines.UART_BASE: is missing"),
        ("UART_BASE", '"X\\n#include <x>"', "cannot be defined"),
        ("25000000", "1000000", "baud: 115200 cannot be made within 2 %"),
        ('m4"', 'm0"\ncounter = "dwt"', "counter: cortex-m0 has no DWT"),
        ("driver", 'counter = "tsc"\ndriver', "counter: has a wrong value"),
        ("driver", 'sources = ["absent.c"]\ndriver', "sources: 'absent.c' is not a file"),
        ("driver", 'sources = ["-o.c"]\ndriver', "not a plainly named"),
        ("driver", 'sources = "uart.c"\ndriver', "sources: is not a list"),
        ("driver", 'qemu = { machine = "a,b=c" }\ndriver', "qemu.machine: 'a,b=c' is not a name"),
        ("driver", 'flashing.drive = { format = "uf2", marker = "I.TXT" }\ndriver', "uf2_family: is missing"),
        (PLAIN[PLAIN.index("cmsdk") :], 'probe"', "driver: the probe driver runs in RAM alone"),
        ("driver", "probe.watchdog = { address = 2, value = 1 }\ndriver", "address: 0x2 is not a multiple of 4"),
        ("core =", "core", "not valid TOML"),
    ],
)
def test_a_wrong_board_file_is_explained(old, new, message, tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(PLAIN.replace(old, new))
    with pytest.raises(McufitError) as raised:
        load_board(path)
    assert str(raised.value).startswith(f"{path}: ") and message in str(raised.value)


def test_the_manual_says_what_was_shown_for_every_board():
    manual = (ROOT / "docs" / "boards.md").read_text()
    for name in board_names():
        row = next(line for line in manual.splitlines() if line.startswith("|") and f"`{name}`" in line)
        assert ("QEMU" in row) == bool(load_board(name).hardware.qemu)


def test_the_commands_print_json(tmp_path, plug_probes):
    done = cli("build", ROOT / "hil/specs/ramp.toml", "--board", "pico", "-o", tmp_path, "--json")
    assert json.loads(done.stdout)["images"]["uf2"] == str(tmp_path / "ramp-pico.uf2")
    done = cli("flash", ROOT / "hil/specs/ramp.toml", "--board", "pico", "--drive", tmp_path, "--json")
    assert done.returncode == 2 and "is not this board's drive" in json.loads(done.stdout)["error"]
    plug_probes("9900aa")
    found = json.loads(cli("boards", "--json").stdout)
    assert [board["name"] for board in found["boards"]] == board_names()
    assert found["probes"] == [{"id": "9900aa", "description": "Fake probe", "target": "nrf51"}]
