"""No benchmark cell may get slower or larger. `python -m benchmarks --record` accepts new counts."""

import pytest

from benchmarks import recorded
from benchmarks.cache import gcc_version
from benchmarks.cells import Counts
from benchmarks.suites import suite_names
from tests.support import absent, tool

CELLS = recorded.cells(suite_names())
GCC, COUNTS = recorded.read()


def test_every_cell_is_recorded_once():
    assert sorted(cell.key for cell in CELLS) == sorted(COUNTS)


@pytest.mark.parametrize("cell", CELLS, ids=lambda cell: cell.key)
def test_no_cell_is_slower_or_larger(cell):
    tool("arm-none-eabi-gcc")
    if cell.core == "cortex-m55":
        tool("qemu-system-arm")
    if gcc_version() != GCC:
        absent(f"arm-none-eabi-gcc {GCC}, whose counts are recorded,")
    assert recorded.regressions(COUNTS[cell.key], cell.measure()) == []


@pytest.mark.parametrize(
    ("before", "now", "found"),
    [
        ((10, 8, 40, 8), (11, 8, 40, 8), "fit: time rose from 10 to 11"),
        ((None, 8, 40, 8), (None, 9, 40, 8), "fit: time rose from 8 to 9"),
        ((10, 8, 40, 8), (9, 9, 42, 8), "fit: flash rose from 40 to 42"),
        ((10, 8, 40, 8), (10, 8, 38, 16), "fit: stack rose from 8 to 16"),
    ],
)
def test_the_smallest_loss_is_a_regression(before, now, found):
    assert recorded.regressions({"fit": Counts(*before)}, {"fit": Counts(*now)}) == [found]
