"""The main table: `fit` beside CMSIS-DSP and hand code."""

from benchmarks.cells import WINDOWS, beside_peers, named_spec
from benchmarks.report import Report, Selection, ratio_targets, short, times
from benchmarks.window_peers import hand_code, rivals

RECORDED = [beside_peers(name, core) for name, core in Selection().pairs(WINDOWS)]


def run(selection: Selection) -> Report:
    rows, over_cmsis, over_loop, over_hand, flash = [], {}, {}, {}, {}
    for pair in selection.pairs(WINDOWS):
        name, core = pair
        ours = beside_peers(name, core).counts()
        cmsis, loop, cmsis_flash = rivals(named_spec(name), core)
        over_cmsis[pair], over_loop[pair] = cmsis / ours.time, loop / ours.time
        hand = hand_code(named_spec(name), core).counts.time
        over_hand[pair] = hand / ours.time
        flash[pair] = ours.flash / cmsis_flash
        speeds = cmsis, times(over_cmsis[pair]), loop, times(over_loop[pair]), hand, times(over_hand[pair])
        rows.append((name, short(core), ours.time, *speeds, ours.flash, cmsis_flash, ours.stack))
    return Report(
        "`fit` with no range check, in modelled cycles and bytes",
        (
            "Spec",
            "Core",
            "mcufit",
            "CMSIS-DSP",
            "Gain",
            "Loop",
            "Gain",
            "Hand code",
            "Gain",
            "Flash",
            "CMSIS-DSP flash",
            "Stack",
        ),
        rows,
        [
            *ratio_targets("Gain over CMSIS-DSP", over_cmsis, mean=5, each=2.5),
            *ratio_targets("Gain over the loop", over_loop, mean=3, each=1),
            *ratio_targets("Gain over hand code", over_hand, mean=1.75, each=1),
            *ratio_targets("Flash over CMSIS-DSP's", flash, mean=1, at_most=True),
        ],
    )
