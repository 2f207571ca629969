"""Finding and running C compilers, for the host and for Cortex-M."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from mcufit.cores import Core
from mcufit.errors import McufitError, suggest
from mcufit.files import write_files

COMPILERS = ("gcc", "clang")
_TIME_LIMIT_SECONDS = 600
_INSTALL = {
    "gcc": "put arm-none-eabi-gcc on PATH",
    "clang": 'install mcufit with its "clang" extra (pip install ".[clang]" in its folder)',
}


class CompileError(McufitError):
    """The compiler ran, and refused the code."""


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
        raise McufitError(f"{name} did not finish in {time_limit:g} s", "Check it, and try again.") from None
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
    """The compiler that `CC` names, or `cc`."""
    command = shlex.split(os.environ.get("CC", "")) or ["cc"]
    if not shutil.which(command[0]):
        raise McufitError(f"the host C compiler '{command[0]}' was not found", "Install one, or name it in CC.")
    return Compiler(command[0], tuple(command))


def cross_compiler(core: Core, name: str | None = None) -> Compiler:
    """GCC or clang for the core; by default GCC where it is installed."""
    if name is not None and name not in COMPILERS:
        raise McufitError(f"unknown compiler '{name}'", suggest(name, COMPILERS))
    if name != "clang" and (gcc := shutil.which("arm-none-eabi-gcc")):
        abi = "hard" if core.hard_float else "soft"
        return Compiler("gcc", (gcc, f"-mcpu={core.gcc_cpu}", "-mthumb", f"-mfloat-abi={abi}"))
    if name != "gcc" and find_spec("ziglang"):
        target = f"thumb-freestanding-eabi{'hf' * core.hard_float}"
        # zig cc turns on its sanitizer and frame pointers by default, and plain clang does neither.
        flags = (f"-mcpu={core.zig_cpu}", "-fno-sanitize=undefined", "-fomit-frame-pointer")
        return Compiler("clang", (sys.executable, "-m", "ziglang", "cc", "-target", target, *flags))
    cures = [_INSTALL[name]] if name else list(_INSTALL.values())
    raise McufitError(f"no {name or 'C'} compiler for Arm was found", f"To get one, {' or '.join(cures)}.")
