"""Each destination has its own record and back-off, and gets a message that suits it."""

import re

import pytest
import requests
from apprise.plugins.custom_json import NotifyJSON

from beacon_core.watch import destinations
from beacon_core.watch.delivery import MAX_MESSAGES, Notifier
from beacon_core.watch.watcher import Heartbeat
from benchmarks.driving import free_port
from tests.support import cdm
from tests.watch.driving import later, rounds, titles, watch, watcher

LINK = "https://b.example/event?event=111-222-20250304T120000&data=Workspace"


def reds(count, first=1):
    return "".join(cdm(3e-4, pair=(number, 900)) for number in range(first, first + count))


def primaries(hook):
    return sorted(int(event["objects"][0]["id"]) for post in hook.posts for event in post["events"])


def test_a_webhook_gets_the_event_as_fields(analyst, hook):
    analyst.receive(cdm(3e-4))
    watch(analyst, hook)
    assert hook.posts[0]["events"] == [
        {
            "id": "111-222-20250304T120000",
            "objects": [{"id": "111", "name": "SAT 111"}, {"id": "222", "name": "SAT 222"}],
            "band": "red",
            "pc": 3e-4,
            "tca": "2025-03-04T12:00:00Z",
            "deadline": "2025-03-03T12:00:00Z",
            "reason": "It has become red, and nobody has decided on it.",
            "simulated": False,
            "link": LINK,
        }
    ]


def test_two_watchers_each_tell_their_own_destination_once(analyst, hook, other_hook):
    analyst.receive(cdm(3e-4))
    for _ in range(2):
        assert watch(analyst, hook) and watch(analyst, other_hook)
    analyst.decide("escalate")
    assert watch(analyst, other_hook) and watch(analyst, hook)
    assert titles(hook) == titles(other_hook) == ["New red", "Escalated"]


def test_a_new_destination_is_not_told_of_alarms_that_are_over(analyst, hook, other_hook):
    analyst.receive(reds(2))
    watch(analyst, hook)
    analyst.decide("dismiss", "t_id == '1'")
    watch(analyst, hook, other_hook)
    assert (primaries(hook), primaries(other_hook)) == ([1, 2], [2])


def test_a_destination_is_known_by_all_but_its_password():
    def key(address):
        return destinations.parse_destinations(address, "")[0].key

    assert key("json://a:one@127.0.0.1:9/x") == key("json://a:two@127.0.0.1:9/x") != key("json://a:one@127.0.0.1:9/y")
    assert key("json://127.0.0.1:9/x?-team=a") != key("json://127.0.0.1:9/x?-team=b")
    assert key("slack://T1a1/B1a1/C1a1") != key("slack://T1a1/B1a1/C1b1")


@pytest.mark.parametrize("field", ["to", "cc", "bcc"])
def test_a_bad_recipient_repeats_nothing_to_the_others(analyst, box, field):
    address = (
        box.url.replace("ops@", "gone@example.org,ops@") if field == "to" else f"{box.url}&{field}=gone@example.org"
    )
    analyst.receive(cdm(3e-4))
    assert rounds(analyst, watcher(analyst, address), 4, seconds=60) == [False] * 4
    assert {mail["To"] for mail in box.mails} == {"ops@example.org"}
    assert [mail["Subject"] for mail in box.mails] == ["BEACON: New red", "BEACON: Alerts failing"]
    assert analyst.alarms() == ["UNDECIDED", "UNDELIVERED"]


def test_a_webhook_that_answers_in_five_seconds_has_taken_the_alert(analyst, hook):
    hook.seconds = 5
    analyst.receive(cdm(3e-4))
    assert (rounds(analyst, watcher(analyst, hook), 2, seconds=60), hook.tries) == ([True, True], 1)


def test_a_failing_destination_is_tried_ever_more_rarely_but_a_new_alert_goes_at_once(analyst, hook, other_hook):
    hook.is_up, running = False, watcher(analyst, hook, other_hook)
    analyst.receive(reds(1))
    assert not any(rounds(analyst, running, 17, seconds=30))
    assert (hook.tries, other_hook.tries) == (5, 2)  # after 0, 30, 90, 210 and 450 seconds
    hook.is_up = True
    analyst.receive(reds(1, first=2))
    assert running.run_once()
    assert (primaries(hook), primaries(other_hook), analyst.alarms()) == ([1, 2], [1, 2], ["UNDECIDED"])


@pytest.mark.parametrize("status", [400, 502])
def test_an_alert_that_is_always_refused_blocks_no_later_one(analyst, hook, status):
    hook.status_for = lambda body: status if b"SAT 1 " in body else 200
    for number in (1, 2, 3):
        analyst.receive(reds(1, first=number))
        assert not watch(analyst, hook)
    assert primaries(hook) == [2, 3]


@pytest.mark.parametrize("status", [413, 403])
def test_a_digest_that_fails_goes_one_alert_at_a_time(analyst, hook, status):
    hook.status_for = lambda body: status if len(body) > 2000 else 200
    analyst.receive(reds(13))
    assert watch(analyst, hook)
    assert primaries(hook) == list(range(1, 14))


def test_a_service_that_refuses_everything_is_not_asked_for_each_alert(analyst, hook):
    hook.status_for = lambda body: 400
    analyst.receive(reds(60))
    assert not watch(analyst, hook)
    assert hook.tries == 4  # the digest, and three alone


