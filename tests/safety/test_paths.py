"""`check` runs the code that ships, and says what it could not run."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest

import mcufit
from tests.support import cli, reference_spec, tool, with_only

SCALAR = ["portable", "Armv6-M", "Armv7-M", "DSP extension"]


def broken(kernel, old, new):
    source = f"{kernel.name}.c"
    assert old in kernel.files[source]
    return replace(kernel, files={**kernel.files, source: kernel.files[source].replace(old, new)})


def test_every_path_runs_and_is_listed(folder):
    tool("qemu-system-arm")
    report = json.loads(cli("check", "meter.toml", "--json").stdout)
    assert [path["name"] for path in report["paths"]] == [*SCALAR, "Helium"]
    assert report["passed"] and all(path["ran"] and path["calls"] == report["calls"] for path in report["paths"])


@pytest.mark.parametrize(
    ("name", "old", "new", "path"),
    [
        ("trend256", "umaal", "umlal", "DSP extension"),
        ("trend24", "muls %0", "adds %0", "Armv6-M"),
        ("trend24", "vmladavaq_s16", "vmlsdavaq_s16", "Helium"),
        ("quadratic24", "smlad ", "nonsense ", "DSP extension"),
        ("thermocouple", "smulwb", "smulwt", "DSP extension"),
        ("peak24", "(middle >> 16) + (other >> 16)", "(middle >> 16)", "Armv6-M"),
    ],
)
def test_a_fault_in_one_path_fails_the_check_and_names_it(name, old, new, path):
    if path == "Helium":
        tool("qemu-system-arm")
    verdict = mcufit.check(broken(mcufit.load(reference_spec(name)), old, new))
    assert [failure.scenario.split(" path")[0] for failure in verdict.failures] == [path]


def test_so_does_a_read_past_the_buffer_that_changes_no_result():
    kernel = mcufit.load(reference_spec("trend24"), core="m3")
    start = "const trend24_sample_t *samples, trend24_result_t *result)\n{\n"
    read = "#if TREND24_TUNED\n(void)*(const volatile uint16_t *)&samples[24];\n#endif\n"
    verdict = mcufit.check(broken(kernel, f"trend24_fit({start}", f"trend24_fit({start}{read}"))
    assert "outside the 48 bytes" in verdict.failures[0].message


def test_a_report_checks_them_too(tmp_path):
    kernel = broken(mcufit.load(reference_spec("quadratic24")), "smlad ", "smlsd ")
    assert not mcufit.report(kernel, tmp_path / "report.html", cores="m3").passed


def test_one_core_is_checked_on_that_core(folder):
    verdict = mcufit.check(mcufit.load("meter.toml", core="m23"), data="week.csv")
    assert [(path.place, path.calls) for path in verdict.paths] == [
        ("host", verdict.calls),
        ("cortex-m23", verdict.calls),
    ]


def test_a_path_that_cannot_run_is_named_with_its_cure_and_with_core_is_an_error(folder, tmp_path):
    without_qemu = with_only(tmp_path / "bin", "cc")
    done = cli("check", "meter.toml", env=without_qemu)
    assert done.returncode == 0 and done.stdout.splitlines()[-1].endswith("DSP extension; not run: Helium")
    assert "qemu-system-arm, which runs Helium, was not found. Install it" in done.stdout
    done = cli("check", "meter.toml", "--core", "m55", env=without_qemu)
    assert done.returncode == 2 and "qemu-system-arm" in done.stderr


def test_the_same_without_the_simulator(folder):
    script = "import sys; sys.modules['unicorn'] = None; from mcufit.__main__ import main; main()"
    command = [sys.executable, "-c", script, "check", "meter.toml"]
    plain, one = (
        subprocess.run([*command, *more], capture_output=True, text=True) for more in ([], ["--core", "m4"])
    )
    assert plain.returncode == 0 and "not run: Armv6-M, Armv7-M, DSP extension" in plain.stdout
    assert one.returncode == 2 and '"sim" extra' in one.stderr and '"sim" extra' in plain.stdout


def test_a_gcc_that_cannot_build_for_the_core_gives_way_to_clang(folder, tmp_path):
    environment = with_only(tmp_path / "bin", "cc")
    gcc = tmp_path / "bin" / "arm-none-eabi-gcc"
    gcc.write_text("#!/bin/sh\necho 'error: unrecognized -mcpu target' >&2\nexit 1\n")
    gcc.chmod(0o755)
    report = json.loads(cli("check", "meter.toml", "--core", "m4", "--json", env=environment).stdout)
    assert report["passed"] and report["paths"][1]["compiler"] == "clang"
