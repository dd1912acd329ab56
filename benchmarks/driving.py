"""Run a server and wait for its pages. The browser tests use this too."""

import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page

BROWSER_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(command: list[str], folder: Path, port: int | None = None) -> Iterator[str]:
    """Run a command that ends in its port option, and give its address once it listens."""
    with server_process(command, folder, port) as (url, _):
        yield url


@contextmanager
def server_process(command: list[str], folder: Path, port: int | None = None) -> Iterator[tuple[str, int]]:
    """Like `serving`, but give the process id too."""
    port = port or free_port()
    environment = os.environ | {"STREAMLIT_SERVER_HEADLESS": "true", "STREAMLIT_LOGGER_LEVEL": "warning"}
    server = subprocess.Popen([*command, str(port)], cwd=folder, env=environment, stdout=subprocess.DEVNULL)
    try:
        for _ in range(6000):
            with socket.socket() as probe:
                if server.poll() is not None or probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.02)
        yield f"http://127.0.0.1:{port}", server.pid
    finally:
        server.kill()
        server.wait()


def settled(page: Page) -> Page:
    page.locator("h1").wait_for()
    page.locator("[data-test-script-state=notRunning]").wait_for()
    page.get_by_test_id("stSkeleton").first.wait_for(state="detached")
    return page
