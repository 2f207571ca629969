"""One module for each question that the benchmarks answer. Adding a file here adds a suite.

A suite has `run(selection: Selection) -> Report`, and may list in `RECORDED` the cells that must not get slower
or larger. Its name is its name on the command line, and marks its place in docs/performance.md and
benchmarks/README.md.
"""

from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType


def suite_names() -> list[str]:
    return [module.name for module in iter_modules(__path__)]


def suite(name: str) -> ModuleType:
    return import_module(f"{__name__}.{name}")
