"""What all commands share: options, tables, JSON, progress and exit statuses."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from threading import Timer
from time import monotonic
from typing import Annotated, Any

import typer

from mcufit.errors import McufitError
from mcufit.version import VERSION

CHECK_FAILED = 1
BAD_INPUT = 2
INTERNAL_ERROR = 3
INTERRUPTED = 130
PIPE_CLOSED = 141
_QUIET_SECONDS = 0.5
_SECONDS_BETWEEN_UPDATES = 0.05

SpecPath = Annotated[Path, typer.Argument(metavar="SPEC", help="The spec: a TOML file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
OnlyCore = Annotated[str | None, typer.Option("--core", help="Keep only this core's path and the portable one.")]
Portable = Annotated[bool, typer.Option("--portable", help="Only the portable code, with no assembly.")]
HeaderOnly = Annotated[bool, typer.Option("--header-only", help="One self-contained header.")]
CompilerName = Annotated[str | None, typer.Option("--compiler", help="gcc or clang; gcc if it is installed.")]
Data = Annotated[Path | None, typer.Option("--data", help="A recording to replay, in physical units.")]
SignalColumn = Annotated[str | None, typer.Option("--column", help="The signal's column: a name or a number.")]
Every = Annotated[int, typer.Option("--every", min=1, help="Take every Nth row of the recording.")]
RawCounts = Annotated[bool, typer.Option("--counts", help="The recording holds raw counts.")]
Markers = Annotated[
    list[str] | None,
    typer.Option(
        "--missing", metavar="A,B", help="Values or words in the file that mark no reading, such as -999."
    ),
]
Params = Annotated[
    list[str] | None,
    typer.Option("--param", metavar="NAME=VALUE", help="A parameter, in physical units; may be repeated."),
]
Feeds = Annotated[
    list[str] | None,
    typer.Option("--feed", metavar="OUTPUT=NAME", help="Feed an output back into a parameter; may be repeated."),
]
Directory = Annotated[Path | None, typer.Option("--dir", help="Use the files generated earlier in this folder.")]
Seed = Annotated[int, typer.Option("--seed", min=0, help="Seed of the random test vectors.")]


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Turn any error into one message and its exit status. Every command has an `as_json` option."""

    @wraps(function)
    def guarded(**options: Any) -> None:
        try:
            return function(**options)
        except typer.Exit:
            raise
        except KeyboardInterrupt:
            raise typer.Exit(INTERRUPTED) from None
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python fails to flush it at exit
            raise typer.Exit(PIPE_CLOSED) from None
        except McufitError as error:
            message, status = str(error), BAD_INPUT
        except Exception as error:
            message, status = _internal(error), INTERNAL_ERROR
        if options["as_json"]:
            print_json({"error": message})
        typer.echo(f"error: {printable(message)}", err=True)
        raise typer.Exit(status)

    return guarded


def _internal(error: Exception) -> str:
    from traceback import extract_tb

    frames = [(Path(frame.filename), frame.lineno) for frame in extract_tb(error.__traceback__)]
    path, line = [frame for frame in frames if Path(__file__).parents[1] in frame[0].parents][-1]
    return (
        f"an internal error in mcufit {VERSION}, at {path.parent.name}/{path.name}:{line}: "
        f"{type(error).__name__}: {error}. This is not your input's fault; please report it with the command."
    )


def markers(given: Sequence[str] | None) -> list[str]:
    """Each of the values in each use of `--missing`."""
    return [marker for option in given or () for marker in option.split(",")]


def pairs(given: Sequence[str] | None, option: str, form: str) -> dict[str, str]:
    """The two sides of each use of an option such as `--param NAME=VALUE`."""
    found: dict[str, str] = {}
    for text in given or ():
        name, _, value = map(str.strip, text.partition("="))
        if not (name and value):
            raise McufitError(f"cannot read '{text}'", f"Write {option} {form}.", where=option)
        if name in found:
            raise McufitError(f"{name} is given twice", "Keep one of them.", where=option)
        found[name] = value
    return found


def printable(text: str) -> str:
    """Users' text without the control characters that a terminal would obey."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def print_notes(notes: Sequence[str], *, err: bool = False) -> None:
    for note in notes:
        typer.echo(f"Note: {printable(note)}", err=err)


def print_json(data: Any) -> None:
    typer.echo(json.dumps(data, indent=2, allow_nan=False))


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Aligned columns. Importing rich for this would take a tenth of what `generate` may."""
    cells = [[printable(str(cell)).replace("\n", " ") for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        typer.echo("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


@contextmanager
def progress_of(description: str) -> Iterator[Callable[[float, int | None], object]]:
    """A progress bar on a terminal, once the job has taken a while. Yields `show(done, total)`."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True)
    task = bar.add_task(description, total=None)
    timer = Timer(_QUIET_SECONDS, bar.start)
    timer.start()
    try:
        yield lambda done, total: bar.update(task, completed=done, total=total)
    finally:
        timer.cancel()
        timer.join()
        if bar.live.is_started:
            bar.stop()


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[..., object]]:
    """The same for a job that counts its steps. Yields the function that advances it."""
    done = due = 0.0

    def advance(steps: float = 1) -> None:
        nonlocal done, due
        done += steps
        if monotonic() >= due:  # there can be millions, and the bar takes its time over each that it is told of
            due = monotonic() + _SECONDS_BETWEEN_UPDATES
            show(done, total)

    with progress_of(description) as show:
        yield advance if sys.stderr.isatty() else lambda steps=1: None
