"""Where a replay goes wrong in a way that newcomers meet, what it says leads to the cure."""

import numpy as np
import pytest

import mcufit
from mcufit import McufitError

ADC = {"range": [-2048, 2047], "scale": 0.2}


def test_a_limit_of_trust_that_no_fit_meets_is_named():
    random = np.random.default_rng(0)
    x, z = random.integers(0, 1000, 40), 500 + np.arange(40) % 2 * 4
    spec = {
        "online": {"total": 40, "min_samples": 40},
        "inputs": {name: {"range": [0, 1000], "min_spread": 50} for name in "xz"},
        "signal": {"range": [0, 2000], "column": "y"},
        "outputs": {"gain": {"value": "z", "max_stderr": 0.01}, "other": {"value": "x", "max_stderr": 0.5}},
    }
    data = {"x": x, "z": z, "y": x + z + random.integers(-9, 9, 40)}
    spread = np.std(z - np.polyval(np.polyfit(x, z, 1), x))
    note = mcufit.run(spec, data).notes[-1]
    assert f"The spread of z is {spread:.3g} at best, and its min_spread is 50." in note
    assert "error of gain" in note and "of x" not in note and "of other" not in note


def test_an_outlier_that_is_under_the_noise_is_pointed_out():
    noise = np.random.default_rng(0).normal(500, 10, 100)
    for outlier, is_noted in ((0.5, True), (60, False)):
        spec = {"window": {"samples": 12, "skip": 2, "outlier": outlier}, "signal": {"range": [0, 1000]}}
        assert ("outlier is too small" in " ".join(mcufit.run(spec, noise).notes)) == is_noted


def test_raw_counts_that_are_partly_in_range_are_recognised():
    spec, wave = {"window": {"samples": 2}, "signal": ADC}, np.rint(1500 * np.sin(np.arange(200) / 20))
    assert "add --counts" in " ".join(mcufit.run(spec, wave).notes)
    assert "--counts" not in " ".join(mcufit.run(spec, wave * 0.31).notes)  # volts, some of them too high
    with pytest.raises(McufitError, match="add --counts"):
        mcufit.run(spec | {"window": {"samples": 40}}, wave)


def test_a_signal_whose_column_has_another_name_is_told_of_the_key():
    spec = {"window": {"samples": 2}, "signals": {"v": ADC, "i": ADC}}
    with pytest.raises(McufitError, match=r"adc_v, adc_i\. To name it, add column = \.\.\. to v in the spec"):
        mcufit.run(spec, {"adc_v": [1, 2], "adc_i": [3, 4]})
