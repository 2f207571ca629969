"""The boards that ship with mcufit, and those that users describe."""

from dataclasses import dataclass
from importlib.resources import as_file, files
from os import PathLike
from pathlib import Path

from mcufit.cores import CORES, Isa
from mcufit.errors import McufitError, located, suggest
from mcufit.files import read_toml
from mcufit.hardware.schema import ARDUINO, MAX_KIB, PROBE, Hardware
from mcufit.spec.document import validated

FIRMWARE = files("mcufit.firmware")


@dataclass(frozen=True)
class Board:
    """A board, and the folder that its file's paths start from."""

    name: str
    hardware: Hardware
    folder: Path | None = None

    @property
    def sources(self) -> list[Path]:
        """The user's own C for it."""
        return [Path(self.folder or "", source) for source in self.hardware.sources]

    @property
    def is_simulated(self) -> bool:
        return self.hardware.driver == "simulator"

    @property
    def is_probed(self) -> bool:
        return self.hardware.driver == PROBE

    @property
    def is_arduino(self) -> bool:
        return self.hardware.driver == ARDUINO


BoardLike = str | PathLike[str] | Board
"""A known board's name, the path of a board file, or a board already loaded."""

_SIMULATED = {name.replace("cortex", "sim"): core for name, core in CORES.items() if core.isa is not Isa.HELIUM}


def board_names() -> list[str]:
    """The simulated boards, then the real ones."""
    real = sorted(file.name.removesuffix(".toml") for file in (FIRMWARE / "boards").iterdir())
    return [*_SIMULATED, *real, ARDUINO]


def load_board(board: BoardLike) -> Board:
    """The board of that name, or the one that a `.toml` file describes."""
    if isinstance(board, Board):
        return board
    if not isinstance(board, str) or board.endswith(".toml"):
        path = Path(board)
        return Board(path.stem, _read(path), path.resolve().parent)
    if board in _SIMULATED:
        tables: dict[str, object] = {
            "description": f"A simulated {_SIMULATED[board].name}",
            "core": _SIMULATED[board].name,
            "flash": {"origin": 0, "kib": MAX_KIB},
            "ram": {"origin": 0x20000000, "kib": MAX_KIB},
            "driver": "simulator",
        }
        return Board(board, validated(Hardware, tables))
    if board == ARDUINO:
        tables = {
            "description": "Any Arduino board with a Cortex-M, by a sketch",
            "core": "cortex-m0",  # nothing is built from these two: the Arduino IDE knows the real ones
            "ram": {"origin": 0x20000000, "kib": 1},
            "driver": ARDUINO,
            "sketch": True,
        }
        return Board(board, validated(Hardware, tables))
    if board == PROBE:
        cure = 'Use it with mcufit hil. Elsewhere, give a board file that has driver = "probe".'
        raise McufitError("the board 'probe' is described by --ram or --chip", cure)
    if board == "sim-m55":
        raise McufitError("the simulator cannot run Helium instructions", "Use --board mps3-an547 --qemu.")
    if board not in board_names():
        raise McufitError(
            f"unknown board '{board}'", f"{suggest(board, [*board_names(), PROBE])} Or give a .toml board file."
        )
    with as_file(FIRMWARE / "boards" / f"{board}.toml") as path:
        return Board(board, _read(path))


def _read(path: Path) -> Hardware:
    with located(file=path):
        hardware: Hardware = validated(Hardware, read_toml(path))
        if hardware.driver == "simulator":
            raise McufitError("that driver is the simulated boards' own", "Use one of those.", where="driver")
        if hardware.driver == ARDUINO:
            raise McufitError("that driver is the arduino board's own", "Set sketch = true.", where="driver")
        for source in hardware.sources:
            if not (path.parent / source).is_file():
                raise McufitError(f"'{source}' is not a file", "Paths start at the board file.", where="sources")
    return hardware
