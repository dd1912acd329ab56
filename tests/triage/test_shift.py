import csv
import io

import pandas as pd
import pytest

from beacon_core.desk.export import to_csv
from beacon_core.desk.report import to_html
from beacon_core.errors import BeaconError
from beacon_core.triage.decisions import apply_decisions, worsening
from beacon_core.triage.handover import ACTION, APPENDIX, build_handover, stored_handover
from beacon_core.triage.queue import mark_review
from beacon_core.triage.settings import Settings
from beacon_core.triage.workspace import WORKSPACE_SCOPE, Workspace
from tests.support import HOSTILE, cdm, queue_of, read, utc

LATER = "2025-03-02T00:00:00"


@pytest.fixture
def decided(esa_model):
    def record(messages, status, at="2025-03-01 06:00", text="A"):
        rows = queue_of(messages, esa_model, as_of=utc(at))
        Workspace().decide(
            WORKSPACE_SCOPE, rows, status=status, name=text, note=text, at=utc(at), model="m", base_rate=0.021
        )

    return record


@pytest.fixture
def shift_at(esa_model):
    def shift(messages, now, settings=None):
        settings = settings or Settings()
        queue, decisions = (
            queue_of(messages, esa_model, settings, as_of=utc(now)),
            Workspace().decisions(WORKSPACE_SCOPE),
        )
        return apply_decisions(
            queue, decisions, settings, model="m", base_rate=settings.base_rate or 0.021, now=utc(now)
        )

    return shift


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        (1e-9, 2e-7, "band went from green to yellow"),
        (2e-7, 3e-6, "Pc rose from 2.0e-07 to 3.0e-06"),
        (1e-25, 1e-12, ""),
        (3e-4, 1e-9, ""),
    ],
)
def test_when_a_dismissed_event_comes_back(decided, shift_at, before, after, reason):
    messages = read(cdm(before), cdm(after, LATER)).messages
    decided(messages, "dismiss")
    row = shift_at(messages, "2025-03-02 06:00").queue.iloc[0]
    assert (row["reason"], row["pending"], row["status"]) == (reason, bool(reason), "reopened" if reason else "dismiss")


def test_a_rising_chance_reopens_but_a_new_base_rate_does_not(decided, shift_at):
    before, now = (pd.DataFrame({"band": ["yellow"], "pc": [1e-5], "probability": [p]}) for p in (0.1, 0.3))
    assert worsening(before, now, Settings())[0] == "chance of ending high-risk rose from 10% to 30%"
    messages = read(cdm(5e-5)).messages
    decided(messages, "dismiss")
    assert shift_at(messages, "2025-03-01 07:00", Settings(base_rate=0.4)).queue["status"][0] == "dismiss"


def test_slots_through_the_days(decided, shift_at):
    messages = read(cdm(1e-6), cdm(1e-9, pair=(5, 6))).messages
    decided(messages[messages["t_id"] == "111"], "watch")

    def state(now, **settings):
        shift = shift_at(messages, now, Settings(**settings))
        queue = mark_review(shift.queue, 1 - shift.used_today)
        return shift.used_today, queue["t_id"][queue["review"]].tolist(), queue["reason"][0]

    assert state("2025-03-01 05:00") == (0, ["111"], "")
    assert state("2025-03-01 07:00") == (1, [], "")
    assert state("2025-03-01 09:00", day_starts_hour=8) == (0, ["5"], "")
    assert state("2025-03-02 11:00") == (0, ["5"], "")
    assert state("2025-03-02 13:00") == (0, ["111"], "deadline is near")


def handover_of(messages, model):
    period = {"since": utc("2025-03-01 12:00"), "as_of": utc("2025-03-02 06:00")}
    return build_handover(messages, model, Workspace().decisions(WORKSPACE_SCOPE), Settings(), **period)


