"""A client for Space-Track's conjunction messages. Each kind of failure becomes a `FeedError` with an outcome."""

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, quote_plus

import pandas as pd
import requests
import urllib3

from beacon_core.errors import BeaconError
from beacon_core.store.watcher_log import Feed, PullOutcome

REAL_URL = "https://www.space-track.org"
PAGE_ROWS = 1000
SILENT_SECONDS, SLOWEST_SECONDS = 30.0, 300.0
MAX_REPLY_BYTES = 2**27
NO_ACCOUNT = (
    "To pull from Space-Track, register for a free account at www.space-track.org, and put its login in "
    "SPACETRACK_IDENTITY and SPACETRACK_PASSWORD. Any account can read cdm_public; cdm needs an operator's rights."
)
_CONTROLLERS = {Feed.CDM: "expandedspacedata", Feed.PUBLIC: "basicspacedata"}
_OBJECT_KEYS = {
    Feed.CDM: ("SAT1_OBJECT_DESIGNATOR", "SAT2_OBJECT_DESIGNATOR"),
    Feed.PUBLIC: ("SAT_1_ID", "SAT_2_ID"),
}
# Space-Track gives no code for this: it comes as a 500, or even in a 200.
_RATE_LIMIT_WORDS = b"violated your query rate limit"
_MAX_QUOTED = 200


@dataclass(frozen=True)
class Account:
    identity: str = field(repr=False)
    password: str = field(repr=False)
    url: str = field(repr=False)

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> "Account":
        identity, password = (environment.get(f"SPACETRACK_{name}", "") for name in ("IDENTITY", "PASSWORD"))
        if not (identity and password):
            raise BeaconError(NO_ACCOUNT)
        return cls(identity, password, (environment.get("SPACETRACK_URL") or REAL_URL).rstrip("/"))

    def redact(self, text: str) -> str:
        """Replace the identity and the password in a server's reply, which may repeat what it was sent."""
        for secret in (self.password, self.identity):
            for spelling in (secret, quote_plus(secret), quote(secret)):
                text = text.replace(spelling, "***")
        return text


class FeedError(BeaconError):
    """A failed request to Space-Track. Its text never contains a secret or an address."""

    def __init__(self, outcome: PullOutcome, cause: str) -> None:
        self.outcome = outcome
        super().__init__(cause)


class Client:
    """One session with Space-Track. `before_request` is called before every request, and may wait."""

    def __init__(self, account: Account, before_request: Callable[[], None]) -> None:
        self._account, self._before_request = account, before_request
        self._session = requests.Session()
        self._session.headers["User-Agent"] = "BEACON conjunction triage"

    def close(self) -> None:
        self._session.close()

    def log_in(self) -> None:
        form = {"identity": self._account.identity, "password": self._account.password}
        status, body = self._send("POST", "ajaxauth/login", form)
        reply = None if status in (401, 403) else self._parsed(status, body)
        if status in (401, 403) or (isinstance(reply, dict) and reply.get("Login") == "Failed"):
            raise FeedError(PullOutcome.REFUSED, "Space-Track refused the login. Check the identity and the password.")

    def page_after(self, feed: Feed, cdm_id: int, tca_after: pd.Timestamp | None) -> list[dict]:
        """Return up to PAGE_ROWS messages whose id is above `cdm_id`, the oldest first."""
        times = "" if tca_after is None else f"TCA/%3E{tca_after:%Y-%m-%dT%H:%M:%S}/"
        return self._query(feed, f"CDM_ID/%3E{cdm_id}/{times}orderby/CDM_ID%20asc/limit/{PAGE_ROWS}")

    def event(self, feed: Feed, numbers: tuple[int, int], tca: pd.Timestamp, window: pd.Timedelta) -> list[dict]:
        """Return the messages on two objects, in either order, whose TCA is within `window` of this one."""
        objects = "/".join(f"{key}/{numbers[0]},{numbers[1]}" for key in _OBJECT_KEYS[feed])
        times = "--".join(f"{moment:%Y-%m-%dT%H:%M:%S}" for moment in (tca - window, tca + window))
        return self._query(feed, f"{objects}/TCA/{times}/orderby/CDM_ID%20asc")

    def _query(self, feed: Feed, predicates: str) -> list[dict]:
        path = f"{_CONTROLLERS[feed]}/query/class/{feed}/{predicates}/format/json"
        status, body = self._send("GET", path)
        if status == 401:  # the session lasts about two hours
            self.log_in()
            status, body = self._send("GET", path)
        if status in (401, 403):
            raise FeedError(PullOutcome.FORBIDDEN, f"This account may not read {feed} (HTTP {status}).")

        reply = self._parsed(status, body)
        rows = reply["data"] if isinstance(reply, dict) and "data" in reply else reply or []
        if not (isinstance(rows, list) and all(isinstance(row, dict) and _has_id(row) for row in rows)):
            raise FeedError(PullOutcome.OUTAGE, "Space-Track's reply is not a list of messages.")
        return rows

    def _send(self, method: str, path: str, form: dict[str, str] | None = None) -> tuple[int, bytes]:
        self._before_request()
        give_up, body = time.monotonic() + SLOWEST_SECONDS, bytearray()
        options: dict[str, Any] = {"data": form, "timeout": SILENT_SECONDS, "allow_redirects": False, "stream": True}
        try:
            with self._session.request(method, f"{self._account.url}/{path}", **options) as reply:
                while part := reply.raw.read1(2**16, decode_content=True):
                    body += part
                    if time.monotonic() > give_up or len(body) > MAX_REPLY_BYTES:
                        raise FeedError(PullOutcome.OUTAGE, "Space-Track's reply does not end.")
                return reply.status_code, bytes(body)
        except (requests.Timeout, urllib3.exceptions.TimeoutError):
            raise FeedError(PullOutcome.OUTAGE, f"Space-Track did not answer in {SILENT_SECONDS:g} seconds.") from None
        except (requests.RequestException, urllib3.exceptions.HTTPError, ValueError):
            raise FeedError(PullOutcome.OUTAGE, "Space-Track could not be reached, or broke off.") from None

    def _parsed(self, status: int, body: bytes) -> Any:
        if status == 429 or _RATE_LIMIT_WORDS in body:
            raise FeedError(PullOutcome.RATE_LIMIT, "Space-Track says that its query rate limit was exceeded.")
        if status not in (200, 204):
            raise FeedError(PullOutcome.OUTAGE, f"Space-Track answered with HTTP {status}.")
        try:
            reply = json.loads(body) if body.strip() else None
        except (ValueError, RecursionError):
            raise FeedError(PullOutcome.OUTAGE, "Space-Track's reply is not JSON, as during maintenance.") from None

        first = reply[0] if isinstance(reply, list) and reply else reply
        if isinstance(first, dict) and "error" in first:
            said = self._account.redact(str(first["error"]))[:_MAX_QUOTED]
            raise FeedError(PullOutcome.OUTAGE, f"Space-Track answered with an error: {said}")
        return reply


def _has_id(row: dict) -> bool:
    text = str(row.get("CDM_ID"))
    return text.isascii() and text.isdigit() and len(text) < 19
