import signal
import socket
import subprocess
import sys
import time

import pytest

from beacon_core.errors import BeaconError
from beacon_core.readers import archive
from tests.servers import archive_server
from tests.support import beacon


@pytest.fixture
def server(traffic, monkeypatch):
    with archive_server(traffic.messages.head(600), monkeypatch) as found:
        yield found


def test_fetch_verifies_caches_and_gives_a_path(server, capsys):
    url, requests = server
    code, path, progress = beacon(capsys, "fetch", "--url", f"{url}/ok")
    assert (code, path.strip()) == (0, str(archive.cached_archive()))
    assert "100%" in progress
    assert "Waiting for the server" in progress
    assert beacon(capsys, "fetch", "--url", f"{url}/ok")[1] == path
    assert requests == ["/ok"]
    assert ",train-0," in beacon(capsys, "score", path.strip())[1]


@pytest.mark.parametrize(
    ("route", "cause"),
    [
        ("cut", "broke off"),
        ("gone", r"HTTP 404 \(Not Found\)"),
        ("altered", "checksum"),
        ("silent", "in time"),
        ("stalls", "in time"),
    ],
)
def test_a_broken_download_leaves_nothing(server, home, route, cause, monkeypatch):
    assert 2 * archive.CONNECT_SECONDS + archive.SILENT_SECONDS <= 20
    monkeypatch.setattr(archive, "SILENT_SECONDS", 1)
    with pytest.raises(BeaconError, match=cause):
        archive.fetch_archive(url=f"{server[0]}/{route}", md5=archive.MD5)
    assert not [path for path in home.rglob("*") if path.is_file()]


def test_offline_it_says_how_to_download_by_hand(capsys):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        code, _, message = beacon(capsys, "fetch", "--url", f"http://127.0.0.1:{unheard.getsockname()[1]}/")
    assert code == 2
    assert "by hand" in message
    assert archive.URL in message


def test_ctrl_c_leaves_no_partial_file(server, home):
    def partial_files():
        return [path for path in home.rglob("*") if path.is_file() and path.stat().st_size]

    command = [sys.executable, "-m", "beacon_core.cli", "fetch", "--url", f"{server[0]}/stalls"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as fetch:
        while not partial_files() and fetch.poll() is None:
            time.sleep(0.05)
        fetch.send_signal(signal.SIGINT)
        assert b"Traceback" not in fetch.communicate()[1]
    assert (fetch.returncode, partial_files()) == (130, [])
