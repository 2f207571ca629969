"""`mcufit build`, `flash`, `hil` and `boards`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

import mcufit
from mcufit.cli import console
from mcufit.cli.check import print_verdict
from mcufit.cli.console import print_json, print_table, printable

BoardName = Annotated[str, typer.Option("--board", help="A name from `mcufit boards`, or a .toml board file.")]
BoardCompiler = Annotated[
    str | None, typer.Option("--compiler", help="gcc or clang; by default gcc if installed.")
]
Method = Annotated[str | None, typer.Option("--method", help="Flash with pyocd, openocd or drive.")]
Probe = Annotated[str | None, typer.Option("--probe", help="The debug probe's ID, or a unique part of it.")]
DrivePath = Annotated[Path | None, typer.Option("--drive", help="Flash by copying to the drive mounted here.")]
Unlock = Annotated[bool, typer.Option("--unlock", help="Open a locked chip by erasing all of it.")]


def build(
    spec: console.SpecPath,
    board: BoardName,
    directory: Annotated[Path, typer.Option("--output", "-o", help="The folder to write to.")] = Path("build"),
    compiler: BoardCompiler = None,
    core: console.OnlyCore = None,
    header_only: console.HeaderOnly = False,
    portable: console.Portable = False,
    as_json: console.AsJson = False,
) -> None:
    """Build the test firmware for a board."""
    built = mcufit.build(
        mcufit.load(spec, core=core, header_only=header_only, portable=portable),
        board,
        directory,
        compiler=compiler,
    )
    images = {name: str(path) for name, path in built.images.items()}
    if as_json:
        paths = {"images": images, "sources": str(built.sources), "sketch": built.sketch and str(built.sketch)}
        print_json(asdict(built) | paths)
        return
    if images:
        sizes = f"{built.flash_bytes} bytes of flash, {built.ram_bytes} of RAM"
        typer.echo(printable(f"Built {built.kernel} for {built.board} with {built.compiler}: {sizes}"))
        typer.echo(printable("\n".join(f"  {path}" for path in (*images.values(), f"{built.sources}/"))))
    if built.sketch:
        typer.echo(printable(f"Wrote the Arduino sketch {built.sketch}"))
        typer.echo("  Upload it, then run mcufit hil with --board arduino --no-flash --port PORT")


def flash(
    spec: console.SpecPath,
    board: BoardName,
    compiler: BoardCompiler = None,
    method: Method = None,
    probe: Probe = None,
    drive: DrivePath = None,
    unlock: Unlock = False,
    core: console.OnlyCore = None,
    header_only: console.HeaderOnly = False,
    portable: console.Portable = False,
    as_json: console.AsJson = False,
) -> None:
    """Build the test firmware and program it. This replaces the board's own program."""
    kernel = mcufit.load(spec, core=core, header_only=header_only, portable=portable)
    route = mcufit.flash(kernel, board, compiler=compiler, method=method, probe=probe, drive=drive, unlock=unlock)
    if as_json:
        print_json({"kernel": kernel.name, "board": board, "method": route.method, "through": route.through})
    else:
        typer.echo(printable(f"Flashed {kernel.name} to {board} with {route.method} ({route.through})"))


def hil(
    spec: console.SpecPath,
    board: BoardName = "sim-m4",
    data: console.Data = None,
    column: console.SignalColumn = None,
    every: console.Every = 1,
    counts: console.RawCounts = False,
    missing: console.Markers = None,
    params: console.Params = None,
    feed: console.Feeds = None,
    directory: console.Directory = None,
    compiler: BoardCompiler = None,
    qemu: Annotated[bool, typer.Option("--qemu", help="Run the board's image in QEMU.")] = False,
    port: Annotated[str | None, typer.Option("--port", help="A serial device or pyserial URL.")] = None,
    no_flash: Annotated[bool, typer.Option("--no-flash", help="Use the firmware that is on the board.")] = False,
    method: Annotated[
        str | None, typer.Option("--method", help="Flash with pyocd, openocd or drive; or run in RAM with probe.")
    ] = None,
    ram: Annotated[
        str | None, typer.Option("--ram", metavar="ORIGIN:KIB", help="For --board probe: the RAM to run in.")
    ] = None,
    chip: Annotated[
        str | None, typer.Option("--chip", help="For --board probe: pyOCD's name for the part.")
    ] = None,
    probe: Probe = None,
    drive: DrivePath = None,
    unlock: Unlock = False,
    timeout: Annotated[float, typer.Option("--timeout", help="Seconds to wait for any one reply.")] = 10.0,
    save: Annotated[Path, typer.Option("--save", help="The folder for the calls that fail.")] = Path(),
    replay: Annotated[
        Path | None, typer.Option("--replay", help="Make only the calls saved in this file.")
    ] = None,
    core: console.OnlyCore = None,
    header_only: console.HeaderOnly = False,
    portable: console.Portable = False,
    seed: console.Seed = 0,
    as_json: console.AsJson = False,
) -> None:
    """Build, flash, and check the C on a board bit for bit, over its serial port or its debug probe."""
    kernel = mcufit.load(spec, core=core, header_only=header_only, portable=portable)
    with console.progress("Calls on the board") as advance:
        verdict = mcufit.hil(
            kernel,
            board,
            data=data,
            column=column,
            every=every,
            counts=counts,
            missing=console.markers(missing),
            params=console.pairs(params, "--param", "NAME=VALUE"),
            feed=console.pairs(feed, "--feed", "OUTPUT=NAME"),
            directory=directory,
            seed=seed,
            compiler=compiler,
            qemu=qemu,
            port=port,
            flash=not no_flash,
            method=method,
            probe=probe,
            drive=drive,
            unlock=unlock,
            ram=ram,
            chip=chip,
            timeout=timeout,
            save=save,
            replay=replay,
            on_call=advance,
        )
    if as_json:
        print_json(verdict.as_json())
    else:
        if verdict.cycles:
            rows = [(f"{kernel.name}_{name}", *cycles) for name, cycles in verdict.cycles.items()]
            print_table(("function", "fewest cycles", "most cycles"), rows)
            typer.echo(printable(f"Counted at {verdict.runs_at}.\n"))
        place = f"on {printable(verdict.board)}{' in QEMU' * qemu}"
        print_verdict(verdict, f"{place}, bit for bit as on the host" if verdict.passed else place)
        if verdict.saved:
            typer.echo(printable(f"To make the failing calls again, add --replay {verdict.saved}"))
    raise typer.Exit(0 if verdict.passed else console.CHECK_FAILED)


def _ways(board: dict[str, Any]) -> list[str]:
    return [*board["flashing"], *["probe"] * board["by_probe"], *["sketch"] * board["sketch"]]


def boards(as_json: console.AsJson = False) -> None:
    """List the known boards, and what is plugged in."""
    found = mcufit.boards()
    if as_json:
        print_json(found)
        return
    print_table(
        ("board", "core", "loaded by", "QEMU machine", "description"),
        [(b["name"], b["core"], ", ".join(_ways(b)), b["qemu"] or "", b["description"]) for b in found["boards"]]
        + [("probe", "any", "probe", "", "Any Cortex-M on a debug probe, with --ram or --chip")],
    )
    typer.echo()
    rows = [(p["device"], p["serial_number"], p["description"], ", ".join(p["boards"])) for p in found["ports"]]
    rows += [("probe", p["id"], p["description"], p["target"] or "") for p in found["probes"]]
    if rows:
        print_table(("plugged in", "ID", "description", "could be"), rows)
    else:
        typer.echo("No USB serial port or debug probe is plugged in.")
    console.print_notes(found["notes"])
