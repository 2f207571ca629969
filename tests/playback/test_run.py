"""`mcufit run`, and `--param` and `--feed` wherever a recording is replayed."""

import csv
import io
import json
import os
import pty
import sys
import time
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import mcufit
from mcufit import McufitError, Status
from mcufit.cli import console
from mcufit.verify.workload import workload
from tests.online.specs import line
from tests.streams.kernels import spec
from tests.support import ROOT, cli, tool

METER, PEAK, THERMISTOR = (ROOT / "examples" / name for name in ("meter", "forecast", "thermistor"))
LINE, MEAN = {"degree": 1}, {"degree": 0}
TARE = {"tare": {"range": [-500, 500], "scale": "0.5", "unit": "g"}}
SCALE = spec(2, [0, 1000], MEAN, {"net": "fit(last) - tare", "level": "fit(last)"}, parameters=TARE)
SCALE_TOML = """
[window]
samples = 2
[signal]
range = [0, 1000]
[model]
degree = 0
[parameters]
tare = { range = [-500, 500], scale = 0.5, unit = "g" }
[outputs]
net = "fit(last) - tare"
level = "fit(last)"
"""


def table(text):
    return list(csv.reader(io.StringIO(text, newline="")))


@pytest.fixture
def scale(tmp_path):
    (tmp_path / "scale.toml").write_text(SCALE_TOML)
    (tmp_path / "log.csv").write_text("grams\n10\n20\n?\n40\n50\n600\n700\n")
    return tmp_path / "scale.toml", "--data", tmp_path / "log.csv"


def test_the_meter_gives_numpys_lines(tmp_path):
    done = cli("run", METER / "meter.toml", "--data", METER / "week.csv", "-o", tmp_path / "results.csv")
    assert (done.returncode, done.stderr) == (0, "") and "145 OK" in done.stdout
    results = pd.read_csv(tmp_path / "results.csv")
    counts = np.floor(pd.read_csv(METER / "week.csv")["power_kW"].to_numpy() * 400 + 0.5)
    slopes, starts = np.polyfit(np.arange(24), sliding_window_view(counts / 400, 24).T, 1)
    assert list(results) == ["row", "status", "next_hour", "trend"]
    assert list(results["row"]) == list(range(24, 169)) and set(results["status"]) == {"OK"}
    assert list(results["next_hour"]) == pytest.approx(starts + 24 * slopes, abs=6.5e-7)
    assert list(results["trend"]) == pytest.approx(slopes, abs=4.6e-8)
    assert [path.name for path in tmp_path.iterdir()] == ["results.csv"]


def test_an_online_fit_gives_a_result_for_every_row_however_long_its_window():
    x = np.random.default_rng(0).integers(0, 2000, 700)
    y = 2 * x + np.arange(700) % 7
    results = mcufit.run(line({"samples": 600}, ["prediction"]), {"x": x, "y": y}, column="y")
    assert results.status_counts == {"OK": 699, "NOT_READY": 1} and np.isnan(results["prediction"][0])
    for row in (2, 301, 699):
        rows = slice(max(row - 599, 0), row + 1)
        assert results["prediction"][row] == pytest.approx(
            np.polyval(np.polyfit(x[rows], y[rows], 1), x[row]), abs=0.5
        )


def test_a_solve_that_fails_is_noted_and_leaves_the_last_model():
    results = mcufit.run(line({"samples": 2}, ["x"]), {"x": [1, 2, 2, 2], "y": [3, 6, 9, 9]}, column="y")
    assert list(results["x"][1:]) == [3, 3, 3] and "line_solve answered SINGULAR in 2 rows." in results.notes


def test_a_trained_curve_follows_its_table():
    kernel = mcufit.load(THERMISTOR / "thermistor.toml")
    results = mcufit.run(kernel, THERMISTOR / "table.csv")
    (view,) = kernel.views(None)
    assert list(results.rows) == list(range(1, 35))
    assert results[kernel.outputs[0].name] == pytest.approx(view.measured.values, abs=0.5)


def test_a_failure_and_none_are_empty(scale):
    done = cli("run", *scale, "--param", "tare=2.5")
    assert done.stdout.splitlines()[:5] == [
        "row,status,net,level",
        "2,OK,12.5,15.0",
        "3,BAD_SAMPLE,,",
        "4,BAD_SAMPLE,,",
        "5,OK,42.5,45.0",
    ]
    assert "has no reading (line 4)" in done.stderr
    data = json.loads(cli("run", *scale, "--param", "tare=2.5", "--json").stdout)
    assert data["outputs"]["net"][:2] == [12.5, None] and data["status"][:2] == ["OK", "BAD_SAMPLE"]
    waiting = spec(2, [0, 99], LINE, {"wait": {"value": "time_to(50)", "direction": "rising", "horizon": 10}})
    results = mcufit.run(waiting, [30, 40, 35])
    assert results.status_counts == {"OK": 2} and results["wait"] == pytest.approx(
        [1, np.nan], abs=0.01, nan_ok=True
    )


