"""Runs what a report rests on: the check, and the simulator on each core. A missing tool leaves a note."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from mcufit.batch import Batch, Integers
from mcufit.cores import MODELLED, Core
from mcufit.errors import McufitError
from mcufit.kernel import PARAMETERS, Kernel, Runner, Scenario, Status, Trace, View
from mcufit.measure.figures import Benchmark, measure
from mcufit.sim.executable import SimulationError
from mcufit.toolchain.compilers import host_compiler
from mcufit.toolchain.host import HostRunner, host_runner
from mcufit.verify.compare import verify
from mcufit.verify.paths import portable_path, with_tuned_paths
from mcufit.verify.verdict import Failure, Verdict
from mcufit.verify.workload import Workload

Result = tuple[int, ...] | None
"""The fields that one call gave, or None if it failed."""


@dataclass(frozen=True)
class Report:
    """What a page shows. `omissions` says what could not be run or drawn here, and how to get it."""

    path: Path
    verdict: Verdict
    ran_c: bool  # whether the verdict is on the compiled C, and not only on its bit-exact model
    benchmarks: tuple[Benchmark, ...]
    views: Sequence[View]
    results: Sequence[Result]  # over the recording
    omissions: tuple[str, ...]
    made_up: frozenset[str] = frozenset()  # the parameters that the results were given no value for
    traces: Sequence[Trace] = ()

    @property
    def passed(self) -> bool:
        return self.verdict.passed

    def as_json(self) -> dict[str, Any]:
        return {
            "file": str(self.path),
            **self.verdict.as_json(),
            "ran_c": self.ran_c,
            "cores": {benchmark.core: benchmark.as_json() for benchmark in self.benchmarks},
            "omissions": self.omissions,
        }


def gather(
    kernel: Kernel,
    work: Workload,
    path: Path,
    cores: Sequence[Core],
    compiler: str | None,
    on_call: Callable[[], object],
) -> Report:
    omissions = []
    runner: AbstractContextManager[Runner]
    try:
        host_compiler()
        runner, ran_c = host_runner(kernel), True
    except McufitError as error:
        runner, ran_c = nullcontext(kernel.make_oracle()), False
        omissions.append(f"The C was not run, only its bit-exact model: {error}")
    results: list[Result] = []
    counts = work.counts
    if counts and kernel.parameters:
        shape = len(next(iter(counts.values()))) // kernel.samples_per_row, len(kernel.parameters)
        counts = {**counts, PARAMETERS: np.zeros(shape, np.int64)}

    def on_host(scenarios: Iterator[Scenario]) -> Verdict:
        if counts and kernel.parameters:
            scenarios = _noting_parameters(scenarios, counts[PARAMETERS])
        with runner as opened:
            verdict = verify(kernel, opened, _noting_results(scenarios, opened, results), on_call=on_call)
        return replace(verdict, paths=(portable_path(verdict),) if ran_c else ())

    verdict = with_tuned_paths(kernel, work.scenarios, on_host, on_call, compiler)
    omissions += verdict.omissions

    benchmarks, failures = [], list(verdict.failures)
    unmeasured: dict[str, list[str]] = {}
    for core in cores:
        try:
            benchmarks.append(measure(kernel, core, compiler, slowest=core.name in MODELLED))
        except SimulationError as error:
            failures.append(Failure(core.name, str(error)))
        except McufitError as error:
            unmeasured.setdefault(str(error), []).append(core.name)
    omissions += [f"Not measured on {', '.join(names)}: {reason}" for reason, names in unmeasured.items()]
    advice = kernel.advice(work.counts, work.every) if work.counts else ()
    verdict = replace(
        verdict, failures=tuple(failures), notes=(*kernel.notes, *work.notes, *advice, *verdict.notes)
    )
    views = kernel.views(counts)
    return Report(
        path,
        verdict,
        ran_c,
        tuple(benchmarks),
        views,
        results,
        tuple(omissions),
        frozenset(kernel.parameters) - work.parameters,
        kernel.traces(work.counts) if work.counts else (),
    )


def _noting_parameters(scenarios: Iterator[Scenario], by_row: Integers) -> Iterator[Scenario]:
    """The scenarios. The parameters of each result of the recording are written to its row."""
    for scenario in scenarios:
        for group in scenario.calls.groups if isinstance(scenario.calls, Batch) else ():
            if group.rows is not None:
                by_row[group.rows] = group.arguments[-1]
        yield scenario


def _noting_results(scenarios: Iterator[Scenario], runner: Runner, results: list[Result]) -> Iterator[Scenario]:
    """The scenarios. What the runner gives for the recording joins `results`."""
    for scenario in scenarios:
        if isinstance(batch := scenario.calls, Batch):
            gives = np.array([group.rows is not None for group in batch.groups])[batch.order]
            if gives.any() and isinstance(runner, HostRunner):
                replies, group = runner.run_batch(batch), int(batch.order[gives.argmax()])
                fields, are_ok = map(tuple, replies.fields(group).tolist()), replies.statuses[gives] == Status.OK
                results += (each if is_ok else None for each, is_ok in zip(fields, are_ok.tolist(), strict=True))
            elif gives.any():
                given = compress(runner.run(batch), gives)
                results += (reply.values if reply.status == Status.OK else None for reply in given)
        yield scenario
