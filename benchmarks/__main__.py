"""The one command: `python -m benchmarks`."""

from typing import Annotated

import typer

from benchmarks import recorded
from benchmarks.document import rewritten_pages
from benchmarks.report import Selection
from benchmarks.suites import suite, suite_names
from mcufit.cli.console import BAD_INPUT
from mcufit.cores import core_named
from mcufit.errors import McufitError, suggest
from mcufit.files import write_files

_SUITES = f"By default all of: {', '.join(suite_names())}."


def main(
    suites: Annotated[list[str] | None, typer.Argument(help=_SUITES)] = None,
    spec: Annotated[list[str] | None, typer.Option(help="Only this spec. May be repeated.")] = None,
    core: Annotated[list[str] | None, typer.Option(help="Only this core. May be repeated.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="The sweep's seed.")] = Selection.seed,
    windows: Annotated[int, typer.Option(min=1, help="How many windows the sweep draws.")] = Selection.windows,
    docs: Annotated[bool, typer.Option("--docs", help="Rewrite the tables in the Markdown pages.")] = False,
    record: Annotated[
        bool, typer.Option("--record", help="Only rewrite recorded.json, which tests hold.")
    ] = False,
) -> None:
    """Build mcufit's kernels and their peers with the same tools, and print the ratios and the targets."""
    try:
        selection = Selection(
            tuple(spec or ()), tuple(core_named(name).name for name in core or ()), seed, windows
        )
        if unknown := set(suites or ()) - set(suite_names()):
            raise McufitError(f"unknown suite '{min(unknown)}'", suggest(min(unknown), suite_names()))
        if (docs or record) and selection != Selection():
            raise McufitError("--docs and --record write whole tables", "Leave out the filters.")
        if record:
            typer.echo("\n".join(recorded.update(suites or suite_names())) or "No count changed.")
        else:
            _compare(suites or suite_names(), selection, docs)
    except McufitError as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(BAD_INPUT) from None


def _compare(names: list[str], selection: Selection, docs: bool) -> None:
    reports = {}
    for name in names:
        report = suite(name).run(selection)
        if report.rows:
            reports[name] = report
            typer.echo(f"{name}: {report.title}\n\n{report.markdown()}\n")
    if not reports:
        raise McufitError("the filters leave no cell", "Name a spec and a core that a suite measures.")
    targets = [target for report in reports.values() for target in report.targets]
    typer.echo(f"{sum(target.met for target in targets)} of {len(targets)} targets met. Cycles are modelled.")
    if docs:
        write_files(rewritten_pages(reports))


if __name__ == "__main__":
    typer.run(main)
