"""`load` and `generate`: from a spec to a kernel, and to files."""

from collections.abc import Mapping
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

from mcufit.cores import core_named
from mcufit.errors import located
from mcufit.files import write_files
from mcufit.kernel import Kernel, Options
from mcufit.spec.document import read_spec

SpecLike = str | PathLike[str] | Mapping[str, Any] | Kernel
"""A spec's path, its tables as Python data, or a kernel already made from one."""


def load(spec: SpecLike, *, core: str | None = None, header_only: bool = False) -> Kernel:
    """Solve a spec and return its kernel, with the C in memory. A kernel is returned as it is."""
    if isinstance(spec, Kernel):
        return spec
    options = Options(core_named(core) if core else None, header_only)
    source = read_spec(spec if isinstance(spec, Mapping) else Path(spec))
    with located(file=source.path):
        # Only the kind in use is imported, which keeps start-up short.
        kernel: Kernel = import_module(f"mcufit.{source.spec.kind}.assemble").assemble(source, options)
    return kernel


def generate(
    spec: SpecLike,
    directory: str | PathLike[str] = ".",
    *,
    core: str | None = None,
    header_only: bool = False,
) -> Kernel:
    """Write the spec's C into the directory. Files that would not change are left untouched."""
    kernel = load(spec, core=core, header_only=header_only)
    write_files({Path(directory, name): text for name, text in kernel.files.items()})
    return kernel
