"""Generated C reads from the top, and `--portable` writes the same kernel in plain C."""

import re
from itertools import islice

import pytest

import mcufit
from mcufit.toolchain.host import host_runner
from mcufit.verify.compare import verify
from mcufit.verify.workload import workload
from tests.strict.kernels import SPECS, kernel, portable
from tests.support import ROOT

METER = ROOT / "examples" / "meter" / "meter.toml"


@pytest.mark.parametrize("name", SPECS)
def test_no_line_is_wider_than_120_columns(name):
    assert [line for text in kernel(name).files.values() for line in text.splitlines() if len(line) > 120] == []


@pytest.mark.parametrize("name", SPECS)
def test_portable_code_is_plain_c_under_the_same_contract(name):
    plain, tuned = (each(name).files[f"{name}.h"].partition(" *\n")[2] for each in (portable, kernel))
    assert plain == tuned
    assert (
        re.findall(r"__asm__|__attribute__|__builtin|arm_mve|_TUNED|barrier", portable(name).files[f"{name}.c"])
        == []
    )


@pytest.mark.sweep
@pytest.mark.parametrize("name", SPECS)
def test_portable_code_gives_the_models_bits(name):
    with host_runner(portable(name)) as runner:
        assert verify(portable(name), runner, islice(workload(portable(name)).scenarios, 6)).passed


def test_the_meter_reads_from_the_top():
    source = mcufit.load(METER).files["meter.c"]
    places = [source.index(text) for text in ("meter_fit(", "---- Portable", "---- Tuned", "---- Armv6-M")]
    assert places == sorted(places)
    assert source[: places[0]].count("\n") < 100
    assert len(source.splitlines()) <= 500
    assert len(mcufit.load(METER, portable=True).files["meter.c"].splitlines()) <= 150


@pytest.fixture(scope="module")
def mains():
    """Its sums take several passes on most cores, and its mix is alike on three paths."""
    return mcufit.load(
        {
            "name": "k",
            "window": {"samples": 24, "rate": 1440},
            "signal": {"range": [-32768, 32767], "scale": 0.75, "unit": "V"},
            "model": {"harmonics": {"frequency": 60, "orders": [1, 3, 5, 7]}},
            "outputs": {"distortion": "thd()", "noise": "residual_rms()"},
        }
    )


def test_long_sums_are_cut_into_passes_and_paths_repeat_no_function(mains):
    tuned = mains.files["k.c"].partition("---- Tuned")[2]
    functions = re.findall(r"^\w[^;{]*\n\{\n.*?^\}", tuned, re.MULTILINE | re.DOTALL)
    assert 50 < max(each.count("\n") for each in functions) < 130
    assert len(set(functions)) == len(functions)


def test_a_long_equation_stays_set_in(mains):
    equation = mains.files["k.h"].partition(" *   y = ")[2].partition(" * Condition")[0].splitlines()
    assert equation[1:] and all(line.startswith(" *       ") for line in equation[1:])


def test_quantities_have_their_names_and_floors_their_units():
    outputs = {
        "ratio": {"value": "cos1 / sin1", "range": [-9, 9]},
        "turn": "atan2(cos1 * sin1, cos1**2 - sin1**2)",
    }
    made = mcufit.load(
        {
            "name": "k",
            "window": {"samples": 8, "rate": 400},
            "signal": {"range": [-128, 127], "unit": "V"},
            "model": {"harmonics": {"frequency": 50}},
            "outputs": outputs,
        },
        portable=True,
    )
    assert [re.search(r"floor of \S+ (\S+),", each.note)[1] for each in made.outputs] == ["V", "V^2"]
    assert "fitted_cos1 is cos1" in made.files["k.c"]
