"""Apprise's own plugins against stand-ins on loopback, each of which keeps its service's limits."""

import json
import re

import pytest
from apprise import URLBase
from apprise.plugins import pagerduty
from apprise.plugins.email.base import NotifyEmail
from apprise.plugins.slack import NotifySlack

from tests.servers import answering
from tests.support import HOSTILE, analyst_in, cdm
from tests.watch.driving import watch

MENTIONS = "@channel <!here> [x](http://127.0.0.1/) _a_ ~town www.example.com"


class Service:
    """`shown` has the text that a person would see of each message, and `posts` what was posted."""

    def __init__(self, name):
        self.name, self.shown, self.posts = name, [], []

    def answer(self, request):
        post = json.loads(request.rfile.read(int(request.headers["Content-Length"])))
        text = getattr(self, self.name)(post)
        if text is None:
            return 400, ""
        self.shown.append(text)
        self.posts.append(post)
        return 200, "ok"

    def slack(self, post):
        return post["attachments"][0]["text"][:8000]

    def ntfy(self, post):
        return post["message"] if len(post["message"].encode()) <= 4096 else None

    def pagerduty(self, post):
        return post["payload"]["summary"] if len(post["payload"]["summary"]) <= 1024 else None

    def mattermost(self, post):
        return post["text"] if len(post["text"]) <= 16_383 else None


@pytest.fixture(params=["slack", "ntfy", "pagerduty", "mattermost"])
def service(request, monkeypatch):
    with answering(Service(request.param)) as served:
        here = f"127.0.0.1:{served.port}"
        # These two have no address of their own in Apprise's URL.
        monkeypatch.setattr(NotifySlack, "webhook_url", f"http://{here}")
        monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, pagerduty.PagerDutyRegion.US, f"http://{here}")
        monkeypatch.setattr(URLBase, "throttle", lambda *_, **__: None)
        served.url = {
            "slack": "slack://T1a1/B1a1/C1a1",
            "ntfy": f"ntfy://{here}/topic?mode=private",
            "pagerduty": "pagerduty://integration@key",
            "mattermost": f"mmost://{here}/token",
        }[request.param]
        yield served


@pytest.fixture(scope="module")
def hundred_reds(tmp_path_factory, esa_model):
    home = tmp_path_factory.mktemp("hundred")
    with analyst_in(home, esa_model) as analyst:
        analyst.receive("".join(cdm(3e-4, pair=(number, 900)) for number in range(1, 101)))
    return home


def arrived_and_counted(texts):
    counted = sum(int(count) for count in re.findall(r"and (\d+) more alerts", texts[-1]))
    return len(set(re.findall(r"event\?event=(\d+-\d+)", " ".join(texts)))), counted


def test_all_of_100_alerts_arrive_or_are_counted_and_a_red_pages(service, hundred_reds, esa_model):
    with analyst_in(hundred_reds, esa_model) as analyst:
        assert watch(analyst, service) and watch(analyst, service)
    arrived, counted = arrived_and_counted(service.shown)
    assert arrived >= 40
    assert arrived + counted == 100
    assert max(map(len, service.shown)) < 1000
    if service.name == "pagerduty":
        assert {post["payload"]["severity"] for post in service.posts} == {"critical"}


def test_all_of_100_alerts_arrive_by_mail(box, hundred_reds, esa_model):
    with analyst_in(hundred_reds, esa_model) as analyst:
        assert watch(analyst, box)
    assert arrived_and_counted([mail.get_body().get_content() for mail in box.mails]) == (100, 0)


def test_users_text_is_inert_and_a_long_note_cuts_off_no_link(analyst, service):
    analyst.receive(cdm(3e-4, SAT2_OBJECT_NAME=MENTIONS))
    analyst.decide("escalate", note=f"{MENTIONS} {HOSTILE} " + "\U0001f6f0" * 1500)
    assert watch(analyst, service)
    (text,) = service.shown
    words, link = text.rsplit("\n", 1)
    assert "channel" in words
    assert [mark for mark in ("@", "<", "](", "://", " _a", "~", "**", "example.com") if mark in words] == []
    assert link.startswith("https://b.example/event?event=111-222-20250304T120000")
    assert len(text) < 1000


def test_a_slow_mail_is_not_sent_twice(analyst, box, monkeypatch):
    monkeypatch.setattr(NotifyEmail, "socket_connect_timeout", 0.2)  # Apprise's own is 15 seconds
    box.seconds = 1
    analyst.receive(cdm(3e-4))
    assert watch(analyst, box) and watch(analyst, box)
    assert len(box.mails) == 1
