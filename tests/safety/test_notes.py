"""A model that is probably a mistake does not pass in silence, and an ordinary one gets no note."""

import json
import math
from random import Random

import pytest

import mcufit
from tests.support import ROOT, cli
from tests.window.specs import spec


def mains(frequency, **model):
    return spec({"samples": 24, "rate": 1200}, {"harmonics": {"frequency": frequency}, **model}, {"a": "cos1"})


def test_a_frequency_in_kilohertz(folder):
    (folder / "mains.toml").write_text(
        "window = { samples = 24, rate = 1200 }\nsignal.range = [0, 4095]\nmodel.harmonics.frequency = 0.05\n"
    )
    for command in ("generate", "check"):
        done = cli(command, "mains.toml")
        assert done.returncode == 0 and "only 0.001 of a cycle" in done.stdout and "kHz for Hz" in done.stdout
    assert "kHz for Hz" in json.loads(cli("generate", "mains.toml", "--json").stdout)["notes"][0]


def test_the_limit_is_a_twentieth_of_a_cycle():
    assert mcufit.load(mains(2.49)).notes and not mcufit.load(mains(2.5)).notes


def test_a_refusal_gives_the_same_hint():
    with pytest.raises(mcufit.McufitError, match=r"does not fit 64 bits.*kHz for Hz"):
        mcufit.load(mains(0.05) | {"outputs": {"a": {"value": "cos1", "resolution": 1e-15}}})


def table(folder, header, rows):
    (folder / "table.csv").write_text(
        "\n".join([header, *(",".join(f"{cell:.4f}" for cell in row) for row in rows)])
    )


def noisy_line(count=30):
    random = Random(0)
    return [[x, 3 + 2 * x + random.gauss(0, 0.1)] for x in range(count)]


RUNGE = [(x, 1 / (1 + x * x)) for x in range(-5, 6)]
FINDINGS = {
    "marker of no reading": ("x,y", [[x, -999 if x == 7 else y] for x, y in noisy_line()], None),
    "1 outlier": ("x,y", [[x, y + 5 * (x == 7)] for x, y in noisy_line()], None),
    "almost be computed": ("a,b,y", [[x, 2 * x + x % 2 / 100, y] for x, y in noisy_line()], None),
    "nothing measures the noise": ("x,y", noisy_line(2), None),
    "swings far outside": ("x,y", [(x / 10, y) for x, y in RUNGE], 10),
}


@pytest.mark.parametrize("words", FINDINGS)
def test_generate_shows_what_fit_shows(folder, words):
    header, rows, degree = FINDINGS[words]
    table(folder, header, rows)
    notes = mcufit.fit_file("table.csv", "y", degree=degree, spec="curve.toml").notes
    assert words in " ".join(notes) and len(mcufit.load("curve.toml").notes) == len(notes)
    printed = cli("generate", "curve.toml").stdout
    assert words in printed and "--missing" not in printed and "--ridge" not in printed


def test_the_swing_is_that_of_runges_example(folder):
    table(folder, "x,y", RUNGE)
    assert "reaches 1.9" in mcufit.fit_file("table.csv", "y", degree=10).notes[0]
    assert not any("swings" in note for note in mcufit.fit_file("table.csv", "y", degree=4).notes)


def test_a_swing_in_one_of_several_inputs(folder):
    table(folder, "x,z,y", [(x, z, y + z / 10) for x, y in RUNGE for z in (0, 1)])
    inputs = {"x": {"range": [-500, 500], "scale": 0.01}, "z": {"range": [0, 1]}}
    model = {"terms": {"shift": "z"} | {f"c{k}": f"x**{k}" for k in range(1, 11)}}
    (note,) = mcufit.load(
        {"trained": {"data": "table.csv", "target": "y"}, "inputs": inputs, "model": model}
    ).notes
    assert "swings far outside" in note and "z = " in note


def test_a_model_of_formulas_has_them_too(folder):
    rows = [[x, -999 if x == 9 else math.log(x) + 0.001 * (-1) ** x] for x in range(1, 40)]
    table(folder, "x,y", rows)
    tables = {"inputs": {"x": {"range": [1, 39]}}, "model": {"terms": {"a": "log(x)"}}}
    notes = mcufit.load(tables | {"trained": {"data": "table.csv", "target": "y / 2"}}).notes
    assert "-999 in 'y'" in notes[0] and "missing = [-999]" in notes[0] and "line 10" in notes[1]
    assert not mcufit.load(tables | {"trained": {"data": "table.csv", "target": "y / 2", "missing": [-999]}}).notes


@pytest.mark.parametrize("name", ["math", "time", "signal", "String"])
def test_a_kernel_that_hides_a_library_header(folder, name):
    (folder / "meter.toml").rename(f"{name}.toml")
    done = cli("generate", f"{name}.toml")
    assert done.returncode == 0 and (folder / f"{name}.h").exists()
    assert f"hides the C library's <{name.lower()}.h>" in done.stdout and "name = " in done.stdout


def test_no_example_has_a_note():
    specs = [path for path in ROOT.glob("examples/*/*.toml") if path.name != "my-board.toml"]
    assert specs and not [note for path in specs for note in mcufit.load(path).notes]
