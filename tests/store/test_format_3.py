"""The samples of format 3 open whole. `workspace_3.json` says what the release that wrote them showed."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path

import pandas as pd
import pytest

from beacon_core import paths
from beacon_core.evaluation.evidence import read_all_evidence
from beacon_core.model.bundle import load_model, read_bundle
from beacon_core.service.clock import Clock
from beacon_core.service.context import open_demo, open_workspace, restore_workspace
from beacon_core.service.models import open_models
from beacon_core.service.queue import open_queue
from beacon_core.watch.alerts import StandingAlarms, watched_queue
from tests.support import queue_of, read

STORED = Path(__file__).parents[1] / "stored"
RELEASED = json.loads((STORED / "workspace_3.json").read_text())
NOW = pd.Timestamp(RELEASED["clock"])


@pytest.fixture
def team(home):
    home.mkdir()
    shutil.copy(STORED / "workspace_3.sqlite", paths.workspace_file())
    return open_workspace(Clock(real=lambda: NOW))


def assert_shows(context, expected):
    source = context.source()
    table = open_queue(context, source, open_models(None, source)).table().set_index("event_id")
    for event in expected:
        row = table.loc[event["event_id"]]
        for name in ("band", "status", "decided_by", "note", "reason", "taken_by", "remark"):
            assert row[name] == event[name], (event["event_id"], name)
        assert row["pc"] == pytest.approx(event["pc"])
        assert (row["plan"] if row["burn_stage"] else None) == event["plan"]


def last_handover(context):
    handed = context.period().opened_by
    return asdict(replace(handed, at=handed.at.isoformat()))


def test_the_workspace_keeps_its_decisions_plans_settings_and_owed_alerts(team):
    assert {event["plan_stage"] for event in RELEASED["queue"]} >= {"ordered", "planned", "screened", "flown"}
    assert_shows(team, RELEASED["queue"])
    assert last_handover(team) == RELEASED["handover"]
    were_set = {name: value for name, value in RELEASED["settings"].items() if value is not None}
    assert {name: getattr(team.settings, name) for name in were_set} == were_set
    assert list(map(asdict, team.settings.fleet)) == RELEASED["fleet"]
    assert json.loads(json.dumps([each.pairs() for each in team.settings.headings])) == RELEASED["headings"]
    standing, queue = StandingAlarms(NOW), watched_queue(team)
    standing.add_event_alarms(queue)
    standing.add_escalations(queue)
    for owed in RELEASED["owed_alerts"]:
        told = team.store.alerts.told(owed["destination"])
        lacking = {(alert.headline, alert.event_id) for key, alert in standing.alerts.items() if key not in told}
        assert lacking == {(alert["headline"], alert["event_id"]) for alert in owed["alerts"]}


def test_plans_become_burns_with_their_history(team):
    entries, decided = team.store.decisions.read_burns()
    history = entries.groupby("burn")[["stage", "name"]].agg(list)
    by_event = {event_id: history.loc[burn].tolist() for event_id, burn in decided[["event_id", "burn"]].to_numpy()}
    assert by_event["FLOWN"] == [["planned", "screened", "flown"], ["Analyst A"] * 3]
    assert by_event["DROPPED"] == [["planned", "dropped"], ["Analyst A", "Analyst B"]]
    assert len(by_event) == 6
    assert "Not needed." in entries["note"].tolist()


def test_a_plan_that_two_events_shared_becomes_one_burn_and_a_replaced_one_is_dropped(home):
    home.mkdir()
    shutil.copy(STORED / "workspace_3.sqlite", paths.workspace_file())
    insert = """INSERT INTO decisions (scope, event_id, status, name, note, decided_at, recorded_at, stage, mover,
        burn_at, dv_m_s)
        VALUES ('workspace', ?, 'manoeuvred', 'A', '', 1740838900000000, 0, ?, '0999', 1740981600000000, ?)"""
    plans = [("X", "planned", 0.01), ("Y", "planned", 0.01), ("X", "dropped", 0.01), ("Z", "planned", 0.02)]
    with closing(sqlite3.connect(paths.workspace_file())) as db, db:
        db.executemany(insert, [*plans, ("Z", "planned", 0.03)])
    entries = open_workspace(Clock(real=lambda: NOW)).store.decisions.read_burns()[0].query("satellite == '999'")
    last = entries.drop_duplicates("burn", keep="last")
    assert dict(last[["dv_m_s", "stage"]].to_numpy()) == {0.01: "planned", 0.02: "dropped", 0.03: "planned"}


def test_the_demos_decisions_move_to_its_workspace_and_those_on_files_stay_in_the_log(team):
    demo = open_demo()
    assert_shows(demo, RELEASED["demo_decided"])
    assert last_handover(demo) == RELEASED["demo_handover"]
    assert len(demo.store.decisions.reports()) == 1

    log = team.store.decisions.whole_log()
    on_files = log[log["scope"] == RELEASED["file"]["scope"]]
    assert set(on_files["event_id"]) == {"FILE-1", "FILE-2", "FILE-3"}
    assert "note" in set(on_files["status"])
    assert "demo" not in set(log["scope"])
    assert log["recorded_at"].count() + len(demo.store.decisions.read()) == RELEASED["rows"]["decisions"]


def test_a_reset_demo_stays_empty_until_a_backup_brings_its_decisions_back(team):
    count = len(open_demo().store.decisions.read())
    open_demo().reset_demo()
    assert open_demo().store.decisions.read().empty
    backup = shutil.copy(STORED / "workspace_3.sqlite", paths.home() / "backup.sqlite")
    for _ in range(2):
        restore_workspace(backup, team.clock)
        assert len(open_demo().store.decisions.read()) == count > 0


def test_the_bundle_scores_as_it_did():
    stored = read_bundle(STORED / "bundle_3")
    messages = read("event_id,time_to_tca,risk,miss_distance\n1,5,-9,900\n1,3,-7,500\n").messages
    event = queue_of(messages, load_model(stored)).iloc[0]
    assert event[["probability", "uncertainty"]].tolist() == pytest.approx([0.098353, 0.077613], abs=1e-6)
    assert event["probability_red"] == pytest.approx(2.99058e-5, rel=1e-4)
    assert len(read_all_evidence(stored)[0].scores_at("2")) > 0


@pytest.mark.parametrize(("model", "owner"), [(None, "esa"), ("mine", "mine")])
def test_a_stored_base_rate_goes_to_the_model_that_was_the_teams(home, model, owner):
    home.mkdir()
    shutil.copy(STORED / "workspace_3.sqlite", paths.workspace_file())
    with closing(sqlite3.connect(paths.workspace_file())) as db, db:
        saved = {"base_rate": 0.05, "public_base_rate": 0.3, "model": model}
        db.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", saved.items())
    assert dict(open_workspace().settings.base_rates) == {owner: 0.05, "public": 0.3}
