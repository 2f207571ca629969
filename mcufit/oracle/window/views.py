"""A window's fit to a recording, as a report draws it: where it is typical, and where it is worst."""

from collections.abc import Callable

import numpy as np

from mcufit.batch import Flags, Floats, Integers, readings
from mcufit.exact.printing import figure
from mcufit.fits.window.frames import WindowFit
from mcufit.kernel import PARAMETERS, Axis, Counts, View
from mcufit.oracle.window.answers import Answers
from mcufit.oracle.window.reference import WindowReference
from mcufit.oracle.window.replay import as_given, fitted_starts, recorded_frames, sliding
from mcufit.oracle.window.vectors import Windows, middle_of
from mcufit.spec.channel import Channel

_MOST_SAMPLES = 1 << 22  # in all the windows that are ranked


def views_of(answers: Answers, counts: Counts | None) -> list[View]:
    """For each signal, the windows with the median and the largest residual, of those that can be fitted."""
    fit = answers.fit
    if counts is None or len(recorded := recorded_frames(fit, counts)) < fit.length:
        return []
    series, can_be_told = as_given(fit, recorded)
    if not len(whole := fitted_starts(fit, recorded, can_be_told)):
        return []
    starts = whole[:: -(-len(whole) * fit.length * len(fit.signals) // _MOST_SAMPLES)]
    frames = sliding(series, fit.length)[starts]
    kept, definitions = answers.kept(frames), answers.definitions
    if PARAMETERS in counts:
        parameters = counts[PARAMETERS][(starts + fit.length - 1) // fit.design.window.samples_per_row]
    else:
        middles = np.array([middle_of(each) for each in fit.parameters.values()], np.int64)
        parameters = np.tile(middles, (len(frames), 1))
    residuals = np.empty(frames.shape)
    for rows, stacks in definitions.stacks(parameters, kept):
        for place, stack in enumerate(stacks.values()):
            residuals[rows, :, place] = stack.misfit(frames[rows, :, place])
    return [
        view
        for k, (name, signal) in enumerate(fit.signals.items())
        for view in _of_signal(
            name,
            signal,
            definitions.usual_reference(name),
            frames[..., k],
            residuals[..., k],
            kept,
            starts,
            len(whole),
            lambda index: _setting(fit, parameters[index]),
        )
    ]


def _setting(fit: WindowFit, counts: Integers) -> str:
    """For a title: the value of the parameter that stands in the model, if one does."""
    return "".join(
        f", at {name} = {figure(channel.offset + channel.scale * count, channel.unit)}"
        for (name, channel), count in zip(fit.parameters.items(), counts.tolist(), strict=True)
        if name in fit.model_parameters
    )


def _of_signal(
    name: str,
    signal: Channel,
    reference: WindowReference,
    windows: Windows,
    residuals: Floats,
    kept: Flags | None,
    starts: Windows,
    whole: int,
    setting: Callable[[int], str],
) -> list[View]:
    window = reference.design.window
    if not reference.can_tell:
        return []
    is_reading = readings(windows, signal)
    ranked = np.argsort(np.square(residuals * is_reading).sum(axis=1), kind="stable")
    values = windows * float(signal.scale) + float(signal.offset)
    measured, fitted = np.where(is_reading, values, np.nan), values - residuals * float(reference.count)
    among = f"{len(starts):,} windows" + (f", spread evenly over all {whole:,}" if len(starts) < whole else "")
    chosen = {
        f"The median of {among}, by RMS residual": ranked[(len(ranked) - 1) // 2],
        "The worst of them": ranked[-1],
    }
    if kept is not None and (counts := kept.sum(axis=1)).min() < counts[list(chosen.values())].min():
        chosen["The first that leaves out most"] = counts.argmin()
    return [
        View(
            f"{title}{f', for {name}' * bool(name)}: samples {starts[index] + 1:,} to "
            f"{starts[index] + window.length:,} of the recording{setting(index)}",
            Axis("t", window.time_unit, [float(time) for time in reference.design.times]),
            Axis(name or "signal", signal.unit, measured[index].tolist()),
            fitted[index].tolist(),
            left_out=() if kept is None else np.flatnonzero(~kept[index]).tolist(),
        )
        for title, index in (chosen if len(starts) > 1 else {"The only whole window": 0}).items()
    ]
