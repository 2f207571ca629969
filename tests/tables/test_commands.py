"""What the commands that replay a recording, and `[trained]`, make of a log."""

import json
from math import cos, sin

import numpy as np
import pytest
from typer.testing import CliRunner

import mcufit
from mcufit import McufitError
from mcufit.cli import application

MEAN = {"window": {"samples": 2}, "signal": {"range": [0, 4095]}, "model": {"degree": 0}}
PLANE = {"window": {"grid": {"columns": 2, "rows": 2}}, "signal": {"range": [0, 4095]}}
PLANE |= {"model": {"terms": {"across": "x", "down": "y"}}}


@pytest.fixture
def file(tmp_path):
    def write(text, name="log.txt"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def test_a_damaged_row_is_a_gap_in_a_recording_and_a_message_is_not(file):
    results = mcufit.run(MEAN, file("adc=10\nWiFi connected\nadc=20\nadc=3adc=40\nadc=50\nadc=60\nadc=70\n"))
    np.testing.assert_allclose(results["intercept"], [15, np.nan, np.nan, 55, 65], atol=0.01)
    assert {"Skipped 1 message (line 2).", "Skipped 1 damaged row (line 4)."} <= set(results.notes)


@pytest.mark.parametrize(
    ("word", "command"), [("inf", "run"), ("1e999", "run"), ("OPEN", "check"), ("OPEN", "hil")]
)
def test_missing_works_where_a_message_advises_it(file, word, command):
    spec = file("[window]\nsamples = 2\n[signal]\nrange = [0, 4095]\n[model]\ndegree = 0\n", "mean.toml")
    data = file(f"t,v\n0,10\n1,20\n2,{word}\n3,999.0\n4,50\n")
    arguments = [command, str(spec), "--data", str(data), "--column", "v", "--json"]
    assert "--missing" in CliRunner().invoke(application(), arguments).output
    result = CliRunner().invoke(application(), [*arguments, "--missing", f"{word},999"])
    assert result.exit_code == 0
    assert "In 2 rows of 5, the signal has no reading (lines 4, 5)." in json.loads(result.stdout)["notes"]


def test_a_windows_list_is_not_advised_a_marker_that_it_cannot_take(file):
    times = {"data": str(file("t,v\n0,1\n1,OPEN\n2,3\n")), "column": "v"}
    with pytest.raises(McufitError, match=r"'OPEN' is not a number") as refusal:
        mcufit.load(MEAN | {"window": {"times": times}})
    assert "missing" not in refusal.value.cure


def test_a_trained_fit_is_advised_its_own_key(file):
    trained = {"data": str(file("x,y\n0,1\n1,OPEN\n2,3\n3,4\n")), "target": "y"}
    spec = {"trained": trained, "inputs": {"x": {"range": [0, 3]}}}
    with pytest.raises(McufitError, match=r"name it with missing in \[trained\]"):
        mcufit.load(spec)
    trained["missing"] = ["OPEN"]
    assert mcufit.run(spec, {"x": [1]})["prediction"] == pytest.approx([2], abs=1e-4)


def test_a_spec_written_from_a_log_keeps_its_markers_and_its_stamp(file, tmp_path):
    data = file("".join(f"10:00:0{k} -> adc={'OPEN' if k == 2 else 7 + 3 * k}\n" for k in range(6)))
    fit = mcufit.fit_file(data, "adc", missing="OPEN", spec=tmp_path / "line.toml")
    assert (fit.terms, list(fit.coefficients), fit.rows) == (("intercept", "stamp"), [7, 3], 5)
    assert mcufit.run(tmp_path / "line.toml", {"stamp": [1, 4]})["prediction"] == pytest.approx([10, 19], abs=1e-3)


def test_a_grid_takes_one_frame_from_each_row(file):
    frames = [[100, 110, 120, 130], [100, 101, 102, 103], [5, "?", 5, 5], [200, 190, 200, 190]]
    text = "".join(",".join(map(str, frame)) + "\n" for frame in frames)
    results = mcufit.run(PLANE, file(text))
    assert results.rows.tolist() == [1, 2, 3, 4]
    np.testing.assert_allclose(
        [results["across"], results["down"]], [[10, 1, np.nan, -10], [20, 2, np.nan, 0]], atol=0.01
    )
    assert results.notes == ("In 1 row of 4, the signal has no reading (line 3).",)
    timed = file("".join(f"7,{line}\n" for line in text.split()))
    assert mcufit.run(PLANE, timed, column=2, every=3)["across"] == pytest.approx([10, -10], abs=0.01)
    assert mcufit.check(PLANE, data=timed, column="2").passed
    for column, message in {None: "5 columns of numbers.*--column", 3: "3 columns from 'column3' on"}.items():
        with pytest.raises(McufitError, match=f"the grid has 4 samples, and the table has {message}"):
            mcufit.run(PLANE, timed, column=column)


def test_rows_that_never_fit_a_clocks_span_point_to_its_unit(file):
    spec = {"online": {"samples": 4}, "signal": {"range": [0, 99], "column": "y"}}
    spec["inputs"] = {"t": {"clock": True, "span": 5000, "scale": 0.001}}
    for step, is_noted in {1000: True, 1: False}.items():
        notes = mcufit.run(spec, file("t,y\n" + "".join(f"{step * k},{k}\n" for k in range(9)))).notes
        assert any("unit is the likely cause" in note for note in notes) == is_noted


def test_a_constant_target_fits_an_ellipse(file):
    points = [(400 * cos(k / 5), 300 * sin(k / 5)) for k in range(32)]
    data = str(file("x,y\n" + "".join(f"{x:.9f},{y:.9f}\n" for x, y in points)))

    def spec(target, intercept=False):
        return {
            "trained": {"data": data, "target": target},
            "inputs": {"x": {"range": [-400, 400]}, "y": {"range": [-300, 300]}},
            "model": {"intercept": intercept, "terms": {"xx": "x**2", "yy": "y**2"}},
        }

    assert mcufit.run(spec(1.0), {"x": [400, 200], "y": [0, 150]})["prediction"] == pytest.approx(
        [1, 0.5], abs=1e-5
    )
    assert "The constant is 1.0" in mcufit.load(spec(1)).notes[0]
    assert "intercept = false" in mcufit.load(spec("1.0", intercept=True)).notes[0]
