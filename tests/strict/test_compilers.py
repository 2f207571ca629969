"""GCC and clang accept the kernels in silence: as C99 and C++11, for the host and each Cortex-M path."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import mcufit
from mcufit.cores import CORES
from mcufit.toolchain.compilers import cross_compiler
from tests.strict.kernels import SOME, kernel
from tests.support import STRICT, absent, tool

CLANG = [sys.executable, "-m", "ziglang", "cc", "-fno-sanitize=undefined", "-g0"]
LANGUAGES = {
    "c99": ["-xc", "-std=c99", "-Wstrict-prototypes", "-Wmissing-prototypes"],
    "c++11": ["-xc++", "-std=c++11", "-Wsign-conversion", "-nostdinc++"],
}
WARNINGS = [*STRICT, "-Wshadow", "-Wundef", "-Wcast-qual", "-Wcast-align", "-Wdouble-promotion", "-Wvla"]
TARGETS = ["host", "cortex-m0plus", "cortex-m3", "cortex-m4", "cortex-m55"]
ARDUINO = Path("/usr/share/arduino/hardware/arduino/avr")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two translation units that each hold the kernels, which only works if all their names are their own."""
    folder = tmp_path_factory.mktemp("strict")
    for name in SOME:
        mcufit.generate(kernel(name), folder)
        mcufit.generate(kernel(name, header_only=True), folder / "inline")
    # Pasted, not included: clang only looks for unused functions in the file that it was given.
    pasted = (f'#line 1 "{name}.c"\n{kernel(name).files[f"{name}.c"]}' for name in SOME)
    (folder / "sources.c").write_text("".join(pasted))
    (folder / "headers.c").write_text("".join(f'#include "inline/{name}.h"\n' for name in SOME))
    return folder


def command(compiler, target):
    if target == "host":
        return CLANG if compiler == "clang" else [tool("gcc")]
    tool("arm-none-eabi-gcc")
    return cross_compiler(CORES[target], compiler).command


def assert_silent(folder, *arguments):
    done = subprocess.run([*arguments, "-c", "-o", "out.o"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0 and not done.stderr, done.stderr[:6000]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_both_forms_are_silent(folder, compiler, language, target):
    # With no optimiser, warnings come from the front end. zig cc insists on an output, and IR is the quickest.
    front_end = ["-fsyntax-only"] if compiler == "gcc" else ["-O0", "-emit-llvm"]
    for unit in ("sources.c", "headers.c"):
        assert_silent(folder, *command(compiler, target), *front_end, *WARNINGS, *LANGUAGES[language], unit)


def test_the_portable_macro_leaves_no_assembly_intrinsic_or_attribute(folder):
    portable = [f"-D{name.upper()}_PORTABLE" for name in SOME]
    expand = [*command("gcc", "cortex-m55"), "-O2", "-ffreestanding", "-E", "sources.c"]
    tuned, plain = (subprocess.check_output([*expand, *flags], cwd=folder, text=True) for flags in ([], portable))
    extensions = r"__asm__|__builtin_|always_inline|may_alias|arm_acle|arm_mve"
    assert re.search(extensions, tuned) and not re.findall(extensions, plain)


def test_gccs_optimiser_finds_nothing_either(folder):
    """Its warnings of uninitialised values and of array bounds need the optimiser."""
    assert_silent(folder, *command("gcc", "cortex-m4"), "-O2", *WARNINGS, *LANGUAGES["c99"], "sources.c")


@pytest.mark.parametrize("target", ["cortex-m0plus", "cortex-m4"])
def test_clang_finds_no_unused_function_on_a_tuned_path(folder, target):
    """The macro selects that path, without the time that the optimiser takes."""
    flags = ["-O0", "-D__OPTIMIZE__", "-emit-llvm", *WARNINGS, *LANGUAGES["c99"]]
    assert_silent(folder, *command("clang", target), *flags, "sources.c")


def test_clang_is_silent_where_int_has_16_bits(folder):
    assert_silent(
        folder, *CLANG, "-target", "msp430-freestanding", "-O0", *WARNINGS, *LANGUAGES["c99"], "sources.c"
    )


def test_a_sketch_includes_every_header_after_arduinos_macros(folder):
    if not ARDUINO.exists():
        absent("Arduino's AVR core")
    (folder / "sketch.cpp").write_text('#include <Arduino.h>\n#include "headers.c"\n')
    uno = ["-mmcu=atmega328p", "-DF_CPU=16000000L", "-std=gnu++11", "-Os"]
    core = [f"-I{ARDUINO}/cores/arduino", f"-I{ARDUINO}/variants/standard"]
    assert_silent(folder, tool("avr-g++"), *uno, *core, "-Wall", "-Wextra", "-Werror", "sketch.cpp")
