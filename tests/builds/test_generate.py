"""What `generate` offers to build systems: a depfile, and a check for stale files."""

import json
import os
import subprocess
import tomllib

import pytest

import mcufit
from tests.builds.project import SPEC
from tests.support import ROOT, cli, tool, user_environment


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "meter.toml").write_text(SPEC)
    (tmp_path / "sample times.csv").write_text("t\n0\n1\n2\n")
    return tmp_path


def test_check_fails_on_missing_stale_and_edited_files_and_writes_nothing(folder):
    done = cli("generate", "meter.toml", "-o", "out", "--check")
    assert done.returncode == 1 and "out/meter.h is missing" in done.stdout and not (folder / "out").exists()

    mcufit.generate("meter.toml", "out")
    source = folder / "out" / "meter.c"
    source.write_bytes(source.read_bytes().replace(b"\n", b"\r\n"))  # as Git may check it out
    assert cli("generate", "meter.toml", "-o", "out", "--check").returncode == 0
    assert mcufit.stale_files("meter.toml", "out", header_only=True)

    source.write_text(edited := source.read_text() + "int edited;")
    done = cli("generate", "meter.toml", "-o", "out", "--check", "--json")
    assert (done.returncode, json.loads(done.stdout)) == (1, {"passed": False, "stale": ["out/meter.c"]})
    assert source.read_text() == edited

    mcufit.generate("meter.toml", "out")
    (folder / "sample times.csv").write_text("t\n0\n1\n3\n")
    assert len(mcufit.stale_files("meter.toml", "out")) == 2


def test_check_refuses_a_depfile(folder):
    done = cli("generate", "meter.toml", "--check", "--depfile", "meter.d")
    assert done.returncode == 2 and "--check writes nothing" in done.stderr


def test_make_reads_awkward_names_in_the_depfile(folder):
    data = (folder / "sample times.csv").rename("run #1 $x (µs).csv")
    (folder / "meter.toml").write_text(SPEC.replace("sample times.csv", data.name))
    mcufit.generate("meter.toml", "my out", depfile="meter.d")
    (folder / "Makefile").write_text("include meter.d\nmy\\ out/meter.c:\n\tfalse\n")
    question = [tool("make"), "--question", "my out/meter.c"]
    assert subprocess.run(question, env=user_environment()).returncode == 0
    os.utime(data, ((folder / "meter.d").stat().st_mtime + 1,) * 2)
    assert subprocess.run(question, env=user_environment()).returncode == 1


def test_ninja_reads_the_depfile(folder):
    (folder / "build.ninja").write_text(
        "rule fit\n  command = mcufit generate $in --depfile meter.d\n  depfile = meter.d\n  restat = 1\n"
        "build meter.h meter.c: fit meter.toml\n"
    )

    def generates():
        return b"Generated" in subprocess.check_output([tool("ninja")], env=user_environment())

    assert [generates(), generates()] == [True, False]
    (folder / "sample times.csv").touch()
    assert [generates(), generates()] == [True, False]


def test_a_trained_fit_depends_on_its_table(folder):
    example = ROOT / "examples" / "thermistor"
    mcufit.generate(example / "thermistor.toml", depfile="t.d")
    assert (folder / "t.d").read_text().splitlines()[0].endswith("/thermistor/table.csv")


def test_a_spec_in_python_depends_on_its_data_alone(folder):
    mcufit.generate(tomllib.loads(SPEC), depfile="k.d")
    assert (folder / "k.d").read_text() == "kernel.h kernel.c: sample\\ times.csv\nsample\\ times.csv:\n"


@pytest.mark.parametrize(
    ("directory", "depfile"),
    [(".", "meter.toml"), (".", "sample times.csv"), (".", "meter.c"), ("a;b", "meter.d")],
)
def test_a_depfile_that_would_do_harm_is_refused(folder, directory, depfile):
    before = {path: path.read_text() for path in folder.iterdir()}
    with pytest.raises(mcufit.McufitError, match="depfile"):
        mcufit.generate("meter.toml", directory, depfile=depfile)
    assert {path: path.read_text() for path in folder.iterdir()} == before


def test_locate_suggests_a_name():
    done = cli("locate", "cmak")
    assert done.returncode == 2 and "Did you mean 'cmake'?" in done.stderr
    assert json.loads(cli("locate", "make", "--json").stdout) == {"path": str(mcufit.locate("make"))}
