"""What the templates of a window that leaves samples out are given."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from mcufit.cgen.text import literal
from mcufit.exact.printing import figure
from mcufit.exact.types import UINT32, IntType
from mcufit.fits.window.fitted import Fitted
from mcufit.fits.window.skipping.plan import Differences, Outliers, Refit


def skipping_context(fitted: Fitted, optimize: str) -> dict[str, Any]:
    assert fitted.skipping
    refit = fitted.skipping.refit
    unsigned = IntType(refit.words.bits, False)
    return {
        "skipping": fitted.skipping,
        "refit": refit,
        "word_type": IntType(refit.words.bits, True),
        "centres": [literal(unsigned.wrap(levels.offset), unsigned) for levels in refit.levels.values()],
        "bad_tests": list(_bad_tests(fitted)),
        "noun": "frame" if fitted.has_frames else "sample",
        "counted": [output.name for output in fitted.outputs if output.name in fitted.skipping.counts],
        **(_search_context(refit, refit.outliers, is_fast=optimize == "speed") if refit.outliers else {}),
    }


def _bad_tests(fitted: Fitted) -> Iterator[str]:
    for place, signal in enumerate(fitted.signals.values()):
        if signal.is_guarded:
            c_type = signal.c_type
            tests = [("<", signal.low)] * (signal.low > c_type.low) + [(">", signal.high)] * (
                signal.high < c_type.high
            )
            for relation, count in (*tests, *(("==", mark) for mark in signal.marks)):
                yield f"frame[{place}] {relation} {literal(count, c_type)}"


def _search_context(refit: Refit, outliers: Outliers, *, is_fast: bool) -> dict[str, Any]:
    method, dropped, one = outliers.scan.method, outliers.scan.dropped, 1 << refit.words.point
    ratios = [watch.ratio if (watch := outliers.watches.get(name)) else None for name in refit.levels]
    rows = method.rows if isinstance(method, Differences) else ()
    return {
        "is_by_differences": bool(rows),
        "glances": bool(rows) and is_fast,
        "margins": [watch.margin if (watch := outliers.watches.get(name)) else 0 for name in refit.levels],
        "leading_zeros": [sum(1 for _ in takewhile(lambda entry: not entry, row[:-1])) for row in rows],
        "scan_shifts": [levels.bits - dropped for levels in refit.levels.values()],
        "scan_centres": [UINT32.wrap(levels.offset >> dropped) for levels in refit.levels.values()],
        "ratios": [one if each is None else each for each in ratios] if any(r is not None for r in ratios) else [],
    }


def skipping_summary(fitted: Fitted) -> Iterator[str]:
    """What the header says of it."""
    assert fitted.skipping
    refit, noun = fitted.skipping.refit, "frame" if fitted.has_frames else "sample"
    which = " and then ".join(["bad ones"] * fitted.is_guarded + ["outliers"] * bool(refit.outliers))
    most = f"Up to {refit.skip} {noun}s" if refit.skip > 1 else f"One {noun}"
    yield f"{most} may be left out: {which}. The result is the fit of the others."
    if outliers := refit.outliers:
        limits = ", ".join(
            f"{figure(watch.limit, fitted.signals[name].unit)}{f' for {name}' * bool(name)}"
            for name, watch in outliers.watches.items()
        )
        weighted = " For a lighter sample, divide by the root of its share of the largest weight."
        yield (
            "The sample whose removal lowers the sum of the squared residuals most is an outlier if it lies more "
            f"than the limit from the fit of the others. The limit is {limits}."
        )
        yield (
            f"Within {figure(outliers.tolerance)} times the limit, that may go either way."
            f"{weighted * bool(refit.roots)} So may the choice between two samples, if the roots of what they "
            "take off that sum are as close."
        )
