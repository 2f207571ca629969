"""The plan: out = (M·(B·y) + c) >> s, in integers. It fixes every bit of a result, for every core."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

from mcufit.exact.interval import Interval
from mcufit.exact.types import INT32, INT64, IntType
from mcufit.fits.window.solve import Row
from mcufit.fits.window.structure import polynomial_degree
from mcufit.spec.channel import Channel


@dataclass(frozen=True)
class Demand:
    """What an output must achieve. With no resolution, its scale is a power of two."""

    name: str
    row: Row
    max_error: Fraction
    resolution: Fraction | None = None
    added_error: Fraction = Fraction(0)  # that its field has on top of `max_error`


@dataclass(frozen=True)
class Sum:
    """A row of B: the exact integer start + Σ weights[i] · y[i]. It may wrap on the way, but ends in `span`."""

    name: str
    weights: tuple[int, ...]
    start: int
    span: Interval
    rounded: bool = False  # the weights only approximate a row
    dropped: int = 0  # low bits, which every mix takes as zeros

    @property
    def type(self) -> IntType:
        return INT32 if INT32.holds(*self.span) else INT64

    @property
    def wide(self) -> bool:
        return self.type is INT64

    @cached_property
    def degree(self) -> int | None:
        """Its degree as a polynomial in the sample's index, if it is one."""
        return polynomial_degree(self.weights)


@dataclass(frozen=True)
class Linear:
    """A row of M: the integer (Σ multiplier · sum + constant) >> shift, which stands for itself × scale."""

    name: str
    row: Row
    products: tuple[tuple[int, Sum], ...]
    constant: int
    shift: int
    scale: Fraction
    span: Interval
    error: Fraction  # proven, in physical units

    @property
    def type(self) -> IntType:
        return INT32 if INT32.holds(*self.span) else INT64

    @cached_property
    def weights(self) -> list[int]:
        """This row of M·B."""
        return combined(self.products)

    @property
    def start(self) -> int:
        return self.constant + sum(multiplier * total.start for multiplier, total in self.products)


def combined(products: Sequence[tuple[int, Sum]]) -> list[int]:
    """The weight on each sample in Σ multiplier · sum."""
    scaled = [[multiplier * weight for weight in total.weights] for multiplier, total in products]
    return list(map(sum, zip(*scaled, strict=True)))


def distinct_sums(linears: Iterable[Linear]) -> tuple[Sum, ...]:
    """The sums that these outputs need, each once."""
    return tuple({total.name: total for linear in linears for _, total in linear.products}.values())


def merged(linears: Iterable[Linear]) -> Iterator[Linear]:
    """The same integers, from a sum that is there already wherever one has equal or opposite weights."""
    known: dict[tuple[tuple[int, ...], int], Sum] = {}
    for linear in linears:
        products, constant = [], linear.constant
        for multiplier, total in linear.products:
            opposite = None if total.dropped else known.get((tuple(-weight for weight in total.weights), 0))
            shared = opposite or known.setdefault((total.weights, total.dropped), total)
            products.append((-multiplier if opposite else multiplier, shared))
            constant += multiplier * total.start - products[-1][0] * shared.start
        yield replace(linear, products=tuple(products), constant=constant)


def plainly_named(linears: Sequence[Linear]) -> tuple[Linear, ...]:
    """The planners end the names that they make up with `_`, to keep them from users'. Here it goes if it can."""
    names = {total.name for total in distinct_sums(linears)}
    plain = {name: name.removesuffix("_") for name in names if name.removesuffix("_") not in names}
    sums = {each.name: replace(each, name=plain.get(each.name, each.name)) for each in distinct_sums(linears)}
    return tuple(
        replace(linear, products=tuple((factor, sums[total.name]) for factor, total in linear.products))
        for linear in linears
    )


@dataclass(frozen=True)
class WindowPlan:
    """All the integer arithmetic of a window's linear outputs."""

    signal: Channel
    length: int
    stride: int
    linears: tuple[Linear, ...]

    @cached_property
    def sums(self) -> tuple[Sum, ...]:
        """The rows of B, each once."""
        return distinct_sums(self.linears)

    @property
    def degree(self) -> int | None:
        """The highest degree among the sums, if all of them are polynomials."""
        degrees = [total.degree for total in self.sums]
        return None if None in degrees else max(filter(None, degrees), default=0)
