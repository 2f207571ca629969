"""The examples of streams and of non-linear outputs, built and run as their pages say."""

import re
import subprocess

import numpy as np
import pytest

import mcufit
from tests.recordings import DISCHARGE, is_public, made_up_or_public
from tests.streams.kernels import assert_passes
from tests.support import ROOT, STRICT, tool

EXAMPLES = ROOT / "examples"


def built(example, folder):
    for path in (EXAMPLES / example).glob("*.toml"):
        mcufit.generate(path, folder)
    sources = [*(EXAMPLES / example).glob("*.c"), *folder.glob("*.c")]
    subprocess.run(
        [tool("cc"), "-std=c99", "-O1", *STRICT, "-I.", *sources, "-lm", "-o", "main"], cwd=folder, check=True
    )
    return folder / "main"


def printed(program, given=""):
    return subprocess.run(
        [program], input=given, stdout=subprocess.PIPE, text=True, check=True, timeout=120
    ).stdout


def figures(table):
    return np.array([re.findall(r"[\d.]+", row) for row in table.splitlines()[2:]], float)


def test_masked_reads_never_see_half_a_push(tmp_path):
    good, _, wrong = map(int, re.findall(r"\d+", printed(built("interrupt", tmp_path))))
    assert (good > 0, wrong) == (True, 0)
    firmware = [tool("arm-none-eabi-gcc"), "-mthumb", "-mcpu=cortex-m0plus", *STRICT, "-I.", "-c"]
    subprocess.run([*firmware, EXAMPLES / "interrupt" / "sampler.c"], cwd=tmp_path, check=True)


def test_the_relay_beats_the_dft_even_with_the_wrong_time_constant(tmp_path):
    table = printed(built("relay", tmp_path))
    assert table in (EXAMPLES / "relay" / "README.md").read_text(encoding="utf-8")
    _, plain, fitted = figures(table).T
    assert (fitted < plain / 8).all()


record = made_up_or_public(*DISCHARGE)


def test_the_battery_gives_numpys_time_to_three_volts(record, tmp_path):
    lines = printed(built("battery", tmp_path), record.read_text()).splitlines()
    raw = np.loadtxt(record)[:, 1]
    volts, page = np.rint(raw * 4095 / 4.5) * 4.5 / 4095, (EXAMPLES / "battery" / "README.md").read_text("utf-8")
    assert len(lines) == 61
    assert lines[-1].endswith(" 0.00 min left")
    for line in lines:
        second, now, *left = re.findall(r"[\d.]+", line)
        slope, level = np.polyfit(np.arange(-59, 1), volts[int(second) - 59 : int(second) + 1], 1)
        minutes = max(0, (3 - level) / slope / 60)
        assert list(map(float, left)) == ([pytest.approx(minutes, abs=0.015)] if minutes < 60 else [])
        if is_public(record) and f"| {second} s |" in page:
            assert (
                f"| {second} s | {now} V | {left[0]} min | {(np.argmax(raw <= 3) - int(second)) / 60:.2f} min |"
                in page
            )
    assert_passes(mcufit.check(EXAMPLES / "battery" / "battery.toml", data=record))
