"""Autoregressions of a house's power, on public meter data, for the suites that judge online solves."""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.cache import ROOT
from benchmarks.cells import Spec
from mcufit.errors import McufitError

TERMS = (3, 4, 5, 8, 10)
WINDOW, FORGETTING = {"samples": 64}, {"forgetting": "0.99"}
_FOLDER = ROOT.parent / "shared" / "data" / "smart_meter"
FILES = {
    "hourly": ("uci_household_2008_hourly.csv", ",", (2, 1, 3)),
    "by the minute": ("uci_household_2006-12-16_to_12-25.txt", ";", (5, 4, 2)),
}
"""Each file, its separator, and its columns of current, voltage and power."""
_COUNTS = (80, 10, 400)  # in an ampere, a volt and a kilowatt


def plane(terms: int, online: Spec, high: int = 4095) -> Spec:
    channel = {"range": [0, high]}
    inputs = {f"x{i}": channel for i in range(terms - 1)}
    return {"name": "plane", "online": online, "inputs": inputs, "signal": channel}


def peers_source(terms: int) -> str:
    return f"#define M {terms - 1}\n" + (Path(__file__).parent / "c" / "solve_peers.c").read_text(encoding="utf-8")


@cache
def _readings(label: str) -> NDArray[np.uint16]:
    name, separator, columns = FILES[label]
    if not (path := _FOLDER / name).exists():
        raise McufitError(f"{path} is missing", "Put the public data in a folder shared/ beside the checkout.")
    values = np.genfromtxt(path, delimiter=separator, skip_header=1, usecols=columns)
    counts: NDArray[np.uint16] = np.round(values[np.isfinite(values).all(axis=1)] * _COUNTS).astype("<u2")
    return counts


def lagged_rows(label: str, terms: int) -> NDArray[np.uint16]:
    """The power, last, beside the current, voltage and power of one, two and three readings earlier."""
    readings = _readings(label)
    earlier = np.hstack([readings[3 - lag : -lag] for lag in (1, 2, 3)])
    return np.ascontiguousarray(np.column_stack([earlier[:, : terms - 1], readings[3:, 2]]))
