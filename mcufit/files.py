"""Reading users' TOML, and writing output so that nothing of theirs is lost."""

import os
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from decimal import Decimal
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mcufit.errors import McufitError
from mcufit.interrupts import uninterrupted

StrPath = str | os.PathLike[str]

MAX_TOML_BYTES = 4 << 20
_TOML_CURE = 'Write values as in 0.5, true, [0, 9] and "data/a.csv": text and expressions take straight quotes.'


@contextmanager
def reading(path: Path, cure: str = "Check the path.") -> Iterator[None]:
    """Report the system's refusal to read the file as the user's error."""
    try:
        yield
    except OSError as error:
        raise McufitError(f"cannot be read: {error.strerror}", cure, file=path) from None


def read_toml(path: Path) -> dict[str, Any]:
    """The file's tables, with every decimal kept exactly."""
    try:
        with reading(path):
            if path.stat().st_size > MAX_TOML_BYTES:
                raise McufitError(f"larger than the limit of {MAX_TOML_BYTES >> 20} MiB", file=path)
            text = path.read_text(encoding="utf-8-sig")
        return tomllib.loads(text, parse_float=Decimal)
    except UnicodeDecodeError:
        raise McufitError("not UTF-8 text", "Save it as UTF-8, as TOML requires.", file=path) from None
    except (ValueError, ArithmeticError) as error:
        raise McufitError(f"not valid TOML: {error}{_line_at(error, text)}", _TOML_CURE, file=path) from None
    except RecursionError:
        raise McufitError("not valid TOML: nested too deeply", file=path) from None


def _line_at(error: Exception, text: str) -> str:
    """The line that tomllib names, with any invisible character spelt out."""
    place = re.search(r"\(at line (\d+),", str(error))
    return ", in " + repr(text.split("\n")[int(place[1]) - 1][:80]) if place else ""


def read_c(path: Path) -> str:
    """A file that was generated earlier, whichever line endings a checkout gave it."""
    with reading(path, "Run mcufit generate."):
        return path.read_text(encoding="utf-8", errors="replace")


def protect_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse to write over a file that the command reads, under any of its names."""
    for path, source in product(outputs, inputs):
        with suppress(OSError):  # one of them does not exist
            if path.samefile(source):
                cause = "is an input of this command, and would be replaced by its output"
                raise McufitError(cause, "Give the output another name or folder.", file=path)


def protect_foreign(path: Path, is_ours: Callable[[bytes], bool], cure: str) -> None:
    """Where mcufit chose the name, refuse to write over anything but its own earlier output."""
    try:
        content = path.read_bytes() if path.is_file() else b""
    except OSError as error:
        raise McufitError(f"cannot be written: {error.strerror}", "Choose another path.", file=path) from None
    if content and not is_ours(content):
        raise McufitError("was not written by mcufit, and would be lost", f"Move it away, or {cure}.", file=path)


def write_files(files: Mapping[Path, str | bytes]) -> list[Path]:
    """Write all of the files or none. Unchanged ones keep their time stamps. Returns those written."""
    staged: dict[Path, Path] = {}
    path = Path()
    with uninterrupted():
        try:
            for path, content in files.items():
                data = content.encode() if isinstance(content, str) else content
                if path.exists() and path.read_bytes() == data:
                    continue
                path.parent.mkdir(parents=True, exist_ok=True)
                staged[path] = _beside(path)
                staged[path].write_bytes(data)
            for path, temporary in staged.items():
                temporary.replace(path.resolve())
        except OSError as error:
            raise McufitError(f"cannot be written: {error.strerror}", "Choose another path.", file=path) from None
        finally:
            for temporary in staged.values():
                with suppress(OSError):
                    temporary.unlink()
    return list(staged)


def write_in_parts(path: Path, parts: Iterable[bytes]) -> None:
    """Write a file that may be too long to hold in memory: all of it, or none. Ctrl-C can stop it."""
    temporary = _beside(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with temporary.open("wb") as file:
            file.writelines(parts)
        temporary.replace(path.resolve())
    except OSError as error:
        raise McufitError(f"cannot be written: {error.strerror}", "Choose another path.", file=path) from None
    finally:
        with suppress(OSError):
            temporary.unlink()


def _beside(path: Path) -> Path:
    return path.resolve().with_name(f".{path.name}.{os.getpid()}.tmp")


def create_files(files: Mapping[Path, str]) -> None:
    """Write all of the files or none, and never over one that exists."""
    made: list[Path] = []
    path = Path()
    with uninterrupted():
        try:
            for path, text in files.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("xb") as file:
                    made.append(path)
                    file.write(text.encode())
        except OSError as error:
            for each in made:
                each.unlink()
            cause = "exists already" if os.path.lexists(path) else f"cannot be written: {error.strerror}"
            raise McufitError(cause, "Choose another path.", file=path) from None


@contextmanager
def scratch_folder(files: Mapping[str, str | bytes] | None = None) -> Iterator[Path]:
    """A temporary folder, which starts with these files in it."""
    with TemporaryDirectory(prefix="mcufit-") as folder:
        write_files({Path(folder, name): content for name, content in (files or {}).items()})
        yield Path(folder)
