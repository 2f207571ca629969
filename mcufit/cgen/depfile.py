"""Dependency files, in the form that `gcc -MD -MP` writes and that Make and Ninja read."""

import re
from collections.abc import Sequence
from pathlib import Path

from mcufit.errors import McufitError


def depfile_text(targets: Sequence[Path], sources: Sequence[Path]) -> str:
    """One rule, then an empty one for each source, so that Make can go on after a source is renamed."""
    rule = f"{' '.join(map(_dependency, targets))}: {' '.join(map(_dependency, sources))}\n"
    return rule + "".join(f"{_dependency(source)}:\n" for source in sources)


def make_word(path: Path) -> str:
    """The path as one word of a makefile."""
    return re.sub(r"[ #]", r"\\\g<0>", path.as_posix())


def _dependency(path: Path) -> str:
    if found := re.search(r"[\x00-\x1f:;=|%\\]", path.as_posix().removeprefix(path.drive)):
        raise McufitError(f"a depfile cannot name a path with {found[0]!r} in it", "Rename it.", file=path)
    return make_word(path).replace("$", "$$")
