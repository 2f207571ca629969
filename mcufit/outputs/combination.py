"""What an output is once it is read: a constant, plus a weighted sum of atoms."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from fractions import Fraction

from mcufit.exact.expression import Apply, Node, bare, owners_of
from mcufit.exact.real import Real, midpoint


class AtomKind(Enum):
    LINEAR = auto()  # in the coefficients: one of them, `prediction` or `fit(t)`
    NONLINEAR = auto()  # another function of the fit, such as `rms()`
    PARAMETER = auto()
    OPERATION = auto()  # a product, a quotient, a power or a function such as `sqrt`, of further combinations


@dataclass(frozen=True)
class Atom:
    """A part of an output that cannot be multiplied out. Two are the same if they are written the same."""

    kind: AtomKind
    node: Node
    arguments: tuple["Combination", ...] = field(default=(), compare=False)

    @property
    def name(self) -> str:
        """Without its signal's."""
        return bare(self.node.function if isinstance(self.node, Apply) else str(self.node))

    @property
    def signals(self) -> tuple[str, ...]:
        """Those that it names: two for `power(v, i)`, and none where there is only `[signal]`."""
        return owners_of(self.node)


@dataclass(frozen=True)
class Combination:
    """constant + Σ weight · atom."""

    constant: Real
    weights: Mapping[Atom, Real] = field(default_factory=dict)

    def times(self, factor: Real) -> "Combination":
        return Combination(self.constant * factor, {atom: w * factor for atom, w in self.weights.items()})

    def plus(self, other: "Combination") -> "Combination":
        summed = {atom: self.weights.get(atom, 0) + weight for atom, weight in other.weights.items()}
        return Combination(self.constant + other.constant, {**self.weights, **summed})

    def weights_of(self, kind: AtomKind) -> dict[Atom, Fraction]:
        """Those that are not zero, of a combination that holds no balls."""
        return {atom: midpoint(weight) for atom, weight in self.weights.items() if atom.kind is kind and weight}

    def unit(self, unit_of: Callable[[Atom], str | None]) -> str:
        """The unit where it is certain: a factor may be a change of unit. An atom with None takes the others'."""
        given = [(unit_of(atom), weight) for atom, weight in self.weights.items() if weight]
        units = {unit if abs(midpoint(weight)) == 1 else "" for unit, weight in given if unit is not None}
        return units.pop() if len(units) == 1 else ""

    @property
    def is_linear(self) -> bool:
        """In the coefficients and the parameters."""
        return all(atom.kind in (AtomKind.LINEAR, AtomKind.PARAMETER) for atom in self.weights)

    def lone_call(self) -> tuple[Fraction, Atom] | None:
        """A factor and the non-linear function that it multiplies, if that is all there is."""
        calls = self.weights_of(AtomKind.NONLINEAR)
        is_alone = len(calls) == len(self.weights) == 1 and not self.constant
        return next((factor, atom) for atom, factor in calls.items()) if is_alone else None
