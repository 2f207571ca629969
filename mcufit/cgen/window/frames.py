"""What `window/frames.j2` is given: the public functions over any solver of a window."""

from typing import Any

from mcufit.cgen.helpers import Helpers
from mcufit.cgen.ranges import BitCheck
from mcufit.fits.window.frames import WindowFit
from mcufit.kernel import Options
from mcufit.schedule.source import LONGEST_MIRRORED


def suffix_of(signal: str) -> str:
    """Of the C names that belong to one signal."""
    return f"_of_{signal}" if signal else ""


def frames_context(
    fit: WindowFit, prefix: str, options: Options, *, has_array: bool, slides: bool
) -> dict[str, Any]:
    """With `has_array` the solver defines `fit_array` too. One that `slides` keeps running sums."""
    use, checks = Helpers(prefix, options, macros=["window/helpers.j2"]), []
    for place, (name, signal) in enumerate(fit.signals.items()):
        if signal.is_guarded and fit.design.window.stream:
            check = BitCheck(signal, use, suffix=f"_in_frame{place}" if name else "_pushed")
            checks.append(check.found(check.bits(f"(uint32_t)frame[{place}]")))
    return {
        "guarded": fit.is_guarded,
        "taints": fit.is_guarded and slides,
        "frames": f" * (size_t){use.prefix.upper()}_STRIDE" * (fit.stride > 1),
        "entries": ["array"] * has_array + ["wrapped"],
        "apart": ["fit_array", "fit_wrapped", "finish"],
        "ring_stands_alone": not has_array,
        "levels": {},
        "level_types": {},
        "mirrored": has_array and not slides and fit.length * fit.stride <= LONGEST_MIRRORED,
        "spacing": len(fit.signals) if slides else fit.stride,
        "in_runs": False,
        "stores_frames": True,
        "checks": checks,
        "frame_helpers": use.text(),
    }
