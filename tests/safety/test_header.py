"""The header's macros are right for any constant, and a source takes no header but its own."""

import subprocess
import sys
from importlib.metadata import version

import pytest

import mcufit
from tests.support import STRICT, tool
from tests.window.specs import spec

CLANG = [sys.executable, "-m", "ziglang", "cc"]
TYPES = [f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("", "u")]


def compiled(*arguments):
    return subprocess.run(list(map(str, arguments)), capture_output=True, text=True)


@pytest.mark.parametrize("compiler", ["cc", "clang"])
def test_from_rounds_saturates_and_folds(compiler, folder):
    outputs = {f"as_{name}": {"value": "intercept", "resolution": 0.25, "type": name} for name in TYPES}
    outputs["quality"] = {"value": "r_squared()", "type": "int16"}
    mcufit.generate(spec(4, {"degree": 1}, outputs, range=[0, 30]) | {"name": "k"})
    mcufit.generate("meter.toml")
    facts = ["K_QUALITY_FROM(1e9) == K_QUALITY_NONE - 1", "METER_TREND_FROM(-1.0) == INT32_MIN"]
    facts += ["some.trend < METER_TREND_FROM(1.0)", "!(some.trend > METER_TREND_FROM(1.0))"]
    constants = []
    for name in TYPES:
        macro, most = f"K_AS_{name.upper()}_FROM", f"{name.upper()}_MAX"
        least, negative = ("0", 0) if name[0] == "u" else (f"{name.upper()}_MIN", -10)
        cases = {"2.6": 10, "2.65": 11, "3": 12, "-2.6": negative, "1e30": most, "-1e30": least}
        cases[f"0.25 * (double){most}"] = most
        for value, field in cases.items():
            constants.append(f"static const {name}_t c{len(constants)} = {macro}({value});")
            facts.append(f"c{len(constants) - 1} == {field}")
        facts.append(f"{macro}(huge) == {most}")
    (folder / "main.c").write_text(
        '#include "k.h"\n#include "meter.h"\n'
        + "\n".join(constants)
        + "\nstatic volatile double huge = 1e40;\nstatic volatile meter_result_t some = {0, 1000};\n"
        + "int main(void) {\n"
        + "".join(f"if (!({fact})) return {number};\n" for number, fact in enumerate(facts, 1))
        + "return 0; }\n"
    )
    command = CLANG if compiler == "clang" else [tool("cc")]
    done = compiled(*command, "-std=c99", "-O2", *STRICT, "main.c", "-o", "main")
    assert done.returncode == 0, done.stderr
    failed = subprocess.run(["./main"]).returncode
    assert not failed, facts[failed - 1]


def test_a_source_refuses_another_specs_header(folder):
    mcufit.generate("meter.toml", "old")
    (folder / "meter.toml").write_text((folder / "meter.toml").read_text().replace("0.0025", "0.25"))
    mcufit.generate("meter.toml", "new")
    (folder / "old" / "meter.h").replace(folder / "new" / "meter.h")
    done = compiled(tool("cc"), "-fsyntax-only", "new/meter.c")
    assert done.returncode and "was not generated with this meter.c" in done.stderr


def test_so_does_one_from_a_release_that_had_no_such_test(folder):
    mcufit.generate("meter.toml")
    (folder / "meter.c").write_text('#include "meter.h"\ntypedef char meter_needs_twos_complement[1];\n')
    assert compiled(tool("cc"), "-fsyntax-only", "meter.c").returncode


def test_but_takes_that_of_the_same_spec_for_another_core(folder):
    mcufit.generate("meter.toml", "m4", core="m4")
    mcufit.generate("meter.toml", "m0", core="m0")
    (folder / "m4" / "meter.h").replace(folder / "m0" / "meter.h")
    assert compiled(tool("cc"), "-fsyntax-only", "m0/meter.c").returncode == 0


def test_both_banners_have_the_version(folder):
    assert all(version("mcufit") in text[:120] for text in mcufit.load("meter.toml").files.values())
