"""`check --elf`: a kernel's functions, out of firmware that was linked elsewhere."""

import json
import struct
import subprocess
import tomllib
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile
from typer.testing import CliRunner

import mcufit
from mcufit import McufitError
from mcufit.cli import application
from mcufit.cores import CORES
from mcufit.toolchain.compilers import cross_compiler
from tests.support import ROOT, cli, tool

GAIN = ROOT / "hil/specs/gain.toml"
RAMP = ROOT / "hil/specs/ramp.toml"
FIT = """volatile int status; vario_sample_t samples[8]; vario_result_t result;
void start(void) { for (;;) { status = vario_fit(samples, &result); } }"""
PUSH = """gain_state_t state; gain_inputs_t inputs; volatile uint16_t sample;
void start(void) { gain_init(&state); for (;;) { gain_push(&state, &inputs, sample); } }"""
SCRIPT = """ENTRY(start) SECTIONS {{
    .fast {ram:#x} : AT({flash:#x} + 0x10000) {{ *({fast}) }}
    .data : {{ *(.data* .bss* COMMON) }}
    .text {flash:#x} : AT({flash:#x}) {{ *(.text* .rodata*) }}
    /DISCARD/ : {{ *(.ARM.exidx*) }} }}"""


@cache
def vario(output="slope(last)", top=4095, field="climb", name="vario", samples=8, header_only=False):
    tables = {"name": name, "window": {"samples": samples}, "signal": {"range": [0, top]}, "model": {"degree": 1}}
    return mcufit.load(tables | {"outputs": {field: output}}, header_only=header_only)


def link(
    folder,
    kernel,
    main=FIT,
    *flags,
    core="cortex-m4",
    compiler="gcc",
    flash=0x0800_0000,
    ram=0x2000_0000,
    fast=".none",
    source="main.c",
):
    if compiler == "gcc":
        tool("arm-none-eabi-gcc")
    files = {**kernel.files, source: f'#include "{kernel.name}.h"\n{main}\n'}
    files["app.ld"] = SCRIPT.format(flash=flash, ram=ram, fast=fast)
    usual = ["-Os", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections", "-T", "app.ld"]
    usual += ["-nostartfiles"] if compiler == "gcc" else ["-Wl,--entry=start", "-g"]  # or zig strips it
    usual += [source, "-fno-exceptions"] * (source != "main.c")
    return cross_compiler(CORES[core], compiler).build(files, [*usual, *flags], folder / "app.elf")


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("core", "options"),
    [
        ("cortex-m0plus", {"flash": 0}),
        ("cortex-m3", {"compiler": "clang", "flash": 0x1000_0000}),
        ("cortex-m4", {"flash": 0x6000_0000, "ram": 0x3000_0000}),  # where the simulator keeps its own things
        ("cortex-m7", {}),
        ("cortex-m33", {"fast": ".text.vario* .rodata*", "ram": 0x1FFF_FFF0}),  # copied to RAM, across two regions
    ],
)
def test_the_functions_run_wherever_they_were_linked(core, options, tmp_path):
    verdict = mcufit.check(vario(), elf=link(tmp_path, vario(), core=core, **options))
    (path,) = verdict.paths
    assert verdict.passed and (path.place, path.calls) == (core, verdict.calls) and verdict.calls > 20
    assert verdict.notes[0] == "checked out of the firmware: vario_fit" and "vario_fit_ring" in verdict.notes[1]


def test_a_miscompiled_function_fails(tmp_path):
    """It loads two words at once, which faults only where the samples are not aligned."""
    wrapper = """int real_fit(const vario_sample_t *, vario_result_t *);
    __attribute__((noipa)) vario_status_t vario_fit(const vario_sample_t *samples, vario_result_t *result) {
        __asm__ volatile("ldrd r2, r3, [%0]" : : "r"(samples) : "r2", "r3");
        return real_fit(samples, result);
    }"""
    files = dict(vario().files)
    files["vario.c"] = "#define vario_fit real_fit\n" + files["vario.c"]
    verdict = mcufit.check(vario(), elf=link(tmp_path, replace(vario(), files=files), wrapper + FIT))
    assert "unaligned access, at vario_fit+" in verdict.failures[0].message
    assert "right on ordinary input" in verdict.diagnosis


def test_functions_that_the_firmware_lacks_are_stood_in_for_and_still_test_the_others(tmp_path):
    kernel = mcufit.load(GAIN)
    verdict = mcufit.check(kernel, elf=link(tmp_path, kernel, PUSH, "-g"))
    assert verdict.passed and [path.name for path in verdict.paths] == ["app.elf", "stand-ins"]
    assert "not checked, as the firmware does not use them: gain_solve" in verdict.notes[1]

    files = {**kernel.files, "gain.c": "#define gain_push real_push\n" + kernel.files["gain.c"]}
    spoiling = """int real_push(gain_state_t *, const gain_inputs_t *, gain_sample_t);
    __attribute__((noipa)) gain_status_t gain_push(gain_state_t *s, const gain_inputs_t *i, gain_sample_t y)
    { return real_push(s, i, y ^ 1); }"""
    assert not mcufit.check(kernel, elf=link(tmp_path, replace(kernel, files=files), spoiling + PUSH)).passed


