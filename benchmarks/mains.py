"""Made-up mains with known figures, and how far a meter's readings lie from them."""

from collections.abc import Callable, Sequence
from math import sqrt, tau
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

FRAMES, RATE, NOMINAL, CALLS = 96, 2400, 50.0, 5
_COUNTS = np.array([0.2, 0.02])  # volts and amperes in one
_MODELLED, _UNMODELLED = np.array([3, 5, 7]), (9, 11, 13)

Frames = NDArray[np.int16]


class Reading(NamedTuple):
    hz: float
    volts: float
    amps: float
    watts: float
    vars: float


Meter = Callable[[Frames, float], Reading]
"""Reads one window's interleaved counts, given the last frequency."""


class Mains(NamedTuple):
    """Consecutive windows of one steady load, and the truth about it."""

    windows: Frames
    truth: Reading


def drawn(random: np.random.Generator, unmodelled: float = 0.0, volts: float = 230, amps: float = 15) -> Mains:
    """From 45 to 55 Hz, at any phase and lag, with 3 % of harmonics in the voltage and 35 % in the current.

    Both also get the share `unmodelled` of one harmonic that the meter's model lacks.
    """
    hz, orders = random.uniform(45, 55), np.array([1, *_MODELLED, random.choice(_UNMODELLED)])
    shares = random.uniform(size=(2, len(_MODELLED))) / _MODELLED
    shares *= np.array([[0.03], [0.35]]) / np.linalg.norm(shares, axis=1, keepdims=True)
    sizes = np.column_stack([[1, 1], shares, [unmodelled] * 2]) * [[volts], [amps]]
    voltage, current = phasors = sizes * np.exp(1j * random.uniform(0, tau, sizes.shape))
    waves = np.exp(1j * tau * hz * np.outer(np.arange(CALLS * FRAMES) / RATE, orders))
    counts = np.rint(sqrt(2) * (waves @ phasors.T).real / _COUNTS).astype(np.int16)
    power = voltage * current.conj()
    truth = Reading(hz, *np.linalg.norm(sizes, axis=1), power.sum().real, power[0].imag)
    return Mains(counts.reshape(CALLS, -1), truth)


def locked(meter: Meter, mains: Mains) -> Reading:
    """The last reading, from a start at the nominal frequency."""
    reading = Reading(NOMINAL, 0, 0, 0, 0)
    for frames in mains.windows:
        reading = meter(frames, reading.hz)
    return reading


def worst_errors(meter: Meter, cases: Sequence[Mains]) -> Reading:
    """In mHz, and in per cent: of itself for an RMS, and of the apparent power for a power."""
    read, truth = np.array([locked(meter, each) for each in cases]), np.array([each.truth for each in cases])
    apparent = truth[:, 1] * truth[:, 2]
    wholes = np.column_stack([np.full(len(cases), 0.1), truth[:, 1:3], apparent, apparent])
    return Reading(*(100 * np.abs(read - truth) / wholes).max(axis=0))
