"""`mcufit report`."""

from pathlib import Path
from typing import Annotated

import typer

import mcufit
from mcufit.cli import console
from mcufit.cores import CORES


def report(
    spec: console.SpecPath,
    path: Annotated[
        Path | None, typer.Option("--output", "-o", help="The page to write; NAME.html by default.")
    ] = None,
    data: console.Data = None,
    column: console.SignalColumn = None,
    every: console.Every = 1,
    counts: console.RawCounts = False,
    missing: console.Markers = None,
    params: console.Params = None,
    feed: console.Feeds = None,
    cores: Annotated[
        list[str] | None, typer.Option("--core", help="Measure only this core; may be repeated.")
    ] = None,
    compiler: console.CompilerName = None,
    seed: console.Seed = 0,
    as_json: console.AsJson = False,
) -> None:
    """Write one HTML page for a design review: the model, the fit, the error and the cost."""
    with console.progress("Checking") as advance:
        result = mcufit.report(
            spec,
            path,
            data=data,
            column=column,
            every=every,
            counts=counts,
            missing=console.markers(missing),
            params=console.pairs(params, "--param", "NAME=VALUE"),
            feed=console.pairs(feed, "--feed", "OUTPUT=NAME"),
            cores=cores or list(CORES),
            compiler=compiler,
            seed=seed,
            on_call=advance,
        )
    if as_json:
        console.print_json(result.as_json())
    else:
        lines = [f"Note: {note}" for note in (*result.verdict.notes, *result.omissions)]
        lines += [f"{failure.scenario}: {failure.message}" for failure in result.verdict.failures]
        typer.echo(
            console.printable("\n".join([*lines, f"{'PASS' if result.passed else 'FAIL'}: wrote {result.path}"]))
        )
    raise typer.Exit(0 if result.passed else console.CHECK_FAILED)
