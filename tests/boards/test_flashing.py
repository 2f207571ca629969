"""Flashing, through the installed pyOCD and OpenOCD as far as they go with no chip, and to mock drives."""

import json
import os
import subprocess
from pathlib import Path
from threading import Thread
from time import sleep
from types import SimpleNamespace

import pytest
from pyocd.board.board_ids import BOARD_ID_TO_INFO

import mcufit
from mcufit import McufitError
from mcufit.hardware import connect, drives, flashing, ports, pyocd_job
from mcufit.hardware.board import board_names, load_board
from mcufit.hardware.firmware import build_firmware
from mcufit.hardware.flashing import FlashOptions, find_route, flash_firmware, openocd_command
from mcufit.hardware.simboard import simulated_board
from tests.boards.kernels import tally
from tests.support import tool

FLASHABLE = [name for name in board_names() if load_board(name).hardware.flashing.openocd]


@pytest.fixture(scope="module")
def microbit(tmp_path_factory):
    return build_firmware(tally(), load_board("microbit"), tmp_path_factory.mktemp("microbit"))


@pytest.fixture
def plug_ports(monkeypatch):
    def plug(*entries):
        found = [
            ports.Port(device, "probe", vendor, product, serial) for device, vendor, product, serial in entries
        ]
        monkeypatch.setattr(ports, "usb_ports", lambda: found)
        monkeypatch.setattr(connect, "usb_ports", lambda: found)

    return plug


@pytest.mark.parametrize(
    ("probes", "wanted", "message"),
    [
        ((), None, "no debug probe for microbit was found"),
        (("9900aa", "9900ab"), None, r"several probes are plugged in:\n  9900aa  Fake probe\n  9900ab"),
        (("9900aa", "9900ab"), "9900a", "several probes"),
        (("9900aa",), "77", "no probe has the ID 77"),
        (("9904aa",), None, "nrf52833, so is not a microbit"),
    ],
)
def test_pyocd_never_guesses_a_probe(plug_probes, tmp_path, probes, wanted, message):
    plug_probes(*probes)
    with pytest.raises(McufitError, match=message):
        mcufit.flash(tally(), "microbit", probe=wanted)
    assert not (tmp_path / "log.json").exists()


@pytest.mark.parametrize("unlock", [False, True])
def test_pyocd_may_erase_a_locked_chip_only_when_told(plug_probes, tmp_path, monkeypatch, unlock):
    plug_probes("9900aa", "9900aab")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYOCD_PROJECT_DIR", str(tmp_path))
    Path("pyocd.yaml").write_text("auto_unlock: true\n")
    Path("pyocd_user.py").write_text("raise SystemExit('a stray script ran')\n")
    with pytest.raises(McufitError, match="pyOCD failed: no chip answers"):
        mcufit.flash(tally(), "microbit", probe="9900aa", unlock=unlock)
    assert json.loads(Path("log.json").read_text()) == {"probe": "9900aa", "auto_unlock": unlock, "part": "nrf51"}


def test_a_stuck_probe_is_given_up_on(plug_probes, microbit):
    plug_probes("stuck")
    with pytest.raises(McufitError, match="pyOCD did not finish in 3 s"):
        flash_firmware(microbit, flashing.Route("pyocd", "stuck", FlashOptions(time_limit=3)))


@pytest.mark.parametrize("name", FLASHABLE)
def test_pyocd_has_the_same_name_for_each_boards_part(name):
    hardware = load_board(name).hardware
    texts = hardware.flashing.drive.text if hardware.flashing.drive else ()
    assert any(
        flashing.is_same_part(info.target or "", hardware.flashing.pyocd) for info in BOARD_ID_TO_INFO.values()
    )
    assert all(
        flashing.is_same_part(BOARD_ID_TO_INFO[text[-4:]].target, hardware.flashing.pyocd) for text in texts
    )
    assert all(BOARD_ID_TO_INFO[code].target == hardware.flashing.pyocd for code in hardware.usb.serial_prefixes)


def test_without_its_pack_a_nucleo_goes_to_openocd_or_says_what_to_install(monkeypatch, plug_ports):
    monkeypatch.setattr(flashing, "survey", lambda target, limit: {"supported": False, "probes": []})
    board = load_board("nucleo-f411re")
    with pytest.raises(McufitError, match="pyocd pack install stm32f411retx"):
        find_route(board, FlashOptions("pyocd"))
    tool("openocd")
    plug_ports(("a", 0x0483, 0x374B, "066A"), ("other", 0x0403, 0x6001, "FT1"))
    route = find_route(board, FlashOptions())
    assert (route.method, route.through) == ("openocd", "066A")
    plug_ports(("a", 0x0483, 0x374B, "066A"), ("b", 0x0483, 0x374E, "0670"))
    with pytest.raises(McufitError, match=r"several probes are plugged in:\n  066A"):
        find_route(board, FlashOptions())
    with pytest.raises(McufitError, match="only pyOCD can unlock"):
        find_route(board, FlashOptions("openocd", unlock=True))


