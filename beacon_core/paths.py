"""Where shipped files and the user's own files live."""

import os
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries the app inside the package; a checkout has it one level up.
APP_ROOT = _PACKAGE / "_app" if (_PACKAGE / "_app" / "app.py").exists() else _PACKAGE.parent
SHIPPED_MODELS = APP_ROOT / "models"
DEMO_TRAFFIC = APP_ROOT / "data" / "simulated_traffic.parquet"
EXAMPLE_MESSAGES = APP_ROOT / "data" / "examples"
SPHERE_RULES = APP_ROOT / "data" / "lebedev_rules.npz"
EXAMPLE_AUDIT = APP_ROOT / "data" / "simulated_video_audit.json"


def home() -> Path:
    """Return the folder for the user's files: BEACON_HOME, or else the system's usual data folder."""
    return Path(os.environ.get("BEACON_HOME") or platformdirs.user_data_dir("beacon-triage", appauthor=False))


def saved_models() -> Path:
    return home() / "models"


def downloads() -> Path:
    return home() / "downloads"


def workspace_file() -> Path:
    return home() / "workspace.sqlite"


def demo_file() -> Path:
    return home() / "demo.sqlite"
