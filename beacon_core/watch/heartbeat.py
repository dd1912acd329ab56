"""Tell an outside monitor that the watcher is well. A dead watcher cannot speak, but its silence can be noticed."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd
import requests

from beacon_core.errors import BeaconError

_EVERY = pd.Timedelta(minutes=1)
_ANSWER_SECONDS = 10


@dataclass
class Heartbeat:
    """Its address is a secret, so no error repeats it."""

    url: str = field(repr=False)
    _last: pd.Timestamp | None = None

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> "Heartbeat | None":
        url = environment.get("BEACON_HEARTBEAT_URL", "").strip()
        if url and not url.lower().startswith(("http://", "https://")):
            raise BeaconError("BEACON_HEARTBEAT_URL must begin with https:// or http://.")
        return cls(url) if url else None

    def is_due(self, now: pd.Timestamp) -> bool:
        return self._last is None or abs(now - self._last) >= _EVERY

    def ping(self, now: pd.Timestamp) -> None:
        self._last = now
        try:
            with requests.get(self.url, timeout=_ANSWER_SECONDS, stream=True) as reply:
                if not reply.ok:
                    raise BeaconError(f"BEACON_HEARTBEAT_URL answered with status {reply.status_code}.")
        except (requests.RequestException, ValueError):
            raise BeaconError("BEACON_HEARTBEAT_URL could not be reached.") from None
