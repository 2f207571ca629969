import json
import sys
from dataclasses import replace
from random import Random

import numpy as np
import pytest

import mcufit
from mcufit.kernel import Call
from mcufit.sim.executable import SimulationError
from mcufit.sim.simulator import Simulator
from tests.online.specs import session
from tests.support import ROOT, cli, tool

METER = ROOT / "examples" / "meter" / "meter.toml"


@pytest.fixture(scope="module")
def kernel():
    return mcufit.load(METER)


def test_the_command_reports_every_function_and_its_listing_adds_up(kernel):
    done = cli("bench", METER, "--core", "M0+", "-Os", "--listing", "--json")
    result = json.loads(done.stdout)
    assert (result["core"], result["level"]) == ("cortex-m0plus", "-Os")
    assert list(result["functions"]) == [function.name for function in kernel.functions]
    for name, figures in result["functions"].items():
        assert 24 < figures["instructions"] < figures["cycles"]
        assert 0 < figures["flash"] <= result["flash"]
        assert figures["slowest"]["cycles"] >= figures["cycles"]
        assert figures["on_chip"] is result["chip"] is None
        rows = [line.split() for line in result["listings"][name].splitlines() if line.startswith("1000")]
        assert [sum(int(row[k]) for row in rows) for k in (1, 2)] == [figures["instructions"], figures["cycles"]]
    table = cli("bench", METER).stdout
    assert all(words in table for words in ("modelled cycles", "slowest seen", "STM32L476", "warm cache"))


def test_wait_states_add_cycles_but_not_to_a_small_function_in_a_warm_cache(kernel):
    m3, m4 = (mcufit.bench(kernel, core, slowest=False).as_json() for core in ("m3", "m4"))
    assert (m3["chip"]["name"], m4["chip"]["name"]) == ("STM32F103", "STM32L476")
    m3, m4 = m3["functions"]["fit"], m4["functions"]["fit"]
    assert m3["on_chip"]["cold"] == m3["on_chip"]["warm"] > m3["cycles"]
    assert m4["on_chip"]["cold"] > m4["on_chip"]["warm"] == m4["cycles"]
    assert m4["slowest"] is None


def test_the_slowest_call_covers_every_wrap_and_alignment(kernel):
    ring = [2000] * 24
    calls = [mcufit.Call("fit_ring", (ring, 24, oldest), skew=skew) for oldest in range(24) for skew in (0, 1)]
    calls.append(mcufit.Call("fit", (ring,), skew=1))
    *rings, odd = (cost.cycles for _, cost in Simulator(kernel, "m0+").measure(calls))
    functions = mcufit.bench(kernel, "m0+").functions
    assert functions["fit_ring"].slowest.cycles >= max(rings) > min(rings)
    assert functions["fit"].slowest.cycles >= odd > functions["fit"].cycles


def test_no_ordinary_time_to_is_slower_than_the_slowest_seen():
    filler, random, calls = mcufit.load(ROOT / "examples" / "time-stamps" / "filler.toml"), Random(1), []
    for _ in range(10):
        rate = random.randrange(1, 120)
        calls += session([(200 * k, rate * 200 * k + random.randrange(500)) for k in range(12)])
        calls += [mcufit.Call("predict", ((2300,), (rate * random.randrange(30, 250),))) for _ in range(20)]
    costs = zip(calls, Simulator(filler, "m0+").time(calls), strict=True)
    cycles = [cost.cycles for call, cost in costs if call.function == "predict"]
    assert 1000 < max(cycles) <= mcufit.bench(filler, "m0+").functions["predict"].slowest.cycles


@pytest.mark.sweep
@pytest.mark.parametrize(("core", "compiler"), [("m7", "gcc"), ("m33", "gcc"), ("m55", "gcc"), ("m55", "clang")])
def test_cores_with_no_model_get_instructions_only(kernel, core, compiler):
    tool("arm-none-eabi-gcc")
    tool("qemu-system-arm")
    figures = mcufit.bench(kernel, core, compiler=compiler).functions["fit"]
    assert figures.cycles is None
    assert figures.instructions > 10
    assert "meter_fit:" in figures.listing()


def test_a_header_only_kernel_costs_what_a_separate_one_does(kernel):
    assert (
        mcufit.bench(mcufit.load(METER, header_only=True)).functions["fit"]
        == mcufit.bench(kernel).functions["fit"]
    )


def edited(kernel, fit):
    """The kernel with another `meter_fit`, which may call the generated one."""
    source = "#define meter_fit generated\n" + kernel.files["meter.c"] + "#undef meter_fit\n"
    source += f"meter_status_t meter_fit(const meter_sample_t *samples, meter_result_t *result) {{ {fit} }}\n"
    return replace(kernel, files={**kernel.files, "meter.c": source})


def test_wrong_bits_get_no_figures(kernel):
    wrong = edited(kernel, "generated(samples, result); result->trend ^= 1; return METER_OK;")
    with pytest.raises(SimulationError, match="meter_fit gave"):
        mcufit.bench(wrong)


def test_the_skew_reaches_the_code(kernel):
    simulator = Simulator(edited(kernel, "return (meter_status_t)((uintptr_t)samples & 7u);"), "cortex-m3")
    calls = [mcufit.Call("fit", ([0] * 24,), skew=skew) for skew in range(4)]
    assert [reply.status for reply in simulator.run(calls)] == [0, 2, 4, 6]


@pytest.mark.parametrize(
    ("option", "message"),
    [("--core=cortex-m5", "unknown core"), ("--compiler=iar", "unknown compiler"), ("-Ofastest", "unknown optim")],
)
def test_a_wrong_option_is_one_message(option, message):
    done = cli("bench", METER, option)
    assert done.returncode == 2
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_a_missing_simulator_names_its_extra(kernel, monkeypatch):
    monkeypatch.setitem(sys.modules, "unicorn", None)
    with pytest.raises(mcufit.McufitError, match=r"\[sim\]"):
        mcufit.bench(kernel)


def test_with_outlier_the_ordinary_call_is_clean_and_the_stack_covers_a_refit():
    window = {"samples": 12, "skip": 1, "outlier": 20}
    kernel = mcufit.load({"window": window, "signal": {"range": [0, 4095]}, "model": {"degree": 1}})
    line, fit = 1000 + 7 * np.arange(12), mcufit.bench(kernel, "m4").functions["fit"]
    calls = [Call("fit", (each,)) for each in (line, line + 900 * (np.arange(12) == 5))]
    (_, clean), (_, knocked) = Simulator(kernel, "m4").measure(calls)
    assert fit.cycles == pytest.approx(clean.cycles, rel=0.2) and knocked.cycles > 2 * clean.cycles
    assert fit.stack >= knocked.stack > clean.stack
