"""`locate`: where the glue for a build system is installed."""

from importlib.resources import files
from pathlib import Path

from mcufit.errors import McufitError, suggest

_GLUE = {"cmake": "", "make": "mcufit.mk", "platformio": "mcufit_platformio.py", "zephyr": ""}


def locate(system: str) -> Path:
    """CMake's package folder, the Make fragment, the PlatformIO hook or the Zephyr module."""
    if system not in _GLUE:
        raise McufitError(f"unknown build system '{system}'", suggest(system, _GLUE))
    return Path(str(files("mcufit.integrations")), _GLUE[system])
