"""Least-squares fits as proven fixed-point C for Arm Cortex-M."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mcufit.api.checking import check as check
    from mcufit.api.exporting import from_sklearn as from_sklearn
    from mcufit.api.fitting import fit as fit
    from mcufit.api.fitting import fit_file as fit_file
    from mcufit.api.generating import generate as generate
    from mcufit.api.generating import load as load
    from mcufit.api.generating import stale_files as stale_files
    from mcufit.api.hardware import boards as boards
    from mcufit.api.hardware import build as build
    from mcufit.api.hardware import flash as flash
    from mcufit.api.hardware import hil as hil
    from mcufit.api.locating import locate as locate
    from mcufit.api.measuring import bench as bench
    from mcufit.api.reporting import report as report
    from mcufit.api.running import run as run
    from mcufit.api.starting import new as new
    from mcufit.errors import McufitError as McufitError
    from mcufit.kernel import Call as Call
    from mcufit.kernel import Kernel as Kernel
    from mcufit.kernel import Status as Status
    from mcufit.measure.figures import Benchmark as Benchmark
    from mcufit.page.evidence import Report as Report
    from mcufit.playback.results import Results as Results
    from mcufit.regression.result import Fit as Fit
    from mcufit.spec.schema import schema as schema
    from mcufit.verify.verdict import Verdict as Verdict

# Imported on first use, so that generating never pays for numpy or the simulator.
_HOMES = {
    "Benchmark": "measure.figures",
    "Call": "kernel",
    "Fit": "regression.result",
    "Kernel": "kernel",
    "McufitError": "errors",
    "Report": "page.evidence",
    "Results": "playback.results",
    "Status": "kernel",
    "Verdict": "verify.verdict",
    "bench": "api.measuring",
    "boards": "api.hardware",
    "build": "api.hardware",
    "check": "api.checking",
    "fit": "api.fitting",
    "fit_file": "api.fitting",
    "flash": "api.hardware",
    "from_sklearn": "api.exporting",
    "generate": "api.generating",
    "hil": "api.hardware",
    "load": "api.generating",
    "locate": "api.locating",
    "new": "api.starting",
    "report": "api.reporting",
    "run": "api.running",
    "schema": "spec.schema",
    "stale_files": "api.generating",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mcufit' has no attribute '{name}'")
    return getattr(import_module(f"mcufit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
