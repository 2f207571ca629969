"""The examples of a grid and of several signals give back what they were made from."""

import re

import numpy as np
import pytest

import mcufit
from tests.streams.test_examples import EXAMPLES, built, printed


def rows(example, folder):
    lines = printed(built(example, folder)).splitlines()
    return np.array([re.findall(r"-?\d+\.\d+", line) for line in lines], float)


def test_the_plane(tmp_path):
    floor, with_box = rows("plane", tmp_path)
    assert floor == pytest.approx([800, 150, -50, 0], abs=0.011)
    row, column = np.divmod(np.arange(64), 8)
    frame = np.where((row == 2) & (column == 5), 700, 793 + 3 * column - row)
    design = np.column_stack([np.ones(64), (column - 3.5) * 0.02, (row - 3.5) * 0.02])
    fit, (squares,), *_ = np.linalg.lstsq(design, frame)
    assert with_box == pytest.approx([*fit, np.sqrt(squares / 64)], abs=0.02)
    assert mcufit.check(EXAMPLES / "plane" / "plane.toml").passed


def test_three_phases(tmp_path):
    volts, (b_lag, c_lag, unbalance) = rows("three-phase", tmp_path)
    assert [*volts, b_lag, c_lag] == pytest.approx([230, 225, 235, 120, -120], abs=0.05)
    negative = abs(np.dot([230, 225, 235], np.exp(2j * np.pi * np.arange(3) / 3))) / 3
    assert unbalance == pytest.approx(100 * negative / 230, abs=0.03)
