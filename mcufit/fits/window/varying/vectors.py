"""What is computed from each signal's samples, before any word is chosen. All of it is in counts.

Every vector but `One` is linear in the samples less their centre: the mean, rounded, in a model with an
intercept, and otherwise the count at which the signal is zero.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from mcufit.fits.window.varying.expansion import Matrix


@dataclass(frozen=True, eq=False)
class Vector:
    name: str
    meaning: str
    length: int

    @property
    def whole(self) -> "Slice":
        return Slice(self, 0, self.length)

    @property
    def operands(self) -> Sequence["Slice"]:
        return ()


class Slice(NamedTuple):
    vector: Vector
    start: int
    length: int

    def part(self, start: int, length: int) -> "Slice":
        return Slice(self.vector, self.start + start, length)

    @property
    def places(self) -> slice:
        return slice(self.start, self.start + self.length)


class Samples(Vector):
    """Less their centre."""


class One(Vector):
    """The number 1, so that a product can give a function of the parameter alone."""


class Folded(Vector):
    """The same, as the sums and differences of those that are equally far from the middle."""


@dataclass(frozen=True, eq=False)
class WaveSums(Vector):
    """Xᵀy: the samples' total times about √(1 / n), then their sums with each harmonic's cosine and sine.

    The waves have an amplitude of √(2 / n), so that over whole cycles XᵀX is about the identity.
    """

    folded: Folded
    total_factor: Fraction  # a few bits over a power of two
    gram: Matrix
    starts: Matrix  # each harmonic's cosine at the first step
    bends: tuple[Matrix, ...]  # cos(θ) − 1, where a harmonic turns by θ from one sample to the next
    gains: Matrix  # each harmonic's −2**level / sin(θ), which takes its cosine's slope to its sine
    levels: tuple[int, ...]  # they bring the gains to about one size
    turns: tuple[tuple[Fraction, Fraction], ...]  # the least and the most θ / 2π

    @property
    def operands(self) -> Sequence[Slice]:
        return (self.folded.whole,)


@dataclass(frozen=True, eq=False)
class RampSums(Vector):
    """The sums with −j·sin and j·cos of the first of the waves, over 2**shift. j counts half periods."""

    waves: WaveSums
    harmonic: int  # its place among them
    shift: int

    @property
    def operands(self) -> Sequence[Slice]:
        return (self.waves.whole,)


@dataclass(frozen=True, eq=False)
class Product(Vector):
    """matrix · operand + addend. If the whole is M times the samples, `gram` is at least MMᵀ."""

    matrix: Matrix
    operand: Slice
    addend: Slice | None = None
    gram: Matrix | None = None

    @property
    def operands(self) -> Sequence[Slice]:
        return (self.operand, self.addend) if self.addend else (self.operand,)


@dataclass(frozen=True, eq=False)
class VectorSum(Vector):
    """Of a whole vector and a product with it. It has a `gram` as a product does."""

    parts: tuple[Slice, Slice]
    gram: Matrix

    @property
    def operands(self) -> Sequence[Slice]:
        return self.parts


def product(matrix: Matrix, operand: Slice, addend: Slice | None = None, gram: Matrix | None = None) -> Slice:
    return Product(matrix.name, matrix.meaning, matrix.shape[0], matrix, operand, addend, gram).whole


class Owned(NamedTuple):
    """Some of a vector of one signal."""

    signal: str
    entries: Slice


class Dot(NamedTuple):
    left: Owned
    right: Owned


Quadratic = Sequence[tuple[Fraction, Dot]]
"""A weighted sum of dot products."""


def upstream(vector: Vector) -> Iterator[Vector]:
    """All that it is made from, and then itself."""
    for operand in vector.operands:
        yield from upstream(operand.vector)
    yield vector


def stored_matrices(vector: Vector) -> Sequence[Matrix]:
    if isinstance(vector, WaveSums):
        return vector.starts, *vector.bends, vector.gains
    return (vector.matrix,) if isinstance(vector, Product) else ()
