"""All the signals of a frame in one call, beside a contiguous fit of each."""

import re

from benchmarks.cells import Cell, Spec, named_spec
from benchmarks.report import Report, Selection, ratio_targets, short, times

_SPECS = ("trend24", "harmonics24", "savgol25", "trend256", "mains24")
_OF_THE_FIT = re.compile(r"\b(?=(?:fit|slope|amplitude|rms|phase|thd|residual_rms)\()")


def _of_several(spec: Spec, count: int) -> Spec:
    """The same outputs of each of that many signals."""
    names, outputs = "abcd"[:count], {}
    for name in names:
        for output, given in spec.get("outputs", {}).items():
            request = given if isinstance(given, dict) else {"value": given}
            outputs[f"{name}_{output}"] = {**request, "value": _OF_THE_FIT.sub(f"{name}.", request["value"])}
    rest = {key: value for key, value in spec.items() if key != "signal"}
    return {**rest, "signals": dict.fromkeys(names, spec["signal"]), "outputs": outputs}


def run(selection: Selection) -> Report:
    rows, ratios = [], {}
    for name, core in selection.pairs(_SPECS):
        spec, figures = named_spec(name), []
        alone = Cell(name, spec, core).counts()
        for count in (2, 3):
            together = Cell(f"{name}, {count} signals", _of_several(spec, count), core).counts()
            ratios[f"{count} of {name}", core] = ratio = together.time / (count * alone.time)
            figures += [together.time, times(ratio)]
        rows.append((name, short(core), alone.time, *figures, times(together.flash / alone.flash)))
    header = (
        "Spec",
        "Core",
        "One signal",
        "Two",
        "Over two fits",
        "Three",
        "Over three fits",
        "Flash of three over one",
    )
    targets = ratio_targets("Cycles over the contiguous fits", ratios, each=1.25, at_most=True)
    return Report("Several signals in one call, in modelled cycles", header, rows, targets)
