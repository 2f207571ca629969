"""A window's fit to a recording, as a report draws it: where it is typical, and where it is worst."""

import numpy as np

from mcufit.kernel import Axis, Counts, View
from mcufit.oracle.window.definitions import Definitions
from mcufit.oracle.window.reference import WindowReference
from mcufit.oracle.window.replay import recorded_frames, sliding, whole_starts
from mcufit.oracle.window.vectors import Windows, good_frames
from mcufit.spec.channel import Channel

_MOST_SAMPLES = 1 << 22  # in all the windows that are ranked


def views_of(definitions: Definitions, counts: Counts | None) -> list[View]:
    """For each signal, the whole windows with the median and the largest residual."""
    fit = definitions.fit
    if counts is None or len(recorded := recorded_frames(fit, counts)) < fit.length:
        return []
    is_good = good_frames(recorded, fit.signals)
    if not len(whole := whole_starts(is_good, fit)):
        return []
    starts = whole[:: -(-len(whole) * fit.length * len(fit.signals) // _MOST_SAMPLES)]
    frames = sliding(np.where(is_good[:, None], recorded, 0).astype(np.int64), fit.length)[starts]
    return [
        view
        for place, (name, signal) in enumerate(fit.signals.items())
        for view in _of_signal(
            name, signal, definitions.usual_reference(name), frames[..., place], starts, len(whole)
        )
    ]


def _of_signal(
    name: str, signal: Channel, reference: WindowReference, windows: Windows, starts: Windows, whole: int
) -> list[View]:
    window = reference.design.window
    if not reference.can_tell:
        return []
    residuals = reference.levels(windows) - reference.fit(windows)[0] @ reference.columns.T
    ranked = np.argsort(np.square(residuals).sum(axis=1), kind="stable")
    measured = windows * float(signal.scale) + float(signal.offset)
    fitted = measured - residuals * float(reference.count)
    among = f"{len(starts):,} windows" + (f", spread evenly over all {whole:,}" if len(starts) < whole else "")
    chosen = {
        f"The median of {among}, by RMS residual": ranked[(len(ranked) - 1) // 2],
        "The worst of them": ranked[-1],
    }
    return [
        View(
            f"{title}{f', for {name}' * bool(name)}: samples {starts[index] + 1:,} to "
            f"{starts[index] + window.length:,} of the recording",
            Axis("t", window.time_unit, [float(time) for time in reference.design.times]),
            Axis(name or "signal", signal.unit, measured[index].tolist()),
            fitted[index].tolist(),
        )
        for title, index in (chosen if len(starts) > 1 else {"The only whole window": 0}).items()
    ]
