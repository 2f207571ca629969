"""`mcufit generate`."""

from pathlib import Path
from typing import Annotated

import typer

import mcufit
from mcufit.cli.console import AsJson, HeaderOnly, OnlyCore, SpecPath, print_json, print_table, printable


def generate(
    spec: SpecPath,
    directory: Annotated[Path, typer.Option("--output", "-o", help="The folder to write to.")] = Path(),
    core: OnlyCore = None,
    header_only: HeaderOnly = False,
    as_json: AsJson = False,
) -> None:
    """Write the C, and print each output's range, resolution, bound and noise gain."""
    kernel = mcufit.generate(spec, directory, core=core, header_only=header_only)
    paths = [str(directory / name) for name in kernel.files]
    outputs = {
        output.name: {
            "type": output.type.name,
            "unit": output.unit,
            "range": [float(output.low), float(output.high)],
            "scale": float(output.scale),
            "max_error": float(output.max_error),
            "noise_gain": output.noise_gain,
        }
        for output in kernel.outputs
    }
    if as_json:
        print_json({"kernel": kernel.name, "files": paths, "outputs": outputs, **kernel.facts})
        return
    typer.echo(printable("\n".join(kernel.summary)) + "\n")
    print_table(
        ("output", "type", "unit", "range", "resolution", "error bound", "noise gain"),
        [
            (
                output.name,
                output.type.name,
                output.unit,
                f"{float(output.low):.6g} to {float(output.high):.6g}",
                f"{float(output.scale):.4g}",
                f"{float(output.max_error):.4g}",
                "" if output.noise_gain is None else f"{output.noise_gain:.4g}",
            )
            for output in kernel.outputs
        ],
    )
    typer.echo(f"\nGenerated {' and '.join(paths)}")
