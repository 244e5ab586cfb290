import os
import shutil

import pytest
from playwright.sync_api import sync_playwright


# Not for the session: Playwright keeps an event loop running, which other tests would meet.
@pytest.fixture(scope="package")
def browser():
    path = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if not path and not os.getenv("CI"):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])


@pytest.fixture
def opened(browser):
    problems, context = [], browser.new_context(offline=True, has_touch=True)

    def open_page(path, width=1280):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    context.close()
    assert problems == []


@pytest.fixture
def cut_off():
    """Return a function that lists the table cells which cannot be read without scrolling aside."""
    script = """cells => cells.filter(cell => cell.getBoundingClientRect().right >
        cell.closest(".scrolls").getBoundingClientRect().right + 1).map(cell => cell.textContent)"""
    return lambda page: page.locator("td, th").evaluate_all(script)
