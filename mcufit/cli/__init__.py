"""The command line. Each command imports what it needs when it runs, so that all of them start quickly."""

import typer

from mcufit.cli import bench, check, fit, generate, hardware, locate, new, report
from mcufit.cli.console import command

app = typer.Typer(
    help="Least-squares fits as proven fixed-point C for Arm Cortex-M.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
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
