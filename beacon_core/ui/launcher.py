"""Start the server in this process, so that what the command has read is not read again."""

import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from beacon_core.errors import BeaconError
from beacon_core.model.bundle import find_bundle, read_bundle
from beacon_core.model.ensemble import lightgbm
from beacon_core.paths import APP_ROOT
from beacon_core.readers.load import Loaded


@dataclass
class Launch:
    """What `beacon app` was given. Empty under `streamlit run`."""

    loaded: Loaded | None = None
    model: Path | None = None


LAUNCH = Launch()


def serve(loaded: Loaded | None, model: str | None, port: int | None) -> None:
    LAUNCH.loaded = loaded
    if model is not None:
        LAUNCH.model = find_bundle(model).resolve()
        read_bundle(LAUNCH.model)  # a damaged one is refused here, in the terminal

    from streamlit.web import cli

    threading.Thread(target=_warm_up, daemon=True).start()
    cli.main(
        ["run", str(APP_ROOT / "app.py"), *([] if port is None else ["--server.port", str(port)])], prog_name="beacon"
    )


def _warm_up() -> None:
    """Import LightGBM while the browser starts. If that fails, the page will say so."""
    with suppress(BeaconError):
        lightgbm()
