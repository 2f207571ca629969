"""`new`: a spec to start from."""

from pathlib import Path

from mcufit.cgen.render import render
from mcufit.errors import McufitError, suggest
from mcufit.files import StrPath, create_files
from mcufit.spec.document import default_name
from mcufit.spec.names import require_identifiers
from mcufit.spec.values import InvalidError

_JOBS = {
    "trend": (".toml",),
    "smoother": (".toml",),
    "phasor": (".toml",),
    "meter": (".toml",),
    "online": (".toml",),
    "timestamps": (".toml",),
    "touch": (".toml",),
    "compass": (".toml",),
    "calibration": (".toml", ".csv"),
}


def new(job: str = "trend", path: StrPath = ".") -> list[Path]:
    """Write a commented, working spec for the job, and any data that it reads. No file is ever overwritten.

    `path` is the spec's, or a folder in which to write `JOB.toml`. Returns the files, the spec first.
    """
    if job not in _JOBS:
        cure = f"To name the file, run mcufit new trend -o {job}" if job.endswith(".toml") else suggest(job, _JOBS)
        raise McufitError(f"there is no starting spec for '{job}'", cure)
    spec = Path(path)
    if not spec.suffix or spec.is_dir():
        spec /= f"{job}.toml"
    if spec.suffix != ".toml":
        raise McufitError("a spec is a TOML file", "End its name in .toml.", file=spec)
    name = default_name(spec)
    try:
        require_identifiers([name], "name")
    except InvalidError as error:
        raise McufitError(f"the file names the kernel, and {error}", error.cure, file=spec) from None
    files = {
        spec.with_suffix(suffix): render(f"starters/{job}{suffix}.j2", stem=spec.stem, p=name, P=name.upper())
        for suffix in _JOBS[job]
    }
    create_files(files)
    return list(files)
