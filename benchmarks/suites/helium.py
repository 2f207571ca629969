"""Helium beside CMSIS-DSP's Helium code, on QEMU's Cortex-M55."""

from benchmarks.cells import WINDOWS, beside_peers, named_spec
from benchmarks.report import Report, Selection, ratio_targets, times
from benchmarks.window_peers import rivals

_CORES = ("cortex-m55",)
RECORDED = [beside_peers(name, core) for name, core in Selection().pairs(WINDOWS, _CORES)]


def run(selection: Selection) -> Report:
    rows, shares = [], {}
    for name, core in selection.pairs(WINDOWS, _CORES):
        ours = beside_peers(name, core).counts().instructions
        cmsis, loop, _ = rivals(named_spec(name), core)
        shares[name, core] = ours / cmsis
        rows.append((name, ours, cmsis, times(ours / cmsis), loop, times(ours / loop)))
    return Report(
        "Helium on the M55, in instructions, with no range check",
        ("Spec", "mcufit", "CMSIS-DSP", "Ratio", "Loop", "Ratio"),
        rows,
        ratio_targets("Instructions over CMSIS-DSP's", shares, mean=0.5, at_most=True),
    )
