"""Load the libraries and the pages' code in the background, from the moment that the server starts."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib import import_module


def _load() -> None:
    # Whatever fails here fails again in the page, which reports it.
    with suppress(Exception):
        from beacon_core.model.ensemble import import_lightgbm_alone

        import_lightgbm_alone()
        for module in ("frame", "queue.tabs"):
            import_module(f"beacon_core.ui.{module}")
        _score_the_demo()


def _score_the_demo() -> None:
    """Fill the caches for a first visit. A workspace is left to its page, which can show progress."""
    from beacon_core import paths
    from beacon_core.service.context import open_demo
    from beacon_core.service.models import open_models
    from beacon_core.service.queue import open_queue
    from beacon_core.ui.launcher import LAUNCH

    if LAUNCH.loaded is None and not paths.workspace_file().exists():
        context = open_demo()
        source = context.source(context.now())
        open_queue(context, source, open_models(None, source, context.settings)).table()


_THREAD = threading.Thread(target=_load, name="warm-up", daemon=True)


@asynccontextmanager
async def lifespan(app: object) -> AsyncIterator[None]:
    _THREAD.start()
    yield


def wait() -> None:
    """Wait until it is done. Two threads that import the same library can each see it half loaded."""
    if _THREAD.is_alive():
        _THREAD.join()
