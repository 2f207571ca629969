"""Puts the suites' figures into the manual, and their targets into benchmarks/README.md."""

from collections.abc import Callable, Mapping
from pathlib import Path

from benchmarks.cache import ROOT
from benchmarks.report import Report

Part = Callable[[Report], str]
_PAGES: Mapping[Path, Part] = {
    ROOT / "docs" / "performance.md": Report.figures,
    ROOT / "benchmarks" / "README.md": Report.verdicts,
}


def rewritten_pages(reports: Mapping[str, Report]) -> dict[Path, str]:
    return {path: with_reports(path.read_text(encoding="utf-8"), reports, part) for path, part in _PAGES.items()}


def with_reports(page: str, reports: Mapping[str, Report], part: Part) -> str:
    """The page with that part of each report between its suite's marks. A new suite gets a new section."""
    for name, report in reports.items():
        if not (text := part(report)):
            continue
        start, end = f"<!-- benchmarks {name} -->\n", f"<!-- end of {name} -->\n"
        if start not in page:
            figures, mark, method = page.partition("\n## Method\n")
            page = f"{figures}\n## {report.title}\n\n{start}{end}{mark}{method}"
        before, after = page.partition(start)[0], page.partition(end)[2]
        page = f"{before}{start}\n{text}\n\n{end}{after}"
    return page
