"""The C of windows with a parameter in their terms: against the twin and numpy, and what it costs."""

import subprocess

import numpy as np
import pytest

import mcufit
from mcufit.kernel import Call
from tests.support import seeds, shared, tool
from tests.varying.specs import kernel, planned

ROUTES = ["odd", "three_phases", "tone", "decay", "small_meter", "lone", "fine_tone", "wide_decay", "no_intercept"]


@pytest.mark.parametrize("name", seeds([*ROUTES, "uneven_meter", "energy"]))
def test_every_path_keeps_its_bounds(name):
    verdict = mcufit.check(kernel(name))
    assert verdict.passed, verdict.failures
    assert "ends of the parameter's range" in verdict.statuses


@pytest.mark.parametrize("distinct", [2, 9, 60])
def test_numpy_says_the_same_of_a_window_among_others_as_alone(distinct):
    oracle, random = kernel("fine_tone").oracle, np.random.default_rng(distinct)
    (fits,) = (scenario.calls for scenario in oracle.scenarios(0) if scenario.label == "random")
    counts = [call.arguments[1] for call in fits[-distinct:]]
    calls = [call._replace(arguments=(call.arguments[0], counts[random.integers(distinct)])) for call in fits]
    for call, together in list(zip(calls, oracle.expect(calls), strict=True))[::8]:
        (alone,) = oracle.expect([call])
        assert together.statuses == alone.statuses and together.values
        for ours, theirs in zip(together.values, alone.values, strict=True):
            assert ours.value == pytest.approx(theirs.value, abs=theirs.tolerance)
            assert ours.tolerance == pytest.approx(theirs.tolerance, rel=1e-3)


def test_the_scenarios_reach_both_ends_and_both_sides_of_each_seam():
    calls = (call for scenario in kernel("odd").oracle.scenarios(0) for call in scenario.calls)
    counts = {call.arguments[1][0] for call in calls if call.function == "fit"}
    ends = planned("odd").sizer.pieces.ends
    assert len(ends) > 1 and {count for each in ends for count in each} <= counts


@pytest.mark.parametrize(("core", "cycles"), [("cortex-m4", 5000), ("cortex-m0plus", 30_000)])
def test_the_meter_is_quick_and_small(core, cycles):
    figures = mcufit.bench(kernel("energy"), core=core)
    assert figures.functions["fit"].cycles <= cycles
    assert figures.functions["fit"].flash <= 12 * 1024


def test_no_canary_is_put_in_a_function_that_has_no_frame(tmp_path):
    mcufit.generate(kernel("small_meter"), tmp_path)
    expand = [tool("arm-none-eabi-gcc"), "-mthumb", "-mcpu=cortex-m0plus", "-O2", "-E", "small_meter.c"]
    strong, every = (
        subprocess.check_output([*expand, f"-fstack-protector-{each}"], cwd=tmp_path, text=True)
        for each in ("strong", "all")
    )
    assert "naked" in strong and "naked" not in every


def test_the_meter_here_is_the_job():
    job = mcufit.load(shared("jobs/energy96.toml"))
    assert [(o.name, o.scale, o.max_error) for o in job.outputs] == [
        (o.name, o.scale, o.max_error) for o in kernel("energy").outputs
    ]


@pytest.mark.parametrize("hertz", [45, 47.3, 55])
@pytest.mark.parametrize(("volts", "amps", "within"), [(230, 20, 0.003), (10, 0.5, 0.05)])
def test_a_meter_locks_on_from_50_hertz_down_to_10_volts_and_half_an_amp(hertz, volts, amps, within):
    meter, count = kernel("energy"), 50_000
    angles = 2 * np.pi * hertz * np.arange(96) / 2400 + hertz
    frames = np.rint(2**0.5 * np.column_stack([volts / 0.2 * np.cos(angles), amps / 0.02 * np.cos(angles - 0.6)]))
    for _ in range(5):
        (reply,) = meter.oracle.run([Call("fit", (frames.astype(np.int64).ravel(), (count,)))])
        count = reply.values[0]
    found = {
        output.name: float(field * output.scale) for output, field in zip(meter.outputs, reply.values, strict=True)
    }
    assert found["hz"] == pytest.approx(hertz, abs=within)
    assert found["power_factor"] == pytest.approx(np.cos(0.6), abs=within / 10)
    assert found["vars"] == pytest.approx(volts * amps * np.sin(0.6), rel=within / 5)
