import ast
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from beacon_core.evaluation.evidence import read_all_evidence
from beacon_core.evaluation.wording import overview_table
from beacon_core.service.models import open_bundle
from beacon_core.store.migrations import FORMAT_VERSION

ROOT = Path(__file__).parents[1]
SOURCES = sorted([*(ROOT / "beacon_core").rglob("*.py"), *(ROOT / "pages").glob("*.py"), ROOT / "app.py"])


@cache
def nodes(path):
    return list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))


def imports(path):
    for node in nodes(path):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def folder_of(path):
    parts = path.relative_to(ROOT).parts
    return parts[1] if parts[0] == "beacon_core" else "pages"


def lint_imports(folder):
    program = Path(sys.executable).with_name("lint-imports")
    return subprocess.run([program, "--no-cache"], cwd=folder, capture_output=True, text=True)


def test_a_folder_imports_only_from_those_below_it():
    result = lint_imports(ROOT)
    assert result.returncode == 0, result.stdout


def test_the_contract_sees_a_relative_import(tmp_path):
    shutil.copytree(ROOT / "beacon_core", tmp_path / "beacon_core")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    (tmp_path / "beacon_core" / "readers" / "stray.py").write_text("from ..ui import sidebar\n")
    result = lint_imports(tmp_path)
    assert result.returncode == 1
    assert "readers.stray -> beacon_core.ui.sidebar" in result.stdout


@pytest.mark.parametrize(
    ("name", "folders"),
    [
        ("streamlit", {"ui", "pages"}),
        ("pickle", set()),
        ("sqlite3", {"store"}),
    ],
)
def test_who_may_import_what(name, folders):
    users = [path for path in SOURCES if any(f"{found}.".startswith(f"{name}.") for found in imports(path))]
    assert set(map(folder_of, users)) <= folders


def test_only_the_store_connects_to_its_file():
    """The others may import only the errors that a connection raises."""
    outside = {name for path in SOURCES if folder_of(path) != "store" for name in imports(path)}
    of_connection = {name for name in outside if f"{name}.".startswith("beacon_core.store.connection.")}
    assert {name.rpartition(".")[2] for name in of_connection} <= {"STORE_ERRORS", "StoreError", "StoreFault"}


def test_only_the_clock_module_reads_the_real_time():
    readers = [path for path in SOURCES if re.search(r"Timestamp\.now|datetime\.now|time\.time\(", path.read_text())]
    assert readers == [ROOT / "beacon_core" / "real_time.py"]


def test_a_migration_imports_nothing_that_can_change():
    steps = sorted((ROOT / "beacon_core" / "store" / "migrations").glob("m[0-9]*.py"))
    assert len(steps) == FORMAT_VERSION
    assert {name.split(".")[0] for step in steps for name in imports(step)} <= sys.stdlib_module_names


def test_the_physics_needs_only_numpy_and_scipy():
    found = {name.split(".")[0] for path in SOURCES if folder_of(path) == "encounter" for name in imports(path)}
    assert found <= {"numpy", "scipy", "beacon_core", *sys.stdlib_module_names}


def test_links_between_docs_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8").lower(), re.M)
                anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
                assert anchor in anchors, f"{page.name}: {target}#{anchor}"


def texts_of(tree):
    """The string constants below a node, without docstrings."""
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    constants = [node for node in ast.walk(tree) if isinstance(node, ast.Constant) and node not in docstrings]
    return [node.value for node in constants if isinstance(node.value, str)]


def test_only_errors_that_the_app_cannot_reach_cite_a_flag():
    citing = {
        (path.stem, getattr(definition, "name", ""))
        for path in SOURCES
        if folder_of(path) != "cli"
        for definition in nodes(path)[0].body
        if any(re.search(r"(?<![\w-])--[a-z]+\b(?![.:])", text) for text in texts_of(definition))
    }
    only_for_beacon_burn = {("manoeuvres", "one_event"), ("manoeuvres", "size_burns")}
    modules = {module for module, _ in citing - only_for_beacon_burn}
    assert modules <= {"splits", "access", "launcher", "feed", "watcher"}  # the last two show a command


def test_pages_and_commands_change_the_store_only_through_the_service_layer():
    """The service layer checks the sign-in. Signing out is the one thing that anyone may write."""
    writes = r"store\.\w+\.(append|accept|change|save|set|undo|acknowledge)\w*\(|open_staging"
    outside = [path for path in SOURCES if folder_of(path) in ("ui", "pages", "cli", "reports")]
    assert [path.name for path in outside if re.search(writes, path.read_text(encoding="utf-8"))] == []


@pytest.mark.parametrize("name", ["esa", "public"])
def test_the_results_page_has_each_stored_verdict_and_gain(name):
    lines = (ROOT / "docs" / "results.md").read_text(encoding="utf-8").splitlines()
    for _, row in overview_table(read_all_evidence(open_bundle(name))).iterrows():
        cells = [f"| {row[column]} |" for column in ("Horizon", "The chances", "Queue", "Gain (95%)")]
        assert any(all(cell in line for cell in cells) for line in lines), row.tolist()
