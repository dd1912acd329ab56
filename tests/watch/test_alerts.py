"""Against a webhook and a mail server on loopback."""

import pytest

from beacon_core import paths
from beacon_core.events.fleet import Satellite
from beacon_core.triage.alarms import AlarmKind
from beacon_core.watch.alerts import StandingAlarms, escalations
from beacon_core.watch.delivery import Notifier
from beacon_core.watch.destinations import Destination
from tests.support import HOSTILE, beacon, cdm, soon, summary
from tests.watch.driving import later, said, titles, watch, watcher


def test_one_alert_for_each_change_that_raises_an_alarm(analyst, hook):
    analyst.receive(cdm(3e-4), cdm(1e-6, pair=(5, 6)))
    assert watch(analyst, hook) and watch(analyst, hook)
    (post,) = hook.posts
    for part in ("SAT 111 (111) and SAT 222 (222)", "3.0e-04", "Deadline 2025-03-03 12:00 UTC", "has become red"):
        assert part in post["message"]
    assert "https://b.example/event?event=111-222-20250304T120000" in post["message"]

    analyst.decide("watch", "band == 'red'")
    analyst.receive(cdm(4e-4, "2025-03-01T01:00:00"))
    watch(analyst, hook)
    analyst.receive(cdm(7e-3, "2025-03-01T02:00:00"))
    watch(analyst, hook)
    assert "Pc rose from 3.0e-04 to 7.0e-03" in hook.posts[-1]["message"]
    analyst.time = "2025-03-01 07:00"
    analyst.decide("watch", "band == 'red'")
    analyst.time = "2025-03-02 07:00"
    watch(analyst, hook)
    analyst.time = "2025-03-03 07:00"
    watch(analyst, hook)
    analyst.receive("hello", cdm(1e-6, "2025-03-03T06:00:00", pair=(5, 6)))
    watch(analyst, hook)
    assert titles(hook) == ["New red", "Red reopened", "Quiet feed", "Red near its deadline", "Import problem"]


def test_a_second_reopening_between_two_rounds_is_a_new_alert(analyst, hook):
    for hour, pc in enumerate((1e-6, 3e-4, 7e-3)):
        analyst.time = f"2025-03-01 0{hour}:30"
        analyst.receive(cdm(pc, f"2025-03-01T0{hour}:00:00"))
        watch(analyst, hook)
        analyst.decide("dismiss")
    assert titles(hook) == ["Red reopened"] * 2


def test_a_burst_is_one_digest(analyst, hook):
    analyst.receive(*(cdm(3e-4, pair=(number, 900)) for number in range(1, 8)))
    watch(analyst, hook)
    assert (titles(hook), hook.posts[0]["message"].count("/event?")) == (["7 alerts (New red: 7)"], 7)


def test_escalate_is_told_once_with_its_note(analyst, hook):
    analyst.receive(cdm(2e-6))
    shown = analyst.open_queue()
    analyst.decide("escalate", note="call FDS", screen=shown)
    analyst.decide("escalate", screen=shown)
    watch(analyst, hook)
    assert titles(hook) == ["Escalated"]
    assert "Escalated by A: call FDS" in hook.posts[0]["message"]


@pytest.mark.parametrize("failing", ["hook", "box"])
def test_a_destination_that_fails_loses_nothing_and_the_other_is_not_told_twice(analyst, hook, box, failing):
    down = {"hook": hook, "box": box}[failing]
    down.is_up = False
    analyst.receive(cdm(3e-4))
    assert not watch(analyst, hook, box)
    assert not watch(analyst, hook, box)
    assert analyst.context.store.alerts.latest(9)["headline"].tolist() == ["Alerts failing", "New red"]
    assert (len(hook.posts), len(box.mails)) == ((0, 2) if down is hook else (2, 0))
    down.is_up = True
    assert watch(analyst, hook, box) and watch(analyst, hook, box)
    assert (len(hook.posts), len(box.mails)) == ((1, 2) if down is hook else (2, 1))
    assert analyst.alarms() == ["UNDECIDED"]
    assert b"t0ps3cret" not in paths.workspace_file().read_bytes()


