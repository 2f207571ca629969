"""Each build system really builds firmware, and keeps it true to the spec and its data."""

import os
import shutil
import time

import pytest

import mcufit
from mcufit.cgen.depfile import make_word
from tests.builds.project import SPEC, CMake, Make, Ninja, PlatformIO, Zephyr


@pytest.mark.parametrize("system", [Make, CMake, Ninja, PlatformIO])
def test_a_build_follows_the_spec_and_its_data_and_otherwise_rests(system, tmp_path):
    project = system(tmp_path)
    at_rest = (1 if system is PlatformIO else 0, False)  # its hook generates in every build
    assert project.built() == (1, True) and project.slope() == 12000
    assert project.built() == at_rest

    project.spec.write_text(SPEC + "# a comment changes no C\n")
    assert project.built() == (1, False)
    assert project.built() == at_rest

    project.data.write_text("t\n0\n2\n4\n")
    assert project.built() == (1, True) and project.slope() == 6000

    project.spec.write_text(SPEC.replace("degree", "degre"))
    assert "Did you mean 'degree'?" in project.refusal()
    assert "Did you mean 'degree'?" in project.refusal()

    project.data.rename(project.data.with_name("new.csv"))
    project.spec.write_text(SPEC.replace("sample times", "new").replace("0.01", "0.1"))
    assert project.built() == (1, True) and project.slope() == 600

    project.generated("meter.c")[0].unlink()
    assert project.built()[0] == 1 and project.generated("meter.c")
    assert project.built() == at_rest


@pytest.mark.parametrize("system", [Make, Ninja, Zephyr, PlatformIO])
def test_header_only_and_kernels_that_change_their_names(system, tmp_path):
    project = system(tmp_path, header_only=True)
    assert project.built() == (1, True) and project.slope() == 12000
    assert not project.generated("meter.c")

    project.spec.write_text('name = "gauge"\n' + SPEC)
    assert "meter.h" in project.refusal()  # the old header must not be left to be included

    other = project.write("my fits/other.toml", 'name = "gauge"\n' + SPEC)
    project.describe(["my fits/meter.toml", "my fits/other.toml"])
    assert "Set `name` in" in project.refusal()

    other.write_text('name = "meter"\n' + SPEC.replace("0.01", "1"))
    assert project.built() == (2, True) and project.slope() == 120
    assert project.generated("meter.c") and project.generated("gauge.c")


def test_make_with_a_fragment_in_a_path_with_spaces_a_spec_from_the_future_and_clean(tmp_path):
    project = Make(tmp_path)
    fragment = shutil.copy(mcufit.locate("make"), project.root / "my tools")
    makefile = project.root / "Makefile"
    makefile.write_text(
        makefile.read_text().replace("$(shell mcufit locate make)", make_word(project.root / fragment))
    )
    assert project.run("make", "clean").returncode == 0 and not project.log.read_text()
    os.utime(project.spec, (time.time() + 3600,) * 2)
    assert project.built() == (1, True) and project.slope() == 12000


@pytest.mark.sweep
@pytest.mark.parametrize("system", [Make, Ninja])
def test_switching_between_two_specs_of_one_name_leaves_no_stale_c(system, tmp_path):
    project = system(tmp_path)
    project.write("my fits/coarse.toml", 'name = "meter"\n' + SPEC.replace("0.01", "1"))
    for spec, slope in (("meter", 12000), ("coarse", 120), ("meter", 12000)):
        project.describe([f"my fits/{spec}.toml"])
        assert project.built() == (1, True) and project.slope() == slope
