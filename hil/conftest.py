"""The suite that runs on a board. pyproject.toml loads `mcufit.testing`, which has its fixtures and options."""

from pathlib import Path

import pytest

SPECS = Path(__file__).parent / "specs"


def pytest_addoption(parser):
    parser.addoption("--spec", action="append", type=Path, help="check this spec instead of the suite's own")


def pytest_generate_tests(metafunc):
    if "spec" in metafunc.fixturenames:
        specs = metafunc.config.getoption("spec") or sorted(SPECS.glob("*.toml"))
        metafunc.parametrize("spec", specs, ids=lambda path: path.stem)


@pytest.fixture
def device(pytestconfig, mcufit_device):
    """One of the suite's own kernels, by name, on the board."""
    if pytestconfig.getoption("spec"):
        pytest.skip("only the specs named with --spec are put on the board")
    return lambda name: mcufit_device(SPECS / f"{name}.toml")
