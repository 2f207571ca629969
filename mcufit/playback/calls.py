"""The calls that play a recording, with the parameters that the user gave."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mcufit.batch import Batch
from mcufit.errors import located
from mcufit.kernel import Counts, Kernel, Scenario
from mcufit.playback.parameters import GivenParameters
from mcufit.tables.arrays import table_of
from mcufit.tables.markers import Missing
from mcufit.tables.reader import read_table
from mcufit.tables.table import DataTable
from mcufit.toolchain.host import host_runner


def path_of(data: Any) -> Path | None:
    """The recording's file, unless it is given as arrays."""
    return Path(data) if isinstance(data, str | os.PathLike) else None


def recorded_table(data: Any, missing: Missing) -> DataTable:
    return read_table(path, missing) if (path := path_of(data)) else table_of(data)


def played(
    kernel: Kernel, counts: Counts, source: Path, given: GivenParameters, *, for_results: bool = False
) -> Iterator[Scenario]:
    """A recording that cannot be played is refused at once. A parameter that is fed back has its first value."""
    with located(file=source):
        scenarios = kernel.oracle.replay(counts, for_results=for_results)

    def with_parameters(scenario: Scenario) -> Scenario:
        for group in batch_of(scenario).groups:
            if any(parameter.name == "params" for parameter in kernel.function(group.function).parameters):
                for name, count in given.counts.items():
                    group.arguments[-1][:, list(kernel.parameters).index(name)] = count
        return scenario

    return map(with_parameters, scenarios)


def fed_back(kernel: Kernel, scenarios: Iterator[Scenario], given: GivenParameters) -> Iterator[Scenario]:
    """With the parameters that the feeds give on the host, so that every runner can make the same calls."""
    with host_runner(kernel, given.feeds) as runner:
        for scenario in scenarios:
            runner.run_batch(batch_of(scenario))
            yield scenario


def batch_of(scenario: Scenario) -> Batch:
    assert isinstance(scenario.calls, Batch)
    return scenario.calls
