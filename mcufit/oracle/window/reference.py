"""The numpy reference. It shares the parsed spec with the product, and none of its arithmetic.

Powers of t become Chebyshev polynomials over the window, and other columns are centred and scaled. mpmath
evaluates what float64 would cancel, such as terms at t = 10⁹; `stack.py` does the fit. That is made in
counts, and without the offset if an intercept absorbs it, so that no choice of units can overflow a square.
"""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from fractions import Fraction
from math import factorial
from typing import Any, NamedTuple

import mpmath
import numpy as np
from numpy.typing import NDArray

from mcufit.exact.expression import OPERATORS, Arithmetic, Expression, Node, symbols_of
from mcufit.fits.window.design import TIME, Design
from mcufit.spec.channel import Channel
from mcufit.spec.terms import Term

Floats = NDArray[np.float64]

_EPSILON = float(np.finfo(float).eps)
_mp = mpmath.mp.clone()
_mp.dps = 60
_FORM_DIGITS = 700  # enough for the phase of a wave at any time that a spec can state


def _number(value: Fraction) -> Any:
    return _mp.mpf(value.numerator) / value.denominator


_PRECISE = Arithmetic(
    _number,
    {**OPERATORS, "abs": abs, **{name: getattr(_mp, name) for name in ("sin", "cos", "exp", "log", "sqrt")}},
    {"pi": lambda: +_mp.pi},
)


class ReferenceForm(NamedTuple):
    """vector · `fit`'s coefficients + constant + per_count · the parameters' counts."""

    vector: Floats
    constant: float | Floats
    per_count: Floats


def conditioning(singular_values: Floats, margin: float) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    """Of each system: its least singular value, its condition, and whether first-order bounds hold for it."""
    largest = singular_values[..., 0]
    smallest = np.maximum(singular_values[..., -1], _EPSILON * largest)
    return smallest, largest / smallest, largest * margin < smallest


