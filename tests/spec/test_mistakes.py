"""What a newcomer gets wrong, and what the commands then say."""

import json
import re
from importlib.metadata import version

import pytest

import mcufit
from tests.support import ROOT, cli

SPEC = """\
[window]
samples = 16
rate = 8
[signal]
range = [0, 4095]
unit = "g"
[model]
degree = 1
[parameters]
target = { range = [0, 500], unit = "g" }
[outputs]
left = { value = "time_to(target)", direction = "rising", horizon = 9 }
"""


@pytest.fixture
def spec(tmp_path):
    (tmp_path / "cell.toml").write_text(SPEC)
    return tmp_path / "cell.toml"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("rate = 8", "rate = 16 / 2", ["line 3", "in 'rate = 16 / 2'", "take straight quotes"]),
        ("rate = 8", "rate =\N{NO-BREAK SPACE}8", [r"'rate =\xa08'"]),
        ("horizon = 9 }\n", "horizon = [9", ["end of document"]),
        ("rate = 8", 'rate = "8 Hz"', ["window.rate", "Write the number alone"]),
        ("rate = 8", 'period = "125ms"', ["window.period", "Write the number alone"]),
        ("[0, 4095]", "[0.5, 4.5]", ["signal.range[0]", "the converter's counts"]),
        ("degree = 1", "degree = 1\nstream = true", ["model: 'stream'", "Move it under [window]"]),
        ("rate = 8", 'name = "scale"', ["window: 'name'", "above the first [heading]"]),
        ("[window]", "degree = 1\n[window]", ["Move it under [model]"]),
        ("rate = 8", "lead = 1", ["unknown key 'lead'"]),
        ("degree", "order", ["Use one of: intercept, degree"]),
        ('500], unit = "g"', '500], unit = "kg"', ["parameters.target", "in kg and the signal in g"]),
        ("rate = 8", "grid = { columns = 4, rows = 5 }", ["window.grid", "20 samples, not 16"]),
        ("rate = 8", "grid = { columns = 200, rows = 200 }", ["window.grid", "limit of 16384"]),
        ("rate = 8", "grid = { columns = 4 }", ["window.grid.rows", "is missing"]),
        ("rate = 8", "grid = { columns = 1, rows = 1 }\nvariables.y = [1]", ["grid gives y already"]),
    ],
)
def test_the_message_leads_to_the_cure(spec, old, new, words):
    spec.write_text(SPEC.replace(old, new), encoding="utf-8")
    with pytest.raises(mcufit.McufitError) as caught:
        mcufit.load(spec)
    for word in words:
        assert word in str(caught.value)


def test_a_forgotten_rate_is_not_taken_for_one_sample_a_second():
    def wave(frequency, **window):
        model = {"harmonics": {"frequency": frequency}}
        return mcufit.load({"window": {"samples": 32, **window}, "signal": {"range": [0, 99]}, "model": model})

    with pytest.raises(mcufit.McufitError, match="Give rate, period or times"):
        wave(59.94)
    assert wave(0.125).outputs and wave(59.94, rate=1).outputs  # cycles a sample; undersampling on purpose


def test_a_grid_is_its_variables_row_by_row_from_the_centre():
    def plane(**window):
        model = {"terms": {"a": "x", "b": "y"}}
        kernel = mcufit.load({"window": window, "signal": {"range": [0, 99]}, "model": model})
        # The summary names a grid as one, and the header's checksum covers that.
        return [re.sub(r"HEADER_ID.*", "", text.replace(kernel.summary[0], "")) for text in kernel.files.values()]

    by_hand = {"x": [-1, 0, 1] * 2, "y": [-0.5] * 3 + [0.5] * 3}
    assert plane(grid={"columns": 3, "rows": 2}) == plane(variables=by_hand)


def test_a_c_file_is_not_taken_for_a_folder(spec, tmp_path):
    with pytest.raises(mcufit.McufitError, match="Name the folder alone"):
        mcufit.generate(spec, tmp_path / "cell.c")
    assert list(tmp_path.iterdir()) == [spec]


def test_a_file_is_not_taken_for_a_job(tmp_path):
    with pytest.raises(mcufit.McufitError, match=r"mcufit new trend -o tank\.toml"):
        mcufit.new("tank.toml", tmp_path)


def test_generate_says_what_the_table_of_outputs_cannot(spec, tmp_path):
    spec.write_text(SPEC + 'weight = { value = "fit(last)", type = "int16", resolution = 0.01 }\n')
    assert "OVERFLOW" in cli("generate", spec, "-o", tmp_path).stdout
    curve = cli("generate", ROOT / "examples/thermistor/thermistor.toml", "-o", tmp_path, "--json")
    (output,) = json.loads(curve.stdout)["outputs"].values()
    assert "residual against its data" in output["note"]


def test_version_and_short_help():
    assert cli("--version").stdout == f"mcufit {version('mcufit')}\n"
    assert "--header-only" in cli("generate", "-h").stdout
