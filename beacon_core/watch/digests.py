"""Put alerts into the words and fields of one message, to suit its destination."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from beacon_core.triage.alerts import Alert
from beacon_core.watch.destinations import Destination, Message
from beacon_core.words import CONTROL_CHARACTERS, counted, pc_words

MOST_IN_A_DIGEST = 100
SMS_CHARACTERS = 160
# In characters. Some services count the title as part of the body.
_ROOM_FOR_TITLE, _ROOM_FOR_WORDS, _LONGEST_BRIEF_NAME = 150, 250, 20
# A chat service would turn these into links, mentions and emphasis. Their look-alikes do nothing.
_INERT = str.maketrans("<>[]*`~|@", "\u2039\u203a()\u2217'\u223c\u00a6\uff20")


@dataclass(frozen=True)
class Composer:
    destination: Destination
    app_url: str

    @property
    def is_sms(self) -> bool:
        """Whether the service takes too little for a whole alert, so that each goes alone and in brief."""
        return self.destination.most_characters < _ROOM_FOR_TITLE + _ROOM_FOR_WORDS

    def count_that_fit(self, alerts: Sequence[Alert]) -> int:
        """Return how many of the first alerts one message can hold, which is at least one."""
        if self.is_sms:
            return 1
        room, count = self.destination.most_characters - _ROOM_FOR_TITLE, 0
        for alert in alerts[:MOST_IN_A_DIGEST]:
            room -= len(self._entry(alert)) + 2
            count += room >= 0
        return max(count, 1)

    def digest(self, alerts: Sequence[Alert]) -> Message:
        if self.is_sms:
            return self.brief(alerts[0])
        kinds = ", ".join(f"{headline}: {count}" for headline, count in Counter(a.headline for a in alerts).items())
        title = alerts[0].headline if len(alerts) == 1 else f"{counted(len(alerts), 'alert')} ({kinds})"
        events = [fields for alert in alerts if (fields := self._fields(alert))]
        return Message(f"BEACON: {title}", "\n\n".join(map(self._entry, alerts)), events)

    def brief(self, alert: Alert) -> Message:
        """Return the least that will do: the Pc, the deadline and the objects, and the link if there is room."""
        words = alert.text
        if facts := alert.facts:
            deadline = f", deadline {facts.deadline[:16].replace('T', ' ')} UTC" if facts.deadline else ""
            named = [f"{name[:_LONGEST_BRIEF_NAME]} ({number})".strip() for number, name in facts.objects if number]
            pc = "unknown" if facts.pc is None else pc_words(facts.pc)
            words = f"{'Simulated ' if facts.simulated else ''}Pc {pc}{deadline}. {' / '.join(named) or alert.event_id}"
        room = min(self.destination.most_characters, SMS_CHARACTERS)
        body = self._as_text(f"BEACON: {alert.headline}. {words}")[:room]
        linked = f"{body}\n{self._link(alert)}"
        return Message("", linked if len(linked) <= room else body, [])

    def tally(self, alerts: Sequence[Alert]) -> Message:
        return Message("", f"BEACON: and {counted(len(alerts), 'more alert')}.\n{self.app_url}/", [])

    def _entry(self, alert: Alert) -> str:
        link = f"\n{self._link(alert)}"
        room = max(self.destination.most_characters - _ROOM_FOR_TITLE - len(link), _ROOM_FOR_WORDS)
        return f"{alert.headline}. {self._as_text(alert.text)}"[:room] + link

    def _fields(self, alert: Alert) -> dict[str, Any] | None:
        if (facts := alert.facts) is None:
            return None
        return {
            "id": alert.event_id,
            "objects": [{"id": number, "name": name} for number, name in facts.objects],
            **{name: getattr(facts, name) for name in ("band", "pc", "tca", "deadline", "reason", "simulated")},
            "link": self._link(alert),
        }

    def _link(self, alert: Alert) -> str:
        if not alert.event_id:
            return f"{self.app_url}/"
        return f"{self.app_url}/event?{urlencode({'event': alert.event_id, 'data': 'Workspace'})}"

    def _as_text(self, text: str) -> str:
        """Make users' words inert. Apprise escapes text for e-mail itself."""
        text = re.sub(CONTROL_CHARACTERS, "?", text)
        return text.translate(_INERT).replace("://", ":/\u2060/") if self.destination.is_chat else text
