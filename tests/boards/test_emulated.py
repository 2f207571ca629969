"""The firmware on the simulated boards and in QEMU."""

import subprocess
import sys
import threading
from dataclasses import replace
from time import monotonic, sleep

import psutil
import pytest

import mcufit
from mcufit import Call, McufitError
from mcufit.hardware.board import load_board
from mcufit.hardware.connect import board_runner
from mcufit.hardware.schema import Qemu
from mcufit.kernel import Scenario
from tests.boards.kernels import agrees, mix, on_arm, pushes, tally
from tests.support import ROOT, cli, tool

RAMP = ROOT / "hil" / "specs" / "ramp.toml"
QEMU_BOARDS = [
    "microbit",
    "nucleo-f103rb",
    "nucleo-f411re",
    "mps2-an385",
    "mps2-an386",
    "mps2-an500",
    "mps2-an505",
    "mps3-an547",
]


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("board", "compiler"),
    [
        *((f"sim-{core}", "gcc") for core in ("m0", "m0plus", "m23", "m3", "m4", "m7", "m33")),
        *((f"sim-{core}", "clang") for core in ("m0plus", "m3", "m4")),
    ],
)
def test_every_kind_of_argument_is_carried(board, compiler):
    if compiler == "gcc":
        tool("arm-none-eabi-gcc")
    kernel = tally(longest=16384)
    with board_runner(kernel, board, compiler=compiler) as runner:
        assert agrees(kernel, runner)
        # Output with no zero in it, at every length around COBS's longest block.
        assert agrees(kernel, runner, [Call("mix", ([0] * n, [-1] * n, n), n) for n in range(58, 70)])
        assert next(runner.run(pushes())).cycles is None


class Abridged:
    """The first calls of each scenario, as QEMU's UARTs take milliseconds for each."""

    def __init__(self, oracle):
        self._oracle, self.run, self.expect = oracle, oracle.run, oracle.expect

    def scenarios(self, seed):
        return (Scenario(each.label, each.calls[:10]) for each in self._oracle.scenarios(seed))


@pytest.mark.sweep
@pytest.mark.parametrize("board", QEMU_BOARDS)
def test_hil_passes_in_qemu_and_reports_no_cycles(board):
    tool("qemu-system-arm")
    ramp = mcufit.load(RAMP)
    verdict = mcufit.hil(replace(ramp, make_oracle=lambda: Abridged(ramp.oracle)), board, qemu=True, save=None)
    assert verdict.passed and verdict.calls > 20 and not verdict.cycles


@pytest.mark.parametrize("board", ["microbit", "nucleo-f411re"])
def test_qemu_behind_a_port_is_still_not_taken_for_silicon(board):
    tool("qemu-system-arm")
    with board_runner(tally(), board, qemu=True) as runner:
        runner._is_emulated = False
        assert {reply.cycles for reply in runner.run([*pushes(1), mix(40)])} == {None}


@pytest.mark.parametrize(("board", "qemu"), [("sim-m0plus", False), ("microbit", True), ("mps3-an547", True)])
def test_a_hard_fault_is_reported_with_its_address_and_the_board_goes_on(board, qemu):
    if qemu:
        tool("qemu-system-arm")
    kernel = tally('__asm__ volatile("udf #0");')
    with board_runner(kernel, board, qemu=qemu) as runner:
        for _ in range(2):
            fault = list(runner.run(pushes(7)))[-1].fault
            assert fault.startswith("hard fault at address 0x") and 0x40 < int(fault.split()[-1], 16) < 0x2000
        assert agrees(kernel, runner, pushes(1, 2))


@pytest.mark.parametrize(
    ("sabotage", "message"),
    [
        ("state->total++;", "where the host gives"),
        ("*(volatile int *)(uintptr_t)0x70000000 = 1;", "hard fault"),
        ("volatile uintptr_t odd = (uintptr_t)state + 2; (void)*(volatile int *)odd;", "hard fault"),
        ("result[1].pushes = 0;", "past the end of its result"),
    ],
)
def test_a_failure_is_saved_and_replays(sabotage, message, tmp_path):
    kernel = on_arm(sabotage)
    verdict = mcufit.hil(kernel, "sim-m0plus", save=tmp_path)
    (failure,) = verdict.failures
    assert message in failure.message and list(failure.calls) == pushes(5, -999, -(1 << 31), 7)

    again = mcufit.hil(kernel, "sim-m0plus", replay=verdict.saved, save=None)
    assert again.failures == verdict.failures and again.calls == 5
    with pytest.raises(McufitError, match="saved for other C"):
        mcufit.hil(tally(), replay=verdict.saved)


