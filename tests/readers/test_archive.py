import socket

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
    assert beacon(capsys, "fetch", "--url", f"{url}/ok")[1] == path
    assert requests == ["/ok"]
    assert ",train-0," in beacon(capsys, "score", path.strip())[1]


@pytest.mark.parametrize(
    ("route", "cause"), [("cut", "could not be"), ("gone", "could not be"), ("altered", "checksum")]
)
def test_a_broken_download_leaves_nothing(server, home, route, cause):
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
