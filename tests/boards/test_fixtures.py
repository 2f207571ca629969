"""`mcufit.testing`, as a project outside this one uses it."""

import subprocess
import sys
from xml.etree import ElementTree

from tests.support import ROOT

TESTS = """
import pytest, mcufit

def test_passes(mcufit_hil):
    mcufit_hil(SPEC)

def test_fails(mcufit_hil, tmp_path):
    mcufit.generate(SPEC, tmp_path)
    (tmp_path / "ramp.c").write_text((tmp_path / "ramp.c").read_text() + "/* edited */")
    mcufit_hil(SPEC, directory=tmp_path)

def test_wrong_calls_are_explained(mcufit_device):
    device = mcufit_device(SPEC)
    wrong = {"Did you mean": ("fitt",), "Pass: samples": ("fit",), "uint16_t": ("fit", [-1] * 8)}
    for message, call in wrong.items():
        with pytest.raises(mcufit.McufitError, match=message):
            device.call(*call)
"""


def test_a_users_suite_gets_fixtures_options_and_a_junit_report(tmp_path):
    (tmp_path / "conftest.py").write_text('pytest_plugins = ["mcufit.testing"]\n')
    (tmp_path / "test_mine.py").write_text(f"SPEC = {str(ROOT / 'hil/specs/ramp.toml')!r}\n{TESTS}")
    command = [sys.executable, "-m", "pytest", "--board", "sim-m0plus", "--junitxml=report.xml"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert "1 failed, 2 passed" in done.stdout, done.stdout
    passed, failed, _ = ElementTree.parse(tmp_path / "report.xml").iter("testcase")
    properties = {item.get("name"): item.get("value") for item in passed.iter("property")}
    assert properties.keys() == {"board", "ramp.calls"} and properties["board"] == "sim-m0plus"
    assert "was edited" in failed.find("failure").text
