import os
import shutil
from collections.abc import Iterator

import pytest
from playwright.sync_api import Browser, Page, sync_playwright

# pytest-xdist already uses every core, so more OpenMP threads would only busy-wait.
os.environ.setdefault("OMP_NUM_THREADS", "1")

_OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
]


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    executable_names = ("chromium", "chromium-browser", "google-chrome")
    executable = next(filter(None, map(shutil.which, executable_names)), None)
    if executable is None:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=_OFFLINE_FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    """A new tab in headless Chromium."""
    with browser.new_context() as context:
        yield context.new_page()