def test_rows_keep_their_numbers_past_gaps_and_with_every():
    results = mcufit.run(
        spec(2, [0, 65535], MEAN, {"mean": "fit(last)"}), [2, 0, 4, 0, None, 0, 8, 0, 10], every=2
    )
    assert list(results.rows) == [3, 9] and list(results["mean"]) == [3, 9]
    assert "There is no result for 2 rows, as the C cannot be given a gap." in results.notes


@pytest.mark.parametrize(
    "data",
    [
        np.array([0.15, 0.35, np.nan, 0.25]),
        np.array([0.15, 0.35, np.nan, 0.25], np.float32),
        np.ma.array([0.15, 0.35, 7, 0.25], mask=[0, 0, 1, 0]),
        [[0.15], [0.35], [None], [0.25]],
        pd.DataFrame({"when": list("abcd"), "v": [0.15, 0.35, None, 0.25]}),
        pd.Series([0.15, 0.35, None, 0.25], dtype="Float64"),
    ],
)
def test_arrays_round_as_a_file_of_the_same_numbers_does(data):
    results = mcufit.run(spec(1, [0, 99], MEAN, {"v": "fit(last)"}, signal={"scale": "0.1"}), data)
    assert results["v"] == pytest.approx([0.2, 0.4, np.nan, 0.3], abs=1e-6, nan_ok=True)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "no rows"),
        (3, "not columns"),
        ([1j, 2], "not columns"),
        ({"a": [1], "b": [1, 2]}, "differ in length"),
        ([[1], [1, 2]], "differ in length"),
        ([1, np.inf, 2], "row 2.*infinite"),
        ([1], "cannot fill a window"),
    ],
)
def test_wrong_arrays_are_refused(data, message):
    with pytest.raises(McufitError, match=message):
        mcufit.run(SCALE, data, params={"tare": 0})


def test_a_feed_goes_into_the_next_call_past_failures_and_is_held_to_its_range(monkeypatch):
    monkeypatch.setattr("mcufit.oracle.window.replay.BATCH_SAMPLES", 4)
    results = mcufit.run(SCALE, [10, 21, None, 40, 50, 600, 700], params={"tare": 1}, feed={"level": "tare"})
    assert results["net"] == pytest.approx([15.5 - 1, np.nan, np.nan, 45 - 15.5, 325 - 45, 650 - 250], nan_ok=True)


def test_a_feed_rounds_halves_up_and_keeps_its_value_on_none():
    outputs = {
        "mean": {"value": "fit(middle)", "resolution": "0.1", "max_error": 1},
        "echo": "fit(middle) + given",
    }
    given = {"given": {"range": [-9999, 9999], "scale": "0.2", "offset": "0.4"}}
    samples = np.random.default_rng(0).integers(-99, 99, 300)
    results = mcufit.run(spec(10, [-99, 99], MEAN, outputs, parameters=given), samples, feed={"mean": "given"})
    sums = sliding_window_view(samples, 10).sum(axis=1)
    fed = [(Fraction(int(total) - 4, 2) + Fraction(1, 2)) // 1 * 0.2 + 0.4 for total in sums[:-1]]
    assert results["echo"] - sums / 10 == pytest.approx([0.4, *fed], abs=0.02)

    outputs = {"wait": {"value": "time_to(50)", "direction": "rising", "horizon": 10}, "echo": "fit(last) + given"}
    kernel = spec(2, [0, 99], LINE, outputs, parameters={"given": {"range": [0, 10]}})
    assert list(mcufit.run(kernel, [20, 30, 20, 10], feed={"wait": "given"})["echo"]) == [35, 22, 12]


def test_an_online_fit_takes_parameters_and_feeds():
    kernel = line(
        {"samples": 2}, {"y": "prediction", "change": "prediction - last"}, parameters={"last": {"range": [0, 99]}}
    )
    data = {"x": [1, 2, 3, 4], "y": [5, 7, 10, 20]}
    results = mcufit.run(kernel, data, column="y", params={"last": 1}, feed={"y": "last"})
    assert results["change"][1:] == pytest.approx([6, 3, 10], abs=0.5)


def test_check_hil_and_report_make_the_calls_that_run_makes(scale, tmp_path):
    path, _, data = scale
    given = {"data": data, "params": {"tare": 1}, "feed": {"level": "tare"}}
    *_, replayed = workload(mcufit.load(path), **given).scenarios
    assert [call.arguments[-1] for call in replayed.calls] == [(2,), (30,), (30,), (30,), (90,), (500,)]
    tool("arm-none-eabi-gcc")
    for command in ("check", "hil"):
        done = cli(command, *scale, "--param", "tare=1", "--feed", "level=tare", "--json", cwd=tmp_path)
        assert (
            json.loads(done.stdout)["statuses"]["recording"] == {"OK": 4, "BAD_SAMPLE": 2} and not done.returncode
        )
    report = mcufit.report(path, tmp_path / "page.html", cores="m4", **given)
    assert report.results[-1][0] * mcufit.load(path).outputs[0].scale == 400 and not report.made_up


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs a value for tare. Add --param tare=VALUE"),
        ({"params": {"tar": 1}}, "no parameter 'tar'. Did you mean 'tare'"),
        ({"params": {"tare": 251}}, "251 is out of range. Give a value from -250 g to 250 g"),
        ({"params": {"tare": "5 g"}}, "has a unit"),
        ({"params": {"tare": float("nan")}}, "not a finite number"),
        ({"feed": {"tare": "level"}}, "no output 'tare'. Write OUTPUT=NAME"),
        ({"feed": {"net": "tare", "level": "tare"}}, "several outputs go into tare"),
    ],
)
def test_wrong_parameters_are_refused(options, message):
    with pytest.raises(McufitError, match=message):
        mcufit.run(SCALE, [1, 2, 3], **options)


