"""The calls that `check` and `hil` make, and the files that they make them on."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

from mcufit.errors import McufitError
from mcufit.files import read_c
from mcufit.kernel import Counts, Kernel, Scenario
from mcufit.verify.verdict import Failure


@dataclass(frozen=True)
class Workload:
    """Scenarios to run once, and what users should know of how they were made."""

    scenarios: Iterator[Scenario]
    notes: tuple[str, ...] = ()
    counts: Counts | None = None  # the recording, if there is one
    parameters: frozenset[str] = frozenset()  # those that were given for it; the others are made up
    every: int = 1  # the recording has one in so many of its file's rows


def workload(
    kernel: Kernel,
    *,
    data: Any = None,
    column: str | None = None,
    every: int = 1,
    counts: bool = False,
    missing: object = (),
    params: Mapping[str, object] | None = None,
    feed: Mapping[str, str] | None = None,
    seed: int = 0,
) -> Workload:
    """The kernel's own test vectors, then the recording if there is one."""
    if seed < 0:
        raise McufitError(f"the seed {seed} is negative", "Use 0 or more.")
    if data is None:
        if column is not None or every != 1 or counts:
            raise McufitError("column, every and counts describe a recording", "Name one with --data.")
        if missing:
            raise McufitError("--missing applies to a recording", "Name one with --data.")
        if params or feed:
            raise McufitError("--param and --feed apply to a recording", "Name one with --data.")
        return Workload(kernel.oracle.scenarios(seed))
    from mcufit.playback.calls import fed_back, played, recorded_table
    from mcufit.playback.parameters import given_parameters
    from mcufit.recording import read_recording
    from mcufit.tables.markers import markers_of

    given, markers = given_parameters(kernel, params or {}, feed or {}), markers_of(missing)
    table = recorded_table(data, markers)
    recording = read_recording(
        table,
        kernel.channels,
        column=column,
        every=every,
        counts=counts,
        missing=markers,
        samples_per_row=kernel.samples_per_row,
    )
    replayed = played(kernel, recording.counts, table.path, given)
    scenarios = chain(
        kernel.oracle.scenarios(seed), fed_back(kernel, replayed, given) if given.feeds else replayed
    )
    return Workload(scenarios, recording.notes + given.notes, recording.counts, frozenset(given.counts), every)


def with_files_from(kernel: Kernel, directory: Path) -> tuple[Kernel, tuple[Failure, ...]]:
    """The kernel with the C that lies in the directory, and a failure for each file that is not as generated."""
    files, failures = {}, []
    for name, text in kernel.files.items():
        path = directory / name
        files[name] = read_c(path)
        if files[name] != text:
            failures.append(Failure("files", f"{path} was edited or is stale. Run mcufit generate again."))
    return replace(kernel, files=files), tuple(failures)
