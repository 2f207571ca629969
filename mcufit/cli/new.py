"""`mcufit new` and `mcufit schema`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

import mcufit
from mcufit.cli.console import AsJson, print_json, printable


def new(
    job: Annotated[
        str,
        typer.Argument(
            metavar="JOB",
            help="trend, smoother, phasor, meter, online, timestamps, touch, compass or calibration.",
        ),
    ] = "trend",
    path: Annotated[
        Path, typer.Option("--output", "-o", help="The spec to write, or a folder for JOB.toml.")
    ] = Path(),
    as_json: AsJson = False,
) -> None:
    """Write a commented, working spec to start from. It never overwrites a file."""
    files = [str(file) for file in mcufit.new(job, path)]
    if as_json:
        print_json({"job": job, "files": files})
    else:
        typer.echo(
            printable(f"Wrote {' and '.join(files)}\nEdit it, then run: mcufit generate {shlex.quote(files[0])}")
        )


def schema(as_json: AsJson = False) -> None:
    """Print the JSON Schema of a spec, for an editor."""
    print_json(mcufit.schema())
