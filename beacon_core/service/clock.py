"""The clock, which a user can set and a test can move."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from beacon_core.readers.values import to_time
from beacon_core.real_time import real_time


@dataclass(frozen=True)
class Clock:
    """A clock that shows the time that the user has `set_to`, or else its `default`, or else the real time."""

    set_to: pd.Timestamp | None = None
    real: Callable[[], pd.Timestamp] = real_time
    default: pd.Timestamp | None = None

    @classmethod
    def parse(cls, text: str | None) -> "Clock":
        """Return a clock that is set to a time as a user types it. `now`, or no text, leaves it running."""
        return cls() if text is None or text.strip().lower() == "now" else cls(to_time(text))

    @property
    def is_running(self) -> bool:
        return self.set_to is None and self.default is None

    def now(self) -> pd.Timestamp:
        """Return the time that the clock shows, which is the real time only if it is running."""
        return self.set_to or self.default or self.real()
