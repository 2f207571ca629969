"""CMSIS-DSP's C, from Arm's source package. It is unpacked into the ignored cache, and never committed."""

import shutil
import subprocess
import sys
import tarfile
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.cache import CACHE
from mcufit.cores import CORES
from mcufit.errors import McufitError
from mcufit.toolchain.compilers import cross_compiler

VERSION = "1.10.3"


@cache
def cmsis_root() -> Path:
    root = CACHE / f"cmsisdsp-{VERSION}"
    if root.exists():
        return root
    CACHE.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=CACHE) as folder:
        fetch = [sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", "cmsisdsp", "--dest", folder]
        done = subprocess.run([*fetch, f"cmsisdsp=={VERSION}"], capture_output=True, text=True)
        if done.returncode:
            raise McufitError(f"pip could not fetch CMSIS-DSP:\n{done.stderr.strip()}")
        with tarfile.open(Path(folder, f"{root.name}.tar.gz")) as archive:
            for member in archive:
                # Before 3.11.4, tarfile has no filter that takes only plain files that stay inside.
                path = Path(folder, member.name).resolve()
                if member.isfile() and path.is_relative_to(Path(folder).resolve()):
                    archive.extract(member, folder, set_attrs=False)
        shutil.move(Path(folder, root.name), root)
    return root


def cmsis_source(function: str) -> str:
    """The C of `arm_dot_prod_q15` or the like."""
    return next(cmsis_root().glob(f"Source/*/{function}.c")).read_text(encoding="utf-8")


def cmsis_flags() -> list[str]:
    folders = cmsis_root() / "Include", cmsis_root() / "PrivateInclude", Path(__file__).parent / "c"
    return ["-DARM_MATH_LOOPUNROLL", *(f"-I{folder}" for folder in folders)]


@cache
def newlib_headers() -> Path:
    """Where GCC finds math.h. clang comes with no C library, and borrows this one."""
    command = [*cross_compiler(CORES["cortex-m4"], "gcc").command, "-M", "-xc", "-"]
    listed = subprocess.run(command, input="#include <math.h>", capture_output=True, text=True, check=True).stdout
    return next(Path(word).parent for word in listed.split() if word.endswith("/math.h"))
