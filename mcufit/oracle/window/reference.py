"""The numpy reference. It shares the parsed spec with the product, and none of its arithmetic.

Powers of t become Chebyshev polynomials over the window, and other columns are centred and scaled. mpmath
evaluates what float64 would cancel, such as terms at t = 10⁹; numpy's `lstsq` does the fit. That is made in
counts, and without the offset if an intercept absorbs it, so that no choice of units can overflow a square.
"""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from fractions import Fraction
from functools import cache, cached_property
from math import factorial
from typing import Any, NamedTuple

import mpmath
import numpy as np
from numpy.typing import NDArray

from mcufit.exact.expression import OPERATORS, Arithmetic, Expression, parse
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
    constant: float
    per_count: Floats


class WindowReference:
    """Least squares over one window, in a well-conditioned basis that spans the model's terms."""

    def __init__(self, design: Design, signal: Channel) -> None:
        window = design.window
        self.whole, self.kept = self, np.ones(window.length, bool)
        self.design, self._signal = design, signal
        self.in_counts = cache(lambda text: self.form(parse(text), {}, self.count))
        self.count = abs(signal.scale)
        self._powers = [term for term in design.terms if term.power is not None]
        self._others = [term for term in design.terms if term.power is None]
        self._has_intercept = bool(self._powers) and self._powers[0].power == 0
        self._middle = window.landmarks["middle"] + design.delay
        self._half_width = (design.times[-1] - self._middle) or Fraction(1)
        self._centres: list[Any] = []
        self._absorbed = signal.offset * self._has_intercept
        self._offset = float(_number((signal.offset - self._absorbed) / self.count))

        with np.errstate(all="ignore"):
            columns = np.column_stack([*self._polynomial_columns(), *map(self._other_column, self._others)])
            self._root_weights = np.sqrt(self._sample_weights())
            penalised = [term for term in design.terms if design.ridge and term.power != 0]
            root = _mp.sqrt(_number(design.ridge))
            penalties = [np.array([root * part for part in self._coefficient(term)], float) for term in penalised]
            system = np.vstack([columns * self._root_weights[:, None], *penalties])
            self._sizes = np.abs(system).max(axis=0)
            self._system = system / self._sizes
            self.columns: Floats = columns / self._sizes
        self._margin = 8 * np.sqrt(sum(system.shape)) * _EPSILON
        self._smallest = self._condition = 1.0
        self.can_tell = bool(np.isfinite(self._system).all() and np.isfinite(self.columns).all())
        """Whether float64 can make this fit at all."""
        if self.can_tell:
            self._measure()
        else:
            self.columns = np.ones_like(columns)

    def _measure(self) -> None:
        largest, *_, smallest = np.linalg.svd(self._system, compute_uv=False).repeat(2).tolist()
        self._smallest = max(smallest, _EPSILON * largest)
        self._condition = largest / self._smallest
        self.can_tell = self._condition * self._margin < 1  # or the first-order bound below does not hold

    def without(self, places: Sequence[int]) -> "WindowReference":
        """The fit of all the other samples. Its columns are the same, so the forms of the `whole` serve it too."""
        other = copy(self)
        other.kept, other._system = self.kept.copy(), self._system.copy()
        other.kept[list(places)], other._system[list(places)] = False, 0
        other._root_weights = self._root_weights * other.kept
        if self.can_tell:
            other._measure()
        return other

    @property
    def _landmarks(self) -> dict[str, Any]:
        return {name: _number(time) for name, time in self.design.window.landmarks.items()}

    def levels(self, counts: NDArray[np.int64]) -> Floats:
        """What `fit` fits: the physical values over `count`, less any offset that the intercept absorbs."""
        return np.asarray(counts * (1.0 if self._signal.scale > 0 else -1.0) + self._offset)

    def fit(self, counts: NDArray[np.int64]) -> tuple[Floats, Floats]:
        """For each row of counts, its coefficients on `columns`, and how far out they may be in 2-norm."""
        right = np.zeros((len(self._system), len(counts)))
        right[: counts.shape[1]] = (self.levels(counts) * self._root_weights).T
        if not (self.can_tell and np.isfinite(right).all()):
            return np.zeros((len(counts), self.columns.shape[1])), np.full(len(counts), np.inf)
        solution = np.linalg.lstsq(self._system, right, rcond=0)[0]
        residual = np.linalg.norm(right - self._system @ solution, axis=0)
        rounding = abs(self._offset) * np.linalg.norm(self._root_weights)
        # The first-order perturbation bound for least squares, with a margin for the size of the problem.
        sensitivity = self._condition * (np.linalg.norm(solution, axis=0) + residual / self._smallest)
        return solution.T, self._margin * (sensitivity + rounding / self._smallest)

    def unexplained(self, series: Floats) -> tuple[Floats, Floats]:
        """What the fit leaves of each row, times the roots of the weights, and its tolerance in 2-norm."""
        right = (series * self._root_weights).T
        if not (self.can_tell and np.isfinite(right).all()):
            return series, np.full(len(series), np.inf)
        left = right - self._system @ np.linalg.lstsq(self._system, right, rcond=0)[0]
        return left.T, 4 * self._margin * self._condition * np.linalg.norm(right, axis=0)

    @cached_property
    def orthonormal(self) -> tuple[Floats, Floats]:
        """Of the whole: the samples' rows of Q in a QR factorisation, and the roots of their relative weights."""
        basis = np.linalg.qr(self._system if self.can_tell else self.columns)[0][: len(self.columns)]
        return basis * (self._root_weights > 0)[:, None], self._root_weights / self._root_weights.max()

    def noise_gain(self, form: ReferenceForm) -> tuple[float, float]:
        """The 2-norm of an output's weights on the physical samples, and how far out that may be."""
        if not self.can_tell:
            return 0.0, np.inf
        weights = (
            np.linalg.lstsq(self._system.T, form.vector, rcond=0)[0][: len(self.columns)] * self._root_weights
        )
        gain = float(np.linalg.norm(weights) / float(self.count))
        return gain, 4 * gain * self._condition * self._margin

    @property
    def is_wave(self) -> NDArray[np.bool_]:
        """Which of `columns` are harmonics."""
        return np.array([bool(term.frequency) for term in (*self._powers, *self._others)])

    @_mp.workdps(_FORM_DIGITS)  # type: ignore[untyped-decorator]
    def form(
        self, expression: Expression, parameters: Mapping[str, Channel], unit: Fraction = Fraction(1)
    ) -> ReferenceForm:
        """A linear output over `unit`."""
        size = self.columns.shape[1]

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
            np.array(gains * _number(self.count) / self._sizes, float) if self.can_tell else 0 * self.columns[0]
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
            turns = np.array([float(term.frequency * time % 1) for time in self.design.times])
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
