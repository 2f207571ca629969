"""The C builds in the user's own project: with no optimiser, an old compiler, a hosted clang, or any names."""

import re
import subprocess
from itertools import product
from pathlib import Path

import pytest
import ziglang
from elftools.elf.elffile import ELFFile

import mcufit
from mcufit.files import read_toml
from tests.online.specs import line
from tests.strict.kernels import SOME, SPECS, kernel
from tests.support import STRICT, reference_spec, tool
from tests.trained.curves import channel, given
from tests.window.specs import spec

ZIG = Path(ziglang.__file__).parent
HOSTED_CLANG = [ZIG / "zig", "clang", "--target=arm-none-eabi", "-isystem", ZIG / "lib" / "include"]
# The compiler's own helpers for 64-bit arithmetic and division, which it links by itself.
RUN_TIME = re.compile(r"__aeabi_(lmul|llsl|llsr|lasr|u?idiv(mod)?|unwind_cpp_pr\d)|__gnu_thumb1_case_\w+")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("builds")
    kernels = [*map(kernel, SOME), mcufit.load(reference_spec("peak24"))]
    for each in kernels:
        mcufit.generate(each, folder)
    (folder / "all.c").write_text("".join(f'#include "{each.name}.c"\n' for each in kernels))
    return folder


def undefined_symbols(folder, *command):
    done = subprocess.run([*command, "-c", "all.c", "-o", "all.o"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[:4000]
    with (folder / "all.o").open("rb") as file:
        symbols = ELFFile(file).get_section_by_name(".symtab").iter_symbols()
        names = {symbol.name for symbol in symbols if symbol["st_shndx"] == "SHN_UNDEF"}
    return {name for name in names if name and not RUN_TIME.fullmatch(name)}


@pytest.mark.parametrize(("core", "level"), [("m4", "2"), ("m4", "z"), ("m0plus", "s"), ("m0plus", "0")])
def test_a_hosted_clang_calls_no_libc(folder, core, level):
    assert undefined_symbols(folder, *HOSTED_CLANG, f"-mcpu=cortex-{core}", f"-O{level}") == set()


def test_nor_does_gcc_and_it_needs_no_intrinsic_of_the_dsp_extension(folder, tmp_path):
    """GCC 8 says that it has that extension, but its arm_acle.h has nothing for it."""
    (tmp_path / "arm_acle.h").write_text("#error too old\n")
    assert undefined_symbols(folder, tool("arm-none-eabi-gcc"), f"-I{tmp_path}", "-mcpu=cortex-m4", "-Os") == set()


@pytest.mark.parametrize("flags", [["-O0"], ["-O2", "-U__GNUC__"], ["-O2", "-D__CC_ARM"]], ids=str)
def test_a_debug_build_or_another_compiler_reaches_no_assembly_or_intrinsic(folder, flags):
    command = [*HOSTED_CLANG, "-ffreestanding", "-mcpu=cortex-m55", "-mfloat-abi=hard", *flags, "-E", "all.c"]
    assert re.findall(r"__asm__|arm_acle|arm_mve", subprocess.check_output(command, cwd=folder, text=True)) == []


@pytest.mark.parametrize(("name", "flash", "stack"), [("trend24", 1500, 256), ("trend256", 1500, 384)])
def test_a_debug_build_is_small(name, flash, stack):
    figures = mcufit.bench(reference_spec(name), "m0plus", level="0")
    assert figures.flash < flash and max(each.stack for each in figures.functions.values()) < stack


def identifiers(c):
    """All but the members of structs, which can hide nothing."""
    code = re.sub(r'/\*.*?\*/|"[^"\n]*"|typedef struct \{.*?\}', " ", c, flags=re.DOTALL)
    return set(re.findall(r"(?<![\w.])(?<!->)[A-Za-z]\w*", code))


def test_no_name_of_a_kernel_can_turn_a_helper_into_one_of_our_own_variables():
    helpers, variables = set(), {}
    for name in SPECS:
        for word in identifiers("".join(kernel(name).files.values())):
            if word.startswith(f"{name}_"):
                helpers.add(word.removeprefix(name))
            elif not word.startswith(f"{name.upper()}_"):
                variables[word] = name
    assert "_fit" in helpers and "before_end" in variables
    for word, helper in product(variables, helpers):
        if word.endswith(helper) and (prefix := word.removesuffix(helper)) != "for":  # a keyword names no kernel
            tables = SPECS[variables[word]]
            renamed = mcufit.load((read_toml(tables) if isinstance(tables, Path) else tables) | {"name": prefix})
            assert f"local_{word}" in renamed.files[f"{prefix}.c"], word


def with_names(kind, first, second):
    if kind == "online":
        return line({"samples": 6}, {first: "prediction", second: "slope()"}, parameters={first: channel(0, 9)})
    if kind == "trained":
        inputs = {first: channel(0, 999), second: channel(-9, 999)}
        return given(inputs, {"p": f"{first} * {second}"}, [1, 0.37], outputs={first: "prediction"})
    model = {"degree": 1} if kind == "line" else {"terms": {"a": "exp(-t / 7)"}}
    bits = 12 if kind == "line" else 24
    return spec(
        {"samples": 24, "stream": True}, model, {first: "fit(last)", second: "slope(last)"}, range=[0, 2**bits - 1]
    )


@pytest.mark.parametrize("kind", ["line", "decay", "online", "trained"])
def test_no_variable_made_from_a_users_name_starts_like_a_helper(kind):
    """Each kernel is named so that one of its variables would otherwise be a helper's name."""
    tables = with_names(kind, "alpha", "beta")
    words = identifiers("".join(mcufit.load(tables | {"name": "k"}).files.values()))
    for prefix in {word.removesuffix("_alpha") for word in words if word.endswith("_alpha") and word[:2] != "k_"}:
        assert f"{prefix}_alpha" not in identifiers("".join(mcufit.load(tables | {"name": prefix}).files.values()))


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("name", "kind", "first", "second"),
    [
        ("sum", "line", "barrier", "fence"),
        ("sum", "decay", "out_of_range", "mix"),
        ("lifted_sum", "line", "barrier", "add_high_word"),
        ("x", "trained", "add_product32", "predict"),
    ],
)
def test_such_a_kernel_compiles_in_silence_and_is_right(name, kind, first, second, tmp_path):
    named = mcufit.generate(with_names(kind, first, second) | {"name": name}, tmp_path)
    for core in ("m0plus", "m4", "m55"):
        flags = [
            f"-mcpu=cortex-{core}",
            "-mfloat-abi=softfp",
            "-ffreestanding",
            "-O1",
            "-fsyntax-only",
            "-Wshadow",
        ]
        assert subprocess.run([*HOSTED_CLANG, *flags, *STRICT, f"{name}.c"], cwd=tmp_path).returncode == 0
    assert mcufit.check(named).passed
