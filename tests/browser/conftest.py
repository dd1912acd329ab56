import os
import sys
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.driving import BROWSER_FLAGS, serving

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def browser(chromium):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS)


@pytest.fixture
def page(browser):
    """A page that fails its test if it asks anything of another host, or shows an exception."""
    page, outside = browser.new_page(viewport={"width": 1440, "height": 900}), []
    page.set_default_timeout(60_000)
    page.route(
        lambda url: not url.startswith("http://127.0.0.1:"),
        lambda route: (outside.append(route.request.url), route.abort()),
    )
    yield page
    assert page.get_by_test_id("stException").count() == 0
    page.close()
    assert outside == []


@pytest.fixture
def command():
    """BEACON_COMMAND names another installation's `beacon`, to test that one."""
    installed = os.environ.get("BEACON_COMMAND")
    return [installed] if installed else [sys.executable, "-m", "beacon_core.cli"]


@pytest.fixture
def app(command, tmp_path):
    """Starts `beacon app` outside the checkout, and gives its address."""
    with ExitStack() as stack:
        yield lambda *paths: stack.enter_context(serving([*command, "app", *map(str, paths), "--port"], tmp_path))
