"""Where alerts go, through Apprise, and how they are written. An address is a secret, and stays in this module."""

import copy
import hashlib
import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.formatting import CONTROL_CHARACTERS, format_count, format_pc
from beacon_core.watch.alerts import Alert

# A mail server may check a mail for a long time before it answers. To give up sooner would be to send it twice.
ANSWER_SECONDS, MAIL_SECONDS = 30.0, 120.0
# Apprise's own limits are above the services', and a message under 1,000 characters fits any chat or pager.
_SMALL_CHARACTERS, _SMS_CHARACTERS = 990, 160
_ROOM_FOR_TITLE, _ROOM_FOR_WORDS, _LONGEST_LINK, _LONGEST_SMS_NAME = 150, 250, 400, 20
_MAX_IN_A_DIGEST = 100
_PASSWORD = re.compile(r":[^:/?]*@|[?&]pass(word)?=[^&]*")
# A chat service would turn these into links, mentions and emphasis. Their look-alikes do nothing.
_INERT = str.maketrans("<>[]*`~|@#", "\u2039\u203a()\u2217'\u223c\u00a6\uff20\uff03")
# It would also link an address or a host name, and read an underscore before a word as emphasis.
_IN_A_LINK, _OPENS_EMPHASIS = re.compile(r"(?<=:/)(?=/)|(?<=\w\.)(?=[^\W\d]{2})"), re.compile(r"(?<![^\W_])_")


@dataclass(frozen=True)
class Destination:
    """One recipient at one service. `key` identifies it in the workspace, and `name` on a page or in a log."""

    key: str
    name: str
    service: Any = field(repr=False)
    app_url: str

    @property
    def is_small(self) -> bool:
        """Whether it is a chat, a pager or an SMS: anything but mail or a webhook of plain JSON."""
        is_plain_json = _is_json(self.service) and self.service.resolve_format("text") != "markdown"
        return self._is_sms or not (_is_mail(self.service) or is_plain_json)

    def count_that_fit(self, alerts: Sequence[Alert]) -> int:
        """Return how many of the first alerts one message can hold, which is at least one."""
        room, count = self._room, 0
        for alert in alerts[: 1 if self._is_sms else _MAX_IN_A_DIGEST]:
            room -= len(self._entry(alert)) + 2
            count += room >= 0
        return max(count, 1)

    def send(self, alerts: Sequence[Alert]) -> bool:
        """Send some alerts as one message, and return whether it was taken."""
        if self._is_sms:
            return self._notify("", self._as_sms(alerts[0]), alerts)
        kinds = ", ".join(f"{headline}: {count}" for headline, count in Counter(a.headline for a in alerts).items())
        title = alerts[0].headline if len(alerts) == 1 else f"{format_count(len(alerts), 'alert')} ({kinds})"
        return self._notify(f"BEACON: {title}"[:_ROOM_FOR_TITLE], "\n\n".join(map(self._entry, alerts)), alerts)

    def send_count(self, alerts: Sequence[Alert]) -> bool:
        """Send a message that only counts some alerts, and return whether it was taken."""
        return self._notify("", f"BEACON: and {format_count(len(alerts), 'more alert')}.\n{self.app_url}/", alerts)

    @property
    def _is_sms(self) -> bool:
        return self.service.body_maxlen < _ROOM_FOR_TITLE + _ROOM_FOR_WORDS

    @property
    def _room(self) -> int:
        """The characters that a message's body may have. Some services count the title as part of it."""
        return min(self.service.body_maxlen, _SMALL_CHARACTERS if self.is_small else 2**15) - _ROOM_FOR_TITLE

    def _notify(self, title: str, body: str, alerts: Sequence[Alert]) -> bool:
        import apprise

        events = [self._fields(alert) for alert in alerts if alert.event is not None]
        if _is_json(self.service):
            self.service.payload_extras["events"] = events
        # For a service that takes only Markdown, Apprise would escape plain text, links and all.
        body_format = "markdown" if self.service.notify_format == "markdown" else "text"
        # A pager may let a warning wait for the morning.
        return bool(apprise.Apprise(self.service).notify(body, title, "failure" if events else "warning", body_format))

    def _entry(self, alert: Alert) -> str:
        link = self._link(alert)
        link = link if len(link) <= _LONGEST_LINK else f"{self.app_url}/"
        room = max(self._room - len(link) - 3, _ROOM_FOR_WORDS)
        return f"{alert.headline}. {self._inert(str(alert))}"[:room] + f"\n{link}"

    def _as_sms(self, alert: Alert) -> str:
        """Return the Pc, the deadline and the objects, and the link if there is room."""
        text = alert.reason
        if (event := alert.event) is not None:
            deadline = f", deadline {event['deadline']:%Y-%m-%d %H:%M} UTC" if pd.notna(event["tca"]) else ""
            objects = " / ".join(alert.objects(_LONGEST_SMS_NAME))
            text = f"{'Simulated ' if event['simulated'] else ''}Pc {format_pc(event['pc'])}{deadline}. {objects}"
        room = min(self.service.body_maxlen, _SMS_CHARACTERS)
        body = f"BEACON: {alert.headline}. {self._inert(text)}"[:room]
        linked = f"{body}\n{self._link(alert)}"
        return linked if len(linked) <= room else body

    def _fields(self, alert: Alert) -> dict[str, Any]:
        """Return an event's fields for a JSON webhook."""
        event = alert.event or {}
        is_dated = pd.notna(event["tca"])
        return {
            "id": alert.event_id,
            "objects": [{"id": event[f"{side}_id"], "name": event[f"{side}_name"]} for side in "tc"],
            "band": event["band"],
            "pc": float(event["pc"]) if pd.notna(event["pc"]) else None,
            **{name: f"{event[name]:%Y-%m-%dT%H:%M:%S}Z" if is_dated else None for name in ("tca", "deadline")},
            "reason": alert.reason,
            "simulated": bool(event["simulated"]),
            "link": self._link(alert),
        }

    def _link(self, alert: Alert) -> str:
        if not alert.event_id:
            return f"{self.app_url}/"
        return f"{self.app_url}/event?{urlencode({'event': alert.event_id, 'data': 'Workspace'})}"

    def _inert(self, text: str) -> str:
        """Replace what a chat service would read as markup. Apprise escapes the text of a mail itself."""
        text = re.sub(CONTROL_CHARACTERS, "?", text)
        if not _is_mail(self.service):  # a webhook may pass it on to a chat
            text = text.translate(_INERT)
        if self.is_small:
            text = _OPENS_EMPHASIS.sub("\uff3f", _IN_A_LINK.sub("\u2060", text))
        return text


