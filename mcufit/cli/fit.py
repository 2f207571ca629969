"""`mcufit fit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import mcufit
from mcufit.cli.console import AsJson, Markers, markers, print_json, print_notes, print_table, printable, progress

if TYPE_CHECKING:
    from mcufit.regression.file_fit import FileFit


def fit(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="The table: CSV, TSV, columns of text, a serial log or xlsx.")
    ],
    target: Annotated[str, typer.Option(metavar="COLUMN", help="The column to fit: a name or a number.")],
    inputs: Annotated[
        str | None, typer.Option(metavar="A,B", help="The columns to fit it to. Default: all others with numbers.")
    ] = None,
    degree: Annotated[int | None, typer.Option(help="Fit a polynomial in the only input.")] = None,
    intercept: Annotated[bool, typer.Option(help="Fit a constant term.")] = True,
    ridge: Annotated[str, typer.Option(metavar="ALPHA", help="Shrink the terms, sparing the intercept.")] = "0",
    missing: Markers = None,
    plot: Annotated[Path | None, typer.Option(help="Draw the fit in this .png, .svg or .pdf file.")] = None,
    spec: Annotated[Path | None, typer.Option(help="Write a [trained] spec to this .toml file.")] = None,
    as_json: AsJson = False,
) -> None:
    """Fit a column of a table on this machine, exactly."""
    with progress("Fitting", total=100) as advance:
        result = mcufit.fit_file(
            file,
            target,
            inputs,
            degree=degree,
            intercept=intercept,
            ridge=ridge,
            missing=markers(missing),
            plot=plot,
            spec=spec,
            on_progress=advance,
        )
    if as_json:
        print_json(result.as_json())
        return
    _print_fit(result)
    if plot:
        typer.echo(f"Drew {plot}")
    if spec:
        typer.echo(f"Wrote {spec}. Next: mcufit generate {spec}")


def _print_fit(result: "FileFit") -> None:
    typer.echo(printable(result.equation) + "\n")
    errors = result.solution.standard_errors
    print_table(
        ("term", "coefficient", "standard error"),
        [
            (term, " " * (value[0] != "-") + value, f"{errors[index]:.4g}" if errors else "undefined")
            for index, (term, value) in enumerate(zip(result.terms, result.printed_coefficients, strict=True))
        ],
    )
    r_squared = "undefined" if result.solution.r_squared is None else f"{result.r_squared:.10g}"
    worst = abs(result.residuals).argmax()
    largest = f", largest {result.residuals[worst]:+.4g} at line {result.source.lines[worst]}"
    condition = result.condition
    typer.echo()
    print_table(
        ("rows", f"{result.rows:,}"),
        [
            ("R²", r_squared + ("" if result.problem.intercept else " (about zero)")),
            ("residual", f"{result.residual_rms:.4g} RMS{largest if result.residual_rms else ''}"),
            ("condition", f"{condition.given:.3g}, or {condition.scaled:.3g} with the columns scaled"),
        ],
    )
    if result.notes:
        typer.echo()
    print_notes(result.notes)
