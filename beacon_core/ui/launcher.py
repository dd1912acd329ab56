"""Start the server in this process, so that what the command has read is not read again."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from beacon_core.paths import APP_ROOT
from beacon_core.service.access import SignIn

if TYPE_CHECKING:  # these are slow to import, and the server starts without them
    from beacon_core.service.imports.importing import ImportOptions
    from beacon_core.service.loading import LoadedFiles


@dataclass
class Launch:
    """What `beacon app` was given. Empty under `streamlit run`."""

    loaded: "LoadedFiles | None" = None
    import_options: "ImportOptions | None" = None  # with which to add those files
    model: Path | None = None


LAUNCH = Launch()


def serve(model: str | None, port: int | None, host: str | None) -> None:
    """Run the Streamlit server until it is stopped."""
    if model is not None:
        from beacon_core.model.bundle import find_bundle, read_bundle

        LAUNCH.model = find_bundle(model).resolve()
        read_bundle(LAUNCH.model)  # a damaged one is refused here, in the terminal

    from streamlit.web import cli

    options = [] if port is None else ["--server.port", str(port)]
    if host is not None:
        options += ["--server.address", host]
    if (sign_in := SignIn.from_environment(os.environ)) is not None:
        options += ["--server.allowedHosts", urlsplit(sign_in.app_url).hostname or "", "--server.headless", "true"]
    elif host is not None:
        options += ["--server.allowedHosts", host, "--server.allowedHosts", "localhost"]
    cli.main(["run", str(APP_ROOT / "app.py"), *options], prog_name="beacon")
