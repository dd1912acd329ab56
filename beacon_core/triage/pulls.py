"""What was asked of Space-Track, and how it went."""

from dataclasses import dataclass
from enum import StrEnum

import pandas as pd


class Feed(StrEnum):
    CDM = "cdm"
    PUBLIC = "cdm_public"


class Outcome(StrEnum):
    """These values are stored. A pull that was killed stays unfinished."""

    UNFINISHED = "unfinished"
    DONE = "done"
    OUTAGE = "outage"
    RATE_LIMIT = "rate limit"
    REFUSED = "login refused"
    FORBIDDEN = "no rights"
    NOT_IMPORTED = "not imported"


@dataclass(frozen=True)
class Pull:
    """`event_id` is empty for a pull of everything. It was `asked` if a query for messages may have gone out."""

    number: int
    feed: Feed
    event_id: str
    started: pd.Timestamp
    outcome: Outcome
    asked: bool
    new_messages: int
    detail: str
    login_mark: int | None
