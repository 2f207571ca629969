"""Puts the suites' tables into docs/performance.md."""

from collections.abc import Mapping

from benchmarks.cache import ROOT
from benchmarks.report import Report

PAGE = ROOT / "docs" / "performance.md"


def with_reports(page: str, reports: Mapping[str, Report]) -> str:
    """The page with each report between its suite's marks. A suite with no marks yet gets a section at the end."""
    for name, report in reports.items():
        start, end = f"<!-- benchmarks {name} -->\n", f"<!-- end of {name} -->\n"
        if start not in page:
            page += f"\n## {report.title}\n\n{start}{end}"
        before, after = page.partition(start)[0], page.partition(end)[2]
        page = f"{before}{start}\n{report.markdown(report.rows_in_docs)}\n\n{end}{after}"
    return page
