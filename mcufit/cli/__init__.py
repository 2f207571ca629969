"""The command line. Each command imports what it needs when it runs, so that all of them start quickly."""

from importlib import import_module
from typing import Annotated

import typer

from mcufit.cli.console import command
from mcufit.version import VERSION

# Each command is the function of its name in one of this package's modules.
_MODULES = {
    "new": "new",
    "generate": "generate",
    "run": "run",
    "check": "check",
    "bench": "bench",
    "report": "report",
    "fit": "fit",
    **dict.fromkeys(("build", "flash", "hil", "boards"), "hardware"),
    "locate": "locate",
    "schema": "new",
}


def _print_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"mcufit {VERSION}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def application(first_argument: str = "") -> typer.Typer:
    """The command that the argument names, or else all of them, for the help and for suggestions."""
    app = typer.Typer(
        help="Least-squares fits as proven fixed-point C for Arm Cortex-M.",
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in [first_argument] if first_argument in _MODULES else _MODULES:
        app.command()(command(getattr(import_module(f"mcufit.cli.{_MODULES[name]}"), name)))
    return app
