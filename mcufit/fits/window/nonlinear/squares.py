"""Solve: a mean square as the samples' variance, plus and minus the squares of some linear outputs.

With Q an orthonormal basis of the model's terms and ŷ the fit, ‖y − ŷ‖² = ‖y‖² − ‖Qy‖² + ‖Q(y − ŷ)‖².
The last part is zero unless weights or a ridge move the fit off the plain projection.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from flint import arb, arb_mat, ctx, fmpq

from mcufit.errors import McufitError
from mcufit.exact import normal
from mcufit.exact.real import rational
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

    @property
    def rows(self) -> tuple[Row, ...]:
        return (*self.mean, *self.plus, *self.minus)


def residual_square(design: Design, signal: Channel) -> MeanSquare:
    """Σr² / n."""

    def compute() -> MeanSquare:
        length, centred = design.window.length, design.terms[0].power == 0
        columns = design.columns()
        basis = _orthonormal(columns)
        mean = [] if centred else [[arb(1) / length] * length]
        missed = []
        if design.ridge or design.window.weights is not None:
            missed = (basis - basis * arb_mat(columns).transpose() * _coefficients(design, columns)).tolist()
        # With an intercept the basis starts with the mean, which the variance has already lost.
        return MeanSquare(_rows(mean, signal), _rows(missed, signal), _rows(basis.tolist()[centred:], signal))

    return normal.rigorously(compute)


def alternating_square(design: Design, signal: Channel) -> MeanSquare:
    """All that is not DC: A² / 2 for each harmonic, and the variance of what they leave."""
    chosen = [k for k, term in enumerate(design.terms) if term.frequency]

    def compute() -> MeanSquare:
        columns = design.columns()
        waves = [columns[k] for k in chosen]
        basis = arb_mat(_orthonormal([[fmpq(1)] * design.window.length, *waves]).tolist()[1:])
        every = _coefficients(design, columns).tolist()
        coefficients = arb_mat([every[k] for k in chosen])
        missed = basis - basis * arb_mat(waves).transpose() * coefficients
        plus = _rows([*missed.tolist(), *(coefficients * (1 / arb(2).sqrt())).tolist()], signal)
        added, taken = (
            {identity(row, signal): row for row in rows} for rows in (plus, _rows(basis.tolist(), signal))
        )
        # Over whole cycles these cancel, and only the variance is left.
        kept = list(plus)
        for key in added.keys() & taken.keys():
            kept.remove(added[key])
        return MeanSquare((), tuple(kept), tuple(row for key, row in taken.items() if key not in added))

    return normal.rigorously(compute) if chosen else MeanSquare()


def _orthonormal(columns: Sequence[Sequence[Any]]) -> Any:
    """Rows whose outputs' squares add up to the mean square of the samples' projection on the columns."""
    matrix, length = arb_mat(columns), len(columns[0])
    gram = (matrix * matrix.transpose()).tolist()
    inverse: list[list[arb]] = []  # of the Cholesky factor, a row at a time
    for k, overlaps in enumerate(gram):
        parts = [sum((a * b for a, b in zip(row, overlaps, strict=True)), arb(0)) for row in inverse]
        pivot = overlaps[k] - sum((part * part for part in parts), arb(0))
        if not pivot > 0:
            if ctx.prec < normal.PRECISIONS[-1]:
                raise normal.ImpreciseError
            raise McufitError("this needs terms that are independent even without ridge", "Remove a term.")
        row = [
            arb(j == k) - sum((p * r[j] for p, r in zip(parts, inverse, strict=True)), arb(0))
            for j in range(len(gram))
        ]
        inverse.append([entry / pivot.sqrt() for entry in row])
    return arb_mat(inverse) * matrix * (1 / arb(length).sqrt())


def _coefficients(design: Design, columns: Sequence[Sequence[Any]]) -> Any:
    """Each coefficient's weight on each sample."""
    weights = design.weights() or [fmpq(1)] * design.window.length
    weighted = arb_mat([[x * w for x, w in zip(column, weights, strict=True)] for column in columns])
    penalties = normal.diagonal([rational(0 if term.power == 0 else design.ridge) for term in design.terms])
    gram = weighted * arb_mat(columns).transpose() + penalties
    return normal.solve(gram, weighted, [term.name for term in design.terms])


def _rows(rows: Iterable[Sequence[arb]], signal: Channel) -> tuple[Row, ...]:
    """Those that are not zero, as weights per count."""
    kept = (row for row in rows if not all(abs(weight) < _NEGLIGIBLE for weight in row))
    return tuple(per_count(arb_mat([row]), fmpq(0), signal) for row in kept)
