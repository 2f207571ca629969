import pytest
from hypothesis import HealthCheck, settings

from mcufit.errors import MissingToolError
from tests.support import absent

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """A test that names GCC or Helium skips where they are not installed, except in CI."""
    try:
        return (yield)
    except MissingToolError as error:
        absent(f"a tool ({error.cause})")
