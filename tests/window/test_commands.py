"""`generate` and `check` as users run them, with good and bad input."""

import json
import re
from dataclasses import replace

import pytest

import mcufit
from mcufit.toolchain.compilers import host_compiler
from tests.recordings import HOUSE, made_up_or_public
from tests.support import STRICT, cli, reference_spec
from tests.window.specs import spec

GOOD = """
[window]
samples = 24

[signal]
range = [0, 4095]

[model]
degree = 1

[outputs]
trend = "slope(last)"
"""


@pytest.fixture
def meter(tmp_path):
    (tmp_path / "meter.toml").write_text(GOOD)
    return tmp_path / "meter.toml"


house = made_up_or_public(*HOUSE)


def test_the_main_job_on_real_data(house, tmp_path):
    trend, data = reference_spec("trend24"), house
    made = cli("generate", trend, "-o", tmp_path)
    assert made.returncode == 0 and "next_hour" in made.stdout and "noise gain" in made.stdout
    checked = cli("check", trend, "--dir", tmp_path, "--data", data, "--column", "active_power_mean_kW", "--json")
    report = json.loads(checked.stdout)
    assert checked.returncode == 0 and report["passed"]
    assert report["statuses"]["recording"]["OK"] == len(house.read_text().splitlines()) - 24
    assert all(0 < seen["worst_error"] <= seen["max_error"] for seen in report["outputs"].values())


