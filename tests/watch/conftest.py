import logging

import pytest

from beacon_core.watch import spacetrack
from tests.servers import SpaceTrack, Webhook, answering, mail_server


def webhook():
    with answering(Webhook()) as served:
        served.url = f"json://127.0.0.1:{served.port}/t0ps3cret"
        yield served


hook = pytest.fixture(webhook, name="hook")
other_hook = pytest.fixture(webhook, name="other_hook")


@pytest.fixture
def box():
    with mail_server() as served:
        served.url = f"mailto://127.0.0.1:{served.port}?from=beacon@example.org&to=ops@example.org&mode=insecure"
        yield served


@pytest.fixture(autouse=True)
def own_log():
    """The command's log would go on writing to the stream that an earlier test captured."""
    yield
    logging.getLogger("beacon").handlers = []


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(spacetrack, "PAGE_ROWS", 4)
    with answering(SpaceTrack()) as served:
        login = {"IDENTITY": served.IDENTITY, "PASSWORD": served.PASSWORD, "URL": f"http://127.0.0.1:{served.port}"}
        for name, value in login.items():
            monkeypatch.setenv(f"SPACETRACK_{name}", value)
        yield served
        served.released.set()


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "inbox").mkdir()
    return tmp_path / "inbox"
