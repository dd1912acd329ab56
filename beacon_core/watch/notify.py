"""Send the waiting alerts through Apprise. A destination's URL is a secret, and never leaves this module."""

import hashlib
import logging
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from beacon_core.desk.desk import Desk
from beacon_core.errors import BeaconError
from beacon_core.triage.alerts import Alert
from beacon_core.words import CONTROL_CHARACTERS, counted

DEFAULT_APP_URL = "http://localhost:8501"
MOST_IN_A_DIGEST = 100
# In characters. Some services count the title as part of the body.
_ROOM_FOR_TITLE, _SHORTEST_ENTRY = 150, 80
# A chat service would turn these into links, mentions and emphasis. Their look-alikes do nothing.
_INERT = str.maketrans("<>[]*`~|@", "\u2039\u203a()\u2217'\u223c\u00a6\uff20")


@dataclass(frozen=True)
class Destination:
    """`key` stands for it in the workspace, and `name` on a page or in a log."""

    key: str
    name: str
    service: Any = field(repr=False)


@dataclass(frozen=True)
class Notifier:
    destinations: tuple[Destination, ...]
    app_url: str

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> "Notifier":
        """BEACON_NOTIFY holds Apprise URLs, with blanks or commas between them."""
        urls = re.split(r"[\s,]+(?=[\w+-]+://)|\s+", environment.get("BEACON_NOTIFY", "").strip(" ,\n"))
        destinations, seen = [], Counter[str]()
        for number, url in enumerate(dict.fromkeys(filter(None, urls)), 1):
            service = _service(url)
            if service is None:
                raise BeaconError(f"Address {number} in BEACON_NOTIFY is not one that Apprise knows.")
            masked = hashlib.sha256(service.url(privacy=True).partition("?")[0].encode()).hexdigest()[:12]
            seen[masked] += 1
            destinations.append(Destination(f"{masked}-{seen[masked]}", f"{service.service_name} ({number})", service))
        return cls(tuple(destinations), (environment.get("BEACON_URL") or DEFAULT_APP_URL).rstrip("/"))

    def deliver(self, desk: Desk) -> dict[str, int | None]:
        """One message to each destination that has alerts waiting. By name: how many it took, or None if it failed."""
        box, results = desk.store.alerts, dict[str, int | None]()
        if not self.destinations or not box.count_waiting():
            return results
        with desk.store.lock("alerts"):
            for destination in self.destinations:
                if not (waiting := box.waiting_for(destination.key)):
                    continue
                if self._send(destination, list(waiting.values())):
                    box.note_sent(waiting, destination.key)
                    results[destination.name] = len(waiting)
                else:
                    box.note_failed(waiting, f"{destination.name} did not take it.")
                    results[destination.name] = None
            box.close_delivered([destination.key for destination in self.destinations], desk.clock.real())
        return results

    def send_test(self, desk: Desk) -> dict[str, bool]:
        desk.guard()
        test = Alert("Test", "This is a test of BEACON's alerts. Nothing is wrong.")
        return {destination.name: self._send(destination, [test]) for destination in self.destinations}

    def _send(self, destination: Destination, alerts: list[Alert]) -> bool:
        import apprise

        formats = destination.service.notify_format
        is_chat = apprise.NotifyFormat.MARKDOWN in (formats if isinstance(formats, tuple) else (formats,))
        body = self._body(alerts, destination.service.body_maxlen - _ROOM_FOR_TITLE, is_chat)
        kinds = ", ".join(f"{headline}: {count}" for headline, count in Counter(a.headline for a in alerts).items())
        title = alerts[0].headline if len(alerts) == 1 else f"{counted(len(alerts), 'alert')} ({kinds})"
        sender = apprise.Apprise(destination.service)
        return bool(sender.notify(body, f"BEACON: {title}", "warning", body_format="text"))

    def _body(self, alerts: list[Alert], room: int, is_chat: bool) -> str:
        """As many as fit, and a count of the others. A service would refuse a longer one, again and again."""
        entries: list[str] = []
        room -= len(self._ending(len(alerts)))
        for alert in alerts[:MOST_IN_A_DIGEST]:
            words, link = f"{alert.headline}. {_as_text(alert.text, is_chat)}", f"\n{self._link(alert)}"
            if entries and len(words + link) > room:
                break
            entries.append(words[: max(room - len(link), _SHORTEST_ENTRY)] + link)
            room -= len(entries[-1]) + 2
        if others := len(alerts) - len(entries):
            entries.append(self._ending(others))
        return "\n\n".join(entries)

    def _ending(self, others: int) -> str:
        return f"And {others:,} more.\n{self.app_url}/"

    def _link(self, alert: Alert) -> str:
        if not alert.event_id:
            return f"{self.app_url}/"
        return f"{self.app_url}/event?{urlencode({'event': alert.event_id, 'data': 'Workspace'})}"


def _service(url: str) -> Any:
    import apprise  # slow to import, and most commands send nothing

    logging.getLogger("apprise").disabled = True  # it logs addresses, and what a server replied
    asset = apprise.AppriseAsset(http_redirects=False)  # a redirect to a sign-in page would pass for a delivery
    return apprise.Apprise.instantiate(url, asset, suppress_exceptions=True)


def _as_text(text: str, is_chat: bool) -> str:
    """Apprise escapes text for e-mail itself."""
    text = re.sub(CONTROL_CHARACTERS, "?", text)
    return text.translate(_INERT).replace("://", ":/\u2060/") if is_chat else text
