"""Slow work: jobs that run in a thread or a process of their own, and a cache that several people's pages share."""

import atexit
import threading
import time
from collections.abc import Callable
from functools import lru_cache, wraps
from multiprocessing.connection import Connection
from typing import Any, Generic, NamedTuple, TypeVar, cast

from beacon_core.errors import BeaconError, Progress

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


def in_own_process(work: Callable[..., Result], progress: Progress) -> Result:
    """Return `work(progress=...)` from a new process, or raise its error.

    The app trains in this way. LightGBM has one thread count for a whole process, so a page that scores would
    otherwise change it under the training.
    """
    from joblib.externals.loky.backend import get_context  # unlike `spawn`, it does not run the app's script again

    context = get_context("loky")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_work_and_send, args=(work, sender))
    process.start()
    sender.close()
    atexit.register(process.terminate)
    try:
        while not isinstance(message := receiver.recv(), _Ended):
            progress(*message)
    except EOFError:
        raise BeaconError("The work was stopped before it finished. The machine may have run out of memory.") from None
    finally:
        atexit.unregister(process.terminate)
        receiver.close()
    if message.error is not None:
        raise message.error
    return message.result


class _Ended(NamedTuple):
    result: Any = None
    error: Exception | None = None


def _work_and_send(work: Callable[..., Any], sender: Connection) -> None:
    try:
        ended = _Ended(work(progress=lambda *report: sender.send(report)))
    except Exception as error:
        ended = _Ended(error=error)
    sender.send(ended)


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