def test_wrong_options_are_refused(scale):
    assert "Write --param NAME=VALUE" in cli("run", *scale, "--param", "tare").stderr
    with pytest.raises(McufitError, match="given twice"):
        console.pairs(["a=1", "a=2"], "--param", "NAME=VALUE")
    with pytest.raises(McufitError, match="apply to a recording"):
        mcufit.check(SCALE, params={"tare": 1})


@pytest.mark.parametrize("name", ["log.csv", "link.csv", "scale.toml", "scale.c", ".", "log.csv/results.csv"])
def test_the_output_replaces_no_input_and_no_source(scale, tmp_path, name):
    (tmp_path / "link.csv").symlink_to("log.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(McufitError):
        mcufit.run(scale[0], scale[2], tmp_path / name, params={"tare": 0})
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_interrupted_write_leaves_the_old_file(tmp_path, monkeypatch):
    def interrupted(results):
        yield b"row,status\n"
        raise KeyboardInterrupt

    monkeypatch.setattr("mcufit.api.running.csv_of", interrupted)
    (tmp_path / "results.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        mcufit.run(SCALE, [1, 2], tmp_path / "results.csv", params={"tare": 0})
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_text_that_is_kept_cannot_become_a_formula(tmp_path):
    cells = {"=1+1": "'=1+1", "@A1": "'@A1", " -x": "' -x", "+a,b": "'+a,b", "a;=1": "a;'=1", "\t=1": "\t'=1"}
    cells |= {same: same for same in ("-1.5", "+2", "2024-01-02 03:04", 'say "a"', "a=b")}
    data = {"=title": list(cells), "row": [1] * len(cells), "v": range(len(cells))}
    mcufit.run(
        spec(1, [0, 99], MEAN, {"v": "fit(last)"}), data, tmp_path / "out.csv", column="v", keep=["=title", 2]
    )
    header, *lines = table((tmp_path / "out.csv").read_text())
    assert header == ["row", "status", "'=title", "row [4]", "v"]
    assert [each[2] for each in lines] == list(cells.values())


def test_progress_reaches_the_last_row():
    seen = []
    results = mcufit.run(SCALE, np.ones(40_000), params={"tare": 0}, on_progress=lambda *step: seen.append(step))
    assert len(seen) > 1 and seen == sorted(seen) and seen[-1] == (40_000, 40_000)
    assert (results.statuses == Status.OK).all()


@pytest.mark.parametrize("is_long", [True, False])
def test_the_bar_shows_only_for_a_long_job_on_a_terminal(monkeypatch, is_long):
    reader, writer = pty.openpty()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(console, "_QUIET_SECONDS", 0 if is_long else 60)
    with os.fdopen(writer, "w") as terminal, os.fdopen(reader, "rb", buffering=0) as screen:
        monkeypatch.setattr(sys, "stderr", terminal)
        with console.progress_of("Rows") as show:
            show(3, 7)
            time.sleep(0.2)
        print("end", file=terminal, flush=True)
        shown = b""
        while b"end" not in shown:
            shown += screen.read(65536)
    assert (b"3/7" in shown) == is_long