def test_the_handover(decided, esa_model):
    series = {1: (None, 3e-4), 2: (1e-9, 2e-7), 3: (3e-4, 1e-12), 4: (2e-7, None), 5: (1e-9, 2e-7), 6: (1e-20, 1e-20)}
    texts = [
        cdm(pc, created, pair=(number, 900))
        for number, pcs in series.items()
        for pc, created in zip(pcs, ("2025-03-01T00:00:00", LATER), strict=True)
        if pc
    ]
    messages = read("".join(texts), cdm(3e-4, pair=(7, 900), tca="2025-03-02T01:00:00")).messages
    decided(messages[messages["t_id"] == "5"], "dismiss")
    handover = handover_of(messages, esa_model)
    assert handover.counts == {"new": 1, "escalated": 2, "eased": 1, "gone quiet": 1, "reopened": 1, "past TCA": 1}
    assert handover.section(ACTION)["t_name"].tolist() == ["SAT 1", "SAT 5"]
    appendix = handover.section(APPENDIX).set_index("t_name")["change"].to_dict()
    assert appendix == {"SAT 2": "escalated", "SAT 3": "eased", "SAT 4": "gone quiet", "SAT 7": "past TCA"}
    assert (handover.open_events, handover.routine_yellows()) == (6, 2)
    assert handover.alarms() == ["No decision yet on 1 red event."]


def test_users_text_stays_text_in_the_report_and_the_csv(decided, esa_model):
    messages = read(cdm(3e-4, SAT1_OBJECT_NAME="<script>alert(1)</script>", CONJUNCTION_ID="@SUM(A1)")).messages
    decided(messages, "watch", text=HOSTILE)
    handover = handover_of(messages, esa_model)
    html = to_html(handover).decode()
    assert "&lt;img src=x&gt;" in html
    assert not any(tag in html for tag in ("<img", "<script", "<link", "<a "))
    row = next(csv.DictReader(io.StringIO(to_csv(handover.rows).decode())))
    assert (row["note"], row["decided_by"], row["event_id"]) == ("'" + HOSTILE, "'" + HOSTILE, "'@SUM(A1)")
    assert read(to_csv(messages)).messages["event_id"][0] == "@SUM(A1)"


@pytest.mark.parametrize(
    ("pcs", "reason"),
    [((3e-4, 1e-10, 2e-4), "band went from green to red"), ((2e-6, 5e-4, 3e-6), "band went from yellow to red")],
)
def test_a_worsening_at_any_time_since_the_decision_reopens(decided, shift_at, pcs, reason):
    messages = read(
        *(cdm(pc, f"2025-03-01T{hour}:00:00") for pc, hour in zip(pcs, ("00", "08", "16"), strict=True))
    ).messages
    decided(messages, "dismiss")
    assert shift_at(messages, "2025-03-01 17:00").queue["reason"][0] == reason
    decided(messages, "dismiss", at="2025-03-01 18:00")
    assert shift_at(messages, "2025-03-01 19:00").queue["status"][0] == "dismiss"


def test_a_dismissed_red_stays_on_the_first_page(decided, esa_model):
    messages = read(cdm(3e-4)).messages
    decided(messages, "dismiss")
    handover = handover_of(messages, esa_model)
    assert (handover.section(ACTION)["status"].tolist(), handover.alarms()) == (["dismiss"], [])


def test_a_message_that_arrives_after_the_handover_is_a_change_whenever_it_was_written(esa_model):
    store, since = Workspace(), utc("2025-03-01 12:00")
    store.add(read(cdm(1e-10)))
    store.mark_handover(WORKSPACE_SCOPE, since)
    store.add(read(cdm(3e-3, "2025-03-01T11:00:00"), cdm(pair=(5, 6)), cdm(pair=(7, 8), created="2150-01-01T00:00:00")))
    period = {"since": since, "as_of": utc("2025-03-01 13:00")}
    handover = stored_handover(store, WORKSPACE_SCOPE, store.load().messages, esa_model, Settings(), **period)
    assert (handover.counts["new"], handover.counts["escalated"]) == (1, 1)
    assert "1 message dated in the future" in handover.warnings[0]
    with pytest.raises(BeaconError, match="in the future"):
        store.mark_handover(WORKSPACE_SCOPE, utc("2150-01-01"))
