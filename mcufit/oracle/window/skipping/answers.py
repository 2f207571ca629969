"""The answers of a window that may leave samples out."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from math import isqrt

import numpy as np

from mcufit.batch import Flags, Integers
from mcufit.exact.expression import Apply, Expression, bare, owners_of, unowned
from mcufit.fits.window.fitted import Fitted
from mcufit.fits.window.rewriting import ERROR_GAIN
from mcufit.fits.window.skipping.plan import Moment, Refitted, Remainder
from mcufit.kernel import Reply, Status
from mcufit.oracle.window.definitions import Definitions
from mcufit.oracle.window.nonlinear import Definition, ExpectedColumn, Solved
from mcufit.oracle.window.precomputed import PrecomputedAnswers
from mcufit.oracle.window.skipping.decisions import NO_PLACE, Decisions, Judge
from mcufit.oracle.window.skipping.patterns import Patterns
from mcufit.oracle.window.skipping.twin import RefittedWindow, RefitTwin, Vector, mixed
from mcufit.oracle.window.vectors import Frames, Parameters, good_frames
from mcufit.outputs.grammar import SKIPPED


class _KeptDefinitions(Definitions):
    """With the two quantities that only the number and the places of the kept samples decide."""

    def _column(self, definition: Definition, solved: Mapping[str, Solved]) -> ExpectedColumn:
        node = definition.node
        if not isinstance(node, Apply) or bare(node.function) not in (SKIPPED.function, ERROR_GAIN):
            return super()._column(definition, solved)
        fit = solved[next(iter(owners_of(node) or solved))]
        kept = fit.sample_counts
        values, tolerances = (self.fit.length - kept).astype(float), np.zeros(len(kept))
        if node != SKIPPED:
            gains, errors = fit.stack.noise_gain(fit.stack.form(Expression("", unowned(node.arguments[0]))))
            widening = np.sqrt(kept / (kept - len(self.fit.design.terms)))
            values, tolerances = gains * widening, errors * widening
        return ExpectedColumn(values, tolerances, np.zeros(len(kept), bool))


class SkippingAnswers(PrecomputedAnswers):
    def __init__(self, fitted: Fitted) -> None:
        super().__init__(fitted)
        assert fitted.skipping
        self._plan, self._refit, self.definitions = (
            fitted.skipping,
            fitted.skipping.refit,
            _KeptDefinitions(fitted),
        )
        self._wanted |= dict.fromkeys(self._plan.counts, Definition(SKIPPED))
        leaves = fitted.computed.graph.leaves if fitted.computed else []
        gains = (
            leaf for leaf in leaves if isinstance(leaf.node, Apply) and bare(leaf.node.function) == ERROR_GAIN
        )
        self._wanted |= {leaf.key: Definition(leaf.node) for leaf in gains}
        self._refit_twin, outliers = RefitTwin(self._refit), self._refit.outliers
        self._tables = {name: np.array(table, object).T for name, table in self._plan.tables.items()}
        self._limits_of = {name: watch.limit for name, watch in outliers.watches.items()} if outliers else {}

    def _is_bad(self, frames: Frames) -> Flags:
        return np.asarray(~good_frames(frames, self.fit.signals))

    def valid(self, frames: Frames, parameters: Parameters) -> Flags:
        return np.asarray(
            (self._is_bad(frames).sum(axis=1) <= self._refit.skip) & self.valid_parameters(parameters)
        )

    def hard_windows(self, seed: int) -> Iterator[tuple[str, Frames, Parameters | None]]:
        references = {name: self.definitions.usual_reference(name) for name in self.fit.signals}
        patterns = Patterns(self.fit.signals, references, self._limits_of, self._refit.skip, seed)
        return ((label, windows, None) for label, windows in patterns.labelled())

    # ---- By numpy ----

    @cached_property
    def _judge(self) -> Judge:
        references = {name: self.definitions.usual_reference(name) for name in self.fit.signals}
        tolerance = self._refit.outliers.tolerance if self._refit.outliers else 0
        return Judge(references, self._limits_of, self._refit.skip, float(tolerance))

    def kept(self, frames: Frames) -> Flags:
        """A close decision goes as the kernel's does, if that is one of the ways that the header allows."""
        is_bad = self._is_bad(frames)
        places, is_close = self._judge.decisions(frames, is_bad)
        if len(close := np.flatnonzero(is_close)):
            advice: Integers = np.full((len(close), self._refit.skip), NO_PLACE)
            for row, window in zip(advice, self._refitted(frames[close]), strict=True):
                row[: len(window.places)] = window.places
            places[close] = self._judge.decisions(frames[close], is_bad[close], advice).places
        return Decisions(places, is_close).kept(self.fit.length)

    # ---- Bit for bit ----

    def fields(self, frames: Frames) -> None:
        return None

    def _refitted(self, frames: Frames) -> Iterator[RefittedWindow]:
        linears = self._mixed(frames)
        for k, (window, is_bad) in enumerate(zip(frames, self._is_bad(frames), strict=True)):
            first = {name: [linears[name][key][k] for key in keys] for name, keys in self._plan.first.items()}
            yield RefittedWindow(self._refit_twin, window, np.flatnonzero(is_bad).tolist(), first)

    def replies(self, frames: Frames, parameters: Parameters) -> Iterator[Reply]:
        plan, found = self._plan, dict[int, Reply]()
        is_valid, has_gaps = self.valid(frames, parameters), self._is_bad(frames).any(axis=1)
        doubtful = np.flatnonzero(is_valid & (has_gaps | bool(self._refit.outliers)))
        for k, window in zip(doubtful.tolist(), self._refitted(frames[doubtful]), strict=True):
            if window.places:
                linears = {
                    signal: {name: _mixed(mix, window) for name, mix in own.items()}
                    for signal, own in plan.linears.items()
                }
                known = {name: self._moment(moment, window) for name, moment in plan.moments.items()}
                known |= dict.fromkeys(plan.counts, len(window.places))
                found[k] = self._reply(linears, {}, known, parameters[k])
        is_whole = is_valid & ~np.isin(np.arange(len(frames)), list(found))
        roots = {name: moment.whole_root for name, moment in plan.moments.items() if moment.whole_root is not None}
        whole = self._whole_replies(frames[is_whole], parameters[is_whole], roots | dict.fromkeys(plan.counts, 0))
        for k in range(len(frames)):
            yield next(whole) if is_whole[k] else found.get(k, Reply(Status.BAD_SAMPLE))

    def _remainders(self, remainder: Remainder, window: RefittedWindow) -> Vector:
        if remainder.signal is None:
            counts = np.zeros(self.fit.length, object)
            coordinates = window.refit(remainder.first, counts)
        else:
            counts, coordinates = window.centred[remainder.signal], window.coordinates[remainder.signal]
        columns = self._tables.get(remainder.table, window.twin.columns)
        fit = window.twin.dot(columns, coordinates) if remainder.table else 0
        return np.delete((counts >> remainder.shift) - fit, window.places)

    def _moment(self, moment: Moment, window: RefittedWindow) -> int:
        found = {each: self._remainders(each, window) for each in set(moment.pair)}
        left, right = map(found.__getitem__, moment.pair)
        waves = sum(_mixed(a, window) * _mixed(b, window) for a, b in moment.parts)
        total = len(left) * (left @ right + len(left) * waves) - left.sum() * right.sum() * moment.is_centred
        value = int(total * moment.factors[len(window.places) - 1]) >> moment.shift
        return value if moment.whole_root is None else isqrt(value)


def _mixed(mix: Refitted, window: RefittedWindow) -> int:
    return mixed(mix, window.coordinates[mix.signal])
