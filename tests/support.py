"""What tests of every area share."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SCRIPTS = Path(sysconfig.get_path("scripts"))
STRICT = ["-Wall", "-Wextra", "-Wconversion", "-Wpedantic", "-Werror"]


def absent(what):
    """Skip for want of something, except in CI, where that is a failure."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is missing")


def shared(relative):
    """A file of the reference specs and data, which lie beside the checkout and are not part of it."""
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        absent(f"the reference file {relative}")
    return path


def tool(name):
    return shutil.which(name) or absent(name)


def user_environment():
    """That of a shell in which mcufit is installed, with nothing of the make or pytest that runs the tests."""
    ours = ("MAKE", "MFLAGS", "PYTEST_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    return kept | {"PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"}


def cli(*arguments, **options):
    """Run mcufit as users do."""
    command = [sys.executable, "-m", "mcufit", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
