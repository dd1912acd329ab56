"""Long work in a thread of its own. A page's script is stopped when the user moves on, and this is not."""

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from beacon_core.errors import Progress

Result = TypeVar("Result")


class Job(Generic[Result]):
    """It starts at once. `task` and `share` say how far it is."""

    def __init__(self, work: Callable[[Progress], Result]) -> None:
        self.task, self.share = "Starting", 0.0
        self.seconds_taken = 0.0
        self._started = time.monotonic()
        self._thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self._error: Exception | None = None
        self._thread.start()

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    @property
    def failed(self) -> bool:
        return self._error is not None

    @property
    def age_seconds(self) -> float:
        return time.monotonic() - self._started

    def wait(self, seconds: float | None = None) -> None:
        self._thread.join(seconds)

    def result(self) -> Result:
        """Waits for it, and raises what the work raised."""
        self.wait()
        if self._error is not None:
            raise self._error
        return self._result

    def _run(self, work: Callable[[Progress], Result]) -> None:
        try:
            self._result = work(self._report)
        except Exception as error:
            self._error = error
        self.seconds_taken = self.age_seconds

    def _report(self, task: str, done: int, total: int) -> None:
        self.task, self.share = task, done / max(total, 1)
