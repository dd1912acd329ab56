"""Servers that tests start on loopback."""

import asyncio
import email.policy
import hashlib
import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote

from aiosmtpd.controller import Controller

from beacon_core.readers import archive
from benchmarks.driving import free_port
from tests.support import esa_archive


@contextmanager
def archive_server(messages, monkeypatch):
    """Its address, and the paths that were asked of it."""
    with answering(Archive(esa_archive(messages))) as served:
        monkeypatch.setattr(archive, "MD5", hashlib.md5(served.content).hexdigest())
        yield f"http://127.0.0.1:{served.port}", served.requests


class Archive:
    def __init__(self, content):
        self.content, self.requests = content, []

    def answer(self, request):
        self.requests.append(request.path)
        if not request.headers["User-Agent"].startswith("BEACON/"):
            return 403, "Forbidden"
        if request.path == "/stalls":
            request.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 9999999\r\n\r\n" + bytes(2**18))
        if request.path in ("/silent", "/stalls"):
            request.rfile.read(1)  # until the client hangs up
        body = {"/cut": self.content[:999], "/altered": self.content[::-1]}.get(request.path, self.content)
        return 404 if request.path == "/gone" else 200, body, {"Content-Length": len(self.content)}


class SpaceTrack:
    """A stand-in that keeps to the documented queries. `script` holds replies to give in place of the next queries'."""

    IDENTITY, PASSWORD = "ops@example.org", "s3cret/pass word"

    def __init__(self):
        self.rows, self.script, self.logins, self.queries, self.session = [], [], 0, [], 0
        self.login_reply = None
        self.reached, self.released = threading.Event(), threading.Event()

    def answer(self, request):
        if request.command == "POST":
            form = parse_qs(request.rfile.read(int(request.headers["Content-Length"])).decode())
            self.logins += 1
            if self.login_reply or form != {"identity": [self.IDENTITY], "password": [self.PASSWORD]}:
                return self.login_reply or (200, '{"Login": "Failed"}')
            self.session += 1
            return 200, '""', {"Set-Cookie": f"chocolatechip={self.session}; Path=/"}
        if request.headers.get("Cookie") != f"chocolatechip={self.session}":
            return 401, "Unauthorized"

        parts = unquote(request.path).strip("/").split("/")
        asked = dict(zip(parts[::2], parts[1::2], strict=True))
        self.queries.append(asked)
        reply = self.script.pop(0) if self.script else None
        if reply == "hang":
            self.reached.set()
            self.released.wait(60)
        elif reply == "expire":
            self.session += 1
            return 401, "Unauthorized"
        return reply if isinstance(reply, tuple) else (200, json.dumps(self._matching(asked)))

    def _matching(self, asked):
        rows = [row for row in self.rows if int(row["CDM_ID"]) > int(asked.get("CDM_ID", ">0")[1:])]
        if asked.get("TCA", "").startswith(">"):
            rows = [row for row in rows if row.get("TCA", "9") > asked["TCA"][1:]]
        for key in [key for key in asked if key.startswith("SAT")]:
            rows = [row for row in rows if str(row[key]) in asked[key].split(",")]
        return sorted(rows, key=lambda row: int(row["CDM_ID"]))[: int(asked.get("limit", 10**6))]


class Webhook:
    """`status_for` judges the bytes of a post. `tries` counts the requests, and `posts` holds those that it took."""

    def __init__(self):
        self.posts, self.tries, self.is_up, self.seconds = [], 0, True, 0
        self.status_for = lambda body: 200
        self.answers = threading.Event()  # while it is clear, the server hangs
        self.answers.set()

    def answer(self, request):
        body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        self.tries += 1
        self.answers.wait(60)
        status = self.status_for(body) if self.is_up else 503
        if status == 200:
            self.posts.append(json.loads(body or "{}"))
        time.sleep(self.seconds)
        return status, ""


class Mailbox:
    def __init__(self):
        self.mails, self.is_up, self.seconds = [], True, 0

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("gone@"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if not self.is_up:
            return "451 Try again later"
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        await asyncio.sleep(self.seconds)
        return "250 OK"


@contextmanager
def answering(service):
    """Serves `service.answer`, and sets `service.port`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body, *headers = service.answer(self)
            body = body.encode() if isinstance(body, str) else body
            with suppress(OSError):  # the client may have given up, or been killed
                self.send_response(status)
                for name, value in ({"Content-Length": len(body)} | (headers[0] if headers else {})).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.02,), daemon=True).start()
        service.port = httpd.server_port
        yield service
        httpd.shutdown()


@contextmanager
def mail_server():
    box = Mailbox()
    box.port = free_port()
    controller = Controller(box, hostname="127.0.0.1", port=box.port)
    controller.start()
    yield box
    controller.stop()
