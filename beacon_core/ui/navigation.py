"""The pages, in screen order."""

from pathlib import Path

from beacon_core.paths import APP_ROOT

SECTIONS = {
    "Triage": {"queue": "Queue", "event": "Event", "handover": "Handover"},
    "Evidence": {
        "budget": "Review budget",
        "precision_recall": "Precision-recall",
        "reliability": "Reliability",
        "leakage": "Split leakage",
    },
    "Setup": {"data": "Data", "model": "Model"},
}


def page_path(name: str) -> Path:
    names = [page for titles in SECTIONS.values() for page in titles]
    return APP_ROOT / "pages" / f"{names.index(name) + 1}_{name}.py"
