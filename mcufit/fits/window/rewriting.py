"""The functions of a window that are expressions in its other quantities."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from math import factorial
from typing import NamedTuple

from mcufit.errors import McufitError
from mcufit.exact.calculus import derived
from mcufit.exact.expression import Apply, Expression, Node, dotted, substituted, unowned, written
from mcufit.fits.window.design import TIME, Design
from mcufit.fits.window.electrical import Side, frequency_step, paired_rows, power_rows, require_fundamental
from mcufit.fits.window.forms import derivative_order, vocabulary_of
from mcufit.fits.window.nonlinear.calls import WAVES, harmonic_orders
from mcufit.fits.window.solve import Row, solve
from mcufit.outputs.combination import Atom
from mcufit.spec.channel import Signal

COVARIANCE = "the covariance"
"""A function of two signals that no user can write: that of their samples."""
ERROR_GAIN = "the error gain"
"""Another, of a linear expression: its standard error over `residual_rms()`, where samples may be left out."""
_FREQUENCY_FLOOR = 32  # counts RMS, as for thd()


class MadeRow(NamedTuple):
    """A linear quantity that no output can name."""

    row: Row
    grain: Fraction | None = None  # where it is not the usual one
    like: Node | None = None  # the same in the coefficients, for the reference
    is_of_rms: bool = False  # rms() may have the same row


class Rewriter:
    """Gives a `Graph` each such function, and keeps the quantities that it makes up for them."""

    def __init__(self, design: Design, signals: Mapping[str, Signal]) -> None:
        self._design, self._vocabulary = design, vocabulary_of(design, signals)
        self._sides = {name: Side(replace(design, delay=each.delay), each) for name, each in signals.items()}
        self._found: dict[Atom, Node | None] = {}
        self.rows: dict[Node, MadeRow] = {}
        self.gains: dict[Node, Row] = {}  # the expression's row, for each ERROR_GAIN
        self.labels: dict[Node, str] = {}
        self.metered: set[str] = set()  # the signals whose power is taken

    def __call__(self, atom: Atom) -> Node | None:
        if atom not in self._found:
            self._found[atom] = self._rewritten(atom)
        return self._found[atom]

    def _rewritten(self, atom: Atom) -> Node | None:
        assert isinstance(atom.node, Apply)
        signal, *_ = atom.signals or [""]
        match atom.name, atom.node.arguments:
            case "stderr", [expression]:
                signal = next((name for each in atom.arguments[0].weights for name in each.signals), "")
                gain = self._error_gain(expression, signal)
                return Apply("*", (gain, Apply(dotted(signal, "residual_rms"), ())))
            case "phase", [_, time]:
                order = harmonic_orders(atom, self._design)[0]
                return self._vocabulary.of_signal(signal, self._phase_at(order, time))
            case "fit" | "slope" | "derivative", [*_, time]:
                return self._vocabulary.of_signal(signal, self._derivative_at(derivative_order(atom), time))
            case "power", _:
                self.metered |= set(atom.signals)
                return self._power(*atom.signals)
            case "reactive_power", _:
                require_fundamental(self._design, atom.name)
                self.metered |= set(atom.signals)
                return reactive_power(*atom.signals)
            case "frequency", _:
                return self._frequency(signal)
        return None

    def _made(self, signal: str, label: str, row: MadeRow) -> Node:
        known = (node for node, each in self.rows.items() if each == row and self.labels[node] == label)
        node = next(known, Apply(dotted(signal, "made row"), (Fraction(len(self.rows)),)))
        self.rows[node], self.labels[node] = row, label
        return node

    def _power(self, v: str, i: str) -> Node:
        terms: list[Node] = [Apply(dotted(f"{v},{i}", COVARIANCE), ())]
        if pairs := paired_rows(self._sides[v], self._sides[i]):
            for number, (sign, *both) in enumerate(pairs, 1):
                parts = (
                    self._made(name, f"(part {number} of {name})", MadeRow(row, is_of_rms=True))
                    for name, row in zip((v, i), both, strict=True)
                )
                terms.append(Apply("*", (Fraction(sign), Apply("*", tuple(parts)))))
            return _total(terms)
        for own, other, rows in zip((v, i), (i, v), power_rows(self._sides[v], self._sides[i]), strict=True):
            for term, row in rows.items():
                coefficient = dotted(own, term)
                factor = self._made(other, f"({other}'s factor on {coefficient})", MadeRow(row))
                terms.append(Apply("*", (coefficient, factor)))
        return _total(terms)

    def _frequency(self, name: str) -> Node:
        design, signal = self._sides[name]
        if design.window.skip:
            raise McufitError("frequency() needs every sample of its window", "Remove skip, or this output.")
        step, floor, sizes, products = frequency_step(design, signal), _FREQUENCY_FLOOR * abs(signal.scale), [], []
        for part, size, drift, mix in zip(("in-phase", "quadrature"), *step, strict=True):
            like = _total(Apply("*", pair) for pair in zip(mix, ("cos1", "sin1"), strict=True))
            sizes.append(self._made(name, f"({dotted(name, part)} size)", MadeRow(size, floor, like)))
            products.append(
                Apply("*", (sizes[-1], self._made(name, f"({dotted(name, part)} drift)", MadeRow(drift))))
            )
        square = _total(Apply("*", (size, size)) for size in sizes)
        self.labels[square] = f"the weighted square of the fundamental{f' of {name}' * bool(name)}"
        nominal = next(term.frequency for term in design.terms if term.name == "cos1")
        assert nominal
        return Apply("+", (nominal, Apply("/", (_total(products), square))))

    def _error_gain(self, expression: Node, signal: str) -> Node:
        """What white noise does to the expression, for each unit of the residual's RMS that it leaves."""
        rows, terms, side = self._design.window.length, len(self._design.terms), self._sides[signal]
        require_freedom(self._design)
        try:
            (row,) = solve(*side, {"": Expression("", unowned(expression))}).rows.values()
        except McufitError as error:
            error.where = "" if error.where == "outputs." else error.where
            raise
        if self._design.window.skip:
            node = Apply(dotted(signal, ERROR_GAIN), (expression,))
            self.gains[node], self.labels[node] = row, f"(the error gain of {written(expression, {})})"
            return node
        squares = Fraction(sum(each * each for each in row.numerators), row.denominator**2)
        return Apply("sqrt", (squares / side.signal.scale**2 * Fraction(rows, rows - terms),))

    def _phase_at(self, order: int, time: Node) -> Node:
        cosine, sine = (next(t for t in self._design.terms if t.name == f"{wave}{order}") for wave in WAVES)
        along, across = (substituted(term.expression.root, {TIME: time}) for term in (cosine, sine))

        def mixed(sign: str, first: Node, second: Node) -> Node:
            return Apply(sign, (Apply("*", (cosine.name, first)), Apply("*", (sine.name, second))))

        return Apply("atan2", (mixed("-", across, along), mixed("+", along, across)))

    def _derivative_at(self, order: int, time: Node) -> Node:
        """A polynomial goes by Horner's rule about the window's middle, where its terms cancel least."""
        terms, middle = self._design.terms, self._design.window.landmarks["middle"]
        self._design.require_functions_of_time()
        degree = max((term.power for term in terms if term.power is not None), default=-1)
        others = [term for term in terms if term.power is None]
        addends: list[Node] = []
        for power in range(degree, order - 1, -1):
            coefficient: Node = Apply("derivative", (Fraction(power), middle))
            for term in others:
                share = substituted(derived(term.expression.root, TIME, power), {TIME: middle})
                coefficient = Apply("-", (coefficient, Apply("*", (term.name, share))))
            if power - order > 1:
                coefficient = Apply("/", (coefficient, Fraction(factorial(power - order))))
            inner = [Apply("*", (each, Apply("-", (time, middle)))) for each in addends]
            addends = [_total([coefficient, *inner])]
        for term in others:
            addends.append(
                Apply("*", (term.name, substituted(derived(term.expression.root, TIME, order), {TIME: time})))
            )
        if not addends:
            raise McufitError("this derivative is always zero", "Give the model a higher degree, or remove it.")
        return _total(addends)


def reactive_power(v: str, i: str) -> Node:
    """In the fundamentals' coefficients."""
    ahead, behind = (Apply("*", (dotted(a, "cos1"), dotted(b, "sin1"))) for a, b in ((v, i), (i, v)))
    return Apply("/", (Apply("-", (ahead, behind)), Fraction(2)))


def _total(terms: Iterable[Node]) -> Node:
    return reduce(lambda a, b: Apply("+", (a, b)), terms)


def require_freedom(design: Design) -> None:
    """A standard error needs residuals."""
    if (rows := design.window.length) <= (terms := len(design.terms)):
        cause = f"stderr() needs more samples than terms, and {rows} samples fit {terms} terms exactly"
        raise McufitError(cause, "Use more samples or fewer terms.")
