"""What a linear output does to a sine wave."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise

import numpy as np

from mcufit.tables.column import Floats

_POINTS_A_LOBE = 16
_LEAST_POINTS = 1024


def frequency_response(times: Sequence[Fraction], weights: Floats) -> tuple[Floats, Floats]:
    """Frequencies, and |Σ w·exp(-2πi·f·t)| at each for every row of weights. The times must span something.

    Even times go up to half the sample rate. Uneven ones go to half the mean rate, or as far as the points
    resolve the lobes.
    """
    span, steps = float(times[-1] - times[0]), len(times) - 1
    if len({later - earlier for earlier, later in pairwise(times)}) == 1:
        size = max(2 * _LEAST_POINTS, _POINTS_A_LOBE * len(times))
        return np.fft.rfftfreq(size) * steps / span, np.abs(np.fft.rfft(weights, size))
    places = np.array([float((time - times[0]) / (times[-1] - times[0])) for time in times])
    cycles = np.linspace(0, min(steps / 2, _LEAST_POINTS / _POINTS_A_LOBE), _LEAST_POINTS + 1)
    gains = [np.abs(weights @ np.exp(-2j * np.pi * each * places)) for each in cycles]
    return cycles / span, np.column_stack(gains)
