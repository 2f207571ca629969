"""What a verification found."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import isfinite
from typing import Any

from mcufit.kernel import Call


@dataclass(frozen=True)
class ErrorSeen:
    """One output's worst distance from the numpy reference, beside its proven bound."""

    name: str
    unit: str
    worst: float
    bound: float
    tolerance: float  # the most that the reference itself may be out by


@dataclass(frozen=True)
class Failure:
    """Something that went wrong, with the calls that lead to it. The last of them is the one that failed."""

    scenario: str
    message: str
    calls: tuple[Call, ...] = field(default=(), repr=False)


@dataclass(frozen=True)
class PathRun:
    """One path through the C, and where it ran. If it could not, `obstacle` says why and what to install."""

    name: str
    place: str
    compiler: str = ""
    calls: int = 0
    obstacle: str = ""

    @property
    def ran(self) -> bool:
        return not self.obstacle


@dataclass(frozen=True)
class Verdict:
    """The outcome of `check` or `hil`."""

    kernel: str
    outputs: tuple[ErrorSeen, ...] = ()
    statuses: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # by scenario, then status
    failures: tuple[Failure, ...] = ()
    cycles: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # least and most of OK calls
    notes: tuple[str, ...] = ()
    paths: tuple[PathRun, ...] = ()  # of `check`
    diagnosis: str = ""  # why linked firmware failed

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def omissions(self) -> list[str]:
        """The paths that could not run, and the way to get them."""
        names: dict[str, list[str]] = {}
        for path in self.paths:
            if not path.ran:
                names.setdefault(path.obstacle, []).append(path.name)
        return [f"Not checked on {', '.join(each)}: {obstacle}" for obstacle, each in names.items()]

    @property
    def calls(self) -> int:
        return sum(sum(counts.values()) for counts in self.statuses.values())

    def as_json(self) -> dict[str, Any]:
        return {
            "kernel": self.kernel,
            "passed": self.passed,
            "calls": self.calls,
            "outputs": {
                seen.name: {
                    "unit": seen.unit,
                    "worst_error": seen.worst,
                    "max_error": seen.bound,
                    "reference_tolerance": seen.tolerance if isfinite(seen.tolerance) else None,
                }
                for seen in self.outputs
            },
            "statuses": self.statuses,
            "failures": [{"scenario": f.scenario, "message": f.message} for f in self.failures],
            **({"diagnosis": self.diagnosis} if self.diagnosis else {}),
            "notes": self.notes,
            "paths": [{**vars(path), "ran": path.ran} for path in self.paths],
        }
