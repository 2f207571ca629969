"""The portable path, which is all that IAR and MISRA projects get, beside CMSIS-DSP."""

from benchmarks.cells import WINDOWS, Cell, named_spec, unchecked
from benchmarks.report import Report, Selection, ratio_targets, short, times
from benchmarks.window_peers import rivals


def _cell(name: str, core: str) -> Cell:
    return Cell(f"{name}, unchecked, portable", unchecked(named_spec(name)), core, portable=True)


RECORDED = [_cell(name, core) for name, core in Selection().pairs(WINDOWS, ["cortex-m4"])]


def run(selection: Selection) -> Report:
    rows, gains = [], {}
    for pair in selection.pairs(WINDOWS):
        name, core = pair
        ours, cmsis = _cell(name, core).counts(), rivals(named_spec(name), core)[0]
        gains[pair] = cmsis / ours.time
        rows.append((name, short(core), ours.time, cmsis, times(gains[pair]), ours.flash))
    return Report(
        "The portable path, with no range check",
        ("Spec", "Core", "Modelled cycles", "CMSIS-DSP", "Gain", "Flash"),
        rows,
        ratio_targets("Gain over CMSIS-DSP", gains, mean=1.5, each=1.5),
    )
