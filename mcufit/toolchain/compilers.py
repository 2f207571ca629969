"""Finding and running C compilers, for the host and for Cortex-M."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from mcufit.cores import Core
from mcufit.errors import McufitError, MissingToolError, suggest
from mcufit.files import write_files

COMPILERS = ("gcc", "clang")
_TIME_LIMIT_SECONDS = 600
# zig cc turns on its sanitizer and frame pointers by default, and plain clang does neither.
_ZIG_CC = (sys.executable, "-m", "ziglang", "cc", "-fno-sanitize=undefined", "-fomit-frame-pointer")
_INSTALL = {
    "gcc": "put arm-none-eabi-gcc on PATH",
    "clang": 'install mcufit with its "clang" extra (pip install ".[clang]" in its folder)',
}


class CompileError(McufitError):
    """The compiler ran, and refused the code."""


class TimeLimitError(McufitError):
    """A program was stopped for taking too long."""


def run_tool(
    name: str, command: Sequence[str], folder: Path, time_limit: float
) -> subprocess.CompletedProcess[str]:
    """Run a program that can neither prompt nor go on for ever."""
    try:
        return subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=time_limit,
        )
    except subprocess.TimeoutExpired:
        raise TimeLimitError(f"{name} did not finish in {time_limit:g} s", "Check it, and try again.") from None
    except OSError as error:
        raise McufitError(f"{name} did not run: {error}", "Check its installation.") from None


@dataclass(frozen=True)
class Compiler:
    """A compiler's command line, with the flags that choose its target."""

    name: str
    command: tuple[str, ...]

    def run(self, arguments: Sequence[str], folder: Path) -> str:
        """Run it in that folder. Returns its warnings."""
        done = run_tool(self.name, [*self.command, *arguments], folder, _TIME_LIMIT_SECONDS)
        if done.returncode:
            raise CompileError(f"{self.name} failed:\n{done.stderr.strip()[:4000]}")
        return done.stderr

    def build(self, files: Mapping[str, str], flags: Sequence[str], output: Path) -> Path:
        """Write the files beside `output`, and compile the C ones among them into it."""
        write_files({output.parent / name: text for name, text in files.items()})
        sources = [name for name in files if name.endswith(".c")]
        self.run([*sources, *flags, "-o", output.name], output.parent)
        return output


def host_compiler() -> Compiler:
    """The compiler that `CC` names; or else `cc`, that of the "clang" extra, `gcc` or `clang`."""
    if named := os.environ.get("CC", "").strip():
        for words in _readings(named):
            if words and shutil.which(words[0]):
                return Compiler(words[0], tuple(words))
        raise McufitError(f"the host C compiler '{named}' was not found", "Correct CC, or unset it.")
    # The extra comes before gcc and clang, which on Windows often build for another word size or lack a library.
    if not shutil.which("cc") and find_spec("ziglang"):
        return Compiler("clang", _ZIG_CC)
    if name := next(filter(shutil.which, ("cc", "gcc", "clang")), None):
        return Compiler(name, (name,))
    raise McufitError("no host C compiler was found", f"Name one in CC, or {_INSTALL['clang']}.")


def _readings(command: str) -> Iterator[list[str]]:
    """As one path; as words in which a backslash stands for itself, as on Windows; and as a shell's words."""
    yield [command]
    with suppress(ValueError):  # a quote is left open
        words = shlex.shlex(command, posix=True)
        words.whitespace_split, words.escape, words.commenters = True, "", ""
        yield list(words)
        yield shlex.split(command)


def require_known(name: str | None) -> None:
    if name is not None and name not in COMPILERS:
        raise McufitError(f"unknown compiler '{name}'", suggest(name, COMPILERS))


def available_compilers(name: str | None = None) -> list[str]:
    """Those for Arm that are installed, GCC first; or just the one named. There is at least one."""
    require_known(name)
    installed = {"gcc": shutil.which("arm-none-eabi-gcc"), "clang": find_spec("ziglang")}
    if found := [each for each in COMPILERS if installed[each] and name in (None, each)]:
        return found
    cures = [_INSTALL[name]] if name else list(_INSTALL.values())
    raise MissingToolError(f"no {name or 'C'} compiler for Arm was found", f"To get one, {' or '.join(cures)}.")


def cross_compiler(core: Core, name: str | None = None) -> Compiler:
    """GCC or clang for the core; by default GCC where it is installed."""
    if available_compilers(name)[0] == "gcc":
        gcc, abi = str(shutil.which("arm-none-eabi-gcc")), "hard" if core.hard_float else "soft"
        return Compiler("gcc", (gcc, f"-mcpu={core.gcc_cpu}", "-mthumb", f"-mfloat-abi={abi}"))
    target = f"thumb-freestanding-eabi{'hf' * core.hard_float}"
    return Compiler("clang", (*_ZIG_CC, "-target", target, f"-mcpu={core.zig_cpu}"))
