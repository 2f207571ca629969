"""What the default range check adds."""

from benchmarks.cells import WINDOWS, Cell, beside_peers, named_spec, sample_count
from benchmarks.report import Report, Selection, ratio_targets, short, times
from benchmarks.window_peers import rivals


def _cell(name: str, core: str) -> Cell:
    return Cell(name, named_spec(name), core)


RECORDED = [_cell(name, core) for name, core in Selection().pairs(WINDOWS)]


def run(selection: Selection) -> Report:
    rows, shares = [], {}
    for name, core in selection.pairs(WINDOWS):
        spec = named_spec(name)
        (low, high), samples = spec["signal"]["range"], sample_count(spec)
        allowed = 1.25 * samples + 20 if low == 0 and high & (high + 1) == 0 else 4 * samples + 10
        cycles = _cell(name, core).counts().time
        cost = cycles - beside_peers(name, core).counts().time
        shares[name, core] = cost / allowed
        gain = rivals(spec, core).cmsis / cycles
        rows.append((name, short(core), cycles, cost, times(gain)))
    return Report(
        "The default range check, in modelled cycles",
        ("Spec", "Core", "`fit`, checked", "The check", "Gain over CMSIS-DSP, which checks nothing"),
        rows,
        ratio_targets("The check over its allowance", shares, each=1, at_most=True),
    )
