"""What tests of every area share."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
ALL_CASES = os.environ.get("ALL_CASES") == "true"
SHARED = ROOT.parent / "shared"
SCRIPTS = Path(sysconfig.get_path("scripts"))
STRICT = ["-Wall", "-Wextra", "-Wconversion", "-Wpedantic", "-Werror"]


def absent(what):
    """Skip for want of something, except in CI, where that is a failure."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is missing")


def shared(relative):
    """A file of public reference data. It lies beside the checkout, as its licence keeps it out."""
    path = SHARED / relative
    if not path.exists():
        absent(f"the reference file {relative}")
    return path


def seeds(every):
    """The first third of a slow property test's seeds, or all of them under `make test-all`."""
    return every if ALL_CASES else every[: -(-len(every) // 3)]


def reference_spec(name):
    return ROOT / "benchmarks" / "specs" / f"{name}.toml"


def tool(name):
    return shutil.which(name) or absent(name)


def user_environment():
    """That of a shell in which mcufit is installed, with nothing of the make or pytest that runs the tests."""
    ours = ("MAKE", "MFLAGS", "PYTEST_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    return kept | {"PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"}


def with_only(folder, *names):
    """An environment whose PATH has only these programs, and those that a host compiler runs."""
    folder.mkdir(exist_ok=True)
    for name in (*names, "as", "ld"):
        (folder / name).symlink_to(tool(name))
    return {name: value for name, value in os.environ.items() if name != "CC"} | {"PATH": str(folder)}


def cli(*arguments, **options):
    """Run mcufit as users do."""
    command = [sys.executable, "-m", "mcufit", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
