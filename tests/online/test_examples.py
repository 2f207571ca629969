import re
import subprocess

import numpy as np
import pytest

import mcufit
from mcufit.kernel import Status
from mcufit.recording import read_recording
from mcufit.tables.reader import read_table
from mcufit.toolchain.host import host_runner
from tests.recordings import HOUSE, is_public, made_up_or_public
from tests.support import ROOT, STRICT, reference_spec, tool

EXAMPLES = ROOT / "examples"


house = made_up_or_public(*HOUSE)


def run_example(job, name, folder, text="", main="main.c"):
    mcufit.generate(EXAMPLES / job / f"{name}.toml", folder)
    build = [tool("cc"), "-std=c99", *STRICT, "-I.", EXAMPLES / job / main, f"{name}.c", "-lm", "-o", name]
    subprocess.run(build, cwd=folder, check=True)
    return subprocess.run([folder / name], input=text, capture_output=True, text=True, check=True).stdout


def numpy_forecasts(current, voltage, peak):
    """In counts, for each hour that has a full window before it."""
    x = np.column_stack([np.ones(len(peak)), current, voltage - 2400])
    for hour in range(24, len(peak)):
        good = peak[hour - 23 : hour + 1] <= 4095
        yield x[hour] @ np.linalg.lstsq(x[hour - 24 : hour][good], peak[hour - 23 : hour + 1][good])[0]


def test_the_forecast_example_scores_as_numpy_does(tmp_path):
    week = EXAMPLES / "forecast" / "week.csv"
    volts, amperes, peak = np.loadtxt(week, delimiter=",", skiprows=1, usecols=(1, 2, 4)).T
    forecasts = np.array([*numpy_forecasts(np.round(amperes * 100), np.round(volts * 10), np.round(peak * 400))])
    printed = run_example("forecast", "peak", tmp_path, week.read_text())
    count, fit, repeat = map(float, re.findall(r"\d[\d.]*", printed))
    assert count == len(peak) - 25
    assert fit == pytest.approx(np.abs(forecasts[:-1] / 400 - peak[25:]).mean(), abs=0.002)
    assert repeat == pytest.approx(np.abs(np.diff(peak[24:])).mean(), abs=0.001)


def test_the_daily_forecast_scores_as_numpy_does_and_beats_repeating_the_last_hour(tmp_path, house):
    volts, amperes, peak = np.loadtxt(house, delimiter=",", skiprows=1, usecols=(1, 2, 4)).T
    x = np.column_stack([np.ones(len(peak)), amperes, volts - 240, peak, np.roll(peak, 23)])
    gram, moments, misses = np.zeros((5, 5)), np.zeros(5), []
    for hour in range(24, len(peak) - 1):
        gram, moments = 0.99 * gram + np.outer(x[hour - 1], x[hour - 1]), 0.99 * moments + x[hour - 1] * peak[hour]
        misses += [x[hour] @ np.linalg.solve(gram, moments) - peak[hour + 1]] if hour >= 47 else []
    printed = run_example("forecast", "daily", tmp_path, house.read_text(), "daily.c")
    count, fit, repeat = map(float, re.findall(r"\d[\d.]*", printed))
    assert count == len(misses) and fit == pytest.approx(np.abs(misses).mean(), abs=0.002)
    assert not is_public(house) or (fit, repeat) == (0.903, 0.977)


def test_a_house_is_within_the_bound_of_numpy_and_nearly_all_ok(house):
    kernel = mcufit.load(reference_spec("peak24"))
    counts = read_recording(read_table(house), kernel.channels).counts
    (scenario,) = kernel.oracle.replay(counts)
    with host_runner(kernel) as runner:
        replies = list(zip(scenario.calls, runner.run(scenario.calls), strict=True))
    solves, predictions = (
        [r for call, r in replies if call.function == name][24:] for name in ("solve", "predict")
    )
    wanted = numpy_forecasts(*(np.array(counts[key]) for key in ("current", "voltage", "[signal]")))
    (output,) = kernel.outputs
    errors = [
        abs(reply.values[0] * float(output.scale) - value * 0.0025)
        for solve, reply, value in zip(solves, predictions, wanted, strict=True)
        if solve.status == reply.status == Status.OK
    ]
    assert len(solves) == len(house.read_text().splitlines()) - 25
    assert len(errors) >= 0.999 * len(solves)
    assert max(errors) <= output.max_error <= 0.0025 / 2


def test_a_week_runs_on_an_emulated_board():
    tool("arm-none-eabi-gcc")
    folder = EXAMPLES / "forecast"
    verdict = mcufit.hil(folder / "peak.toml", board="sim-m0plus", data=folder / "week.csv", save=None)
    assert verdict.passed, verdict.failures
    assert verdict.statuses["recording"] == {"OK": 2 + 3 * 168 - 6, "NOT_READY": 6}


def test_the_calibration_is_saved_and_loaded(tmp_path):
    erased, loaded, damaged = run_example("calibration", "gauge", tmp_path).splitlines()
    readings, pascals = [412, 1268, 2093, 2884, 3645], np.arange(5) * 250_000
    curve = np.polynomial.Polynomial.fit(readings, pascals, 2)
    misfit = np.sqrt(np.mean((curve(np.array(readings)) - pascals) ** 2))
    assert erased == damaged == "not calibrated"
    assert [*map(int, re.findall(r"\d+", loaded))] == pytest.approx([curve(2500), misfit], abs=1)


def test_the_time_to_a_weight_counts_down_across_the_wrap(tmp_path):
    lines = run_example("time-stamps", "filler", tmp_path).splitlines()
    ticks, _, flow, left = np.array([[*map(int, re.findall(r"\d+", line))] for line in lines]).T
    elapsed = (ticks + 3001) % 2**32
    assert ticks[0] > 2**32 - 3001 and ticks[-1] < 4000 and len(lines) > 55
    assert np.abs(left - np.maximum(6250 - elapsed, 0))[10:].max() < 30
    assert np.abs(flow - 40_000)[10:].max() < 200
    assert left[-1] == 0


def test_a_recording_with_unix_times_and_gaps_is_replayed(tmp_path):
    rows = [f"{1_800_000_000 + i * 0.107:.3f},{'' if i == 30 else 4 * i}" for i in range(60)]
    (tmp_path / "bag.csv").write_text("\n".join(["now,grams", *rows]))
    verdict = mcufit.check(EXAMPLES / "time-stamps" / "filler.toml", data=tmp_path / "bag.csv", column="grams")
    assert verdict.passed, verdict.failures
    assert verdict.statuses["recording"] == {"OK": 2 + 3 * 60 - 15, "NOT_READY": 14, "BAD_SAMPLE": 1}
