"""Holds a runner's replies against a bit-exact twin and against the numpy reference."""

from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np

from mcufit.batch import Batch, Excerpt
from mcufit.kernel import Kernel, Reply, Runner, Scenario
from mcufit.toolchain.host import HostRunner
from mcufit.verify.tally import Tally, status_name
from mcufit.verify.verdict import Failure, Verdict

MAX_FAILURES = 5
JUDGED_SINGLY = 4096
"""On the host, a recording's first calls are always judged one at a time. A block counts for its results."""


def verify(
    kernel: Kernel,
    runner: Runner,
    scenarios: Iterable[Scenario],
    *,
    twin: Runner | None = None,
    on_call: Callable[[], object] = lambda: None,
) -> Verdict:
    """Run the scenarios. Each reply must equal the twin's (by default the Python model's) and be in bounds.

    On the host, most of a long recording's replies are confirmed many at a time, where the model may not be asked.
    """
    judge = _Judge(kernel, twin, on_call)
    failures: list[Failure] = []
    for scenario in scenarios:
        label, calls = scenario.label, scenario.calls
        if isinstance(calls, Batch) and isinstance(runner, HostRunner) and twin is None:
            failures += judge.at_once(label, calls, runner)
        else:
            failures += judge.singly(scenario, runner.run(calls), range(len(calls)))
        if len(failures) == MAX_FAILURES:
            break
    return judge.tally.verdict(failures)


class _Judge:
    """Each way of judging gives a scenario's first failure, if it has one."""

    def __init__(self, kernel: Kernel, twin: Runner | None, on_call: Callable[[], object]) -> None:
        self._kernel, self._twin, self._on_call = kernel, twin, on_call
        self._results_seen: Counter[str] = Counter()
        self.tally = Tally(kernel)

    def singly(self, scenario: Scenario, replies: Iterable[Reply], places: Iterable[int | None]) -> list[Failure]:
        """`places` are where the calls stand in the whole scenario; None for one that only leads up to another."""
        calls, oracle, twin = scenario.calls, self._kernel.oracle, self._twin
        said = zip(calls, places, replies, (twin or oracle).run(calls), oracle.expect(calls), strict=True)
        for index, (call, place, reply, twin_reply, expectation) in enumerate(said):
            if place is None:
                continue
            self._on_call()
            self.tally.count(scenario.label, call, reply, expectation)
            problem = reply.fault or self.tally.judge(reply, expectation)
            if problem := problem or mismatch(reply, twin_reply, "host" if twin else "model"):
                return [failure_at(self._kernel, scenario, index, problem, place)]
        return []

    def at_once(self, label: str, batch: Batch, runner: HostRunner) -> list[Failure]:
        replies, in_doubt = runner.run_batch(batch), np.ones(len(batch), bool)
        results = np.array([group.results for group in batch.groups])[batch.order[:JUDGED_SINGLY]]
        first = int(np.searchsorted(np.cumsum(results) - results, JUDGED_SINGLY - self._results_seen[label]))
        self._results_seen[label] += int(results.sum())
        for expected in batch.screen(replies.statuses) if first < len(batch) else ():
            confirmed = batch.members[expected.group][expected.places[self.tally.confirm(replies, expected)]]
            in_doubt[confirmed := confirmed[confirmed >= first]] = False
            for _ in range(len(confirmed)):
                self._on_call()
        failures = []
        if in_doubt.any():
            indices = batch.excerpt(replies.statuses, in_doubt)
            is_judged = in_doubt[indices] & (indices == np.maximum.accumulate(indices))  # a call may come again
            places = (int(index) if judged else None for index, judged in zip(indices, is_judged, strict=True))
            failures = self.singly(Scenario(label, Excerpt(batch, indices)), replies.at(indices), places)
        self.tally.count_confirmed(label, replies.statuses[~in_doubt])
        return failures


def mismatch(reply: Reply, wanted: Reply, source: str) -> str:
    return "" if reply == wanted else f"gave {_shown(reply)} where the {source} gives {_shown(wanted)}"


def failure_at(kernel: Kernel, scenario: Scenario, index: int, problem: str, place: int | None = None) -> Failure:
    """`place` is where the call stands in the whole scenario, if this is an excerpt."""
    name = scenario.calls[index].function
    stateful = any(parameter.is_slot for parameter in kernel.function(name).parameters)
    calls = scenario.calls[0 if stateful else index : index + 1]
    message = f"call {(index if place is None else place) + 1}, {kernel.name}_{name}: {problem}"
    return Failure(scenario.label, message, tuple(calls))


def _shown(reply: Reply) -> str:
    return f"{status_name(reply.status)} {list(reply.values[:16]) or ''}".strip()
