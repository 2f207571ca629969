"""`mcufit check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import mcufit
from mcufit.cli import console
from mcufit.cli.console import print_table, printable

if TYPE_CHECKING:
    from mcufit.verify.verdict import Verdict


def check(
    spec: console.SpecPath,
    data: console.Data = None,
    column: console.SignalColumn = None,
    every: console.Every = 1,
    counts: console.RawCounts = False,
    missing: console.Markers = None,
    params: console.Params = None,
    feed: console.Feeds = None,
    directory: console.Directory = None,
    elf: Annotated[Path | None, typer.Option("--elf", help="Run the functions in this linked firmware.")] = None,
    core: console.OnlyCore = None,
    header_only: console.HeaderOnly = False,
    portable: console.Portable = False,
    seed: console.Seed = 0,
    as_json: console.AsJson = False,
) -> None:
    """Run every path through the C, here and on emulated cores, and hold it against numpy."""
    kernel = mcufit.load(spec, core=core, header_only=header_only, portable=portable)
    with console.progress("Checking") as advance:
        verdict = mcufit.check(
            kernel,
            data=data,
            column=column,
            every=every,
            counts=counts,
            missing=console.markers(missing),
            params=console.pairs(params, "--param", "NAME=VALUE"),
            feed=console.pairs(feed, "--feed", "OUTPUT=NAME"),
            directory=directory,
            elf=elf,
            seed=seed,
            on_call=advance,
        )
    if as_json:
        console.print_json(verdict.as_json())
    else:
        print_verdict(verdict, printable(f"for {elf}") if elf else _places(verdict))
    raise typer.Exit(0 if verdict.passed else console.CHECK_FAILED)


def _places(verdict: "Verdict") -> str:
    ran = [path.name for path in verdict.paths if path.ran and path.name != "portable"]
    left = list(dict.fromkeys(path.name for path in verdict.paths if not path.ran))
    return (
        "on the host"
        + f"; tuned paths: {', '.join(ran)}" * bool(ran)
        + f"; not run: {', '.join(left)}" * bool(left)
    )


def print_verdict(verdict: "Verdict", place: str) -> None:
    """What was run, the worst error beside each bound, and any failures."""
    if verdict.calls:
        print_table(
            ("inputs", "calls"),
            [
                (label, ", ".join(f"{count} {status}" for status, count in counts.items()))
                for label, counts in verdict.statuses.items()
            ],
        )
        typer.echo()
        print_table(
            ("output", "unit", "worst error", "bound", "numpy's tolerance"),
            [(o.name, o.unit, f"{o.worst:.4g}", f"{o.bound:.4g}", f"{o.tolerance:.1g}") for o in verdict.outputs],
        )
        typer.echo()
    if ran := [(path.name, path.place, path.compiler, path.calls) for path in verdict.paths if path.ran]:
        print_table(("path", "ran on", "built by", "calls"), ran)
        typer.echo()
    console.print_notes([*verdict.omissions, *verdict.notes])
    for failure in verdict.failures:
        typer.echo(printable(f"{failure.scenario}: {failure.message}"))
    typer.echo(f"{'PASS' if verdict.passed else 'FAIL'}: {verdict.kernel}, {verdict.calls} calls {place}")
    if verdict.diagnosis:
        typer.echo(verdict.diagnosis)
