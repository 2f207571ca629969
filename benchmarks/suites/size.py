"""`optimize = "size"` beside CMSIS-DSP."""

from benchmarks.cells import WINDOWS, Cell, named_spec, unchecked
from benchmarks.report import Report, Selection, ratio_targets, short, times
from benchmarks.window_peers import rivals


def _cell(name: str, core: str) -> Cell:
    return Cell(f"{name}, unchecked, for size", {**unchecked(named_spec(name)), "optimize": "size"}, core)


RECORDED = [_cell(name, core) for name, core in Selection().pairs(WINDOWS)]


def run(selection: Selection) -> Report:
    rows, flash, gains = [], {}, {}
    for pair in selection.pairs(WINDOWS):
        name, core = pair
        ours, (cmsis, _, cmsis_flash) = _cell(name, core).counts(), rivals(named_spec(name), core)
        flash[pair], gains[pair] = ours.flash / cmsis_flash, cmsis / ours.time
        rows.append((name, short(core), ours.flash, times(flash[pair]), ours.time, times(gains[pair])))
    return Report(
        '`optimize = "size"`, with no range check',
        ("Spec", "Core", "Flash", "Over CMSIS-DSP's", "Modelled cycles", "Gain over CMSIS-DSP"),
        rows,
        [
            *ratio_targets("Flash over CMSIS-DSP's", flash, mean=0.5, at_most=True),
            *ratio_targets("Gain over CMSIS-DSP", gains, each=1),
        ],
    )
