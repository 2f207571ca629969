"""What users install must do the main job with no checkout in reach."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib

import pytest

from tests.support import ROOT, tool

SETUPTOOLS = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def shipped_files():
    """Each source file, by its path in an installation."""
    return {
        f"{package.replace('.', '/')}/{path.relative_to(ROOT / folder).as_posix()}"
        for package, folder in SETUPTOOLS["package-dir"].items()
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }


def test_pyproject_lists_every_package():
    folders = {name.rpartition("/")[0].replace("/", ".") for name in shipped_files() if name.endswith(".py")}
    assert folders == set(SETUPTOOLS["packages"])


def copy_of_the_source(folder):
    """A build in the checkout itself would leave files there, and ship stale ones."""
    for name in SETUPTOOLS["package-dir"].values():
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    return folder


def wheel(source):
    run(sys.executable, "-m", "build", "--outdir", source / "dist", source)  # by way of a source distribution
    return next((source / "dist").glob("*.whl"))


def git_url(source):
    git = [tool("git"), "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "-m", "Copy the source")
    return f"git+{source.as_uri()}"


@pytest.mark.sweep
@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_copy_does_the_main_job(package, tmp_path):
    source, venv, work = copy_of_the_source(tmp_path / "source"), tmp_path / "venv", tmp_path / "work"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    run(sys.executable, "-m", "pip", "--python", venv / "bin" / "python", "install", "--no-deps", package(source))
    shutil.rmtree(source)
    (site,) = venv.glob("lib/python*/site-packages")
    assert {name for name in shipped_files() if not (site / name).exists()} == set()

    # This lends the dependencies. Python reads no .pth file in a folder added so, which keeps the checkout out.
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    shutil.copytree(ROOT / "examples" / "meter", work)
    options = {"cwd": work, "env": {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}}
    assert run(venv / "bin" / "python", "-c", "import mcufit; print(mcufit.__file__)", **options).startswith(
        str(site)
    )
    mcufit, week = venv / "bin" / "mcufit", ["--data", "week.csv"]
    run(mcufit, "generate", "meter.toml", "-o", "out", **options)
    assert "PASS" in run(mcufit, "check", "meter.toml", "--dir", "out", *week, **options)
    assert "PASS" in run(mcufit, "hil", "meter.toml", "--board", "sim-m4", *week, **options)
    assert json.loads(run(mcufit, "bench", "meter.toml", "--json", **options))["functions"]["fit"]["cycles"] > 0

    assert next(site.glob("mcufit-*.dist-info/licenses/LICENSE")).exists()
    (work / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.19)\nproject(meter C)\n"
        "find_package(Mcufit REQUIRED)\nmcufit_add_library(meter meter.toml)\n"
    )
    run(tool("cmake"), "-B", "build", f"-DMcufit_DIR={run(mcufit, 'locate', 'cmake').strip()}", **options)
    assert f"MCUFIT_EXECUTABLE:FILEPATH={mcufit}\n" in (work / "build" / "CMakeCache.txt").read_text()
