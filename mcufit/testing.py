"""pytest fixtures that run kernels on a board. Turn them on with `pytest_plugins = ["mcufit.testing"]`."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

import mcufit
from mcufit.errors import McufitError, suggest

if TYPE_CHECKING:
    from mcufit.api.generating import SpecLike
    from mcufit.api.hardware import BoardVerdict
    from mcufit.hardware.board import Board
    from mcufit.kernel import Kernel, Parameter, Runner, Status

_OPTIONS: dict[str, dict[str, Any]] = {
    "--board": {
        "default": "sim-m4",
        "help": "a name from `mcufit boards`, or a .toml board file (default: sim-m4)",
    },
    "--port": {"help": "a serial device or pyserial URL"},
    "--qemu": {"action": "store_true", "help": "run the board's image in QEMU"},
    "--no-flash": {"action": "store_true", "help": "use the firmware that is on the board"},
    "--compiler": {"help": "gcc or clang"},
    "--method": {"help": "flash with pyocd, openocd or drive; or run in RAM with probe"},
    "--probe": {"help": "the debug probe's ID"},
    "--drive": {"type": Path, "help": "flash by copying to the drive mounted here"},
    "--reply-timeout": {"type": float, "default": 10.0, "help": "seconds to wait for any one reply"},
}


@dataclass(frozen=True)
class Reading:
    """What a call on the board gave. `fields` and `values` are empty unless it wrote a result."""

    status: "Status"
    fields: Mapping[str, int]  # as the C has them
    values: Mapping[str, float | None]  # in physical units; None where a field has no answer
    cycles: int | None  # None unless a counter on silicon gave them


class Device:
    """A kernel on a board. State and models stay there from call to call."""

    def __init__(self, kernel: "Kernel", runner: "Runner") -> None:
        self.kernel = kernel
        self.runner = runner

    def call(self, function: str, *arguments: Any) -> Reading:
        """Call `NAME_<function>`, leaving out its state, model and result. A struct is given as a dict.

        As in C, a buffer must be as long as the function expects. `runner.run` makes any other `Call`.
        """
        from mcufit.kernel import Call, Role, Status

        names = [known.name for known in self.kernel.functions]
        if function not in names:
            raise McufitError(f"{self.kernel.name} has no function '{function}'", suggest(function, names))
        given = [p for p in self.kernel.function(function).parameters if p.role in (Role.VALUE, Role.IN)]
        if len(arguments) != len(given):
            cure = f"Pass: {', '.join(parameter.name for parameter in given) or 'nothing'}."
            raise McufitError(f"{function} was given {len(arguments)} arguments", cure)
        (reply,) = self.runner.run([Call(function, tuple(map(_argument, given, arguments)))])
        if reply.fault:
            pytest.fail(f"{self.kernel.name}_{function}: {reply.fault}")
        pairs = list(zip(self.kernel.outputs, reply.values, strict=False))
        values = {o.name: None if field == o.none else float(field * o.scale) for o, field in pairs}
        return Reading(Status(reply.status), {o.name: field for o, field in pairs}, values, reply.cycles)


def _argument(parameter: "Parameter", given: Any) -> Any:
    from mcufit.exact.types import IntType
    from mcufit.kernel import Record, Role

    element, value = parameter.element, given
    if isinstance(element, Record):
        types = dict(element.fields)
        if not isinstance(given, Mapping) or given.keys() != types.keys():
            raise McufitError(f"{parameter.name} is a struct", f"Pass a dict with the keys {', '.join(types)}.")
        value = [given[name] for name in types]
        counts = list(zip(value, types.values(), strict=True))
    else:
        assert isinstance(element, IntType)
        counts = [(count, element) for count in ([given] if parameter.role is Role.VALUE else given)]
    for count, c_type in counts:
        if count != int(count) or not c_type.holds(count, count):
            raise McufitError(f"{parameter.name}: {count} is not a value of {c_type.c_name}", "Pass whole counts.")
    return value


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("mcufit", "running kernels on a board")
    for name, settings in _OPTIONS.items():
        group.addoption(name, **settings)


def _connection(config: pytest.Config) -> dict[str, Any]:
    chosen = {name: config.getoption(name) for name in ("port", "qemu", "compiler")}
    return chosen | {"flash": not config.getoption("no_flash"), "timeout": config.getoption("reply_timeout")}


def _flashing(config: pytest.Config) -> dict[str, Any]:
    return {name: config.getoption(name) for name in ("method", "probe", "drive")}


@pytest.fixture(scope="session")
def mcufit_board(pytestconfig: pytest.Config) -> "Board":
    """The board that `--board` names."""
    from mcufit.hardware.board import load_board

    board = load_board(pytestconfig.getoption("board"))
    is_shared = pytestconfig.getoption("port") or not (board.is_simulated or pytestconfig.getoption("qemu"))
    if is_shared and getattr(pytestconfig, "workerinput", {}).get("workercount", 1) > 1:
        raise McufitError("several pytest workers cannot share one board", "Leave out -n.")
    return board


@pytest.fixture
def _mcufit_connection() -> Iterator[ExitStack]:
    """A board runs one kernel at a time, so whatever connects first closes this."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def mcufit_hil(
    request: pytest.FixtureRequest, mcufit_board: "Board", _mcufit_connection: ExitStack, tmp_path: Path
) -> Callable[..., "BoardVerdict"]:
    """`mcufit_hil(spec, data=...)` is `mcufit.hil` on the chosen board. It fails the test unless it passes."""

    def run(spec: "SpecLike", **options: Any) -> "BoardVerdict":
        __tracebackhide__ = True
        _mcufit_connection.close()
        settings = {**_connection(request.config), **_flashing(request.config), "save": tmp_path, **options}
        verdict = mcufit.hil(spec, mcufit_board, **settings)
        request.node.user_properties += [  # these go into the JUnit report
            ("board", verdict.board + " in QEMU" * settings["qemu"]),
            (f"{verdict.kernel}.calls", verdict.calls),
            *((f"{verdict.kernel}.{name}.cycles", most) for name, (_, most) in verdict.cycles.items()),
        ]
        if not verdict.passed:
            lines = [f"{failure.scenario}: {failure.message}" for failure in verdict.failures]
            pytest.fail("\n".join([*lines, f"Saved in {verdict.saved}"] if verdict.saved else lines))
        return verdict

    return run


@pytest.fixture
def mcufit_device(
    pytestconfig: pytest.Config, mcufit_board: "Board", _mcufit_connection: ExitStack
) -> Callable[["SpecLike"], Device]:
    """`mcufit_device(spec)` puts the kernel on the chosen board, until the test ends or asks for another."""
    from mcufit.hardware.connect import board_runner
    from mcufit.hardware.flashing import FlashOptions

    def connect(spec: "SpecLike") -> Device:
        _mcufit_connection.close()
        kernel, flashing = mcufit.load(spec), FlashOptions(**_flashing(pytestconfig))
        runner = board_runner(kernel, mcufit_board, flashing=flashing, **_connection(pytestconfig))
        return Device(kernel, _mcufit_connection.enter_context(runner))

    return connect
