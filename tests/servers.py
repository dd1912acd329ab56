"""Servers that tests start on loopback."""

import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from beacon_core.readers import archive
from tests.support import esa_archive


@contextmanager
def archive_server(messages, monkeypatch):
    """Its address, and the paths that were asked of it."""
    content, requests = esa_archive(messages), []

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
