import logging

import pytest

from tests.servers import Webhook, answering, mail_server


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
