"""The report, as Chromium shows it."""

import json
import os
import re
import sys
from dataclasses import replace

import pytest

import mcufit
from mcufit.cores import CORES
from tests.support import ROOT, cli, tool

EXAMPLES = ROOT / "examples"
METER, WEEK = EXAMPLES / "meter/meter.toml", EXAMPLES / "meter/week.csv"
MARKUP = "</pre></td><i id=x>\"'&amp;{{7*7}}$a_$"


def test_a_window_on_every_core(visit, tmp_path):
    tool("arm-none-eabi-gcc"), tool("qemu-system-arm")
    done = cli("report", METER, "--data", WEEK, "--json", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    said = json.loads(done.stdout)
    assert (said["file"], list(said["cores"]), said["omissions"]) == ("meter.html", list(CORES), [])

    seen = visit(tmp_path / "meter.html")
    seen.assert_self_contained()
    assert "the compiled C stayed within" in seen.page.inner_text("#verdict.pass")
    assert "y = intercept + c1*t" in seen.page.inner_text("#model")
    # The noise gain of a line's slope is scale / sqrt(n(n² - 1) / 12).
    assert float(seen.rows("outputs")[1][-1]) == pytest.approx(0.0025 / (24 * 575 / 12) ** 0.5, rel=1e-3)
    for row, checked in zip(seen.rows("error"), mcufit.check(METER, data=WEEK).outputs, strict=True):
        assert [float(cell) for cell in row[2:4]] == pytest.approx([checked.worst, checked.bound], rel=1e-3)
    column, measured = 1 + list(CORES).index("cortex-m4"), mcufit.bench(METER, "m4").functions["fit"]
    shown = [int(row[column].replace(",", "")) for row in seen.rows("cost") if row[0] == "meter_fit"]
    assert shown == [measured.cycles, measured.instructions, measured.flash, measured.stack]
    assert len(seen.plots("fit")) == 4
    assert ["frequency (cycles per h)" in texts for texts in seen.plots("weights")] == [True, True]

    assert "METER_SAMPLES 24" not in seen.page.inner_text("#interface")
    seen.page.get_by_text("meter.h", exact=True).click()
    assert "METER_SAMPLES 24" in seen.page.inner_text("#interface")
    assert visit(tmp_path / "meter.html", width=380).page.evaluate("document.documentElement.scrollWidth") <= 380


@pytest.mark.parametrize(
    ("spec", "data", "plots", "label", "function"),
    [
        ("forecast/peak.toml", EXAMPLES / "forecast/week.csv", 8, "signal (kW)", "peak_solve"),
        ("thermistor/thermistor.toml", None, 1, "celsius (°C)", "thermistor_predict"),
    ],
)
def test_the_other_kinds(visit, tmp_path, spec, data, plots, label, function):
    result = mcufit.report(EXAMPLES / spec, tmp_path / "page.html", data=data, cores="m0plus")
    seen = visit(result.path)
    seen.assert_self_contained()
    assert result.passed and seen.page.is_visible("#verdict.pass")
    assert len(seen.plots()) == plots and {label, "residual", "data", "fit"} <= set(seen.plots()[0])
    assert seen.page.locator("#weights").count() == 0
    assert [row[0] for row in seen.rows("cost")].count(function) == 4


def test_a_specs_text_stays_text(visit, tmp_path):
    spec = {
        "window": {"samples": 4, "time_unit": "<b>\x01秒"},
        "signal": {"range": [0, 99], "unit": MARKUP},
        "model": {"degree": 1},
    }
    data = tmp_path / "<img src=x>.csv"
    data.write_text("y\n1\n2\n4\n3\n9\n")
    seen = visit(mcufit.report(spec, tmp_path / "page.html", data=data, cores=()).path)
    seen.assert_self_contained()
    assert seen.page.locator("i, #x, pre b, td b, img:not([src^='data:'])").count() == 0
    assert seen.rows("outputs")[0][3] == seen.rows("error")[0][1] == MARKUP
    assert data.name in seen.page.inner_text("header")
    assert MARKUP in seen.plots("fit")[2] and "t (<b> 秒)" in seen.plots("weights")[0]


def test_a_tables_text_stays_text(visit, tmp_path):
    table, target = tmp_path / '" title="x<i>.csv', "<script>document.title=1</script>"
    table.write_text(f"x,{target}\n" + "".join(f"{x},{x * x}\n" for x in range(10)))
    spec = {"trained": {"data": str(table), "target": 2}, "inputs": {"x": {"range": [0, 9]}}}
    seen = visit(mcufit.report(spec, tmp_path / "page.html", cores=()).path)
    seen.assert_self_contained()
    assert seen.page.title() == "kernel: mcufit report" and seen.page.locator("i, [title]").count() == 0
    assert target in seen.page.inner_text("#model")
    assert seen.page.get_attribute("img", "alt").endswith(table.name)


@pytest.mark.parametrize(
    ("modules", "programs", "notes", "has_plots"),
    [
        (["unicorn"], True, ["Not checked on Armv6-M, Armv7-M, DSP", "needs the package 'unicorn'"], True),
        (
            ["ziglang", "matplotlib"],
            False,
            ["The C was not run", "on Armv6-M", "on Helium", "no C compiler for Arm", "no plots"],
            False,
        ),
    ],
)
def test_missing_tools_leave_notes(visit, tmp_path, monkeypatch, modules, programs, notes, has_plots):
    if programs:
        tool("qemu-system-arm")
    for name in modules:
        monkeypatch.setitem(sys.modules, name, None)
    if not programs:
        monkeypatch.setenv("PATH", os.fspath(tmp_path))
        monkeypatch.delenv("CC", raising=False)
    result = mcufit.report(METER, tmp_path / "page.html", cores=["m3", "m4"])
    seen = visit(result.path)
    seen.assert_self_contained()
    shown = seen.page.locator(".omitted").all_inner_texts()
    assert (
        shown == list(result.omissions) and all(map(str.__contains__, shown, notes)) and len(shown) == len(notes)
    )
    assert result.passed and ("compiled C" in seen.page.inner_text("#verdict")) == programs
    assert (len(seen.rows("error")), seen.rows("cost"), bool(seen.plots())) == (2, [], has_plots)


def test_wrong_c_fails_on_the_page(visit, tmp_path):
    kernel = mcufit.load(METER)
    broken = re.sub(r"(result->trend = )", r"\g<1>1000 + ", kernel.files["meter.c"])
    assert broken != kernel.files["meter.c"]
    result = mcufit.report(
        replace(kernel, files={**kernel.files, "meter.c": broken}), tmp_path / "page.html", cores="m4"
    )
    said = visit(result.path).page.inner_text("#verdict.fail")
    assert not result.passed and "past the bound" in said and "cortex-m4: meter_fit gave" in said
