"""What the generated C gives for a recording, in physical units."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from math import isnan
from typing import Any

import numpy as np

from mcufit.batch import Floats, Integers, Statuses
from mcufit.exact.printing import nearest_float
from mcufit.kernel import Kernel, Output, Scenario, Status
from mcufit.playback.calls import batch_of
from mcufit.tables.notes import counted
from mcufit.toolchain.host import HostRunner

LEFT_OUT = "samples_left_out"
Progress = Callable[[int, int], object]
"""Is told how many rows of the recording are done, and how many there are."""


@dataclass(frozen=True, eq=False)
class Results:
    """What `run` gives. Each array has an entry for each result, and `results[name]` is an output's."""

    kernel: str
    rows: Integers  # the newest row in each result, counted from 1
    statuses: Statuses
    values: Mapping[str, Floats]  # in physical units, with NaN for NONE or a failure
    kept: Mapping[str, Any] = field(default_factory=dict)  # the text of some of the recording's columns there
    notes: tuple[str, ...] = ()
    # With `skip`: for each result, the rows that it does without, and then zeros. For a grid, places in the row.
    left_out: Integers | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, output: str) -> Floats:
        return self.values[output]

    @property
    def status_counts(self) -> dict[str, int]:
        return {status.name: count for status, count in _counted(self.statuses)}

    def as_json(self, *, with_values: bool = True) -> dict[str, Any]:
        summary = {
            "kernel": self.kernel,
            "results": len(self),
            "statuses": self.status_counts,
            "notes": self.notes,
        }
        if not with_values:
            return summary
        if self.left_out is not None:
            summary[LEFT_OUT] = [list(filter(None, rows)) for rows in self.left_out.tolist()]
        return summary | {
            "row": self.rows.tolist(),
            "status": [Status(status).name for status in self.statuses.tolist()],
            "kept": {name: cells.to_list() for name, cells in self.kept.items()},
            "outputs": {
                name: [None if isnan(v) else v for v in each.tolist()] for name, each in self.values.items()
            },
        }


def collect(
    kernel: Kernel, runner: HostRunner, scenarios: Iterable[Scenario], length: int, progress: Progress
) -> Results:
    """Make the calls of a recording of `length` rows."""
    rows, statuses, count = np.empty(length, np.int64), np.empty(length, np.int8), 0
    values = {output.name: np.empty(length) for output in kernel.outputs}
    others: Counter[tuple[str, Status]] = Counter()  # what the calls that give no result returned
    for batch in map(batch_of, scenarios):
        number, given = next((k, group.rows) for k, group in enumerate(batch.groups) if group.rows is not None)
        part = slice(count, count := count + len(given))
        rows[part], ends = given + 1, (given[0], given[-1] + 1)

        def report(share: float, ends: tuple[int, int] = ends) -> None:
            progress(round(ends[0] + share * (ends[1] - ends[0])), length)

        replies = runner.run_batch(batch, report)
        statuses[part] = replies.statuses[batch.order == number]
        for output in kernel.outputs:
            fields = replies.outputs[number][output.name][:, 0]
            values[output.name][part] = np.where(statuses[part] == Status.OK, _physical(output, fields), np.nan)
        for k, group in enumerate(batch.groups):
            if k != number:
                others.update({(group.function, s): n for s, n in _counted(replies.statuses[batch.order == k])})
    notes = tuple(
        f"{kernel.name}_{function} answered {status.name} in {counted(calls, 'row')}."
        for (function, status), calls in others.items()
        if status not in (Status.OK, Status.NOT_READY)
    )
    return Results(
        kernel.name, rows[:count], statuses[:count], {n: v[:count] for n, v in values.items()}, {}, notes
    )


def _counted(statuses: Statuses) -> Iterator[tuple[Status, int]]:
    return ((status, count) for status in Status if (count := int(np.count_nonzero(statuses == status))))


def _physical(output: Output, fields: Integers) -> Floats:
    """Dividing last gives 0.3 for three steps of 0.1, which multiplying by the step does not."""
    above, below = output.scale.as_integer_ratio()
    with np.errstate(over="ignore"):
        values = (
            fields * float(above) / below if max(above, below) < 1 << 53 else fields * nearest_float(output.scale)
        )
    return np.where(output.none is not None and fields == output.none, np.nan, values)
