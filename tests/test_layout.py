import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ["api", "cli", "ui", "triage", "charts", "evaluation", "model", "simulation", "readers", "encounter"]
SOURCES = sorted((ROOT / "beacon_core").rglob("*.py"))


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def layer(name):
    return LAYERS.index(name) if name in LAYERS else len(LAYERS)


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: str(path.relative_to(ROOT)))
def test_a_folder_imports_only_from_those_below_it(path):
    own = path.relative_to(ROOT).parts[1].removesuffix(".py")
    for name in imports(path):
        top, second = [*name.split("."), ""][:2]
        assert top != "beacon_core" or layer(second) >= layer(own), name
        assert top != "streamlit" or own == "ui", name
        assert top != "pickle", name
        if own == "encounter":
            assert top in ("numpy", "scipy", "math", "typing") or second == "encounter", name


def test_links_between_docs_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
