"""The counts that no change may make worse, in recorded.json. tests/measure/test_recorded.py holds them."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from benchmarks.cache import gcc_version
from benchmarks.cells import Cell, Counts
from benchmarks.suites import suite, suite_names
from mcufit.files import write_files

FILE = Path(__file__).with_name("recorded.json")


def cells(names: Iterable[str]) -> list[Cell]:
    return [cell for name in names for cell in getattr(suite(name), "RECORDED", ())]


def read() -> tuple[str, dict[str, dict[str, Counts]]]:
    """The version of GCC that the counts belong to, and each function's counts in each cell."""
    data: dict[str, Any] = json.loads(FILE.read_text(encoding="utf-8"))
    counts = {key: {name: Counts(*row) for name, row in cell.items()} for key, cell in data["cells"].items()}
    return data["gcc"], counts


def regressions(before: Mapping[str, Counts], now: Mapping[str, Counts]) -> list[str]:
    """How a cell got slower or larger. A function that came or went has to be recorded too."""
    found = [f"{name}: in only one of the kernel and the record" for name in sorted(before.keys() ^ now.keys())]
    for name in sorted(before.keys() & now.keys()):
        for figure in ("time", "flash", "stack"):
            old, new = getattr(before[name], figure), getattr(now[name], figure)
            if new > old:
                found.append(f"{name}: {figure} rose from {old} to {new}")
    return found


def update(names: Iterable[str]) -> list[str]:
    """Measure these suites' cells again and write them down. Returns a line for each cell that changed."""
    before = read()[1]
    known = {cell.key for cell in cells(suite_names())}
    now = {key: counts for key, counts in before.items() if key in known}
    now |= {cell.key: cell.measure() for cell in cells(names)}
    head = f'  "gcc": "{gcc_version()}",\n  "figures": {json.dumps(Counts._fields)}'
    rows = ",\n".join(
        f"    {json.dumps(key)}: {json.dumps(now[key])}" for key in sorted(now)
    )  # a line each, to diff
    write_files({FILE: f'{{\n{head},\n  "cells": {{\n{rows}\n  }}\n}}\n'})
    return [
        f"{key}: {('; '.join(regressions(before[key], counts)) or 'no worse') if key in before else 'new'}"
        for key, counts in now.items()
        if counts != before.get(key)
    ]
