"""`mcufit generate`."""

from pathlib import Path
from typing import Annotated

import typer

import mcufit
from mcufit.cli.console import (
    CHECK_FAILED,
    AsJson,
    HeaderOnly,
    OnlyCore,
    Portable,
    SpecPath,
    print_json,
    print_notes,
    print_table,
    printable,
)
from mcufit.errors import McufitError


def generate(
    spec: SpecPath,
    directory: Annotated[Path, typer.Option("--output", "-o", help="The folder to write to.")] = Path(),
    core: OnlyCore = None,
    header_only: HeaderOnly = False,
    portable: Portable = False,
    depfile: Annotated[
        Path | None, typer.Option("--depfile", help="Also write what the C depends on, for Make or Ninja.")
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing, and fail if the files are stale.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Write the C, and print each output's range, resolution, bound and noise gain."""
    if check:
        if depfile is not None:
            raise McufitError("--check writes nothing, so it cannot write a depfile", "Drop one of the two.")
        stale = mcufit.stale_files(spec, directory, core=core, header_only=header_only, portable=portable)
        _print_stale(spec, stale, as_json)
        raise typer.Exit(CHECK_FAILED if stale else 0)
    kernel = mcufit.generate(
        spec, directory, core=core, header_only=header_only, portable=portable, depfile=depfile
    )
    paths = [str(directory / name) for name in kernel.files]
    outputs = {
        output.name: {
            "type": output.type.name,
            "unit": output.unit,
            "range": [float(output.low), float(output.high)],
            "scale": float(output.scale),
            "max_error": float(output.max_error),
            "noise_gain": output.noise_gain,
            "note": output.note,
        }
        for output in kernel.outputs
    }
    if as_json:
        sources = list(map(str, kernel.sources))
        described = {"kernel": kernel.name, "files": paths, "sources": sources, "outputs": outputs}
        print_json({**described, "notes": kernel.notes, **kernel.facts})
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
    if notes := [f"{output.name}: {output.note}" for output in kernel.outputs if output.note]:
        typer.echo("\n" + printable("\n".join(notes)))
    if kernel.notes:
        typer.echo()
        print_notes(kernel.notes)
    typer.echo(printable(f"\nGenerated {' and '.join(paths)}"))


def _print_stale(spec: Path, stale: list[Path], as_json: bool) -> None:
    if as_json:
        print_json({"passed": not stale, "stale": list(map(str, stale))})
        return
    for path in stale:
        typer.echo(printable(f"{path} is {'stale or was edited' if path.exists() else 'missing'}."))
    verdict = "FAIL: run this again without --check" if stale else f"PASS: the files are as {spec} makes them"
    typer.echo(printable(verdict))
