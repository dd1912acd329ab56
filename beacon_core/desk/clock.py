"""The desk's clock. Nothing below the desk reads the real time for itself."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from beacon_core.readers.values import to_time


def real_time() -> pd.Timestamp:
    return pd.Timestamp.now("UTC")


@dataclass(frozen=True)
class Clock:
    """It shows the real time, unless the user has set it."""

    set_to: pd.Timestamp | None = None
    real: Callable[[], pd.Timestamp] = real_time

    @classmethod
    def typed(cls, text: str | None) -> "Clock":
        """From a time as a user gives it. `now`, or none, leaves the clock running."""
        return cls() if text is None or text.strip().lower() == "now" else cls(to_time(text))

    def now(self) -> pd.Timestamp:
        return self.real() if self.set_to is None else self.set_to
