"""What a ring, a stride and weights add to a plain `fit`."""

from collections.abc import Iterator

from benchmarks.cells import WINDOWS, Cell, Counts, beside_peers, named_spec, sample_count, unchecked, with_window
from benchmarks.report import Report, Selection, ratio_targets, short, times

_STRIDED = ("trend24", "harmonics24", "savgol25", "trend256")
_CHANNELS = 3
_RMS = {
    "name": "mains",
    "window": {"samples": 128},
    "signal": {"range": [-2048, 2047]},
    "model": {"harmonics": {"frequency": "2/128", "orders": [1, 3]}},
    "outputs": {"rms": "rms()"},
}
_HANN = "sin(pi * (t + 0.5) / 128) ** 2"

Compared = Iterator[tuple[tuple[str, str], Counts, Counts, float]]  # a cell, plain and changed, and its allowance


def _rings(selection: Selection) -> Compared:
    for name, core in selection.pairs(WINDOWS):
        cell, each = beside_peers(name, core), 5 if core == "cortex-m0plus" else 3
        allowed = cell.counts().time + 30 + each * sample_count(named_spec(name))
        yield (name, core), cell.counts(), cell.counts("fit_ring"), allowed


def _strides(selection: Selection) -> Compared:
    for name, core in selection.pairs(_STRIDED):
        plain = beside_peers(name, core).counts()
        spec = with_window(unchecked(named_spec(name)), stride=_CHANNELS)
        yield (name, core), plain, Cell(f"{name}, strided", spec, core).counts(), 1.25 * plain.time


def _weights(selection: Selection) -> Compared:
    for name, core in selection.pairs(["rms128"]):
        plain = Cell(name, _RMS, core).counts()
        yield (name, core), plain, Cell(name, with_window(_RMS, weights=_HANN), core).counts(), 3 * plain.time


def run(selection: Selection) -> Report:
    rows, targets = [], []
    changes = {"A wrapped ring": _rings, f"One of {_CHANNELS} channels": _strides, "Hann weights": _weights}
    for change, compared in changes.items():
        shares = {}
        for (name, core), plain, changed, allowed in compared(selection):
            shares[name, core] = changed.time / allowed
            flash = times(changed.flash / plain.flash)
            rows.append((change, name, short(core), plain.time, changed.time, flash))
        targets += ratio_targets(f"{change}, cycles over the allowance", shares, each=1, at_most=True)
    header = ("Change", "Spec", "Core", "Plain `fit`", "With the change", "Flash over plain")
    return Report("What a ring, a stride and weights add, in modelled cycles", header, rows, targets)
