"""`mcufit fit`, on the reference data and on files of its own."""

import json
import os
import pty
import re
import select
import subprocess
import sys
import tomllib
from fractions import Fraction

import numpy as np
import pytest
from typer.testing import CliRunner

import mcufit
from mcufit.cli import application
from mcufit.spec.document import read_spec
from tests.support import shared

NIST = {"Norris": 1, "Pontius": 2, "NoInt1": 1, "NoInt2": 1, "Filip": 10, "Longley": 1}
NIST |= {f"Wampler{number}": 5 for number in range(1, 6)}


def run(*arguments):
    return CliRunner().invoke(application(), ["fit", *map(str, arguments)], catch_exceptions=False)


def fitted(*arguments):
    result = run(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.fixture
def line(tmp_path):
    """A noisy y = 3 + 2x in 40 rows, with some of them replaced."""

    def write(replaced=(), seed=0):
        noise = np.random.default_rng(seed).normal(0, 0.1, 40)
        rows = {x + 2: f"{x},{3 + 2 * x + noise[x]:.3f}" for x in range(40)} | dict(replaced)
        (tmp_path / "line.csv").write_text("\n".join(["x,y", *rows.values(), ""]))
        return tmp_path / "line.csv"

    return write


@pytest.mark.parametrize("name", NIST)
def test_nist_sets_match_their_certified_values_to_14_digits(name):
    path = shared(f"data/nist_strd/{name}.dat")
    text = path.read_text()
    certified = re.findall(r"^ +B\d+ +(\S+) +(\S+) *$", text, re.MULTILINE)
    result = fitted(path, "--target", "y", "--degree", NIST[name], *["--no-intercept"] * name.startswith("NoInt"))
    for key, column in (("coefficients", 0), ("standard_errors", 1)):
        expected = [float(row[column]) for row in certified]
        assert list(result[key].values()) == pytest.approx(expected, rel=1e-14, abs=0)
    for key, label in (("r_squared", "R-Squared"), ("residual_deviation", "Standard Deviation")):
        assert result[key] == pytest.approx(float(re.search(rf"{label} +(\d\S*)", text)[1]), rel=1e-14, abs=0)


@pytest.mark.parametrize(
    ("name", "target", "columns", "skipped", "separator"),
    [
        ("smart_meter/uci_household_2006-12-16_to_12-25.txt", "global_active_power", range(2, 9), 1, ";"),
        ("smart_meter/uci_household_2008_hourly.csv", "active_power_mean_kW", (3, 1, 2, 4, 5), 1, ","),
        ("mains/generator_fault_60Hz_fs5760.csv", "va", (1, 0, 2, 3, 4, 5, 6), 1, ","),
        ("mains/facility_meter_60Hz_fs30707.csv", "I1", (1, 0, *range(2, 9)), 1, ","),
        ("sensors/scope_rigol_DS1052E.csv", 3, (2, 0, 1), 16, ","),
        ("sensors/thermistor_murata_NCP18XH103.csv", "temperature", (0, 1), 9, ","),
        ("sensors/battery_enertech_1C_discharge.txt", 2, (1, 0), 0, "\t"),
        ("thermocouple/type_k.csv", "temperature_C", (0, 1), 1, ","),
        ("savgol/savgol_tables.csv", "normaliser", (3, 0, 1, 2), 1, ","),
    ],
)
def test_every_reference_table_fits_as_it_is(name, target, columns, skipped, separator):
    path = shared(f"data/{name}")
    table = np.genfromtxt(path, delimiter=separator, skip_header=skipped, usecols=columns)
    table = table[np.isfinite(table).all(axis=1)]
    design = np.column_stack([np.ones(len(table)), table[:, 1:]])
    lengths = np.linalg.norm(design, axis=0)
    expected = np.linalg.lstsq(design / lengths, table[:, 0])[0] / lengths
    result = fitted(path, "--target", target)
    assert result["rows"] == len(table)
    assert list(result["coefficients"].values()) == pytest.approx(expected, rel=1e-7)


def test_options_do_what_they_say(tmp_path):
    (path := tmp_path / "t.csv").write_text(",a,b,note,y\n0,1,5,on,1\n1,2,1,off,2\n2,3,2,on,2\n3,?,2,on,7\n")
    every = fitted(path, "--target", "y")
    assert (list(every["coefficients"]), every["rows"], every["rows_left_out"]) == (["intercept", "a", "b"], 3, 1)
    assert every["standard_errors"]["a"] is None
    assert "undefined" in run(path, "--target", "y").stdout
    assert "Left out 1 row with no reading (line 5)." in every["notes"]
    for options, expected in {
        "--inputs A": {"intercept": 2 / 3, "a": 0.5},
        "--inputs a --no-intercept": {"a": 11 / 14},
        "--inputs 2 --ridge 2": {"intercept": 7 / 6, "a": 0.25},
        "--inputs a --degree 2": {"intercept": -1, "c1": 2.5, "c2": -0.5},
        "--inputs b --missing 7,OPEN --missing 5": {"intercept": 2, "b": 0},
    }.items():
        assert fitted(path, "--target", "y", *options.split())["coefficients"] == expected


def test_a_marker_is_pointed_out_and_can_be_left_out(line):
    path = line({10: "8,-999", 20: "18,-999.0"})
    result = fitted(path, "--target", "y")
    assert result["likely_missing"] == [{"column": "y", "value": -999, "rows": 2}]
    assert "(lines 10, 20). To leave it out, add --missing -999" in run(path, "--target", "y").stdout
    result = fitted(path, "--target", "y", "--missing", "-999")
    assert (result["rows"], result["likely_missing"]) == (38, [])
    assert result["coefficients"]["x"] == pytest.approx(2, abs=0.01)


def test_an_ordinary_value_is_no_marker(tmp_path):
    (path := tmp_path / "t.csv").write_text("".join(f"{x},{x * x}\n" for x in range(-127, 1000)))
    assert mcufit.fit_file(path, 2).markers == []


@pytest.mark.parametrize("replaced", [{12: "10,24"}, {41: "400,790"}])
def test_an_outlier_is_named_by_line_even_where_it_pulls_the_fit(line, replaced):
    assert [outlier["line"] for outlier in fitted(line(replaced), "--target", "y")["outliers"]] == list(replaced)


def test_noise_alone_seldom_gives_an_outlier(line):
    assert sum(bool(mcufit.fit_file(line(seed=seed), "y").outliers) for seed in range(100)) <= 4


def test_inputs_that_nearly_repeat_each_other_are_named(tmp_path):
    rows = [f"{c / 7:.2f},{c / 7 * 1.8 + 32:.2f},{c * c % 11},{c % 5}" for c in range(200)]
    (path := tmp_path / "t.csv").write_text("\n".join(["celsius,fahrenheit,other,y", *rows]))
    assert any("inputs celsius, fahrenheit can" in note for note in fitted(path, "--target", "y")["notes"])


def test_the_plot_holds_points_fit_and_residuals(tmp_path, line):
    (path := line({12: "10,24"})).write_text(path.read_text().replace("x,y", "$x^$,y"))
    assert run(path, "--target", "y", "--plot", tmp_path / "fit.svg").exit_code == 0
    labels = re.findall("<!-- (.*) -->", (tmp_path / "fit.svg").read_text())
    assert {"$x^$", "y", "data", "outliers", "fit", "residual"} <= set(labels)
    rows = np.random.default_rng(0).integers(0, 999, (3000, 3))
    np.savetxt(path, rows, fmt="%d")
    assert run(path, "--target", 1, "--plot", tmp_path / "fit.png").exit_code == 0
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")


def test_the_spec_covers_the_data_under_names_that_c_accepts(tmp_path):
    rows = [f"{1_700_000_000_000 + n},{n * n / 7!r},{n % 3 - 1.5},{n**3 % 17}" for n in range(20)]
    (path := tmp_path / 'a "b".csv').write_text("\n".join(['int,"Temp ""2"" (°C)",pi,y', *rows]))
    spec = tmp_path / "specs" / "2 point.toml"
    fitted(path, "--target", "Y", "--spec", spec, "--ridge", "1/3", "--no-intercept", "--missing", "-99.9")
    written = read_spec(spec).spec
    assert (spec.parent / written.trained.data).resolve() == path
    assert (written.trained.target, written.trained.missing) == ("y", (Fraction("-99.9"),))
    assert (written.model.ridge, written.model.intercept) == (Fraction(1, 3), False)
    assert [channel.column for channel in written.inputs.values()] == ["int", 'Temp "2" (°C)', "pi"]
    for index, channel in enumerate(written.inputs.values()):
        counts = [(Fraction(row.split(",")[index]) - channel.offset) / channel.scale for row in rows]
        assert channel.low <= min(counts) < channel.low + 1
        assert channel.high - 1 < max(counts) <= channel.high


def test_the_spec_generates_c_that_passes_its_check(tmp_path, line):
    spec = tmp_path / "line.toml"
    fitted(line({10: "8,-999"}), "--target", "y", "--degree", 2, "--missing", "-999", "--spec", spec)
    assert tomllib.loads(spec.read_text())["model"] == {"degree": 2}
    assert mcufit.check(spec).passed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target yy", "line.csv: there is no column 'yy'. Did you mean 'y'?"),
        ("--target y --inputs x,y", "both the target and an input"),
        ("--target y --inputs x,1", "an input twice"),
        ("--target y --degree 50", "fewer usable rows (40) than terms (51)"),
        ("--target y --ridge much", "ridge: 'much' is not a finite number"),
        ("--target y --spec new.toml --plot fit.txt", "End it in .png"),
        ("--target y --spec line.csv", "End it in .toml"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(tmp_path, monkeypatch, line, options, message):
    monkeypatch.chdir(tmp_path)
    before = line().read_bytes()
    result = run("line.csv", *options.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_a_terminal_shows_progress_and_a_pipe_can_be_read(line):
    terminal, device = pty.openpty()
    command = [sys.executable, "-m", "mcufit", "fit", "/dev/stdin", "--target", "y", "--json"]
    environment = os.environ | {"TERM": "xterm"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, stderr=device, env=environment) as process:
        shown = b""  # only a job that takes a while shows a bar, so its rows are held back until then
        while b"Fitting" not in shown and select.select([terminal], [], [], 30)[0]:
            shown += os.read(terminal, 4096)
        printed, _ = process.communicate(line().read_bytes())
    os.close(device)
    os.close(terminal)
    assert b"Fitting" in shown
    assert json.loads(printed)["rows"] == 40
