"""`build`, `flash`, `hil` and `boards`: the generated C on a Cortex-M."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mcufit.api.generating import SpecLike, load
from mcufit.cores import core_named
from mcufit.errors import McufitError
from mcufit.files import StrPath, scratch_folder
from mcufit.hardware.board import Board, BoardLike, board_names, load_board
from mcufit.hardware.connect import board_runner
from mcufit.hardware.firmware import build_firmware, sketch_name, sketch_sources
from mcufit.hardware.flashing import JLINK_CURE, FlashOptions, Route, find_route, flash_firmware, survey
from mcufit.hardware.link import TIME_LIMIT_SECONDS
from mcufit.hardware.ports import usb_ports
from mcufit.hardware.probe.boards import described_board
from mcufit.hardware.saving import save_build
from mcufit.hardware.schema import PROBE
from mcufit.kernel import Kernel, Scenario
from mcufit.toolchain.compilers import CompileError
from mcufit.toolchain.host import host_runner
from mcufit.verify.compare import verify
from mcufit.verify.replay import save_failures, saved_scenarios
from mcufit.verify.verdict import Verdict
from mcufit.verify.workload import with_files_from, workload


@dataclass(frozen=True)
class Build:
    """What `build` wrote, and how much of the part it takes. For `arduino` there is only the sketch."""

    kernel: str
    board: str
    compiler: str
    images: Mapping[str, Path]  # by format
    sources: Path
    flash_bytes: int
    ram_bytes: int
    sketch: Path | None = None  # its main file


@dataclass(frozen=True)
class BoardVerdict(Verdict):
    """The outcome of `hil`. `cycles` is empty unless a counter on silicon gave them."""

    board: str = ""
    retries: int = 0
    saved: Path | None = None  # the calls that failed, for `replay`
    runs_at: str = ""  # the clock and the memory that `cycles` were counted at

    def as_json(self) -> dict[str, Any]:
        cycles = {name: {"least": least, "most": most} for name, (least, most) in self.cycles.items()}
        saved = self.saved and str(self.saved)
        more = {"board": self.board, "cycles": cycles, "runs_at": self.runs_at, "retries": self.retries}
        return super().as_json() | more | {"saved": saved}


def build(spec: SpecLike, board: BoardLike, directory: StrPath = "build", *, compiler: str | None = None) -> Build:
    """Write the test firmware as NAME-BOARD.elf, .hex, .bin and perhaps .uf2, and its sources in NAME-BOARD/.

    For a board that Arduino's tools can program, there is also a sketch in NAME_sketch/.
    """
    board, kernel, directory = load_board(board), load(spec), Path(directory)
    sketch = directory / sketch_name(kernel) / f"{sketch_name(kernel)}.ino"
    folders = {sketch.parent: sketch_sources(kernel, board)} if board.hardware.sketch else {}
    if board.is_arduino:
        if compiler:
            raise McufitError("Arduino's own tools compile a sketch", "Leave out --compiler.")
        save_build(kernel, board, {}, folders)
        return Build(kernel.name, board.name, "", {}, sketch.parent, 0, 0, sketch)
    sources = directory / f"{kernel.name}-{board.name}"
    with scratch_folder() as folder:
        firmware = build_firmware(kernel, board, folder, compiler)
        images = {name: directory / f"{sources.name}.{name}" for name in firmware.formats}
        contents = {path: firmware.as_format(name) for name, path in images.items()}
    save_build(kernel, board, contents, {sources: firmware.sources, **folders})
    sizes = firmware.flash_bytes, firmware.ram_bytes
    return Build(kernel.name, board.name, firmware.compiler, images, sources, *sizes, sketch if folders else None)


def flash(
    spec: SpecLike,
    board: BoardLike,
    *,
    compiler: str | None = None,
    method: str | None = None,
    probe: str | None = None,
    drive: StrPath | None = None,
    unlock: bool = False,
) -> Route:
    """Build the test firmware, program it and start it. Only `unlock` allows a locked chip to be erased."""
    board, kernel = load_board(board), load(spec)
    route = find_route(board, FlashOptions(method, probe, Path(drive) if drive else None, unlock))
    with scratch_folder() as folder:
        flash_firmware(build_firmware(kernel, board, folder, compiler), route)
    return route


def hil(
    spec: SpecLike,
    board: BoardLike = "sim-m4",
    *,
    data: Any = None,
    column: str | None = None,
    every: int = 1,
    counts: bool = False,
    missing: object = (),
    params: Mapping[str, object] | None = None,
    feed: Mapping[str, str] | None = None,
    directory: StrPath | None = None,
    seed: int = 0,
    compiler: str | None = None,
    qemu: bool = False,
    port: str | None = None,
    flash: bool = True,
    method: str | None = None,
    probe: str | None = None,
    drive: StrPath | None = None,
    unlock: bool = False,
    core: str | None = None,
    ram: str | None = None,
    chip: str | None = None,
    timeout: float = TIME_LIMIT_SECONDS,
    save: StrPath | None = ".",
    replay: StrPath | None = None,
    on_call: Callable[[], object] = lambda: None,
) -> BoardVerdict:
    """Run the C on a board. Every reply must equal the host's bit for bit, and be within its bound of numpy's.

    With `directory`, the board runs the files that lie there, and the host the C of the spec.
    Failing calls are written to the folder `save`, and `replay` makes only the calls of such a file.
    The board "probe" is any chip on a debug probe. It needs `ram`, as in "0x20000000:64", or pyOCD's `chip`.
    """
    kernel = load(spec, core=core)
    if board != PROBE:
        if ram or chip:
            raise McufitError(
                "--ram and --chip describe the board 'probe'", "Add --board probe, or leave them out."
            )
        board = load_board(board)
    if replay is not None and data is not None:
        raise McufitError("a replay makes only its saved calls", "Leave out --data or --replay.")
    work = workload(
        kernel,
        data=data,
        column=column,
        every=every,
        counts=counts,
        missing=missing,
        params=params,
        feed=feed,
        seed=seed,
    )
    scenarios: Iterable[Scenario] = work.scenarios if replay is None else saved_scenarios(kernel, Path(replay))
    built, stale = (kernel, ()) if directory is None else with_files_from(kernel, Path(directory))
    flashing = FlashOptions(method, probe, Path(drive) if drive else None, unlock)
    if not isinstance(board, Board):
        if qemu or port or not flash:
            raise McufitError(
                "the board 'probe' is loaded afresh through its probe", "Leave out --qemu, --port and --no-flash."
            )
        board = described_board(core_named(core) if core else kernel.options.core, ram, chip, probe)
    on_board = board_runner(
        replace(built, make_oracle=lambda: kernel.oracle),
        board,
        qemu=qemu,
        compiler=compiler,
        port=port,
        flash=flash,
        flashing=flashing,
        timeout=timeout,
    )
    try:
        with host_runner(kernel) as host, on_board as runner:
            verdict = verify(kernel, runner, scenarios, twin=host, on_call=on_call)
    except CompileError:
        if not stale:
            raise
        return BoardVerdict(kernel.name, failures=stale, notes=("those files do not compile",), board=board.name)

    notes = [*kernel.notes, *work.notes, *verdict.notes]
    if runner.link.retries:
        notes.append(f"{runner.link.retries} requests had to be sent again")
    if not verdict.cycles and verdict.passed and not (qemu or board.is_simulated):
        notes.append("no cycles were counted: the board has no counter, or one that does not follow the core")
    saved = _save(kernel, verdict, save if replay is None else None, notes)
    verdict = replace(verdict, failures=stale + verdict.failures, notes=tuple(notes))
    runs_at = runner.runs_at if verdict.cycles else ""
    return BoardVerdict(
        **vars(verdict), board=board.name, retries=runner.link.retries, saved=saved, runs_at=runs_at
    )


def _save(kernel: Kernel, verdict: Verdict, folder: StrPath | None, notes: list[str]) -> Path | None:
    if verdict.passed or folder is None:
        return None
    try:
        return save_failures(kernel, verdict.failures, Path(folder))
    except McufitError as error:  # the failure itself matters more
        notes.append(f"the failing calls were not saved: {error}")
        return None


def boards() -> dict[str, Any]:
    """The known boards, and the USB serial ports and debug probes that are plugged in, as JSON data."""
    known = [load_board(name) for name in board_names()]
    found: dict[str, Any] = {"probes": [], "notes": []}
    try:
        if find_spec("pyocd"):
            surveyed = survey(time_limit=20)
            found["probes"] = surveyed["probes"]
            if not surveyed["sees_jlink"] and any(port.is_jlink for port in usb_ports()):
                found["notes"].append(f"to use the J-Link that is plugged in, {JLINK_CURE}")
        else:
            found["notes"].append('probes are listed only with the "flash" extra')
    except McufitError as error:
        found["notes"].append(str(error))
    return {
        "boards": [
            {
                "name": board.name,
                "description": board.hardware.description,
                "core": "any" if board.is_arduino else board.hardware.core.name,
                "flash_bytes": board.hardware.flash.size if board.hardware.flash else 0,
                "ram_bytes": 0 if board.is_arduino else board.hardware.ram.size,
                "simulated": board.is_simulated,
                "qemu": board.hardware.qemu and board.hardware.qemu.machine,
                "flashing": [method for method, setting in board.hardware.flashing if setting],
                "by_probe": board.is_probed or board.hardware.probe is not None,
                "sketch": board.hardware.sketch,
            }
            for board in known
        ],
        "ports": [asdict(port) | {"boards": [b.name for b in known if port.could_be(b)]} for port in usb_ports()],
        **found,
    }
