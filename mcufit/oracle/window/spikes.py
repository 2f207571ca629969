"""Finds spikes in a recording, and words the advice to leave them out."""

from collections.abc import Iterator
from fractions import Fraction
from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mcufit.batch import Flags, Floats, Integers, readings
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
from mcufit.spec.window import MAX_SKIP
from mcufit.tables.notes import counted

_LIMIT_IN_NOISES = 6  # Gaussian noise passes that once in 500 million samples
_LONGEST_SPIKE = 3  # samples
_ISOLATION = 4  # times the largest residual that is left without it; a step or a poor model leaves more
_MOVED_IN_NOISES = 3
_MAD_TO_RMS = 1.4826
_STRETCH = 1024  # residuals that one estimate of the noise is made from
_FLICKERS = 16  # fewer may be spikes that are alike, on a signal with no noise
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


class _Found(NamedTuple):
    """An entry for each time that a window shows a spike. Sizes are in counts."""

    windows: Integers
    places: Integers
    distances: Floats
    moved: Floats
    scatter: Floats  # the RMS of that window's other residuals


def _noise(residuals: Floats, roots: Floats) -> Floats:
    """For each window: the RMS noise of its stretch of the recording, or of a louder one beside it.

    It comes from the differences of residuals, which a step or a spike's pull hardly changes.
    """
    heavy = np.flatnonzero(roots >= np.median(roots[roots > 0]))
    steps = np.abs(np.diff(residuals[:, heavy] / roots[heavy]))
    size = min(len(steps), -(-_STRETCH // steps.shape[1]))
    count = len(steps) // size
    usual = np.median(steps[: count * size].reshape(count, -1), axis=1) * (_MAD_TO_RMS / sqrt(2))
    loudest = sliding_window_view(np.pad(usual, 1), 3).max(axis=1)
    return np.asarray(loudest[np.minimum(np.arange(len(steps)) // size, count - 1)])


def _resolution(counts: Integers) -> int:
    """The step by which the counts flicker. It is more than 1 if they were shifted up, or rounded in a log."""
    steps = np.abs(np.diff(counts))
    common = max(1, int(np.gcd.reduce(steps)))
    return common if np.count_nonzero(steps == common) >= _FLICKERS else 1


def _is_brief(places: Integers, length: int, beyond: Integers) -> Flags:
    """Whether each place is in a short run of them. A run at an end goes on for `beyond` more samples."""
    is_joined = np.ones((*places.shape, 2), bool)
    run = np.ones(places.shape, np.int64)
    for distance in range(1, _LONGEST_SPIKE + 1):
        neighbours = places[:, :, None] + [-distance, distance]
        outside = np.maximum(-neighbours, neighbours - (length - 1))
        is_out = (neighbours[..., None] == places[:, None, None]).any(axis=3)
        is_joined &= np.where(outside > 0, outside <= beyond[:, None], is_out)
        run += is_joined.sum(axis=2)
    return run <= _LONGEST_SPIKE


def _search(
    basis: Floats, levels: Floats, first: Floats, noise: Floats, beyond: Integers, most: int
) -> Iterator[_Found]:
    """Leaves out the worst samples one by one. They are spikes once they all stand far out of what is left."""
    windows, places = np.arange(len(levels)), np.zeros((len(levels), 0), np.int64)
    residuals, pivots = first, 1 - np.square(basis).sum(axis=1)
    left = np.abs(first).max(axis=1)
    for count in range(1, most + 1):
        is_suspect = left > _LIMIT_IN_NOISES * noise[windows]
        if not is_suspect.any():
            return
        worst = (np.abs(residuals) / np.sqrt(pivots)).argmax(axis=1)
        windows, places = windows[is_suspect], np.column_stack([places, worst])[is_suspect]
        residuals, pivots = residuals_without(basis, levels[windows], places)
        rows, left = basis[places], np.abs(residuals).max(axis=1)
        pulls = first[windows[:, None], places][:, :, None]
        distances = np.linalg.solve(np.eye(count) - rows @ rows.transpose(0, 2, 1), pulls)
        least, moves = np.abs(distances).min(axis=(1, 2)), (rows * distances).sum(axis=1)
        stands_out = least > np.maximum(2 * _LIMIT_IN_NOISES * noise[windows], _ISOLATION * left)
        chosen = np.flatnonzero(stands_out & (np.linalg.norm(moves, axis=1) > _MOVED_IN_NOISES * noise[windows]))
        k, rank = np.nonzero(_is_brief(places[chosen], len(basis), beyond[windows[chosen]]))
        moved, scatter = np.abs(moves[chosen] @ basis.T).max(axis=1), residuals[chosen].std(axis=1)
        at = chosen[k], rank
        yield _Found(windows[at[0]], places[at], np.abs(distances[:, :, 0][at]), moved[k], scatter[k])


def _spikes_in(fit: WindowFit, recorded: Floats, signal: Signal, reference: WindowReference) -> Spikes | None:
    """Those that stand alone, far out of the noise, and move the fit more than noise does."""
    if len(recorded) < len(reference.columns) or not reference.can_tell:
        return None
    window, (basis, roots), is_good = fit.design.window, reference.orthonormal, readings(recorded, signal)
    (length, terms), totals = basis.shape, np.sort(np.square(basis).sum(axis=1))[::-1].cumsum()
    most_skip = min(MAX_SKIP, int((totals < float(MOST_LEVERAGE) - 1e-9).sum()))
    # The samples that are left must be enough to show what the noise is.
    most = min(most_skip, max(_LONGEST_SPIKE, length // 8), (np.count_nonzero(roots) - terms - 3) // 2)
    every_start = whole_starts(is_good, fit, window.skip)
    if most < 1 or not len(every_start):
        return None
    hop = max(1, length // 4 // window.samples_per_row, -(-len(every_start) * length // _MOST_SAMPLES))
    starts = np.union1d(every_start[::hop], every_start[-1:])
    good = np.flatnonzero(is_good)
    filled = np.rint(np.interp(np.arange(len(recorded)), good, recorded[good])).astype(np.int64)
    levels = reference.levels(sliding_window_view(filled, length)[starts]) * roots
    first = residuals_without(basis, levels, _NONE_OUT)[0]
    noise = np.maximum(_noise(first, roots), _resolution(filled[good]) / 2)
    # At an end of a window, a step would pass for a spike. But a recording's first sample may be one on its own.
    beyond = np.full((len(starts), 2), 0 if window.grid else _LONGEST_SPIKE)
    beyond[starts == 0, 0] -= not window.grid
    if not (rounds := list(_search(basis, levels, first, noise, beyond, most))):
        return None
    found = _Found(*map(np.concatenate, zip(*rounds, strict=True)))
    found = _Found(*(each[is_good[starts[found.windows] + found.places]] for each in found))
    if not len(rows := starts[found.windows] + found.places):
        return None
    is_out = ~is_good
    is_out[rows] = True
    out = np.concatenate([[0], is_out.cumsum()])
    needed = min(most_skip, int((out[every_start + length] - out[every_start]).max()))
    usual = max(np.median(noise), np.median(np.maximum(noise[found.windows], found.scatter)))
    limit = round_up(Fraction(_LIMIT_IN_NOISES * usual) * reference.count, 2)
    unit, sizes = float(reference.count), found.distances / roots[found.places]
    return Spikes(
        np.unique(rows), int(rows[sizes.argmax()]), sizes.max() * unit, found.moved.max() * unit, limit, needed
    )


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
