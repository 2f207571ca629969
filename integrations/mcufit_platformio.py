"""A PlatformIO hook that builds mcufit specs into the firmware. Copy it beside platformio.ini, and there set:

extra_scripts = pre:mcufit_platformio.py
custom_mcufit_specs = meter.toml

It runs in PlatformIO's own Python, so it calls the mcufit command and imports nothing of it.
"""

import json
import shlex
import subprocess
import sys
from pathlib import Path

from SCons.Script import DefaultEnvironment


def generate(env, spec, folder):
    """The names of the spec's files. SCons compares contents, so it compiles only those that changed."""
    program = env.GetProjectOption("custom_mcufit", "mcufit")
    flags = shlex.split(env.GetProjectOption("custom_mcufit_flags", ""))
    command = [program, "generate", spec, "-o", str(folder), *flags, "--json"]
    try:
        done = subprocess.run(command, cwd=env.subst("$PROJECT_DIR"), stdout=subprocess.PIPE)
    except OSError as error:
        sys.exit(f"error: {program} did not run: {error.strerror}. Give its path as custom_mcufit.")
    if done.returncode:
        sys.exit(done.returncode)
    report = json.loads(done.stdout)
    for note in report["notes"]:
        print(f"mcufit: {spec}: {note}", file=sys.stderr)
    return [Path(path).name for path in report["files"]]


def add_kernels(env):
    folder = Path(env.subst("$BUILD_DIR"), "mcufit")
    specs = env.GetProjectConfig().parse_multi_values(env.GetProjectOption("custom_mcufit_specs", ""))
    if not specs:
        sys.exit("error: platformio.ini names no spec. Set custom_mcufit_specs.")
    names = [name for spec in specs for name in generate(env, spec, folder)]
    if len(set(names)) != len(names):
        sys.exit("error: two of custom_mcufit_specs have one kernel name. Set `name` in one of them.")
    for path in folder.glob("*.[ch]"):
        if path.name not in names:
            path.unlink()  # left by a kernel that was renamed or dropped
    env.Append(CPPPATH=[str(folder)])
    env.BuildSources("$BUILD_DIR/mcufit-objects", str(folder))


if not DefaultEnvironment().IsCleanTarget():
    add_kernels(DefaultEnvironment())
