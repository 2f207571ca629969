import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from mcufit.files import write_files
from mcufit.hardware import firmware
from mcufit.hardware.board import load_board
from mcufit.toolchain.compilers import Compiler
from tests.boards.kernels import tally

_IMAGES = {}


@pytest.fixture(autouse=True)
def _save_time(monkeypatch):
    """The same sources are compiled once, and pyserial does not sleep for 0.3 s after it closes a socket."""
    build = Compiler.build

    def build_once(compiler, files, flags, output):
        key = compiler, tuple(files.items()), tuple(flags)
        if output.suffix != ".elf":
            return build(compiler, files, flags, output)
        if key in _IMAGES:
            write_files({output.parent / name: text for name, text in files.items()})
            output.write_bytes(_IMAGES[key])
        else:
            _IMAGES[key] = build(compiler, files, flags, output).read_bytes()
        return output

    monkeypatch.setattr(Compiler, "build", build_once)
    monkeypatch.setattr("serial.urlhandler.protocol_socket.time", SimpleNamespace(sleep=lambda seconds: None))


@pytest.fixture(scope="session")
def small_frames(tmp_path_factory):
    """A simulated board's firmware with the 64-byte frames of a real board."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(firmware, "_SIMULATED_BODY_BYTES", firmware.BODY_BYTES)
        return firmware.build_firmware(tally(), load_board("sim-m0plus"), tmp_path_factory.mktemp("firmware"))


@pytest.fixture
def plug_probes(tmp_path, monkeypatch):
    """Makes the real pyOCD, in mcufit's child process, find these probes and no others."""
    site = tmp_path / "site"
    site.mkdir()
    shutil.copy(Path(__file__).with_name("fake_probe.py"), site)
    (site / "sitecustomize.py").write_text("import fake_probe\nfake_probe.install()\n")
    monkeypatch.setenv("PYTHONPATH", str(site))
    monkeypatch.setenv("FAKE_LOG", str(tmp_path / "log.json"))
    return lambda *names: monkeypatch.setenv("FAKE_PROBES", " ".join(names))
