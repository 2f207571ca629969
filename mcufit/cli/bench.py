"""`mcufit bench`."""

from typing import TYPE_CHECKING, Annotated

import typer

import mcufit
from mcufit.cli.console import AsJson, CompilerName, Seed, SpecPath, print_json, print_table

if TYPE_CHECKING:
    from mcufit.measure.figures import Benchmark, Figures


def bench(
    spec: SpecPath,
    core: Annotated[str, typer.Option("--core", help="The core to measure on.")] = "cortex-m4",
    compiler: CompilerName = None,
    level: Annotated[str, typer.Option("--level", "-O", help="The optimisation level, as in -O2 or -Os.")] = "2",
    skew: Annotated[
        int, typer.Option("--skew", min=0, help="Samples start this many past an 8-byte boundary.")
    ] = 0,
    listing: Annotated[
        bool, typer.Option("--listing", help="Show each instruction that ran, and its cost.")
    ] = False,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Modelled cycles, instructions, flash and peak stack of every generated function."""
    result = mcufit.bench(spec, core, compiler=compiler, level=level, skew=skew, seed=seed)
    listings = {name: figures.listing() for name, figures in result.functions.items() if listing}
    if as_json:
        print_json(result.as_json() | ({"listings": listings} if listing else {}))
        return
    for name, text in listings.items():
        typer.echo(f"One call of {result.kernel}_{name}\n{text}\n")
    typer.echo(f"{result.kernel} on an emulated {result.core}, built by {result.compiler} {result.level}\n")
    print_table(
        ("function", "modelled cycles", "slowest seen", "instructions", "flash bytes", "stack bytes"),
        [
            (f"{result.kernel}_{name}", f.cycles or "-", _slowest(f), f.instructions, f.flash, f.stack)
            for name, f in result.functions.items()
        ],
    )
    typer.echo(f"\nAll functions together take {result.flash} bytes of flash, with their tables and helpers.")
    for c_type, size in result.objects.items():
        typer.echo(f"A {c_type} takes {size} bytes.")
    if any(figures.cycles is None for figures in result.functions.values()):
        typer.echo("This core has no cycle model: compare instructions. The slowest seen is in instructions too.")
    typer.echo("The slowest call seen in the test scenarios is not a proven worst case.")
    _print_wait_states(result)


def _slowest(figures: "Figures") -> int | str:
    return (figures.slowest.cycles or figures.slowest.instructions) if figures.slowest else "-"


def _print_wait_states(result: "Benchmark") -> None:
    if not (chip := result.chip):
        return
    typer.echo(
        f"\nModelled cycles on an {chip.name} at {chip.megahertz} MHz, with {chip.wait_states} wait states\n"
    )
    columns = ("cold cache", "warm cache") if chip.code_lines else ("from flash",)
    print_table(
        ("function", *columns),
        [
            (f"{result.kernel}_{name}", *figures.on_chip[: len(columns)])
            for name, figures in result.functions.items()
            if figures.on_chip
        ],
    )
