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
