"""`check`: every path through the generated C, against numpy."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from mcufit.api.generating import SpecLike, load
from mcufit.cores import core_named
from mcufit.errors import McufitError
from mcufit.files import StrPath
from mcufit.kernel import Scenario
from mcufit.toolchain.host import host_runner
from mcufit.verify.compare import verify
from mcufit.verify.firmware import verify_firmware
from mcufit.verify.paths import portable_path, with_tuned_paths
from mcufit.verify.verdict import Verdict
from mcufit.verify.workload import with_files_from, workload


def check(
    spec: SpecLike,
    *,
    data: Any = None,
    column: str | None = None,
    every: int = 1,
    counts: bool = False,
    missing: object = (),
    params: Mapping[str, object] | None = None,
    feed: Mapping[str, str] | None = None,
    directory: StrPath | None = None,
    elf: StrPath | None = None,
    core: str | None = None,
    seed: int = 0,
    on_call: Callable[[], object] = lambda: None,
) -> Verdict:
    """Compile the C and hold it against numpy, on test vectors and on every window of a recording.

    The portable path runs on this machine, and each tuned path on an emulated core. See the verdict's `paths`.
    With `directory`, the files generated there are checked, and fail if they were edited or are stale.
    With `elf`, the functions in that linked firmware run instead, on `core` or on the one that it names.
    """
    kernel = load(spec, core=core)
    work = workload(
        kernel,
        data=data,
        column=column,
        every=every,
        counts=counts,
        missing=missing,
        params=params,
        feed=feed,
        seed=seed,
    )
    if directory is not None and (stale := with_files_from(kernel, Path(directory))[1]):
        return Verdict(kernel.name, failures=stale)
    if elf is not None:
        verdict = verify_firmware(
            kernel, Path(elf), core_named(core) if core else kernel.options.core, work.scenarios, on_call
        )
        return replace(verdict, notes=kernel.notes + work.notes + verdict.notes)

    def on_host(scenarios: Iterator[Scenario]) -> Verdict:
        with host_runner(kernel) as runner:
            verdict = verify(kernel, runner, scenarios, on_call=on_call)
        return replace(verdict, paths=(portable_path(verdict),))

    verdict = with_tuned_paths(kernel, work.scenarios, on_host, on_call)
    if kernel.options.core and verdict.passed and not verdict.paths[-1].ran:
        raise McufitError(
            f"the path for {kernel.options.core.name} cannot be checked: {verdict.paths[-1].obstacle}"
        )
    return replace(verdict, notes=kernel.notes + work.notes + verdict.notes)