def test_a_kernel_that_never_returns_is_an_error_and_is_stopped():
    with pytest.raises(McufitError, match="stopped answering"):
        mcufit.hil(on_arm("for (;;) { }"), timeout=1)
    assert not [thread for thread in threading.enumerate() if thread.name == "simulated board"]


def test_a_call_too_big_for_the_board_is_refused():
    tool("qemu-system-arm")
    with board_runner(tally(), "microbit", qemu=True) as runner, pytest.raises(McufitError, match="bytes of RAM"):
        next(runner.run([mix(2000)]))


def qemus(process):
    return [child for child in process.children(recursive=True) if child.name().startswith("qemu-system")]


def test_qemu_is_stopped_after_an_error():
    tool("qemu-system-arm")
    with pytest.raises(KeyError), board_runner(tally(), "microbit", qemu=True):
        (qemu,) = qemus(psutil.Process())
        raise KeyError
    assert not qemu.is_running()


def test_qemu_is_stopped_even_if_mcufit_is_killed():
    tool("qemu-system-arm")
    script = (
        "from tests.boards.kernels import tally\n"
        "from mcufit.hardware.connect import board_runner\n"
        "with board_runner(tally(), 'microbit', qemu=True): input('up\\n')"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, stdin=-1, stdout=-1) as child:
        assert child.stdout.readline() == b"up\n"
        (qemu,) = qemus(psutil.Process(child.pid))
        child.kill()
    deadline = monotonic() + 20
    while qemu.is_running() and monotonic() < deadline:
        sleep(0.05)
    assert not qemu.is_running()


def test_qemus_own_complaint_is_passed_on():
    tool("qemu-system-arm")
    board = load_board("microbit")
    board = replace(board, hardware=board.hardware.model_copy(update={"qemu": Qemu(machine="no-such")}))
    with pytest.raises(McufitError, match=r"QEMU did not start.*unsupported machine"):
        mcufit.hil(tally(), board, qemu=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"board": "sim-m5"}, "unknown board 'sim-m5'. Did you mean"),
        ({"board": "sim-m55"}, "mps3-an547 --qemu"),
        ({"board": "pico", "qemu": True}, "QEMU has no machine"),
        ({"board": "mps2-an385"}, "Use --qemu"),
        ({"board": "pico", "flash": False}, "--port"),
        ({"port": "loop://"}, "no port to name"),
        ({"flash": False}, "keeps no firmware"),
        ({"flash": False, "port": "loop://", "unlock": True}, "nothing is flashed"),
        ({"compiler": "icc"}, "unknown compiler"),
        ({"timeout": float("nan")}, "past the limit"),
        ({"replay": RAMP}, "not a saved mismatch"),
    ],
)
def test_options_that_cannot_work_are_refused(options, message):
    with pytest.raises(McufitError, match=message):
        mcufit.hil(tally(), **options)


def test_the_command_replays_a_recording(tmp_path):
    (tmp_path / "log.csv").write_text("time,level\n" + "".join(f"{n},{n * n % 4096}\n" for n in range(100)))
    plain = mcufit.hil(RAMP, save=None).calls
    done = cli("hil", RAMP, "--board", "sim-m3", "--data", "log.csv", "--column", "level", "--json", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert f'"calls": {plain + 93},' in done.stdout


def test_edited_files_are_what_the_board_runs(tmp_path):
    mcufit.generate(RAMP, tmp_path)
    assert mcufit.hil(RAMP, directory=tmp_path, save=None).passed
    source = tmp_path / "ramp.c"
    text = source.read_text()
    source.write_text(text.replace("result->rate = ", "result->rate = 1 + "))
    done = cli("hil", RAMP, "--dir", ".", cwd=tmp_path)
    assert done.returncode == 1
    assert "was edited" in done.stdout and "where the host gives" in done.stdout and "--replay" in done.stdout

    source.write_text(text + "broken")
    assert not mcufit.hil(RAMP, directory=tmp_path, save=None).passed
