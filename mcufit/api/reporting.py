"""`report`: one HTML page about a kernel, for a design review."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from mcufit.api.generating import SpecLike, load
from mcufit.cores import CORES, core_named
from mcufit.errors import McufitError
from mcufit.files import StrPath, protect_foreign, protect_inputs, write_files
from mcufit.page.document import is_report, page_of
from mcufit.page.evidence import Report, gather
from mcufit.playback.calls import path_of
from mcufit.toolchain.compilers import require_known
from mcufit.verify.workload import workload


def report(
    spec: SpecLike,
    path: StrPath | None = None,
    *,
    data: Any = None,
    column: str | None = None,
    every: int = 1,
    counts: bool = False,
    missing: object = (),
    params: Mapping[str, object] | None = None,
    feed: Mapping[str, str] | None = None,
    cores: str | Sequence[str] = tuple(CORES),
    compiler: str | None = None,
    seed: int = 0,
    on_call: Callable[[], object] = lambda: None,
) -> Report:
    """Check and measure the kernel, and write the page: by default `NAME.html`.

    What needs a tool that is missing is left out, and named on the page and in the result's `omissions`.
    """
    targets = list(dict.fromkeys(map(core_named, [cores] if isinstance(cores, str) else cores)))
    require_known(compiler)
    kernel = load(spec)
    page = Path(f"{kernel.name}.html" if path is None else path)
    # This also keeps a slip of the hand from replacing the spec, the data or the C.
    if page.suffix.lower() not in (".html", ".htm"):
        raise McufitError("a report is an HTML file", "End its name in .html.", file=page)
    recording = path_of(data)
    protect_inputs([page], [*kernel.sources, *filter(None, [recording])])
    if path is None:
        protect_foreign(page, is_report, "name the report with -o")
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
    evidence = gather(kernel, work, page, targets, compiler, on_call)
    result, html = page_of(kernel, evidence, None if data is None else recording.name if recording else "the data")
    write_files({page: html.encode(errors="replace")})
    return result
