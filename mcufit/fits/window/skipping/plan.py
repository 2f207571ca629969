"""The plan of a refit: the integers that leave samples out. It fixes every bit, and every decision."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from mcufit.exact.interval import Interval
from mcufit.fits.window.skipping.bounds import Arithmetic
from mcufit.spec.channel import Channel

Table = tuple[tuple[int, ...], ...]
"""Rows of fractions, with an entry for each coordinate."""


class Levels(NamedTuple):
    """A signal's counts as the refit takes them: (count << bits) − offset, which stands for count − centre."""

    channel: Channel
    bits: int
    centre: Fraction

    @property
    def offset(self) -> int:
        return round(self.centre * (1 << self.bits))

    @property
    def step(self) -> Fraction:
        """In the signal's unit."""
        return abs(self.channel.scale) / (1 << self.bits)


class Differences(NamedTuple):
    """A polynomial fit from one sample to the next, by additions. Row j gives its difference of order j."""

    rows: Table


class ShortProducts(NamedTuple):
    """A fit from the high bits of Q and of the coordinates. Their products wrap in 32 bits, unless `shift`."""

    table_shift: int
    coordinate_shift: int
    shift: int  # of the products' sum


class Scan(NamedTuple):
    """A quick estimate of every residual, which finds the few that need the exact test. It changes no decision."""

    method: Differences | ShortProducts
    dropped: int  # low bits of a level
    slack: int  # the most by which an estimate is out
    rivals: tuple[int, ...]  # by how many are out: the sixteenths of the largest residual that could beat it


class Watch(NamedTuple):
    """A signal that has a limit on its outliers."""

    limit: Fraction  # in its unit
    ratio: int | None  # the fraction that takes its residuals to the common scale, unless they are on it
    gates: tuple[int, ...]  # by how many are out: an estimate of up to this size is no outlier and beats none
    margin: int  # a rival's estimate may be this much under its share of the largest


@dataclass(frozen=True)
class Outliers:
    watches: Mapping[str, Watch]
    limit: int  # on the common scale
    tolerance: Fraction  # of a decision, as a share of the limit
    scan: Scan


class Refitted(NamedTuple):
    """(Σ multiplier · value + constant) >> shift, of a signal's coordinates or of its running sums."""

    signal: str
    multipliers: tuple[int, ...]
    constant: int
    shift: int


@dataclass(frozen=True)
class Refit:
    skip: int
    words: Arithmetic
    basis: Table  # Q
    roots: tuple[int, ...] | None  # of the weights
    levels: Mapping[str, Levels]
    largest: int  # of any value
    inverses: Interval  # of any pivot
    running: Mapping[
        str, Sequence[Refitted]
    ]  # for a polynomial: the first coordinates about gaps, from running sums
    outliers: Outliers | None


class Remainder(NamedTuple):
    """At each kept sample: (its centred count >> shift) − a table's row · coordinates.

    The coordinates are those of its signal. One with no signal has no counts, and is refitted from `first`.
    """

    name: str
    signal: str | None
    table: str  # none, for the count alone
    shift: int
    size: int
    first: tuple[int, ...] = ()


class Moment(NamedTuple):
    """(m·Σ a·b − Σa·Σb + m²·Σ products of `parts`) · a factor >> shift, over the m kept samples.

    The product of the sums is there only if it is centred. The factor is by how many samples are out, from one up.
    """

    meaning: str
    pair: tuple[Remainder, Remainder]
    is_centred: bool
    parts: tuple[tuple[Refitted, Refitted], ...]
    factors: tuple[int, ...]
    shift: int
    span: Interval
    whole_root: int | None = None  # if the value is that integer's square root: what it is with no sample out


@dataclass(frozen=True)
class Skipping:
    """All that a window computes if it leaves samples out."""

    refit: Refit
    first: Mapping[str, Sequence[str]]  # with outliers: each signal's coordinates among its plan's linears
    linears: Mapping[str, Mapping[str, Refitted]]  # by signal and name; no output then needs the others
    moments: Mapping[str, Moment]
    tables: Mapping[str, Table]  # of the remainders, but for Q
    counts: Sequence[str]  # the keys of the leaves, and the names of the outputs, that are skipped()

    @property
    def remainders(self) -> list[Remainder]:
        return list(dict.fromkeys(each for moment in self.moments.values() for each in moment.pair))


def square_name(field: str) -> str:
    """That of the moment which is a non-linear field's mean square."""
    return f"square_{field}"


def total_name(field: str) -> str:
    """That of the moment which r_squared() holds the residual against."""
    return f"total_{field}"
