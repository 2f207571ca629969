"""`load`, `generate` and `stale_files`: from a spec to a kernel, and to files."""

from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from mcufit.cgen.banner import is_generated
from mcufit.cgen.depfile import depfile_text
from mcufit.cgen.names import hidden_header_notes
from mcufit.cores import core_named
from mcufit.errors import McufitError, located
from mcufit.files import StrPath, protect_foreign, protect_inputs, read_c, write_files
from mcufit.kernel import Kernel, Options
from mcufit.outputs.field import width_notes
from mcufit.spec.document import read_spec

SpecLike = StrPath | Mapping[str, Any] | Kernel
"""A spec's path, its tables as Python data, or a kernel already made from one."""


def load(spec: SpecLike, *, core: str | None = None, header_only: bool = False, portable: bool = False) -> Kernel:
    """Solve a spec and return its kernel, with the C in memory. A kernel is returned as it is."""
    if isinstance(spec, Kernel):
        return spec
    if core and portable:
        raise McufitError("portable code is for no core in particular", "Leave out --core or --portable.")
    options = Options(core_named(core) if core else None, header_only, portable)
    source = read_spec(spec if isinstance(spec, Mapping) else Path(spec))
    with located(file=source.path):
        # Only the kind in use is imported, which keeps start-up short.
        kernel: Kernel = import_module(f"mcufit.assemble.{source.spec.kind}").assemble(source, options)
    notes = (*kernel.notes, *width_notes(kernel.outputs, source.spec.outputs), *hidden_header_notes(kernel.name))
    return replace(kernel, options=options, parameters=source.spec.parameters, notes=notes)


def generate(
    spec: SpecLike,
    directory: StrPath = ".",
    *,
    core: str | None = None,
    header_only: bool = False,
    portable: bool = False,
    depfile: StrPath | None = None,
) -> Kernel:
    """Write the spec's C into the directory. It replaces only files that mcufit wrote, and that would change.

    `depfile` names a file for Make or Ninja, which says that the C depends on the spec and its data.
    """
    kernel = load(spec, core=core, header_only=header_only, portable=portable)
    files = _placed(kernel, directory)
    for path in files:
        protect_foreign(path, is_generated, "choose another folder with -o, or set another name in the spec")
    if depfile is not None:
        if Path(depfile).resolve() in {path.resolve() for path in (*files, *kernel.sources)}:
            raise McufitError("the depfile would replace one of the kernel's files", "Rename it.", file=depfile)
        # A spec that was given as Python data has no file.
        files[Path(depfile)] = depfile_text(list(files), [path for path in kernel.sources if path.exists()])
    protect_inputs(files, kernel.sources)
    write_files(files)
    return kernel


def stale_files(
    spec: SpecLike,
    directory: StrPath = ".",
    *,
    core: str | None = None,
    header_only: bool = False,
    portable: bool = False,
) -> list[Path]:
    """The files that are missing from the directory, or are not as `generate` would write them."""
    kernel = load(spec, core=core, header_only=header_only, portable=portable)
    return [path for path, text in _placed(kernel, directory).items() if not path.exists() or read_c(path) != text]


def _placed(kernel: Kernel, directory: StrPath) -> dict[Path, str]:
    if Path(directory).suffix in (".c", ".h") and not Path(directory).is_dir():
        cure = "Name the folder alone. The spec's name, or its key 'name', names the files."
        raise McufitError("the output is a folder, not a file", cure, file=directory)
    return {Path(directory, name): text for name, text in kernel.files.items()}
