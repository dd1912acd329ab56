"""A cache for work that several people's pages ask for at the same moment."""

import threading
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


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
