"""Solve: a mean square as the samples' variance, plus and minus the squares of some linear outputs.

With Q an orthonormal basis of the model's terms and ŷ the fit, ‖y − ŷ‖² = ‖y‖² − ‖Qy‖² + ‖Q(y − ŷ)‖².
The last part is zero unless weights or a ridge move the fit off the plain projection.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from flint import acb_mat, arb, arb_mat, ctx, fmpq

from mcufit.errors import McufitError
from mcufit.exact import normal
from mcufit.exact.real import midpoint, rational
from mcufit.exact.scale import root_above
from mcufit.fits.window.design import Design
from mcufit.fits.window.nonlinear.hidden import identity
from mcufit.fits.window.solve import Row, per_count
from mcufit.spec.channel import Channel

_NEGLIGIBLE = arb(2) ** -160


@dataclass(frozen=True)
class MeanSquare:
    """variance + mean² + Σ plus² − Σ minus², in physical units. `mean` has one row or none."""

    mean: tuple[Row, ...] = ()
    plus: tuple[Row, ...] = ()
    minus: tuple[Row, ...] = ()
    is_plain: bool = False  # what it adds to the variance is a quadratic form in the harmonics' coefficients

    @property
    def rows(self) -> tuple[Row, ...]:
        return (*self.mean, *self.plus, *self.minus)


def residual_square(design: Design, signal: Channel) -> MeanSquare:
    """Σr² / n."""

    def compute() -> MeanSquare:
        length, has_mean = design.window.length, design.terms[0].power == 0
        columns = design.columns()
        basis = _orthonormal(columns)
        mean = [] if has_mean else [[arb(1) / length] * length]
        missed = []
        if design.ridge or design.window.weights is not None:
            missed = (basis - basis * arb_mat(columns).transpose() * coefficient_rows(design, columns)).tolist()
        # With an intercept the basis starts with the mean, which the variance has already lost.
        return MeanSquare(
            rows_of(mean, signal), rows_of(missed, signal), rows_of(basis.tolist()[has_mean:], signal)
        )

    return normal.rigorously(compute)


def alternating_square(design: Design, signal: Channel) -> MeanSquare:
    """All that is not DC: A² / 2 for each harmonic, and the variance of what they leave."""
    chosen = [k for k, term in enumerate(design.terms) if term.frequency]

    def compute() -> MeanSquare:
        columns = design.columns()
        waves = [columns[k] for k in chosen]
        basis = arb_mat(_orthonormal([[fmpq(1)] * design.window.length, *waves]).tolist()[1:])
        every = coefficient_rows(design, columns).tolist()
        coefficients = arb_mat([every[k] for k in chosen])
        missed = basis - basis * arb_mat(waves).transpose() * coefficients
        plus = rows_of([*missed.tolist(), *(coefficients * (1 / arb(2).sqrt())).tolist()], signal)
        added, taken = (
            {identity(row, signal): row for row in rows} for rows in (plus, rows_of(basis.tolist(), signal))
        )
        # Over whole cycles these cancel, and only the variance is left.
        kept = list(plus)
        for key in added.keys() & taken.keys():
            kept.remove(added[key])
        minus = tuple(row for key, row in taken.items() if key not in added)
        return MeanSquare((), tuple(kept), minus, is_plain=len(plus) == len(chosen))

    return normal.rigorously(compute) if chosen else MeanSquare()


@dataclass(frozen=True)
class Corrected:
    """rms()² from small rows. Their squares are at most `share` of it, and they leave out at most `neglected`."""

    square: MeanSquare
    share: Fraction
    neglected: Fraction


def corrected_variance(design: Design, signal: Channel, negligible: Fraction) -> Corrected | None:
    """Of a plain `alternating_square`, where the window is near enough to whole cycles for this to help.

    With z the harmonics' RMS components, rms()² = variance + zᵀMz, and ‖z‖ ≤ rms(). Over whole cycles M is zero.
    Each eigenvector of M gives a row, but for those whose eigenvalue is `negligible`.
    """
    chosen = [k for k, term in enumerate(design.terms) if term.frequency]

    def compute() -> Corrected | None:
        columns, size = design.columns(), len(chosen)
        waves, every = arb_mat([columns[k] for k in chosen]), coefficient_rows(design, columns).tolist()
        form = normal.diagonal([fmpq(1)] * size) - centred(waves) * waves.transpose() * (arb(2) / waves.ncols())
        vectors = _eigenvectors(form)
        values = [(vectors * form * vectors.transpose())[k, k].mid() for k in range(size)]
        kept = [k for k in range(size) if abs(midpoint(values[k])) > negligible]
        rows = [arb_mat([vectors.tolist()[k]]) * abs(values[k]).sqrt() for k in kept]
        squares = [row.transpose() * row for row in rows]
        rest = form - sum((each * values[k].sgn() for k, each in zip(kept, squares, strict=True)), form * 0)
        share, neglected = _norm_above(sum(squares, form * 0)), _norm_above(rest)
        if share > Fraction(1, 2) or neglected > size * negligible:
            return None
        components = arb_mat([every[k] for k in chosen]) * (1 / arb(2).sqrt())
        weights = {k: (row * components).entries() for k, row in zip(kept, rows, strict=True)}
        plus, minus = (rows_of((weights[k] for k in kept if sign * values[k] > 0), signal) for sign in (1, -1))
        return Corrected(MeanSquare((), plus, minus), share, neglected)

    return normal.rigorously(compute)


def deviation_gain(design: Design) -> Fraction:
    """The most that the samples' standard deviation can be, over rms().

    It is at most that of the harmonics plus that of the rest, and their coefficients bound the first.
    """

    def compute() -> Fraction:
        waves = arb_mat(
            [column for column, term in zip(design.columns(), design.terms, strict=True) if term.frequency]
        )
        return root_above(1 + 2 * _norm_above(centred(waves) * waves.transpose() * (arb(1) / waves.ncols())))

    return normal.rigorously(compute) if design.orders else Fraction(1)


def _eigenvectors(symmetric: Any) -> Any:
    """As orthonormal rows. They are only estimates, and the proof rests on what they are found to leave."""
    _, right = acb_mat(symmetric).eig(right=True, algorithm="approx")
    columns = right.transpose().tolist()
    largest = [max(column, key=lambda entry: abs(entry).mid()) for column in columns]
    real = [
        [(entry / pivot).real.mid() for entry in column] for column, pivot in zip(columns, largest, strict=True)
    ]
    return (_orthonormal(real) * arb(len(real)).sqrt()).mid()


def _norm_above(symmetric: Any) -> Fraction:
    """A bound on the largest eigenvalue's size: the eighth root of the Frobenius norm of the eighth power."""
    power = symmetric**8
    return midpoint(sum((abs(entry).upper() ** 2 for entry in power.entries()), arb(0)).upper().root(16).upper())


