"""Windows to test with: extremes, worst cases, bad samples and seeded random ones."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcufit.batch import Flags, readings
from mcufit.fits.window.plan import Linear, distinct_sums
from mcufit.fits.window.rounding import residues
from mcufit.spec.channel import Channel

BAD_SAMPLES = "bad samples"
Windows = NDArray[np.int64]
"""One window of counts in each row."""
Frames = NDArray[np.int64]
"""Counts whose last two axes are a window's frames, and the signals of each."""
Parameters = NDArray[np.int64]
"""For each window, a row with a count for each parameter."""


def good_frames(frames: NDArray[Any], signals: Mapping[str, Channel]) -> Flags:
    """Which of them hold only readings."""
    return np.asarray(np.all([readings(frames[..., k], each) for k, each in enumerate(signals.values())], axis=0))


def made_frames(counts: NDArray[Any], signals: Mapping[str, Channel]) -> Frames:
    return np.stack([made_valid(counts[..., k], each) for k, each in enumerate(signals.values())], axis=-1)


def middle_of(channel: Channel) -> int:
    return int(made_valid(np.array((channel.low + channel.high) / 2), channel))


def valid_ends(signal: Channel) -> tuple[int, int]:
    return signal.reading_near(signal.low), signal.reading_near(signal.high)


def made_valid(counts: NDArray[np.generic], signal: Channel) -> Windows:
    """The nearest counts in range, with any `missing` one replaced."""
    low, high = valid_ends(signal)
    clipped = np.clip(np.rint(counts), low, high).astype(np.int64)
    return np.where(readings(clipped, signal), clipped, low)


def worst_cases(linear: Linear, signal: Channel, random: np.random.Generator, tries: int) -> Windows:
    """The two windows that come closest to the bound, one on each side.

    The weights' error peaks at a corner of the range. Windows beside it are tried for the worst final rounding.
    """
    step = linear.scale / (1 << linear.shift)
    numerators, denominator = residues(linear.row, linear.weights, step)
    residue = np.array([numerator / (denominator << linear.shift) for numerator in numerators])
    products = [(multiplier, np.array(total.weights, object), total) for multiplier, total in linear.products]
    low, high = valid_ends(signal)
    found = []
    for side in (1, -1):
        upward = side * residue > 0
        corner = np.where(upward, high, low)
        places = random.integers(0, len(corner), (tries, 3))
        moves = random.integers(0, min(high - low, 3 * 16) // 3 + 1, (tries, 3)) * np.where(upward, -1, 1)[places]
        moves[0] = 0
        whole, kept = linear.constant, linear.constant
        for multiplier, weights, total in products:
            sums = total.start + weights @ corner.astype(object) + (weights[places] * moves.astype(object)).sum(1)
            whole, kept = whole + multiplier * sums, kept + multiplier * (sums >> total.dropped << total.dropped)
        dropped = np.array((whole - (kept >> linear.shift << linear.shift)) / (1 << linear.shift), float)
        best = np.argmax(side * ((residue[places] * moves).sum(axis=1) - dropped))
        np.add.at(corner, places[best], moves[best])
        found.append(corner)
    return made_valid(np.array(found), signal)


def side_by_side(labelled: Sequence[Mapping[str, Windows]], seed: int) -> dict[str, Frames]:
    """From each signal's windows to frames. Each meets its like in the others, and extremes meet at random too."""
    random, found = np.random.default_rng(seed), {}
    for label in dict.fromkeys(label for own in labelled for label in own):
        own = [each.get(label, each["random"]) for each in labelled]
        rows = np.arange(max(map(len, own)))
        alike = np.stack([windows[rows % len(windows)] for windows in own], axis=-1)
        if label == BAD_SAMPLES:  # in one signal at a time
            usual = np.stack([each["random"][rows % len(each["random"])] for each in labelled], axis=-1)
            spoilt = [np.where(np.arange(len(own)) == k, alike, usual) for k in range(len(own))]
            found[label] = np.vstack(spoilt)
        elif label == "extremes" and len(own) > 1:
            shuffled = np.stack([random.permutation(alike[..., k]) for k in range(len(own))], axis=-1)
            found[label] = np.vstack([alike, shuffled])
        else:
            found[label] = alike
    return found


def labelled_windows(
    signal: Channel, length: int, linears: Sequence[Linear], seed: int
) -> Iterator[tuple[str, Windows]]:
    """Every kind of test window, with its label."""
    random = np.random.default_rng(seed)
    low, high = valid_ends(signal)
    index = np.arange(length)

    masks = [index < 0, index % 2 == 0, index < length // 2, index == 0, index == length - 1]
    masks += [np.array(total.weights, object) > 0 for total in distinct_sums(linears)]
    masks += [np.array(linear.row.numerators, object) > 0 for linear in linears]
    ramp = np.linspace(low, high, length)
    shapes = [np.where(masks, high, low), np.where(masks, low, high), ramp, ramp[::-1]]
    yield "extremes", made_valid(np.vstack([*shapes, np.full(length, (low + high) // 2)]), signal)
    if linears:
        yield "worst cases", np.vstack([worst_cases(linear, signal, random, 2048) for linear in linears])

    count = max(4, min(64, 8192 // length))
    uniform = random.integers(low, high, (count, length), endpoint=True)
    corners = random.choice([low, high], (count, length))
    spread = (high - low) * 2.0 ** random.uniform(-14, -1, (count, 1))
    noisy = random.uniform(low, high, (count, 1)) + spread * random.normal(size=(count, length))
    yield "random", made_valid(np.vstack([uniform, corners, noisy]), signal)

    c_type = signal.c_type
    if refused := set(signal.refused_counts):
        others = random.integers(c_type.low, c_type.high, 4, endpoint=True).tolist()
        refused |= {count for count in others if not signal.accepts(count)}
        inner = random.permutation(length)[:28].tolist()
        places = sorted({*index[:2].tolist(), *index[-2:].tolist(), *inner})
        cases = [(place, bad_count) for place in places for bad_count in sorted(refused)]
        bad = made_valid(random.integers(low, high, (len(cases), length), endpoint=True), signal)
        for window, (place, bad_count) in zip(bad, cases, strict=True):
            window[place] = bad_count
        yield BAD_SAMPLES, bad
