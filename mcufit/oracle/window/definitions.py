"""numpy's value of any quantity of a window, from its definition, whichever solver the kernel has."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

import numpy as np

from mcufit.batch import Flags, Integers
from mcufit.exact.expression import Expression, bare, owners_of, unowned, walk
from mcufit.fits.window.design import Design
from mcufit.fits.window.forms import vocabulary_of
from mcufit.fits.window.frames import WindowFit
from mcufit.fits.window.nonlinear.calls import ELECTRICAL
from mcufit.oracle.expressions.reference import expected_columns
from mcufit.oracle.window.nonlinear import Definition, ExpectedColumn, Solved, column_of
from mcufit.oracle.window.reference import WindowReference
from mcufit.oracle.window.stack import ReferenceStack
from mcufit.oracle.window.vectors import Frames, Parameters, middle_of
from mcufit.outputs.graph.planner import Expressions

_REMEMBERED = 1 << 21  # entries of X, in all the references that are kept
_STACKED = 1 << 18  # the same, in the matrices of one stack
_LONGEST_RUN = 8  # windows that share one copy of a matrix


class Definitions:
    """`design_at` gives the model for the counts of the parameters that stand in it, if any do."""

    def __init__(self, fit: WindowFit, design_at: Callable[[Mapping[str, int]], Design] | None = None) -> None:
        self.fit, self._design_at = fit, design_at
        self._varying = fit.model_parameters if design_at else []
        self._combination = cache(vocabulary_of(fit.design, fit.signals).combination)
        self._entries = fit.length * len(fit.design.terms)
        self._reference = lru_cache(max(64, _REMEMBERED // max(self._entries, 512)))(self._made_reference)
        self._design = lru_cache(_STACKED // max(self._entries, 512) + 1)(self._made_design)
        self._first: dict[str, WindowReference] = {}

    def usual_reference(self, signal: str) -> WindowReference:
        """With each parameter at the middle of its range, and nothing left out."""
        return self._reference(signal, tuple(middle_of(self.fit.parameters[name]) for name in self._varying))

    def reference_at(self, signal: str, counts: Mapping[str, int]) -> WindowReference:
        return self._reference(signal, tuple(counts[name] for name in self._varying))

    def _made_design(self, counts: tuple[int, ...]) -> Design:
        return (
            self._design_at(dict(zip(self._varying, counts, strict=True))) if self._design_at else self.fit.design
        )

    def _made_reference(self, name: str, counts: tuple[int, ...]) -> WindowReference:
        signal = self.fit.signals[name]
        design = replace(self._design(counts), delay=signal.delay)
        if name in self._first:
            return self._first[name].at(design)
        return self._first.setdefault(name, WindowReference(design, signal, self.fit.parameters))

    @np.errstate(all="ignore")
    def columns(
        self,
        wanted: Mapping[str, Definition],
        frames: Frames,
        parameters: Parameters,
        kept: Flags | None = None,
        computed: Expressions | None = None,
        amended: Callable[[dict[str, ExpectedColumn]], dict[str, ExpectedColumn]] = dict,
    ) -> dict[str, ExpectedColumn]:
        """Of each window, from the frames that are `kept` in it. The outputs of `computed` are added.

        A leaf's value is the one under its key in `wanted`, as `amended`. Other leaves may be anything, which
        is enough for those inside power and frequency: these come from their definitions too.
        """
        rewritings = computed.graph.rewritings if computed else {}
        defined = {
            part: Definition(node) for part, node in rewritings.items() if bare(node.function) in ELECTRICAL
        }
        definitions: dict[Any, Definition] = {**wanted, **defined}
        count = len(frames)
        found = {
            key: ExpectedColumn(np.zeros(count), np.zeros(count), np.zeros(count, bool)) for key in definitions
        }
        for rows, stacks in self.stacks(parameters, kept):
            solved = {
                name: Solved(stack, frames[rows, :, place], parameters[rows])
                for place, (name, stack) in enumerate(stacks.items())
            }
            for key, definition in definitions.items():
                for column, part in zip(found[key], self._column(definition, solved), strict=True):
                    column[rows] = part
        columns = amended({key: found[key] for key in wanted})
        if computed:
            anything = np.zeros(count), np.full(count, np.inf), np.zeros(count, bool)
            given = dict(zip(self.fit.parameters, parameters.T, strict=True))
            parts = {part: found[part] for part in defined}
            fields = expected_columns(
                computed, lambda leaf: columns.get(leaf.key, anything), self.fit.parameters, given, parts
            )
            columns |= {name: ExpectedColumn(*np.broadcast_arrays(*each)) for name, each in fields.items()}
        return columns

    def stacks(
        self, parameters: Parameters, kept: Flags | None
    ) -> Iterator[tuple[Any, dict[str, ReferenceStack]]]:
        """Some of the windows at a time: their rows, and each signal's equations for them."""
        counts = parameters[:, [list(self.fit.parameters).index(name) for name in self._varying]]
        for column, name in zip(counts.T, self._varying, strict=True):  # the others' answers are never read
            column[:] = column.clip(*self.fit.parameters[name].range)
        keys = counts if kept is None else np.hstack([counts, np.packbits(kept, axis=1)])
        for rows, run, firsts, systems in _in_runs(keys, max(1, _STACKED // self._entries)):
            own = [tuple(each) for each in counts[firsts].tolist()]
            models = {each: number for number, each in enumerate(dict.fromkeys(own))}
            layout = np.array([models[each] for each in own]), None if kept is None else kept[firsts], systems, run
            stacks = {
                name: ReferenceStack([self._reference(name, each) for each in models], *layout)
                for name in self.fit.signals
            }
            yield rows, stacks

    def _column(self, definition: Definition, solved: Mapping[str, Solved]) -> ExpectedColumn:
        node = definition.node
        fits = [solved[name] for name in next(filter(None, map(owners_of, walk(node))), [""])]
        if found := self._combination(node).lone_call():
            column = column_of(definition, *found, fits, self.fit.parameters)
        else:
            values, tolerances = fits[0].linear(fits[0].stack.form(Expression("", unowned(node))))
            column = ExpectedColumn(values, tolerances, np.zeros(len(values), bool))
        return column.where_finite(np.sum([each.uncertainty for each in fits], axis=0))


def _in_runs(keys: Integers, most: int) -> Iterator[tuple[Any, int, Integers, Integers]]:
    """The rows of `keys`, in parts of at most so many runs. The rows of a run are equal, and some come twice.

    For each part: its rows, the length of a run, one row of each kind, and which kind each run is.
    """
    only = np.zeros(1, np.int64)
    if (keys == keys[:1]).all():
        yield from [(slice(None), 1, only, only)] * bool(len(keys))
        return
    whole_rows = np.ascontiguousarray(keys).view(f"V{keys[0].nbytes}")[:, 0]
    _, kinds, sizes = np.unique(whole_rows, return_inverse=True, return_counts=True)
    order, starts = np.argsort(kinds, kind="stable"), sizes.cumsum() - sizes
    is_common = sizes >= most // 2
    for start, size in zip(starts[is_common], sizes[is_common], strict=True):
        yield order[start : start + size], 1, order[start : start + 1], only
    starts, sizes = starts[~is_common], sizes[~is_common]
    if not len(sizes):
        return
    # Longer runs need fewer copies of each matrix, but more rows to fill each kind's last run.
    run = min(max(1, int(sizes.mean()) // 4), _LONGEST_RUN)
    runs = -(-sizes // run)
    kinds = np.arange(len(runs)).repeat(runs)
    offsets = (np.arange(len(kinds)) - (runs.cumsum() - runs)[kinds])[:, None] * run + np.arange(run)
    rows = order[starts[kinds, None] + np.minimum(offsets, sizes[kinds, None] - 1)]
    for first in range(0, len(kinds), most):
        own, systems = np.unique(kinds[first : first + most], return_inverse=True)
        yield rows[first : first + most].ravel(), run, order[starts[own]], systems
