"""From outputs as they are read to a graph of parts, in which one that is written twice stands once."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from fractions import Fraction
from functools import reduce
from typing import Any

from mcufit.errors import McufitError, located
from mcufit.exact.expression import Apply, Node, written
from mcufit.exact.real import midpoint
from mcufit.outputs.combination import Atom, AtomKind, Combination
from mcufit.outputs.grammar import WITHIN, Vocabulary, whole_node
from mcufit.outputs.graph import functions, parts
from mcufit.outputs.graph.parts import Leaf, Part, WeightedSum
from mcufit.outputs.graph.ranges import NEGLIGIBLE, ONE, PI, ZERO, Range, enclosed
from mcufit.spec.model import OutputRequest

MAX_POWER = 64
_LONGEST_TEXT = 60
_NAMEABLE = re.compile(r"[\w.(), ]{1,16}")  # a quantity with no operator in it, which can lend its variable a name
_OF_OPERANDS: Mapping[str, type[Part]] = {
    "*": parts.Multiplication,
    "/": functions.Quotient,
    "log": functions.Logarithm,
    "exp": functions.Exponential,
    "hypot": functions.Hypotenuse,
}


class Graph:
    """`rewritten` gives a function of the fit in terms of others, or None where the fit supplies it itself.

    It may add to `labels`, which name parts of what it gives. Leaves are numbered unless they have `own_names`,
    as their keys are part of the format of an online fit's saved model.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        requests: Mapping[str, OutputRequest],
        names: Iterable[str],
        rewritten: Callable[[Atom], Node | None] = lambda atom: None,
        labels: Mapping[Node, str] | None = None,
        *,
        own_names: bool = False,
    ) -> None:
        self._vocabulary, self._rewritten, self._own_names = vocabulary, rewritten, own_names
        self._labels = {} if labels is None else labels
        self.rewritings: dict[Part, Apply] = {}  # the function that each of these parts is
        self._made: dict[tuple[Any, ...], Part] = {}
        self._names: dict[Node, str] = {}  # of the outputs so far
        self._taken = set(requests)
        self.requests = {name: requests[name] for name in names}
        self.roots: dict[str, Part] = {}
        self.turning: dict[str, tuple[Part, Fraction]] = {}  # an angle that an output only adds, and its weight
        self.users: dict[Part, str] = {}  # the first output that needs each part
        for name, request in requests.items():
            if request.range:
                self._names.setdefault(whole_node(request), name)
            if name in self.requests:
                with located(f"outputs.{name}"):
                    self.roots[name] = self._unseamed(name, self._part(whole_node(request)))
                self.users = dict.fromkeys(below(self.roots[name]), name) | self.users
            if isinstance(request.value.root, Apply):
                self._names.setdefault(whole_node(request), name)
        self.parts = below(*self.roots.values())
        self.leaves = [part for part in self.parts if isinstance(part, Leaf) and not part.is_parameter]
        self.parameters = [part for part in self.parts if isinstance(part, Leaf) and part.is_parameter]

    @contextmanager
    def blaming(self) -> Iterator[None]:
        """An error in a quantity, planned as an output under its key, is told of the output that needs it."""
        try:
            yield
        except McufitError as error:
            for leaf in self.leaves:
                if error.where == f"outputs.{leaf.key}":
                    rest = error.cause.removeprefix("it ")
                    error.cause = f"{leaf.text}{':' * (rest == error.cause)} {rest}"
                    error.where = f"outputs.{self.users[leaf]}"
                    break
            raise

    def _text(self, node: Node) -> str:
        text = written(node, {**self._names, **self._labels})
        return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 4]} ..."

    def _make(self, kind: type[Part], text: str, operands: Iterable[Part], *members: Any) -> Part:
        operands = tuple(operands)
        return self._made.setdefault((kind, operands, *members), kind(text, operands, *members))

    def _leaf(self, node: Node, *, is_linear: bool = False) -> Part:
        if (Leaf, node) not in self._made:
            text, key = self._text(node), f"quantity{sum(kind is Leaf for kind, *_ in self._made) + 1}"
            if self._own_names and _NAMEABLE.fullmatch(text):
                key = "_".join(["fitted", *re.findall(r"[a-zA-Z0-9]+", text)])
            while key in self._taken:
                key += "x"
            self._taken.add(key)
            self._made[Leaf, node] = Leaf(text, (), node, key, is_linear)
        return self._made[Leaf, node]

    def _part(self, node: Node) -> Part:
        return self._sum(self._vocabulary.combination(node), self._text(node))

    def _sum(self, combination: Combination, text: str) -> Part:
        """All that is linear in one signal's coefficients is one quantity of the fit."""
        terms: list[tuple[Part, Fraction]] = []
        linear = combination.weights_of(AtomKind.LINEAR)
        for signals in dict.fromkeys(atom.signals for atom in linear):
            (head, first), *others = ((atom, w) for atom, w in linear.items() if atom.signals == signals)
            total = head.node
            for atom, factor in others:
                size = abs(factor / first)
                addend = atom.node if size == 1 else Apply("*", (size, atom.node))
                total = Apply("+" if factor / first > 0 else "-", (total, addend))
            terms.append((self._leaf(total, is_linear=True), first))
        for atom, weight in combination.weights.items():
            if atom.kind is AtomKind.LINEAR or (atom.kind is AtomKind.PARAMETER and not weight):
                continue
            if not weight:
                raise McufitError(f"{self._text(atom.node)} cancels out", "Remove it.")
            terms.append((self._atom(atom), midpoint(weight)))
        return self._weighted(text, terms, midpoint(combination.constant))

    def _weighted(self, text: str, terms: Iterable[tuple[Part, Fraction]], constant: Fraction = ZERO) -> Part:
        weights: dict[Part, Fraction] = {}
        for part, weight in terms:
            weights[part] = weights.get(part, ZERO) + weight
        if cancelled := next((part for part, weight in weights.items() if not weight), None):
            raise McufitError(f"{cancelled.text} cancels out", "Remove it.")
        if list(weights.values()) == [1] and not constant:
            return next(iter(weights))
        return self._make(WeightedSum, text, weights, tuple(weights.values()), constant)

    def _atom(self, atom: Atom) -> Part:
        node, text = atom.node, self._text(atom.node)
        if not isinstance(node, Apply):
            return self._made.setdefault((Part, node), Leaf(text, (), node, atom.name, is_parameter=True))
        if atom.kind is AtomKind.NONLINEAR:
            if (other := self._rewritten(atom)) is not None:
                self._names.setdefault(other, text)
                self.rewritings[part := self._part(other)] = node
                return part
            leaf = self._leaf(node)
            return self._make(functions.Seam, text, [leaf]) if atom.name == "phase" else leaf
        first, *others = map(self._sum, atom.arguments, map(self._text, node.arguments))
        match atom.name:
            case "**":
                return self._power(text, first, others[0])
            case "/" if isinstance(others[0], parts.Multiplication):
                factors = [self._make(functions.Factor, each.text, [each]) for each in others[0].operands]
                return self._make(functions.QuotientByProduct, text, [first, *factors])
            case "sqrt":
                return self._root(text, first)
            case "abs":  # an angle's size is the same on both sides of a half turn
                return self._make(parts.Absolute, text, first.operands if _is_seam(first) else [first])
            case "sin":
                return self._make(functions.Sine, text, [self._modulo_a_turn(first)])
            case "cos":
                turned = self._weighted(f"{first.text} + pi / 2", [(self._modulo_a_turn(first), ONE)], PI / 2)
                return self._make(functions.Sine, text, [turned])
            case "atan2":
                return self._make(functions.Seam, text, [self._make(functions.Angle, text, [first, *others])])
            case "min" | "max":
                return reduce(
                    lambda a, b: self._make(parts.Extreme, text, (a, b), atom.name == "max"), others, first
                )
            case name if name == WITHIN:
                limits = Range(*(midpoint(each.constant) for each in atom.arguments[1:]))
                return self._make(parts.Within, text, [first], limits)
        return self._make(_OF_OPERANDS[atom.name], text, [first, *others])

    def _root(self, text: str, square: Part) -> Part:
        """That of a sum of squares needs half the bits, once it is known for one."""
        terms, constant = _terms_of(square)
        are_squares = all(isinstance(p, parts.Multiplication) and p.is_square and w > 0 for p, w in terms)
        if not (terms and are_squares and constant >= 0):
            return self._make(functions.Root, text, [square])
        sides = [self._weighted(p.operands[0].text, [(p.operands[0], enclosed("sqrt", w).high)]) for p, w in terms]
        sides += [self._weighted("", (), enclosed("sqrt", constant).high)] * bool(constant)
        return self._make(functions.Hypotenuse, text, sides)

    def _power(self, text: str, base: Part, exponent: Part) -> Part:
        terms, power = _terms_of(exponent)
        if terms:
            if _terms_of(base)[0] or _terms_of(base)[1] <= 0:
                raise McufitError(f"the exponent in {text} is not a constant", "Write a**b as exp(b * log(a)).")
            scaled = [(exponent, enclosed("log", _terms_of(base)[1]).high)]
            return self._make(functions.Exponential, text, [self._weighted(f"log({text})", scaled)])
        if abs(power) > MAX_POWER:
            raise McufitError(f"the exponent in {text} is past ±{MAX_POWER}", "Use a smaller power.")
        if power.denominator > 2:
            logarithm = self._make(functions.Logarithm, f"log({base.text})", [base])
            return self._make(functions.Exponential, text, [self._weighted(f"log({text})", [(logarithm, power)])])
        if power.denominator == 2:
            base = self._root(f"sqrt({base.text})", base)
        if power < 0:
            base = self._make(functions.Quotient, f"1 / ({base.text})", [self._weighted("1", (), ONE), base])
        result, count = base, 1
        for bit in f"{abs(power.numerator):b}"[1:]:
            for factor, more in [(result, count), *[(base, 1)] * int(bit)]:
                count += more
                shown = text if count == abs(power.numerator) else f"({base.text})**{count}"
                result = self._make(parts.Multiplication, shown, (result, factor))
        return result

    def _modulo_a_turn(self, angle: Part) -> Part:
        """A sine is the same at both ends of a turn, so whole multiples of an angle need no seam in it."""
        terms, constant = _terms_of(angle)
        freed = [(p.operands[0] if _is_seam(p) and w.denominator == 1 else p, w) for p, w in terms]
        return angle if freed == terms else self._weighted(angle.text, freed, constant)

    def _unseamed(self, name: str, root: Part) -> Part:
        """An output that only adds one angle can state its error modulo a turn, and needs no seam."""
        terms, constant = _terms_of(root.operands[0] if isinstance(root, parts.Within) else root)
        seams = [(part, weight) for part, weight in terms if _is_seam(part)]
        if len(seams) != 1:
            return root
        ((seam, weight),) = seams
        if isinstance(root, parts.Within):
            half = abs(weight) * PI * (1 - NEGLIGIBLE)
            if terms[1:] or root.limits.low > constant - half or root.limits.high < constant + half:
                return root
        self.turning[name] = seam.operands[0], weight
        return self._weighted(root.text, ((p.operands[0] if p is seam else p, w) for p, w in terms), constant)


def _is_seam(part: Part) -> bool:
    return isinstance(part, functions.Seam)


def _terms_of(part: Part) -> tuple[list[tuple[Part, Fraction]], Fraction]:
    if isinstance(part, WeightedSum):
        return list(zip(part.operands, part.weights, strict=True)), part.constant
    return [(part, ONE)], ZERO


def below(*roots: Part) -> list[Part]:
    """These parts and all that they are made of, each after its operands."""
    found: dict[Part, None] = {}

    def visit(part: Part) -> None:
        if part not in found:
            for operand in part.operands:
                visit(operand)
            found[part] = None

    for root in roots:
        visit(root)
    return list(found)
