"""A recording as a batch of an `[online]` kernel's calls."""

from collections.abc import Iterator
from functools import cached_property
from math import ceil

import numpy as np

from mcufit.batch import Batch, CallGroup, Expectations, Flags, Integers, Statuses, spanned
from mcufit.fits.online.plan import OnlinePlan
from mcufit.kernel import RECORDING, Counts, Status, signal_channels
from mcufit.oracle.online.arguments import push_arguments
from mcufit.oracle.online.pushed import WRAP, PushedRows, are_readings
from mcufit.oracle.online.refit import LONG
from mcufit.oracle.online.rolling import RollingReference
from mcufit.oracle.online.rolling_outputs import outputs_of
from mcufit.oracle.online.trust import allowed

_SOLVES_IN_A_MEMORY = 256
"""numpy may have to refit from the rows, so a check solves at most this often while they are renewed once."""
_MOST = 0.998  # of the calls, that doubles must settle
_INIT, _CLEAR, _PUSH, _SOLVE, _PREDICT = range(5)


class OnlineReplay(Batch):
    """Each row is pushed, and then a prediction made from its inputs. A fit that is full starts again."""

    def __init__(self, plan: OnlinePlan, counts: Counts, *, for_results: bool) -> None:
        self._plan = plan
        channels = {**plan.spec.inputs, **signal_channels(plan.spec.measured_signals)}
        recorded = len(counts[next(iter(channels))])
        table, usable = np.zeros((recorded, len(channels)), np.int64), np.ones(recorded, bool)
        for target, (key, channel) in zip(table.T, channels.items(), strict=True):
            column, refused = np.asarray(counts[key], float), channel.refused_counts
            fits = (channel.c_type.low <= column) & (column <= channel.c_type.high)
            target[:] = np.where(fits, column, refused[0] if refused else 0)
            if not refused:  # every value of its type is a reading, so the gap cannot be pushed
                usable &= fits
        rows = np.flatnonzero(usable)
        table = table if usable.all() else table[rows]
        # After such a gap, later samples would be paired with the wrong inputs.
        restarts = (np.diff(rows, prepend=0) > 1) & bool(plan.window.lead)
        restarts[0] = True
        self.pushed = PushedRows(plan.spec, table, restarts)
        pushes = CallGroup("push", push_arguments(plan.spec, self.pushed.inputs, self.pushed.samples))

        stride = 1 if for_results else ceil(min(plan.memory, recorded) / _SOLVES_IN_A_MEMORY)
        self._solved = solved = slice(stride - 1, None, stride)
        made = np.zeros((len(rows), 5), bool)
        made[:, _INIT], made[0, _CLEAR], made[:, _PUSH], made[solved, _SOLVE:] = (
            self.pushed.restarts,
            True,
            True,
            True,
        )
        middles = [each.reading_near((each.low + each.high) // 2) for each in plan.spec.parameters.values()]
        self._parameters = np.tile(np.array(middles, np.int64), (len(rows[solved]), 1))
        arguments = tuple(each for each in (self.pushed.inputs[solved], self._parameters) if each.shape[1])
        groups = [CallGroup("init"), CallGroup("model_clear"), pushes, CallGroup("solve")]
        groups.append(CallGroup("predict", arguments, rows=rows[solved]))
        super().__init__(groups, np.broadcast_to(np.arange(5, dtype=np.uint8), made.shape)[made])

        remarks = [f"solved every {stride} rows"] * (stride > 1)
        remarks += [f"less {recorded - len(rows):,} of its rows that C cannot be given"] * (len(rows) < recorded)
        self.label = ", ".join([RECORDING, *remarks])

    @cached_property
    def _solved_rows(self) -> Integers:
        return np.arange(len(self.pushed.counts))[self._solved]

    def _models(self, statuses: Statuses) -> Integers:
        """For each prediction, the last solve that took, or -1. One that may go either way is judged singly."""
        took = statuses[self.members[_SOLVE]] == Status.OK
        return np.maximum.accumulate(np.where(took, np.arange(len(took)), -1))

    def screen(self, statuses: Statuses) -> Iterator[Expectations]:
        plan, pushed, models = self._plan, self.pushed, self._models(statuses)
        if (reference := RollingReference(plan, pushed)).single.is_swamped:
            return
        answered = statuses[self.members[_SOLVE]]
        for group in (_INIT, _CLEAR):
            places = np.arange(len(self.members[group]))
            yield Expectations(group, places, np.zeros_like(places))
        for rows in reference.blocks():
            answers = np.where(pushed.is_accepted[rows], Status.OK, Status.BAD_SAMPLE)
            yield Expectations(_PUSH, np.arange(rows.start, rows.stop), answers)
            if not len(places := np.arange(*np.searchsorted(self._solved_rows, [rows.start, rows.stop]))):
                continue
            said = list(self._solves(reference, places, models[places], answered[places]))
            if (
                reference.precision is not LONG
                and sum(len(each.places) for each in said) < 2 * len(places) * _MOST
            ):
                reference.precision = LONG  # slower, but still far quicker than judging calls singly
                said = list(self._solves(reference, places, models[places], answered[places]))
            yield from said

    def _solves(
        self, reference: RollingReference, places: Integers, models: Integers, answered: Statuses
    ) -> Iterator[Expectations]:
        """Of these solves, and of the prediction after each."""
        fits = reference.fits(self._solved_rows[places])
        statuses = next(iter(fits.values())).statuses
        is_settled = np.all([each.is_settled for each in fits.values()], axis=0)
        if limits := self._plan.limits:
            measures = reference.measures(limits, self._solved_rows[places], fits)
            is_solved, (may_pass, may_fail) = statuses == Status.OK, allowed(measures)
            is_settled &= ~(is_solved & np.isnan([each.value for each in measures]).any(axis=0))
            # Where a solve may go either way, it is expected to go as it went.
            is_uncertain = may_fail & (~may_pass | (answered == Status.UNCERTAIN))
            statuses = np.where(is_solved & is_uncertain, Status.UNCERTAIN, statuses)
        yield Expectations(_SOLVE, places[is_settled], statuses[is_settled])

        pushed, ends, parameters = self.pushed, self._solved_rows[places], self._parameters[places]
        points, basis = pushed.inputs[ends], self._plan.basis
        read = points[:, [each in self._plan.point for each in basis.inputs]]
        is_point = are_readings(read, (each.channel for each in self._plan.point))
        is_point &= are_readings(parameters, self._plan.spec.parameters.values())
        if (clock := pushed.clock) is not None:
            origins = pushed.times[self._solved_rows[models]]
            points[:, clock] = (points[:, clock] - origins + WRAP // 2) % WRAP - WRAP // 2
            is_point &= np.abs(points[:, clock]) <= pushed.span
        fails = (models < 0) | ~is_point
        yield Expectations(
            _PREDICT, places[fails], np.where(models[fails] < 0, Status.NOT_READY, Status.BAD_SAMPLE)
        )

        # A solve that fails leaves the model of an earlier one. Only one of those can be from before these rows.
        for is_older in (True, False):
            if len(chosen := np.flatnonzero(~fails & ((models < places[0]) == is_older))):
                solved = reference.fits(self._solved_rows[models[:1]]) if is_older else fits
                used = {
                    name: each.taken(np.maximum(models[chosen] - places[0], 0)) for name, each in solved.items()
                }
                if outputs := outputs_of(self._plan, reference, used, points[chosen], parameters[chosen]):
                    values, tolerances, is_known = outputs
                    known = places[chosen[is_known]]
                    yield Expectations(_PREDICT, known, 0 * known, values[is_known], tolerances[is_known])

    def excerpt(self, statuses: Statuses, wanted: Flags) -> Integers:
        """A prediction needs the last solve that took, and a solve needs the pushes that its rows came by."""
        members, pushed, window, needed = self.members, self.pushed, self._plan.window, wanted.copy()
        models = self._models(statuses)[wanted[members[_PREDICT]]]
        needed[members[_SOLVE][models[models >= 0]]] = True
        ends = np.union1d(self._solved_rows[needed[members[_SOLVE]]], np.flatnonzero(wanted[members[_PUSH]]))
        starts = ends - pushed.depths[ends]
        if window.samples:
            # The first stamp after `init` is never early, so an excerpt must start at one that was not.
            on_time = np.flatnonzero(pushed.is_on_time)
            latest = np.maximum(starts, ends - window.samples - window.lead + 1)
            starts = on_time[np.searchsorted(on_time, latest, side="right") - 1]
        rows = spanned(starts, ends, len(pushed.counts))
        needed[members[_PUSH][rows]] = True
        needed[members[_INIT][rows[pushed.restarts]]] = True
        indices, after_gaps = (
            np.flatnonzero(needed),
            members[_PUSH][1:][rows[1:] & ~rows[:-1] & ~pushed.restarts[1:]],
        )
        return np.insert(indices, np.searchsorted(indices, after_gaps), members[_INIT][0])
