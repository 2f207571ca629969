"""What all commands share: options, tables, JSON, progress and exit statuses."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from mcufit.errors import McufitError

CHECK_FAILED = 1
BAD_INPUT = 2

SpecPath = Annotated[Path, typer.Argument(metavar="SPEC", help="The spec: a TOML file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
OnlyCore = Annotated[str | None, typer.Option("--core", help="Keep only this core's path and the portable one.")]
HeaderOnly = Annotated[bool, typer.Option("--header-only", help="One self-contained header.")]
Data = Annotated[Path | None, typer.Option("--data", help="A recording to replay, in physical units.")]
Column = Annotated[str | None, typer.Option("--column", help="The signal's column: a name or a number.")]
Every = Annotated[int, typer.Option("--every", min=1, help="Take every Nth row of the recording.")]
Counts = Annotated[bool, typer.Option("--counts", help="The recording holds raw counts.")]
Directory = Annotated[Path | None, typer.Option("--dir", help="Use the files generated earlier in this folder.")]
Seed = Annotated[int, typer.Option("--seed", min=0, help="Seed of the random test vectors.")]


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Turn a `McufitError` into one message and exit status 2. Every command has an `as_json` option."""

    @wraps(function)
    def guarded(**options: Any) -> None:
        try:
            function(**options)
        except McufitError as error:
            if options["as_json"]:
                print_json({"error": str(error)})
            typer.echo(f"error: {printable(str(error))}", err=True)
            raise typer.Exit(BAD_INPUT) from None

    return guarded


def printable(text: str) -> str:
    """Users' text without the control characters that a terminal would obey."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def print_json(data: Any) -> None:
    typer.echo(json.dumps(data, indent=2, allow_nan=False))


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Aligned columns. Importing rich for this would take a tenth of what `generate` may."""
    cells = [[printable(str(cell)).replace("\n", " ") for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        typer.echo("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[..., object]]:
    """A progress bar on a terminal, and nothing elsewhere. Yields the function that advances it."""
    if not sys.stderr.isatty():
        yield lambda steps=1: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(description, total=total)
        yield lambda steps=1: bar.advance(task, steps)
