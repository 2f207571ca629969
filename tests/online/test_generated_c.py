"""The C keeps its promises, in every shape that it takes."""

import os
import re
import subprocess
import sys
from dataclasses import replace

import pytest

import mcufit
from mcufit.kernel import Status
from mcufit.sim.simulator import Simulator
from mcufit.toolchain.host import host_runner
from mcufit.verify.compare import verify
from tests.online.exact import judge
from tests.online.specs import METER, SHAPES, line, on_host, session
from tests.support import ROOT, tool


@pytest.fixture(scope="module")
def kernels():
    return {name: mcufit.load(spec | {"name": name}) for name, spec in SHAPES.items()}


@pytest.mark.sweep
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


@pytest.mark.parametrize(
    "spec", [SHAPES["small"], ROOT / "examples/calibration/gauge.toml"], ids=["small", "gauge"]
)
def test_building_for_size_brings_in_no_library_either(spec):
    tool("arm-none-eabi-gcc")
    simulator = Simulator(mcufit.load(spec), "cortex-m0plus", "gcc", "s")
    assert not [name for name in simulator.program.image.symbols if name.startswith("__aeabi")]


def test_size_and_speed_give_the_same_bits():
    fast, small = (mcufit.load(SHAPES["cubic"] | {"optimize": choice}) for choice in ("speed", "size"))
    assert fast.files != small.files
    with host_runner(small) as runner:
        assert verify(fast, runner, fast.oracle.scenarios(2)).passed


def test_an_exact_solve_takes_a_ridge_whose_denominator_is_whole_words():
    inputs = {"x": {"range": [0, 4095], "scale": 65536}}
    spec = line({"total": 9}, ["prediction"], **inputs, signal={"range": [0, 2**32 - 1]})
    spec["model"] = {"degree": 3, "ridge": 1}
    calls = session([(500 * k, k**9) for k in range(8)], [7])
    kernel, replies = on_host(spec, calls)
    assert re.search(r"&work\[\d+ \+ \d", kernel.files["line.c"])
    assert judge(spec, kernel, calls, replies)["predict", Status.OK] == 1


def test_no_scenario_is_undefined_behaviour():
    """In a process of its own, as a trap ends it."""
    compiler = f"{tool('gcc')} -fsanitize=undefined,bounds-strict -fsanitize-undefined-trap-on-error"
    script = """if True:
        import mcufit
        from mcufit.toolchain.host import host_runner
        from tests.online.specs import SHAPES

        jobs = "forecast/peak", "forecast/daily", "time-stamps/filler", "calibration/gauge"
        for spec in (*(f"examples/{job}.toml" for job in jobs), SHAPES["fading_plane"]):
            with host_runner(kernel := mcufit.load(spec)) as host:
                assert [reply for each in kernel.oracle.scenarios(0) for reply in host.run(each.calls)]
    """
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, env=os.environ | {"CC": compiler}, check=True)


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
