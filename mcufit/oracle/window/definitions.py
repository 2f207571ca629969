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
_STACKED = 1 << 19  # the same, in the windows of one stack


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
        numbers = _numbered(keys)
        order, size = np.argsort(numbers, kind="stable"), max(1, _STACKED // self._entries)
        # A system that has many windows is solved alone, as that needs no copy of it for each.
        is_common = np.bincount(numbers)[numbers[order]] >= size // 4
        common, rare = order[is_common], order[~is_common]
        parts = np.split(common, np.flatnonzero(np.diff(numbers[common])) + 1)
        for rows in filter(len, [*parts, *np.split(rare, range(size, len(rare), size))]):
            _, firsts, systems = np.unique(numbers[rows], return_index=True, return_inverse=True)
            own = [tuple(each) for each in counts[rows[firsts]].tolist()]
            models = {each: number for number, each in enumerate(dict.fromkeys(own))}
            layout = (
                np.array([models[each] for each in own]),
                None if kept is None else kept[rows[firsts]],
                systems,
            )
            stacks = {
                name: ReferenceStack([self._reference(name, each) for each in models], *layout)
                for name in self.fit.signals
            }
            yield slice(None) if len(rows) == len(order) and len(own) == 1 else rows, stacks

    def _column(self, definition: Definition, solved: Mapping[str, Solved]) -> ExpectedColumn:
        node = definition.node
        fits = [solved[name] for name in next(filter(None, map(owners_of, walk(node))), [""])]
        if found := self._combination(node).lone_call():
            column = column_of(definition, *found, fits, self.fit.parameters)
        else:
            values, tolerances = fits[0].linear(fits[0].stack.form(Expression("", unowned(node))))
            column = ExpectedColumn(values, tolerances, np.zeros(len(values), bool))
        return column.where_finite(np.sum([each.uncertainty for each in fits], axis=0))


def _numbered(table: Integers) -> Integers:
    """A number for each row, which equal rows share."""
    if (table == table[:1]).all():
        return np.zeros(len(table), np.int64)
    whole_rows = np.ascontiguousarray(table).view(f"V{table[0].nbytes}")[:, 0]
    return np.unique(whole_rows, return_inverse=True)[1]
