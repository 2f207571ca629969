"""Speed must not hang on one compiler or one flag."""

from benchmarks.cells import WINDOWS, beside_peers
from benchmarks.report import Report, Selection, ratio_targets, short, times

_BUILDS = {"GCC `-Os`": ("gcc", "s"), "clang `-O2`": ("clang", "2")}


def run(selection: Selection) -> Report:
    rows = []
    ratios: dict[str, dict[tuple[str, str], float]] = {build: {} for build in _BUILDS}
    for name, core in selection.pairs(WINDOWS):
        usual = beside_peers(name, core).counts().time
        row: list[object] = [name, short(core)]
        for build, (compiler, level) in _BUILDS.items():
            cycles = beside_peers(name, core, compiler, level).counts().time
            ratios[build][name, core] = cycles / usual
            row += [cycles, times(cycles / usual)]
        rows.append(row)
    return Report(
        "Other builds, in modelled cycles and over GCC `-O2`",
        ("Spec", "Core", *(cell for build in _BUILDS for cell in (build, "Ratio"))),
        rows,
        [target for build in _BUILDS for target in ratio_targets(build, ratios[build], each=1.3, at_most=True)],
    )