def test_a_crash_before_sending_loses_no_alert(analyst, hook, monkeypatch):
    analyst.receive(cdm(3e-4))
    with monkeypatch.context() as patch:
        patch.setattr(Destination, "send", lambda *_: 1 / 0)
        assert not watch(analyst, hook)
    watch(analyst, hook)
    assert titles(hook) == ["New red"]


def test_public_reds_alert_only_for_the_fleet_and_a_return_is_no_news(analyst, hook):
    analyst.receive(summary(3e-4, pair=(1, 2)), summary(3e-4, pair=(3, 4)))
    watch(analyst, hook)
    assert (hook.posts, analyst.alarms()) == ([], ["UNDECIDED"])
    analyst.context.save_fleet((Satellite("4"),))
    analyst.receive(cdm(3e-4, pair=(7, 8)))
    watch(analyst, hook)
    assert hook.posts[0]["message"].count("New red") == 2
    assert "SAT 1 " not in hook.posts[0]["message"]

    for hour, pair in ((8, (1, 2)), (16, (1, 2)), (17, (3, 4))):
        analyst.time = f"2025-03-01 {hour}:30"
        analyst.receive(summary(3e-4, f"2025-03-01T{hour:02}:00:00", pair=pair))
        watch(analyst, hook)
        assert analyst.queue().query("t_id == '4'")["lapsed"].item() == (hour == 16)
    assert len(hook.posts) == 1


def test_users_text_stays_text(analyst, box):
    analyst.receive(cdm(3e-4, SAT2_OBJECT_NAME="<img src=x> <!channel> @here"))
    analyst.decide("escalate", note=f"a\r\nBcc: x@example.org {HOSTILE}")
    watch(analyst, box)
    (mail,) = box.mails
    assert (mail["Subject"], mail["Bcc"]) == ("BEACON: Escalated", None)
    markup = mail.get_body(("html",))  # some versions of Apprise send plain text alone
    assert "img src" in mail.get_body().get_content()
    assert markup is None or "<img" not in markup.get_content()


def test_a_chat_service_gets_no_mention_link_or_emphasis(analyst, hook):
    analyst.receive(cdm(2e-6))
    analyst.decide("escalate", note=f"<!channel> @here {HOSTILE}")
    watch(analyst, hook.url + "?format=markdown")
    text = hook.posts[0]["message"].partition("\n")[0]
    assert not [mark for mark in ("<", "@", "**", "![", "://") if mark in text]


