"""The command line. Each command imports what it needs when it runs, so that all of them start quickly."""

from typing import Annotated

import typer

from mcufit.cli import bench, check, fit, generate, hardware, locate, new, report
from mcufit.cli.console import command
from mcufit.version import VERSION

app = typer.Typer(
    help="Least-squares fits as proven fixed-point C for Arm Cortex-M.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"mcufit {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


for function in (
    new.new,
    generate.generate,
    check.check,
    bench.bench,
    report.report,
    fit.fit,
    hardware.build,
    hardware.flash,
    hardware.hil,
    hardware.boards,
    locate.locate,
    new.schema,
):
    app.command()(command(function))
