"""A window's fit to a recording, as a report draws it: where it is typical, and where it is worst."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mcufit.batch import readings
from mcufit.fits.window.design import Design
from mcufit.kernel import SIGNAL, Axis, Counts, View
from mcufit.oracle.window.reference import WindowReference
from mcufit.spec.channel import Channel

_MOST_SAMPLES = 1 << 22  # in all the windows that are ranked


def views_of(design: Design, signal: Channel, counts: Counts | None) -> list[View]:
    """The whole windows with the median and the largest residual."""
    window = design.window
    if counts is None or len(counts[SIGNAL]) < window.length:
        return []
    recorded = np.asarray(counts[SIGNAL], float)
    is_good = readings(recorded, signal)
    series = np.where(is_good, recorded, 0).astype(np.int64)
    gaps = np.concatenate([[0], np.cumsum(~is_good)])
    whole = np.flatnonzero(gaps[window.length :] == gaps[: -window.length])
    if not len(whole):
        return []
    starts = whole[:: -(-len(whole) * window.length // _MOST_SAMPLES)]
    windows, reference = sliding_window_view(series, window.length)[starts], WindowReference(design, signal)
    if not reference.can_tell:
        return []
    residuals = reference.levels(windows) - reference.fit(windows)[0] @ reference.columns.T
    ranked = np.argsort(np.square(residuals).sum(axis=1), kind="stable")
    measured = windows * float(signal.scale) + float(signal.offset)
    fitted = measured - residuals * float(reference.count)
    among = f"{len(starts):,} windows" + (
        f", spread evenly over all {len(whole):,}" if len(starts) < len(whole) else ""
    )
    chosen = {
        f"The median of {among}, by RMS residual": ranked[(len(ranked) - 1) // 2],
        "The worst of them": ranked[-1],
    }
    return [
        View(
            f"{title}: samples {starts[index] + 1:,} to {starts[index] + window.length:,} of the recording",
            Axis("t", window.time_unit, [float(time) for time in window.instants]),
            Axis("signal", signal.unit, measured[index].tolist()),
            fitted[index].tolist(),
        )
        for title, index in (chosen if len(starts) > 1 else {"The only whole window": 0}).items()
    ]
