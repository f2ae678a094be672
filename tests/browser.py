"""Opens a page in headless Chromium, and records what goes wrong and what the page asks for."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PATIENCE_MS = 120_000


@contextmanager
def page_in_chromium(url):
    """Yield a Playwright page that has loaded an address, or a file given as a `Path`.

    `page.errors` holds console errors and uncaught exceptions. `page.requests` holds every address
    asked for but the page's own, so an offline page leaves both empty.
    """
    program = next(filter(None, map(shutil.which, PROGRAMS)), None)
    if not program:
        pytest.skip("needs Chromium on the path")
    url = url.resolve().as_uri() if isinstance(url, Path) else url
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        try:
            page = browser.new_page(viewport={"width": 1100, "height": 800})
            page.set_default_timeout(PATIENCE_MS)
            _record(page, url)
            page.goto(url)
            yield page
        finally:
            browser.close()


def _record(page, url):
    page.errors, page.requests = [], []

    def on_message(message):
        if message.type == "error":
            page.errors.append(message.text)

    def on_request(request):
        is_own = request.url.rstrip("/") == url.rstrip("/")
        if not is_own and not request.url.startswith(("data:", "blob:")):
            page.requests.append(request.url)

    page.on("console", on_message)
    page.on("pageerror", lambda error: page.errors.append(str(error)))
    page.on("request", on_request)
