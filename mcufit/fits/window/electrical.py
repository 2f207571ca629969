"""Solve: the rows from which power and frequency are made. docs/signals.md derives them."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from flint import arb, arb_mat, ctx

from mcufit.errors import McufitError
from mcufit.exact import normal
from mcufit.exact.real import midpoint, rational
from mcufit.fits.window.design import Design
from mcufit.fits.window.nonlinear.squares import (
    alternating_square,
    centred,
    coefficient_rows,
    corrected_variance,
    rows_of,
)
from mcufit.fits.window.solve import Row
from mcufit.spec.channel import Channel

_UNSEEN = Fraction(1, 1 << 120)  # an eigenvalue that the covariance's own error covers


class Side(NamedTuple):
    """One signal, and the model at its delay."""

    design: Design
    signal: Channel


def require_fundamental(design: Design, function: str) -> None:
    """Refuse a model that has none."""
    if 1 not in design.orders:
        cure = "Fit it, as in harmonics = { frequency = 50, orders = [1, 3, 5] }."
        raise McufitError(f"{function}() needs the fundamental, harmonic 1", cure)


def _waves(design: Design) -> tuple[Any, Any]:
    """The harmonics' columns, and the weights of their coefficients, each as a matrix's rows."""
    columns, chosen = design.columns(), [k for k, term in enumerate(design.terms) if term.frequency]
    every = coefficient_rows(design, columns).tolist()
    return arb_mat([columns[k] for k in chosen]), arb_mat([every[k] for k in chosen])


def power_rows(v: Side, i: Side) -> tuple[dict[str, Row], dict[str, Row]]:
    """power = the samples' covariance + Σ v's coefficient · a row on i + Σ i's coefficient · a row on v.

    Each row is under its coefficient's name. They are small near whole cycles, and zeros are left out.
    """
    names, length = [term.name for term in v.design.terms if term.frequency], v.design.window.length

    def named(rows: Any, signal: Channel) -> dict[str, Row]:
        pairs = zip(names, rows.tolist(), strict=True)
        return {name: row for name, weights in pairs for row in rows_of([weights], signal)}

    def compute() -> tuple[dict[str, Row], dict[str, Row]]:
        (v_waves, v_weights), (i_waves, i_weights) = _waves(v.design), _waves(i.design)
        v_means, i_means = (centred(waves) * (arb(1) / length) for waves in (v_waves, i_waves))
        on_v = i_means * v_waves.transpose() * v_weights - i_means
        return named(i_weights * arb(0.5) - v_means, i.signal), named(on_v, v.signal)

    return normal.rigorously(compute) if names else ({}, {})


def paired_rows(v: Side, i: Side) -> list[tuple[int, Row, Row]]:
    """power = the samples' covariance + Σ ± a row on v · a row on i, where the rows of rms() can serve."""
    square = alternating_square(*v)
    if v.design.delay != i.design.delay or v.design.window.skip or not (square.is_plain and square.minus):
        return []
    left, right = (corrected_variance(*side, _UNSEEN) for side in (v, i))
    if not (left and right):
        return []
    sides = {1: (left.square.plus, right.square.plus), -1: (left.square.minus, right.square.minus)}
    return [(sign, *pair) for sign, rows in sides.items() for pair in zip(*rows, strict=True)]


class FrequencyStep(NamedTuple):
    """The step is size · drift / ‖size‖², for two vectors of two rows. ‖size‖ is at least rms(1)."""

    size: Sequence[Row]
    drift: Sequence[Row]
    mixes: Sequence[Sequence[Fraction]]  # each row of `size`, very nearly, as multiples of cos1 and sin1


def require_frequency(design: Design) -> None:
    """Refuse a model in which a step of the frequency has no meaning."""
    require_fundamental(design, "frequency")
    if design.ridge:
        raise McufitError("frequency() needs the least-squares fit, which ridge shrinks", "Remove ridge.")
    if design.window.length < len(design.terms) + 2:
        raise _explained()


def _explained() -> McufitError:
    return McufitError(
        "the model's terms already explain a change of frequency", "Use more samples or fewer terms."
    )


def frequency_step(design: Design, signal: Channel) -> FrequencyStep:
    require_frequency(design)
    places = [[term.name for term in design.terms].index(name) for name in ("cos1", "sin1")]
    frequency, middle = design.terms[places[0]].frequency, design.window.landmarks["middle"] + design.delay
    assert frequency

    def compute() -> FrequencyStep:
        columns, weights = design.columns(), design.weights()
        coefficients = coefficient_rows(design, columns)
        # About the window's middle the rows are even or odd, and so take half the multiplies.
        sine, cosine = arb.sin_cos_pi_fmpq(rational(2 * frequency * middle))
        turn = arb_mat([[cosine, sine], [-sine, cosine]])
        angles = [2 * arb.pi() * rational(time - middle) for time in design.times]
        along, across = (turn * arb_mat([columns[k] for k in places])).tolist()
        slopes = arb_mat([_products(angles, [-each for each in across]), _products(angles, along)])
        unexplained = slopes - slopes * coefficients.transpose() * arb_mat(columns)
        weighted = arb_mat([_products(row, weights) for row in unexplained.tolist()]) if weights else unexplained
        gram = weighted * unexplained.transpose()
        if not gram.det() > 0:
            if ctx.prec < normal.PRECISIONS[-1]:
                raise normal.ImpreciseError
            raise _explained()
        # Twice the lesser eigenvalue. Any scale would give the same step, so an estimate will do.
        gap = ((gram[0, 0] - gram[1, 1]).mid() ** 2 + 4 * gram[0, 1].mid() ** 2).mid().sqrt()
        scale, first = (4 * gram.det() / (gram[0, 0] + gram[1, 1] + gap)).mid(), gram[0, 0].sqrt()
        root = arb_mat([[first, gram[0, 1] / first], [0, gram.det().sqrt() / first]]) * (1 / scale.sqrt())
        size = root * turn * arb_mat([coefficients.tolist()[k] for k in places])
        drift = root.transpose().inv() * weighted * (1 / scale)
        mixes = [list(map(midpoint, row)) for row in (root * turn).tolist()]
        return FrequencyStep(rows_of(size.tolist(), signal), rows_of(drift.tolist(), signal), mixes)

    return normal.rigorously(compute)


def _products(left: Sequence[Any], right: Sequence[Any]) -> list[Any]:
    return [a * b for a, b in zip(left, right, strict=True)]
