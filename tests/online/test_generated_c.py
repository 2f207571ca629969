"""The C keeps its promises, in every shape that it takes."""

import os
import subprocess
import sys
from dataclasses import replace

import pytest

import mcufit
from mcufit.target.host import host_runner
from mcufit.target.simulator import Simulator
from mcufit.verify.compare import verify
from tests.online.specs import METER, TWELVE_BITS, line
from tests.support import ROOT, STRICT, cli, tool

EVERYTHING = {
    "y": "prediction",
    "rate": "slope()",
    "rms": "residual_rms()",
    "wait": "time_to(level)",
    "n": "rows()",
}
TIMED = {"x": {"clock": True, "span": 60000}, "signal": {"range": [-(2**23), 2**23 - 1]}}
LEVEL = {"level": TWELVE_BITS}
SHAPES = {
    "meter": METER,
    "mean": {"online": {"total": 9}, "signal": {"range": [-128, 127], "type": "int8"}},
    "timed": line({"samples": 6, "lead": 2}, EVERYTHING, **TIMED, parameters=LEVEL),
    "fading": line({"forgetting": "0.8"}, EVERYTHING, **TIMED, parameters=LEVEL),
    "fading_plane": METER | {"online": {"forgetting": "0.8"}},
    "cubic": line({"total": 9}, ["prediction", "c3"], model={"degree": 3}),
    "quartic": line({"samples": 6}, ["prediction"], model={"degree": 4, "ridge": 2}),
    "small": line({"samples": 6}, EVERYTHING, **TIMED, parameters=LEVEL, optimize="size"),
    "only_rows": line(
        {"samples": 6}, {"n": "rows()"}, x={"range": [0, 65535]}, parameters=LEVEL, model={"degree": 0}
    ),
}


@pytest.fixture(scope="module")
def kernels():
    return {name: mcufit.load(spec | {"name": name}) for name, spec in SHAPES.items()}


@pytest.fixture(scope="module")
def together(kernels, tmp_path_factory):
    """One file that includes every kernel, which only works if all of their names are their own."""
    folder = tmp_path_factory.mktemp("online")
    for kernel in kernels.values():
        mcufit.generate(kernel, folder)
    mcufit.generate(SHAPES["fading"] | {"name": "inlined"}, folder, header_only=True)
    (folder / "all.c").write_text("".join(f'#include "{name}.c"\n' for name in kernels) + '#include "inlined.h"\n')
    return folder / "all.c"


@pytest.mark.parametrize(
    "command",
    [
        ["gcc", "-std=c99", "-Wshadow", "-O2"],
        ["g++", "-std=c++11", "-x", "c++"],
        ["arm-none-eabi-gcc", "-std=c99", "-mcpu=cortex-m0plus", "-mthumb", "-Os"],
    ],
    ids=lambda command: command[0],
)
def test_compilers_are_silent(together, command):
    subprocess.run([tool(command[0]), *command[1:], *STRICT, "-c", together, "-o", os.devnull], check=True)


def test_clang_is_silent_where_int_has_16_bits(together):
    clang = [sys.executable, "-m", "ziglang", "cc", "-target", "msp430-freestanding", "-std=c99", *STRICT]
    subprocess.run([*clang, "-c", together, "-o", together.with_suffix(".o")], check=True)


@pytest.mark.parametrize("shape", SHAPES)
def test_every_core_gives_the_same_bits_with_no_library(kernels, shape):
    tool("arm-none-eabi-gcc")
    kernel = kernels[shape]
    scenarios = list(kernel.oracle.scenarios(1))
    for core, compiler in (("cortex-m0plus", "gcc"), ("cortex-m4", "clang" if shape == "timed" else "gcc")):
        simulator = Simulator(kernel, core, compiler)
        verdict = verify(kernel, simulator, [scenarios[7], scenarios[-1]])
        assert verdict.passed, verdict.failures
        assert not [name for name in simulator.program.image.symbols if name.startswith(("__aeabi", "mem"))]


def test_size_and_speed_give_the_same_bits():
    fast, small = (mcufit.load(SHAPES["fading"] | {"optimize": choice}) for choice in ("speed", "size"))
    assert fast.files != small.files
    with host_runner(small) as runner:
        assert verify(fast, runner, fast.oracle.scenarios(2)).passed


@pytest.mark.parametrize("job", ["forecast/peak", "filling/filler", "calibration/gauge"])
def test_no_scenario_is_undefined_behaviour(job):
    compiler = f"{tool('gcc')} -fsanitize=undefined,bounds-strict -fsanitize-undefined-trap-on-error"
    done = cli("check", ROOT / "examples" / f"{job}.toml", env=os.environ | {"CC": compiler})
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("row->sample, -1)", "row->sample, 0)"), ("determinant <= 0", "determinant >= 0"), ("- 2350", "- 2351")],
)
def test_check_catches_a_fault_with_numpy_alone(kernels, right, wrong):
    kernel = kernels["meter"]
    broken = replace(kernel, files=kernel.files | {"meter.c": kernel.files["meter.c"].replace(right, wrong, 1)})
    assert broken.files != kernel.files
    with host_runner(broken) as runner, host_runner(broken) as same:
        assert not verify(kernel, runner, kernel.oracle.scenarios(0), twin=same).passed


def test_after_a_hundred_million_pushes_a_model_equals_a_fresh_one(tmp_path):
    mcufit.generate(METER, tmp_path)
    (tmp_path / "main.c").write_text("""
        #include <string.h>
        #include "meter.c"
        static void feed(meter_state_t *state, uint32_t from, uint8_t *bytes) {
            meter_model_t model = {0};
            meter_init(state);
            for (uint32_t i = from; i < 100000000u; i++) {
                const uint64_t bits = (uint64_t)i * i * 0x9E3779B97F4A7C15u;
                /* Some rows are gaps. */
                const meter_inputs_t inputs = {(bits >> 52), 2000 + (bits >> 36 & 0xFFFF) % 750};
                meter_push(state, &inputs, bits >> 24 & 4095);
            }
            meter_solve(state, &model);
            meter_model_save(&model, bytes);
        }
        int main(void) {
            meter_state_t old, fresh;
            uint8_t one[METER_MODEL_BYTES] = {1}, other[METER_MODEL_BYTES] = {2};
            feed(&old, 0, one);
            feed(&fresh, 100000000u - 25u, other);
            return memcmp(one, other, sizeof one) || memcmp(&old, &fresh, offsetof(meter_state_t, held));
        }""")
    subprocess.run([tool("cc"), "-O2", "main.c", "-o", "main"], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "main"], check=True)