@pytest.mark.parametrize(
    ("header_only", "flags", "compiler", "message"),
    [
        (False, ["-g", "-flto"], "gcc", "vario_fit was inlined into start, and an inlined copy cannot be called"),
        (True, ["-gdwarf-4"], "gcc", "vario_fit was inlined into start"),
        (True, ["-g"], "clang", "vario_fit was inlined into start"),
        (
            True,
            ["-O2", "-fno-inline", "-fipa-cp-clone"],
            "gcc",
            r"only as the altered copy vario_fit\.(constprop|isra)",
        ),
        (True, [], "gcc", "no function of the kernel 'vario'.*If it was inlined"),
    ],
)
def test_a_function_that_was_inlined_away_is_named(header_only, flags, compiler, message, tmp_path):
    elf = link(tmp_path, vario(header_only=header_only), FIT, *flags, compiler=compiler, core="cortex-m3")
    with pytest.raises(McufitError, match=message):
        mcufit.check(vario(), elf=elf)


def test_firmware_of_another_spec_is_told_apart(tmp_path):
    elf = link(tmp_path, vario(), FIT, "-g")
    with pytest.raises(McufitError, match="another spec: its vario_result_t has climb, and this spec's has sink"):
        mcufit.check(vario(field="sink"), elf=elf)
    with pytest.raises(McufitError, match="no function of the kernel 'alto', but it has vario_fit"):
        mcufit.check(vario(name="alto"), elf=elf)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"output": "fit(last)"}, "belongs to another spec or release of mcufit, it seems"),
        ({"samples": 6}, "belongs to another spec, it seems: even on ordinary input it reaches outside"),
        ({"top": 4094}, "from a spec with other ranges"),
    ],
)
def test_with_no_debug_information_another_spec_is_told_by_its_behaviour(changes, said, tmp_path, monkeypatch):
    elf, other = link(tmp_path, vario()), vario(**changes)
    monkeypatch.setattr(mcufit, "load", lambda spec, **options: other)
    done = CliRunner().invoke(application("check"), ["check", "vario.toml", "--elf", str(elf)])
    *_, verdict, diagnosis = done.output.splitlines()
    assert done.exit_code == 1 and verdict.startswith("FAIL") and said in diagnosis


def test_nothing_passes_while_a_function_may_have_been_inlined(tmp_path):
    """Each firmware keeps a function that can be called, and has another inlined or nothing that computes."""
    kernel = mcufit.load(GAIN)
    kept = "void *volatile kept = (void *)gain_solve;\n" + PUSH.replace("gain_init(", "(void)kept; gain_init(")
    with pytest.raises(McufitError, match=r"lacks gain_init, gain_push.*may have been inlined.*-g"):
        mcufit.check(kernel, elf=link(tmp_path, kernel, kept, "-flto"))
    elf = link(tmp_path, kernel, PUSH, "-flto=thin", compiler="clang", core="cortex-m3")
    with pytest.raises(McufitError, match="gain_init was inlined into start"):
        mcufit.check(kernel, elf=elf)
    subprocess.run([tool("arm-none-eabi-objcopy"), "-R", ".debug*", elf], check=True)
    with pytest.raises(McufitError, match=r"lacks gain_init.*may have been inlined"):
        mcufit.check(kernel, elf=elf)
    with pytest.raises(McufitError, match="has only gain_init, so nothing that it computes"):
        mcufit.check(kernel, elf=link(tmp_path, kernel, "gain_state_t s; void start(void) { gain_init(&s); }"))


def test_static_functions_of_cpp_are_found_under_their_mangled_names(tmp_path):
    kernel, main = vario(header_only=True), FIT.replace("void start", "static void task")
    main = main.replace("static", "__attribute__((noinline)) static") + 'extern "C" void start() { task(); }'
    elf = link(tmp_path, kernel, main, "-O0", compiler="clang", core="cortex-m3", source="main.cpp")
    assert mcufit.check(vario(), elf=elf).passed
    with pytest.raises(McufitError, match="vario_fit was inlined into task"):
        mcufit.check(vario(), elf=link(tmp_path, kernel, main, "-g", source="main.cpp"))


