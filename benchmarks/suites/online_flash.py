"""The flash that an online fit takes, by its number of terms, for speed and for size."""

from benchmarks.cache import cached
from benchmarks.cells import Spec, kernel_of
from benchmarks.meters import FORGETTING, TERMS, WINDOW, plane
from benchmarks.report import Report, Selection, short
from mcufit.sim.simulator import Simulator

_FITS = {"Window": WINDOW, "Forgetting": FORGETTING}
_BUILDS = (("speed", "2"), ("size", "2"), ("size", "s"))


def _flash(spec: Spec, core: str, level: str) -> int:
    kernel = kernel_of(spec)
    return cached([kernel.fingerprint, core, level], lambda: Simulator(kernel, core, "gcc", level).flash())


def run(selection: Selection) -> Report:
    rows = []
    for fit, core in selection.pairs(_FITS, ("cortex-m0plus", "cortex-m4")):
        for optimize, level in _BUILDS:
            sizes = (_flash(plane(terms, _FITS[fit]) | {"optimize": optimize}, core, level) for terms in TERMS)
            rows.append((fit, short(core), optimize, f"`-O{level}`", *sizes))
    header = ("Fit", "Core", "`optimize`", "GCC", *(f"{terms} terms" for terms in TERMS))
    return Report("The flash of an online fit, in bytes", header, rows)