def parse_destinations(addresses: str, app_url: str) -> tuple[Destination, ...]:
    """Read Apprise addresses with blanks or commas between them. Each recipient of one becomes a destination."""
    urls = re.split(r"[\s,]+(?=[\w+-]+://)|\s+", addresses.strip(" ,\n"))
    found, seen = [], Counter[str]()
    for number, url in enumerate(dict.fromkeys(filter(None, urls)), 1):
        service = _service(url)
        if service is None:
            raise BeaconError(f"Address {number} in BEACON_NOTIFY is not one that Apprise knows.")
        each = _one_for_each_recipient(service)
        for place, own in enumerate(each, 1):
            # A password may be weak enough to find from its hash, and a new one makes no new destination.
            key = hashlib.sha256(_PASSWORD.sub("", own.url()).encode()).hexdigest()[:16]
            name = f"{own.service_name} ({number}{f', recipient {place}' if len(each) > 1 else ''})"
            seen[key] += 1
            if _is_mail(own):  # after the key is made, as Apprise puts this in the address
                own.socket_connect_timeout = max(own.socket_connect_timeout, MAIL_SECONDS)
            found.append(Destination(f"{key}-{seen[key]}", name, own, app_url))
    return tuple(found)


def _service(url: str) -> Any:
    """Return Apprise's plugin for an address, or None if it knows none."""
    import apprise  # slow to import, and most commands send nothing

    logging.getLogger("apprise").propagate = False  # its log holds addresses, and what a server replied
    # A redirect to a sign-in page would pass for a delivery, and so would any failure of an optional service.
    asset = apprise.AppriseAsset(http_redirects=False, async_mode=False)
    service: Any = apprise.Apprise.instantiate(url, asset, suppress_exceptions=True)
    if service is not None:
        service.optional = False
        service.socket_read_timeout = max(service.socket_read_timeout, ANSWER_SECONDS)
    return service


def _is_mail(service: Any) -> bool:
    return hasattr(service, "smtp_host")


def _is_json(service: Any) -> bool:
    return service.protocol == "json"


def _one_for_each_recipient(service: Any) -> list[Any]:
    """Return a copy of the service for each recipient. Otherwise one bad recipient would fail the send for all."""
    state = vars(service)
    listed = next((name for name in ("channels", "topics") if name in state), "targets")
    recipients = list(state[listed]) if isinstance(state.get(listed), list) else []
    emptied: dict[str, set] = {}
    if _is_mail(service):
        recipients += [(False, address) for address in sorted(service.cc | service.bcc)]
        emptied = {"cc": set(), "bcc": set()}
    if len(recipients) < 2:
        return [service]
    copies = [copy.copy(service) for _ in recipients]
    for own, recipient in zip(copies, recipients, strict=True):
        vars(own).update({listed: [recipient]}, **emptied)
    return copies
