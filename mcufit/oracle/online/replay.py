"""A recording as a batch of an `[online]` kernel's calls."""

from collections.abc import Iterator
from functools import cached_property
from math import ceil

import numpy as np

from mcufit.batch import Batch, CallGroup, Expectations, Flags, Integers, Statuses, readings, spanned
from mcufit.fits.online.plan import OnlinePlan
from mcufit.kernel import RECORDING, SIGNAL, Counts, Status
from mcufit.oracle.online.rolling import PushedRows, RollingReference
from mcufit.oracle.online.twin import Twin

_SOLVES_IN_A_MEMORY = 256
"""numpy may have to refit from the rows, so a check solves at most this often while they are renewed once."""
_INIT, _CLEAR, _PUSH, _SOLVE, _PREDICT = range(5)


class OnlineReplay(Batch):
    """Each row is pushed, and then a prediction made from its inputs. A fit that is full starts again."""

    def __init__(self, plan: OnlinePlan, counts: Counts, *, for_results: bool) -> None:
        self._plan = plan
        keys, recorded = [*plan.spec.inputs, SIGNAL], len(counts[SIGNAL])
        self._channels = [*plan.spec.inputs.values(), plan.basis.signal.channel]
        table, usable = np.zeros((recorded, len(keys)), np.int64), np.ones(recorded, bool)
        for target, key, channel in zip(table.T, keys, self._channels, strict=True):
            column, refused = np.asarray(counts[key], float), channel.refused_counts
            fits = (channel.c_type.low <= column) & (column <= channel.c_type.high)
            target[:] = np.where(fits, column, refused[0] if refused else 0)
            if not refused:  # every value of its type is a reading, so the gap cannot be pushed
                usable &= fits
        rows = np.flatnonzero(usable)
        self._table = table = table if usable.all() else table[rows]
        pushes = CallGroup("push", (table[:, :-1], table[:, -1]) if plan.spec.inputs else (table[:, -1],))
        # After such a gap, later samples would be paired with the wrong inputs.
        self._restarts = (np.diff(rows, prepend=0) > 1) & bool(plan.window.lead)
        self._restarts[0] = True
        self._restart_when_full(pushes)

        stride = 1 if for_results else ceil(min(plan.memory, recorded) / _SOLVES_IN_A_MEMORY)
        self._solved = solved = slice(stride - 1, None, stride)
        made = np.zeros((len(rows), 5), bool)
        made[:, _INIT], made[0, _CLEAR], made[:, _PUSH], made[solved, _SOLVE:] = self._restarts, True, True, True
        middles = [each.reading_near((each.low + each.high) // 2) for each in plan.spec.parameters.values()]
        self._parameters = np.tile(np.array(middles, np.int64), (len(rows[solved]), 1))
        arguments = tuple(each for each in (table[solved, :-1], self._parameters) if each.shape[1])
        groups = [CallGroup("init"), CallGroup("model_clear"), pushes, CallGroup("solve")]
        groups.append(CallGroup("predict", arguments, rows=rows[solved]))
        super().__init__(groups, np.broadcast_to(np.arange(5, dtype=np.uint8), made.shape)[made])

        remarks = [f"solved every {stride} rows"] * (stride > 1)
        remarks += [f"less {recorded - len(rows):,} of its rows that C cannot be given"] * (len(rows) < recorded)
        self.label = ", ".join([RECORDING, *remarks])

    def _restart_when_full(self, pushes: CallGroup) -> None:
        window = self._plan.window
        if window.total and not self._plan.basis.clock:
            self._restarts |= self._depths() % (window.total + window.lead) == 0
        elif window.total:
            twin = Twin(self._plan)
            for row in range(len(self._table)):
                if self._restarts[row] or twin.call(pushes.call(row)).status == Status.FULL:
                    self._restarts[row] = True
                    twin.init()
                    twin.call(pushes.call(row))

    def _depths(self) -> Integers:
        """For each push, how many came before it since `init`."""
        rows = np.arange(len(self._restarts))
        return rows - np.maximum.accumulate(rows * self._restarts)

    @cached_property
    def _solved_rows(self) -> Integers:
        return np.arange(len(self._table))[self._solved]

    def screen(self, statuses: Statuses) -> Iterator[Expectations]:
        if not (reference := RollingReference(self._plan)).is_possible:
            return
        table, solves, spec = self._table, self._solved_rows, self._plan.spec
        good = [readings(column, each) for column, each in zip(table.T, self._channels, strict=True)]
        pushed = PushedRows(
            table, np.all(good[:-1] or [np.ones(len(table), bool)], axis=0), good[-1], self._depths()
        )
        for group in (_INIT, _CLEAR):
            places = np.arange(len(self.members[group]))
            yield Expectations(group, places, np.zeros_like(places))
        for rows in reference.blocks(len(table)):
            is_good = pushed.good_inputs[rows] & pushed.good_samples[rows]
            yield Expectations(
                _PUSH, np.arange(rows.start, rows.stop), np.where(is_good, Status.OK, Status.BAD_SAMPLE)
            )

        # Where a solve may go either way, its status says whether there is a model. It is judged singly.
        took = statuses[self.members[_SOLVE]] == Status.OK
        has_model, is_point = np.logical_or.accumulate(took), pushed.good_inputs[solves]
        for column, channel in zip(self._parameters.T, spec.parameters.values(), strict=True):
            is_point &= readings(column, channel)
        failing = np.flatnonzero(~(has_model & is_point))
        yield Expectations(_PREDICT, failing, np.where(has_model[failing], Status.BAD_SAMPLE, Status.NOT_READY))
        for rows in reference.blocks(len(table)):
            if len(places := np.arange(*np.searchsorted(solves, [rows.start, rows.stop]))):
                fits = reference.fits(pushed, solves[places])
                yield Expectations(_SOLVE, places[fits.is_settled], fits.statuses[fits.is_settled])
                if outputs := reference.outputs(fits, table[solves[places], :-1], self._parameters[places]):
                    values, tolerances, is_known = outputs
                    known = np.flatnonzero(is_known & took[places] & is_point[places])
                    yield Expectations(_PREDICT, places[known], 0 * known, values[known], tolerances[known])

    def excerpt(self, statuses: Statuses, wanted: Flags) -> Integers:
        """A prediction needs the last solve that took, and a solve needs the pushes that its rows came by."""
        members, window, needed = self.members, self._plan.window, wanted.copy()
        took = statuses[members[_SOLVE]] == Status.OK
        models = np.maximum.accumulate(np.where(took, np.arange(len(took)), -1))[wanted[members[_PREDICT]]]
        needed[members[_SOLVE][models[models >= 0]]] = True
        ends = np.union1d(self._solved_rows[needed[members[_SOLVE]]], np.flatnonzero(wanted[members[_PUSH]]))
        # Whether a clock's stamp is early can depend on any stamp before it.
        depths = self._depths()[ends]
        if window.samples and not self._plan.basis.clock:
            depths = np.minimum(depths, window.samples + window.lead - 1)
        rows = spanned(ends - depths, ends, len(self._table))
        needed[members[_PUSH][rows]] = True
        needed[members[_INIT][rows[self._restarts]]] = True
        return np.flatnonzero(needed)
