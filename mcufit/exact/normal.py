"""The normal equations, solved exactly or in ball arithmetic. Every kind of fit on the host uses this."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from flint import arb, arb_mat, ctx, fmpq, fmpq_mat

from mcufit.errors import McufitError
from mcufit.exact.real import Real

Matrix = fmpq_mat | arb_mat
T = TypeVar("T")

PRECISIONS = (256, 1024, 4096)


class ImpreciseError(Exception):
    """The balls grew too wide at this precision."""


class SingularError(McufitError):
    """Some terms depend on each other, so the fit has no single answer."""

    def __init__(self, terms: Sequence[str], *, proven: bool) -> None:
        if len(terms) == 1:
            cause = f"the model is singular: the term {terms[0]} is zero at every sample"
        else:
            cause = f"the model is singular: the terms {', '.join(terms)} depend on each other"
        super().__init__(cause, f"Remove {terms[-1]}, or set ridge to a small positive number.")
        self.terms = tuple(terms)
        self.proven = proven


@dataclass(frozen=True)
class Condition:
    """The 2-norm condition number of XᵀX as given, and with X's columns scaled to unit length."""

    given: float
    scaled: float


def rigorously(compute: Callable[[], T]) -> T:
    """Run `compute` at rising precision until it is sure of its result, or of singularity."""
    for bits in PRECISIONS:
        try:
            with ctx.workprec(bits):
                return compute()
        except SingularError as error:
            if error.proven or bits == PRECISIONS[-1]:
                raise
        except ImpreciseError:
            continue
    raise McufitError(
        f"the model is too ill-conditioned for {PRECISIONS[-1]}-bit arithmetic",
        "Use fewer terms, or set ridge.",
    )


def matrix(rows: Sequence[Sequence[Real]]) -> Any:
    """An exact matrix if every entry is rational, and otherwise one of balls."""
    exact = all(isinstance(entry, fmpq) for row in rows for entry in row)
    kind: Any = fmpq_mat if exact else arb_mat
    return kind(rows)


def solve(gram: Any, right: Any, terms: Sequence[str]) -> Any:
    """gram⁻¹ · right, where gram is XᵀX with any ridge added, and `terms` names X's columns."""
    try:
        if isinstance(gram, fmpq_mat):
            return gram.solve(right) if isinstance(right, fmpq_mat) else arb_mat(gram.inv()) * right
        scaling = _unit_scaling(gram)
        return scaling * (scaling * gram * scaling).solve(scaling * arb_mat(right))
    except ZeroDivisionError:
        raise SingularError(_dependent(gram, terms), proven=isinstance(gram, fmpq_mat)) from None


def invert(gram: Any, terms: Sequence[str]) -> Any:
    """gram⁻¹."""
    return solve(gram, diagonal([fmpq(1)] * len(terms)), terms)


def inverse_cholesky(gram: Any) -> Any:
    """The lower triangle of balls T for which T · gram · Tᵀ = I. None unless gram is surely positive definite."""
    inverse: list[list[arb]] = []
    for k, overlaps in enumerate(gram.tolist()):
        parts = [sum((a * b for a, b in zip(row, overlaps, strict=True)), arb(0)) for row in inverse]
        pivot = overlaps[k] - sum((part * part for part in parts), arb(0))
        if not pivot > 0:
            return None
        row = [
            arb(j == k) - sum((p * r[j] for p, r in zip(parts, inverse, strict=True)), arb(0))
            for j in range(len(overlaps))
        ]
        inverse.append([entry / pivot.sqrt() for entry in row])
    return arb_mat(inverse)


def diagonal(entries: Sequence[Real]) -> Any:
    """A square matrix with these entries on its diagonal."""
    zero = fmpq(0)
    return matrix([[zero] * i + [entry] + [zero] * (len(entries) - i - 1) for i, entry in enumerate(entries)])


def condition(gram: Matrix, inverse: Matrix) -> Condition:
    """Both condition numbers, to about four digits. They are for reports, and no proof uses them."""
    with ctx.workprec(64):
        forward, backward = arb_mat(gram).mid(), arb_mat(inverse).mid()
        shrink = _unit_scaling(forward)
        grow = diagonal([1 / shrink[i, i] for i in range(shrink.nrows())])
        given = _spectral_norm(forward) * _spectral_norm(backward)
        scaled = _spectral_norm(shrink * forward * shrink) * _spectral_norm(grow * backward * grow)
    return Condition(*(min(float(value), sys.float_info.max) for value in (given, scaled)))


def _spectral_norm(symmetric: Any, squarings: int = 16) -> Any:
    # The trace of a high power is dominated by the largest eigenvalue.
    for _ in range(squarings):
        symmetric = (symmetric * symmetric).mid()
    return symmetric.trace().root(1 << squarings)


def _unit_scaling(gram: Any) -> Any:
    lengths = [gram[i, i] for i in range(gram.nrows())]
    return diagonal([length.rsqrt().mid() if length > 0 else arb(1) for length in lengths])


def _dependent(gram: Any, terms: Sequence[str]) -> list[str]:
    """The first term that is a combination of earlier ones, after those earlier ones."""
    if isinstance(gram, fmpq_mat):
        reduced, rank = gram.rref()
        last = next((i for i in range(rank) if reduced[i, i] == 0), rank)
        return [terms[i] for i in range(last) if reduced[i, last] != 0] + [terms[last]]
    rows = gram.tolist()
    for last in range(len(terms)):
        if not rows[last][last] > 0:
            return [terms[i] for i in range(last) if not rows[i][last].contains(0)] + [terms[last]]
        pivot = [entry / rows[last][last] for entry in rows[last]]
        rows = [[a - row[last] * b for a, b in zip(row, pivot, strict=True)] for row in rows]
        rows[last] = pivot
    raise ImpreciseError
