"""`mcufit new`."""

import json
import tomllib
from fractions import Fraction

import pytest

import mcufit
from mcufit.kernel import Status
from tests.online.checks import checked_on_host
from tests.support import cli

JOBS = {"trend": "window", "smoother": "window", "phasor": "window", "online": "online", "calibration": "trained"}
JOBS |= dict.fromkeys(("timestamps", "touch", "compass"), "online") | {"meter": "window"}


@pytest.mark.parametrize("job", JOBS)
def test_each_starter_works_and_pins_its_units(tmp_path, job):
    spec, *_ = mcufit.new(job, tmp_path / "specs" / "my-fit.toml")
    text, kernel = spec.read_text(), mcufit.load(spec)
    tables = tomllib.loads(text, parse_float=Fraction)
    assert JOBS[job] in tables and "my_fit.h" in text and "my_fit.h" in kernel.files
    assert {o.name: o.scale for o in kernel.outputs} == {n: o["resolution"] for n, o in tables["outputs"].items()}
    assert list(kernel.oracle.run(kernel.oracle.typical(0).calls))[-1].status == Status.OK
    assert (checked_on_host if JOBS[job] == "online" or job == "meter" else mcufit.check)(kernel).passed


@pytest.mark.parametrize(("job", "line"), [("phasor", "stride = 3"), ("online", "lead = 1")])
def test_lines_that_are_commented_out_work(tmp_path, job, line):
    (spec,) = mcufit.new(job, tmp_path)
    before = mcufit.load(spec).files
    spec.write_text(spec.read_text().replace(f"# {line}", line))
    assert mcufit.load(spec).files != before


def test_the_command(tmp_path):
    assert "mcufit generate trend.toml" in cli("new", cwd=tmp_path).stdout
    said = json.loads(cli("new", "calibration", "-o", "gauge.toml", "--json", cwd=tmp_path).stdout)
    assert said["files"] == ["gauge.toml", "gauge.csv"]
    again = cli("new", cwd=tmp_path)
    assert again.returncode == 2 and "trend.toml: exists already" in again.stderr


@pytest.mark.parametrize("name", ["calibration.toml", "calibration.csv"])
def test_it_never_overwrites_and_leaves_nothing_behind(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(mcufit.McufitError, match=f"{name}: exists already"):
        mcufit.new("calibration", tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "mine"}


@pytest.mark.parametrize(
    ("job", "name", "message"),
    [
        ("phaser", "a.toml", "Did you mean 'phasor'"),
        ("trend", "a.c", "End its name in .toml"),
        ("trend", "24h.toml", "cannot be a name in C"),
        ("calibration", 'a"b.toml', "cannot be a name in C"),
    ],
)
def test_refusals(tmp_path, job, name, message):
    with pytest.raises(mcufit.McufitError, match=message):
        mcufit.new(job, tmp_path / name)
    assert not list(tmp_path.iterdir())
