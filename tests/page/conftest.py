from dataclasses import dataclass, field

import pytest
from playwright.sync_api import Page, sync_playwright

from tests.support import tool

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@dataclass
class Visit:
    """A page in the browser, and all that it did besides showing itself."""

    page: Page
    requests: list = field(default_factory=list)
    complaints: list = field(default_factory=list)

    def rows(self, section):
        """The text of each cell, for each row that is on show."""
        rows = self.page.locator(f"#{section} tbody tr:visible").all()
        return [row.locator("th, td").all_inner_texts() for row in rows]

    def plots(self, section=None):
        """The text in each plot, as the browser's XML parser reads it."""
        script = """images => images.map(image => {
            const bytes = Uint8Array.from(atob(image.src.split(",")[1]), c => c.charCodeAt(0));
            const svg = new DOMParser().parseFromString(new TextDecoder().decode(bytes), "image/svg+xml");
            return [...svg.querySelectorAll("text")].map(text => text.textContent);
        })"""
        return self.page.locator(f"#{section} img" if section else "img").evaluate_all(script)

    def assert_self_contained(self):
        assert [url for url in self.requests if not url.startswith("data:")] == [self.page.url]
        assert self.complaints == []  # the page's own policy logs anything that it blocks
        assert self.page.locator("script, iframe, object, embed, form").count() == 0
        assert self.page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert self.page.evaluate("[...document.links].every(link => document.querySelector(link.hash))")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=tool("chromium"), args=QUIET)


@pytest.fixture
def visit(browser):
    def open_page(path, width=1100):
        seen = Visit(context.new_page())
        seen.page.set_viewport_size({"width": width, "height": 900})
        seen.page.on("request", lambda request: seen.requests.append(request.url))
        seen.page.on("console", lambda message: seen.complaints.append(message.text))
        seen.page.on("pageerror", seen.complaints.append)
        seen.page.goto(path.as_uri())
        return seen

    with browser.new_context(offline=True) as context:
        yield open_page