def test_digests_fit_their_service_and_leave_nothing_out(analyst, hook, monkeypatch):
    monkeypatch.setattr(NotifyJSON, "body_maxlen", 1000)
    analyst.receive(reds(10))
    watch(analyst, hook)
    assert max(len(post["message"]) for post in hook.posts) <= 1000
    assert primaries(hook) == list(range(1, 11))


def test_an_sms_keeps_the_objects_the_pc_and_the_deadline(analyst, hook, monkeypatch):
    monkeypatch.setattr(NotifyJSON, "body_maxlen", 160)
    monkeypatch.setattr(NotifyJSON, "title_maxlen", 0)
    names = {"SAT1_OBJECT_NAME": "A" * 60, "SAT2_OBJECT_NAME": "B" * 60}
    analyst.receive(cdm(3e-4, pair=(100000111, 100000222), **names), reds(MAX_MESSAGES + 2))
    watch(analyst, hook)
    bodies = [post["message"] for post in hook.posts]
    assert len(bodies) == MAX_MESSAGES + 1
    assert max(map(len, bodies)) <= 160
    assert "3 more alerts" in bodies[-1]
    assert all("Pc 3.0e-04, deadline 2025-03-03 12:00 UTC" in body for body in bodies[:-1])
    analyst.decide("escalate", "t_id == '100000111'")
    watch(analyst, hook)
    assert all(part in hook.posts[-1]["message"] for part in ("AAA (100000111)", "BBB (100000222)", "deadline"))


def test_a_link_to_teams_is_not_escaped(analyst, hook, monkeypatch):
    post = requests.post  # Teams is always reached by TLS, which the local server does not speak
    monkeypatch.setattr(requests, "post", lambda url, **options: post(url.replace("https:", "http:"), **options))
    analyst.receive(cdm(3e-4))
    watch(analyst, f"workflow://127.0.0.1:{hook.port}/workflow/signature")
    blocks = hook.posts[0]["attachments"][0]["content"]["body"]
    assert LINK in " ".join(block.get("text", "") for block in blocks).split()


def test_an_optional_destination_that_fails_has_not_taken_it(analyst, hook):
    hook.is_up = False
    analyst.receive(cdm(3e-4))
    assert not watch(analyst, hook.url + "?optional=yes")
    hook.is_up = True
    later(analyst, minutes=1)
    assert watch(analyst, hook.url + "?optional=yes")
    assert len(hook.posts) == 1


def test_a_test_says_which_destinations_took_it(hook, other_hook, box):
    hook.status_for, box.is_up = (lambda body: 404), False
    addresses = (hook.url, other_hook.url, box.url, f"json://127.0.0.1:{free_port()}/t0ps3cret")
    taken = Notifier.from_environment({"BEACON_NOTIFY": " ".join(addresses)}).send_test()
    assert list(taken.values()) == [False, True, False, False]


def test_after_three_failures_running_it_begins_with_other_alerts(analyst, hook):
    hook.status_for = lambda body: 400 if re.search(rb"SAT [1-4] ", body) else 200
    analyst.receive(reds(6))
    assert [watch(analyst, hook), primaries(hook)] == [False, []]
    assert [watch(analyst, hook), primaries(hook)] == [False, [5, 6]]


def test_a_destination_that_hangs_delays_no_other(analyst, hook, other_hook):
    hook.answers.clear()
    running = watcher(analyst, hook, other_hook, wait_s=1)
    for number in (1, 2):
        analyst.receive(reds(1, first=number))
        assert not running.run_once()
    assert (hook.tries, primaries(other_hook)) == (1, [1, 2])
    hook.answers.set()
    running.wait_s = 60
    assert running.run_once()
    assert primaries(hook) == [1, 2]


def test_a_digest_that_got_no_answer_is_not_sent_again_at_once(analyst, hook, monkeypatch):
    monkeypatch.setattr(destinations, "ANSWER_SECONDS", 0.2)
    monkeypatch.setattr("beacon_core.watch.delivery.ANSWER_SECONDS", 0.2)
    hook.seconds = 1
    analyst.receive(reds(5))
    assert not watch(analyst, hook.url + "?rto=0.2")
    assert hook.tries == 1


def test_a_failing_destination_stops_the_heartbeat_until_it_takes_something(analyst, hook, other_hook):
    hook.is_up, running = False, watcher(analyst, hook, heartbeat=Heartbeat(f"http://127.0.0.1:{other_hook.port}/"))
    analyst.receive(reds(1))
    rounds(analyst, running, 2, seconds=60)
    analyst.decide("dismiss")
    assert rounds(analyst, running, 2, seconds=600) == [False, False]
    hook.is_up = True
    assert rounds(analyst, running, 2, seconds=600) == [True, True]
    assert (titles(hook), other_hook.tries, analyst.alarms()) == (["Alerts failing"], 2, [])


def test_with_no_destination_a_standing_alarm_stops_the_heartbeat_and_is_logged(analyst, hook, caplog):
    analyst.receive(reds(1))
    assert watch(analyst, heartbeat=Heartbeat(f"http://127.0.0.1:{hook.port}/"))
    assert hook.tries == 0
    assert "nobody is told" in caplog.text
