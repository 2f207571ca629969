"""`run`: a recording through the generated C."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mcufit.api.generating import SpecLike, load
from mcufit.errors import McufitError
from mcufit.files import StrPath, protect_inputs, write_in_parts
from mcufit.kernel import Status
from mcufit.playback.advice import on_having_no_result, on_leaving_out
from mcufit.playback.calls import path_of, played, recorded_table
from mcufit.playback.parameters import given_parameters, require_all
from mcufit.playback.results import Progress, Results, collect
from mcufit.playback.writing import csv_of
from mcufit.recording import read_recording
from mcufit.tables.markers import markers_of
from mcufit.tables.notes import counted
from mcufit.toolchain.host import host_runner

_NOT_CSV = (".c", ".h", ".toml", ".xlsx", ".xls", ".ods")


def run(
    spec: SpecLike,
    data: Any,
    path: StrPath | None = None,
    *,
    column: str | int | None = None,
    every: int = 1,
    counts: bool = False,
    missing: object = (),
    params: Mapping[str, object] | None = None,
    feed: Mapping[str, str] | None = None,
    keep: str | int | Sequence[str | int] = (),
    on_progress: Progress = lambda done, total: None,
) -> Results:
    """Play a recording through the generated C, compiled for this machine. With `path`, also write a CSV file.

    `data` is a file, an array, or a dictionary or data frame of arrays. `params` gives each parameter's value, and
    `feed` maps an output to the parameter that it becomes in the next call. `keep` names columns to copy.
    """
    kernel = load(spec)
    given = given_parameters(kernel, params or {}, feed or {})
    require_all(kernel, given.counts)
    if path is not None:
        _require_writable(Path(path), [*kernel.sources, *filter(None, [path_of(data)])])
    table = recorded_table(data, markers := markers_of(missing))
    kept = {
        table.names[k]: table.cells.to_series(k)
        for k in map(table.find, [keep] if isinstance(keep, str | int) else keep)
    }
    recording = read_recording(
        table,
        kernel.channels,
        column=column,
        every=every,
        counts=counts,
        missing=markers,
        samples_per_row=kernel.samples_per_row,
    )
    scenarios = played(kernel, recording.counts, table.path, given, for_results=True)
    del table  # its text is larger than all that follows
    with host_runner(kernel, given.feeds) as runner:
        results = collect(kernel, runner, scenarios, recording.rows, on_progress)
    advice = kernel.advice(recording.counts, every)
    notes = (*kernel.notes, *recording.notes, *given.notes, *results.notes, *advice)
    if not (is_ok := results.statuses == Status.OK).any():
        notes += (on_having_no_result(kernel, recording.counts),)
    if unplayed := recording.rows - (int(results.rows[0]) - 1) - len(results):
        notes += (f"There is no result for {counted(unplayed, 'row')}, as the C cannot be given a gap.",)
    if kernel.left_out:
        found = kernel.left_out(recording.counts, results.rows - 1)
        is_marked = (found >= 0) & is_ok[:, None]
        numbers = found % kernel.samples_per_row if kernel.samples_per_row > 1 else found * every
        results = replace(results, left_out=(numbers + 1) * is_marked)
        notes += tuple(on_leaving_out(is_marked[is_ok]))
    rows = (results.rows - 1) * every
    results = replace(
        results, rows=rows + 1, kept={name: cells[rows] for name, cells in kept.items()}, notes=notes
    )
    if path is not None:
        write_in_parts(Path(path), csv_of(results))
    return results


def _require_writable(path: Path, inputs: Sequence[Path]) -> None:
    protect_inputs([path], inputs)
    if os.path.exists(path) and not os.path.isfile(path):  # noqa: PTH110, PTH113 (these two never raise)
        raise McufitError("is a folder or a device", "Name a file, or leave out -o.", file=path)
    # This also keeps a slip of the hand from replacing a spec or the C.
    if path.suffix.lower() in _NOT_CSV:
        raise McufitError("the results are CSV", "End the name in .csv.", file=path)
