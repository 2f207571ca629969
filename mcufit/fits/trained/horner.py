"""Horner's rule in fixed point, for any number of variables: the steps, their proof, and their bit-exact twin.

A polynomial is a tree: a node is its constant plus, for each branch, a variable times the node below. Each node
has its own binary point, as far left as its word allows. Sums may wrap on the way, so only a node's final value
has to fit, and that is checked here.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from fractions import Fraction
from typing import NamedTuple

from flint import arb

from mcufit.exact.normal import ImpreciseError
from mcufit.exact.real import above, midpoint
from mcufit.exact.scale import ceil_log2, floor_log2, power_of_two
from mcufit.exact.types import IntType
from mcufit.fits.trained.polynomial import Monomial

HEADROOM = Fraction(257, 256)  # room in a word for the rounding errors
SHORT_BITS = 16
_ANY_POINT = 1 << 20


class Products(Enum):
    """How a 32- or 64-bit factor is multiplied by a variable, from the cheapest way to the most precise."""

    SHORT = auto()  # the top 32 bits of 32 × 16, which is one instruction where there is a DSP extension
    SPLIT = auto()  # in two parts that each fit the word
    LONG = auto()  # in twice the word


class WordFormat(NamedTuple):
    """The arithmetic of a program."""

    word: IntType
    products: Products
    whole_weights: bool = False  # a constant times a variable is not shifted, and so takes one multiply


class ConstantColumn(NamedTuple):
    """A column of the table of constants."""

    column: int


class HornerStep(NamedTuple):
    """sums[target] = addend + floor(factor · x[variable] / 2**shift) · 2**lift.

    An int operand is one of the sums.
    """

    target: int
    addend: ConstantColumn | int
    factor: ConstantColumn | int
    variable: int
    shift: int
    lift: int


@dataclass(frozen=True)
class HornerScheme:
    """Steps that leave the result in sums[0]. With no steps, it is the first constant."""

    form: WordFormat
    steps: tuple[HornerStep, ...]
    constants: tuple[tuple[int, ...], ...]  # a row for each piece
    drop: int  # fraction bits shifted off the result at the end; its constant holds the half that rounds them
    error: Fraction  # before that rounding, in the result's units

    def run(self, piece: int, x: Sequence[int]) -> int:
        constants, wrap = self.constants[piece], self.form.word.wrap
        sums = {0: constants[0]}
        for target, addend, factor, variable, shift, lift in self.steps:
            a = constants[addend.column] if isinstance(addend, ConstantColumn) else sums[addend]
            b = constants[factor.column] if isinstance(factor, ConstantColumn) else sums[factor]
            sums[target] = wrap(a + (((b * x[variable]) >> shift) << lift))
        return sums[0] >> self.drop


@dataclass
class _HornerNode:
    values: Sequence[arb]  # its constant in each piece
    branches: dict[int, "_HornerNode"] = field(default_factory=dict)
    size: Fraction = Fraction(0)  # bounds its magnitude
    finest: int = _ANY_POINT  # the most fraction bits that it and the nodes below it have room for

    @property
    def depth(self) -> int:
        return max((1 + node.depth for node in self.branches.values()), default=0)


class _OverflowError(Exception):
    pass


def finest_point(size: Fraction, word: IntType) -> int:
    """The most fraction bits with which the word holds this magnitude and its rounding errors."""
    return floor_log2(word.high / (size * HEADROOM)) if size else _ANY_POINT


def quantise(
    coefficients: Mapping[Monomial, Sequence[arb]], reaches: Sequence[int], size: Fraction, form: WordFormat
) -> HornerScheme | None:
    """The polynomials in integers, or None if the form's word is too narrow.

    The coefficients are in units of the result, one for each piece. Variable i lies within ±reaches[i], and
    `size` bounds the polynomials' magnitude.
    """
    if form.products is Products.SHORT and max(reaches, default=0) >= 1 << (SHORT_BITS - 1):
        return None
    root = _tree(coefficients)
    _measure(root, reaches, form.word)
    # Rounding needs half a unit more, and the shift that does it must be narrower than the word.
    root.size = size + Fraction(1, 2)
    points = [finest_point(root.size, form.word), *(node.finest for node in root.branches.values())]
    drop = max(0, min(*points, form.word.bits - 2))
    builder = _StepBuilder(form, reaches)
    try:
        _, error = builder.build(root, drop, 0, Fraction((1 << drop) // 2))
    except _OverflowError:
        return None
    return HornerScheme(form, tuple(builder.steps), tuple(zip(*builder.columns, strict=True)), drop, error)


def _tree(coefficients: Mapping[Monomial, Sequence[arb]]) -> _HornerNode:
    zeros = [arb(0)] * len(coefficients[()])
    root = _HornerNode(zeros)
    for monomial in sorted(coefficients):
        node = root
        for variable in monomial:
            node = node.branches.setdefault(variable, _HornerNode(zeros))
        node.values = coefficients[monomial]
    return root


def _measure(node: _HornerNode, reaches: Sequence[int], word: IntType) -> list[arb]:
    sizes = [abs(value) for value in node.values]
    for variable, branch in node.branches.items():
        sizes = [a + b * reaches[variable] for a, b in zip(sizes, _measure(branch, reaches, word), strict=True)]
    node.size = max(map(above, sizes))
    node.finest = min([finest_point(node.size, word), *(branch.finest for branch in node.branches.values())])
    return sizes


class _StepBuilder:
    def __init__(self, form: WordFormat, reaches: Sequence[int]) -> None:
        self._form = form
        self._reaches = reaches
        self.steps: list[HornerStep] = []
        self.columns: list[list[int]] = []

    def build(
        self, node: _HornerNode, point: int, target: int, bias: Fraction = Fraction(0)
    ) -> tuple[ConstantColumn | int, Fraction]:
        """Emit the node with `point` fraction bits. Returns where its value is, and a bound on its error."""
        unit = power_of_two(-point)
        column: list[int] = []
        value: ConstantColumn | int = ConstantColumn(len(self.columns))
        self.columns.append(column)
        error = Fraction(0)
        for variable, branch in sorted(node.branches.items(), key=lambda item: -item[1].depth):
            is_whole = self._form.whole_weights and not branch.branches
            gain = 0 if is_whole else max(0, min(branch.finest - point, self._longest_shift(variable)))
            shift = SHORT_BITS if self._form.products is Products.SHORT and not is_whole else gain
            factor, factor_error = self.build(branch, point + gain, target + isinstance(value, int))
            self.steps.append(HornerStep(target, value, factor, variable, shift, shift - gain))
            value = target
            # The floor loses from nothing to 2**shift − 1 of the product's units. The constant makes up half.
            half_loss = Fraction((1 << shift) - 1, 2 << gain)
            bias += half_loss
            error += factor_error * self._reaches[variable] + half_loss * unit
        radius = max(above(constant.rad()) for constant in node.values)
        if radius > unit / 1024:
            raise ImpreciseError
        wanted = [midpoint(constant) / unit + bias for constant in node.values]
        column += [self._form.word.wrap(round(constant)) for constant in wanted]
        error += radius + max(abs(constant - round(constant)) for constant in wanted) * unit
        if (node.size + error) / unit > self._form.word.high:
            raise _OverflowError
        return value, error

    def _longest_shift(self, variable: int) -> int:
        word, products, _ = self._form
        if products is not Products.SPLIT:
            return SHORT_BITS if products is Products.SHORT else word.bits
        # The bits shifted out, times the variable, must fit the word. Half a word is the cheapest split.
        return min(word.bits // 2, word.bits - 1 - ceil_log2(Fraction(self._reaches[variable])))
