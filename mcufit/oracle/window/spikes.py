"""Finds spikes in a recording, and words the advice to leave them out."""

from fractions import Fraction
from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mcufit.batch import Floats, Integers, readings
from mcufit.exact.printing import decimal, figure
from mcufit.exact.scale import round_up
from mcufit.fits.window.frames import WindowFit
from mcufit.fits.window.skipping.hat import MOST_LEVERAGE
from mcufit.kernel import Counts
from mcufit.oracle.window.definitions import Definitions
from mcufit.oracle.window.reference import WindowReference
from mcufit.oracle.window.replay import recorded_frames, whole_starts
from mcufit.oracle.window.skipping.decisions import residuals_without
from mcufit.spec.channel import Signal
from mcufit.tables.notes import counted

_LIMIT_IN_NOISES = 6  # Gaussian noise passes that once in 500 million samples
_LONGEST_SPIKE = 3  # samples
_ISOLATION = 4  # times the largest residual that is left without it; a step or a poor model leaves more
_MOVED_IN_NOISES = 3
_MAD_TO_RMS = 1.4826
_NOISE_SAMPLES = 1 << 16
_NONE_OUT = np.zeros((0, 0), np.int64)
_MOST_SAMPLES = 1 << 22  # in all the windows that are searched


class Spikes(NamedTuple):
    """Of one signal. Sizes are in its unit."""

    rows: Integers  # from 0
    row: int  # of the largest
    largest: float
    moved: float  # the most by which they move the fit at a sample
    limit: Fraction
    skip: int


def _worst(residuals: Floats, pivots: Floats) -> Integers:
    return np.asarray((np.abs(residuals) / np.sqrt(pivots)).argmax(axis=1))


def _noise(basis: Floats, roots: Floats, levels: Floats) -> float:
    """In counts RMS. With its worst sample out, a window's residuals do not carry that one's pull."""
    residuals, pivots = residuals_without(
        basis, levels, _worst(*residuals_without(basis, levels, _NONE_OUT))[:, None]
    )
    usual = float(np.median((np.abs(residuals) / np.sqrt(pivots))[:, roots > 0.5]))
    return max(_MAD_TO_RMS * usual, 0.5) * sqrt(len(basis) / (len(basis) - 1 - basis.shape[1]))


def _spikes_in(fit: WindowFit, recorded: Floats, signal: Signal, reference: WindowReference) -> Spikes | None:
    """Those that stand alone, far out of the noise, and move the fit more than noise does."""
    if len(recorded) < len(reference.columns) or not reference.can_tell:
        return None
    basis, roots = reference.orthonormal
    leverages, length = np.square(basis).sum(axis=1), len(basis)
    most = min(_LONGEST_SPIKE, int((np.sort(leverages)[::-1].cumsum() < float(MOST_LEVERAGE) - 1e-9).sum()))
    if not most or length < basis.shape[1] + 2 * most + 3:
        return None
    is_good = readings(recorded, signal)
    starts = whole_starts(is_good, fit)
    hop = length // 4 // fit.design.window.samples_per_row
    starts = starts[:: max(1, hop, -(-len(starts) * length // _MOST_SAMPLES))]
    if not len(starts):
        return None
    windows = sliding_window_view(np.where(is_good, recorded, 0).astype(np.int64), length)[starts]
    levels = reference.levels(windows) * roots
    noise = _noise(basis, roots, levels[:: -(-levels.size // _NOISE_SAMPLES)])
    first, pivots = residuals_without(basis, levels, _NONE_OUT)
    suspects = np.abs(first).max(axis=1) > _LIMIT_IN_NOISES * noise
    starts, levels, first = starts[suspects], levels[suspects], first[suspects]
    if not len(starts):
        return None
    residuals, places = first, np.zeros((len(starts), 0), np.int64)
    found: dict[int, tuple[float, float, int]] = {}
    for count in range(1, most + 1):
        places = np.column_stack([places, _worst(residuals, pivots)])
        residuals, pivots = residuals_without(basis, levels, places)
        rows = basis[places]
        pulls = np.take_along_axis(first, places, axis=1)[:, :, None]
        distances = np.linalg.solve(np.eye(count) - rows @ rows.transpose(0, 2, 1), pulls)
        least, moves = np.abs(distances).min(axis=(1, 2)), (rows * distances).sum(axis=1)
        # At an end of the window, a step would pass for a spike.
        is_inside = ((places >= most) & (places < length - most)).all(axis=1)
        stands_out = least > np.maximum(2 * _LIMIT_IN_NOISES * noise, _ISOLATION * np.abs(residuals).max(axis=1))
        for k in np.flatnonzero(
            is_inside & stands_out & (np.linalg.norm(moves, axis=1) > _MOVED_IN_NOISES * noise)
        ):
            moved = float(np.abs(basis @ moves[k]).max())
            for place, distance in zip(places[k].tolist(), distances[k, :, 0].tolist(), strict=True):
                found[int(starts[k]) + place] = abs(distance) / roots[place], moved, count
    if not found:
        return None
    unit, (sizes, moved_by, counts) = float(reference.count), zip(*found.values(), strict=True)
    limit = round_up(Fraction(_LIMIT_IN_NOISES * noise) * reference.count, 2)
    row = list(found)[int(np.argmax(sizes))]
    return Spikes(np.array(sorted(found)), row, max(sizes) * unit, max(moved_by) * unit, limit, max(counts))


def advice_on_spikes(definitions: Definitions, counts: Counts, every: int) -> list[str]:
    """For a spec that has no `outlier`, and could have. The recording has one row in `every` of its file's."""
    fit = definitions.fit
    signals, skip = fit.signals, fit.design.window.skip
    if (
        fit.design.window.outlier
        or fit.model_parameters
        or any("frequency(" in each.expression for each in fit.outputs)
    ):
        return []
    found = {
        name: spikes
        for (name, signal), recorded in zip(signals.items(), recorded_frames(fit, counts).T, strict=True)
        if (spikes := _spikes_in(fit, recorded, signal, definitions.usual_reference(name)))
    }
    if not found:
        return []
    sentences = []
    for name, each in found.items():
        largest, moved = (
            figure(round_up(Fraction(size), 2), signals[name].unit) for size in (each.largest, each.moved)
        )
        row = each.row // fit.design.window.samples_per_row * every + 1
        sentences += [
            f"{name or 'The recording'} has at least {counted(len(each.rows), 'spike')}, of up to {largest}",
            f"(row {row:,}). That moves the fit by up to {moved}, and the outputs with it.",
        ]
    limits = ", ".join(f"{name} = {decimal(each.limit, 12)}" for name, each in found.items())
    keys = f"outlier = {decimal(found[''].limit, 12) if '' in found else f'{{ {limits} }}'}"
    if (needed := max(each.skip for each in found.values())) > skip:
        keys = f"skip = {needed} and {keys}"
    return [f"{' '.join(sentences)} To leave them out, set {keys} in [window]."]
