import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from beacon_core.errors import BeaconError
from beacon_core.readers import archive
from tests.support import beacon, esa_archive


@pytest.fixture
def server(traffic, monkeypatch):
    content, requests = esa_archive(traffic.messages.head(600)), []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_response(404 if self.path == "/gone" else 200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write({"/cut": content[:999], "/altered": content[::-1]}.get(self.path, content))

        def log_message(self, *_):
            pass

    monkeypatch.setattr(archive, "MD5", hashlib.md5(content).hexdigest())
    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{httpd.server_port}", requests
        httpd.shutdown()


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