class WindowReference:
    """The equations of least squares over one window, in a well-conditioned basis that spans the model's terms."""

    def __init__(self, design: Design, signal: Channel, parameters: Mapping[str, Channel]) -> None:
        window = design.window
        self.design, self._signal, self._parameters = design, signal, parameters
        self.count = abs(signal.scale)
        self._powers = [term for term in design.terms if term.power is not None]
        self._has_intercept = bool(self._powers) and self._powers[0].power == 0
        self._middle = window.landmarks["middle"] + design.delay
        self._half_width = (design.times[-1] - self._middle) or Fraction(1)
        self._times = [time.as_integer_ratio() for time in design.times]
        self._absorbed = signal.offset * self._has_intercept
        self.offset = float(_number((signal.offset - self._absorbed) / self.count))
        with np.errstate(all="ignore"):
            self._polynomials, self.root_weights = self._polynomial_columns(), np.sqrt(self._sample_weights())
        self.origin = self  # of those that `at` makes
        self._set_terms(design)

    def at(self, design: Design) -> "WindowReference":
        """With the same terms at other counts of their parameters."""
        other = copy(self)
        other._set_terms(design)
        return other

    @np.errstate(all="ignore")
    def _set_terms(self, design: Design) -> None:
        self.design, self._others = design, [term for term in design.terms if term.power is None]
        self._centres: list[Any] = []
        self._turns: dict[Fraction, Floats] = {}
        self._forms: dict[tuple[Node, Fraction], ReferenceForm] = {}
        columns = np.array([*self._polynomials, *map(self._other_column, self._others)]).T
        system = columns * self.root_weights[:, None]
        if design.ridge:
            root, penalised = _mp.sqrt(_number(design.ridge)), (term for term in design.terms if term.power != 0)
            penalties = [np.array([root * part for part in self._coefficient(term)], float) for term in penalised]
            system = np.vstack([system, *penalties])
        self.sizes: Floats = np.abs(system).max(axis=0)
        self.system: Floats = system / self.sizes
        self.columns: Floats = columns / self.sizes
        self.margin = 8 * sum(system.shape) ** 0.5 * _EPSILON
        self.is_finite = bool(np.isfinite(self.system).all() and np.isfinite(self.columns).all())
        if not self.is_finite:
            self.columns = np.ones_like(columns)
        self.peaks = np.abs(self.columns).max(axis=0)  # 1, unless weights or a ridge have rescaled them

    @property
    def can_tell(self) -> bool:
        """Whether float64 can make this fit at all."""
        return self.is_finite and bool(conditioning(np.linalg.svdvals(self.system), self.margin)[2])

    def turns(self, frequency: Fraction) -> Floats:
        """A wave's phase at each sample. Its whole turns are taken off exactly."""
        if frequency not in self._turns:
            above, below = frequency.as_integer_ratio()
            self._turns[frequency] = np.array([above * a % (below * b) / (below * b) for a, b in self._times])
        return self._turns[frequency]

    @property
    def _landmarks(self) -> dict[str, Any]:
        return {name: _number(time) for name, time in self.design.window.landmarks.items()}

    def levels(self, counts: NDArray[np.int64]) -> Floats:
        """What is fitted: the physical values over `count`, less any offset that the intercept absorbs."""
        return np.asarray(counts * (1.0 if self._signal.scale > 0 else -1.0) + self.offset)

    @property
    def orthonormal(self) -> tuple[Floats, Floats]:
        """The samples' rows of Q in a QR factorisation, and the roots of their relative weights."""
        basis = np.linalg.qr(self.system if self.can_tell else self.columns)[0][: len(self.columns)]
        return basis * (self.root_weights > 0)[:, None], self.root_weights / self.root_weights.max()

    @property
    def is_wave(self) -> NDArray[np.bool_]:
        """Which of `columns` are harmonics."""
        return np.array([bool(term.frequency) for term in (*self._powers, *self._others)])

    def is_same_at_any_count(self, expression: Expression) -> bool:
        """Whether a parameter in the terms changes this output's form only through `sizes`."""
        uses_centres = any(term.power == 0 and term.name in expression.names for term in self._powers)
        if uses_centres and not all(term.frequency for term in self._others):
            return False
        return symbols_of(expression.root).functions <= _PRECISE.functions.keys()

    def form(self, expression: Expression, unit: Fraction) -> ReferenceForm:
        """A linear output over `unit`."""
        if (key := (expression.root, unit)) not in self._forms:
            with _mp.workdps(_FORM_DIGITS):
                self._forms[key] = self._made_form(expression, unit)
        return self._forms[key]

    def _made_form(self, expression: Expression, unit: Fraction) -> ReferenceForm:
        size, parameters = self.columns.shape[1], self._parameters

        def with_origin(values: Sequence[Any], first: int = 0) -> Any:
            # The expression is evaluated at zero and at each unit vector, of coefficients then counts, at once.
            after = size + len(parameters) - first - len(values)
            return np.array([*[_mp.zero] * (1 + first), *values, *[_mp.zero] * after], object)

        def derivative(order: Any, time: Any) -> Any:
            return with_origin(self._derivatives(int(order), time))

        functions: dict[str, Callable[..., Any]] = {
            "fit": lambda t: derivative(0, t),
            "slope": lambda t: derivative(1, t),
            "derivative": derivative,
        }
        used = (term for term in self.design.terms if term.name in expression.names)
        names = self._landmarks
        for place, (name, channel) in enumerate(parameters.items(), size):
            names[name] = with_origin([_number(channel.scale)], place) + _number(channel.offset)
        names |= {term.name: with_origin(self._coefficient(term)) for term in used}
        arithmetic = Arithmetic(_number, {**_PRECISE.functions, **functions}, _PRECISE.constants)
        values = expression.evaluate(arithmetic, names) / _number(unit)
        gains, per_count = np.split(values[1:] - values[0], [size])
        vector = (
            np.array(gains * _number(self.count) / self.sizes, float) if self.is_finite else 0 * self.columns[0]
        )
        return ReferenceForm(
            vector, float(values[0] + gains[0] * _number(self._absorbed)), per_count.astype(float)
        )

    def _polynomial_columns(self) -> list[Floats]:
        if not self._powers:
            return []
        instants = self.design.times
        centred = np.array([float((time - self._middle) / self._half_width) for time in instants])
        columns = np.polynomial.chebyshev.chebvander(centred, len(self._powers) - 1).T
        return list(columns if self._has_intercept else columns * np.array(list(map(_number, instants)), float))

    def _other_column(self, term: Term) -> Floats:
        if term.frequency:
            turns = self.turns(term.frequency)
            self._centres.append(0)
            return np.asarray((np.cos if term.name.startswith("cos") else np.sin)(2 * np.pi * turns))
        values = self._at_samples(term.expression, self.design.times)
        self._centres.append(_mp.fsum(values) / len(values) if self._has_intercept else 0)
        return np.array([float(value - self._centres[-1]) for value in values])

    def _at_samples(self, expression: Expression, times: Sequence[Fraction]) -> list[Any]:
        window = self.design.window
        series: Mapping[str, Sequence[Fraction]] = {TIME: times, **window.variables}
        used = {name: values for name, values in series.items() if name in expression.names}
        landmarks = self._landmarks
        return [
            expression.evaluate(_PRECISE, landmarks | {name: _number(v[i]) for name, v in used.items()})
            for i in range(window.length)
        ]

    def _sample_weights(self) -> Floats:
        weights = self.design.window.weights
        if isinstance(weights, Expression):
            return np.array(self._at_samples(weights, self.design.window.instants), float).clip(0)
        return np.ones(self.design.window.length) if weights is None else np.array(weights, float)

    def _taylor(self, order: int, time: Any) -> list[Any]:
        """The coefficient of h**order in each polynomial column at time + h."""
        half_width = _number(self._half_width)
        centred = (time - _number(self._middle)) / half_width

        def times_linear(series: list[Any], constant: Any, slope: Any) -> list[Any]:
            return [constant * a + slope * b for a, b in zip(series, [0, *series], strict=False)]

        chebyshev = [[_mp.one] + [_mp.zero] * order]
        chebyshev.append(times_linear(chebyshev[0], centred, 1 / half_width))
        while len(chebyshev) < len(self._powers):
            doubled = times_linear(chebyshev[-1], 2 * centred, 2 / half_width)
            chebyshev.append([a - b for a, b in zip(doubled, chebyshev[-2], strict=True)])
        used = chebyshev[: len(self._powers)]
        return [(series if self._has_intercept else times_linear(series, time, 1))[order] for series in used]

    def _derivatives(self, order: int, time: Any) -> list[Any]:
        def derivative(term: Term, centre: Any) -> Any:
            return _mp.diff(
                lambda t: term.expression.evaluate(_PRECISE, self._landmarks | {TIME: t}) - centre, time, order
            ).real

        polynomials = [value * factorial(order) for value in self._taylor(order, time)]
        return polynomials + list(map(derivative, self._others, self._centres))

    def _coefficient(self, term: Term) -> list[Any]:
        """What each column contributes to the spec's own coefficient of that term."""
        if term.power is None:
            return [_mp.zero] * len(self._powers) + [_mp.mpf(other is term) for other in self._others]
        return self._taylor(term.power, _mp.zero) + [-c * (term.power == 0) for c in self._centres]
