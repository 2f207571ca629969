"""mcufit works with the compiler and the terminal that are there, and its statuses mean what they say."""

import json
import os
import subprocess
import sys
from itertools import islice

import pytest

import mcufit
from mcufit.toolchain.compilers import host_compiler
from mcufit.toolchain.host import host_runner
from mcufit.verify.compare import verify
from tests.safety.extremes import extreme_spec, outcome
from tests.support import cli, seeds, tool, with_only
from tests.window.specs import spec


@pytest.mark.sweep
@pytest.mark.parametrize("command", ["check", "hil"])
def test_with_no_cc_the_clang_extra_serves(folder, tmp_path, command):
    done = cli(command, "meter.toml", env=with_only(tmp_path / "bin"))
    assert done.returncode == 0 and "PASS" in done.stdout, done.stderr


@pytest.mark.parametrize(
    ("name", "written", "flags"),
    [
        (r"C:\tools\gcc.exe", "{}", []),
        (r"C:\Program Files\gcc.exe", "{}", []),
        (r"C:\Program Files\gcc.exe", r'"{}" -IC:\include', [r"-IC:\include"]),
        (r"C:\tools\gcc.exe", "{} -m64", ["-m64"]),
        ("my gcc", r"{parent}/my\ gcc -g", ["-g"]),
    ],
)
def test_cc_is_read_as_it_was_meant(tmp_path, monkeypatch, name, written, flags):
    (tmp_path / name).symlink_to(tool("cc"))
    monkeypatch.setenv("CC", written.format(tmp_path / name, parent=tmp_path))
    assert list(host_compiler().command) == [str(tmp_path / name), *flags]


@pytest.mark.parametrize("written", ["absent-cc", '"open'])
def test_a_cc_that_is_not_there_is_named(folder, written):
    done = cli("check", "meter.toml", env=os.environ | {"CC": written})
    assert done.returncode == 2 and written in done.stderr


@pytest.mark.parametrize("command", ["generate", "check"])
def test_a_unit_that_the_pipe_cannot_carry(folder, command):
    (folder / "meter.toml").write_text((folder / "meter.toml").read_text().replace("kW", "Ω"), encoding="utf-8")
    done = cli(command, "meter.toml", env=os.environ | {"PYTHONIOENCODING": "cp1252"}, encoding="cp1252")
    assert done.returncode == 0 and r"\u03a9/h" in done.stdout


def test_a_closed_pipe_is_not_a_failed_check(folder):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "mcufit", "schema"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_nor_is_an_internal_error(folder):
    script = "import tomllib; tomllib.loads = None; from mcufit.__main__ import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", script, "check", "meter.toml", "--json"], capture_output=True, text=True
    )
    assert done.returncode == 3 and "Traceback" not in done.stderr
    assert "internal error" in done.stderr and "mcufit/files.py" in json.loads(done.stdout)["error"]


def test_many_wide_samples_with_weights():
    window = {"samples": 4096, "weights": "1 + t"}
    assert (
        outcome(spec(window, {"degree": 1}, {"noise": "residual_rms()"}, range=[-(2**31), 2**31 - 1])) == "passed"
    )


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (spec({"samples": 24, "period": 1e-300}, {"degree": 3}), "outputs.c1: its values are beyond the range"),
        (spec(24, scale="1e200 * 1e200"), "signal.scale: '1e200 * 1e200' is past the limit"),
        ({"trained": {"data": "a.csv", "target": ["y", "z"]}}, "trained.target: a list is not a column"),
        (spec(24, column=[1]), "signal.column: a list is not a column"),
        (spec({"times": {"data": "a.csv", "column": 1.5}}), "window.times.column: 1.5 is not a column"),
    ],
)
def test_a_refusal_names_its_key(tables, message):
    with pytest.raises(mcufit.McufitError) as raised:
        mcufit.load(tables)
    assert message in str(raised.value)


def test_a_verdict_that_numpy_cannot_reach_says_so_and_is_json():
    inputs = {"x": {"range": [0, 255], "offset": 1e150}}
    verdict = mcufit.check({"online": {"samples": 8}, "inputs": inputs, "signal": {"range": [0, 255]}})
    assert verdict.passed and "Python model alone" in verdict.notes[0]
    assert json.dumps(verdict.as_json(), allow_nan=False)


@pytest.mark.parametrize(
    "tables",
    [
        spec(24, {"degree": 2}, {"a": {"value": "c2", "max_error": 1e15}}, range=[0, 2**32 - 1])
        | {"window": {"samples": 24, "weights": "exp(t / 2)"}},
        {
            "online": {"total": 9},
            "signal": {"range": [-1, 0], "offset": 1e40},
            "outputs": {"a": {"value": "intercept", "resolution": 1}},
        },
        {"online": {"forgetting": 1e-40}, "inputs": {"x": {"range": [0, 99]}}, "signal": {"range": [0, 4095]}},
        spec(24, {"degree": 1}, {"a": "r_squared()"}, scale=1e-299),
        spec(24, {"harmonics": {"frequency": 0.1}}, {"a": "fit(1e150)"}),
    ],
    ids=[
        "weights that round to nothing",
        "a limit past 64 bits",
        "no memory",
        "squares that underflow",
        "a distant phase",
    ],
)
def test_an_extreme_spec_passes(tables):
    assert outcome(tables) == "passed"


@pytest.mark.parametrize("seed", seeds(range(24)))
def test_an_extreme_spec_passes_or_is_refused(seed):
    assert outcome(extreme_spec(seed, longest=100)) in ("passed", "refused")


def test_tiny_weights_do_not_make_check_overrate_numpy():
    tables = {
        "window": {"samples": 16384, "weights": "7e-30"},
        "signal": {"range": [2**32 - 3, 2**32 - 1]},
        "model": {"degree": 0},
        "outputs": {"noise": "residual_rms()"},
    }
    kernel = mcufit.load(tables)
    with host_runner(kernel) as runner:
        assert verify(kernel, runner, islice(kernel.oracle.scenarios(0), 1)).passed
