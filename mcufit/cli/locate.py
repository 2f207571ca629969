"""`mcufit locate`."""

from typing import Annotated

import typer

import mcufit
from mcufit.cgen.depfile import make_word
from mcufit.cli.console import AsJson, print_json


def locate(
    system: Annotated[str, typer.Argument(metavar="SYSTEM", help="cmake, make, platformio or zephyr.")],
    as_json: AsJson = False,
) -> None:
    """Print where the glue for a build system is installed."""
    path = mcufit.locate(system)
    if as_json:
        print_json({"path": str(path)})
    else:
        typer.echo(make_word(path) if system == "make" else path.as_posix())
