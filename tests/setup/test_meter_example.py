import re
import subprocess

import numpy as np

import mcufit
from tests.support import ROOT, STRICT, tool

METER = ROOT / "examples" / "meter"


def test_the_c_caller_prints_numpys_line_for_every_day_long_window(tmp_path):
    mcufit.generate(METER / "meter.toml", tmp_path)
    build = [tool("cc"), "-std=c99", *STRICT, "-I.", METER / "main.c", "meter.c", "-o", "meter"]
    subprocess.run(build, cwd=tmp_path, check=True)
    week = (METER / "week.csv").read_text()
    lines = subprocess.run([tmp_path / "meter"], input=week, capture_output=True, text=True).stdout.splitlines()

    power = np.loadtxt(METER / "week.csv", delimiter=",", skiprows=1, usecols=1)
    assert len(lines) == len(power) - 23
    for first, line in enumerate(lines):
        slope, intercept = np.polyfit(np.arange(24), power[first : first + 24], 1)
        next_hour, trend = map(float, re.findall(r"(\S+) kW", line))
        assert abs(next_hour - (intercept + 24 * slope)) < 0.003  # half a count in each reading, and printing
        assert abs(trend - slope) < 0.0003
        assert line.endswith("rising") == (slope > 0.05) or abs(slope - 0.05) < 0.0003
