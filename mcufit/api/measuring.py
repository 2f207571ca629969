"""`bench`: what a kernel's functions cost on a core."""

from mcufit.api.generating import SpecLike, load
from mcufit.cores import core_named
from mcufit.errors import McufitError
from mcufit.measure.figures import Benchmark, measure


def bench(
    spec: SpecLike,
    core: str = "cortex-m4",
    *,
    compiler: str | None = None,
    level: str = "2",
    skew: int = 0,
    seed: int = 0,
    slowest: bool = True,
) -> Benchmark:
    """Modelled cycles, instructions, flash and peak stack of each generated function, in ordinary use.

    `level` is what follows the compiler's -O. Sample buffers start `skew` elements past an 8-byte boundary.
    With `slowest`, the test scenarios are also searched for each function's slowest call.
    """
    if seed < 0 or skew < 0:
        raise McufitError("the seed and the skew cannot be negative", "Use 0 or more.")
    target = core_named(core)
    return measure(load(spec), target, compiler, level, skew=skew, seed=seed, slowest=slowest)