def test_a_file_is_read_by_its_sections_and_needs_no_attributes_or_mapping_symbols(tmp_path):
    """Keil's linker describes flash and RAM by one segment, and IAR's leaves code for RAM out of its section."""
    elf = link(tmp_path, vario(), fast=".text.vario*")
    subprocess.run([tool("arm-none-eabi-objcopy"), "-R", ".ARM.attributes", "-w", "-N", "$*", elf], check=True)
    with elf.open("r+b") as file:
        file.seek(44)
        file.write(struct.pack("<H", 0))  # e_phnum
    with pytest.raises(McufitError, match="Name the core with --core"):
        mcufit.check(vario(), elf=elf)
    assert mcufit.check(vario(), elf=elf, core="m4").passed
    with elf.open("r+b") as file:
        parsed = ELFFile(file)
        file.seek(parsed["e_shoff"] + 40 * parsed.get_section_index(".fast") + 4)
        file.write(struct.pack("<I", 8))  # SHT_NOBITS
    with pytest.raises(McufitError, match="vario_fit is unpacked into RAM"):
        mcufit.check(vario(), elf=elf, core="m4")


def test_a_file_that_cannot_be_run_is_explained(tmp_path):
    elf = link(tmp_path, vario())
    (tmp_path / "short.elf").write_bytes(elf.read_bytes()[:5000])
    subprocess.run([tool("arm-none-eabi-objcopy"), "-S", elf, tmp_path / "stripped.elf"], check=True)
    cross_compiler(CORES["cortex-m4"]).run(["-c", "main.c"], tmp_path)
    for name, core, message in [
        ("absent.elf", None, "absent.elf: "),
        ("main.c", None, r"is not an ELF file.*\.hex or \.bin"),
        ("short.elf", None, "is damaged or cut short"),
        ("main.o", None, "is not linked firmware"),
        ("stripped.elf", None, "has no symbols"),
        ("app.elf", "m0", "instructions of cortex-m4, which cortex-m0 lacks"),
        ("app.elf", "m55", "cannot run on the simulator"),
    ]:
        with pytest.raises(McufitError, match=message):
            mcufit.check(vario(), elf=tmp_path / name, core=core)


def test_a_recording_that_would_pass_through_none_of_the_firmware_is_refused(tmp_path):
    kernel = mcufit.load(tomllib.loads(GAIN.read_text()) | {"name": "gain", "outputs": {"gain": "x"}})
    elf = link(tmp_path, kernel, "void *volatile kept; void start(void) { kept = (void *)gain_read; }", "-g")
    with pytest.raises(McufitError, match="replayed through no function"):
        mcufit.check(kernel, elf=elf, data={name: np.arange(20) for name in ("x", "y")}, column="y")


def streamed(rate=50):
    return mcufit.load(
        {
            "name": "vario",
            "window": {"samples": 8, "rate": rate, "stream": True},
            "signal": {"range": [30_000, 110_000]},
            "parameters": {"gain": {"range": [50, 150], "scale": 0.001}},
            "model": {"degree": 1},
            "outputs": {"climb": {"value": "-gain * slope(last)", "range": [-30, 30], "resolution": 0.01}},
        }
    )


@pytest.mark.parametrize(("kept", "pushes"), [(("push", "read"), 1 + 40), (("fit_ring",), 0)])
def test_firmware_with_no_fit_is_given_the_same_windows_and_recording(kept, pushes, tmp_path):
    kernel, keeping = streamed(), "".join(f"kept = (void *)vario_{name};" for name in kept)
    elf = link(tmp_path, kernel, f"void *volatile kept; void start(void) {{ {keeping} }}")
    subprocess.run([tool("arm-none-eabi-objcopy"), "--redefine-sym", "vario_fit=other", elf], check=True)
    verdict = mcufit.check(kernel, elf=elf, data=90_000 + np.arange(40) ** 2 // 20, params={"gain": 0.083})
    assert verdict.passed and {"extremes", "bad samples", "parameters"} <= set(verdict.statuses)
    assert verdict.statuses["recording"] == {"OK": pushes + 33}


def test_an_output_that_ordinary_input_leaves_none_does_not_pass_for_right(tmp_path):
    keeping = "void *volatile kept; void start(void) { kept = (void *)vario_push; kept = (void *)vario_read; }"
    verdict = mcufit.check(streamed(rate=25), elf=link(tmp_path, streamed(), keeping))
    assert "is from another spec or release of mcufit, or was miscompiled" in verdict.diagnosis


def test_the_command_replays_a_recording_through_the_firmware(tmp_path):
    elf = link(tmp_path, mcufit.load(RAMP), FIT.replace("vario", "ramp"))
    (tmp_path / "log.csv").write_text("".join(f"{n * n % 4096}\n" for n in range(100)))
    done = cli("check", RAMP, "--elf", elf, "--core", "cortex-m4", "--data", tmp_path / "log.csv", "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["statuses"]["recording"] == {"OK": 93}
