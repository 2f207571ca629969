"""`fit` beside CMSIS-DSP, both with flash wait states."""

from benchmarks.cells import WINDOWS, beside_peers, named_spec
from benchmarks.report import Report, Selection, chip_targets, times
from benchmarks.window_peers import cmsis_on_chip
from mcufit.sim.waits import CHIPS


def run(selection: Selection) -> Report:
    rows, cold, warm = [], {}, {}
    for pair in selection.pairs(WINDOWS, tuple(CHIPS)):
        name, core = pair
        ours, cmsis = beside_peers(name, core).counts().on_chip, cmsis_on_chip(named_spec(name), core)
        cold[pair], warm[pair] = cmsis.cold / ours.cold, cmsis.warm / ours.warm
        if_warm = (ours.warm, cmsis.warm, times(warm[pair])) if CHIPS[core].code_lines else ("", "", "")
        rows.append((name, CHIPS[core].name, ours.cold, cmsis.cold, times(cold[pair]), *if_warm))
    return Report(
        "`fit` with no range check, in modelled cycles with flash wait states",
        ("Spec", "Chip", "mcufit", "CMSIS-DSP", "Gain", "mcufit, warm cache", "CMSIS-DSP, warm cache", "Gain"),
        rows,
        chip_targets(cold, warm),
    )
