"""A recording as a batch of a trained curve's calls."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mcufit.batch import Batch, CallGroup, Excerpt, Expectations, Statuses, readings
from mcufit.errors import McufitError
from mcufit.kernel import Counts, Expected, Oracle
from mcufit.spec.channel import Input


class Predictions(Batch):
    """A row with no reading, or with a count that C cannot be given or does not test, makes no call."""

    def __init__(
        self, oracle: Oracle, inputs: Mapping[str, Input], counts: Counts, parameters: Sequence[int] = ()
    ) -> None:
        columns = [np.asarray(counts[name], float) for name in inputs]
        passable = [
            (each.c_type.low <= column) & (column <= each.c_type.high) if each.checked else readings(column, each)
            for each, column in zip(inputs.values(), columns, strict=True)
        ]
        if not len(rows := np.flatnonzero(np.all(passable, axis=0))):
            raise McufitError("no row has a reading of every input", "Check the columns and the ranges.")
        self._oracle, points = oracle, np.column_stack([column[rows].astype(np.int64) for column in columns])
        given = [np.tile(np.array(parameters, np.int64), (len(rows), 1))] if parameters else []
        super().__init__([CallGroup("predict", (points, *given), rows=rows)], np.zeros(len(rows), np.uint8))

    def screen(self, statuses: Statuses) -> Iterator[Expectations]:
        """A curve has no state, so the model and numpy answer each distinct call once."""
        arguments = np.hstack(self.groups[0].arguments)
        keys = arguments.view(f"V{arguments[0].nbytes}") if arguments.shape[1] > 1 else arguments
        _, firsts, which = np.unique(keys.ravel(), return_index=True, return_inverse=True)
        calls = Excerpt(self, firsts)
        known, width = np.zeros(len(firsts), bool), 0
        fields: list[int] = []
        expected: list[Expected] = []
        for k, (reply, expectation) in enumerate(
            zip(self._oracle.run(calls), self._oracle.expect(calls), strict=True)
        ):
            if expectation.values and expectation.statuses == {reply.status}:
                known[k], width = True, len(reply.values)
                fields += reply.values
                expected += expectation.values
        if width:
            places = np.flatnonzero(known[which])
            rows = (np.cumsum(known) - 1)[which[places]]
            values, tolerances, may_be_none = np.array(expected, np.float64).T.reshape(3, -1, width)[:, rows]
            exact = np.array(fields, np.int64).reshape(-1, width)[rows]
            yield Expectations(0, places, np.zeros_like(places), values, tolerances, may_be_none > 0, exact)
