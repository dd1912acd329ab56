import gc
import os
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from beacon_core.service.loading import LoadedFiles
from beacon_core.service.models import open_model
from beacon_core.simulation.demo import to_kvn
from beacon_core.simulation.traffic import simulate_fields, simulate_messages
from tests.support import Analyst, AnalystInMemory, load, read, with_long_errors

# The tests already run one to a core. More threads for each would only wait for one another.
os.environ["OMP_NUM_THREADS"] = "1"
threadpool_limits(1)
# pandas makes many short-lived objects, and at the usual threshold collecting them takes a twentieth of the time.
gc.set_threshold(50_000, 20, 100)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def unavailable(reason):
    """CI sets BEACON_REQUIRE_ALL, so that nothing is skipped there."""
    (pytest.fail if os.environ.get("BEACON_REQUIRE_ALL") else pytest.skip)(reason)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("BEACON_HOME", str(tmp_path / "home"))
    # No test may reach a real service, or inherit the settings of whoever runs it.
    monkeypatch.setenv("SPACETRACK_URL", "http://127.0.0.1:9")
    for name in [
        name for name in os.environ if re.match("BEACON_(NOTIFY|HEARTBEAT|URL|OIDC|COOKIE|ANALYSTS|VIEWERS)", name)
    ]:
        monkeypatch.delenv(name)
    return tmp_path / "home"


@pytest.fixture(scope="session")
def reference():
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("BEACON_REFERENCE_DATA", default)).resolve()
    if not (folder / "esa").is_dir():
        unavailable("no reference data: set BEACON_REFERENCE_DATA")
    return folder


@pytest.fixture(scope="session")
def chromium():
    names = (os.environ.get("BEACON_CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None) or unavailable("no Chromium: set BEACON_CHROMIUM")


@pytest.fixture(scope="session")
def extract(reference):
    return load([reference / "esa" / "test_data.csv.gz"], outcomes=reference / "esa" / "test_data_private.csv")


@pytest.fixture(scope="session")
def esa_model():
    return open_model("esa")


@pytest.fixture(scope="session")
def public_model():
    return open_model("public")


@pytest.fixture(scope="session")
def public_month(reference):
    """Five months later than anything that the shipped model has seen."""
    return load([reference / "cdm" / "spacetrack" / "cdm_public.json"])


@pytest.fixture(scope="session")
def traffic():
    """Simulated events. At a threshold of -9 they hold enough positives to train on."""
    return LoadedFiles(simulate_messages(400, seed=7))


@pytest.fixture(scope="session")
def doubtful_traffic():
    return read("".join(to_kvn(with_long_errors(simulate_fields(150, seed=7)))))


@pytest.fixture
def analyst(esa_model):
    return Analyst(esa_model)


@pytest.fixture
def in_memory(esa_model):
    """An analyst without a database, for the test of a rule."""
    return AnalystInMemory(esa_model)


def pytest_collection_modifyitems(items):
    """Whatever drives a page, a browser, a command or a server is end to end. Other slow tests carry the mark."""
    for item in items:
        if item.path.parent.name in ("browser", "pages", "cli", "watch") and item.path.name != "test_quick_cases.py":
            item.add_marker("slow")


def pytest_collection_finish():
    """The imported modules live to the end, so the garbage collector need not walk them again and again."""
    gc.freeze()