def test_the_same_spec_gives_the_same_bytes_anywhere(meter, tmp_path):
    assert cli("generate", meter, "-o", tmp_path / "a").returncode == 0
    assert cli("generate", "meter.toml", "-o", "b", cwd=tmp_path).returncode == 0
    for name in ("meter.h", "meter.c"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()


def test_check_fails_on_stale_or_edited_files(meter, tmp_path):
    mcufit.generate(meter, tmp_path)
    meter.write_text(GOOD.replace("24", "25"))
    stale = cli("check", meter, "--dir", tmp_path)
    assert stale.returncode == 1 and "stale" in stale.stdout
    mcufit.generate(meter, tmp_path)
    assert mcufit.check(meter, directory=tmp_path).passed


def test_a_changed_weight_fails_check_and_hil(tmp_path):
    uneven = reference_spec("uneven16")
    kernel = mcufit.generate(uneven, tmp_path)
    changed = re.sub(
        r"(uneven16_\w*weights\[\d+\] = \{\s+(?:UNEVEN16_PAIR\()?)[^,]+", r"\g<1>77", kernel.files["uneven16.c"]
    )
    (tmp_path / "uneven16.c").write_text(changed)
    assert cli("check", uneven, "--dir", tmp_path).returncode == 1
    on_board = cli("hil", uneven, "--board", "sim-m4", "--dir", tmp_path, cwd=tmp_path)
    assert on_board.returncode == 1 and "past the bound" in on_board.stdout
    # The results alone give it away too, with no comparison of files.
    verdict = mcufit.check(replace(kernel, files={**kernel.files, "uneven16.c": changed}))
    assert "past the bound" in verdict.failures[0].message


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("samples", "sampels", ["window", "Did you mean 'samples'"]),
        ("[model]", "[modle]", ["Did you mean 'model'"]),
        ("[model]", "[model", ["not valid TOML", "line 8"]),
        ("24", "1", ["1 samples cannot determine 2 terms"]),
        ("24", "16385", ["window.samples", "16384"]),
        ("24", "2.5", ["not a whole number"]),
        ("[0, 4095]", "[4095, 0]", ["signal.range", "reversed"]),
        ("[0, 4095]", "[0, 4095, 7]", ["signal.range"]),
        ("[0, 4095]", "[0, 4095]\nscale = nan", ["signal.scale", "not a finite number"]),
        ("[0, 4095]", "[0, 4095]\nscale = 1e999999999", ["signal.scale", "limit"]),
        ("[0, 4095]", '[0, 4095]\nscale = "9**9**9"', ["signal.scale", "limit"]),
        ("[0, 4095]", "[0, 4095]\nscale = \"__import__('os').getpid()\"", ["cannot read the expression"]),
        ("[0, 4095]", f'[0, 4095]\nscale = "{"(" * 900}1{")" * 900}"', ["signal.scale"]),
        ("[0, 4095]", f'[0, 4095]\nscale = "{"-" * 1500}1"', ["signal.scale"]),
        ("[0, 4095]", f'[0, 4095]\nscale = "{"1+" * 1500}1"', ["limit of 2000 characters"]),
        ("[0, 4095]", '[0, 4095]\ntype = "int8"', ["does not fit int8"]),
        ("degree = 1", "degree = 64", ["65 terms", "limit of 64"]),
        ("degree = 1", 'terms = { a = "1 / (t - 3)" }', ["model.terms.a", "infinite", "t = 3"]),
        ("degree = 1", 'terms = { a = "log(t)" }', ["model.terms.a", "sample 0"]),
        ("degree = 1", 'terms = { a = "t^2" }', ["**"]),
        ("degree = 1", 'terms = { a = "exp(-T)" }', ["Did you mean 't'"]),
        ("degree = 1", 'terms = { a = "t", b = "t**2", c = "2 * t" }', ["terms a, c depend", "ridge"]),
        ("degree = 1", 'terms = { a = "sin(t)**2", b = "cos(t)**2" }', ["intercept, a, b depend", "ridge"]),
        ("degree = 1", "harmonics = { frequency = 0.5 }", ["sin1 is zero at every sample"]),
        ("degree = 1", "harmonics = { frequency = 0.125, orders = [3, 5] }", ["cos5 is at or above half"]),
        ("slope(last)", "amplitud(1)", ["Did you mean 'amplitude'"]),
        ("degree = 1", 'degree = 1\nterms = { c1 = "t**2" }', ["'c1' is already in use"]),
        ("samples = 24", "times = [0, 0, 0]", ["singular", "c1"]),
        ("samples = 24", "times = [0, 2, 1]", ["window.times", "oldest first"]),
        ("samples = 24", 'samples = 24\nweights = "t - 3"', ["window.weights", "negative"]),
        ("trend =", "switch =", ["'switch' is a keyword"]),
        ("trend =", 'Trend = "c1"\ntrend =', ["collides"]),
        ("slope(last)", "1 / c1", ["outputs.trend", "range"]),
        ("slope(last)", "c1 / 0", ["outputs.trend", "undefined"]),
        ("slope(last)", "slop(last)", ["Did you mean 'slope'"]),
        ("slope(last)", "derivative(2, last)", ["does not depend on the samples"]),
        ('"slope(last)"', '{ value = "c1", resolution = 0.1, max_error = 0.01 }', ["the best is 0.05"]),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_bad_input_names_the_file_and_the_cause_and_writes_nothing(meter, tmp_path, old, new, words):
    meter.write_text(GOOD.replace(old, new))
    with pytest.raises(mcufit.McufitError) as caught:
        mcufit.generate(meter, tmp_path / "out")
    for word in ("meter.toml", *words):
        assert word in str(caught.value)
    assert not (tmp_path / "out").exists()


def test_an_error_is_one_line_and_exit_2_and_keeps_earlier_files(meter, tmp_path):
    before = mcufit.generate(meter, tmp_path).files["meter.c"]
    meter.write_text(GOOD.replace("degree", "degre"))
    done = cli("generate", meter, "-o", tmp_path, "--json")
    assert done.returncode == 2 and done.stderr.count("\n") == 1 and "degree" in json.loads(done.stdout)["error"]
    assert (tmp_path / "meter.c").read_text() == before


def test_a_missing_compiler_is_named(meter, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    done = cli("check", meter)
    assert done.returncode == 2 and "no-such-compiler" in done.stderr and "Traceback" not in done.stderr


def test_a_harmonic_that_is_aliased_but_distinct_is_fitted_and_pointed_out():
    kernel = mcufit.load(spec({"samples": 18, "rate": 450}, {"harmonics": {"frequency": 50, "orders": [1, 5]}}))
    assert "Aliased, at or above half the sampling rate: cos5, sin5." in kernel.summary


def test_an_unwritable_source_leaves_no_header(meter, tmp_path):
    (tmp_path / "out" / "meter.c").mkdir(parents=True)
    with pytest.raises(mcufit.McufitError, match="cannot be written"):
        mcufit.generate(meter, tmp_path / "out")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["meter.c"]


def test_a_spec_saved_by_notepad_gives_the_same_c(meter):
    clean = mcufit.load(meter).files
    meter.write_bytes(b"\xef\xbb\xbf" + GOOD.replace("\n", "\r\n").encode())
    assert mcufit.load(meter).files == clean


@pytest.mark.parametrize("header_only", [False, True])
@pytest.mark.parametrize(
    "text", ["*/ int x = ; /*", "a\n#error b", "??/", "\\", "*", "/", "{{ 1/0 }}", "\u202e°C"]
)
def test_text_stays_text(tmp_path, text, header_only):
    tables = spec({"samples": 6, "time_unit": text}, {"degree": 1}, unit=text)
    tables["outputs"] = {"a": "c1", "b": {"value": "fit(\n0)", "unit": text}}
    kernel = mcufit.generate(tables, tmp_path, header_only=header_only)
    assert len(kernel.files) == 2 - header_only
    (tmp_path / "use.c").write_text('#include "kernel.h"\nconst int32_t limit = KERNEL_A_FROM(-0.5);\n')
    sources = [path.name for path in tmp_path.glob("*.c")]
    for language in (["-std=c99"], ["-std=c++11", "-xc++"]):
        host_compiler().run([*language, *STRICT, "-fsyntax-only", *sources], tmp_path)
