import shutil
from pathlib import Path

import pytest

from mcufit.hardware import firmware
from mcufit.hardware.board import load_board
from tests.boards.kernels import tally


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