def centred(rows: Any) -> Any:
    """Each row less its mean."""
    means = [sum(row, arb(0)) / len(row) for row in rows.tolist()]
    return arb_mat([[entry - mean for entry in row] for row, mean in zip(rows.tolist(), means, strict=True)])


def _orthonormal(columns: Sequence[Sequence[Any]]) -> Any:
    """Rows whose outputs' squares add up to the mean square of the samples' projection on the columns."""
    matrix, length = arb_mat(columns), len(columns[0])
    if (factor := normal.inverse_cholesky(matrix * matrix.transpose())) is None:
        if ctx.prec < normal.PRECISIONS[-1]:
            raise normal.ImpreciseError
        raise McufitError("this needs terms that are independent even without ridge", "Remove a term.")
    return factor * matrix * (1 / arb(length).sqrt())


def coefficient_rows(design: Design, columns: Sequence[Sequence[Any]]) -> Any:
    """Each coefficient's weight on each sample."""
    weights = design.weights() or [fmpq(1)] * design.window.length
    weighted = arb_mat([[x * w for x, w in zip(column, weights, strict=True)] for column in columns])
    penalties = normal.diagonal([rational(0 if term.power == 0 else design.ridge) for term in design.terms])
    gram = weighted * arb_mat(columns).transpose() + penalties
    return normal.solve(gram, weighted, [term.name for term in design.terms])


def rows_of(rows: Iterable[Sequence[arb]], signal: Channel) -> tuple[Row, ...]:
    """Those that are not zero, as weights per count."""
    kept = (row for row in rows if not all(abs(weight) < _NEGLIGIBLE for weight in row))
    return tuple(per_count(arb_mat([row]), fmpq(0), signal) for row in kept)
