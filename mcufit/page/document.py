"""From a kernel and the evidence about it to the page's HTML."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

from mcufit.cgen.render import environment
from mcufit.errors import install_extra
from mcufit.kernel import SIGNAL, Kernel
from mcufit.page.evidence import Report
from mcufit.version import VERSION

_NO_PLOTS = f"There are no plots: they need matplotlib. {install_extra('plot')}"


def page_of(kernel: Kernel, report: Report, recording: str | None) -> tuple[Report, str]:
    """The page, and the report with anything that the page had to leave out."""
    pictures = None
    if find_spec("matplotlib"):
        from mcufit.page.plots import draw

        pictures = draw(kernel, report)
    else:
        report = replace(report, omissions=(*report.omissions, _NO_PLOTS))
    jinja = environment().overlay(autoescape=True, bytecode_cache=None)
    jinja.filters = {**jinja.filters, "figure": _figure}  # a copy, as an overlay shares the filters of the C
    return report, jinja.get_template("page/report.html.j2").render(
        kernel=kernel,
        report=report,
        verdict=report.verdict,
        pictures=pictures,
        recording=recording,
        facts=list(_flattened(kernel.facts)),
        signal=SIGNAL,
        version=VERSION,
    )


def is_report(content: bytes) -> bool:
    """Whether any release wrote this page."""
    return b"<footer>Made by mcufit " in content


def _figure(value: Any, digits: int = 4) -> str:
    if value is None:
        return "–"
    return f"{value:,}" if isinstance(value, int) else f"{float(value):.{digits}g}"


def _flattened(facts: Mapping[str, Any], within: str = "") -> Iterator[tuple[str, str]]:
    """Each fact under the path that it has in `mcufit generate --json`."""
    for key, value in facts.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{within}{key}.")
        elif isinstance(value, list | tuple):
            yield within + key, ", ".join(map(str, value))
        else:
            yield within + key, value if isinstance(value, str) else _figure(value, 10)
