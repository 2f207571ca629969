"""What an output is once it is read: a constant, plus a weighted sum of atoms."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from fractions import Fraction

from mcufit.errors import McufitError
from mcufit.exact.expression import Apply, Node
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
        return self.node.function if isinstance(self.node, Apply) else str(self.node)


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

    def nonlinear_call(self) -> tuple[Fraction, Atom] | None:
        """A factor and the function that it multiplies, or None for a linear output. Any other is refused."""
        cure = "Give each part an output of its own, and combine them in C."
        if any(atom.kind is AtomKind.OPERATION for atom in self.weights):
            cause = "the output is not linear: its parts can only be multiplied or divided by a constant"
            raise McufitError(cause, cure)
        call = next((atom for atom in self.weights if atom.kind is AtomKind.NONLINEAR), None)
        if call and (len(self.weights) > 1 or self.constant):
            raise McufitError(f"{call.name}() can only be multiplied or divided by a constant", cure)
        if call and not self.weights[call]:
            raise McufitError("it does not depend on the samples", "Remove it.")
        return (midpoint(self.weights[call]), call) if call else None
