"""Slow work: jobs that run in a thread of their own, and a cache that several people's pages share."""

import threading
import time
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, Generic, TypeVar, cast

from beacon_core.errors import Progress

Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])


class Job(Generic[Result]):
    """Work that starts at once in a background thread. `task` and `share` (0 to 1) give its progress."""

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
        """Wait for the work, and return its result or raise its error."""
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


def shared_cache(size: int) -> Callable[[Function], Function]:
    """Like `lru_cache`, but a thread waits for a result that another is working out, rather than repeating the work."""

    def decorate(function: Function) -> Function:
        cached = lru_cache(maxsize=size)(function)
        lock_for = lru_cache(maxsize=size)(lambda *arguments: threading.RLock())

        @wraps(function)
        def shared(*arguments: Any) -> Any:
            with lock_for(*arguments):
                return cached(*arguments)

        shared.cache_clear = cached.cache_clear  # type: ignore[attr-defined]
        return cast(Function, shared)

    return decorate