def test_pyocd_knows_its_built_in_parts_and_no_made_up_one(monkeypatch):
    monkeypatch.setattr(pyocd_job.ConnectHelper, "get_all_connected_probes", lambda blocking: [])
    monkeypatch.setattr(pyocd_job.ManagedPacks, "get_installed_targets", list)
    parts = ("nrf51", "nrf52833", "nrf52840", "stm32f999")
    assert [pyocd_job.survey(part)["supported"] for part in parts] == [True, True, True, False]


@pytest.mark.parametrize("name", FLASHABLE)
def test_openocd_parses_each_boards_scripts_and_our_commands(name, tmp_path):
    tool("openocd")
    *command, program = openocd_command(load_board(name), "06 [shutdown error];$x")
    # `init` is where OpenOCD would open USB, so stop there. Its own `program` has read its arguments by then.
    stop = 'proc init {} { upvar filename f verify v reset r exit e; echo "reached $f $v $r $e"; shutdown }'
    done = subprocess.run(
        [*command, stop, "-c", program], capture_output=True, text=True, timeout=60, cwd=tmp_path
    )
    assert "reached {image.hex} 1 1 1" in done.stderr or "reached image.hex 1 1 1" in done.stderr, done.stderr


def test_openocds_failure_is_passed_on(tmp_path, monkeypatch, microbit):
    tool("openocd")
    monkeypatch.setattr(flashing, "openocd_command", lambda board, probe: ["openocd", "-f", "board/absent.cfg"])
    with pytest.raises(McufitError, match=r"(?s)OpenOCD failed.*absent\.cfg"):
        flash_firmware(microbit, flashing.Route("openocd", "x", FlashOptions()))


def test_the_port_is_found_by_usb_and_never_guessed(plug_ports):
    plug_ports(
        ("v1", 0x0D28, 0x0204, "9900aa"), ("v2", 0x0D28, 0x0204, "9904aa"), ("v2b", 0x0D28, 0x0204, "9906bb")
    )
    assert ports.find_ports(load_board("microbit")) == ["v1"]
    assert ports.find_ports(load_board("microbit-v2"), "9906bb") == ["v2b"]
    with pytest.raises(McufitError, match=r"several ports.*\n  v2 .*\n  v2b "):
        ports.find_ports(load_board("microbit-v2"))
    with pytest.raises(McufitError, match="no serial port of a nucleo-f411re was found; there is only"):
        ports.find_ports(load_board("nucleo-f411re"))


def test_pyserials_ports_are_read_with_their_gaps(monkeypatch):
    from serial.tools.list_ports_common import ListPortInfo

    plain, usb = ListPortInfo("ttyS0", True), ListPortInfo("ttyACM0", True)
    usb.vid = 0x1366
    monkeypatch.setattr(ports.list_ports, "comports", lambda: [plain, usb])
    assert ports.find_ports(load_board("nrf52840-dk")) == ["ttyACM0"]


def test_one_command_flashes_finds_the_port_and_checks(small_frames, plug_ports, monkeypatch):
    flashed = []
    probes = [{"id": "9900aa", "description": "", "target": "nrf51"}]
    monkeypatch.setattr(
        flashing, "survey", lambda target, limit: {"supported": True, "probes": probes, "sees_jlink": False}
    )
    monkeypatch.setattr(connect, "flash_firmware", lambda image, route: flashed.append(route.through))
    plug_ports()
    with pytest.raises(McufitError, match="no serial port"):
        mcufit.hil(tally(), "microbit")
    with pytest.raises(McufitError, match="cannot be opened"):
        mcufit.hil(tally(), "microbit", port="mistyped://")
    assert not flashed
    with simulated_board(small_frames) as url:
        plug_ports(("another", 0x0D28, 0x0204, "9900bb"), (url, 0x0D28, 0x0204, "9900aa"))
        with pytest.raises(McufitError, match="not a port of the probe"):
            mcufit.hil(tally(), "microbit", port="another")
        assert mcufit.hil(tally(), "microbit").passed
    assert flashed == ["9900aa"]


def test_a_jlink_that_pyocd_cannot_see_goes_to_openocd_or_says_what_to_install(monkeypatch, plug_ports):
    found = {"supported": True, "probes": [{"id": "E66", "description": "", "target": None}], "sees_jlink": False}
    monkeypatch.setattr(flashing, "survey", lambda target, limit: found)
    plug_ports(("a", 0x1366, 0x1051, "001050"), ("b", 0x1366, 0x1051, "001050"))
    board = load_board("nrf52840-dk")
    with pytest.raises(McufitError, match="install SEGGER's J-Link software"):
        find_route(board, FlashOptions("pyocd"))
    assert find_route(board, FlashOptions(probe="E66")).method == "pyocd"
    tool("openocd")
    route = find_route(board, FlashOptions())
    assert (route.method, route.through) == ("openocd", "001050")