def test_the_command_watches_an_inbox(hook, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("BEACON_NOTIFY", hook.url)
    inbox = tmp_path / "inbox"
    inbox.mkdir()
    assert beacon(capsys, "watch", "--inbox", inbox, "--once")[0] == 0
    (inbox / "a.kvn").write_text(cdm(3e-4, soon(hours=-1), soon(days=3)))
    hook.is_up = False
    code, _, log = beacon(capsys, "watch", "--inbox", inbox, "--once")
    assert code == 2
    assert "Added 1 message" in log
    assert "did not take" in log
    assert "t0ps3cret" not in log
    hook.is_up = True
    assert (beacon(capsys, "watch", "--inbox", inbox, "--once")[0], titles(hook)) == (0, ["New red"])


def test_a_bad_address_is_refused_without_being_repeated(capsys, monkeypatch):
    monkeypatch.setenv("BEACON_NOTIFY", "nosuch://t0ps3cret")
    code, _, message = beacon(capsys, "watch", "--once")
    assert code == 2
    assert "Address 1" in message
    assert "t0ps3cret" not in message


def test_a_redirect_is_no_delivery():
    (destination,) = Notifier.from_environment({"BEACON_NOTIFY": "json://127.0.0.1:9/x"}).destinations
    assert destination.service.redirects is False


def test_a_green_that_contradicts_itself_clears_no_alarm(analyst, hook):
    analyst.receive(cdm(3e-4), cdm(1e-9, "2025-03-01T01:00:00", **{"COMMENT HBR": "10 [m]"}))
    watch(analyst, hook)
    assert (analyst.event()["band"], analyst.alarms()) == ("red", ["UNDECIDED"])
    assert "not cleared: the newer message is red by BEACON's own Pc" in hook.posts[0]["message"]
    analyst.receive(cdm(1e-9, "2025-03-01T02:00:00"))
    assert analyst.alarms() == []


def test_an_undecided_red_alerts_again_at_tenfold_and_when_its_window_opens(analyst, hook):
    for hour, pc in enumerate((1.1e-4, 9e-4, 1.1e-3, 1e-2, 5e-2)):
        analyst.receive(cdm(pc, f"2025-03-01T0{hour}:00:00"))
        watch(analyst, hook)
    assert titles(hook) == ["New red", "Red has risen", "Red has risen"]
    assert "Pc 5.0e-02" in hook.posts[-1]["message"]
    assert "risen from 1.1e-03" in hook.posts[-1]["message"]

    for time, count in (("03-03 05:59", 3), ("03-03 06:00", 4), ("03-03 13:00", 4)):
        analyst.time = f"2025-{time}"
        analyst.receive(cdm(5e-2, f"2025-{time}:00".replace(" ", "T")))
        watch(analyst, hook)
        assert len(hook.posts) == count
    assert titles(hook)[-1] == "Red near its deadline"


@pytest.mark.parametrize("pc", [1.1e-4, 5e-2])
def test_a_full_message_after_a_lapsed_summary_alerts(analyst, hook, pc):
    analyst.context.save_fleet((Satellite("111"),))
    analyst.receive(summary(1.1e-4))
    watch(analyst, hook)
    later(analyst, hours=12)
    analyst.receive(*(summary(2e-4, f"2025-03-01T{hour:02}:00:00", pair=(5, 6)) for hour in (6, 12, 17)))
    watch(analyst, hook)
    assert analyst.queue().query("t_id == '111'")["lapsed"].item()
    analyst.receive(cdm(pc, "2025-03-01T17:30:00", ORIGINATOR="CSpOC"))
    assert watch(analyst, hook) and watch(analyst, hook)
    assert titles(hook) == ["New red", "Red in a full message"]
    assert f"Pc {pc:.1e}" in said(hook)


def test_an_escalation_alerts_until_it_is_decided_again_and_is_no_alarm(analyst, hook, other_hook):
    analyst.receive(cdm(2e-6, **{"COMMENT HBR": 1}))
    analyst.decide("escalate")
    watch(analyst, hook)
    assert (titles(hook), analyst.alarms()) == (["Escalated"], [])
    later(analyst, minutes=1)
    analyst.decide("dismiss")
    watch(analyst, hook, other_hook)
    assert (len(hook.posts), other_hook.posts) == (1, [])


def test_a_red_that_clears_and_returns_alerts_again(analyst, hook):
    for hour, pc in enumerate((3e-4, 1e-9, 3e-4)):
        analyst.receive(cdm(pc, f"2025-03-01T0{hour}:00:00"))
        watch(analyst, hook)
    assert titles(hook) == ["New red", "New red"]


def test_an_unreadable_pc_alerts(analyst, hook):
    times = "2025-03-01 00:00,2025-03-04 12:00"
    analyst.receive(f"t_id,c_id,created,tca,pc\n1,2,{times},1 in 250\n1,3,{times},1e-9\n")
    assert watch(analyst, hook) and watch(analyst, hook)
    assert titles(hook) == ["Unreadable Pc"]
    assert hook.posts[0]["events"][0]["pc"] is None


def test_an_escalation_that_a_page_sent_is_not_sent_again_by_a_watcher_that_had_not_seen_it(analyst, hook):
    analyst.receive(cdm(2e-6, **{"COMMENT HBR": 1}))
    stale, store = StandingAlarms(analyst.context.now(), kinds_known=set(AlarmKind)), analyst.context.store
    later(analyst, seconds=1)
    analyst.decide("escalate")
    watcher(analyst, hook).notifier.deliver(store, escalations(analyst.open_queue()))
    watcher(analyst, hook).notifier.deliver(store, stale)
    watch(analyst, hook)
    assert titles(hook) == ["Escalated"]
