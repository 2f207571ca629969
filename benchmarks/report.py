"""What a suite is asked for, and what it answers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from mcufit.sim.waits import CHIPS

MODELLED_CORES = ("cortex-m0plus", "cortex-m3", "cortex-m4")


@dataclass(frozen=True)
class Selection:
    """The command line's filters. An empty one lets everything through."""

    specs: Sequence[str] = ()
    cores: Sequence[str] = ()
    seed: int = 0
    windows: int = 24

    def pairs(self, specs: Iterable[str], cores: Sequence[str] = MODELLED_CORES) -> list[tuple[str, str]]:
        """Each chosen spec on each chosen core."""
        chosen = [core for core in cores if core in (self.cores or cores)]
        return [(spec, core) for spec in specs if not self.specs or spec in self.specs for core in chosen]


@dataclass(frozen=True)
class Target:
    """A goal, what was measured, and whether that meets it."""

    goal: str
    measured: str
    met: bool
    summary: str = ""  # what was measured, as a line of the manual


@dataclass(frozen=True)
class Report:
    """One table and its targets. A suite whose cells were all filtered out has no rows."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    targets: Sequence[Target] = ()
    worst_rows: int | None = (
        None  # of inputs that the code was tuned to: these go with the targets, not the manual
    )

    def markdown(self) -> str:
        return "\n\n".join(filter(None, (_table(self.header, self.rows), self._targets())))

    def figures(self) -> str:
        """The manual's part."""
        summary = "\n".join(f"- {target.summary}" for target in self.targets if target.summary)
        return "" if self.worst_rows else "\n\n".join(filter(None, (_table(self.header, self.rows), summary)))

    def verdicts(self) -> str:
        worst = _table(self.header, self.rows[: self.worst_rows]) if self.worst_rows else ""
        return "\n\n".join(filter(None, (worst, self._targets())))

    def _targets(self) -> str:
        rows = [(t.goal, t.measured, "met" if t.met else "**not met**") for t in self.targets]
        return _table(("Target", "Measured", "Verdict"), rows) if rows else ""


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    cells = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells)


def short(core: str) -> str:
    """`M0+` for `cortex-m0plus`."""
    return core.removeprefix("cortex-").upper().replace("PLUS", "+")


def times(ratio: float) -> str:
    return f"{ratio:.2f}×"


def ratio_targets(
    what: str,
    ratios: dict[tuple[str, str], float],
    *,
    mean: float | None = None,
    each: float | None = None,
    at_most: bool = False,
) -> list[Target]:
    """Targets for the geometric mean and for the worst of some ratios, which are keyed by spec and core."""
    if not ratios:
        return []
    relation, sign = ("≤", -1) if at_most else ("≥", 1)
    targets = []
    if mean is not None:
        value = geometric_mean(ratios.values())
        goal, summary = (
            f"{what}: geometric mean {relation} {mean:g}×",
            f"{what}, as a geometric mean: {times(value)}.",
        )
        targets.append(Target(goal, times(value), sign * (value - mean) >= 0, summary))
    if each is not None:
        (spec, core), worst = min(ratios.items(), key=lambda item: sign * item[1])
        misses = sum(sign * (ratio - each) < 0 for ratio in ratios.values())
        measured = f"worst {times(worst)} ({spec}, {short(core)})" + f"; {misses} of {len(ratios)} miss" * bool(
            misses
        )
        targets.append(Target(f"{what}: every cell {relation} {each:g}×", measured, not misses))
    return targets


def chip_targets(cold: dict[tuple[str, str], float], warm: dict[tuple[str, str], float]) -> list[Target]:
    """Targets for the gains over CMSIS-DSP with wait states, for each chip and each state of its cache."""
    targets = []
    for core, chip in CHIPS.items():
        for state, gains in (
            {", cold cache": cold, ", warm cache": warm}.items() if chip.code_lines else [("", cold)]
        ):
            own = {pair: gain for pair, gain in gains.items() if pair[1] == core}
            targets += ratio_targets(f"Gain over CMSIS-DSP on an {chip.name}{state}", own, mean=2.5)
    return targets