def test_each_port_of_one_probe_is_asked(small_frames, plug_ports):
    with simulated_board(small_frames) as url:
        plug_ports(("loop://", 0x1366, 0x1051, "001050"), (url, 0x1366, 0x1051, "001050"))
        assert mcufit.hil(tally(), "nrf52840-dk", flash=False).passed
    plug_ports(*[("loop://", 0x1366, 0x1051, "001050")] * 2)
    with pytest.raises(McufitError, match="no mcufit firmware answered on loop:// or loop://"):
        mcufit.hil(tally(), "nrf52840-dk", flash=False, timeout=0.1)


@pytest.mark.parametrize(("code", "board"), [(9900, "microbit"), (9901, "microbit"), (9904, "microbit-v2")])
def test_each_microbit_knows_only_its_own_drive(code, board, tmp_path):
    (tmp_path / "DETAILS.TXT").write_text(f"# DAPLink Firmware\nUnique ID: {code}360258434e45\n")
    both = ("microbit", "microbit-v2")
    assert [name for name in both if drives.is_drive(tmp_path, load_board(name).hardware.flashing.drive)] == [
        board
    ]


def mock_drive(folder, marker, text, then):
    """A folder that takes one image, vanishes, and comes back with the files in `then`, if any."""
    folder.mkdir()
    (folder / marker).write_text(text)
    drive = SimpleNamespace(image=None)

    def act():
        for _ in range(3000):
            sleep(0.01)
            if images := list(folder.glob("mcufit.*")):
                sleep(0.2)
                drive.image = images[0].read_bytes()
                gone = folder.rename(folder.with_name("gone"))
                if then is not None:
                    (gone / images[0].name).unlink()
                    for name, content in then.items():
                        (gone / name).write_text(content)
                    sleep(0.2)
                    gone.rename(folder)
                return

    Thread(target=act, daemon=True).start()
    return drive


def test_a_pico_is_flashed_through_its_drive(tmp_path, monkeypatch):
    drive = mock_drive(tmp_path / "RPI-RP2", "INFO_UF2.TXT", "Board-ID: RPI-RP2", then=None)
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "INFO_UF2.TXT").write_text("Board-ID: RP2350")
    monkeypatch.setattr(drives, "mount_points", lambda: [tmp_path / "other", tmp_path / "RPI-RP2"])
    assert mcufit.flash(tally(), "pico").through == str(tmp_path / "RPI-RP2")
    assert drive.image == mcufit.build(tally(), "pico", tmp_path / "build").images["uf2"].read_bytes()
    with pytest.raises(McufitError, match="BOOTSEL"):
        mcufit.flash(tally(), "pico")


@pytest.mark.parametrize(
    ("then", "message"),
    [
        ({}, None),
        ({"FAIL.TXT": "error: bad checksum"}, "refused the image: error: bad"),
        (None, "not mounted again"),
    ],
)
def test_daplinks_verdict_is_read_after_it_remounts(microbit, tmp_path, then, message):
    drive = mock_drive(tmp_path / "MICROBIT", "DETAILS.TXT", "Unique ID: 9900aa", then)
    route = find_route(microbit.board, FlashOptions(drive=tmp_path / "MICROBIT", time_limit=4))
    if message:
        with pytest.raises(McufitError, match=message):
            flash_firmware(microbit, route)
    else:
        flash_firmware(microbit, route)
    assert drive.image == microbit.as_format("hex")


def test_a_drive_that_ignores_the_image_or_stalls_is_an_error(microbit, tmp_path):
    (tmp_path / "DETAILS.TXT").write_text("Unique ID: 9900aa")
    route = find_route(microbit.board, FlashOptions(drive=tmp_path, time_limit=1))
    with pytest.raises(McufitError, match="did not take the image"):
        flash_firmware(microbit, route)
    (tmp_path / "mcufit.hex").unlink()
    os.mkfifo(tmp_path / "mcufit.hex")  # opening it blocks, as a stalled drive does
    with pytest.raises(McufitError, match="did not finish in 1 s"):
        flash_firmware(microbit, route)
    (tmp_path / "mcufit.hex").read_bytes()


def test_several_drives_are_listed(tmp_path, monkeypatch):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "INFO_UF2.TXT").write_text("RPI-RP2")
    monkeypatch.setattr(drives, "mount_points", lambda: sorted(tmp_path.iterdir()))
    with pytest.raises(McufitError, match=r"several drives.*\n.*a\n.*b"):
        mcufit.flash(tally(), "pico")
