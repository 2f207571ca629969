"""Data for tests of generated code: made up, and also the public file of the same shape where that is at hand."""

import os

import numpy as np
import pytest

from tests.support import ALL_CASES, ROOT, SHARED, shared


def made_up_or_public(relative, made_up):
    """A fixture that gives a path to the public file if it can, and under `make test-all` to each."""
    at_hand = (SHARED / relative).exists() or os.environ.get("CI") == "true"
    kinds = ["made up", "public"][: 1 + at_hand]

    @pytest.fixture(params=kinds if ALL_CASES else kinds[-1:])
    def path(request, tmp_path):
        if request.param == "public":
            return shared(relative)
        (tmp_path / "made-up.csv").write_text(made_up())
        return tmp_path / "made-up.csv"

    return path


def is_public(path):
    return SHARED in path.parents


def _lines(header, rows):
    return "".join(f"{line}\n" for line in (*header, *rows))


def _fault():
    """96 samples a cycle, with a third harmonic, noise, and a sag to a third."""
    k = np.arange(2400)
    wave = np.cos(2 * np.pi * k / 96 + 0.4) + 0.03 * np.cos(6 * np.pi * k / 96)
    counts = wave * np.where(abs(k - 1600) < 180, 5000, 15000) + np.random.default_rng(0).normal(0, 12, len(k))
    return _lines(["sample,VA"], (f"{n + 1},{count:.0f}" for n, count in enumerate(counts)))


def _discharge():
    return _lines([], (f"{t}\t{4.1 - 0.6 * t / 3614 - 0.51 * (t / 3614) ** 30:.6f}" for t in range(3615)))


def _thermocouple():
    rows = (f"{t},{0.0395 * t + 3.55e-6 * t * t:.3f}" for t in range(-270, 1373))
    return _lines(["temperature_C,emf_mV"], rows)


def _thermistor():
    rows = (f"{t},{round(10000 * np.exp(3150 * (1 / (t + 273.15) - 1 / 298.15)), -1)}" for t in range(-40, 126, 5))
    return _lines(["Temperature,Resistance"], rows)


def _filip():
    """Over the same inputs, under a header as long."""
    rows = zip(np.linspace(-8.781, -3.133, 82), np.random.default_rng(0).normal(0, 0.003, 82), strict=True)
    return _lines([""] * 60, (f"{0.85 + 0.07 * np.tanh(2 * x + 12) + noise:.4f} {x:.6f}" for x, noise in rows))


FAULT = "data/mains/generator_fault_60Hz_fs5760.csv", _fault
DISCHARGE = "data/sensors/battery_enertech_1C_discharge.txt", _discharge
THERMOCOUPLE = "data/thermocouple/type_k.csv", _thermocouple
THERMISTOR = "data/sensors/thermistor_murata_NCP18XH103.csv", _thermistor
FILIP = "data/nist_strd/Filip.dat", _filip
HOUSE = "data/smart_meter/uci_household_2008_hourly.csv", (ROOT / "examples/forecast/week.csv").read_text
