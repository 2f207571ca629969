import gc
import os
import signal
from collections import Counter

import pytest
from hypothesis import HealthCheck, settings

from mcufit.errors import MissingToolError
from tests.support import ALL_CASES, absent

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# These only save time. Each command that a test runs would otherwise compile the package again, and the two
# workers' matrices are so small that more threads only spin.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.set_threshold(50_000)

# A background job ignores Ctrl-C, and so would the commands that its tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(config, items):
    """Keeps one case of a sweep in each three. They lie on a diagonal, which suits a grid of three cores."""
    if ALL_CASES or any("[" in argument for argument in config.args):  # a case that is asked for by name runs
        return
    seen, kept, dropped = Counter(), [], []
    for item in items:
        is_kept = True
        if item.get_closest_marker("sweep"):
            row, column = divmod(seen[item.function], 3)
            seen[item.function] += 1
            is_kept = row % 3 == column
        (kept if is_kept else dropped).append(item)
    config.hook.pytest_deselected(items=dropped)
    items[:] = kept


def pytest_collection_finish():
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """A test that names GCC or Helium skips where they are not installed, except in CI."""
    try:
        return (yield)
    except MissingToolError as error:
        absent(f"a tool ({error.cause})")
