"""`mcufit run`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import mcufit
from mcufit.cli import console


def run(
    spec: console.SpecPath,
    data: Annotated[Path, typer.Option("--data", help="The recording, in physical units.")],
    path: Annotated[
        Path | None, typer.Option("--output", "-o", help="The CSV file to write; standard output by default.")
    ] = None,
    column: console.SignalColumn = None,
    every: console.Every = 1,
    counts: console.RawCounts = False,
    missing: console.Markers = None,
    params: console.Params = None,
    feed: console.Feeds = None,
    keep: Annotated[
        list[str] | None, typer.Option("--keep", metavar="COLUMN", help="Copy this column too; may be repeated.")
    ] = None,
    as_json: console.AsJson = False,
) -> None:
    """Play a recording through the generated C, and write each result in physical units."""
    from mcufit.playback.writing import csv_of

    with console.progress_of("Rows") as show:
        results = mcufit.run(
            spec,
            data,
            path,
            column=column,
            every=every,
            counts=counts,
            missing=console.markers(missing),
            params=console.pairs(params, "--param", "NAME=VALUE"),
            feed=console.pairs(feed, "--feed", "OUTPUT=NAME"),
            keep=keep or (),
            on_progress=show,
        )
    if as_json:
        console.print_json(results.as_json(with_values=path is None) | {"file": path and str(path)})
    elif path is None:
        console.print_notes(results.notes, err=True)
        sys.stdout.buffer.writelines(csv_of(results))
        sys.stdout.buffer.flush()
    else:
        console.print_notes(results.notes)
        statuses = ", ".join(f"{count} {status}" for status, count in results.status_counts.items())
        typer.echo(console.printable(f"Wrote {path}: {statuses}"))
