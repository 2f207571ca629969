"""numpy's value of any quantity of a window, from its definition, whichever solver the kernel has."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

import numpy as np

from mcufit.batch import Flags
from mcufit.exact.expression import Expression, Node, bare, owners_of, unowned, walk
from mcufit.fits.window.design import Design
from mcufit.fits.window.forms import vocabulary_of
from mcufit.fits.window.frames import WindowFit
from mcufit.fits.window.nonlinear.calls import ELECTRICAL
from mcufit.oracle.expressions.reference import expected_columns
from mcufit.oracle.window.nonlinear import Definition, ExpectedColumn, Solved, column_of
from mcufit.oracle.window.reference import ReferenceForm, WindowReference
from mcufit.oracle.window.vectors import Frames, Parameters, middle_of
from mcufit.outputs.graph.planner import Expressions

_REMEMBERED = 256  # references


class Definitions:
    """`design_at` gives the model for the counts of the parameters that stand in it, if any do."""

    def __init__(self, fit: WindowFit, design_at: Callable[[Mapping[str, int]], Design] | None = None) -> None:
        self.fit, self._design_at = fit, design_at
        self._varying = fit.model_parameters if design_at else []
        self._combination = cache(vocabulary_of(fit.design, fit.signals).combination)
        self._reference = lru_cache(_REMEMBERED)(self._made_reference)
        self._form = lru_cache(16 * _REMEMBERED)(self._made_form)

    def usual_reference(self, signal: str) -> WindowReference:
        """With each parameter at the middle of its range, and nothing left out."""
        return self._reference(signal, tuple(middle_of(self.fit.parameters[name]) for name in self._varying))

    def reference_at(self, signal: str, counts: Mapping[str, int]) -> WindowReference:
        return self._reference(signal, tuple(counts[name] for name in self._varying))

    def _made_reference(self, name: str, counts: tuple[int, ...]) -> WindowReference:
        design = (
            self._design_at(dict(zip(self._varying, counts, strict=True))) if self._design_at else self.fit.design
        )
        signal = self.fit.signals[name]
        return WindowReference(replace(design, delay=signal.delay), signal)

    def _made_form(self, reference: WindowReference, node: Node) -> ReferenceForm:
        form: ReferenceForm = reference.form(Expression("", unowned(node)), self.fit.parameters)
        return form

    @np.errstate(all="ignore")
    def columns(
        self,
        wanted: Mapping[str, Definition],
        frames: Frames,
        parameters: Parameters,
        kept: Flags | None = None,
        computed: Expressions | None = None,
        known: Mapping[str, ExpectedColumn] | None = None,
    ) -> dict[str, ExpectedColumn]:
        """Of each window, from the frames that are `kept` in it. The outputs of `computed` are added.

        A leaf's value is the one under its key in `known` or `wanted`. Other leaves may be anything, which is
        enough for those inside power and frequency: these come from their definitions too.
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
        for rows, counts, left_out in self._alike(parameters, kept):
            wholes = {name: self._reference(name, counts) for name in self.fit.signals}
            solved = {
                name: Solved(
                    whole.without(left_out) if left_out else whole, frames[rows, :, place], parameters[rows]
                )
                for place, (name, whole) in enumerate(wholes.items())
            }
            for key, definition in definitions.items():
                for column, part in zip(found[key], self._column(definition, solved), strict=True):
                    column[rows] = part
        columns = {key: found[key] for key in wanted} | dict(known or {})
        if computed:
            anything = np.zeros(count), np.full(count, np.inf), np.zeros(count, bool)
            given = dict(zip(self.fit.parameters, parameters.T, strict=True))
            parts = {part: found[part] for part in defined}
            fields = expected_columns(
                computed, lambda leaf: columns.get(leaf.key, anything), self.fit.parameters, given, parts
            )
            columns |= {name: ExpectedColumn(*np.broadcast_arrays(*each)) for name, each in fields.items()}
        return columns

    def _alike(
        self, parameters: Parameters, kept: Flags | None
    ) -> Iterator[tuple[Any, tuple[int, ...], tuple[int, ...]]]:
        """Windows with one model that leave out the same frames: their rows, the counts, and those frames."""
        if not self._varying and kept is None:
            yield slice(None), (), ()
            return
        counts = parameters[:, [list(self.fit.parameters).index(name) for name in self._varying]]
        for column, name in zip(counts.T, self._varying, strict=True):  # the others' answers are never read
            column[:] = column.clip(*self.fit.parameters[name].range)
        groups: dict[tuple[tuple[int, ...], tuple[int, ...]], list[int]] = {}
        gaps: dict[int, list[int]] = {}
        for row, place in np.argwhere(~kept).tolist() if kept is not None else ():
            gaps.setdefault(row, []).append(place)
        for row, own in enumerate(counts.tolist()):
            groups.setdefault((tuple(own), tuple(gaps.get(row, ()))), []).append(row)
        yield from ((rows, *key) for key, rows in groups.items())

    def _column(self, definition: Definition, solved: Mapping[str, Solved]) -> ExpectedColumn:
        node = definition.node
        fits = [solved[name] for name in next(filter(None, map(owners_of, walk(node))), [""])]
        if found := self._combination(node).lone_call():
            column = column_of(definition, *found, fits, self.fit.parameters)
        else:
            values, tolerances = fits[0].linear(self._form(fits[0].reference.whole, node))
            column = ExpectedColumn(values, tolerances, np.zeros(len(values), bool))
        return column.where_finite(np.sum([each.uncertainty for each in fits], axis=0))
